"""Read the requirements in setup.py, setup.cfg, pyproject.toml and Pipfile, without running anything."""

import ast
import configparser
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from envgen.inputs.project.declared.declaration import valid_specifier
from envgen.inputs.project.tree import join
from envgen.inputs.requirements.line import parse_pip_line
from envgen.model import Problem, Requirements, Source

NAMES = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile")
_STRING = r"""(?:"[^"\n]*"|'[^'\n]*')"""


@dataclass
class Packaging:
    """What a folder's packaging files state."""

    name: str | None = None
    python: tuple[str, Source] | None = None
    requirements: Requirements = field(default_factory=Requirements)
    build: Requirements = field(default_factory=Requirements)
    files: list[str] = field(default_factory=list)  # requirements files that the packaging reads
    complete: bool = True  # False if only running setup.py would tell


def read_package(read: Callable[[str], str], folder: str = "") -> Packaging:
    """`read` gives the text of a file, and nothing for one that does not exist."""
    package = Packaging()
    for name, reader in zip(NAMES, (_pyproject, _setup_cfg, _setup_py, _pipfile), strict=True):
        file = join(folder, name)
        if text := read(file):
            try:
                reader(_File(file, text, package))
            except (ValueError, TypeError, AttributeError, RecursionError, MemoryError, configparser.Error):
                package.requirements.problems.append(
                    Problem(Source(file), name, "is malformed, so it was not used.")
                )
    return package


@dataclass
class _File:
    path: str
    text: str
    package: Packaging

    def source(self, needle: str) -> Source:
        """Find a value's line, which the TOML and INI parsers do not keep."""
        match = re.search(rf"""(?m)(["']|^[ \t]*+|= *){re.escape(needle)}(?![\w-])""", self.text)
        return Source(self.path, self.text.count("\n", 0, match.start()) + 1 if match else 1)

    def require(self, lines: list[str], into: Requirements | None = None, line: int | None = None) -> None:
        for text in lines:
            if text := re.sub(r"(^|\s)#.*", "", text).strip():
                source = Source(self.path, line) if line else self.source(text)
                (into or self.package.requirements).extend(parse_pip_line(text, source))

    def state(self, name: object, python: object) -> None:
        self.package.name = self.package.name or (name if isinstance(name, str) else None)
        if isinstance(python, str) and (specifier := valid_specifier(python)):
            self.package.python = self.package.python or (specifier, self.source(python))


def _pyproject(file: _File) -> None:
    data = tomllib.loads(file.text)
    project, tool = data.get("project", {}), data.get("tool", {})
    file.state(project.get("name"), project.get("requires-python"))
    file.require(project.get("dependencies", []))
    file.require(data.get("build-system", {}).get("requires", []), file.package.build)
    listed = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    file.package.files += [listed] if isinstance(listed, str) else listed
    file.state(tool.get("poetry", {}).get("name"), None)
    _table_of_versions(file, tool.get("poetry", {}).get("dependencies", {}))


def _pipfile(file: _File) -> None:
    data = tomllib.loads(file.text)
    python = data.get("requires", {}).get("python_version")
    _table_of_versions(file, data.get("packages", {}) | ({"python": f"{python}.*"} if python else {}))


def _table_of_versions(file: _File, table: dict[str, Any]) -> None:
    for name, value in table.items():
        entry = value[0] if isinstance(value, list) and value else value
        entry = entry if isinstance(entry, dict) else {"version": entry}
        source, specifier = file.source(name), _from_poetry(str(entry.get("version", "*")))
        if name == "python":
            file.package.python = file.package.python or (specifier, source)
        elif "git" in entry:
            ref = next((f"@{entry[key]}" for key in ("rev", "ref", "tag", "branch") if key in entry), "")
            file.require([f"{name} @ git+{entry['git']}{ref}"], line=source.line)
        elif not entry.get("optional") and "path" not in entry:
            file.require([name + specifier], line=source.line)


def _from_poetry(version: str) -> str:
    if not (match := re.fullmatch(r"([\^~]) *(\d+(?:\.\d+)*)", version.strip())):
        return valid_specifier(re.sub(r"^(?=\d)", "==", version.strip()))
    parts = [int(part) for part in match[2].split(".")]
    first_nonzero = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
    held = first_nonzero if match[1] == "^" else min(1, len(parts) - 1)
    return f">={match[2]},<{'.'.join(map(str, [*parts[:held], parts[held] + 1]))}"


def _setup_cfg(file: _File) -> None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(file.text)
    file.state(
        parser.get("metadata", "name", fallback=None), parser.get("options", "python_requires", fallback=None)
    )
    listed = parser.get("options", "install_requires", fallback="").strip()
    if listed.startswith("file:"):
        file.package.files += [name.strip() for name in listed.removeprefix("file:").split(",")]
    else:
        file.require(listed.split("\n"))


def _setup_py(file: _File) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(file.text)
    except SyntaxError:
        _unparsed_setup_py(file)
        return
    values: dict[str, ast.expr] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            values.setdefault(node.targets[0].id, node.value)
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call))
    setups = (call for call in calls if getattr(call.func, "id", getattr(call.func, "attr", "")) == "setup")
    keywords = {keyword.arg: keyword.value for call in setups for keyword in call.keywords}

    def strings(key: str) -> list[ast.Constant]:
        return list(_literals(keywords[key], values, set())) if key in keywords else []

    file.state(*(next((node.value for node in strings(key)), None) for key in ("name", "python_requires")))
    for key, requirements in (
        ("install_requires", file.package.requirements),
        ("setup_requires", file.package.build),
    ):
        for text in strings(key):
            file.require(str(text.value).split("\n"), requirements, text.lineno)
    wanted = keywords.get("install_requires")
    if wanted and not strings("install_requires") and getattr(wanted, "elts", None) != []:
        _follow_named_file(file)


def _unparsed_setup_py(file: _File) -> None:
    """Python 2 does not parse, so take the values that are written out plainly."""
    text = re.sub(r"(?m)(^|\s)#.*", "", file.text)
    stated = (re.search(rf"""\b{key}\s*=\s*["']([^"'\n]+)""", text) for key in ("name", "python_requires"))
    file.state(*(match and match[1] for match in stated))
    if listed := re.search(rf"install_requires\s*=\s*\[((?:{_STRING}|[\s,])*+)\]", text):
        file.require([string[1:-1] for string in re.findall(_STRING, listed[1])])
    elif "install_requires" in text:
        _follow_named_file(file)


def _follow_named_file(file: _File) -> None:
    named = re.findall(r"""["'](?:\./)?([\w./-]*requirements[\w./-]*\.txt)["']""", file.text)
    file.package.files += named[:1]
    file.package.complete = bool(named)


def _literals(node: ast.expr, values: dict[str, ast.expr], seen: set[str]) -> Iterator[ast.Constant]:
    """Give the strings of an expression made of lists, sums and names; each name is followed once."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node
    elif isinstance(node, ast.List | ast.Tuple | ast.Set):
        for element in node.elts:
            if not isinstance(element, ast.BinOp):  # "torch>=" + version
                yield from _literals(element, values, seen)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        yield from _literals(node.left, values, seen)
        yield from _literals(node.right, values, seen)
    elif isinstance(node, ast.Name) and node.id in values and node.id not in seen:
        seen.add(node.id)
        yield from _literals(values[node.id], values, seen)
