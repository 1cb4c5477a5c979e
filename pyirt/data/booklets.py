"""Persons who answered the same items."""

import numpy as np

from pyirt.data.answers import Answers
from pyirt.numerics.arrays import Bools, Ints
from pyirt.numerics.compiled import kernel


@kernel
def _mark_changes(offsets: Ints, items: Ints, order: Ints, changes: Bools) -> None:
    for place in range(1, order.size):
        here = items[offsets[order[place]] : offsets[order[place] + 1]]
        before = items[offsets[order[place - 1]] : offsets[order[place - 1] + 1]]
        differs = here.size != before.size
        for answer in range(min(here.size, before.size)):
            differs |= here[answer] != before[answer]
        changes[place] = differs


def booklets(answers: Answers) -> tuple[Ints, Ints]:
    """The persons in runs that answered the same items, and the (runs + 1,) edges of the runs."""
    if answers.codes.size == answers.n_persons * answers.n_items:
        return np.arange(answers.n_persons), np.array([0, answers.n_persons])
    # The marks only bring equal booklets together. A chance tie would split a run, harmlessly.
    marks = np.random.default_rng(0).random((answers.n_items, 1))
    order = np.argsort(
        answers.sum_by_person(marks.repeat(answers.codes.max() + 1, axis=1)), kind="stable"
    )
    changes = np.ones(order.size + 1, bool)
    _mark_changes(answers.offsets, answers.items, order, changes)
    return order, np.flatnonzero(changes)


def booklet_numbers(order: Ints, edges: Ints) -> Ints:
    """For each person, the number of their run in the result of `booklets`."""
    numbers = np.empty(order.size, np.int64)
    numbers[order] = np.arange(edges.size - 1).repeat(np.diff(edges))
    return numbers
