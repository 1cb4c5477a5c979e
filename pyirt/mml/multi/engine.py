"""The runs that make up one fit of several factors."""

from collections.abc import Iterator

import numpy as np

from pyirt.errors import listing
from pyirt.mml.covariance import Covariance, covariance
from pyirt.mml.estimate import Estimate
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid, mirts_grid
from pyirt.mml.multi import rules
from pyirt.mml.multi.climb import Accuracy, Climb, likelihood_of
from pyirt.mml.multi.differences import Differences
from pyirt.mml.multi.group import Design, Patterns
from pyirt.mml.multi.orientation import anchored_on_the_best, facing_its_items, triangular
from pyirt.mml.multi.starts import with_covariance_starts
from pyirt.mml.notes import NOTABLE_LOGLIK_GAP, cut_off_note
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.progress import Progress

_MOST_NODES_COMPARED = 7000  # more would cost as much as the fit
_COINCIDE_BELOW = 1e-4  # an eigenvalue of the factors' correlations
_NOTABLE_CUT = 3.5  # standard deviations from the mean to the edge of a fixed grid


def _coinciding(table: ParameterTable) -> Iterator[str]:
    """Names the factors of each group whose covariance matrix is singular."""
    for label, rows in zip(table.groups, table.cov_rows, strict=True):
        sds = np.sqrt(table.value[rows].diagonal())
        sizes, axes = np.linalg.eigh(table.value[rows] / np.outer(sds, sds))
        if sizes[0] < _COINCIDE_BELOW:
            names = listing(np.array(table.factors)[np.abs(axes[:, 0]) > 0.1].tolist())
            yield names + f" in group {label!r}" * (len(table.groups) > 1)


class SeveralFactors:
    """See `Engine`."""

    def __init__(self, problem: Problem, progress: Progress) -> None:
        self._problem, self._progress = problem, progress
        n_categories = problem.table.bank.n_categories
        weights, sizes = problem.sample.weights, problem.frequencies
        self._patterns = [
            Patterns.of(
                answers, n_categories, weights[members], None if sizes is None else sizes[members]
            )
            for members, answers in problem.groups
        ]
        self._accuracy: Accuracy | None = None

    def _climb(self, table: ParameterTable, grid: Grid | None) -> Estimate:
        problem = self._problem
        free = FreeParameters(table, problem.prior_weight)
        climb = Climb(free, self._patterns, problem.tol, problem.max_iter, self._progress)
        if grid:
            found = climb.on_grid(grid)
            collapses = tuple(
                f"The factors {names} have collapsed onto a diagonal of the fixed grid, and the "
                "estimates mean nothing. Leave out compat, quadpts and theta_lim."
                for names in _coinciding(found.table)
            )
            return found._replace(faults=collapses)
        found, self._accuracy = climb.adaptively()
        return found

    def climb(self, table: ParameterTable) -> Estimate:
        return self._climb(table, self._problem.grid)

    def search(self) -> Estimate:
        problem, table = self._problem, self._problem.table
        if not problem.estimates or problem.has_starts:
            return self.climb(table)
        if not table.is_exploratory or problem.has_pars:
            found = self.climb(with_covariance_starts(table, problem.sample))
            return self._moved(found, facing_its_items(found.table))
        # mirt pins the rotation by the last items. If those are weak, that is a long, flat valley.
        found = self._climb(anchored_on_the_best(table), None)
        table = table.with_values(triangular(found.table).value)
        if problem.grid:  # which, unlike the likelihood itself, has a direction
            before, found = found.iterations, self.climb(table)
            found, table = found._replace(iterations=before + found.iterations), found.table
        return self._moved(found, facing_its_items(table))

    def _moved(self, found: Estimate, table: ParameterTable) -> Estimate:
        """The same optimum, in other coordinates."""
        free = FreeParameters(table, self._problem.prior_weight)
        return found._replace(free=free, x=free.start)

    def covariance(self, found: Estimate) -> Covariance:
        problem, free = self._problem, FreeParameters(found.table, self._problem.prior_weight)
        rule = problem.grid or (self._accuracy and self._accuracy.effort)
        assert rule
        differences = Differences(
            problem, likelihood_of(free, self._patterns, rule), self._progress
        )
        result = covariance(problem, differences)
        return result._replace(matrix=differences.in_table(result.matrix))

    def cut_off_notes(self, found: Estimate) -> list[str]:
        grid, table = self._problem.grid, found.table
        means, sds = table.value[table.mean_rows], np.sqrt(table.value[table.variance_rows])
        if grid and (np.minimum(means - grid.low, grid.high - means) < _NOTABLE_CUT * sds).any():
            return [cut_off_note(grid)]
        return []

    def notes(self, found: Estimate) -> list[str]:
        accuracy = self._accuracy
        if self._problem.grid or not accuracy:
            return self._coarse_grid(found)
        notes = [
            f"At a bound: of the factors {names}, one is a sum of the others. The data show fewer "
            "factors than the model has."
            for names in _coinciding(found.table)
        ]
        if accuracy.is_random:
            notes.append(
                f"Integrated on {accuracy.effort.n_points:,} quasi-random points per person. The "
                f"log-likelihood has a standard error of {accuracy.loglik_error:.2g} from that; a "
                "smaller tol takes more points."
            )
        return notes + self._mirts_grid(found, accuracy)

    def _coarse_grid(self, found: Estimate) -> list[str]:
        """Says so if a fixed grid cannot even hold the factors' own distribution."""
        grid, table = self._problem.grid, found.table
        assert grid
        narrowest = np.sqrt(np.linalg.eigvalsh(table.value[table.cov_rows]).min().clip(0))
        if grid.spacing < 1.25 * narrowest:
            return []
        return [
            f"Nodes {grid.spacing:.2g} apart are too coarse for these factors, which biases the "
            "estimates. Leave out compat, quadpts and theta_lim."
        ]

    def _mirts_grid(self, found: Estimate, accuracy: Accuracy) -> list[str]:
        problem, table = self._problem, found.table
        grid = mirts_grid(problem.structure.n_axes)
        design = Design.of(table, 0)
        if rules.grid_size(design, grid) > min(_MOST_NODES_COMPARED, rules.most_nodes(design)):
            return [f"Expect mirt's EM to differ: it has only {grid.n} nodes on each factor."]
        theirs = likelihood_of(FreeParameters(table), self._patterns, grid)
        theirs.evaluate(theirs.groups.coordinates.start, False)
        gap = abs(theirs.loglik - found.loglik)
        if gap < NOTABLE_LOGLIK_GAP * problem.sample.weights.mean() + 3 * accuracy.loglik_error:
            return []
        return [
            f"mirt's grid of {grid.n} nodes per factor is too coarse for these data: it misses the "
            f"log-likelihood by {gap:.3g}. compat=True uses it."
        ]
