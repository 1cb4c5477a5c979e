"""The interface that all norms share, from either backend."""

import math
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from pyirt.data.missing import Codes, declared
from pyirt.data.strays import strays_beside
from pyirt.data.tables import is_frame, is_series
from pyirt.data.variables import as_numbers, person_numbers
from pyirt.display import Displayed
from pyirt.errors import DataError, DataWarning, ModelError, warn
from pyirt.norming.bootstrap import Refit, Replicates, resample
from pyirt.norming.distribution import DistributionModel
from pyirt.norming.model import Limits, NormModel, TableRequest
from pyirt.norming.outline import Outline, TableRows
from pyirt.norming.sample import NormSample
from pyirt.numerics.arrays import ROUNDING, Floats

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from matplotlib.axes import Axes

    from pyirt.norming.publishing import NormTables

MOST_TABLE_ROWS = 1_000_000
_NEAR_ZERO = 0.2  # of the range: scores that come so close to 0 are tabulated from there
_IN_NORM_UNITS = (
    "norm",
    "lowerCI",
    "upperCI",
    "lowerNorming",
    "upperNorming",
    "lowerTotal",
    "upperTotal",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Norms(Displayed):
    """Norms by any method.

    Every method refuses an age outside `age_range` unless you pass ``extrapolate=True``. Leave the
    age out if the norms were made without one.

    Attributes
    ----------
    notes, backend
        What you should know, and what computed the numbers.
    """

    notes: tuple[str, ...]
    backend: str
    model: NormModel
    possible: Limits = (-math.inf, math.inf)  # raw scores
    reach: float = 3.0  # SDs from the mean to the default limits
    held: Limits | None = None  # the default limits, if they were saved with others
    missing: tuple[float, ...] = ()  # raw scores

    if TYPE_CHECKING:

        @property
        def outline(self) -> Outline: ...

    @property
    @abstractmethod
    def method(self) -> str:
        """Its name, for headings."""

    @abstractmethod
    def _details(self) -> list[str]: ...

    @property
    def age_range(self) -> Limits:
        """The youngest and the oldest age that the norms cover."""
        return self.outline.age_range

    @property
    def raw_range(self) -> Limits:
        """The lowest and the highest raw score of the norm sample."""
        return self.outline.raw_range

    @property
    def table_rows(self) -> TableRows:
        """The raw scores of a table: all that are possible, as far as that is known."""
        low, high, step = self.outline.table_rows
        lowest, highest = self.possible
        if lowest == -math.inf and 0 <= low <= _NEAR_ZERO * (high - low):
            lowest = 0.0
        if math.isfinite(lowest):  # in steps from the observed scores
            low -= step * math.floor((low - lowest) / step + ROUNDING)
        return TableRows(max(low, lowest), highest if math.isfinite(highest) else high, step)

    def predict_norm(
        self,
        raw: ArrayLike,
        age: ArrayLike | None = None,
        min_norm: float | None = None,
        max_norm: float | None = None,
        *,
        extrapolate: bool = False,
    ) -> Floats:
        """Norm scores, held within the limits: 3 SDs either side of the mean, for `cnorm` 2.5."""
        limits, (scores, ages) = self.limits(min_norm, max_norm), self._cases(raw, age, extrapolate)
        norms = _where_known(partial(self.model.predict_norm, limits=limits), scores, ages)
        return self.outline.scale.shown(norms)[()]

    def predict_raw(
        self, norm: ArrayLike, age: ArrayLike | None = None, *, extrapolate: bool = False
    ) -> Floats:
        """The raw scores at these norm scores, not rounded."""
        norms, ages = self._paired(norm, "norm", age, extrapolate)
        return _where_known(self.model.predict_raw, self.outline.scale.modelled(norms), ages)[()]

    def intervals(
        self,
        raw: ArrayLike,
        age: ArrayLike | None = None,
        min_norm: float | None = None,
        max_norm: float | None = None,
        *,
        reliability: float | None = None,
        ci: float = 0.9,
        norming: bool = True,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """A row for each score, with its norm and the error that the norm sample leaves in it.

        With the test's `reliability` there are also intervals for the true score, without that
        error (``lowerCI``) and with it (``lowerTotal``). ``norming=False`` leaves that error out.
        """
        _check_shares(reliability, ci)
        limits = self.limits(min_norm, max_norm)
        scores, ages = map(np.ravel, self._cases(raw, age, extrapolate))
        norms = _where_known(partial(self.model.predict_norm, limits=limits), scores, ages)
        columns = {
            "raw": scores,
            "norm": norms,
            **self.outline.scale.columns(norms, reliability, ci),
        }
        if norming:
            columns |= self._norming_columns(columns, ages, limits, reliability, ci)
        return self._frame(columns, raw.index if is_series(raw) else None)

    def norm_table(
        self,
        age: float | None = None,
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
        _check_shares(reliability, ci)
        scale, limits = self.outline.scale, self.limits(min_norm, max_norm)
        low, high = scale.shown(np.array(limits))
        if step is None:
            step = 1.0 if scale.in_percentiles else scale.sd / 10
        rows = _rows(1.0 if scale.in_percentiles and min_norm is None else low, high, step)
        raw_limits, age = self._raw_limits(min_raw, max_raw), self._age(age, extrapolate)
        request = TableRequest(age, scale.modelled(rows), limits, raw_limits, step, reliability, ci)
        return self._frame(self.model.norm_table(request)).assign(norm=rows)

    def raw_table(
        self,
        age: float | None = None,
        min_raw: float | None = None,
        max_raw: float | None = None,
        min_norm: float | None = None,
        max_norm: float | None = None,
        step: float | None = None,
        *,
        reliability: float | None = None,
        ci: float = 0.9,
        norming: bool = False,
        extrapolate: bool = False,
    ) -> "pd.DataFrame":
        """A row for each raw score, with the norm that `predict_norm` gives.

        `reliability` adds confidence intervals, and `norming` the columns of `intervals`.
        """
        _check_shares(reliability, ci)
        limits = self.outline.scale.limits(min_norm, max_norm, self.raw_table_limits())
        step = self.raw_table_rows().step if step is None else step
        raw_limits, age = self._raw_limits(min_raw, max_raw), self._age(age, extrapolate)
        rows = _rows(*raw_limits, step)
        columns = dict(
            self.model.raw_table(TableRequest(age, rows, limits, raw_limits, step, reliability, ci))
        )
        if norming:
            ages = np.full(columns["raw"].size, age)
            columns |= self._norming_columns(columns, ages, limits, reliability, ci)
        return self._frame(columns)

    def tables(
        self,
        ages: Sequence[float] | None = None,
        min_norm: float | None = None,
        max_norm: float | None = None,
        *,
        band: float | None = None,
        step: float | None = None,
        decimals: int | None = None,
        reliability: float | None = None,
        ci: float = 0.9,
        norming: bool = False,
    ) -> "NormTables":
        """Rounded tables for a manual: at `ages`, or for bands of age that are `band` wide."""
        from pyirt.norming.publishing import publish

        options = {"step": step, "reliability": reliability, "ci": ci, "norming": norming}
        return publish(self, ages, band, (min_norm, max_norm), decimals, options)

    def plot(
        self,
        percentiles: Sequence[float] = (2.5, 10, 25, 50, 75, 90, 97.5),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The percentile curves, over the cases and their observed percentiles."""
        from pyirt.norming.plot import percentile_plot

        return percentile_plot(self, percentiles, ax)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        min_norm: float | None = None,
        max_norm: float | None = None,
        missing: Codes = (),
    ) -> None:
        """Write a JSON file for `pyirt.load`. It holds no cases.

        The limits become the loaded norms' defaults, and `missing` raw scores get no norm.
        """
        from pyirt.norming.saving import save

        held = self.held if min_norm is max_norm is None else self.limits(min_norm, max_norm)
        save(self, path, held, self.missing + declared(missing, "missing"))

    def native_model(self) -> NormModel:
        """`model`, or its like if R computes that."""
        return self.model

    def limits(self, min_norm: float | None = None, max_norm: float | None = None) -> Limits:
        scale = self.outline.scale
        return scale.limits(min_norm, max_norm, self.held or scale.around_mean(self.reach))

    def _errors(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        if not (isinstance(self.model, DistributionModel) and self.model.has_errors):
            raise ModelError(
                "Norming errors need the cases, which these norms lack. Fit them anew."
            )
        return self.model.norming_errors(raw, ages)

    def _norming_columns(
        self,
        columns: Mapping[str, Floats],
        ages: Floats,
        limits: Limits,
        reliability: float | None,
        ci: float,
    ) -> dict[str, Floats]:
        """A norm just beyond a limit may have an interval that reaches inside."""
        scale, raw = self.outline.scale, columns["raw"]
        wider = limits[0] - scale.sd, limits[1] + scale.sd
        norms = _where_known(partial(self.model.predict_norm, limits=wider), raw, ages)
        errors = _where_known(partial(self._errors, limits=wider), raw + 0 * norms, ages)
        quantile = ndtri((1 + ci) / 2)
        lower, upper = np.clip([norms - quantile * errors, norms + quantile * errors], *limits)
        is_inside = norms == norms.clip(*limits)
        added = {} if scale.in_percentiles else {"SE_norming": np.where(is_inside, errors, np.nan)}
        errors = np.where(is_inside, errors, (upper - lower) / (2 * quantile))
        added |= {"lowerNorming": lower, "upperNorming": upper}
        if reliability is not None:
            total = scale.true_score_interval(columns["norm"], reliability, ci, errors)
            added["lowerTotal"], added["upperTotal"] = total
        return added

    def _frame(self, columns: Mapping[str, Floats], index: Any = None) -> "pd.DataFrame":
        import pandas as pd

        shown = self.outline.scale.shown
        return pd.DataFrame(
            {name: shown(c) if name in _IN_NORM_UNITS else c for name, c in columns.items()}, index
        )

    def raw_table_limits(self) -> Limits:
        return self.limits()

    def raw_table_rows(self) -> TableRows:
        return self.table_rows

    def _raw_limits(self, low: float | None, high: float | None) -> Limits:
        lowest, highest, _ = self.raw_table_rows()
        low, high = lowest if low is None else low, highest if high is None else high
        if not low < high:
            raise ModelError(f"min_raw={low:g} must be below max_raw={high:g}.")
        self._refuse_impossible(np.array([low, high]))
        return float(low), float(high)

    def _refuse_impossible(self, raw: Floats) -> None:
        if (outside := (raw < self.possible[0]) | (raw > self.possible[1])).any():
            score = raw[outside][0]
            side = "lowest" if score < self.possible[0] else "highest"
            raise DataError(
                f"The raw score {score:g} is beyond the test's {side}, "
                f"{self.possible[side == 'highest']:g}. Correct it, or set it to NaN."
            )

    def _ages(self, age: Any) -> Floats:
        if age is None and self.outline.has_age:
            raise DataError("These norms depend on age, so give one.")
        ages = as_numbers(0 if age is None else age, "age")
        if not self.outline.has_age and ages.any():  # cNORM's scripts pass 0
            raise DataError("These norms were made without ages, so leave the age out.")
        return ages

    def _age(self, age: float | None, extrapolate: bool) -> float:
        ages = self._ages(age)
        if ages.ndim or not np.isfinite(ages):
            raise DataError(f"A table is for one age, not {age!r}. Make one for each.")
        self._check_ages(ages.ravel(), extrapolate)
        return float(ages)

    def _check_ages(self, ages: Floats, extrapolate: bool) -> None:
        youngest, oldest = self.age_range
        slack = ROUNDING * (oldest - youngest)
        outside = (ages < youngest - slack) | (ages > oldest + slack)
        if outside.any() and not extrapolate:
            exact = (
                "Pass" if self.outline.has_exact_ages else "Fit with exact ages as age=, or pass"
            )
            raise DataError(
                f"Age {ages[outside][0]:g} is outside the ages modelled, {youngest:g} to "
                f"{oldest:g}, where norms are unreliable. {exact} extrapolate=True."
            )

    def _paired(self, score: Any, name: str, age: Any, extrapolate: bool) -> tuple[Floats, Floats]:
        if is_frame(score) or is_frame(age):
            raise DataError(f"Give {name} and age as single columns, such as table['age'].")
        if is_series(score) and is_series(age):
            age = person_numbers(age, score.index, "age")
        scores, ages = as_numbers(score, name), self._ages(age)
        try:
            scores, ages = np.broadcast_arrays(scores, ages)
        except ValueError:
            raise DataError(
                f"{name} has shape {scores.shape} and age {ages.shape}. Give one age, or one for "
                "each score."
            ) from None
        self._check_ages(ages[np.isfinite(scores + ages)], extrapolate)
        return scores, ages

    def _cases(self, raw: Any, age: Any, extrapolate: bool) -> tuple[Floats, Floats]:
        scores, ages = self._paired(raw, "raw", age, extrapolate)
        if self.missing:
            scores = np.where(np.isin(scores, self.missing), np.nan, scores)
        self._refuse_impossible(scores)
        if (far := strays_beside(scores, *self.raw_range)).size:
            warn(
                f"The raw score {far[0]:g} lies far from all in the norm sample. If it "
                "is a code for missing, set it to NaN.",
                DataWarning,
            )
        return scores, ages

    def _format_number(self, number: float) -> str:
        return f"{number:.6g}"

    def _headline(self) -> list[str]:
        outline, (youngest, oldest) = self.outline, self.age_range
        ages = f"Ages {youngest:g} to {oldest:g}" if outline.has_age else "No ages"
        return [
            f"{self.method} from {outline.n_cases:,} cases, by {self.backend}",
            f"{ages}; scale: {outline.scale.name}"
            + "; a lower raw score is better" * outline.descend,
            *self._details(),
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FittedNorms(Norms):
    """Norms with the cases behind them."""

    sample: NormSample
    refit: Refit | None = None
    replicates: Replicates | None = None

    @property
    def outline(self) -> Outline:
        return self.sample.outline

    def bootstrap(
        self, replicates: int = 200, seed: Any = 0, executor: "Executor | None" = None
    ) -> Self:
        """The same norms, whose norming errors come from refits to resampled cases."""
        if self.refit is None:
            raise ModelError("cNORM gives no norming errors. Use pyirt's own fit for them.")
        return replace(
            self, replicates=resample(self.refit, self.sample, replicates, seed, executor)
        )

    @cached_property
    def _default_replicates(self) -> Replicates | None:
        return None if isinstance(self.model, DistributionModel) else self.bootstrap().replicates

    def _errors(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        if replicates := self.replicates or self._default_replicates:
            return replicates.norming_errors(raw, ages, limits)
        assert isinstance(self.model, DistributionModel)
        return self.model.norming_errors(raw, ages)


def _where_known(
    compute: Callable[[Floats, Floats], Floats], scores: Floats, ages: Floats
) -> Floats:
    known, result = np.isfinite(scores + ages), np.full(scores.shape, np.nan)
    if known.any():
        result[known] = compute(scores[known], ages[known])
    return result


def _rows(low: float, high: float, step: float) -> Floats:
    if not step * MOST_TABLE_ROWS > high - low:
        raise ModelError(
            f"step={step!r} must be positive and give at most {MOST_TABLE_ROWS:,} rows."
        )
    return np.minimum(low + step * np.arange(math.floor((high - low) / step + ROUNDING) + 1), high)


def _check_shares(reliability: float | None, ci: float) -> None:
    for name, share in (("reliability", reliability), ("ci", ci)):
        if share is not None and not (isinstance(share, Real) and 0 < float(share) < 1):
            raise ModelError(f"{name}={share!r} must lie between 0 and 1, such as 0.9.")
