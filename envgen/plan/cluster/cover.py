"""Choose the fewest sets that cover everything, exactly."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import count, islice

# Covers of the least size are compared, the likeliest first. Real clusters have a few hundred at most.
_MOST_COMPARED = 5_000


def fewest(needs: Mapping[frozenset[int], int]) -> tuple[int, ...]:
    """Give the fewest options such that each need holds one, in ascending order.

    A need is the options that meet it, with its weight. Lower options are better: among covers of
    one size, take the one with the least weighted sum of the options used.
    """
    ordered = sorted(needs, key=len)
    meets: dict[int, int] = {}  # a bit for each need
    for option in sorted(frozenset().union(*ordered)):
        mask = sum(1 << bit for bit, need in enumerate(ordered) if option in need)
        if not any(mask | better == better for better in meets.values()):
            meets[option] = mask
    choices = [[option for option in meets if option in need] for need in ordered]

    def branches(unmet: int) -> Sequence[int]:
        return choices[(unmet & -unmet).bit_length() - 1]

    @cache
    def possible(unmet: int, size: int) -> bool:
        if not unmet or not size:
            return not unmet
        return any(possible(unmet & ~meets[option], size - 1) for option in branches(unmet))

    def covers(unmet: int, size: int) -> Iterator[tuple[int, ...]]:
        if not unmet:
            yield ()
        elif possible(unmet, size):
            for option in branches(unmet):
                yield from ((option, *rest) for rest in covers(unmet & ~meets[option], size - 1))

    def cost(cover: Collection[int]) -> int:
        return sum(weight * min(need.intersection(cover)) for need, weight in needs.items())

    everything = (1 << len(ordered)) - 1
    least = next(size for size in count() if possible(everything, size))
    cheapest = min(islice(covers(everything, least), _MOST_COMPARED), key=cost)
    return tuple(sorted(cheapest))
