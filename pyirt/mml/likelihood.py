"""The marginal log-likelihood (Bock & Aitkin, 1981) and its gradient, on one grid."""

from collections.abc import Sequence

import numpy as np

from pyirt.mml import kernels
from pyirt.mml.curvature import CompleteDataCurvature
from pyirt.mml.estep import Expected, Posteriors, Prior
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.patterns import Block
from pyirt.numerics.arrays import Floats
from pyirt.numerics.optimiser import Curvature
from pyirt.numerics.threads import run_blocks

_FEWEST_LEAVES_FOR_THREADS = 40_000


class MarginalLikelihood:
    """The objective of a fit, priors included. Public attributes describe the last point.

    On a fixed grid the objective weights the nodes by the normal density as it is, while `loglik`
    scales those weights to sum to 1. The two are equal if the grid is adequate. If it is not,
    this is mirt's convention: its variance update solves the first, and it reports the second.
    """

    def __init__(self, free: FreeParameters, blocks: Sequence[Sequence[Block]], grid: Grid) -> None:
        """`blocks` has a list for each group."""
        self.free, self.grid = free, grid
        self.slots = [free.table.slots_of(group) for group in range(len(blocks))]
        self._work = [
            (group, Posteriors(block, grid.points.size))
            for group, of_group in enumerate(blocks)
            for block in of_group
        ]
        n_leaves = sum(posteriors.block.leaves.size for _, posteriors in self._work)
        self._is_large = n_leaves >= _FEWEST_LEAVES_FOR_THREADS
        self.prior_information: Floats = np.zeros(free.n)
        self._complete_data: CompleteDataCurvature | None = None
        self._place_nodes(free.expand(free.start))

    def _place_nodes(self, values: Floats) -> None:
        table, grid = self.free.table, self.grid
        self.latent, self.shifts = values[table.latent_rows], None
        if regression := table.regression:
            betas = values[table.beta_rows]
            self.latent[0, 0] += regression.means / regression.scales @ betas
            self.shifts = np.einsum("ip,p->i", regression.standardised, betas / self.latent[0, 1])
        nodes = grid.nodes(self.latent)
        self.theta = nodes if len(nodes) == 1 else nodes.repeat(len(table.items), axis=0)
        weights, self._log_masses = grid.weights(self.latent)
        if table.histogram:
            weights = table.histogram.weights[None]
        z = grid.deviates(self.latent)[:, : grid.n]
        self.priors = [
            Prior(*pair, grid.is_smooth, self.shifts) for pair in zip(weights, z, strict=True)
        ]

    def _expect(self, work: tuple[int, Posteriors]) -> Expected:
        group, posteriors = work
        probabilities = self.curves.probabilities[self.slots[group]]
        return posteriors.update(probabilities, self.priors[group]).expected()

    def _run_estep(self) -> None:
        if len(self._work) == 1:
            self.loglik, self.counts, totals = self._expect(self._work[0])
            self.totals = totals[None]
            return
        threaded = self._is_large
        parts = run_blocks(self._expect, self._work) if threaded else map(self._expect, self._work)
        self.loglik, self.counts = 0.0, np.zeros(self.curves.probabilities.shape)
        self.totals = np.zeros((len(self.priors), self.theta.shape[1]))
        for (group, _), part in zip(self._work, parts, strict=True):
            self.loglik += part.loglik
            self.counts[self.slots[group]] += part.counts
            self.totals[group] += part.totals

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        free = self.free
        values = free.expand(x)
        if free.has_latent:
            self._place_nodes(values)
        self.item_values = values[free.table.item_rows]
        self.curves = free.table.bank.curves(self.item_values, self.theta)
        self._run_estep()

        gradient, pull = np.zeros(free.n), np.zeros(self.totals.shape)
        for group, slots in enumerate(self.slots):
            counts, scores = self.counts[slots], self.curves.scores[slots]
            kernels.contract(counts, scores, free.item_places[slots], gradient, pull[group])
        objective = self.loglik
        if free.table.regression:
            objective += self._add_regression_gradient(pull, gradient)
        elif free.has_latent:
            gradient += free.collect(free.latent_places, self._latent_gradient(pull))
            objective += float(self.totals.sum(axis=1) @ self._log_masses)
        if free.priors:
            density = free.priors.at(x)
            gradient += density.slope
            objective += float(density.log.sum())
            self.prior_information = -density.curvature
        return objective, gradient

    def _latent_gradient(self, pull: Floats) -> Floats:
        """(groups, 2): the mean and standard deviation act by moving nodes, or their weights."""
        z = self.grid.deviates(self.latent)
        if self.grid.standardised:
            by_node = np.array([pull, pull * z])
        else:
            by_node = np.array([z, z * z - 1]) * self.totals / self.latent[:, 1:]
        return np.transpose(by_node.sum(axis=2))

    def _add_regression_gradient(self, pull: Floats, gradient: Floats) -> float:
        """Each person's prior is shifted by t. Returns the weighted log mass on the nodes."""
        free, regression, t = self.free, self.free.table.regression, self.shifts
        assert regression
        assert t is not None
        log_masses, z = np.hstack([posteriors.of_own_priors for _, posteriors in self._work])
        weights, sd = regression.weights, self.latent[0, 1]
        pulls = weights * (z - t) / sd
        by_latent = self._latent_gradient(pull)
        by_latent[0, 1] -= (
            t * (pulls if self.grid.standardised else pulls + weights * z / sd)
        ).sum()
        by_betas = np.einsum("ip,i->p", regression.standardised, pulls)
        by_betas += by_latent[0, 0] * regression.means / regression.scales
        gradient += free.collect(free.latent_places, by_latent)
        gradient += free.collect(free.beta_places, by_betas)
        return float((weights * log_masses).sum())

    def curvature(self) -> Curvature:
        if self._complete_data is None:
            n_rows = sum(posteriors.block.weights.size for _, posteriors in self._work)
            self._complete_data = CompleteDataCurvature(self.free, self.totals.sum() / n_rows)
        z = self.grid.deviates(self.latent)
        return self._complete_data.at(
            self.curves, self.counts, self.totals, z, self.latent, self.prior_information
        )

    @property
    def edge_weight(self) -> float:
        """The posterior weight on the outermost nodes."""
        return float(self.totals[:, 0].sum() + self.totals[:, self.grid.n - 1].sum())
