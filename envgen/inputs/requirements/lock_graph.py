"""Find which packages of another tool's lock its project needs, and under which markers."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from envgen.inputs.requirements.table_entries import all_of

MAX_WAYS = 200  # sets of conditions under which one package is needed; real locks have a few

N = TypeVar("N", bound=Hashable)


def reached(
    roots: Iterable[tuple[N, str]], edges: Callable[[N], Iterable[tuple[N, str]]]
) -> dict[N, list[str]]:
    """Give each node that the roots lead to, with a marker for each way there. An edge has its own marker."""
    ways: dict[N, list[frozenset[str]]] = {}
    waiting = [(node, frozenset(filter(None, [marker]))) for node, marker in roots]
    while waiting:
        # The plainest ways go first, so that those with more conditions are seen to be needless.
        fewest = min(len(way) for _, way in waiting)
        now = [step for step in waiting if len(step[1]) == fewest]
        waiting = [step for step in waiting if len(step[1]) > fewest]
        for node, way in now:  # it grows meanwhile
            known = ways.setdefault(node, [])
            if any(other <= way for other in known):
                continue
            if len(known) >= MAX_WAYS:
                raise ValueError("its markers are too tangled")
            known.append(way)
            for target, marker in edges(node):
                further = way | {marker} if marker else way
                (now if further == way else waiting).append((target, further))
    return {node: [all_of(sorted(way)) for way in known] for node, known in ways.items()}
