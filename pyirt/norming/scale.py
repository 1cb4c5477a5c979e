"""Norm scales, and the columns that follow from a norm score alone."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pyirt.errors import ModelError, check_option
from pyirt.numerics.arrays import Floats

_NAMED = {"T": (50.0, 10.0), "IQ": (100.0, 15.0), "z": (0.0, 1.0)}
DEFAULT_REACH = 2.5  # standard deviations, as in cNORM
_FARTHEST_REACH = 20.0


class Scale(NamedTuple):
    mean: float
    sd: float

    @classmethod
    def of(cls, scale: Any) -> "Scale":
        if isinstance(scale, str):
            check_option("scale", scale, _NAMED)
            return cls(*_NAMED[scale])
        try:
            mean, sd = map(float, scale)
        except (TypeError, ValueError):
            mean = sd = math.nan
        if not (math.isfinite(mean) and 0 < sd < math.inf):
            raise ModelError(
                f"scale={scale!r} must be 'T', 'IQ', 'z', or a mean and a positive SD."
            )
        return cls(mean, sd)

    def limits(
        self, low: float | None, high: float | None, default: tuple[float, float] | None = None
    ) -> tuple[float, float]:
        reach = DEFAULT_REACH * self.sd
        default = default or (self.mean - reach, self.mean + reach)
        low, high = default[0] if low is None else low, default[1] if high is None else high
        if not low < high or max(self.mean - low, high - self.mean) > _FARTHEST_REACH * self.sd:
            raise ModelError(
                f"min_norm={low:g} and max_norm={high:g} must rise, and lie within "
                f"{_FARTHEST_REACH:g} SDs of the scale's mean, {self.mean:g}."
            )
        return float(low), float(high)

    def percentiles(self, norms: Floats) -> Floats:
        return np.asarray(100 * ndtr((norms - self.mean) / self.sd))

    def columns(self, norms: Floats, reliability: float | None, ci: float) -> dict[str, Floats]:
        """Percentiles, and intervals around the true score as regressed towards the mean."""
        columns = {"percentile": self.percentiles(norms)}
        if reliability is not None:
            centre = self.mean + reliability * (norms - self.mean)
            error = self.sd * math.sqrt(reliability * (1 - reliability))
            margin = error * ndtri((1 + ci) / 2)
            columns |= {"lowerCI": centre - margin, "upperCI": centre + margin}
            columns |= {
                f"{end}_PR": self.percentiles(columns[end]) for end in ("lowerCI", "upperCI")
            }
        return columns
