"""Read the requirements in setup.py and setup.cfg, without running anything."""

import ast
import configparser
import re
import warnings
from collections.abc import Iterator

from envgen.inputs.requirements.package_file import PackageFile

_STRING = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_COMPUTED = (ast.Call, ast.JoinedStr, ast.IfExp, ast.ListComp, ast.Starred, ast.Subscript)


def read_setup_cfg(file: PackageFile) -> None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.text)
    except configparser.Error:  # its message would quote the line, and so a password
        raise ValueError("it is not an INI file") from None
    file.state(
        parser.get("metadata", "name", fallback=None), parser.get("options", "python_requires", fallback=None)
    )
    listed = parser.get("options", "install_requires", fallback="").strip()
    if listed.startswith("file:"):
        file.package.files += [name.strip() for name in listed.removeprefix("file:").split(",")]
    else:
        file.require(listed.split("\n"))
    if parser.has_section("options.extras_require"):
        for name, lines in parser.items("options.extras_require"):
            file.require(lines.split("\n"), file.extra(name))


def read_setup_py(file: PackageFile) -> None:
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
    elif wanted and any(
        isinstance(part, _COMPUTED) for part in ast.walk(values.get(getattr(wanted, "id", ""), wanted))
    ):
        file.package.complete = False
    _read_extras(file, keywords.get("extras_require"), values)


def _read_extras(file: PackageFile, table: ast.expr | None, values: dict[str, ast.expr]) -> None:
    """A key is `NAME`, `NAME:MARKER`, or `:MARKER` for what is always needed under that marker."""
    table = values.get(table.id) if isinstance(table, ast.Name) else table
    for key, listed in zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ():
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            name, _, marker = key.value.partition(":")
            into = file.extra(name) if name else file.package.requirements
            for text in _literals(listed, values, set()):
                file.require([f"{text.value!s}; {marker}"], into, text.lineno)


def _unparsed_setup_py(file: PackageFile) -> None:
    """Python 2 does not parse, so take the values that are written out plainly."""
    text = re.sub(r"(?m)(^|\s)#.*", "", file.text)
    stated = (re.search(rf"""\b{key}\s*=\s*["']([^"'\n]+)""", text) for key in ("name", "python_requires"))
    file.state(*(match and match[1] for match in stated))
    if listed := re.search(rf"install_requires\s*=\s*\[((?:{_STRING}|[\s,])*+)\]", text):
        file.require([string[1:-1] for string in re.findall(_STRING, listed[1])])
    elif "install_requires" in text:
        _follow_named_file(file)


def _follow_named_file(file: PackageFile) -> None:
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
