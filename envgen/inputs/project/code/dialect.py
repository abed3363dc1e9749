"""Tell Python 2 from Python 3 in one file. Python 2 code often parses as Python 3, so names count too."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from envgen.inputs.project.code.python_file import PythonFile

_NOT_A_VALUE = r"[=,.()\]\\]|(?:if|in|and|or|is|for|as)\b"
# Keyed by a word that the code must hold, which is far quicker to look for than the pattern.
_STATEMENTS = {
    "print": ("the print statement", rf'print(?:"|[ \t]++(?!{_NOT_A_VALUE})\S)'),
    "exec": ("the exec statement", r'exec[ \t]++[\w"]'),
    "except": ("`except X, e`", r"except[ \t]++(?:[\w.]++|\([\w., ]++\))[ \t]*+,[ \t]*+[a-z_]++[ \t]*+:"),
    "raise": ("`raise X, message`", r"raise[ \t]++[\w.]++[ \t]*+,"),
}
_NAMES = {
    **{name: rf"(?<![\w.]){name}\(" for name in ("xrange", "raw_input", "unichr", "execfile", "unicode")},
    **{name: rf"\.{name}\(\)" for name in ("iteritems", "itervalues", "iterkeys")},
    "basestring": r"(?<![\w.])basestring\b",
    "has_key": r"\.has_key\(",
}
_MODULES = frozenset(
    {"cPickle", "cStringIO", "StringIO", "urllib2", "urlparse", "ConfigParser", "Queue", "Tkinter", "httplib"}
    | {"HTMLParser", "SocketServer", "BaseHTTPServer", "SimpleHTTPServer", "__builtin__"}
)
_PYTHON3 = re.compile(
    r'f""(?<!\wf"")|\)[ \t]*+->|super\(\)|nonlocal \w|async def |yield from |import pathlib|from pathlib '
)


class Sign(NamedTuple):
    what: str
    line: int
    fatal: bool  # Python 3 cannot even import the file


def is_python3(source: PythonFile) -> bool:
    return bool(_PYTHON3.search(source.code))


def python2_signs(source: PythonFile) -> Iterator[Sign]:
    """Give the first use of each construct that Python 3 lacks, unless the file provides for that."""
    for word, (what, pattern) in _STATEMENTS.items():
        if word in source.code and (match := re.search(rf"(?m)^[ \t]*+{pattern}", source.code)):
            yield Sign(what, source.line_at(match.start()), fatal=True)
    for item in source.imports:
        if item.module in _MODULES and item.when != "guarded":
            yield Sign(f"the module {item.module}", item.line, fatal=item.when == "always")
    for name, pattern in _NAMES.items():
        if name in source.code and not source.binds(name):
            lines = (source.line_at(match.start()) for match in re.finditer(pattern, source.code))
            if line := next((line for line in lines if source.when(line) != "guarded"), None):
                yield Sign(f"`{name}`", line, fatal=False)
