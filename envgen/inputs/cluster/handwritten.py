"""Read the inventories that a person writes: a table with any separator, or the entries of TOML or JSON."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from envgen.errors import InputError
from envgen.inputs.cluster.columns import fields_of, nodes_of
from envgen.inputs.cluster.nodes import Node
from envgen.inputs.cluster.unread import Unread

DELIMITERS = ",;\t|，； "
_END = "\0"  # no text holds one, so a cell that does has run to the end of the file
_SAMPLED_ROWS = 1000
_LISTS = ("nodes", "node")
_DEVICE_FIELDS = {"gpu", "gres", "capability"}
_HINT = 'Write each one as [[nodes]] with a name, such as "gpu[01-04]", a gpu and a driver.'


def known_headings(line: str, delimiter: str) -> int:
    """Count the fields that `line` names, if they are enough for an inventory."""
    headings = [cell.strip() for cell in next(_reader([line], delimiter), [])]
    columns = fields_of(headings)
    prose = delimiter == " " and "  " not in line and len(columns) < len(headings) - 1
    enough = len(columns) > 1 and columns.keys() & {"gpu", "gres", "capability"}
    return len(columns) if enough and not prose else 0


def read_spreadsheet(
    lines: Sequence[str], heading_index: int, delimiter: str, unread: Unread
) -> Iterator[Node]:
    rows = _rows(lines, heading_index, delimiter)
    headings = next(rows)[1]
    columns = fields_of(headings)
    others: dict[int, list[str]] = {
        index: [] for index in range(len(headings)) if index not in columns.values()
    }
    node = ""
    for number, cells in rows:
        if cells == headings or not "".join(cells).strip("-:= "):
            continue
        record = {field: cells[index] if index < len(cells) else "" for field, index in columns.items()}
        if _is_comment(lines[number - 1], cells) or not any(record.values()):
            if sum(map(bool, cells)) > 1 or not cells[0].startswith("#"):  # it may have been a node
                unread.add_line(number, lines[number - 1])
            continue
        if any(cells[len(headings) :]):
            raise InputError(
                f"Line {number} has more cells than there are headings.",
                f"Put quotation marks around a value that holds {delimiter!r}.",
            )
        for index, values in others.items():
            if index < len(cells) and cells[index] and len(values) < _SAMPLED_ROWS:
                values.append(cells[index])
        if "node" in record:
            node = record["node"] = record["node"] or node  # a spreadsheet's merged cells
        yield from nodes_of(record, f"line {number}")
    used = {field: headings[index] for field, index in columns.items()}
    for index, values in others.items():
        unread.add_headings({headings[index] or f"column {index + 1}": values}, used, "The column")


def _is_comment(line: str, cells: Sequence[str]) -> bool:
    """People also number their machines, as in `#1,V100`."""
    return line.lstrip().startswith("#") and not (re.fullmatch(r"# ?\d+", cells[0]) and any(cells[1:]))


def _rows(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Give each row's first line and its cells."""
    rows, number, width = _reader(chain(lines[start:], [_END]), delimiter), start + 1, 0
    try:
        for row in rows:
            last = start + rows.line_num
            if last > number and _swallows_rows(lines[number - 1 : last], row, delimiter, width):
                raise csv.Error
            if last > len(lines):
                return
            width = width or len(row)
            yield number, [cell.strip() for cell in row]
            number = last + 1
    except csv.Error:
        raise InputError(
            f"Line {number} opens a quotation mark that is not closed, which would hide the lines after it.",
            'Close it, or write "" for a quotation mark inside a quoted cell.',
        ) from None


def _swallows_rows(lines: Sequence[str], row: Sequence[str], delimiter: str, width: int) -> bool:
    """A remark may have line breaks in it, but its further lines do not look like rows."""
    further = [line for cell in row for line in cell.split("\n")[1:]]
    separator = "\t" if delimiter == " " else delimiter
    list(_reader(lines, delimiter, strict=True))  # fails where a second stray mark has closed the first

    def is_row(line: str) -> bool:
        return _END in line or 0 < width - 1 <= line.count(separator)

    return any(map(is_row, further)) or all(map(is_row, lines))


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    if delimiter == " ":  # aligned columns; a single space may belong to a name
        lines = (re.sub(r" {2,}" if "  " in line.strip() else " ", "\t", line.strip()) for line in lines)
        delimiter = "\t"
    return csv.reader(
        (line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=strict
    )


def read_entries(document: Any, unread: Unread | None) -> Iterator[Node]:
    """Read `[[nodes]]` with a name each, or `[nodes.NAME]`. Values beside `nodes` are defaults.

    `unread` is None for a program's output, with its many keys.
    """
    lists, defaults = [document], {}
    if isinstance(document, dict) and (keys := [key for key in document if key.lower() in _LISTS]):
        lists = [document[key] for key in keys]
        if unread:
            defaults = _defaults({key: value for key, value in document.items() if key not in keys}, unread)
    for number, entry in enumerate((entry for listed in lists for entry in _entries(listed)), 1):
        named = {"node" if key.lower() in ("name", "names") else key: value for key, value in entry.items()}
        record = _record(named, unread, f"In entry {number}, the key")
        if "node" not in record:
            raise InputError(f"Entry {number} has no name.", _HINT)
        if len(entry) == len(record) and not (record.keys() | defaults.keys()) & _DEVICE_FIELDS:
            record["gpu"] = ""  # no key is misspelt, so it is a CPU node
        # An entry that names its own GPU takes no part of another from the defaults.
        own = _DEVICE_FIELDS if record.keys() & _DEVICE_FIELDS else set()
        inherited = {field: text for field, text in defaults.items() if field not in own}
        yield from nodes_of(inherited | record, f"entry {number}")


def _entries(listed: Any) -> list[Any]:
    if not isinstance(listed, dict):
        return list(listed)
    if not any(isinstance(value, dict) for value in listed.values()):  # [node], with single brackets
        return [listed]
    for name, entry in listed.items():
        if not isinstance(entry, dict):
            raise InputError(f"{name[:60]!r} is not a list of nodes, nor a node.", _HINT)
    return [{"node": name, **entry} for name, entry in listed.items()]


def _defaults(beside: Mapping[str, Any], unread: Unread) -> dict[str, str]:
    for key, value in beside.items():
        if _describes_nodes(value):
            raise InputError(f"The table {key[:60]!r} is not known, and seems to describe nodes.", _HINT)
    # Up here, a name is the cluster's own.
    titles = [key for key in beside if key.lower() == "name" or "node" in fields_of([key])]
    unread.headings |= dict.fromkeys(titles)
    return _record({key: value for key, value in beside.items() if key not in titles}, unread, "The key")


def _describes_nodes(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    if not isinstance(value, dict):
        return False
    fields = fields_of(key for key in value if key.lower() != "name")
    return bool(fields) or any(
        isinstance(item, dict | list) and _describes_nodes(item) for item in value.values()
    )


def _record(entry: Mapping[str, object], unread: Unread | None, place: str) -> dict[str, str]:
    keys, values = list(entry), list(entry.values())
    columns = fields_of(keys)
    if unread and len(columns) < len(keys):
        unused = {key: [str(entry[key])] for index, key in enumerate(keys) if index not in columns.values()}
        unread.add_headings(unused, {field: keys[index] for field, index in columns.items()}, place)
    return {field: _text(values[index]) for field, index in columns.items()}


def _text(value: object) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(item, str | int) for item in items):
        raise TypeError(value)
    return ",".join(str(item).strip() for item in items)
