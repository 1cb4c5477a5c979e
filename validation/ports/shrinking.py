"""Cut a failing case down, by leaving out blocks of items and of persons."""

from collections.abc import Callable, Iterator

import numpy as np

from pyirt.numerics.arrays import Ints
from validation.ports.questions import WEIGHT, Case

_FEWEST_ITEMS = 3
_FINEST_CUT = 16  # blocks

# Whether a smaller case fails in the same way; None once there is no time for more.
Fails = Callable[[Case], bool | None]


def _blocks(n: int, fewest: int) -> Iterator[Ints]:
    """Halves, then quarters, and so on, from the end."""
    count = 2
    while count <= _FINEST_CUT and count < 2 * n:
        blocks = np.array_split(np.arange(n), min(count, n))[::-1]
        yield from (block for block in blocks if n - block.size >= fewest)
        count *= 2


def _without_items(case: Case) -> Iterator[Case]:
    names = case.columns.columns
    return (case.without(names[block]) for block in _blocks(names.size, _FEWEST_ITEMS))


def _without_persons(case: Case) -> Iterator[Case]:
    n = len(case.data)
    return (case.of_rows(np.delete(np.arange(n), block)) for block in _blocks(n, 1))


def _without_weights(case: Case) -> Iterator[Case]:
    if WEIGHT in case.data:
        yield case.without([WEIGHT])


def shrunk(case: Case, fails: Fails, has_loose_items: bool) -> Case:
    for cuts in (_without_weights, *[_without_items] * has_loose_items, _without_persons):
        candidates = cuts(case)
        while (smaller := next(candidates, None)) is not None:
            if (verdict := fails(smaller)) is None:
                return case
            if verdict:
                case, candidates = smaller, cuts(smaller)
    return case
