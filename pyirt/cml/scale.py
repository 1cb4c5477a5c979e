"""Difficulties, thresholds and abilities of a conditional fit, about a chosen origin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import Part
from pyirt.data.answers import Answers
from pyirt.data.booklets import booklets
from pyirt.errors import ModelError
from pyirt.items.family import ItemBank
from pyirt.items.multinomial import PartialCredit
from pyirt.numerics.arrays import Bools, Floats
from pyirt.numerics.linear import invert_information

MOST_CONTRIBUTIONS = 500_000_000
NO_CHANCE = 600.0  # the η of a category that nobody chose


@dataclass(frozen=True, eq=False)
class NativeScale:
    """See `Scale`."""

    part: Part
    coefficients: Floats

    @property
    def _x(self) -> Floats:
        return np.append(0.0, self.coefficients)

    @cached_property
    def covariance(self) -> Floats:
        information = RaschLikelihood(self.part.statistics, self.part.design).information(self._x)
        return invert_information(information[1:, 1:])[0]

    def _eta(self, with_slopes: bool) -> Floats:
        """(items, categories, 1 + coefficients): η, then if asked its derivatives."""
        x = self._x[:, None]
        return self.part.design.eta(np.hstack([x, np.eye(x.size)[:, 1:]]) if with_slopes else x)

    def _with_errors(self, rows: Floats) -> Floats:
        if rows.shape[-1] == 1:
            return rows
        variances = ((rows[..., 1:] @ self.covariance) * rows[..., 1:]).sum(axis=-1)
        return np.stack([rows[..., 0], np.sqrt(np.maximum(variances, 0))], axis=-1)

    def _spans(self, eta: Floats) -> tuple[Floats, Floats]:
        """The sum of each item's thresholds, and their number."""
        design = self.part.design
        return eta[np.arange(len(eta)), design.top], (design.top - design.low)[:, None] * 1.0

    def _origin(self, eta: Floats, ref: Bools) -> Floats:
        sums, numbers = self._spans(eta)
        return np.asarray(sums[ref].sum(axis=0) / numbers[ref].sum())

    def difficulties(self, ref: Bools, with_slopes: bool) -> Floats:
        """(items, 1), or with their derivatives by the coefficients (items, 1 + coefficients)."""
        means = np.divide(*self._spans(self._eta(with_slopes)))
        return np.asarray(means - means[ref].mean(axis=0))

    def itempar(self, ref: Bools, se: bool) -> Floats:
        return self._with_errors(self.difficulties(ref, se))

    def threshpar(self, ref: Bools, se: bool) -> Floats:
        eta, possible = self._eta(se), self.part.design.possible
        found = self._with_errors(np.diff(eta, axis=1) - self._origin(eta, ref))
        found[~(possible[:, 1:] & possible[:, :-1])] = np.nan
        return found

    def personpar(self, ref: Bools, answers: Answers) -> Floats:
        from pyirt.scoring.modes import modal_scores
        from pyirt.scoring.task import Task

        design, eta = self.part.design, self._eta(False)
        centre = self._origin(eta, np.ones(len(eta), bool))
        logs = -np.where(design.possible, eta[..., 0] - design.steps * centre, NO_CHANCE)
        values = np.column_stack([np.ones(len(logs)), logs[:, 1:] - logs[:, :1]])
        bank = ItemBank([PartialCredit(logs.shape[1])] * len(logs))
        scores = modal_scores(Task(answers, bank, values, np.array([[0.0, 1.0]])), "ML", False)
        scores[:, 0] += centre - self._origin(eta, ref)
        return scores

    def estfun(self) -> Floats:
        sample, design, statistics = self.part
        answers, likelihood = sample.answers, RaschLikelihood(statistics, design)
        if answers.n_persons * design.n > MOST_CONTRIBUTIONS:
            raise ModelError(f"estfun is limited to {MOST_CONTRIBUTIONS:,} persons × parameters.")
        rows, scores = np.zeros((answers.n_persons, design.n + 1)), statistics.scores
        order, edges = booklets(answers)
        for persons in np.split(order, edges[1:-1]):
            items = answers.of_persons(persons[:1]).items
            distinct, places = np.unique(scores[persons], return_inverse=True)
            expected = [likelihood.expected_given(self._x, items, score) for score in distinct]
            rows[persons, :-1] = design.collect(np.stack(expected, axis=-1)).T[places]
        given = answers.items, answers.codes
        person_of = np.arange(answers.n_persons).repeat(answers.counts)
        np.subtract.at(rows, (person_of, design.own[given]), design.factors[given])
        np.subtract.at(rows, (person_of, design.shared[given]), 1.0)
        return np.asarray(rows[:, 1:-1] * sample.weights[:, None])
