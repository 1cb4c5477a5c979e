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
_STALE_IN_VALLEYS = 0.05  # the same there; a longer step also outdates the memory
_MISLEADING = 0.1  # share of a step that is of use, below which the memory is dropped there
_MOST_HOLDS = 3  # rounds of holding what a step would push through its bound
_ROUNDING = 2e-15  # relative noise in a log-likelihood
_SUFFICIENT_GAIN = 1e-4
_MOST_RETREATS = 12


class Curvature(NamedTuple):
    """An approximate inverse of the negative Hessian: blocks B, plus u·u' for some slow u."""

    members: Ints  # (blocks, size) parameter numbers, -1 where a block is short
    inverses: Floats  # (blocks, size, size)
    slow: Floats  # (directions, 2, parameters): u is B times the first, plus the second
    # Where the objective has narrow, bending valleys: the longest step of each parameter.
    reach: Floats = np.empty(0)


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
def _times_blocks(
    members: Ints, inverses: Floats, held: Floats, vector: Floats, work: Floats, result: Floats
) -> None:
    """Apply the blocks as they are with the `held` parameters fixed."""
    size = members.shape[1]
    for i in range(result.size):
        result[i] = 0.0
    for block in range(len(members)):
        for row in range(size):
            for column in range(size):
                work[row, column] = inverses[block, row, column]
        for k in range(size):
            if members[block, k] >= 0 and held[members[block, k]]:
                for row in range(size):
                    if row != k:
                        _add_multiple(work[row], -work[row, k] / work[k, k], work[k])
                for column in range(size):
                    work[k, column] = 0.0
        for row in range(size):
            if members[block, row] >= 0:
                total = 0.0
                for column in range(size):
                    if members[block, column] >= 0:
                        total += work[row, column] * vector[members[block, column]]
                result[members[block, row]] = total


@kernel
def _two_loop_step(
    x: Floats,
    gradient: Floats,
    bounds: Floats,
    history: Floats,
    n_stored: int,
    n_used: int,
    curvature: tuple[Ints, Floats, Floats],
    scratch: Floats,
    work: Floats,
    step: Floats,
) -> float:
    """Write the quasi-Newton step, and return its largest element."""
    members, inverses, slow = curvature
    residual, held = scratch[0, : x.size], scratch[1, : x.size]
    shares, overlaps, amounts = scratch[2], scratch[3], scratch[4]
    for i in range(x.size):
        held[i] = _is_held(x[i], gradient[i], bounds[0, i], bounds[1, i])
    length = 0.0
    for _ in range(_MOST_HOLDS):
        for i in range(x.size):
            residual[i] = 0.0 if held[i] else gradient[i]
        for age in range(n_used):
            pair = history[(n_stored - 1 - age) % _MEMORY]
            overlaps[age] = _dot(pair[0], pair[1])
            shares[age] = _dot(pair[0], residual) / overlaps[age]
            _add_multiple(residual, -shares[age], pair[1])
        _times_blocks(members, inverses, held, residual, work, step)
        for k in range(len(slow)):
            amounts[k] = _dot(slow[k, 0], step) + _dot(slow[k, 1], residual)
        for k in range(len(slow)):
            _add_multiple(residual, amounts[k], slow[k, 0])
        _times_blocks(members, inverses, held, residual, work, step)
        for k in range(len(slow)):
            _add_multiple(step, amounts[k], slow[k, 1])
        for age in range(n_used - 1, -1, -1):
            pair = history[(n_stored - 1 - age) % _MEMORY]
            _add_multiple(step, shares[age] - _dot(pair[1], step) / overlaps[age], pair[0])
        length, is_final = 0.0, True
        for i in range(x.size):
            if not held[i] and _is_held(x[i], step[i], bounds[0, i], bounds[1, i]):
                held[i], is_final = True, False
            step[i] = 0.0 if held[i] else step[i]
            length = max(length, abs(step[i])) if step[i] == step[i] else np.inf
        if is_final:
            break
    return length


