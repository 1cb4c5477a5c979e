"""Climb to the optimum, refining the integration until it no longer affects the answer."""

import math
from typing import NamedTuple

import numpy as np

from pyirt.errors import ModelError
from pyirt.mml.estimate import DEFAULT_MAX_ITER, Estimate, cautious_bounds
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.multi import rules
from pyirt.mml.multi.coordinates import Coordinates
from pyirt.mml.multi.group import Integrator, Patterns
from pyirt.mml.multi.likelihood import FactorLikelihood, Groups
from pyirt.numerics.arrays import Floats
from pyirt.numerics.optimiser import Ascent
from pyirt.numerics.progress import Progress

DEFAULT_TOL = 1e-5
_FINEST_TOL = 1e-9
_ROUGH_TOL, _MOST_ROUGH_ROUNDS = 5e-3, 6
_STEPS_AT_ONCE = 10
# The distances from where a lattice was chosen, and own points, beyond which they suit no more.
_OUTDATED_AFTER = {False: 0.5, True: 0.1}
_LEAST_GAIN = 1000.0  # in units of tol, from one choice of nodes to the next
_MOST_STALLS = {False: 3, True: 8}
_SAFE_ANGLE = 0.9
# On a lattice, in units of tol.
_LOGLIK_ERROR, _ESTIMATE_ERROR = 100.0, 10.0
# On own points: the estimates' error as a share of their standard errors, by its root mean square.
_SHARE_OF_ERRORS = 0.04
_MOST_POINTS = 16_384


