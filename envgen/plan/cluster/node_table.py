"""Put an assignment into words: a table, and a remark for each node that is left without an image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envgen.inputs.cluster import hostlist
from envgen.plan.cluster.assignment import Placement
from envgen.util.quoting import quote

HEADINGS = ("Nodes", "GPU", "Driver", "Image", "Verdict")


@dataclass(frozen=True, kw_only=True)
class NodeRow:
    """The fields are the keys of each entry in `groups`, in `envgen make --cluster --json`."""

    nodes: tuple[str, ...]
    label: str | None  # what the inventory calls the GPU
    gpu: str | None
    compute_capability: str | None
    driver: str | None
    min_driver: str | None
    image: str | None
    verdict: str  # the image's; or else fails, unidentified, unsupported or cpu
    reason: str | None
    alternatives: tuple[str, ...]

    @property
    def lacks_image(self) -> bool:
        return self.image is None and self.verdict != "cpu"

    @property
    def cells(self) -> tuple[str, ...]:
        gpu = f"{self.gpu} [{self.compute_capability}]" if self.gpu else self.label or "?"
        return (
            hostlist.compress(self.nodes),
            "none" if self.verdict == "cpu" else gpu,
            self.driver or (f"needs {self.min_driver}" if self.min_driver else "-"),
            self.image or "-",
            self.verdict,
        )


def node_rows(placements: Sequence[Placement]) -> tuple[NodeRow, ...]:
    """Give a row for each set of nodes that get the same answer, however a scheduler tells them apart."""
    alike: defaultdict[tuple[object, ...], list[Placement]] = defaultdict(list)
    for placement in placements:
        group = placement.group
        answer = (group.identity[:3], group.driver, placement.image)
        alike[group.device.label, *answer].append(placement)
    return tuple(map(_row, alike.values()))


def _row(placements: Sequence[Placement]) -> NodeRow:
    first = placements[0]
    identity, verdict, refusal = first.group.identity, first.verdict, first.refusal
    return NodeRow(
        nodes=tuple(dict.fromkeys(node.name for each in placements for node in each.group.nodes)),
        label=first.group.device.label or None,
        gpu=identity.gpu.name if identity.gpu else None,
        compute_capability=str(identity.gpu.capability) if identity.gpu else None,
        driver=first.group.driver,
        min_driver=verdict.min_driver if verdict else None,
        image=first.image,
        verdict=verdict.outcome if verdict else "fails" if refusal else identity.status,
        reason=refusal.message if refusal else identity.reason or None,
        alternatives=refusal.alternatives if refusal else (),
    )


def shortfalls(rows: Sequence[NodeRow]) -> Iterator[str]:
    """Name the nodes with no image, and say why and what to do."""
    for row in filter(lambda row: row.lacks_image, rows):
        nodes = hostlist.compress(row.nodes)
        subject = f"{nodes} ({row.label})" if row.label else nodes
        if row.verdict == "fails":
            instead = f" Instead: {' or '.join(row.alternatives)}" if row.alternatives else ""
            yield f"Nothing fits {nodes}. {row.reason}{instead}"
        elif row.verdict == "unsupported":
            yield f"Cannot serve {subject}: {row.reason}."
        else:
            pair = quote(f"{row.label or nodes}=GPU")
            yield f"Cannot identify {subject}: {row.reason}. Pass --map {pair}, with the GPU's name or none."


def doubts(rows: Sequence[NodeRow]) -> Iterator[str]:
    served = [row for row in rows if row.image]
    for row in served:
        if row.reason:
            nodes = hostlist.compress(row.nodes)
            yield f"The {row.gpu} of {nodes} is {row.reason}; correct it with --map if that is wrong."
    if any(row.driver is None for row in served):
        yield "Where the file gives no driver, the verdict assumes the one needed. Pass --driver with yours."
    images: defaultdict[str, set[str | None]] = defaultdict(set)
    for row in served:
        for node in row.nodes:
            images[node].add(row.image)
    if split := [node for node, taken in images.items() if len(taken) > 1]:
        yield f"No one image serves all the GPUs of {hostlist.compress(split)}."