@kernel
def _shorten_blocks(
    x: Floats, bounds: Floats, members: Ints, reach: Floats, step: Floats, shorter: Floats
) -> None:
    """Scale each block's step to end within its reach and its bounds, so that it keeps its line."""
    for block in members:
        scale = 1.0
        for i in block:
            if i >= 0 and step[i]:
                room = abs(bounds[int(step[i] > 0), i] - x[i]) * (1 + 1e-9)
                scale = min(scale, min(room, reach[i]) / abs(step[i]))
        for i in block:
            if i >= 0:
                shorter[i] = scale * step[i]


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


def _work_space(curvature: Curvature) -> tuple[Floats, Floats]:
    n_slow, _, n = curvature.slow.shape
    return np.empty((5, max(n, n_slow, _MEMORY))), np.empty(curvature.inverses.shape[1:])


def step_under(curvature: Curvature, x: Floats, gradient: Floats, bounds: Floats) -> Floats:
    """One Newton step with this curvature, which stays within the bounds."""
    step, trial, history = np.zeros(x.size), np.empty(x.size), np.empty((0, 2, 0))
    space = _work_space(curvature)
    length = _two_loop_step(x, gradient, bounds, history, 0, 0, curvature[:3], *space, step)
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
        self._n_stored = self._n_used = 0
        self._travelled, self._stale_after = np.inf, _STALE_AFTER
        self._objective: Objective | None = None

    def climb(self, objective: Objective, tol: float, max_iter: int) -> bool:
        """Go on until the step is below `tol`; False if `max_iter` or a dead end comes first."""
        if objective is not self._objective:
            self._objective = objective
            self.value, self.gradient = objective.evaluate(self.x)
        while True:
            if self._travelled > self._stale_after:
                self._curvature, self._travelled = objective.curvature(), 0.0
                self._space = _work_space(self._curvature)
                if self._curvature.reach.size:
                    self._stale_after = _STALE_IN_VALLEYS
            length = self._find_step(self.gradient, self.step)
            if length < tol:
                return True
            if self.iterations >= max_iter:
                return False
            self.iterations += 1
            if self._progress:
                self._progress.step(length)
            if not self._search_line(objective, length):
                objective.evaluate(self.x)
                if not self._n_used and not self._travelled:
                    return False
                self._n_used, self._travelled = 0, np.inf

    def shift_under(self, gradient: Floats) -> Floats:
        """How the optimum would move if the gradient here were `gradient`."""
        step = np.zeros(self.x.size)
        self._find_step(gradient, step)
        return step - self.step

    def _find_step(self, gradient: Floats, step: Floats) -> float:
        return _two_loop_step(
            self.x,
            gradient,
            self._bounds,
            self._history,
            self._n_stored,
            self._n_used,
            self._curvature[:3],
            *self._space,
            step,
        )

    def _search_line(self, objective: Objective, length: float) -> bool:
        step, (members, _, _, reach) = self.step, self._curvature
        if reach.size:
            shorter = step.copy()
            _shorten_blocks(self.x, self._bounds, members, reach, step, shorter)
            kept, promised = ((each * self.gradient).sum() for each in (shorter, step))
            if self._n_used and kept <= _MISLEADING * promised:
                self._n_used = 0
                return self._search_line(objective, self._find_step(self.gradient, self.step))
            if kept > 0:
                step, length = shorter, float(np.abs(shorter).max())
        scale = min(1.0, _LONGEST_STEP / length)
        noise = _ROUNDING * abs(self.value)
        for _ in range(_MOST_RETREATS):
            trial = np.empty(self.x.size)
            promised = _advance(self.x, self.gradient, self._bounds, step, scale, trial)
            if promised > 0:
                value, gradient = objective.evaluate(trial)
                if value >= self.value + _SUFFICIENT_GAIN * promised - noise:
                    pair = self._history[self._n_stored % _MEMORY]
                    if _record(self.x, self.gradient, trial, gradient, self._bounds, pair):
                        self._n_stored += 1
                        is_outdated = reach.size and scale * length > _STALE_IN_VALLEYS
                        self._n_used = 1 if is_outdated else min(self._n_used + 1, _MEMORY)
                    if reach.size and scale < _MISLEADING:
                        self._n_used = 0
                    self.x, self.value, self.gradient = trial, value, gradient
                    self._travelled += scale * length
                    return True
            scale *= 0.3
        return False
