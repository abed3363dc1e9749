"""Read the nodes of a TOML or JSON file: `[[nodes]]` with a name each, or `[nodes.NAME]`."""

from collections.abc import Iterator, Mapping
from typing import Any

from envgen.errors import InputError
from envgen.inputs.cluster.columns import fields_of, nodes_of
from envgen.inputs.cluster.nodes import Node
from envgen.inputs.cluster.unread import Unread

_LISTS = ("nodes", "node")
_DEVICE_FIELDS = {"gpu", "gres", "capability"}
_HINT = 'Write each one as [[nodes]] with a name, such as "gpu[01-04]", a gpu and a driver.'


def read_entries(document: Any, unread: Unread | None) -> Iterator[Node]:
    """Values beside `nodes` are defaults. `unread` is None for a program's output, with its many keys."""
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
