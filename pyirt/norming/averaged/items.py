"""Raw scores as sums over items.

Under any Rasch or partial credit model P(x | θ) is proportional to exp(x·θ + c(x)). Here c is that
of a binomial plus a smooth function, which stands for the spread of the unknown items.
"""

import functools
import math
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtri

from pyirt.data.documents import Document, finite, require
from pyirt.norming.averaged.links import Deviates, Stretch, stretch_of_steps
from pyirt.norming.averaged.priors import PriorSet, decaying, prior_set
from pyirt.norming.distribution import FARTHEST
from pyirt.numerics.arrays import Floats

MOST_STEPS = 600
_POLYNOMIALS = 6
_USUAL_SPREAD = 0.4  # the first coefficient when difficulties have an SD near 1
_REACH = 6.0  # SDs of ability
_MOST_NODES = 400
_LEAST_SHARE = 0.5 * math.erfc(FARTHEST / math.sqrt(2))


@functools.cache
def _priors() -> PriorSet:
    def factor(dispersion: float, sds: Floats) -> Floats:
        return np.diag(np.append(dispersion, sds))

    shapes = decaying(_POLYNOMIALS, {0.25: 4, 0.8: 1, 2.5: 1}, {0.15: 2, 0.35: 1, 0.6: 0.5})
    return prior_set(
        (
            (weight * other, factor(dispersion, sds))
            for weight, sds in shapes
            for dispersion, other in {0.02: 2, 0.35: 1}.items()
        ),
        factor(0.1, 0.8 * 0.3 ** np.arange(_POLYNOMIALS)),
    )


class ItemLink:
    """Scores run from `lowest` in `n` steps."""

    handicap = 0.0

    def __init__(self, lowest: float, step: float, n: int, cuts: Floats) -> None:
        self.ends = float(lowest), float(lowest + n * step)
        self.name = f"sum of items, {lowest:g} to {self.ends[1]:g}"
        self._lowest, self._step, self._n = lowest, step, n
        self._scores = np.arange(n + 1.0)
        middles = (2 * self._scores[1:] - 1) / n - 1
        # The abilities at which each score becomes likelier than the one below.
        self._usual = np.log(self._scores[1:] / self._scores[:0:-1]) + _USUAL_SPREAD * middles
        thresholds = np.vstack([self._usual, legvander(middles, _POLYNOMIALS).T[1:]])
        self._sums = np.cumsum(np.pad(thresholds, ((0, 0), (1, 0))), axis=1)
        self._n_below = np.ceil((cuts - lowest) / step).astype(np.int64).clip(0, n + 1)
        self._least_spread = 0.6 / math.sqrt(n)  # 0.3 of the error of measurement

    def as_json(self) -> Document:
        return {"lowest": float(self._lowest), "step": float(self._step), "n": int(self._n)}

    @classmethod
    def from_json(cls, part: Document) -> Self:
        lowest, step = finite([part["lowest"], part["step"]], 2).tolist()
        require(step > 0 and part["n"] in range(1, MOST_STEPS + 1), "the scores' steps are wrong")
        return cls(lowest, step, int(part["n"]), np.empty(0))

    @property
    def priors(self) -> PriorSet:
        return _priors()

    def start(self) -> tuple[Floats, Floats]:
        return np.zeros(_POLYNOMIALS + 1), self._usual[(self._n_below - 1).clip(0, self._n - 1)]

    def _nodes(self, shape: Floats, centre: Floats, spread: Floats) -> Floats:
        """Spaced by the SD of the sharpest posterior, for an error near 1e-8."""
        low, high = (centre - _REACH * spread).min(), (centre + _REACH * spread).max()
        spacing = (spread.min() ** -2 + math.exp(shape[0]) * self._n / 4) ** -0.5
        return np.linspace(low, high, int(min((high - low) / spacing + 2, _MOST_NODES)))

    def _chances(self, shape: Floats, nodes: Floats) -> Floats:
        """(nodes, scores). The first coefficient is the log slope that all items share."""
        logs = nodes[:, None] * self._scores - np.append(1, shape[1:]) @ self._sums
        logs -= logs.max(axis=1, keepdims=True)
        chances = np.exp((math.exp(shape[0]) * logs).clip(-100))
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    @staticmethod
    def _weights(nodes: Floats, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        distances = (nodes - centre[:, None]) / spread[:, None]
        squares = distances * distances
        weights = np.exp(((squares.min(axis=1, keepdims=True) - squares) / 2).clip(-100))
        return weights / weights.sum(axis=1, keepdims=True), distances

    def at_cuts(self, shape: Floats, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        widened = np.hypot(spread, self._least_spread)
        nodes = self._nodes(shape, centre, widened)
        chances = self._chances(shape, nodes)
        weights, distances = self._weights(nodes, centre, widened)
        is_below = (self._scores[:, None] < self._n_below).astype(float)
        below = chances @ is_below
        by_centre = weights * distances / widened[:, None]
        by_spread = weights * (distances * distances - 1) * (spread / widened**2)[:, None]
        shares, *slopes = np.array([weights, by_centre, by_spread]) @ below

        def covariances(weights: Floats, terms: Floats) -> Floats:
            """Between terms in the score and falling below each cut, given ability, averaged."""
            products = np.tensordot((weights @ chances)[:, None] * terms, is_below, 1)
            means = weights[:, None] * (terms @ chances.T)
            return np.asarray(products - np.tensordot(means, below, 1))

        by_shape = -covariances(weights, self._sums)
        by_shape[:, 0] = np.append(1, shape[1:]) @ by_shape
        by_shape[:, :1] += covariances(weights * nodes, self._scores[None])
        by_shape *= math.exp(shape[0])
        is_inner = (shares > _LEAST_SHARE) & (shares < 1 - _LEAST_SHARE)
        deviates = ndtri(shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE))
        per_share = is_inner * math.sqrt(2 * math.pi) * np.exp(deviates * deviates / 2)
        stacked = np.concatenate([np.stack(slopes, axis=1), by_shape], axis=1)
        return np.where(is_inner, deviates, np.copysign(np.inf, deviates)), stacked * per_share[
            :, None
        ]

    def stretch(self, raw: Floats) -> Stretch:
        return stretch_of_steps((raw - self._lowest) / self._step, 0, self._n)

    def deviates(self, shape: Floats, centre: Floats, spread: Floats) -> Deviates:
        nodes = self._nodes(shape, centre, np.hypot(spread, self._least_spread))
        below = np.pad(np.cumsum(self._chances(shape, nodes).T, axis=0), ((1, 0), (0, 0)))

        def at(places: Floats, centre: Floats, spread: Floats) -> Floats:
            weights = self._weights(nodes, centre, np.hypot(spread, self._least_spread))[0]
            rows = np.ceil(places.clip(-0.5, self._n + 0.5)).astype(np.int64)
            shares = np.einsum("eaq,aq->ea", below[rows], weights)
            return np.asarray(ndtri(np.where(shares < 1 - _LEAST_SHARE, shares, 1.0)))

        return at
