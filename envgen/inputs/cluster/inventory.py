"""Tell which kind of inventory a file is, and read its nodes."""

import csv
import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from envgen.catalog.gpus.lookup import GpuNames
from envgen.errors import InputError
from envgen.inputs.cluster import gathered, hostlist, kubernetes, slurm
from envgen.inputs.cluster.columns import fields_of, nodes_of
from envgen.inputs.cluster.nodes import Node, merge
from envgen.util.text import read_text

# kubectl prints about 20 kB for a node.
MAX_BYTES = 512 * 2**20
# A node is listed once for each of its partitions or GPUs.
MAX_ROWS = 5 * hostlist.MAX_NODES

_HEAD_LINES = 50
_DELIMITERS = ",;\t|， "
_FORMATS = (
    f"Give the output of {slurm.SINFO}, `scontrol show nodes`, `kubectl get nodes -o json` or "
    "`nvidia-smi --query-gpu=name,driver_version --format=csv`, "
    "or a CSV file with the columns node, gpu and driver."
)


def read_inventory(path: Path, gpus: GpuNames) -> tuple[Node, ...]:
    text = read_text(path, MAX_BYTES)
    try:
        return parse_inventory(text, gpus)
    except InputError as error:
        raise InputError(f"{path}: {error.message}", error.hint) from None


def parse_inventory(text: str, gpus: GpuNames) -> tuple[Node, ...]:
    rows = _read(_without_decoration(text), gpus)
    nodes = merge(islice(rows, MAX_ROWS))
    if len(nodes) > hostlist.MAX_NODES or next(rows, None):
        raise hostlist.too_many_nodes()
    if not nodes:
        raise InputError("It lists no nodes.", _FORMATS)
    _check_names(nodes)
    return nodes


def _without_decoration(text: str) -> str:
    """Undo what a terminal or a wiki page adds: colours, hard spaces and a code fence."""
    if "\x1b" in text:
        text = re.sub(r"\x1b\[[\d;]*m", "", text)
    if "```" in text[:100]:
        text = re.sub(r"^```\w*$", "", text, flags=re.MULTILINE)
    return text.replace("\xa0", " ")


def _read(text: str, gpus: GpuNames) -> Iterator[Node]:
    head = text[: 2**16]
    if re.match(r"\s*(?:\{|\[\s*[{\]])", head):
        return _from_document(text, "JSON", gpus)
    if slurm.has_settings(head):
        return slurm.read_settings(text)
    if re.search(r"""^[ \t]*(?:\[\[? *["'\w][^\n]*\]|nodes? *= *[\[{].*) *(?:#.*)?$""", head, re.MULTILINE):
        return _from_document(text, "TOML", gpus)
    if re.search(r"^(?:apiVersion: |NAME +STATUS +ROLES|Name: .*\nRoles:)", head, re.MULTILINE):
        raise InputError("This form of kubectl's output is not read.", "Run `kubectl get nodes -o json`.")
    return _from_lines(text.split("\n"), gpus)


def _from_lines(lines: Sequence[str], gpus: GpuNames) -> Iterator[Node]:
    head = [line[: gathered.LONGEST_LINE] for line in lines[:_HEAD_LINES]]
    for index, line in enumerate(head):
        if slurm.is_heading(line):
            return slurm.read_table(lines, index)
    # A title above the table may hold some of the same words as its headings.
    readings = [(index, delimiter) for index in range(len(head)) for delimiter in _DELIMITERS]
    index, delimiter = max(readings, key=lambda at: (_known_headings(head[at[0]], at[1]), at[1] != " "))
    if _known_headings(head[index], delimiter):
        if gathered.is_labelled(head[index]):
            return gathered.read(lines, gpus)
        return _from_table(lines, index, delimiter)
    if slurm.lacks_only_a_heading(lines[:10_000]):
        return slurm.read_headless_table(lines)
    if gathered.looks_gathered(lines[:10_000], gpus):
        return gathered.read(lines, gpus)
    raise InputError("It is not an inventory that envgen can read.", _FORMATS)


def _known_headings(line: str, delimiter: str) -> int:
    """Count the fields that `line` names, if they are enough for an inventory."""
    headings = next(_cells([line], delimiter), [])
    columns = fields_of(headings)
    prose = delimiter == " " and "  " not in line and len(columns) < len(headings) - 1
    enough = len(columns) > 1 and columns.keys() & {"gpu", "gres", "capability"}
    return len(columns) if enough and not prose else 0


