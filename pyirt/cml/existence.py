"""Whether conditional estimates are finite."""

import numpy as np

from pyirt.cml.design import Design
from pyirt.cml.statistics import Statistics
from pyirt.data.sample import Sample
from pyirt.errors import ModelError, listing
from pyirt.numerics.arrays import Bools, Ints
from pyirt.numerics.compiled import kernel


@kernel
def _spread(
    offsets: Ints, items: Ints, codes: Ints, not_from: Ints, not_to: Ints, reached: Bools
) -> None:
    """An answer other than `not_from` to a reached item reaches that person's other items, but
    for those at `not_to`.
    """
    n_reached, n_before = 1, 0
    while n_before < n_reached:
        n_before = n_reached
        for person in range(offsets.size - 1):
            linked = False
            for answer in range(offsets[person], offsets[person + 1]):
                linked |= reached[items[answer]] and codes[answer] != not_from[items[answer]]
            for answer in range(offsets[person], offsets[person + 1]):
                item = items[answer]
                if linked and codes[answer] != not_to[item] and not reached[item]:
                    reached[item] = True
                    n_reached += 1
            if n_reached == reached.size:
                return


def require_finite_estimates(sample: Sample, design: Design, statistics: Statistics) -> None:
    """Fischer's (1981) condition: however the items are divided, someone scores on an item of each
    part while losing a point on one of the other. With more categories that is only necessary.
    """
    answers, is_binary = sample.answers, sample.tally.shape[1] == 2
    for ends in ((design.top, design.low), (design.low, design.top)):
        reached = np.arange(answers.n_items) == 0
        _spread(*answers.arrays, *ends, reached)
        if not reached.all():
            harder = reached if ends[0] is design.low else ~reached
            hard, easy = (
                listing((sample.items[item] for item in np.flatnonzero(side)), most=4)
                for side in (harder, ~harder)
            )
            verbs = ("solved", "failing") if is_binary else ("scored on", "losing points on")
            raise ModelError(
                f"No finite difficulties exist: nobody {verbs[0]} one of {hard} while {verbs[1]} "
                f"one of {easy}. Leave out the smaller set, or add persons."
            )
    informs = statistics.totals > 0
    lacking = design.possible & ~(informs.any(axis=0) if design.model == "rsm" else informs)
    if lacking.any():
        item, category = np.argwhere(lacking)[0]
        place = "the scale" if design.model == "rsm" else f"item {sample.items[item]!r}"
        raise ModelError(
            f"No finite thresholds exist: category {category} of {place} was chosen only by "
            "persons with an extreme score or a single answer. Merge it with its neighbour."
        )
