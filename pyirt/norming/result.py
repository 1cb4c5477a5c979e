"""Fitted norms, from either backend."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from pyirt.data.tables import is_series
from pyirt.data.variables import as_numbers, person_numbers
from pyirt.display import Displayed
from pyirt.errors import DataError, ModelError
from pyirt.norming.problem import NormProblem
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

MOST_TABLE_ROWS = 1_000_000
_ROUNDING = 1e-9


class TableRequest(NamedTuple):
    age: float
    norm_limits: tuple[float, float]
    raw_limits: tuple[float, float]
    step: float
    reliability: float | None
    ci: float

    def rows(self, low: float, high: float) -> Floats:
        return low + self.step * np.arange(math.floor((high - low) / self.step + _ROUNDING) + 1)


class NormModel(Protocol):
    """What a backend computes after the fit. Arrays are flat, of equal length, without NaN."""

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats: ...

    def predict_norm(self, raw: Floats, ages: Floats, limits: tuple[float, float]) -> Floats: ...

    def norm_table(self, request: TableRequest) -> Mapping[str, Floats]: ...

    def raw_table(self, request: TableRequest) -> Mapping[str, Floats]: ...


@dataclass(frozen=True, eq=False, repr=False)
class Norms(Displayed):
    """The result of `cnorm`.

    Every method refuses an age outside `age_range` unless you pass ``extrapolate=True``.

    Attributes
    ----------
    terms
        The selected terms: ``L2A1`` is the norm score squared times the age.
    degrees, age_origin
        k and t, and what the terms subtract from the age: as asked and 0, unless a note says so.
    rmse
        The root mean squared residual, in raw score points.
    sample_norms
        The rank-based norm score of each complete case.
    notes, backend
        What you should know, and what computed the numbers.
    """

    terms: tuple[str, ...]
    degrees: tuple[int, int]
    age_origin: float
    rmse: float
    sample_norms: Floats
    notes: tuple[str, ...]
    backend: str
    problem: NormProblem
    estimates: Floats  # the intercept, then the terms
    model: NormModel

    @property
    def age_range(self) -> tuple[float, float]:
        return float(self.problem.ages.min()), float(self.problem.ages.max())

    @property
    def raw_range(self) -> tuple[float, float]:
        return float(self.problem.raw.min()), float(self.problem.raw.max())

    def coef(self) -> "pd.Series[float]":
        import pandas as pd

        index = pd.Index(["(Intercept)", *self.terms], name="term")
        return pd.Series(self.estimates.copy(), index, name="coefficient")

    def predict_norm(
        self,
        raw: ArrayLike,
        age: ArrayLike,
        min_norm: float | None = None,
        max_norm: float | None = None,
        *,
        extrapolate: bool = False,
    ) -> Floats:
        """Norm scores, held within the limits: by default 2.5 SDs either side of the mean."""
        limits = self.problem.scale.limits(min_norm, max_norm)
        return self._predict(
            lambda raw, ages: self.model.predict_norm(raw, ages, limits),
            "raw", raw, age, extrapolate,
        )  # fmt: skip

    def predict_raw(self, norm: ArrayLike, age: ArrayLike, *, extrapolate: bool = False) -> Floats:
        """The raw scores expected at these norm scores, neither clipped nor rounded."""
        return self._predict(self.model.predict_raw, "norm", norm, age, extrapolate)

    def norm_table(
        self,
        age: float,
        min_norm: float | None = None,
        max_norm: float | None = None,
        min_raw: float | None = None,
        max_raw: float | None = None,
        step: float | None = None,
        *,
        reliability: float | None = None,
        ci: float = 0.9,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """A row for each norm score, in steps of a tenth of an SD, with its raw score.

        With the test's `reliability`, the table also has `ci` confidence intervals.
        """
        limits = self.problem.scale.limits(min_norm, max_norm)
        step = self.problem.scale.sd / 10 if step is None else step
        raw_limits = self._raw_limits(min_raw, max_raw)
        request = TableRequest(
            self._age(age, extrapolate), limits, raw_limits, step, reliability, ci
        )
        return _table(self.model.norm_table, request, limits)

    def raw_table(
        self,
        age: float,
        min_raw: float | None = None,
        max_raw: float | None = None,
        min_norm: float | None = None,
        max_norm: float | None = None,
        step: float = 1,
        *,
        reliability: float | None = None,
        ci: float = 0.9,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """A row for each raw score in the observed range, with the norm that `predict_norm` gives.

        With ``compat=True`` the default limits are the sample's extreme norm scores, as in cNORM.
        """
        observed = float(self.sample_norms.min()), float(self.sample_norms.max())
        limits = self.problem.scale.limits(
            min_norm, max_norm, observed if self.problem.compat else None
        )
        raw_limits = self._raw_limits(min_raw, max_raw)
        request = TableRequest(
            self._age(age, extrapolate), limits, raw_limits, step, reliability, ci
        )
        return _table(self.model.raw_table, request, raw_limits)

    def _raw_limits(self, low: float | None, high: float | None) -> tuple[float, float]:
        lowest, highest = self.raw_range
        low, high = lowest if low is None else low, highest if high is None else high
        if not low < high:
            raise ModelError(f"min_raw={low:g} must be below max_raw={high:g}.")
        return float(low), float(high)

    def _age(self, age: float, extrapolate: bool) -> float:
        ages = as_numbers(age, "age")
        if ages.ndim or not np.isfinite(ages):
            raise DataError(f"A table is for one age, not {age!r}. Make one for each.")
        self._check_ages(ages.ravel(), extrapolate)
        return float(ages)

    def _check_ages(self, ages: Floats, extrapolate: bool) -> None:
        youngest, oldest = self.age_range
        slack = _ROUNDING * (oldest - youngest)
        outside = (ages < youngest - slack) | (ages > oldest + slack)
        if outside.any() and not extrapolate:
            raise DataError(
                f"Age {ages[outside][0]:g} is outside the ages modelled, {youngest:g} to "
                f"{oldest:g}, where a polynomial is unreliable. Fit with exact ages as age=, or "
                "pass extrapolate=True."
            )

    def _predict(
        self,
        predict: Callable[[Floats, Floats], Floats],
        name: str,
        score: ArrayLike,
        age: ArrayLike,
        extrapolate: bool,
    ) -> Floats:
        if is_series(score) and is_series(age):
            age = person_numbers(age, score.index, "age")
        scores, ages = as_numbers(score, name), as_numbers(age, "age")
        try:
            scores, ages = np.broadcast_arrays(scores, ages)
        except ValueError:
            raise DataError(
                f"{name} has shape {scores.shape} and age {ages.shape}. Give one age, or one for "
                "each score."
            ) from None
        known, result = np.isfinite(scores + ages), np.full(scores.shape, np.nan)
        self._check_ages(ages[known], extrapolate)
        if known.any():
            result[known] = predict(scores[known], ages[known])
        return result[()]

    def _format_number(self, number: float) -> str:
        return f"{number:.6g}"

    def _headline(self) -> list[str]:
        problem, (youngest, oldest) = self.problem, self.age_range
        return [
            f"Continuous norms from {problem.raw.size:,} cases, by {self.backend}",
            f"Ages {youngest:g} to {oldest:g}; scale mean {problem.scale.mean:g}, "
            f"SD {problem.scale.sd:g}",
            f"{len(self.terms)} terms; RMSE {self.rmse:.3f} raw score points",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.coef().to_frame()


def _table(
    tabulate: Callable[[TableRequest], Mapping[str, Floats]],
    request: TableRequest,
    span: tuple[float, float],
) -> "pd.DataFrame":
    import pandas as pd

    if not request.step * MOST_TABLE_ROWS > span[1] - span[0]:
        raise ModelError(
            f"step={request.step!r} must be positive and give at most {MOST_TABLE_ROWS:,} rows."
        )
    for name, share in (("reliability", request.reliability), ("ci", request.ci)):
        if share is not None and not 0 < share < 1:
            raise ModelError(f"{name}={share!r} must lie between 0 and 1, such as 0.9.")
    return pd.DataFrame(dict(tabulate(request)))
