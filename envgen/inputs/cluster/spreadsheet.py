"""Read a table of nodes that a person wrote: CSV with any separator, Markdown, or aligned columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from envgen.errors import InputError
from envgen.inputs.cluster.columns import fields_of, nodes_of
from envgen.inputs.cluster.nodes import Node
from envgen.inputs.cluster.unread import Unread

DELIMITERS = ",;\t|，； "
_END = "\0"  # no text holds one, so a cell that does has run to the end of the file
_SAMPLED_ROWS = 1000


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