class Effort(NamedTuple):
    level: float  # of a lattice
    n_points: int  # of each person's own, where that suits the model better

    def finer(self) -> "Effort":
        return Effort(self.level * 1.3, self.n_points * 4)

    def coarser(self) -> "Effort":
        return Effort(self.level / 1.3, self.n_points // 4)


ROUGH, USUAL = Effort(6.0, 64), Effort(rules.USUAL_LEVEL, 256)


class Accuracy(NamedTuple):
    """What is known of the integration at the end of a climb."""

    effort: Effort
    loglik_error: float
    is_random: bool  # whether that is a standard error of quasi-random points


class _Stage(NamedTuple):
    likelihood: FactorLikelihood
    effort: Effort


def likelihood_at(
    groups: Groups, x: Floats, effort: Effort, before: FactorLikelihood | None = None
) -> FactorLikelihood | None:
    """None if that is too much work."""
    integrators: list[Integrator] = []
    for group, (model, patterns) in enumerate(zip(groups.models(x), groups.patterns, strict=True)):
        found: Integrator | None = None
        if rules.suits_a_lattice(model, patterns):
            found = rules.on_lattice(model, patterns, effort.level)
        elif effort.n_points <= _MOST_POINTS:
            old = before.integrators[group] if before else None
            seed = effort.n_points  # so that two efforts err independently
            found = rules.on_own_points(model, patterns, effort.n_points, seed, old)
        if found is None:
            return None
        integrators.append(found)
    return FactorLikelihood(groups, integrators)


def _stage_within(
    groups: Groups, x: Floats, effort: Effort, before: FactorLikelihood | None
) -> _Stage:
    """At this effort, or the highest below it that there is room for."""
    while (found := likelihood_at(groups, x, effort, before)) is None:
        effort = Effort(effort.level / 1.1, min(effort.n_points, _MOST_POINTS))
    return _Stage(found, effort)


class Climb:
    def __init__(
        self,
        free: FreeParameters,
        patterns: list[Patterns],
        tol: float | None,
        max_iter: int | None,
        progress: Progress,
    ) -> None:
        self._coordinates = coordinates = Coordinates(free)
        self._groups, self._bounds = Groups(coordinates, patterns), coordinates.bounds.copy()
        self._ascent = Ascent(coordinates.start, self._bounds, progress)
        self._adrift = np.empty(0, np.int64)  # places that move far for nothing
        self._tol = tol or DEFAULT_TOL
        self._max_iter = DEFAULT_MAX_ITER if max_iter is None else max_iter
        self._unit = sum(p.weights.sum() for p in patterns) / sum(p.sizes.sum() for p in patterns)

    def _estimate(self, loglik: float) -> Estimate:
        found = Estimate.of(self._groups.free, self._ascent, loglik, self._tol)
        return found._replace(x=self._coordinates.plain(found.x))

    def on_grid(self, grid: Grid) -> Estimate:
        groups, ascent, angles = self._groups, self._ascent, self._coordinates.angles
        likelihood = groups.on_grid(grid)
        if not np.isfinite(likelihood.evaluate(ascent.x, False)[0]):
            raise ModelError(
                "On a fixed grid the likelihood of so many answers underflows. Leave out compat, "
                "quadpts and theta_lim."
            )
        # Factors that correlate highly would collapse onto the grid's diagonal.
        self._bounds[0] = np.maximum(self._bounds[0], cautious_bounds(groups.free, grid)[0])
        safe = np.maximum(_SAFE_ANGLE, np.abs(ascent.x[angles]))
        self._bounds[:, angles] = -safe, safe
        ascent.climb(likelihood, max(self._tol, _ROUGH_TOL), self._max_iter)
        self._bounds[:] = self._coordinates.bounds
        ascent.climb(likelihood, self._tol, self._max_iter)
        return self._estimate(likelihood.loglik)

    def _outruns(self, likelihood: FactorLikelihood, tol: float) -> bool:
        """Climb, and say whether that went too far for these nodes."""
        ascent, start = self._ascent, self._ascent.x
        while True:
            pause = ascent.iterations + _STEPS_AT_ONCE
            is_done = ascent.climb(likelihood, tol, min(pause, self._max_iter))
            if np.abs(ascent.x - start).max(initial=0) > _OUTDATED_AFTER[likelihood.is_random]:
                return True
            if is_done or ascent.iterations < pause:
                return False

    def _roughly(self) -> FactorLikelihood | None:
        likelihood = None
        for _ in range(_MOST_ROUGH_ROUNDS if self._max_iter and self._ascent.x.size else 0):
            likelihood = _stage_within(self._groups, self._ascent.x, ROUGH, likelihood)[0]
            if not self._outruns(likelihood, max(self._tol, _ROUGH_TOL)):
                break
        return likelihood

    def _judge(self, finer: FactorLikelihood, is_random: bool) -> tuple[bool, bool]:
        """Whether the optimum of `finer` is as near as asked, and whether near for all purposes."""
        ascent, tol = self._ascent, max(self._tol, _FINEST_TOL)
        gradient = finer.evaluate(ascent.x)[1]
        shift = ascent.shift_under(gradient)
        squares = abs(float(shift @ (gradient - ascent.gradient))) / self._unit
        share = math.sqrt(squares / max(shift.size, 1))
        if is_random:
            is_accurate = share <= _SHARE_OF_ERRORS * math.sqrt(tol / DEFAULT_TOL)
        else:
            is_accurate = np.abs(shift).max(initial=0) <= _ESTIMATE_ERROR * tol
        return bool(is_accurate), share <= 3 * _SHARE_OF_ERRORS

    def _settle(self, stage: _Stage) -> _Stage:
        """Climb, and choose the nodes anew wherever that leads, unless it leads nowhere higher."""
        ascent, n_stalls = self._ascent, 0
        start, height = ascent.x, -np.inf
        while self._outruns(stage.likelihood, self._tol):
            stage = _stage_within(self._groups, ascent.x, stage.effort, stage.likelihood)
            before, height = height, max(height, stage.likelihood.evaluate(ascent.x, False)[0])
            n_stalls += height - before < _LEAST_GAIN * self._tol * self._unit
            if n_stalls > _MOST_STALLS[stage.likelihood.is_random]:
                distances = np.abs(ascent.x - start)
                self._adrift = np.argsort(-distances)[
                    : np.count_nonzero(distances > distances.max() / 3)
                ]
                ascent.climb(stage.likelihood, self._tol, 0)
                break
        return stage

    def _refined(self, stage: _Stage) -> tuple[_Stage, FactorLikelihood, bool]:
        """Climb until a finer integration agrees, or there is no room for one.

        Returns the last stage, the integration that it was judged by, and whether they are close.
        """
        groups, ascent = self._groups, self._ascent
        while True:
            likelihood, effort = stage = self._settle(stage)
            finer = likelihood_at(groups, ascent.x, effort.finer(), likelihood)
            other = finer or _stage_within(groups, ascent.x, effort.coarser(), likelihood)[0]
            is_accurate, is_close = self._judge(other, likelihood.is_random or other.is_random)
            is_lost = self._adrift.size or (np.abs(ascent.x) >= groups.free.limits).any()
            if is_accurate or is_lost or ascent.iterations >= self._max_iter:
                return stage, other, True
            if finer is None:
                return stage, other, is_close
            stage = _Stage(finer, effort.finer())

    def adaptively(self) -> tuple[Estimate, Accuracy]:
        groups, before, tol = self._groups, self._roughly(), max(self._tol, _FINEST_TOL)
        effort = USUAL._replace(level=max(USUAL.level + math.log(DEFAULT_TOL / tol), ROUGH.level))
        stage, other, is_close = self._refined(
            _stage_within(groups, self._ascent.x, effort, before)
        )
        coarse, fine = sorted((stage.likelihood, other), key=lambda likelihood: likelihood.size)
        # The log-likelihood asks for more than the estimates do, but needs no further climb.
        x, further = self._ascent.x, stage.effort.finer()
        allowed = _LOGLIK_ERROR * tol * self._unit + 1e-13 * abs(fine.loglik)
        while not fine.is_random and abs(fine.loglik - coarse.loglik) > allowed:
            if (finer := likelihood_at(groups, x, further := further.finer())) is None:
                break
            coarse, fine = fine, finer
            fine.evaluate(x, False)
        is_random = fine.is_random or coarse.is_random
        error = fine.standard_error(coarse) if is_random else abs(fine.loglik - coarse.loglik)
        found = self._faulted(self._estimate(fine.loglik), is_close)
        return found, Accuracy(stage.effort, error, is_random)

    def _faulted(self, found: Estimate, is_close: bool) -> Estimate:
        if self._adrift.size:
            fault = (
                "Not converged: the likelihood is all but flat along "
                f"{found.free.table.describe(found.free.rows[self._adrift])}. That is a sign of "
                "too many factors, or of an item that is a factor of its own. Use fewer factors."
            )
            return found._replace(moving=found.moving[:0], faults=(fault,))
        fault = "The integration is still inaccurate at its finest. Simplify the model."
        return found if is_close else found._replace(faults=(fault,))


def likelihood_of(
    free: FreeParameters, patterns: list[Patterns], rule: Grid | Effort
) -> FactorLikelihood:
    """Around the values of the table."""
    groups = Groups(Coordinates(free), patterns)
    if isinstance(rule, Grid):
        return groups.on_grid(rule, exact=True)
    return _stage_within(groups, groups.coordinates.start, rule, None)[0]
