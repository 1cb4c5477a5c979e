"""Norms from fitted distributions of the raw score, and their errors by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyirt.norming.model import Limits, Tabulated
from pyirt.numerics.arrays import Floats

FARTHEST = 7.0  # normal deviate, beyond which a probability drowns in rounding
_CASES_AT_ONCE = 2000
_NUDGE = 1e-3  # standard errors
_HALVINGS, _MOST_DOUBLINGS = 46, 30


class Distribution(NamedTuple):
    weight: float
    # The normal deviates of the mid-rank percentiles, from coefficients, raw scores and ages.
    deviates: Callable[[Floats, Floats, Floats], Floats]
    coefficients: Floats
    covariance: Floats

    def at(self, raw: Floats, ages: Floats, shift: Floats | float = 0.0) -> Floats:
        parts = (
            self.deviates(self.coefficients + shift, raw[cases], ages[cases])
            for start in range(0, raw.size, _CASES_AT_ONCE)
            for cases in [slice(start, start + _CASES_AT_ONCE)]
        )
        return np.concatenate(list(parts)).clip(-FARTHEST, FARTHEST)

    def variances(self, raw: Floats, ages: Floats, deviates: Floats) -> Floats:
        if np.isnan(self.covariance).any():
            return np.full(raw.size, np.nan)
        sizes, directions = np.linalg.eigh(self.covariance)
        nudges = directions.T[sizes > 0] * _NUDGE * np.sqrt(sizes[sizes > 0, None])
        return np.asarray(sum(((self.at(raw, ages, n) - deviates) / _NUDGE) ** 2 for n in nudges))


@dataclass(frozen=True, eq=False)
class DistributionModel(Tabulated):
    """The norm is the weighted mean of the distributions' own, so it rises as each of them does."""

    distributions: tuple[Distribution, ...]
    observed: Limits
    possible: Limits

    @property
    def has_errors(self) -> bool:
        return not any(np.isnan(each.covariance).all() for each in self.distributions)

    def _deviates(self, raw: Floats, ages: Floats) -> Floats:
        return np.asarray(sum(each.weight * each.at(raw, ages) for each in self.distributions))

    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        return (self.scale.mean + self.sign * self.scale.sd * self._deviates(raw, ages)).clip(
            *limits
        )

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        """By bisection. A norm that no possible score has gets the nearest end of the scale."""
        reach = FARTHEST * (1 - 1e-9)
        wanted = (self.sign * (norms - self.scale.mean) / self.scale.sd).clip(-reach, reach)
        low, high = (np.full(norms.size, end) for end in self.observed)
        for end, side in ((low, -1), (high, 1)):
            for _ in range(_MOST_DOUBLINGS):
                is_short = side * (self._deviates(end, ages) - wanted) < 0
                is_short &= end != self.possible[side > 0]
                if not is_short.any():
                    break
                end[:] = (end + side * is_short * (high - low)).clip(*self.possible)
        ends = low, high
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            is_below = self._deviates(middle, ages) < wanted
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.where(low == ends[0], low, high)

    def norming_errors(self, raw: Floats, ages: Floats) -> Floats:
        """From each distribution's own uncertainty, and from their disagreement."""
        own = [each.at(raw, ages) for each in self.distributions]
        pairs = list(zip(self.distributions, own, strict=True))
        mean = sum(each.weight * deviates for each, deviates in pairs)
        variance = sum(
            each.weight * (each.variances(raw, ages, deviates) + (deviates - mean) ** 2)
            for each, deviates in pairs
        )
        return np.asarray(self.scale.sd * np.sqrt(variance))
