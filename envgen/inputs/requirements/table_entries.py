"""Turn a dependency as Poetry, Pipenv or uv spell it in a table into a line of pip's."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_MARKER_KEYS = (
    "os_name", "sys_platform", "platform_machine", "platform_system", "platform_python_implementation",
    "implementation_name", "python_version", "python_full_version",
)  # fmt: skip
_CONSTRAINT = re.compile(r"(\^|~=?|[<>!=]=|===|[<>=])?\s*(v?\d[\w.*+!-]*|\*)")


def pip_line(name: str, entry: Mapping[str, Any], specifier: str = "") -> str:
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    location = location_of(entry)
    marker = all_of(
        [
            entry.get("markers") or entry.get("marker") or "",
            python_marker(entry.get("python", "")),
            f'sys_platform == "{entry["platform"]}"' if entry.get("platform") else "",
            *(f"{key} {entry[key]}" for key in _MARKER_KEYS if key in entry),
        ]
    )
    editable = "-e " if location and (entry.get("editable") or entry.get("develop")) else ""
    return f"{editable}{name}{extras}{f' @ {location}' if location else specifier}{marker and f' ; {marker}'}"


def location_of(entry: Mapping[str, Any]) -> str:
    for system in ("git", "hg", "svn", "bzr"):
        if system in entry:
            revision = next(
                (f"@{entry[key]}" for key in ("rev", "ref", "tag", "branch") if entry.get(key)), ""
            )
            folder = f"#subdirectory={entry['subdirectory']}" if entry.get("subdirectory") else ""
            return f"{system}+{entry[system].removeprefix(f'{system}+')}{revision}{folder}"
    place: str = entry.get("url") or entry.get("file") or entry.get("path") or ""
    return place if not place or re.match(r"[./\\~]|\w+:", place) else f"./{place}"


def alternatives_of(constraint: str) -> list[str]:
    """Give a pip specifier for each side of Poetry's `||`. Raises ValueError for what is no constraint."""
    specifiers = []
    for alternative in re.split(r"\|\|?", constraint):
        if _CONSTRAINT.sub("", alternative).strip(", "):
            raise ValueError(constraint)
        parts = (_specifier(operator, version) for operator, version in _CONSTRAINT.findall(alternative))
        specifiers.append(",".join(filter(None, parts)))
    return specifiers


def python_marker(constraint: str) -> str:
    def comparison(part: str) -> str:
        operator, version = re.split(r"(?=\d)", part, maxsplit=1)
        return (
            f'{"python_full_version" if version.count(".") > 1 else "python_version"} {operator} "{version}"'
        )

    return any_of(
        all_of(map(comparison, filter(None, one.split(",")))) for one in alternatives_of(constraint)
    )


def all_of(markers: Iterable[str]) -> str:
    parts = list(dict.fromkeys(filter(None, markers)))
    return " and ".join(f"({part})" if " or " in part and len(parts) > 1 else part for part in parts)


def any_of(markers: Iterable[str]) -> str:
    """An empty marker always holds."""
    parts = list(dict.fromkeys(markers))
    return " or ".join(parts) if all(parts) else ""


def _specifier(operator: str, version: str) -> str:
    version = re.sub(r"(\.[*xX])+$", ".*", version.removeprefix("v"))
    if version == "*":
        return ""
    if operator in ("", "=", "==", "===", "!="):
        return f"{operator if len(operator) > 1 else '=='}{version}"
    version = re.sub(r"\.\*$|\+.*", "", version)
    if operator not in ("^", "~"):
        return operator + version
    parts = [int(part) for part in re.split(r"[^\d.]", version)[0].strip(".").split(".")]
    first_nonzero = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
    held = first_nonzero if operator == "^" else min(1, len(parts) - 1)
    return f">={version},<{'.'.join(map(str, [*parts[:held], parts[held] + 1]))}"
