"""Read `nvidia-smi --query-gpu=... --format=csv`, gathered from nodes by pdsh, clush, Ansible or a loop."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from envgen.catalog.gpus.lookup import GpuNames
from envgen.inputs.cluster import hostlist
from envgen.inputs.cluster.columns import DRIVER_VERSION, fields_of, nodes_of
from envgen.inputs.cluster.nodes import Device, Node
from envgen.inputs.cluster.unread import Unread

LONGEST_LINE = 4096  # the rest of a line is not looked at

# The node's name on a line of its own: head or tail, Ansible, parallel-ssh, a comment, dshbak or clush -b.
_TITLE = re.compile(
    r"==> (?P<file>.+) <==|(?P<ansible>\S+) \| [A-Z]+!?(?: \|.*>>| => \{)"
    r"|\[\d+\] \S+ \[[A-Z]+\] (?P<pssh>\S+).*"
    r"|[#=*-]+ *(?P<comment>[^\s#=*-]\S*) *[#=*-]*|(?P<bare>\w[\w.\[\],-]*?)(?: \(\d+\))?:?"
)
# The node's name before each line: pdsh, clush, grep over files.
_PREFIX = re.compile(r"(?:(?:pdsh@\S+|clush): )?(?!Error|WARNING|\w*sh:)([^\s:,\[]+(?:\[[\d,-]+\])?): ?(.*)")
_BRANDED = re.compile(r"(?:NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN) (?!driver)", re.IGNORECASE)
_QUERY_FIELD = re.compile(
    r"(?:gpu_)?(?:name|uuid|serial|bus_id)|index|count|timestamp|compute_\w+|\w+_(?:version|mode)|pstate"
    r"|(?:pci|pcie|memory|utilization|temperature|power|clocks|mig|ecc|fan)\..*",
    re.IGNORECASE,
)
_CAPABILITY = re.compile(r"\d\d?\.\d")


def looks_gathered(lines: Sequence[str], gpus: GpuNames) -> bool:
    return any(_row(_without_prefix(line[:LONGEST_LINE].strip())[1], None, gpus) for line in lines)


def is_labelled(heading: str) -> bool:
    """Tell whether node names stand outside the table, which then is no plain CSV file."""
    if _PREFIX.fullmatch(heading):
        return True
    return "node" not in fields_of(heading.split(",")) and "," in heading and _is_heading(heading.split(","))


def read(lines: Sequence[str], gpus: GpuNames, unread: Unread) -> Iterator[Node]:
    title = previous = ""
    headings: tuple[str, ...] | None = None
    complaints: defaultdict[str, dict[int, str]] = defaultdict(dict)  # by node, then by line
    answered: set[str] = set()
    for number, line in enumerate((line[:LONGEST_LINE].replace('"', "").strip() for line in lines), 1):
        if line == previous or not line.strip(",;-= "):  # another GPU of the same kind, or a rule
            continue
        previous = line
        host, text = _without_prefix(line)
        cells = _cells(text)
        if "name" in text.lower() and _is_heading(cells):
            headings = cells
            complaints.setdefault(host, {})  # a node that says no more than this must not vanish
        elif line.startswith("#") and not _TITLE.fullmatch(line):
            unread.add_line(number, line)
        elif row := _row(text, headings, gpus):
            record = {"node": host or title, **row}
            answered.add(record["node"])
            yield from nodes_of(record, f"line {number}")
        elif found := _TITLE.fullmatch(line):
            title = _node_name(found[found.lastgroup or 0])
            complaints.setdefault(title, {})
        elif not (host or title) and len(cells) > 1 and " " not in cells[0]:
            complaints[cells[0]][number] = cells[1]
        else:
            complaints[host or title][number] = text
    for hosts, said in complaints.items():
        if hosts in answered or not hosts:  # such as the error of one GPU among several
            for number in said:
                unread.add_line(number, lines[number - 1])
        else:
            problem = f"nvidia-smi gave no GPU there ({next(iter(said.values()), '')[:60] or 'no output'})"
            yield from (Node(name, (Device("", problem=problem),)) for name in hostlist.expand(hosts))


def _without_prefix(line: str) -> tuple[str, str]:
    found = _PREFIX.fullmatch(line)
    return (_node_name(found[1]), found[2]) if found and found[2] else ("", line)


def _node_name(text: str) -> str:
    """Give the node that a file of output is named after, or else `text`."""
    return text.rpartition("/")[2][:-4] if text.endswith((".csv", ".txt", ".out", ".log")) else text


def _is_heading(cells: Sequence[str]) -> bool:
    return any(cell.strip().lower() in ("name", "gpu_name") for cell in cells)


@lru_cache(maxsize=1024)
def _cells(text: str) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in re.split(r"[,;\t]", text))


@lru_cache(maxsize=1024)
def _row(text: str, headings: tuple[str, ...] | None, gpus: GpuNames) -> Mapping[str, str] | None:
    """Read a row by its headings or, after `noheader`, by what each cell looks like."""
    cells = _cells(text)
    driver = next(filter(DRIVER_VERSION.fullmatch, cells), "")
    if headings and len(cells) == len(headings) > 1 and not text.startswith("NVIDIA-SMI"):
        record = {field: cells[index] for field, index in fields_of(headings).items() if field != "count"}
        # A loop that puts the host before each line puts it before the heading too.
        if "node" not in record and not _QUERY_FIELD.fullmatch(headings[0]):
            record["node"] = cells[0]
        return {"driver": driver, **record}  # whatever its heading is
    position = next((index for index, cell in enumerate(cells) if _BRANDED.match(cell)), None)
    if position is None:
        # Old drivers leave out the brand. A first cell in lower case, such as a2, is a node.
        worded = [i for i, cell in enumerate(cells) if (cell[:1].isalpha() if i else cell[:1].isupper())]
        position = next(
            (i for i in worded[::-1] if (driver or "UUID" in text) and gpus.recognise(cells[i])), None
        )
    if position is None:
        return None
    record = {
        "gpu": cells[position],
        "driver": driver,
        "capability": next(filter(_CAPABILITY.fullmatch, cells), ""),
    }
    if position and re.match(r"[^\W\d]", cells[0]) and not cells[0].startswith("GPU-"):
        record["node"] = cells[0]
    return record
