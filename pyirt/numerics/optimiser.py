"""Limited-memory BFGS ascent (Nocedal & Wright, 2006, ch. 7) within bounds.

It starts each step from a curvature that the objective supplies. With the complete-data
information the first step is an EM-gradient step, and later ones are quasi-Newton accelerations
of it. The step then estimates the distance to the optimum, which is what `tol` limits.
"""

from typing import NamedTuple, Protocol

import numpy as np

from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.progress import Progress

_MEMORY = 30
_LONGEST_STEP = 2.0
_STALE_AFTER = 0.25  # distance after which the curvature is computed again
_ROUNDING = 2e-15  # relative noise in a log-likelihood
_SUFFICIENT_GAIN = 1e-4
_MOST_RETREATS = 12


class Curvature(NamedTuple):
    """An approximate inverse of the negative Hessian: blocks, plus u·u' for each slow u."""

    members: Ints  # (blocks, size) parameter numbers, -1 where a block is short
    inverses: Floats  # (blocks, size, size)
    slow: Floats  # (directions, parameters)


class Objective(Protocol):
    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        """The value and gradient at `x`."""

    def curvature(self) -> Curvature:
        """The curvature at the point last evaluated."""


@inlined
def _dot(x: Floats, y: Floats) -> float:
    result = 0.0
    for i in range(x.size):
        result += x[i] * y[i]
    return result


@inlined
def _add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(target.size):
        target[i] += factor * source[i]


@inlined
def _is_held(x: float, direction: float, lower: float, upper: float) -> bool:
    return (x <= lower and direction < 0) or (x >= upper and direction > 0)


@kernel
def _two_loop_step(
    x: Floats,
    gradient: Floats,
    bounds: Floats,
    history: Floats,
    n_stored: int,
    members: Ints,
    inverses: Floats,
    slow: Floats,
    scratch: Floats,
    step: Floats,
) -> float:
    """Write the quasi-Newton step, and return its largest element."""
    residual, shares, overlaps = scratch[0, : x.size], scratch[1], scratch[2]
    for i in range(x.size):
        held = _is_held(x[i], gradient[i], bounds[0, i], bounds[1, i])
        residual[i] = 0.0 if held else gradient[i]
        step[i] = 0.0
    n_used = min(n_stored, _MEMORY)
    for age in range(n_used):
        pair = history[(n_stored - 1 - age) % _MEMORY]
        overlaps[age] = _dot(pair[0], pair[1])
        shares[age] = _dot(pair[0], residual) / overlaps[age]
        _add_multiple(residual, -shares[age], pair[1])
    for block in range(members.shape[0]):
        for row in range(members.shape[1]):
            for column in range(members.shape[1]):
                target, source = members[block, row], members[block, column]
                if target >= 0 and source >= 0:
                    step[target] += inverses[block, row, column] * residual[source]
    for direction in range(slow.shape[0]):
        _add_multiple(step, _dot(slow[direction], residual), slow[direction])
    for age in range(n_used - 1, -1, -1):
        pair = history[(n_stored - 1 - age) % _MEMORY]
        _add_multiple(step, shares[age] - _dot(pair[1], step) / overlaps[age], pair[0])
    length = 0.0
    for i in range(x.size):
        low, high = bounds[0, i], bounds[1, i]
        if _is_held(x[i], gradient[i], low, high) or _is_held(x[i], step[i], low, high):
            step[i] = 0.0
        length = max(length, abs(step[i])) if step[i] == step[i] else np.inf
    return length


@kernel
def _advance(
    x: Floats, gradient: Floats, bounds: Floats, step: Floats, scale: float, trial: Floats
) -> float:
    """Write the next point, and return the gain that the gradient promises there."""
    promised = 0.0
    for i in range(x.size):
        trial[i] = min(max(x[i] + scale * step[i], bounds[0, i]), bounds[1, i])
        promised += gradient[i] * (trial[i] - x[i])
    return promised


