"""The conditional log-likelihood of Rasch models (Andersen, 1972)."""

from dataclasses import replace

import numpy as np

from pyirt.cml.design import Design
from pyirt.cml.statistics import Statistics
from pyirt.cml.symmetric import conditional_sums, work_space
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.optimiser import Curvature

_NO_INFORMATION = np.empty((0, 0, 0, 0))


class RaschLikelihood:
    """A function of all parameters. It is flat along the design's shift, which is harmless."""

    def __init__(self, statistics: Statistics, design: Design) -> None:
        self._statistics, self._design = statistics, design
        longest = int(np.diff(statistics.item_offsets).max())
        n_scores = int(np.diff(statistics.score_offsets).max())
        self._space = work_space(longest, statistics.totals.shape[1], n_scores)

    def start(self) -> Floats:
        totals, design = self._statistics.totals, self._design
        if design.model == "rsm":
            return np.zeros(design.n)
        lowest = np.take_along_axis(totals, design.low[:, None], axis=1)
        return np.log(design.collect(lowest / np.maximum(totals, 1e-300)))

    def _sums(
        self, eta: Floats, statistics: Statistics, information: Floats
    ) -> tuple[float, Floats]:
        expected = np.zeros(eta.shape)
        log_gammas = conditional_sums(
            np.exp(-eta) * self._design.possible,
            self._design.top,
            statistics.item_offsets,
            statistics.booklet_items,
            statistics.score_offsets,
            statistics.score_weights,
            *self._space,
            expected,
            information,
        )
        return log_gammas, expected

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        design, totals = self._design, self._statistics.totals
        eta = design.eta(design.centred(x))
        log_gammas, expected = self._sums(eta, self._statistics, _NO_INFORMATION)
        return -float((totals * eta).sum()) - log_gammas, design.collect(expected - totals)

    def curvature(self) -> Curvature:
        """As if each item's answers were multinomial, and told nothing of the others'."""
        design, totals = self._design, self._statistics.totals
        no_slow = np.empty((0, 2, design.n))
        if design.model == "rsm":
            means = (totals * design.steps).sum(axis=1, keepdims=True) / totals.sum(axis=1)[:, None]
            of_items = (totals * (design.steps - means) ** 2).sum(axis=1) + totals.sum(axis=1) / 20
            precisions = np.append(of_items, design.collect(totals)[len(totals) :])
            return Curvature(
                np.arange(design.n)[:, None].copy(), 1 / precisions[:, None, None], no_slow
            )
        lowest = np.take_along_axis(totals, design.low[:, None], axis=1)[:, :, None]
        others = np.where(design.steps > 0, totals, 1.0)[:, 1:, None]
        return Curvature(
            design.own[:, 1:].copy(), 1 / lowest + np.eye(others.shape[1]) / others, no_slow
        )

    def information(self, x: Floats) -> Floats:
        design, (n_items, n_categories) = self._design, self._statistics.totals.shape
        upper = np.zeros((n_items, n_categories - 1) * 2)
        self._sums(design.eta(design.centred(x)), self._statistics, upper)
        flat = upper.reshape(n_items * (n_categories - 1), -1)
        matrix = (np.triu(flat) + np.triu(flat, 1).T).reshape(upper.shape)
        matrix = np.pad(matrix, [(0, 0), (1, 0)] * 2)
        return design.collect(np.moveaxis(design.collect(matrix), 0, -1))

    def expected_given(self, x: Floats, items: Ints, score: int) -> Floats:
        """(items, categories): the chance of each answer to `items`, given the sum over them."""
        weights = np.zeros(self._design.top[items].sum() + 1)
        weights[score] = 1
        one = replace(
            self._statistics,
            item_offsets=np.array([0, items.size]),
            booklet_items=items.astype(np.int64),
            score_offsets=np.array([0, weights.size]),
            score_weights=weights,
        )
        return self._sums(self._design.eta(self._design.centred(x)), one, _NO_INFORMATION)[1]
