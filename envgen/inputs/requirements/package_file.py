"""What a package states about itself, and one of the files in which it does."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from envgen.inputs.requirements.line import parse_pip_line
from envgen.model import Requirements, Source, canonical, specifier_set

# What the readers raise for a file whose syntax or shape is wrong.
MALFORMED = (ValueError, TypeError, AttributeError, KeyError, IndexError, RecursionError, MemoryError)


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

    def source(self, needle: str) -> Source:
        """Find a value's line, which the TOML and INI parsers do not keep."""
        start = re.escape(re.split(r"""["']""", needle)[0][:200])
        match = re.search(rf"""(?m)^[ \t]*+(?!#)(?:[^#\n]*?(?:["']|= *))??{start}(?![\w-])""", self.text)
        return Source(self.path, self.text.count("\n", 0, match.start()) + 1 if match else 1)

    def parse(self, text: str, source: Source) -> Requirements:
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
