"""Read what a wheel or an sdist requires, without running any of it."""

import re
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

MAX_MEMBER = 8 * 2**20
_WHEEL_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_SDIST_PART = re.compile(
    r"(?:\./)?[^/]+/(?:(PKG-INFO|pyproject\.toml|setup\.py)|(?:[^/]+/)?[^/]+\.(egg-info/(?:requires\.txt|PKG-INFO)))"
)
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".rs")


class Unreadable(Exception):
    """The file is not the archive that its name promises."""


class Metadata(NamedTuple):
    requires: list[str]
    requires_python: str | None = None
    license: str | None = None
    build_requires: list[str] | None = None
    compiles: bool = False
    complete: bool = True  # False if only running setup.py could tell the requirements


def parse_core_metadata(text: str) -> Metadata:
    from packaging.metadata import parse_email  # slow to load, and a warm cache never needs it

    raw, _ = parse_email(text)
    if "name" not in raw:
        raise Unreadable
    classifiers = [line.rpartition(":: ")[2] for line in raw.get("classifiers", []) if line[:7] == "License"]
    names = [raw.get("license_expression"), raw.get("license"), *classifiers]
    licenses = (name.strip() for name in names if name and len(name) < 80 and name.isprintable())
    return Metadata(
        [" ".join(line.split()) for line in raw.get("requires_dist", [])],
        raw.get("requires_python"),
        next((name for name in licenses if name not in ("", "UNKNOWN")), None),
    )


def read_wheel(file: IO[bytes] | Path) -> Metadata:
    try:
        with zipfile.ZipFile(file) as wheel:
            for name in filter(_WHEEL_METADATA.fullmatch, wheel.namelist()):
                return parse_core_metadata(_text(wheel.open(name)))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise Unreadable from error
    raise Unreadable


def read_sdist(path: Path) -> Metadata:
    parts: dict[str, str] = {}
    compiles = False
    try:
        for name, member in _members(path):
            compiles = compiles or name.endswith(_COMPILED)
            if match := _SDIST_PART.fullmatch(name):
                parts.setdefault(match[1] or match[2], _text(member))
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Unreadable from error
    return describe_source(parts, compiles)


def describe_source(parts: dict[str, str], compiles: bool) -> Metadata:
    """Combine the static files of a source tree, keyed as `PKG-INFO`, `egg-info/requires.txt` and so on."""
    core = parse_core_metadata(parts["PKG-INFO"]) if "PKG-INFO" in parts else Metadata([])
    try:
        pyproject = tomllib.loads(parts.get("pyproject.toml", ""))
    except (tomllib.TOMLDecodeError, RecursionError):
        pyproject = {}
    setup = parts.get("setup.py", "")
    requires = (
        core.requires
        or list(_egg_requirements(parts.get("egg-info/requires.txt", "")))
        or pyproject.get("project", {}).get("dependencies", [])
    )
    listed = re.search(r"setup_requires\s*=\s*[\[(]([^\])]*)", setup)
    return core._replace(
        requires=requires,
        build_requires=[
            *pyproject.get("build-system", {}).get("requires", []),
            *re.findall(r"[\"']([A-Za-z][^\"']*)[\"']", listed[1] if listed else ""),
        ],
        compiles=compiles,
        complete=bool(requires) or "egg-info/PKG-INFO" in parts or "install_requires" not in setup,
    )


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if zipfile.is_zipfile(path) and path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            yield from ((name, zipped.open(name)) for name in zipped.namelist())
        return
    with tarfile.open(path) as archive:
        for entry in archive:
            if entry.isfile() and (member := archive.extractfile(entry)):
                yield entry.name, member


def _text(member: IO[bytes]) -> str:
    return member.read(MAX_MEMBER).decode("utf-8", "replace")


def _egg_requirements(text: str) -> Iterator[str]:
    """Turn the `[extra:marker]` sections of requires.txt into markers."""
    conditions: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            conditions = [*([f"({marker})"] if marker else []), *([f'extra == "{extra}"'] if extra else [])]
        else:
            yield f"{line}; {' and '.join(conditions)}" if conditions else line
