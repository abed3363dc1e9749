"""Read requirements.txt and environment.yml files into requirements."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from envgen.errors import InputError
from envgen.inputs.requirements.line import MAX_LINE, parse_conda_line, parse_pip_line
from envgen.model import IndexOption, Problem, Requirements, Source
from envgen.util.text import read_text

MAX_BYTES = 4 * 2**20
MAX_YAML_BYTES = 2**19
MAX_NESTING = 20
MAX_REQUIREMENTS = 10_000

_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_INCLUDES = {"-r": False, "--requirement": False, "-c": True, "--constraint": True}
_INDEX_OPTIONS = {"-i", "--index-url", "--extra-index-url"}
_IGNORED_OPTIONS = {
    "--no-binary", "--no-cache-dir", "--no-index", "--only-binary", "--pre", "--prefer-binary",
    "--require-hashes", "--trusted-host", "--use-feature",
}  # fmt: skip


def read_requirements(path: Path, within: Path | None = None) -> Requirements:
    """Read a file and those that it includes, which must lie under `within` if that is given.

    A bad line becomes one of the `problems`; an unreadable `path` is an InputError.
    """
    reader = _FileReader(within)
    reader.read(path, as_constraints=False)
    return reader.requirements


class _FileReader:
    def __init__(self, within: Path | None) -> None:
        self.requirements = Requirements()
        self._within = within.resolve() if within else None
        self._seen: set[tuple[Path, bool]] = set()
        self._open: list[Path] = []
        self._lines = 0

    def read(self, path: Path, as_constraints: bool) -> None:
        text = read_text(path, MAX_BYTES)
        self._seen.add((path.resolve(), as_constraints))
        self._open.append(path.resolve())
        try:
            if path.suffix.lower() in (".yml", ".yaml") or re.search(r"(?im)^dependencies *:", text):
                self._read_environment(path, text)
            else:
                for number, line in _logical_lines(text):
                    self._read_line(path, line, Source(path.as_posix(), number), as_constraints)
        finally:
            self._open.pop()

    def _count_line(self, path: Path) -> None:
        self._lines += 1
        if self._lines > MAX_REQUIREMENTS:
            raise InputError(
                f"{path} brings the requirements to more than {MAX_REQUIREMENTS:,}.",
                "Check that it is the right file.",
            )

    def _read_line(self, path: Path, line: str, source: Source, as_constraints: bool) -> None:
        self._count_line(path)
        if len(line) > MAX_LINE:
            self._refuse(source, line, f"is longer than {MAX_LINE:,} characters.")
        elif option := _OPTION.fullmatch(line):
            self._read_option(path, option[1].lower(), option[2].strip("\"' "), source)
        else:
            found = parse_pip_line(line, source)
            if as_constraints:
                found = found.edited(found.pip, (one._replace(strength="limit") for one in found.pip))
            self.requirements.extend(found)

    def _read_option(self, path: Path, option: str, value: str, source: Source) -> None:
        if option in _INCLUDES and value:
            self._include(path, value, source, _INCLUDES[option])
        elif option in ("-e", "--editable") and value:
            self.requirements.extend(parse_pip_line(value, source, editable=True))
        elif option in _INDEX_OPTIONS and value:
            self.requirements.indexes.append(IndexOption("index", value.split()[0], source))
        elif option in ("-f", "--find-links") and value:
            self.requirements.indexes.append(IndexOption("find-links", value.split()[0], source))
        elif option in _IGNORED_OPTIONS:
            self.requirements.notes.append(f"{source}: the option {option} has no effect on a lock.")
        else:
            self._refuse(source, option, "is not a requirements option, or lacks its value.")

    def _include(self, path: Path, name: str, source: Source, as_constraints: bool) -> None:
        if "://" in name:
            self._refuse(
                source, name.rpartition("/")[2], "is included by address. Save it and name the copy."
            )
            return
        included = path.parent / name.removeprefix("file:").replace("\\", "/")
        try:
            resolved = included.resolve()
        except (OSError, RuntimeError):
            self._refuse(source, name, "is a loop of symbolic links.")
            return
        if self._within and not resolved.is_relative_to(self._within):
            self._refuse(source, name, "lies outside the project, so it was not read.")
        elif resolved in self._open:
            self._refuse(source, name, "includes itself. Remove the loop.")
        elif len(self._open) >= MAX_NESTING:
            self._refuse(source, name, f"is nested more than {MAX_NESTING} files deep. Flatten the files.")
        elif not resolved.is_file():
            self._refuse(source, name, f"does not exist. Paths are relative to {path.name}.")
        elif (resolved, as_constraints) not in self._seen:
            self.read(included, as_constraints)

    def _read_environment(self, path: Path, text: str) -> None:
        sections = _mapping(_compose(path, text))
        dependencies = sections.get("dependencies")
        if not isinstance(dependencies, yaml.SequenceNode):
            raise InputError(
                f"{path} has no list of dependencies.", "Add `dependencies:` and a `- NAME` list."
            )
        exported = "prefix" in sections and re.search(r"(?m)^\s*- (ca-certificates|openssl|vc)=", text)
        for node in dependencies.value:
            self._count_line(path)
            source = Source(path.as_posix(), node.start_mark.line + 1)
            if isinstance(node, yaml.ScalarNode):
                if node.value:
                    self.requirements.extend(parse_conda_line(node.value, source, bool(exported)))
            elif (pip := _mapping(node).get("pip")) is not None:
                self._read_pip_section(path, pip)
            else:
                self._refuse(source, _first_line(text, node), "is neither a package nor a `pip:` list.")

    def _read_pip_section(self, path: Path, section: yaml.Node) -> None:
        for node in section.value if isinstance(section, yaml.SequenceNode) else [section]:
            source = Source(path.as_posix(), node.start_mark.line + 1)
            if not isinstance(node, yaml.ScalarNode):
                self._refuse(source, "pip:", "holds an entry that is not text. Put it in quotes.")
                continue
            for _, line in _logical_lines(node.value):
                self._read_line(path, line, source, as_constraints=False)

    def _refuse(self, source: Source, text: str, advice: str) -> None:
        self.requirements.problems.append(Problem(source, text[:200], advice))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Drop comments and blank lines, and join lines that end in a backslash."""
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = re.split(r"(?:^|\s)#", raw.replace("\u200b", ""), maxsplit=1)[0].strip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := " ".join(parts).strip():
                yield number - len(parts) + 1, whole
            parts = []


def _compose(path: Path, text: str) -> yaml.Node | None:
    """Parse to nodes, which keep line numbers, leave `3.10` as text and never expand aliases."""
    if len(text) > MAX_YAML_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_YAML_BYTES // 1024} KiB.", "Check that it is the right file."
        )
    text = text.replace("\xa0", " ").expandtabs(2)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING:
                raise InputError(f"{path} is nested more than {MAX_NESTING} levels deep.", "Flatten it.")
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = Source(str(path), mark.line + 1 if mark else None)
        reason = getattr(error, "problem", None) or "it holds a forbidden character"
        raise InputError(f"{place} is not valid YAML: {reason}.", "Check the indentation there.") from None
    return node


def _mapping(node: yaml.Node | None) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        return {}
    return {key.value.lower(): value for key, value in node.value if isinstance(key, yaml.ScalarNode)}


def _first_line(text: str, node: yaml.Node) -> str:
    return text.split("\n")[node.start_mark.line].strip()
