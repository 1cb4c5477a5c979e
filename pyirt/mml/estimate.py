"""Climb to the optimum, refining the grid until it no longer affects the answer."""

import math
from typing import NamedTuple

import numpy as np

from pyirt.mml.asymptotes import endless_intercepts
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import MIRT_LIMITS, MOST_NODES, Grid
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import Block, encode, merge_patterns
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.lanes import padded
from pyirt.numerics.optimiser import Ascent
from pyirt.numerics.progress import Progress

DEFAULT_TOL = 1e-6
DEFAULT_MAX_ITER = 2000
_ROUGH_TOL = 2e-3  # near enough to the optimum to judge the grid
_JUDGEMENT_HOLDS_WITHIN = 0.05
_LOGLIK_ERROR_PER_TOL = 100.0
_EDGE_SHARE_PER_TOL = 0.02
_SAFE_SD_PER_SPACING = 0.8
_SMOOTH_NODES = 96
_MAGNIFIED_FROM = 100.0  # beyond it, rounding keeps a regression from settling within tol
_FINEST_TOL = 1e-10
# Past this spacing, suspect the tails before refining further.
_FINE_SPACING, _WIDE_LIMIT = 0.15, 7.0


class Estimate(NamedTuple):
    free: FreeParameters
    x: Floats
    loglik: float
    iterations: int
    moving: Ints  # rows of the table that had not settled, farthest first
    runaway: Ints  # rows on their way to infinity
    faults: tuple[str, ...] = ()  # any others

    @classmethod
    def of(cls, free: FreeParameters, ascent: Ascent, loglik: float, tol: float) -> "Estimate":
        distances = np.abs(ascent.step)
        moving = np.argsort(-distances)[: np.count_nonzero(~(distances < tol))]
        at_limits = free.rows[np.abs(ascent.x) >= free.limits]
        runaway = np.append(at_limits, endless_intercepts(free, ascent.x))
        return cls(free, ascent.x, loglik, ascent.iterations, free.rows[moving], runaway)

    @property
    def table(self) -> ParameterTable:
        return self.free.table_at(self.x)


def encode_groups(problem: Problem) -> list[list[Block]]:
    n_categories, weights = problem.table.bank.n_categories, problem.sample.weights
    if problem.table.regression:  # equal answers no longer make equal persons
        return [encode(problem.sample.answers, n_categories, weights)]
    merged = (merge_patterns(a, n_categories, weights[members]) for members, a in problem.groups)
    return [encode(answers, n_categories, of_patterns) for answers, of_patterns in merged]


def _first_grid(problem: Problem) -> Grid:
    """Nodes about one posterior SD apart, or close enough to interpolate items of usual slope."""
    answers = problem.sample.answers
    steps = answers.codes.size / answers.n_persons * min(problem.table.bank.n_categories - 1, 3)
    precision = 1 + 0.15 * steps
    return Grid(padded(min(max(32, int(12 * math.sqrt(precision))), _SMOOTH_NODES)), *MIRT_LIMITS)


def _better_grid(
    likelihood: MarginalLikelihood, blocks: list[list[Block]], ascent: Ascent, tol: float
) -> Grid | None:
    """None if the grid is accurate. Its midpoints err by as much, in the opposite direction."""
    grid, total_weight = likelihood.grid, float(likelihood.totals.sum())
    tol = max(tol, _FINEST_TOL)
    if likelihood.edge_weight > _EDGE_SHARE_PER_TOL * tol * total_weight:
        return grid.wider()
    shifted = MarginalLikelihood(likelihood.free, blocks, grid.midpoints())
    loglik, gradient = shifted.evaluate(ascent.x)
    # In units of a mean weight, so that the scale of the weights does not matter.
    unit = total_weight / sum(block.weights.size for group in blocks for block in group)
    allowed = _LOGLIK_ERROR_PER_TOL * tol * unit + likelihood.edge_weight + 1e-13 * abs(loglik)
    shift = np.abs(ascent.shift_under(gradient)).max(initial=0.0)
    stays = shift / 2 <= tol or endless_intercepts(likelihood.free, ascent.x).size  # no optimum
    if abs(loglik - ascent.value) / 2 <= allowed and stays:
        return None
    return (
        grid.wider() if grid.spacing < _FINE_SPACING and grid.high < _WIDE_LIMIT else grid.finer()
    )


def cautious_bounds(free: FreeParameters, grid: Grid | None) -> Floats:
    """On fixed nodes, a distribution narrower than their spacing collapses onto one of them.

    A long early step must not land there. EM would come from above, and often stop before.
    """
    bounds = free.bounds.copy()
    if grid is not None:
        sds = (places := free.place_of_row[free.table.variance_rows])[places >= 0]
        safe = np.minimum(_SAFE_SD_PER_SPACING * grid.spacing, free.start[sds])
        bounds[0, sds] = np.maximum(bounds[0, sds], safe)
    return bounds


def estimate(
    problem: Problem, blocks: list[list[Block]], progress: Progress
) -> tuple[Estimate, MarginalLikelihood]:
    """The likelihood was last evaluated at the estimate."""
    free = problem.free
    tol = problem.tol or DEFAULT_TOL
    if regression := problem.table.regression:
        tol *= max(regression.magnification / _MAGNIFIED_FROM, 1.0)
    max_iter = DEFAULT_MAX_ITER if problem.max_iter is None else problem.max_iter
    bounds = cautious_bounds(free, problem.grid)
    ascent = Ascent(free.start, bounds, progress)
    likelihood = MarginalLikelihood(free, blocks, problem.grid or _first_grid(problem))

    accurate, judged_at, target = True, None, max(tol, _ROUGH_TOL)
    while True:
        ascent.climb(likelihood, target, max_iter)
        moved = np.inf if judged_at is None else np.abs(ascent.x - judged_at).max(initial=0)
        if problem.grid is None and moved > _JUDGEMENT_HOLDS_WITHIN:
            better = _better_grid(likelihood, blocks, ascent, tol)
            if better and better.n <= MOST_NODES:
                likelihood = MarginalLikelihood(free, blocks, better)
                continue
            accurate, judged_at = better is None, ascent.x
        if target == tol and (bounds == free.bounds).all():
            break
        target, bounds[:] = tol, free.bounds

    found = Estimate.of(free, ascent, likelihood.loglik, tol)
    fault = f"The integration is still inaccurate with {MOST_NODES} nodes."
    return found if accurate else found._replace(faults=(fault,)), likelihood
