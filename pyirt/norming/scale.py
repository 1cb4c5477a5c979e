"""Norm scales, and the intervals around a norm score."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pyirt.errors import ModelError, check_option
from pyirt.numerics.arrays import Floats

_FARTHEST_REACH = 20.0  # standard deviations


class Scale(NamedTuple):
    """Models work with `mean` and `sd`. Percentiles are T scores until they are shown."""

    mean: float
    sd: float
    in_percentiles: bool = False

    @classmethod
    def of(cls, scale: Any) -> "Scale":
        if isinstance(scale, Scale):
            return scale
        if isinstance(scale, str):
            check_option("scale", scale, _NAMED)
            return _NAMED[scale]
        try:
            mean, sd = map(float, scale)
        except (TypeError, ValueError):
            mean = sd = math.nan
        if not (math.isfinite(mean) and 0 < sd < math.inf):
            raise ModelError(
                f"scale={scale!r} must be 'T', 'IQ', 'z', 'percentile', or a mean and a positive "
                "SD."
            )
        return cls(mean, sd)

    @property
    def name(self) -> str:
        names = (name for name, scale in _NAMED.items() if scale == self)
        return next(names, f"mean {self.mean:g}, SD {self.sd:g}")

    def percentiles(self, norms: Floats) -> Floats:
        return np.asarray(100 * ndtr((norms - self.mean) / self.sd))

    def shown(self, norms: Floats) -> Floats:
        return self.percentiles(norms) if self.in_percentiles else norms

    def modelled(self, shown: Any) -> Floats:
        """The inverse of `shown`."""
        values: Floats = np.asarray(shown, float)
        if not self.in_percentiles:
            return values
        if ((values < 0) | (values > 100)).any():
            raise ModelError("On the percentile scale, norms lie between 0 and 100.")
        deviates = np.clip(ndtri(values / 100), -_FARTHEST_REACH, _FARTHEST_REACH)
        return np.asarray(self.mean + self.sd * deviates)

    def around_mean(self, reach: float) -> tuple[float, float]:
        return self.mean - reach * self.sd, self.mean + reach * self.sd

    def limits(
        self, low: float | None, high: float | None, default: tuple[float, float]
    ) -> tuple[float, float]:
        low = default[0] if low is None else float(self.modelled(low))
        high = default[1] if high is None else float(self.modelled(high))
        if not low < high or max(self.mean - low, high - self.mean) > _FARTHEST_REACH * self.sd:
            ends = self.shown(np.array([low, high]))
            raise ModelError(
                f"min_norm={ends[0]:g} and max_norm={ends[1]:g} must rise, and lie within "
                f"{_FARTHEST_REACH:g} SDs of the scale's mean, {self.mean:g}."
            )
        return low, high

    def true_score_interval(
        self, norms: Floats, reliability: float, ci: float, norming_errors: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """Around the score as regressed towards the mean, which shrinks its norming error too."""
        centre = self.mean + reliability * (norms - self.mean)
        measurement = self.sd * math.sqrt(reliability * (1 - reliability))
        margin = np.hypot(measurement, reliability * norming_errors) * ndtri((1 + ci) / 2)
        return centre - margin, centre + margin

    def columns(self, norms: Floats, reliability: float | None, ci: float) -> dict[str, Floats]:
        """Those of cNORM's tables."""
        columns = {"percentile": self.percentiles(norms)}
        if reliability is not None:
            ends = self.true_score_interval(norms, reliability, ci)
            columns |= dict(zip(("lowerCI", "upperCI"), ends, strict=True))
            columns |= dict(
                zip(("lowerCI_PR", "upperCI_PR"), map(self.percentiles, ends), strict=True)
            )
        return columns


_NAMED = {
    "T": Scale(50.0, 10.0),
    "IQ": Scale(100.0, 15.0),
    "z": Scale(0.0, 1.0),
    "percentile": Scale(50.0, 10.0, in_percentiles=True),
}
