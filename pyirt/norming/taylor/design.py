"""The regression of raw scores on powers of the norm score L and the age A."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander

from pyirt.errors import DataError
from pyirt.norming.taylor.problem import term_powers
from pyirt.numerics.arrays import Floats
from pyirt.numerics.linear import triangular_factor

_COLLINEAR_BELOW = 1e-7  # where R's least squares gives up on a column
_ROWS_AT_ONCE = 100_000


class Design:
    """Holds the triangular factor of [1, terms, raw], with columns scaled to unit length.

    L and A are not centred, because that would change what a subset of the terms means.
    """

    def __init__(
        self, raw: Floats, norms: Floats, ages: Floats, weights: Floats | None, k: int, t: int
    ) -> None:
        self.k, self.t, self._n_cases = k, t, raw.size
        self.terms = term_powers(k, t)
        self._powers = np.array([(0, 0), *self.terms.values()]).T
        factor: Floats = np.zeros((len(self.terms) + 2,) * 2)
        for start in range(0, raw.size, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            by_norm, by_age = polyvander(norms[rows], k).T, polyvander(ages[rows], t).T
            columns = np.vstack([by_norm[self._powers[0]] * by_age[self._powers[1]], raw[rows]])
            if weights is not None:
                columns *= np.sqrt(weights[rows])
            factor = triangular_factor(np.hstack([factor.T, columns]).T)
        self._lengths = np.append(np.linalg.norm(factor[:, :-1], axis=0), 1.0)
        self.factor = factor / np.where(self._lengths > 0, self._lengths, 1.0)

    @property
    def is_collinear(self) -> bool:
        return bool(np.abs(np.diagonal(self.factor)[:-1]).min() < _COLLINEAR_BELOW)

    def adjusted_r2(self, subset: Sequence[int]) -> float:
        residual = triangular_factor(self.factor[:, [0, *(term + 1 for term in subset), -1]])[
            -1, -1
        ]
        unexplained = residual**2 / (self.factor[1:, -1] ** 2).sum()
        return float(
            1 - unexplained * (self._n_cases - 1) / max(self._n_cases - 1 - len(subset), 1)
        )

    def solve(self, subset: Sequence[int]) -> Floats:
        """(k + 1, t + 1) least-squares coefficients of L^i A^j, for these terms and a constant."""
        columns = [0, *(term + 1 for term in subset)]
        triangle = triangular_factor(self.factor[:, [*columns, -1]])
        solution = np.linalg.solve(triangle[:-1, :-1], triangle[:-1, -1]) / self._lengths[columns]
        coefficients = np.zeros((self.k + 1, self.t + 1))
        coefficients[*self._powers[:, columns]] = solution
        return coefficients


class Estimable(NamedTuple):
    design: Design
    age_origin: float
    notes: list[str]


def estimable_design(
    raw: Floats, norms: Floats, ages: Floats, weights: Floats | None, k: int, t: int
) -> Estimable:
    """The design asked for, unless the data cannot determine all its terms."""
    notes, origin, asked = [], 0.0, (k, t)
    t = min(t, np.unique(ages).size - 1)
    while k >= 1:
        design = Design(raw, norms, ages, weights, k, t)
        if design.is_collinear and t:
            # Powers of ages far from zero are all alike. Count from just below the youngest.
            origin = float(ages.min() - np.ptp(ages) / 2)
            design = Design(raw, norms, ages - origin, weights, k, t)
        if not design.is_collinear:
            if (k, t) != asked:
                notes.append(f"The data determine only the degrees k={k} and t={t}.")
            if origin:
                notes.append(f"Ages lie far from zero, so the terms use A = age − {origin:g}.")
            return Estimable(design, origin, notes)
        k, origin = k - 1, 0.0
    raise DataError("Scores and ages vary too little for a regression. Add cases or age groups.")
