"""Posteriors over the nodes, for the persons of one block."""

import functools
import math
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml import kernels
from pyirt.mml.patterns import Block
from pyirt.numerics.arrays import Floats, Ints, aligned_empty
from pyirt.numerics.lanes import padded

_NO_SHIFTS, _NO_STENCILS = np.empty((3, 0)), np.empty((0, kernels.STENCIL))


class Expected(NamedTuple):
    loglik: float
    counts: Floats  # (items, categories, nodes): the posterior weight behind each answer
    totals: Floats  # (nodes,): the posterior weight of all persons


class Prior(NamedTuple):
    weights: Floats  # (nodes,)
    z: Floats  # the nodes that are not padding, in standard deviations
    is_smooth: bool = False  # whether a sharp posterior is to be integrated between the nodes
    shifts: Floats | None = None  # each person's own mean z, in place of `weights`


@functools.cache
def _stencils() -> Floats:
    """Lagrange's weights for each part of the middle gap."""
    nodes = np.arange(kernels.STENCIL)
    places = kernels.STENCIL // 2 - 1 + np.arange(kernels.MOST_PARTS) / kernels.MOST_PARTS
    others = [np.delete(nodes, node) for node in nodes]
    factors = [(places[:, None] - rest) / (node - rest) for node, rest in enumerate(others)]
    return np.column_stack([of_node.prod(axis=1) for of_node in factors])


class Posteriors:
    """Holds a block's work space, so that an iteration allocates little."""

    def __init__(self, block: Block, n_nodes: int) -> None:
        self.block = block
        n_branches = len(block.branches)
        space = aligned_empty(2 * n_branches + 3, n_nodes)
        self._table, self._reached = space[:n_branches], space[n_branches:-3]
        self._scratch = space[-3:]
        self._everyone = np.arange(block.weights.size)

    def update(self, probabilities: Floats, prior: Prior) -> "Posteriors":
        """Take new (items, categories, nodes) probabilities, and a new prior."""
        block, n_nodes = self.block, prior.weights.size
        run = kernels.tabulate(block.branches, probabilities, 0, self._table)
        self._scratch[2], self._shape, self._shifts = prior.weights, probabilities.shape, _NO_SHIFTS
        if prior.shifts is not None:
            self._shifts = np.tile(prior.shifts[block.persons], (3, 1))
        self._state: kernels.State = (
            block.offsets,
            block.leaves,
            self._table,
            run,
            self._scratch,
            prior.z,
            self._shifts,
            _stencils() if prior.is_smooth else _NO_STENCILS,
            np.empty(n_nodes * (kernels.MOST_PARTS + 1 if prior.is_smooth else 2)),
        )
        return self

    @property
    def of_own_priors(self) -> Floats:
        """(2, persons) after `expected`: the log mass of the prior on the nodes, and E[z]."""
        return self._shifts[1:]

    def expected(self, persons: Ints | None = None) -> Expected:
        block = self.block
        weights = block.weights if persons is None else block.weights[persons]
        masses, counts = np.empty(weights.size), np.zeros(self._shape)
        powers = kernels.expected_counts(
            self._state,
            self._everyone if persons is None else persons,
            block.weights,
            block.branches,
            self._reached,
            masses,
            counts,
        )
        np.log(masses, out=masses)
        masses *= weights
        loglik = float(np.add.reduce(masses)) + powers * math.log(2)
        return Expected(loglik, counts, self._reached[0].copy())

    def means(self, functions: Floats) -> Floats:
        """(persons, functions): the posterior means of (functions, nodes) `functions`."""
        means = np.empty((self.block.weights.size, len(functions)))
        kernels.posterior_means(self._state, functions, means)
        return means

    def quantiles(self, shares: Floats) -> Floats:
        """The fractional node numbers below which each posterior has its row of `shares`."""
        places = np.empty(shares.shape)
        kernels.draw(self._state, shares, places)
        return places

    def scores(
        self, persons: slice, answers: Answers, scores: Floats, places: Ints, n_places: int
    ) -> Floats:
        """(persons, places): the posterior means of the `scores` of each one's `answers`."""
        sums = np.zeros((persons.stop - persons.start, n_places))
        kernels.person_scores(self._state, persons.start, answers.arrays, scores, places, sums)
        return sums

    def score_products(self, answers: Answers, scores: Floats, latent_scores: Floats) -> Floats:
        """Σ weight · E[s] E[s]'.

        s holds the (items, parameters, categories, nodes) `scores` of a person's `answers`, then
        the (parameters, nodes) `latent_scores`.
        """
        n = scores.shape[0] * scores.shape[1] + len(latent_scores)
        products = aligned_empty(padded(n), padded(n))
        products[:] = 0
        work = np.zeros(padded(n)), np.empty(n, np.int64), products
        kernels.score_products(
            self._state, answers.arrays, scores, latent_scores, self.block.weights, *work
        )
        upper = products[:n, :n]
        return np.where(np.tri(n, dtype=bool), upper.T, upper)
