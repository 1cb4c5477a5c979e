"""Posteriors over the nodes, for the persons of one block."""

import math
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml import kernels
from pyirt.mml.patterns import Block
from pyirt.numerics.arrays import Floats, Ints, aligned_empty
from pyirt.numerics.lanes import padded


class Expected(NamedTuple):
    loglik: float
    counts: Floats  # (items, categories, nodes): the posterior weight behind each answer
    totals: Floats  # (nodes,): the posterior weight of all persons


class Posteriors:
    """Holds a block's work space, so that an iteration allocates little."""

    def __init__(self, block: Block, n_nodes: int) -> None:
        self.block = block
        n_branches = len(block.branches)
        space = aligned_empty(2 * n_branches + 2, n_nodes)
        self._table, self._reached = space[:n_branches], space[n_branches:-2]
        self._scratch = space[-2:]
        self._everyone = np.arange(block.weights.size)

    def update(self, probabilities: Floats, prior: Floats) -> None:
        """Take new (items, categories, nodes) probabilities and (nodes,) prior weights."""
        run = kernels.tabulate(self.block.branches, probabilities, self._table)
        self._likelihood = self._table, run, prior, self._scratch
        self._shape = probabilities.shape

    def expected(self, persons: Ints | None = None) -> Expected:
        block = self.block
        weights = block.weights if persons is None else block.weights[persons]
        masses, counts = np.empty(weights.size), np.zeros(self._shape)
        powers = kernels.expected_counts(
            self._everyone if persons is None else persons,
            block.weights,
            block.offsets,
            block.leaves,
            block.branches,
            *self._likelihood,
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
        block = self.block
        means = np.empty((block.weights.size, len(functions)))
        kernels.posterior_means(block.offsets, block.leaves, *self._likelihood, functions, means)
        return means

    def score_products(
        self, answers: Answers, scores: Floats, latent_scores: Floats, weights: Floats
    ) -> Floats:
        """Σ weight · E[s] E[s]' for each row of (kinds, persons) `weights`.

        s holds the (items, parameters, categories, nodes) `scores` of a person's `answers`, then
        the (parameters, nodes) `latent_scores`.
        """
        n = scores.shape[0] * scores.shape[1] + len(latent_scores)
        products = aligned_empty(len(weights), padded(n), padded(n))
        products[:] = 0
        kernels.score_products(
            self.block.offsets,
            self.block.leaves,
            *self._likelihood,
            answers.offsets,
            answers.items,
            answers.codes,
            scores,
            latent_scores,
            weights,
            np.zeros(padded(n)),
            np.empty(n, np.int64),
            products,
        )
        upper = products[:, :n, :n]
        return np.where(np.tri(n, dtype=bool), upper.transpose(0, 2, 1), upper)
