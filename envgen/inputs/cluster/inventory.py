"""Tell which kind of inventory a file is, and read its nodes."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from envgen.catalog.gpus.lookup import GpuNames
from envgen.errors import InputError
from envgen.inputs.cluster import gathered, hostlist, kubernetes, slurm
from envgen.inputs.cluster.handwritten import DELIMITERS, known_headings, read_entries, read_spreadsheet
from envgen.inputs.cluster.nodes import Node, merge
from envgen.inputs.cluster.unread import Unread, check_guessed_names
from envgen.util import progress
from envgen.util.text import read_text_and_encoding, without_decoration

# kubectl prints about 20 kB for a node.
MAX_BYTES = 512 * 2**20
# A node is listed once for each of its partitions or GPUs.
MAX_ROWS = 5 * hostlist.MAX_NODES

_HEAD_LINES = 50
_FORMATS = (
    f"Give the output of {slurm.SINFO}, `scontrol show nodes`, `kubectl get nodes -o json` or "
    "`nvidia-smi --query-gpu=name,driver_version --format=csv`, "
    "or a CSV file with the columns node, gpu and driver."
)


def read_inventory(path: Path, gpus: GpuNames, notes: list[str] | None = None) -> tuple[Node, ...]:
    """What the file holds and is not used is added to `notes`, or without them shown as warnings."""
    text, encoding = read_text_and_encoding(path, MAX_BYTES)
    remarks: list[str] = []
    try:
        nodes = parse_inventory(text, gpus, remarks)
        remarks += check_guessed_names(_scheduler_names(nodes), encoding) if not text.isascii() else []
    except InputError as error:
        raise InputError(f"{path}: {error.message}", error.hint) from None
    for remark in remarks:
        (progress.warn if notes is None else notes.append)(f"{path}: {remark}")
    return nodes


def parse_inventory(text: str, gpus: GpuNames, notes: list[str] | None = None) -> tuple[Node, ...]:
    unread = Unread()
    rows = _read(without_decoration(text), gpus, unread)
    nodes = merge(islice(rows, MAX_ROWS))
    if len(nodes) > hostlist.MAX_NODES or next(rows, None):
        raise hostlist.too_many_nodes()
    if not nodes:
        raise InputError("It lists no nodes.", _FORMATS)
    _check_names(nodes)
    if notes is not None:
        notes += unread.notes()
    return nodes


def _read(text: str, gpus: GpuNames, unread: Unread) -> Iterator[Node]:
    head = text[: 2**16]
    if re.match(r"\s*(?:\{|\[\s*[{\]])", head):
        return _from_document(text, "JSON", gpus, unread)
    if slurm.has_settings(head):
        return slurm.read_settings(text, unread)
    if re.search(r"""^[ \t]*(?:\[\[? *["'\w][^\n]*\]|nodes? *= *[\[{].*) *(?:#.*)?$""", head, re.MULTILINE):
        return _from_document(text, "TOML", gpus, unread)
    if re.search(r"^(?:apiVersion: |NAME +STATUS +ROLES|Name: .*\nRoles:)", head, re.MULTILINE):
        raise InputError("This form of kubectl's output is not read.", "Run `kubectl get nodes -o json`.")
    return _from_lines(text.split("\n"), gpus, unread)


def _from_lines(lines: Sequence[str], gpus: GpuNames, unread: Unread) -> Iterator[Node]:
    head = [line[: gathered.LONGEST_LINE] for line in lines[:_HEAD_LINES]]

    def pass_over(end: int) -> None:
        for number, line in enumerate(head[:end], 1):
            unread.add_line(number, line)

    for index, line in enumerate(head):
        if slurm.is_heading(line):
            pass_over(index)
            return slurm.read_table(lines, index, unread)
    # A title above the table may hold some of the same words as its headings.
    readings = [(index, delimiter) for index in range(len(head)) for delimiter in DELIMITERS]
    index, delimiter = max(readings, key=lambda at: (known_headings(head[at[0]], at[1]), at[1] != " "))
    if known_headings(head[index], delimiter):
        if gathered.is_labelled(head[index]):
            return gathered.read(lines, gpus, unread)
        pass_over(index)
        return read_spreadsheet(lines, index, delimiter, unread)
    if slurm.lacks_only_a_heading(lines[:10_000]):
        return slurm.read_headless_table(lines, unread)
    if gathered.looks_gathered(lines[:10_000], gpus):
        return gathered.read(lines, gpus, unread)
    raise InputError("It is not an inventory that envgen can read.", _FORMATS)


def _from_document(text: str, language: str, gpus: GpuNames, unread: Unread) -> Iterator[Node]:
    loads: Any = json.loads if language == "JSON" else tomllib.loads
    try:
        document = loads(text, parse_float=str)  # the driver 535.10 is not 535.1
    except RecursionError:
        raise InputError("It is nested too deeply to be an inventory.", _FORMATS) from None
    except ValueError as error:
        raise InputError(f"It is not valid {language}: {error}.", "Check that the file is whole.") from None
    try:
        keys = document.keys() if isinstance(document, dict) else set()
        if language == "JSON" and keys & {"items", "metadata"}:
            yield from kubernetes.read_json(document, gpus)
        elif "sinfo" in keys:
            yield from slurm.read_json(document)
        elif language == "JSON" and {"meta", "errors"} <= keys:  # Slurm's own list of nodes
            yield from read_entries(document, None)
        else:
            if language == "JSON":
                json.loads(text, object_pairs_hook=_refuse_repeats)
            yield from read_entries(document, unread)
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise InputError(f"Its {language} does not have the shape of a list of nodes.", _FORMATS) from None


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        raise InputError(
            f"The key {Counter(keys).most_common(1)[0][0][:60]!r} is repeated.", "Keep one of them."
        )


def _scheduler_names(nodes: Sequence[Node]) -> list[str]:
    """List the names by which a job asks for its node."""
    names = dict.fromkeys(node.name for node in nodes)
    for devices, partitions, features in dict.fromkeys((n.devices, n.partitions, n.features) for n in nodes):
        names |= dict.fromkeys((*partitions, *features, *(device.gres for device in devices or ())))
    return list(names)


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
