"""The sufficient statistics of conditional likelihood, and whether they admit an estimate."""

from dataclasses import dataclass

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.booklets import booklets
from pyirt.data.sample import Sample
from pyirt.errors import ModelError, listing
from pyirt.numerics.arrays import Bools, Floats, Ints
from pyirt.numerics.compiled import kernel


@dataclass(frozen=True, eq=False)
class Statistics:
    """A *booklet* is a set of items that some persons answered. Extreme scores are left out."""

    totals: Floats  # (items, categories)
    top: Ints  # (items,) the highest category
    item_offsets: Ints  # (booklets + 1,)
    booklet_items: Ints
    score_offsets: Ints  # (booklets + 1,)
    score_weights: Floats  # for each booklet, the weight of each sum score from 0 up


def _booklets(answers: Answers) -> tuple[Ints, Answers]:
    """Each person's booklet, and the answers of one person from each."""
    order, edges = booklets(answers)
    booklet_of = np.empty(order.size, np.int64)
    booklet_of[order] = np.arange(edges.size - 1).repeat(np.diff(edges))
    return booklet_of, answers.of_persons(order[edges[:-1]])


def sufficient_statistics(sample: Sample) -> Statistics:
    answers, (n_items, n_categories) = sample.answers, sample.tally.shape
    top = n_categories - 1 - (sample.tally[:, ::-1] > 0).argmax(axis=1)
    points = np.broadcast_to(np.arange(n_categories, dtype=float), (n_items, n_categories))
    scores = answers.sum_by_person(points).astype(np.int64)
    booklet_of, forms = _booklets(answers)
    highest = forms.sum_by_person(np.broadcast_to(top[:, None], points.shape)).astype(np.int64)
    weights = sample.weights * ((scores > 0) & (scores < highest[booklet_of]))
    score_offsets = np.concatenate([[0], np.cumsum(highest + 1)])
    score_weights = np.bincount(score_offsets[booklet_of] + scores, weights, score_offsets[-1])
    return Statistics(
        totals=answers.tally(n_categories, weights),
        top=top,
        item_offsets=forms.offsets.astype(np.int64),
        booklet_items=forms.items.astype(np.int64),
        score_offsets=score_offsets,
        score_weights=score_weights.astype(float, copy=False),
    )


@kernel
def _spread(offsets: Ints, items: Ints, codes: Ints, source: int, reached: Bools) -> None:
    """Whoever gave the code `source` to a reached item reaches the items given the other code."""
    n_reached, n_before = 1, 0
    while n_before < n_reached:
        n_before = n_reached
        for person in range(offsets.size - 1):
            linked = False
            for answer in range(offsets[person], offsets[person + 1]):
                linked |= reached[items[answer]] and codes[answer] == source
            for answer in range(offsets[person], offsets[person + 1]):
                if linked and codes[answer] != source and not reached[items[answer]]:
                    reached[items[answer]] = True
                    n_reached += 1
            if n_reached == reached.size:
                return


def require_finite_estimates(sample: Sample) -> None:
    """Fischer's (1981) condition: however the items are divided, someone passes an item of each
    part while failing one of the other.
    """
    answers = sample.answers
    for source in (0, 1):
        reached = np.arange(answers.n_items) == 0
        _spread(answers.offsets, answers.items, answers.codes, source, reached)
        if not reached.all():
            harder = reached if source else ~reached
            hard, easy = (
                listing((sample.items[item] for item in np.flatnonzero(side)), most=4)
                for side in (harder, ~harder)
            )
            raise ModelError(
                f"No finite difficulties exist: nobody solved one of {hard} while failing one of "
                f"{easy}. Leave out the smaller set, or add persons."
            )
