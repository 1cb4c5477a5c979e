"""Distributions of the raw score. `predictors` is (parts, cases): each parameter on its link."""

import math
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import digamma, gammaln, ndtri

from pyirt.numerics.arrays import Floats

_STIRLING_FROM = 1e3
_LARGEST_LOG = 200.0


class Family(Protocol):
    title: ClassVar[str]

    @property
    def parts(self) -> tuple[str, ...]: ...

    @property
    def possible(self) -> tuple[float, float]: ...

    def start(self, raw: Floats) -> Floats:
        """Rough predictors for each case, whose regressions on age start a fit."""

    def score(self, raw: Floats, predictors: Floats) -> tuple[Floats, Floats]:
        """The log density, and its slopes in the predictors."""

    def deviates(self, raw: Floats, predictors: Floats) -> Floats:
        """The normal deviates of the percentiles."""


def _log_rising(a: Floats, k: Floats | int) -> tuple[Floats, Floats]:
    """log Γ(a + k) − log Γ(a) and its slope in a, without cancellation when a is large."""
    end = a + k
    value, slope = gammaln(end) - gammaln(a), digamma(end) - digamma(a)
    if (is_large := a > _STIRLING_FROM).any():
        growth, fall = np.log1p(k / a), k / a / end
        value = np.where(is_large, (end - 0.5) * growth + k * (np.log(a) - 1) - fall / 12, value)
        slope = np.where(is_large, growth + fall * (0.5 + (1 / a + 1 / end) / 12), slope)
    return value, slope


@dataclass(frozen=True)
class BetaBinomial:
    """The predictors are log α and log β."""

    n: int
    title: ClassVar[str] = "Beta-binomial"
    parts: ClassVar[tuple[str, ...]] = ("alpha", "beta")

    @property
    def possible(self) -> tuple[float, float]:
        return 0.0, float(self.n)

    def start(self, raw: Floats) -> Floats:
        return np.asarray(np.log(6 * (np.array([raw, self.n - raw]) + 1) / (self.n + 2)))

    def score(self, raw: Floats, predictors: Floats) -> tuple[Floats, Floats]:
        shapes = np.exp(predictors.clip(-_LARGEST_LOG, _LARGEST_LOG))
        counts = np.array([raw, self.n - raw])
        own, own_slopes = _log_rising(shapes, counts)
        both, both_slope = _log_rising(shapes.sum(axis=0), self.n)
        factorials = gammaln(np.arange(self.n + 1) + 1)
        ways = factorials[-1] - factorials[counts.astype(np.int64)].sum(axis=0)
        return ways + own.sum(axis=0) - both, shapes * (own_slopes - both_slope)

    def deviates(self, raw: Floats, predictors: Floats) -> Floats:
        """A whole score has half its own probability below it, and a fraction its part of that."""
        distinct, which = np.unique(predictors[0] + 1j * predictors[1], return_inverse=True)
        alpha, beta = (
            np.exp(p.clip(-_LARGEST_LOG, _LARGEST_LOG))[:, None]
            for p in (distinct.real, distinct.imag)
        )
        x = np.arange(self.n)
        ratios = (self.n - x) / (x + 1) * (alpha + x) / (beta + (self.n - 1 - x))
        logs = np.pad(np.cumsum(np.log(ratios), axis=1), ((0, 0), (1, 0)))
        below = np.pad(
            np.cumsum(np.exp(logs - logs.max(axis=1, keepdims=True)), axis=1), ((0, 0), (1, 0))
        )
        whole = np.round(raw).astype(np.int64)
        lower, upper = below[which, whole], below[which, whole + 1]
        return np.asarray(
            ndtri(((lower + (raw - whole + 0.5) * (upper - lower)) / below[which, -1]).clip(0, 1))
        )


@dataclass(frozen=True)
class SinhArcsinh:
    """The predictors are μ, log σ, ε and, unless `delta` fixes it, log δ (Jones & Pewsey, 2009)."""

    delta: float | None
    title: ClassVar[str] = "Sinh-arcsinh"
    possible: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    @property
    def parts(self) -> tuple[str, ...]:
        return ("mu", "sigma", "epsilon", "delta")[: 4 if self.delta is None else 3]

    def start(self, raw: Floats) -> Floats:
        predictors = np.zeros((len(self.parts), raw.size))
        predictors[0], predictors[1] = raw, math.log(raw.std())
        return predictors

    def _terms(self, raw: Floats, predictors: Floats) -> tuple[Floats, Floats, Floats]:
        """The standardised score, δ, and the angle whose sinh is the deviate."""
        standard = (raw - predictors[0]) * np.exp(-predictors[1])
        delta = np.exp(predictors[3]) if self.delta is None else np.full(raw.size, self.delta)
        return standard, delta, delta * np.arcsinh(standard) + predictors[2]

    def score(self, raw: Floats, predictors: Floats) -> tuple[Floats, Floats]:
        standard, delta, angle = self._terms(raw, predictors)
        sinh, cosh, square = np.sinh(angle), np.cosh(angle), 1 + standard**2
        density = np.log(delta * cosh / np.sqrt(2 * math.pi * square)) - predictors[1] - sinh**2 / 2
        by_angle = sinh / cosh - sinh * cosh
        by_standard = by_angle * delta / np.sqrt(square) - standard / square
        slopes = [
            -by_standard * np.exp(-predictors[1]),
            -by_standard * standard - 1,
            by_angle,
            by_angle * (angle - predictors[2]) + 1,
        ]
        return density, np.array(slopes[: len(predictors)])

    def deviates(self, raw: Floats, predictors: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(np.sinh(self._terms(raw, predictors)[2]))
