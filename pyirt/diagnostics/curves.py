"""The items of one group: their curves, and nodes fine enough to integrate them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from pyirt.data.answers import Answers
from pyirt.items.family import Curves, Family, ItemBank
from pyirt.mml.grid import MIRT_FIT_NODES, MIRT_LIMITS, MOST_NODES, Grid
from pyirt.mml.population import Population, population
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.lanes import padded

MIRT_GRID = Grid(MIRT_FIT_NODES, *MIRT_LIMITS, standardised=False)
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
        slots = table.slots_of(group)
        self.rows = table.item_rows[slots]
        self.values = table.value[self.rows]
        self._families = list(table.bank.batches)
        family_of = np.empty(table.bank.n_items, np.int64)
        for number, batch in enumerate(table.bank.batches.values()):
            family_of[batch] = number
        self._family_of = family_of[slots]
        self.sizes: Ints = np.array([f.n_categories for f in self._families])[self._family_of]

    @cached_property
    def _bank(self) -> ItemBank:
        return self.table.bank if len(self.table.groups) == 1 else ItemBank(self.table.families)

    def curves(self, theta: Floats) -> Curves:
        return self._bank.curves(self.values, theta[None])

    def _batches(self, items: Ints, most: int) -> Iterator[tuple[Ints, Family, Floats]]:
        """Places in `items` that share a family, with that family and their values."""
        for number, family in enumerate(self._families):
            places = np.flatnonzero(self._family_of[items] == number)
            for start in range(0, places.size, most):
                batch = places[start : start + most]
                yield batch, family, self.values.take(items[batch], axis=0)[:, : len(family.names)]

    def _in_blocks(self, theta: Floats, items: Ints) -> Iterator[tuple[Ints, slice, Curves]]:
        for places, family, values in self._batches(items, max(_CELLS_PER_BLOCK // theta.size, 1)):
            for start in range(0, theta.size, _CELLS_PER_BLOCK):
                nodes = slice(start, start + _CELLS_PER_BLOCK)
                yield places, nodes, family.curves(values, theta[None, nodes])

    def probabilities(self, theta: Floats, items: Ints) -> Floats:
        """(items, categories, nodes)"""
        result = np.zeros((items.size, self.sizes.max(), theta.size))
        for places, nodes, curves in self._in_blocks(theta, items):
            result[places, : curves.probabilities.shape[1], nodes] = curves.probabilities
        return result

    def curve(self, kind: str, theta: Floats, items: Ints, summed: bool = False) -> Floats:
        """(items, nodes) "information" or expected "score"; one row if `summed`."""
        result = np.zeros((1 if summed else items.size, theta.size))
        for places, nodes, curves in self._in_blocks(theta, items):
            part = expected_scores(curves.probabilities) if kind == "score" else information(curves)
            if summed:
                result[0, nodes] += part.sum(axis=0)
            else:
                result[places, nodes] = part
        return result

    def at_scores(self, answers: Answers, theta: Floats) -> tuple[Floats, Floats]:
        """(answers, categories) probabilities, and slopes of their logs, at each person's score."""
        items, abilities = answers.items.astype(np.int64), theta.repeat(answers.counts)
        probabilities, slopes = np.zeros((2, items.size, self.sizes.max()))
        for places, family, values in self._batches(items, _CELLS_PER_BLOCK):
            curves = family.curves(values, abilities[places, None])
            probabilities[places, : family.n_categories] = curves.probabilities[..., 0]
            slopes[places, : family.n_categories] = curves.scores[:, 0, :, 0]
        return probabilities, slopes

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

    def ability(self, grid: Grid) -> Population:
        return population(self.table, self.group, grid)
