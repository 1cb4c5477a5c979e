"""What an integration over several factors is given, and what it returns.

A group's factors are θ = means + root·z, with z standard normal.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from pyirt.data.answers import Answers
from pyirt.items.compensatory import Compensatory, of_the_sum
from pyirt.items.family import ItemBank
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Floats, Ints

DEVIATES = np.linspace(-3.75, 3.75, 11)  # enough to describe an item, not to integrate it


class Design(NamedTuple):
    """What does not change during a fit."""

    bank: ItemBank  # of one-factor items, whose ability is the sum of slopes times factors
    loads: Bools  # (items, factors)
    is_correlated: Bools  # (factors,)

    @classmethod
    def of(cls, table: ParameterTable, group: int) -> "Design":
        bases = [family.base for family in table.families if isinstance(family, Compensatory)]
        is_open = table.is_open
        loads = is_open[table.slope_rows[table.slots_of(group)]]
        return cls(ItemBank(bases), loads, is_open[table.cov_rows[group]].sum(axis=1) > 1)


@dataclass(frozen=True, eq=False)
class GroupModel:
    design: Design
    values: Floats  # (items, parameters), the slopes first
    means: Floats  # (factors,)
    root: Floats  # (factors, factors), lower triangular

    @classmethod
    def of(cls, table: ParameterTable, group: int) -> "GroupModel":
        return cls(
            Design.of(table, group),
            table.value[table.item_rows[table.slots_of(group)]],
            table.value[table.mean_rows[group]],
            np.linalg.cholesky(table.value[table.cov_rows[group]]),
        )

    @property
    def slopes(self) -> Floats:
        return self.values[:, : self.means.size]

    @cached_property
    def unit_values(self) -> Floats:
        """For `design.bank`."""
        return of_the_sum(self.values, self.means.size)

    @cached_property
    def loadings(self) -> Floats:
        """(items, factors): an item's sum is `offsets` + `loadings`·z."""
        return np.asarray(self.slopes @ self.root)

    @cached_property
    def offsets(self) -> Floats:
        return np.asarray(self.slopes @ self.means)

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviation of each item's sum."""
        return np.asarray(np.linalg.norm(self.loadings, axis=1))

    @cached_property
    def usual_sums(self) -> Floats:
        """(items, DEVIATES)"""
        return self.offsets[:, None] + self.spreads[:, None] * DEVIATES

    @cached_property
    def peaks(self) -> Floats:
        """The most information that each item has on its sum."""
        curves = self.design.bank.curves(self.unit_values, self.usual_sums)
        return np.asarray((curves.probabilities * curves.scores[:, 0] ** 2).sum(axis=1).max(axis=1))

    def sharpest(self, share: float) -> Floats:
        """About the highest precision that z can have, given this share of the answers."""
        return np.asarray(
            np.eye(self.means.size) + self.loadings.T * self.peaks * share @ self.loadings
        )


class Patterns(NamedTuple):
    """The distinct rows of some answers, in an order that does not depend on the rows'."""

    answers: Answers
    weights: Floats
    sizes: Floats  # how many persons each stands for
    keys: Floats  # from 0 to 1, as if drawn at random for each pattern
    of_person: Ints
    longest: int  # the most answers to allow for

    @classmethod
    def of(
        cls, answers: Answers, n_categories: int, weights: Floats, sizes: Floats | None = None
    ) -> "Patterns":
        # Two sums of 53 random bits for each answer: distinct patterns do not share both.
        tables = np.random.RandomState(0).random_sample((2, answers.n_items, n_categories))
        first, second = map(answers.sum_by_person, tables)
        keys, firsts, of_person = np.unique(first + 1j * second, True, True)
        return cls(
            answers.of_persons(firsts),
            np.bincount(of_person, weights).astype(float, copy=False),
            np.bincount(of_person, sizes).astype(float, copy=False),
            keys.real * 2**20 % 1,
            of_person,
            int(answers.counts.max()),
        )


class Slopes(NamedTuple):
    """The derivatives of the weighted log-likelihood by the parts of a `GroupModel`."""

    by_values: Floats
    by_means: Floats
    by_root: Floats


class Integral(NamedTuple):
    logliks: Floats  # (patterns,)
    slopes: Slopes | None
    log_mass: float = 0.0  # that the normal density has on fixed nodes


class Integrator(Protocol):
    patterns: Patterns
    size: int  # the nodes or points of each person

    def integrate(self, model: GroupModel, with_slopes: bool = True) -> Integral: ...

    def scores(self, model: GroupModel) -> Floats:
        """(patterns, 2 × factors): the posterior means, then the standard deviations."""
