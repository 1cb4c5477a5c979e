"""The sufficient statistics of conditional likelihood."""

from dataclasses import dataclass

import numpy as np

from pyirt.cml.design import Design
from pyirt.data.answers import Answers
from pyirt.data.booklets import booklet_numbers, booklets
from pyirt.data.sample import Sample
from pyirt.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Statistics:
    """A *booklet* is a set of items that some persons answered. Extreme scores are left out."""

    scores: Ints  # (persons,)
    informs: Bools  # (persons,): whether the score leaves the answers open
    totals: Floats  # (items, categories)
    item_offsets: Ints  # (booklets + 1,)
    booklet_items: Ints
    score_offsets: Ints  # (booklets + 1,)
    score_weights: Floats  # for each booklet, the weight of each sum score from 0 up


def _booklets(answers: Answers) -> tuple[Ints, Answers]:
    """Each person's booklet, and the answers of one person from each."""
    order, edges = booklets(answers)
    return booklet_numbers(order, edges), answers.of_persons(order[edges[:-1]])


def sufficient_statistics(sample: Sample, design: Design) -> Statistics:
    answers, shape = sample.answers, sample.tally.shape
    scores = answers.sum_by_person(np.broadcast_to(np.arange(float(shape[1])), shape)).astype(
        np.int64
    )
    booklet_of, forms = _booklets(answers)
    lowest, highest = (
        forms.sum_by_person(np.broadcast_to(end[:, None] * 1.0, shape)).astype(np.int64)
        for end in (design.low, design.top)
    )
    informs = (scores > lowest[booklet_of]) & (scores < highest[booklet_of]) & (answers.counts > 1)
    weights, score_offsets = sample.weights * informs, np.concatenate([[0], np.cumsum(highest + 1)])
    score_weights = np.bincount(score_offsets[booklet_of] + scores, weights, score_offsets[-1])
    return Statistics(
        scores=scores,
        informs=informs,
        totals=answers.tally(shape[1], weights),
        item_offsets=forms.offsets.astype(np.int64),
        booklet_items=forms.items.astype(np.int64),
        score_offsets=score_offsets,
        score_weights=score_weights.astype(float, copy=False),
    )
