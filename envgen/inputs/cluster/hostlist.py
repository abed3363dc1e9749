"""Slurm's way to write many node names: `gpu[01-04,09],login1`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from math import prod

from envgen.errors import InputError
from envgen.inputs.cluster.nodes import split_outside_brackets

MAX_NODES = 200_000
MAX_NAME_LENGTH = 253  # as for a host name

_RANGES = re.compile(r"\[([0-9]{1,9}(?:-[0-9]{1,9})?(?:, ?[0-9]{1,9}(?:-[0-9]{1,9})?)*)\]")
_LAST_NUMBER = re.compile(r"(|.*[^0-9])([0-9]{1,9})([^0-9]*)")


def expand(text: str) -> list[str]:
    if "[" not in text and "," not in text:
        return [text] if text else []
    names: list[str] = []
    for item in filter(None, split_outside_brackets(text, ",")):
        parts = _RANGES.split(item)
        if any(re.search(r"\[[0-9]", literal) for literal in parts[::2]):
            raise InputError(
                f"The node list {text[:80]!r} is cut short or malformed.",
                "Write ranges as in gpu[01-04,09], and give sinfo's columns no width.",
            )
        bounds = [[_bounds(span) for span in ranges.split(",")] for ranges in parts[1::2]]
        if len(names) + prod(sum(len(span) for span, _ in spans) for spans in bounds) > MAX_NODES:
            raise too_many_nodes()
        choices = [[part] for part in parts]
        choices[1::2] = [[f"{n:0{width}}" for span, width in spans for n in span] for spans in bounds]
        names += map("".join, product(*choices))
    return names


def compress(names: Iterable[str]) -> str:
    numbers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    items = []
    for name in names:
        if parts := _LAST_NUMBER.fullmatch(name):
            numbers[parts[1], parts[3]].append(parts[2])
        else:
            items.append(name)
    for (before, after), digits in numbers.items():
        items.append(f"{before}[{_ranges(digits)}]{after}" if len(digits) > 1 else before + digits[0] + after)
    return ",".join(sorted(items))


def too_many_nodes() -> InputError:
    return InputError(f"The inventory lists more than {MAX_NODES:,} nodes.", "Check its node ranges.")


def _bounds(span: str) -> tuple[range, int]:
    first, _, last = span.strip().partition("-")
    if int(last or first) < int(first):
        raise InputError(f"The node range [{span}] runs backwards.", "Put the lower number first.")
    return range(int(first), int(last or first) + 1), len(first)


def _ranges(digits: list[str]) -> str:
    runs: list[list[str]] = []
    for number in sorted(digits, key=lambda text: (len(text), text)):
        if runs and number == f"{int(runs[-1][1]) + 1:0{len(runs[-1][0])}}":
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)