def _cells(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":  # aligned columns; a single space may belong to a name
        lines = (re.sub(r" {2,}" if "  " in line.strip() else " ", "\t", line.strip()) for line in lines)
        delimiter = "\t"
    rows = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ([cell.strip() for cell in row] for row in rows)
    except csv.Error as error:
        raise InputError(f"It is not valid CSV: {error}.", "Look for a quotation mark left open.") from None


def _from_table(lines: Sequence[str], heading_index: int, delimiter: str) -> Iterator[Node]:
    rows = _cells(lines[heading_index:], delimiter)
    headings = next(rows)
    columns = fields_of(headings)
    node = ""
    for number, cells in enumerate(rows, heading_index + 2):
        if cells == headings or not "".join(cells).strip("-:= ") or cells[0].startswith("#"):
            continue
        if any(cells[len(headings) :]):
            raise InputError(
                f"Line {number} has more cells than there are headings.",
                f"Put quotation marks around a value that holds {delimiter!r}.",
            )
        record = {field: cells[index] if index < len(cells) else "" for field, index in columns.items()}
        if not any(record.values()):
            continue
        if "node" in record:
            node = record["node"] = record["node"] or node  # a spreadsheet's merged cells
        yield from nodes_of(record, f"line {number}")


def _from_document(text: str, language: str, gpus: GpuNames) -> Iterator[Node]:
    loads: Any = json.loads if language == "JSON" else tomllib.loads
    try:
        document = loads(text, parse_float=str)  # the driver 535.10 is not 535.1
    except RecursionError:
        raise InputError("It is nested too deeply to be an inventory.", _FORMATS) from None
    except ValueError as error:
        raise InputError(f"It is not valid {language}: {error}.", "Check that the file is whole.") from None
    try:
        if isinstance(document, dict) and ("items" in document or "metadata" in document):
            yield from kubernetes.read_json(document, gpus)
        elif isinstance(document, dict) and "sinfo" in document:
            yield from slurm.read_json(document)
        else:
            yield from _from_entries(document)
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"Its {language} does not have the shape of a list of nodes.", _FORMATS) from None


def _from_entries(document: Any) -> Iterator[Node]:
    """Read `[[nodes]]` with a name each, or `[nodes.NAME]`. Values beside `nodes` are defaults."""
    entries, defaults = document, {}
    if isinstance(document, dict) and (
        key := next((k for k in document if k.lower() in ("nodes", "node")), None)
    ):
        entries = document[key]
        defaults = _record(
            {name: value for name, value in document.items() if name in ("driver", "partition")}
        )
    if isinstance(entries, dict):
        entries = [{"node": name, **entry} for name, entry in entries.items()]
    for number, entry in enumerate(entries, 1):
        record = _record(
            {"node" if name in ("name", "names") else name: value for name, value in entry.items()}
        )
        if "node" not in record:
            raise InputError(f"Entry {number} has no name.", 'Give each one a name, such as "gpu[01-04]".')
        if len(entry) == len(record) and not record.keys() & {"gpu", "gres", "capability"}:
            record["gpu"] = ""  # no key is misspelt, so it is a CPU node
        yield from nodes_of(defaults | record, f"entry {number}")


def _record(entry: Mapping[str, object]) -> dict[str, str]:
    values = list(entry.values())
    return {field: _text(values[index]) for field, index in fields_of(entry).items()}


def _text(value: object) -> str:
    items = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(item, str | int) for item in items):
        raise TypeError(value)
    return ",".join(str(item).strip() for item in items)


def _check_names(nodes: Sequence[Node]) -> None:
    """Refuse what no job file could hold as one line of text."""
    texts = {node.name for node in nodes}
    for devices, partitions, features, taints in {
        (n.devices, n.partitions, n.features, n.taints) for n in nodes
    }:
        texts.update(partitions, features, taints)
        for device in devices or ():
            texts.update((device.label, device.gres, device.resource), *device.selector)
    for text in texts:
        if len(text) > hostlist.MAX_NAME_LENGTH or re.search(
            r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", text
        ):
            raise InputError(
                f"The name {text[:60]!r} is too long or holds a control character.",
                f"Names are one line of at most {hostlist.MAX_NAME_LENGTH} characters.",
            )
