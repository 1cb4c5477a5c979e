"""The persons of one group, as a fit statistic counts them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Bools, Floats, Ints
from pyirt.numerics.compiled import kernel


class Cohort(NamedTuple):
    group: int
    rows: Ints  # in the responses
    answers: Answers
    weights: Floats
    is_survey: bool

    def where(self, chosen: Bools) -> "Cohort":
        if chosen.all():
            return self
        answers = self.answers.of_persons(np.flatnonzero(chosen))
        return self._replace(rows=self.rows[chosen], answers=answers, weights=self.weights[chosen])

    @property
    def is_complete(self) -> bool:
        return self.answers.codes.size == self.answers.n_persons * self.answers.n_items

    @property
    def item_sizes(self) -> Floats:
        """(items,): the weight of those who answered."""
        if self.is_complete:
            return np.full(self.answers.n_items, self.weights.sum())
        n_codes = int(self.answers.codes.max()) + 1
        return np.asarray(self.answers.tally(n_codes, self.weights).sum(axis=1))


def cohorts_of(problem: Problem) -> Iterator[Cohort]:
    """Survey weights are scaled to sum to each group's effective size (Kish, 1965)."""
    sample = problem.sample
    parts: list[tuple[Ints | slice, Answers]] = [(slice(None), sample.answers)]
    if problem.group_of is not None:
        parts = sample.answers.by_group(problem.group_of[sample.persons], len(problem.table.groups))
    for group, (places, answers) in enumerate(parts):
        weights = sample.weights[places]
        if problem.is_survey:
            counts = 1.0 if problem.frequencies is None else problem.frequencies[places]
            weights = weights / weights.max()
            weights = weights * (weights.sum() / (weights**2 / counts).sum())
        yield Cohort(group, sample.persons[places], answers, weights, problem.is_survey)


@kernel
def _mark_changes(offsets: Ints, items: Ints, order: Ints, changes: Bools) -> None:
    for place in range(1, order.size):
        here = items[offsets[order[place]] : offsets[order[place] + 1]]
        before = items[offsets[order[place - 1]] : offsets[order[place - 1] + 1]]
        differs = here.size != before.size
        for answer in range(min(here.size, before.size)):
            differs |= here[answer] != before[answer]
        changes[place] = differs


def booklets(cohort: Cohort) -> tuple[Ints, Ints]:
    """The persons in runs that answered the same items, and the (runs + 1,) edges of the runs."""
    answers = cohort.answers
    if cohort.is_complete:
        return np.arange(answers.n_persons), np.array([0, answers.n_persons])
    # The marks only bring equal booklets together. A chance tie would split a run, harmlessly.
    marks = np.random.default_rng(0).random((answers.n_items, 1))
    order = np.argsort(
        answers.sum_by_person(marks.repeat(answers.codes.max() + 1, axis=1)), kind="stable"
    )
    changes = np.ones(order.size + 1, bool)
    _mark_changes(answers.offsets, answers.items, order, changes)
    return order, np.flatnonzero(changes)
