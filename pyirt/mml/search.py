"""The runs of the estimator that make up one fit of one factor."""

from dataclasses import replace

import numpy as np

from pyirt.items.family import ItemBank
from pyirt.mml.covariance import Covariance, covariance
from pyirt.mml.estimate import DEFAULT_MAX_ITER, Estimate, encode_groups, estimate
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import MIRT_LIMITS, Grid
from pyirt.mml.histogram import Histogram
from pyirt.mml.information import Louis
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.notes import cut_off_notes, grid_notes
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Ints
from pyirt.numerics.optimiser import step_under
from pyirt.numerics.progress import Progress

_FAR_FROM_ZERO = 2.0  # standard deviations of a covariate
_LEAST_GAIN = 5e-7  # in log-likelihood, per cycle and person
_CYCLES_PER_CURVATURE = 25


def _can_straighten(table: ParameterTable, products: Ints, slopes: Ints) -> bool:
    """Whether the constraints on these rows mean the same for their products with the slopes."""
    has_bounds = np.isfinite([table.lower[products], table.upper[products]]).any()
    is_tied_alone = ((table.tie[products] > 0) & (table.tie[slopes] == 0)).any()
    has_priors = (table.prior[products] != "none").any()
    return bool(table.free[slopes].any() and not (has_bounds or is_tied_alone or has_priors))


class OneFactor:
    """See `Engine`."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self._nodes = problem.grid if problem.estimates_histogram else None
        if self._nodes and not problem.has_limits:  # the normal fit says where to put them
            problem = replace(problem, grid=None)
        self._problem, self._blocks, self._progress = problem, encode_groups(problem), progress
        self._iterations = 0

    def climb(self, table: ParameterTable) -> Estimate:
        problem = self._problem
        if table.histogram:
            problem = replace(problem, table=table, grid=table.histogram.grid)
        elif table is not problem.table:
            problem = replace(problem, table=table)
        found, self._likelihood = estimate(problem, self._blocks, self._progress)
        self._iterations += found.iterations
        return found._replace(iterations=self._iterations)

    def _start(self) -> ParameterTable:
        """Where the model's own parameters make a hard climb, the optimum of an easier one."""
        table = self._problem.table
        if not self._problem.estimates:
            return table
        straight, pairs = {}, []
        for family, slots in table.bank.batches.items():
            if other := family.straightened():
                rows = table.item_rows[slots]
                products, slopes = rows[:, other[1]], rows[:, :1].repeat(len(other[1]), axis=1)
                if _can_straighten(table, products, slopes):
                    straight[family] = other[0]
                    pairs.append((products.ravel(), slopes.ravel()))
        if not straight:
            return self._centred(table)
        products, slopes = np.hstack(pairs)
        families = tuple(straight.get(family, family) for family in table.families)
        value = table.value.copy()
        value[products] *= value[slopes]
        easier = replace(table, families=families, bank=ItemBank(families * len(table.groups)))
        value = self.climb(self._centred(easier.with_values(value))).table.value.copy()
        value[products] /= np.where(value[slopes], value[slopes], 1.0)
        return table.with_values(np.where(table.free, value, table.value))

    def _centred(self, table: ParameterTable) -> ParameterTable:
        """Covariates far from 0 carry the whole scale far away. Fit them centred, then move it."""
        regression = table.regression
        if not regression or self._problem.grid:
            return table
        can_move = (
            table.free[table.is_location[:-1]].all() and not table.value[table.beta_rows].any()
        )
        if not can_move or (np.abs(regression.means) < _FAR_FROM_ZERO * regression.scales).all():
            return table
        centred = replace(regression, matrix=regression.matrix - regression.means)
        value = self.climb(replace(table, regression=centred)).table.value.copy()
        shift = float(regression.means @ value[table.beta_rows])
        for family, slots in table.bank.batches.items():
            rows = table.item_rows[slots, : len(family.names)]
            value[rows] = family.shifted(value[rows], shift)
        return table.with_values(value)

    def _facing_most_items(self, found: Estimate) -> Estimate:
        """A scale and its mirror image fit equally well. Pick the one with more positive slopes."""
        problem, table = self._problem, found.table
        rows = table.item_rows[:, 0]
        slopes = table.value[rows]
        if problem.has_pars or slopes.min() >= 0 or not table.free[rows].all():
            return found
        # Locations such as b would have to turn as well, and groups need not turn together.
        has_locations = any("c" in family.names for family in table.bank.batches)
        if has_locations or problem.group_of is not None or table.histogram:
            return found
        if (np.sign(slopes).sum(), slopes.sum()) >= (0, 0):
            return found
        mirrored = table.value.copy()
        mirrored[np.append(rows, table.beta_rows)] *= -1
        return self.climb(table.with_values(mirrored))

    def _with_histogram(self, normal: Estimate, grid: Grid) -> Estimate:
        """EM on the weights and the items (Mislevy, 1984), from the normal fit.

        The exact maximum is a few spikes on an arbitrary scale. So, as in mirt, plain EM runs
        until its gains are negligible. The items are then fitted to that histogram.
        """
        problem, latent = self._problem, self._likelihood.latent
        if not problem.has_limits:
            low, high = latent[0, 0] + max(latent[0, 1], 1) * np.array(MIRT_LIMITS)
            grid = replace(grid, low=float(low), high=float(high))
        weights = grid.weights(latent)[0][0]
        table = normal.table.with_histogram(Histogram(grid, weights), problem.compat)
        free = FreeParameters(table, problem.prior_weight)
        likelihood, x = MarginalLikelihood(free, self._blocks, grid), free.start
        most = DEFAULT_MAX_ITER if problem.max_iter is None else problem.max_iter
        height, least_gain, is_moving = -np.inf, _LEAST_GAIN * problem.sample.weights.sum(), False
        for cycle in range(most):
            before, (height, gradient) = height, likelihood.evaluate(x)
            if not (is_moving := abs(height - before) > least_gain):
                break
            if cycle % _CYCLES_PER_CURVATURE == 0:
                curvature = likelihood.curvature()._replace(slow=np.empty((0, 2, free.n)))
            step = step_under(curvature, x, gradient, free.bounds)
            x, weights = x + step, likelihood.totals[0] / likelihood.totals.sum()
            likelihood.priors[0] = likelihood.priors[0]._replace(weights=weights)
            self._iterations += 1
            self._progress.step(np.abs(step).max(initial=0))
        histogram = Histogram(grid, weights)
        found = self.climb(free.table_at(x).with_histogram(histogram, problem.compat))
        fault = "Not converged. Still moving: the histogram of ability. Raise max_iter."
        return found._replace(faults=found.faults + (fault,) * bool(is_moving))

    def search(self) -> Estimate:
        found = self._facing_most_items(self.climb(self._start()))
        return self._with_histogram(found, self._nodes) if self._nodes else found

    def covariance(self, found: Estimate) -> Covariance:
        return covariance(self._problem, Louis(self._problem, self._likelihood, found.x))

    def cut_off_notes(self, found: Estimate) -> list[str]:
        return cut_off_notes(self._likelihood)

    def notes(self, found: Estimate) -> list[str]:
        mean_weight = float(self._problem.sample.weights.mean())
        return grid_notes(self._likelihood, found.x, self._blocks, mean_weight)
