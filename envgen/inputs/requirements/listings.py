"""Read what package managers print: `conda list`, `pip list`, their JSON, and conda's explicit lists."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from envgen.inputs.requirements.line import listed_release, parse_conda_line, problem, python_requirement
from envgen.model import Requirements, Source
from envgen.net.addresses import filename_of

NumberedLine = tuple[int, str]

# What comes along when a terminal is copied: a prompt with its command, and the tools' own remarks.
_CHATTER = re.compile(
    r"(.*[\s$>#%!])?(pip[\d.]*|conda|mamba|micromamba) (list|freeze|env export)\b.*"
    r"|(WARNING|DEPRECATION|Note): .*|\[notice\].*|You (should consider upgrading|are using pip).*"
    r"|Using Python \d.*|List of packages in environment.*"
    r"|[-~][\w.-]{2,}(==|\s+)\d[\w.+]*(?<!txt)",  # what a failed uninstall leaves, as in -umpy==1.19.5
)
_RULE = re.compile(r"[^A-Za-z0-9]+")
_CELLS = re.compile(r"[\s,;|]+")
_HEADING = re.compile(r'[#|"\s]*(?:(package)|name)[\s,;|"]+version\b', re.IGNORECASE)
# numpy 1.19.5 py37_0 conda-forge; old pip prints numpy (1.19.5).
_ROW = re.compile(r"([\w.-]+) \(?(\d[\w.+!-]*)[),]?(?: (.*))?")
_CONDA_FILE = re.compile(r"(.+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)")
_FEWEST_ROWS = 3  # to take lines for a table that has lost its heading


def without_chatter(lines: Iterable[NumberedLine], file: str) -> tuple[list[NumberedLine], list[str]]:
    """Give the lines that may name packages, and a note on the others."""
    kept, passed = [], []
    for number, line in lines:
        if len(line) < 1000 and _CHATTER.fullmatch(line):
            passed.append(str(number))
        else:
            kept.append((number, line))
    where = f"line {passed[0]}" if len(passed) == 1 else f"lines {', '.join(passed)}"
    return kept, [f"{file}: {where} came from a terminal and named no package."] if passed else []


def is_listing(text: str, lines: Sequence[NumberedLine]) -> bool:
    rows = [line for _, line in lines if not _RULE.fullmatch(line)]
    if any(_HEADING.match(line) for line in text[:10_000].split("\n")):
        # A comment in a requirements file may look like a heading too.
        has_rows = any(_HEADING.match(row) or _ROW.fullmatch(_CELLS.sub(" ", row)) for row in rows)
        return has_rows and not any(re.search(r"[<>=~]=", row) for row in rows)
    return len(rows) >= _FEWEST_ROWS and all(_ROW.fullmatch(" ".join(row.split())) for row in rows)


def read_listing_table(lines: Sequence[NumberedLine], file: str) -> Requirements:
    """A row of `conda list` has a build. A third cell of `pip list` is a folder, or else a wheel's build."""
    found, is_from_pip, folders = Requirements(), False, []
    for number, line in lines:
        source = Source(file, number)
        if heading := _HEADING.match(line):
            is_from_pip = bool(heading[1])
        elif row := _ROW.fullmatch(_CELLS.sub(" ", line.replace('"', "")).strip()):
            name, version, rest = row[1], row[2], row[3] or ""
            is_folder = re.match(r"[/~]|[A-Za-z]:[/\\]", rest) and not re.search(
                r"(site|dist)-packages", rest
            )
            if is_folder or "<develop>" in rest:
                folders.append(f"{name} ({source})")
            else:
                build = "pypi_0" if is_from_pip or not re.match(r"[\w<]", rest) else rest.split()[0]
                found.extend(_installed(name, version, build, source))
        elif not _RULE.fullmatch(line):
            found.extend(problem(source, line, "is not a row with a name and a version."))
    if folders:
        found.notes.append(f"Left out, as installed from folders on another machine: {', '.join(folders)}.")
    return found


def read_listing_json(entries: Iterable[dict[str, Any]], file: str) -> Requirements:
    """Read `pip list --format json` or `conda list --json`."""
    found = Requirements()
    for entry in entries:
        name, version = entry["name"].strip(), str(entry["version"])
        if entry.get("editable_project_location") or entry.get("channel") == "<develop>":
            found.notes.append(f"{file}: {name} is left out, as installed from a folder on another machine.")
        else:
            build = entry.get("build_string") or entry.get("build") or "pypi_0"
            found.extend(_installed(name, version, str(build), Source(file)))
    return found


def read_explicit_list(lines: Iterable[NumberedLine], file: str) -> Requirements:
    """Each line is the address of one channel's build, of which the name and the version carry over."""
    found = Requirements()
    for number, line in lines:
        if line.upper() != "@EXPLICIT":
            found.extend(conda_package_at(line, Source(file, number)))
    return found


def conda_package_at(address: str, source: Source) -> Requirements:
    if len(address) < 2000 and (package := _CONDA_FILE.fullmatch(filename_of(address.replace("\\", "/")))):
        return _installed(package[1], package[2], package[3], source)
    return problem(source, address, "is not the address of a conda package.")


def _installed(name: str, version: str, build: str, source: Source) -> Requirements:
    if name.lower() == "python":
        return Requirements([python_requirement(f"=={version}", source)._replace(exported=True)])
    if build in ("pypi_0", "<pip>"):
        return listed_release(name, version, source)
    return parse_conda_line(f"{name}=={version}", source, exported=True)
