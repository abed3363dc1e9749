"""What a package states about itself, and one of the files in which it does."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from envgen.inputs.requirements.line import MAX_REQUIREMENTS, parse_pip_line
from envgen.model import Requirements, Source, canonical, specifier_set

# What the readers raise for a file whose syntax or shape is wrong.
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, IndexError, RecursionError, MemoryError)
_NAME = re.compile(r"[\w-]+")
_MOST_MENTIONS = 200


@dataclass
class Packaging:
    """What a folder's packaging files state."""

    name: str | None = None
    python: tuple[str, Source] | None = None
    requirements: Requirements = field(default_factory=Requirements)
    build: Requirements = field(default_factory=Requirements)
    files: list[str] = field(default_factory=list)  # requirements files that the packaging reads
    complete: bool = True  # False if only running setup.py would tell
    extras: dict[str, Requirements] = field(default_factory=dict)
    groups: list[str] = field(default_factory=list)  # lists for developers, which are not read

    def take_extras(self, names: Iterable[str]) -> None:
        """Move extras into the requirements, with those that they ask of the package itself."""
        waiting, taken = sorted(map(canonical, names)), set()
        while waiting:
            if (name := waiting.pop(0)) in taken:
                continue
            taken.add(name)
            if (extra := self.extras.pop(name, None)) is None:
                self.requirements.notes.append(f"{self.name or 'The package'} states no extra {name!r}.")
                continue
            own = [one for one in extra.pip if one.name == canonical(self.name or "")]
            waiting += sorted(other for one in own for other in one.extras)
            self.requirements.extend(extra.edited(remove=own))


@dataclass
class PackageFile:
    path: str
    text: str
    package: Packaging
    environment: Mapping[str, str] | None = None  # for `${NAME}`; a stranger's file has none
    # Gives the files that a pattern matches, by their paths from this file's folder, with their text.
    read_near: Callable[[str], Mapping[str, str]] = lambda _: {}
    _parsed: int = 0

    def source(self, needle: str) -> Source:
        """Find a value's line, which the TOML and INI parsers do not keep."""
        start = re.split(r"""["']""", needle)[0][:200]
        name = _NAME.search(start)
        for number, line in self._lines_by_name.get(name[0] if name else "", [])[:_MOST_MENTIONS]:
            if re.search(rf"""(["']|^\s*|= *){re.escape(start)}(?![\w-])""", line):
                return Source(self.path, number)
        return Source(self.path, 1)

    @cached_property
    def _lines_by_name(self) -> dict[str, list[tuple[int, str]]]:
        found: dict[str, list[tuple[int, str]]] = {}
        for number, line in enumerate(self.text.split("\n"), 1):
            if not line.lstrip().startswith("#"):
                for name in set(_NAME.findall(code := line[:2000])):
                    found.setdefault(name, []).append((number, code))
        return found

    def parse(self, text: str, source: Source) -> Requirements:
        self._parsed += 1
        if self._parsed > MAX_REQUIREMENTS:
            raise ValueError(f"it lists more than {MAX_REQUIREMENTS:,} requirements")
        return parse_pip_line(text, source, environment=self.environment)

    def require(self, lines: list[str], into: Requirements | None = None, line: int | None = None) -> None:
        if not isinstance(lines, list):
            raise TypeError(lines)
        for text in lines:
            if text := re.sub(r"(^|\s)#.*", "", text).strip():
                source = Source(self.path, line) if line else self.source(text)
                (into or self.package.requirements).extend(self.parse(text, source))

    def extra(self, name: str) -> Requirements:
        return self.package.extras.setdefault(canonical(name), Requirements())

    def note(self, needle: str, text: str) -> None:
        self.package.requirements.notes.append(f"{self.source(needle)}: {text}")

    def state(self, name: object, python: object) -> None:
        self.package.name = self.package.name or (name if isinstance(name, str) else None)
        if isinstance(python, str) and python.strip() and not self.package.python:
            try:
                specifier = specifier_set(re.sub(r"([<>]=?\s*[\d.]*\d)\.?\*", r"\1", python))
            except ValueError:
                self.note(python, f"{python[:40]!r} is not a range of Pythons, so it was not used.")
            else:
                self.package.python = str(specifier), self.source(python)
