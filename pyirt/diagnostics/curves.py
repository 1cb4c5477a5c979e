"""The items of one group: their curves, and nodes fine enough to integrate them."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyirt.data.answers import Answers
from pyirt.items.family import Curves, ItemBank
from pyirt.mml.grid import MOST_NODES, Grid
from pyirt.mml.population import Population, population
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.lanes import padded

PILOT_GRID = Grid(64, -8.0, 8.0)
# The trapezoid rule errs by about exp(-2π² n²) at n nodes per posterior SD, and by about
# exp(-2π² n) at n nodes per logit of the steepest item.
_NODES_PER_SD, _NODES_PER_LOGIT = 1.15, 1.3
_CELLS_PER_BLOCK = 32_768  # items × nodes, so that the curves stay in the cache


def variance_of(ability: Population) -> float:
    return float(ability.weights @ (ability.theta - ability.weights @ ability.theta) ** 2)


def information(curves: Curves) -> Floats:
    """(items, nodes)"""
    slopes = curves.scores[:, 0]
    return np.asarray(np.einsum("jkq,jkq,jkq->jq", curves.probabilities, slopes, slopes))


def expected_scores(probabilities: Floats) -> Floats:
    """(items, nodes)"""
    return np.asarray(np.arange(float(probabilities.shape[1])) @ probabilities)


class GroupItems:
    def __init__(self, table: ParameterTable, group: int) -> None:
        self.table, self.group = table, group
        self.rows = table.item_rows[table.slots_of(group)]
        self.values = table.value[self.rows]
        self._full_bank = table.bank if len(table.groups) == 1 else ItemBank(table.families)
        self._use(self._full_bank, self.values)

    def _use(self, bank: ItemBank, values: Floats) -> None:
        """The items as curves of one number, which `_sums` gives."""
        self._bank, self._values = bank, values
        self.sizes: Ints = np.empty(bank.n_items, np.int64)
        self._family_of = np.empty(bank.n_items, np.int64)
        for number, (family, items) in enumerate(bank.batches.items()):
            self.sizes[items], self._family_of[items] = family.n_categories, number

    def _sums(self, theta: Floats, items: Ints) -> Floats:
        return theta[None]

    def _sums_of_answers(self, theta: Floats, items: Ints) -> Floats:
        return theta

    def curves(self, theta: Floats) -> Curves:
        return self._full_bank.curves(self.values, theta[None])

    def _in_blocks(self, theta: Floats, items: Ints) -> Iterator[tuple[Ints, slice, Curves]]:
        """Places in `items` that share a family, some nodes, and the curves there."""
        most = max(_CELLS_PER_BLOCK // len(theta), 1)
        for number, family in enumerate(self._bank.batches):
            of_family = np.flatnonzero(self._family_of[items] == number)
            for first in range(0, of_family.size, most):
                own = items[places := of_family[first : first + most]]
                values = self._values.take(own, axis=0)[:, : len(family.names)]
                for start in range(0, len(theta), _CELLS_PER_BLOCK):
                    nodes = slice(start, start + _CELLS_PER_BLOCK)
                    yield places, nodes, family.curves(values, self._sums(theta[nodes], own))

    def probabilities(self, theta: Floats, items: Ints) -> Floats:
        """(items, categories, nodes)"""
        result = np.zeros((items.size, self.sizes.max(), len(theta)))
        for places, nodes, curves in self._in_blocks(theta, items):
            result[places, : curves.probabilities.shape[1], nodes] = curves.probabilities
        return result

    def curve(self, kind: str, theta: Floats, items: Ints, summed: bool = False) -> Floats:
        """(items, nodes) "information" or expected "score"; one row if `summed`."""
        result = np.zeros((1 if summed else items.size, len(theta)))
        for places, nodes, curves in self._in_blocks(theta, items):
            part = expected_scores(curves.probabilities) if kind == "score" else information(curves)
            if summed:
                result[0, nodes] += part.sum(axis=0)
            else:
                result[places, nodes] = part
        return result

    def at_scores(self, answers: Answers, theta: Floats) -> tuple[Floats, Floats]:
        """(answers, categories) probabilities, and slopes of their logs, at each person's score."""
        items = answers.items.astype(np.int64)
        sums = self._sums_of_answers(theta.repeat(answers.counts, axis=0), items)
        return self._bank.at_answers(self._values, items, sums)

    def rule(self, n_answers: int) -> Grid | Population:
        """What `ability` takes."""
        return self.grid(n_answers)

    def grid(self, n_answers: int) -> Grid:
        """Fine enough for the posterior of someone who answered that many of the items."""
        pilot = population(self.table, self.group, PILOT_GRID)
        theta, everything = (
            pilot.theta[:: max(pilot.theta.size // 64, 1)],
            np.arange(len(self.rows)),
        )
        by_item, steepness = np.empty((everything.size, theta.size)), 0.0
        for places, _, curves in self._in_blocks(theta, everything):
            by_item[places] = information(curves)
            steepness = max(steepness, np.ptp(curves.scores[:, 0], axis=1).max())
        most = np.partition(by_item, -n_answers, axis=0)[-n_answers:].sum(axis=0).max()
        precision = most + 1 / variance_of(pilot)
        density = max(_NODES_PER_SD * math.sqrt(precision), _NODES_PER_LOGIT * steepness)
        n = padded(math.ceil(density * np.ptp(pilot.theta)) + 1)
        return replace(PILOT_GRID, n=min(max(n, PILOT_GRID.n), MOST_NODES))

    def ability(self, rule: Grid | Population) -> Population:
        assert isinstance(rule, Grid)
        return population(self.table, self.group, rule)


def group_items(table: ParameterTable, group: int) -> GroupItems:
    if table.n_factors == 1:
        return GroupItems(table, group)
    from pyirt.diagnostics.factors import FactorItems

    return FactorItems(table, group)