@kernel
def _record(
    x: Floats, gradient: Floats, trial: Floats, new_gradient: Floats, bounds: Floats, pair: Floats
) -> bool:
    """Write the move and the fall in gradient over it, if the objective is concave along it."""
    overlap = 0.0
    for i in range(x.size):
        overlap += (trial[i] - x[i]) * (gradient[i] - new_gradient[i])
    if not overlap > 0:
        return False
    for i in range(x.size):
        stayed_at_bound = trial[i] == x[i] and (x[i] <= bounds[0, i] or x[i] >= bounds[1, i])
        pair[0, i] = trial[i] - x[i]
        pair[1, i] = 0.0 if stayed_at_bound else gradient[i] - new_gradient[i]
    return True


def step_under(curvature: Curvature, x: Floats, gradient: Floats, bounds: Floats) -> Floats:
    """One Newton step with this curvature, which stays within the bounds."""
    step, trial, scratch = np.empty(x.size), np.empty(x.size), np.empty((3, x.size))
    length = _two_loop_step(x, gradient, bounds, np.empty((0, 2, 0)), 0, *curvature, scratch, step)
    _advance(x, gradient, bounds, step, _LONGEST_STEP / max(length, _LONGEST_STEP), trial)
    return trial - x


class Ascent:
    """A climb that can be resumed, on the same objective or a more accurate version of it."""

    def __init__(self, start: Floats, bounds: Floats, progress: Progress | None = None) -> None:
        """`bounds` is (2, parameters): lower, then upper."""
        self.x = start
        self.value = -np.inf
        self.step = np.zeros(start.size)
        self.iterations = 0
        self._bounds, self._progress = bounds, progress
        self._history = np.empty((_MEMORY, 2, start.size))
        self._scratch = np.empty((3, max(start.size, _MEMORY)))
        self._n_stored = 0
        self._travelled = np.inf
        self._objective: Objective | None = None

    def climb(self, objective: Objective, tol: float, max_iter: int) -> bool:
        """Go on until the step is below `tol`; False if `max_iter` or a dead end comes first."""
        if objective is not self._objective:
            self._objective = objective
            self.value, self._gradient = objective.evaluate(self.x)
        while True:
            if self._travelled > _STALE_AFTER:
                self._curvature, self._travelled = objective.curvature(), 0.0
            length = self._find_step(self._gradient, self.step)
            if length < tol:
                return True
            if self.iterations >= max_iter:
                return False
            self.iterations += 1
            if self._progress:
                self._progress.step(length)
            if not self._search_line(objective, length):
                objective.evaluate(self.x)
                if not self._n_stored and not self._travelled:
                    return False
                self._n_stored, self._travelled = 0, np.inf

    def distance_under(self, gradient: Floats) -> float:
        """How far the optimum would move if the gradient here were `gradient`."""
        step = np.empty(self.x.size)
        self._find_step(gradient, step)
        return float(np.abs(step - self.step).max(initial=0.0))

    def _find_step(self, gradient: Floats, step: Floats) -> float:
        return _two_loop_step(
            self.x,
            gradient,
            self._bounds,
            self._history,
            self._n_stored,
            *self._curvature,
            self._scratch,
            step,
        )

    def _search_line(self, objective: Objective, length: float) -> bool:
        scale = min(1.0, _LONGEST_STEP / length)
        noise = _ROUNDING * abs(self.value)
        for _ in range(_MOST_RETREATS):
            trial = np.empty(self.x.size)
            promised = _advance(self.x, self._gradient, self._bounds, self.step, scale, trial)
            if promised > 0:
                value, gradient = objective.evaluate(trial)
                if value >= self.value + _SUFFICIENT_GAIN * promised - noise:
                    pair = self._history[self._n_stored % _MEMORY]
                    if _record(self.x, self._gradient, trial, gradient, self._bounds, pair):
                        self._n_stored += 1
                    self.x, self.value, self._gradient = trial, value, gradient
                    self._travelled += scale * length
                    return True
            scale *= 0.3
        return False
