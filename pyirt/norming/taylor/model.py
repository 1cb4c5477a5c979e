"""Scores from a polynomial in norm score and age (Lenhard et al., 2018)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.polynomial import polyval2d

from pyirt.norming.model import Limits, Tabulated
from pyirt.norming.scale import Scale
from pyirt.norming.taylor.problem import term_powers
from pyirt.numerics.arrays import Floats
from pyirt.numerics.compiled import inlined, kernel

_STRIDES_PER_SD = 100
_HIGHEST_POWER = 8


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


@dataclass(frozen=True, eq=False)
class TaylorModel(Tabulated):
    coefficients: Floats  # (k + 1, t + 1), of L^i A^j
    age_origin: float

    @classmethod
    def of_terms(
        cls, scale: Scale, sign: float, terms: Sequence[str], estimates: Floats, age_origin: float
    ) -> Self:
        """The `estimates` are those of the intercept, then of the terms."""
        powers = term_powers(_HIGHEST_POWER, _HIGHEST_POWER)
        places = np.array([(0, 0), *(powers[term] for term in terms)]).T
        coefficients = np.zeros(places.max(axis=1) + 1)
        coefficients[*places] = estimates
        return cls(scale, sign, coefficients, age_origin)

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        return np.asarray(polyval2d(norms, ages - self.age_origin, self.coefficients))

    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        norms = np.full(raw.size, np.nan)
        if not self.coefficients[1:].any():  # the raw score says nothing of the norm
            return norms
        _first_crossings(
            self.sign * self.coefficients,
            self.sign * raw,
            ages - self.age_origin,
            self.scale.mean,
            self.scale.sd / _STRIDES_PER_SD,
            *limits,
            np.empty(len(self.coefficients)),
            norms,
        )
        return norms
