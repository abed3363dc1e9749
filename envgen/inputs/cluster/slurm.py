"""Read what Slurm prints: `sinfo` as a table or as JSON, `scontrol show nodes`, and `slurm.conf`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from envgen.errors import InputError
from envgen.inputs.cluster import hostlist
from envgen.inputs.cluster.columns import CUT_SHORT, fields_of, nodes_of
from envgen.inputs.cluster.nodes import Node, split_outside_brackets
from envgen.inputs.cluster.unread import Unread

SINFO = "sinfo -o '%N %P %G %f'"

_SETTING = re.compile(
    r"(?<!\S)(nodename|partitionname|nodes|gres|features?|availablefeatures|partitions|arch|reason|comment|extra)"
    r'=("[^"\n]*"|\S*)',
    re.IGNORECASE,
)
_SETTING_FIELDS = {"gres": "gres", "partitions": "partition", "arch": "arch"}
_GRES_CELL = re.compile(r"(?:\w+:\S+,)?gpu:\S+")
_GRES_ITEM = re.compile(r"\w+:[^,]*\d[kKmMgG]?(?:\(.*\))?")


def has_settings(head: str) -> bool:
    return re.search(r"^[ \t]*nodename=", head, re.IGNORECASE | re.MULTILINE) is not None


def read_settings(text: str, unread: Unread) -> Iterator[Node]:
    """Read `scontrol show nodes`, with or without -o, and the NodeName lines of `slurm.conf`."""
    defaults = {"gres": ""}
    declared: set[str] = set()
    memberships = []
    for number, settings in _paragraphs(text, unread):
        if "partitionname" in settings:
            memberships.append((settings["partitionname"], settings.get("nodes", "")))
            continue
        record = {
            _SETTING_FIELDS.get(key, "features"): value
            for key, value in settings.items()
            if key in _SETTING_FIELDS or "feature" in key
        }
        if settings["nodename"].upper() == "DEFAULT":
            defaults |= record
            continue
        for node in nodes_of({**defaults, **record, "node": settings["nodename"]}, f"line {number}"):
            declared.add(node.name)
            yield node
    for partition, members in memberships:
        names = declared if members.upper() == "ALL" else declared.intersection(hostlist.expand(members))
        if partition.upper() != "DEFAULT":
            yield from (Node(name, None, partitions=(partition,)) for name in names)


def _paragraphs(text: str, unread: Unread) -> Iterator[tuple[int, dict[str, str]]]:
    start = 0
    settings: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        # Most of scontrol's lines hold none of the settings, which this sees faster than the pattern.
        low = line.lower()
        wanted = "name=" in low or "gres=" in low or "feature" in low or "partitions=" in low
        # Another file or a set of nodes may hold more, and a comment may be a node.
        if low.startswith(("include ", "nodeset=")) or (wanted and low.lstrip().startswith("#")):
            unread.add_line(number, line)
            continue
        if not wanted:
            continue
        found = _SETTING.findall(line if line[:1].isspace() or " OS=" in line else line.split(" #")[0])
        if re.match(r"\W+nodename=", low.lstrip()):  # or its GRES would go to the node above
            raise InputError(f"Line {number} has stray characters before NodeName.", "Remove them.")
        for key, value in found:
            key = key.lower()
            if key in ("reason", "comment", "extra"):  # free text, which scontrol does not quote
                if value.startswith('"'):
                    continue
                break
            if key in ("nodename", "partitionname"):
                if settings:
                    yield start, settings
                start, settings = number, {}
            if not start:
                unread.add_line(number, line)
            else:
                settings.setdefault(key, value.strip('"') if value.startswith('"') else value)
    if settings:
        yield start, settings


def read_json(document: Mapping[str, Any]) -> Iterator[Node]:
    """Read `sinfo --json` from Slurm 23.02 on. Before that it lists `nodes`, as an inventory does."""
    for number, row in enumerate(document["sinfo"], 1):
        record = {
            "node": ",".join(row["nodes"]["nodes"]),
            "partition": row.get("partition", {}).get("name", ""),
            "gres": row["gres"]["total"] or "",
            "features": row.get("features", {}).get("total") or "",
        }
        if record["node"]:
            yield from nodes_of(record, f"entry {number}")


def is_heading(line: str) -> bool:
    names = _Layout(line).headings if line.isupper() else []
    # In capitals, a spreadsheet's headings can look like sinfo's.
    return bool({"NODELIST", "HOSTNAMES"} & set(names)) and not fields_of(names).keys() & {"gpu", "driver"}


def read_table(lines: Sequence[str], heading_index: int, unread: Unread) -> Iterator[Node]:
    rows = enumerate(lines[heading_index + 1 :], heading_index + 2)
    return _read_rows(lines[heading_index], rows, f"line {heading_index + 1}", unread)


def _read_rows(heading: str, rows: Iterable[tuple[int, str]], model: str, unread: Unread) -> Iterator[Node]:
    layout = _Layout(heading)
    for number, line in rows:
        if not line.strip() or line.startswith("CLUSTER: ") or line == heading:
            continue
        record = layout.record(line)
        lacks_nodes = (
            record is None and "gpu:" not in line and re.search(r"\(null\)| 0 ", line)
        )  # a partition
        if lacks_nodes or line.startswith("#") or (record and not record["node"]):
            unread.add_line(number, line)
            continue
        if record is None:
            raise InputError(
                f"Line {number} does not fit the columns of {model}: {line.strip()[:80]!r}.",
                f"Save the output of {SINFO}.",
            )
        yield from nodes_of(record, f"line {number}")


def lacks_only_a_heading(lines: Sequence[str]) -> bool:
    return any(_GRES_CELL.fullmatch(cell) for line in lines for cell in re.split(r"[\s|;]+", line)[1:])


def read_headless_table(lines: Sequence[str], unread: Unread) -> Iterator[Node]:
    """Read `sinfo -h`, telling its columns by what they hold."""
    rows = [re.split(r"[\s|;]+", line.strip()) for line in lines if line.strip()]
    columns = dict(enumerate(zip(*rows, strict=False)))

    def take(pattern: str, everywhere: bool = False) -> int | None:
        test = all if everywhere else any
        fitting = (
            index for index, cells in columns.items() if test(re.search(pattern, cell) for cell in cells)
        )
        if (index := next(fitting, None)) is not None:
            del columns[index]
        return index

    places = {take(r"(?:^|,)gpu:"): "GRES", take(r"\*$"): "PARTITION"}
    nodes = take(r"\[\d")
    places[take(r"^[^\W\d].*\d", everywhere=True) if nodes is None else nodes] = "NODELIST"
    uneven = len({len(row) for row in rows}) > 1
    if uneven or "NODELIST" not in (places.get(index) for index in range(len(rows[0]))):
        raise InputError(
            "It looks like sinfo's output, but its columns cannot be told apart.",
            f"Save the output of {SINFO}.",
        )
    heading = "|".join(places.get(index, "OTHER") for index in range(len(rows[0])))
    joined = [re.sub(r"[\s|;]+", "|", line.strip()) for line in lines]
    return _read_rows(heading, enumerate(joined, 1), "the other lines", unread)


@lru_cache(maxsize=1024)
def _lacks_count(gres: str) -> bool:
    """sinfo ends each GRES with its count, so `gpu:a10` is what is left of `gpu:a100:4`."""
    name, _, rest = gres.rpartition(",")[2].partition(":")
    return name == "gpu" and not re.search(r"(?:^|:)\d+[kKmM]?(?:\(|$)", rest)


class _Layout:
    """The columns of an sinfo table, which may be parted by a character, by spaces or only by width."""

    def __init__(self, heading: str) -> None:
        self._separator = next((mark for mark in "|\t;," if mark in heading), None)
        words = list(re.finditer(r"[^|\t;,]+" if self._separator else r"\S+", heading))
        self.headings = [word[0].strip(' "') for word in words]
        whole = ["AVAIL_FEATURES" if name.startswith("AVAIL_F") else name for name in self.headings]
        self._columns = fields_of(whole)
        self._starts = [word.start() for word in words]
        self._widths = {
            field: self._possible_widths(heading, words, index, cut=whole[index] != self.headings[index])
            for field, index in self._columns.items()
            if field in ("gres", "features")
        }

    @staticmethod
    def _possible_widths(heading: str, words: Sequence[re.Match[str]], index: int, cut: bool) -> set[int]:
        word = words[index]
        if cut:
            return {len(word[0])}
        to_next = (words[index + 1].start() if index + 1 < len(words) else len(heading)) - word.start()
        from_previous = word.end() - (words[index - 1].end() + 1 if index else 0)
        return {width for width in (to_next, to_next - 1, from_previous) if width > len(word[0].strip()) + 1}

    def record(self, line: str) -> dict[str, str] | None:
        cells = self._cells(line)
        if len(cells) != len(self.headings):
            return None
        record = {field: cells[index].strip() for field, index in self._columns.items()}
        for field, widths in self._widths.items():
            uncounted = field == "gres" and _lacks_count(record[field])
            if uncounted or (len(record[field]) in widths and not record[field].endswith(")")):
                record[field] += CUT_SHORT
        return record

    def _cells(self, line: str) -> list[str]:
        if self._separator == ",":
            return self._join_surplus(self._split_commas(line), "features", ",")
        if self._separator:
            return line.split(self._separator)[: len(self.headings) + (not line.endswith(self._separator))]
        cells = line.split()
        if len(cells) != len(self.headings) and all(
            line[start : start + 1].strip() for start in self._starts
        ):
            return [
                line[start:end] for start, end in zip(self._starts, [*self._starts[1:], None], strict=True)
            ]
        return self._join_surplus(cells, "reason", " ")

    def _split_commas(self, line: str) -> list[str]:
        cells: list[str] = []
        for cell in split_outside_brackets(line, ","):
            if cells and _GRES_ITEM.fullmatch(cell) and len(cells) - 1 == self._columns.get("gres"):
                cells[-1] += f",{cell}"
            else:
                cells.append(cell)
        return cells

    def _join_surplus(self, cells: list[str], column: str, separator: str) -> list[str]:
        """Give the cells too many to the one column whose text may hold the separator."""
        index = next((i for i, name in enumerate(self.headings) if column.upper() in name), None)
        surplus = len(cells) - len(self.headings)
        if index is not None and surplus > 0:
            cells[index : index + surplus + 1] = [separator.join(cells[index : index + surplus + 1])]
        return cells
