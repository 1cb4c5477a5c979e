"""Scores and tables from a polynomial in norm score and age (Lenhard et al., 2018)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval2d

from pyirt.norming.result import TableRequest
from pyirt.norming.scale import Scale
from pyirt.numerics.arrays import Floats
from pyirt.numerics.compiled import inlined, kernel

_STRIDES_PER_SD = 100


@inlined
def _horner(coefficients: Floats, x: float) -> float:
    value = 0.0
    for power in range(coefficients.size - 1, -1, -1):
        value = value * x + coefficients[power]
    return value


@kernel
def _first_crossings(
    coefficients: Floats,
    raw: Floats,
    ages: Floats,
    centre: float,
    stride: float,
    low: float,
    high: float,
    curve: Floats,
    norms: Floats,
) -> None:
    """Walk from the mean towards the raw score, to where the curve first reaches it.

    So a higher score never gets a lower norm, even if the polynomial turns beyond the data.
    """
    for case in range(raw.size):
        for power in range(curve.size):
            curve[power] = _horner(coefficients[power], ages[case])
        curve[0] -= raw[case]
        near, near_gap = centre, _horner(curve, centre)
        direction = 1.0 if near_gap < 0 else -1.0
        far, far_gap = near, near_gap
        while far_gap * direction < 0 and (far < high if direction > 0 else far > low):
            near, near_gap = far, far_gap
            far = near + direction * stride
            far_gap = _horner(curve, far)
        if far_gap * direction > 0:
            while abs(far - near) > 1e-12 * stride:
                middle = (near + far) / 2
                if middle in (near, far):
                    break
                if _horner(curve, middle) * direction < 0:
                    near = middle
                else:
                    far = middle
        norms[case] = min(max(far, low), high) if far_gap == far_gap else math.nan


def _outwards(values: Floats, rising: bool) -> Floats:
    """Force a column to be monotone, from its middle row towards both ends."""
    signed, middle = values * (1 if rising else -1), (values.size - 1) // 2
    signed[middle:] = np.maximum.accumulate(signed[middle:])
    signed[middle::-1] = np.minimum.accumulate(signed[middle::-1])
    return signed * (1 if rising else -1)


@dataclass(frozen=True, eq=False)
class TaylorModel:
    coefficients: Floats  # (k + 1, t + 1), of L^i A^j
    age_origin: float
    scale: Scale
    descend: bool

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        return np.asarray(polyval2d(norms, ages - self.age_origin, self.coefficients))

    def predict_norm(self, raw: Floats, ages: Floats, limits: tuple[float, float]) -> Floats:
        sign, norms = -1.0 if self.descend else 1.0, np.empty(raw.size)
        _first_crossings(
            sign * self.coefficients,
            sign * raw,
            ages - self.age_origin,
            self.scale.mean,
            self.scale.sd / _STRIDES_PER_SD,
            *limits,
            np.empty(len(self.coefficients)),
            norms,
        )
        return norms

    def norm_table(self, request: TableRequest) -> dict[str, Floats]:
        norms = request.rows(*request.norm_limits)
        raw = np.clip(
            self.predict_raw(norms, np.full(norms.size, request.age)), *request.raw_limits
        )
        derived = self.scale.columns(norms, request.reliability, request.ci)
        return {"norm": norms, "raw": _outwards(raw, not self.descend), **derived}

    def raw_table(self, request: TableRequest) -> dict[str, Floats]:
        raw = request.rows(*request.raw_limits)[:: -1 if self.descend else 1]
        norms = self.predict_norm(raw, np.full(raw.size, request.age), request.norm_limits)
        return {
            "raw": raw,
            "norm": norms,
            **self.scale.columns(norms, request.reliability, request.ci),
        }
