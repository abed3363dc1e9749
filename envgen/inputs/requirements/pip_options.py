"""Split a line of a pip requirements file into its requirement and its options, and fill in `${NAME}`."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from envgen.util.credentials import with_logins_escaped

_SHORT = {
    "-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url",
    "-f": "--find-links", "-C": "--config-settings", "-U": "--upgrade", "-Z": "--always-unzip",
    "--pypi-url": "--index-url",
}  # fmt: skip
# Those of today's pip and of older ones, and some that people carry over from its command line.
_WITH_VALUE = (
    "--requirement", "--constraint", "--editable", "--index-url", "--extra-index-url", "--find-links",
    "--hash", "--config-settings", "--global-option", "--install-option", "--no-binary", "--only-binary",
    "--trusted-host", "--use-feature", "--all-releases", "--only-final", "--allow-external",
    "--allow-unverified",
)  # fmt: skip
_FLAGS = (
    "--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes", "--no-cache-dir",
    "--no-deps", "--no-build-isolation", "--upgrade", "--always-unzip", "--allow-all-external",
    "--process-dependency-links", "--use-wheel", "--no-use-wheel",
)  # fmt: skip
_TAKE_THE_REST = ("--requirement", "--constraint", "--editable")  # a path may hold spaces
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_VARIABLE = re.compile(r"\$\{([A-Za-z0-9_]+)\}")


class PipOption(NamedTuple):
    name: str  # in full
    value: str = ""


class SplitLine(NamedTuple):
    requirements: list[str]  # pip reads one, before the options, and silently drops any after them
    options: list[PipOption]


def split_line(line: str) -> SplitLine:
    """Raises ValueError, with the word at fault. Backslashes stay, since they are Windows' separators."""
    groups: list[list[str]] = [[]]
    for word in _WORD.findall(line) if re.search(r"(^|\s)-", line) else [line]:
        if word.startswith("-"):
            groups.append([])
        groups[-1].append(word)
    split = SplitLine([" ".join(groups[0])] if any(groups[0]) else [], [])
    for first, *words in groups[1:]:
        written, _, glued = first.partition("=") if first.startswith("--") else (first[:2], "", first[2:])
        name = _full_name(written)
        words = [word for word in (glued.removeprefix("="), *words) if word not in ("", "=")]
        if name in _FLAGS and not glued:
            split.options.append(PipOption(name))
        elif name not in _WITH_VALUE or not words:
            raise ValueError(written)
        elif name in _TAKE_THE_REST:
            split.options.append(PipOption(name, _unquoted(" ".join(words))))
            continue
        else:
            split.options.append(PipOption(name, _unquoted(words.pop(0))))
        if words:
            split.requirements.append(" ".join(words))
    return split


def expand_variables(line: str, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Give the line and the variables used. Raises KeyError, with its name, for one that is not set."""
    used = {name: environment.get(name, "") for name in _VARIABLE.findall(line)}
    if unset := next((name for name, value in used.items() if not value), None):
        raise KeyError(unset)

    def in_login(login: re.Match[str]) -> str:
        return _VARIABLE.sub(lambda name: quote(used[name[1]], safe="%:", errors="surrogateescape"), login[0])

    line = re.sub(r"://[^/\s]*@", in_login, line) if used else line
    return with_logins_escaped(_VARIABLE.sub(lambda name: used[name[1]], line)), used


def _full_name(written: str) -> str:
    """pip takes any start of a long option that fits only one, such as `--extra-index`."""
    name = _SHORT.get(written) or _SHORT.get(written.lower()) or written.lower()
    fitting = [one for one in (*_WITH_VALUE, *_FLAGS) if one.startswith(name)]
    return fitting[0] if len(fitting) == 1 else name


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
