"""Binary items with P(X = 1) = g + (u − g)·σ(a1·θ + d)."""

from collections.abc import Mapping

import numpy as np

from pyirt.items.family import TINY, Curves, Family, logistic, marginal_logit, named, stacked
from pyirt.numerics.arrays import Floats


def _columns(values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
    if not irt_pars:
        return named(("a1", "d", "g", "u"), values)
    return named(("a", "b", "g", "u"), values) | {"b": -values[:, 1] / values[:, 0]}


class _Binary(Family):
    def shifted(self, values: Floats, shift: float) -> Floats:
        moved = values.copy()
        moved[:, 1] -= shift * values[:, 0]
        return moved

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        slope_and_intercept = {"a1": columns["a"], "d": -columns["a"] * columns["b"]}
        return stacked({**columns, **slope_and_intercept}, self.names)


class Logistic(_Binary):
    """Without asymptotes: g = 0 and u = 1."""

    is_exponential = True

    @property
    def names(self) -> tuple[str, ...]:
        return "a1", "d"

    def start(self, shares: Floats, slope: float) -> Floats:
        values = np.full((len(shares), 2), slope)
        values[:, 1] = marginal_logit(shares[:, 1], slope)
        return values

    def curves(self, values: Floats, theta: Floats) -> Curves:
        slopes = values[:, :1]
        right, wrong = logistic(slopes * theta + values[:, 1:])
        probabilities = np.empty((len(values), 2, theta.shape[1]), right.dtype)
        probabilities[:, 0], probabilities[:, 1] = wrong, right
        scores = np.empty((len(values), 3, *probabilities.shape[1:]), right.dtype)
        residuals = scores[:, 2]
        np.negative(right, out=residuals[:, 0])
        residuals[:, 1] = wrong
        np.multiply(residuals, slopes[:, None], out=scores[:, 0])
        np.multiply(residuals, theta[:, None], out=scores[:, 1])
        return Curves(probabilities, scores)

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        return _columns(np.hstack([values, np.tile([0.0, 1.0], (len(values), 1))]), irt_pars)


class Asymptotic(_Binary):
    @property
    def names(self) -> tuple[str, ...]:
        return "a1", "d", "g", "u"

    @property
    def probabilities(self) -> tuple[str, ...]:
        return "g", "u"

    def start(self, shares: Floats, slope: float) -> Floats:
        lower, upper = np.minimum(0.15, shares[:, 1] / 2), 1 - np.minimum(0.05, shares[:, 0] / 2)
        intercepts = marginal_logit((shares[:, 1] - lower) / (upper - lower), slope)
        return np.column_stack([np.full(len(shares), slope), intercepts, lower, upper])

    def curves(self, values: Floats, theta: Floats) -> Curves:
        slopes, intercepts, lower, upper = values.T[:, :, None]
        knows, guesses = logistic(slopes * theta + intercepts)
        probabilities = np.empty((len(values), 2, theta.shape[1]), knows.dtype)
        probabilities[:, 0] = (1 - lower) * guesses + (1 - upper) * knows + TINY
        probabilities[:, 1] = lower * guesses + upper * knows + TINY
        steepness = (upper - lower) * knows * guesses
        changes = steepness * slopes, steepness * theta, steepness, guesses, knows
        per_change = np.array([[-1.0], [1.0]]) / probabilities
        return Curves(probabilities, np.stack(changes, axis=1)[:, :, None] * per_change[:, None])

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        return _columns(values, irt_pars)
