"""The persons of one group, as a fit statistic counts them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Bools, Floats, Ints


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
    for group, (places, answers) in enumerate(problem.groups):
        weights = sample.weights[places]
        if problem.is_survey:
            counts = 1.0 if problem.frequencies is None else problem.frequencies[places]
            weights = weights / weights.max()
            weights = weights * (weights.sum() / (weights**2 / counts).sum())
        yield Cohort(group, sample.persons[places], answers, weights, problem.is_survey)
