"""Binary items with P(X = 1) = σ(a1·θ + d)."""

from collections.abc import Mapping

import numpy as np

from pyirt.items.family import Curves, Family
from pyirt.numerics.arrays import Floats

_LARGEST_LOGIT = 500.0


class Logistic(Family):
    @property
    def names(self) -> tuple[str, ...]:
        return "a1", "d"

    def start(self, shares: Floats, slope: float) -> Floats:
        values = np.full((len(shares), 2), slope)
        # Averaging over a normal ability flattens a logistic curve by about this factor.
        values[:, 1] = np.log(shares[:, 1] / shares[:, 0]) * np.sqrt(1 + 0.38 * slope**2)
        return values

    def curves(self, values: Floats, theta: Floats) -> Curves:
        slopes = values[:, :1]
        odds = np.exp(np.minimum(slopes * theta + values[:, 1:], _LARGEST_LOGIT))
        probabilities = np.empty((len(values), 2, theta.shape[1]), values.dtype)
        wrong = np.reciprocal(odds + 1, out=probabilities[:, 0])
        right = np.multiply(odds, wrong, out=probabilities[:, 1])
        scores = np.empty((len(values), 3, *probabilities.shape[1:]), values.dtype)
        residuals = scores[:, 2]
        np.negative(right, out=residuals[:, 0])
        residuals[:, 1] = wrong
        np.multiply(residuals, slopes[:, None], out=scores[:, 0])
        np.multiply(residuals, theta[:, None], out=scores[:, 1])
        return Curves(probabilities, scores)

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        slopes, intercepts = values.T
        asymptotes = {"g": np.zeros(len(values)), "u": np.ones(len(values))}
        if irt_pars:
            with np.errstate(divide="ignore", invalid="ignore"):
                return {"a": slopes, "b": -intercepts / slopes, **asymptotes}
        return {"a1": slopes, "d": intercepts, **asymptotes}
