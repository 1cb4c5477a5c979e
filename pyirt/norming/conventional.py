"""Conventional norms: the normal score of each raw score's rank in its own age bracket."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from pyirt import BACKEND
from pyirt.errors import DataError, DataWarning, ModelError, check_option, listing, warn
from pyirt.norming.model import Limits, Tabulated
from pyirt.norming.ranks import RANK_CONSTANTS, Ties, check_width, tie_norms, ties_in
from pyirt.norming.result import FittedNorms, Norms
from pyirt.norming.sample import NormSample, SampleOptions, check_groups, norm_sample
from pyirt.norming.stored import StoredNorms
from pyirt.numerics.arrays import ROUNDING, Floats, Ints, frozen

if TYPE_CHECKING:
    import pandas as pd

_FEW_CASES = 30


class ConventionalOptions(SampleOptions, total=False):
    width: float | None
    start: float
    method: int
    interpolate: bool


class Brackets(NamedTuple):
    """Given groups, or without `width` ages from `start` on, each bracket named by its middle."""

    start: float = 0.0
    width: float | None = None

    def of(self, ages: Floats) -> Floats:
        if self.width is None:
            return ages
        return self.start + self.width * (
            np.floor((ages - self.start) / self.width + ROUNDING) + 0.5
        )


@dataclass(frozen=True, eq=False)
class ConventionalProblem:
    sample: NormSample  # whose groups are the brackets
    brackets: Brackets
    method: int
    interpolate: bool


@dataclass(frozen=True, eq=False)
class LookUp(Tabulated):
    brackets: Brackets
    interpolate: bool
    ties: Ties
    norms: Floats  # of each tie

    def _by_bracket(self, ages: Floats) -> list[tuple[Ints, slice]]:
        """The cases in each bracket that has norms, and its rows."""
        wanted = self.brackets.of(ages)
        order = np.argsort(wanted, kind="stable")
        labels, firsts = np.unique(wanted[order], return_index=True)
        ends = (np.searchsorted(self.ties.groups, labels, side) for side in ("left", "right"))
        found = zip(np.split(order, firsts[1:]), map(slice, *ends), strict=True)
        return [(cases, rows) for cases, rows in found if rows.stop > rows.start]

    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        norms = np.full(raw.size, np.nan)
        for cases, rows in self._by_bracket(ages):
            seen, scores = self.ties.raw[rows], raw[cases]
            found = np.interp(scores, seen, self.norms[rows])
            if not self.interpolate:
                nearest = seen[np.interp(scores, seen, np.arange(seen.size)).round().astype(int)]
                found[np.abs(nearest - scores) > ROUNDING * np.abs(scores)] = np.nan
            norms[cases] = found
        return norms.clip(*limits)

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        raw = np.full(norms.size, np.nan)
        for cases, rows in self._by_bracket(ages):
            raw[cases] = np.interp(
                self.sign * norms[cases], self.sign * self.norms[rows], self.ties.raw[rows]
            )
        return raw


class Bracketed(Norms):
    """Norms that exist only for some groups or brackets of age."""

    model: LookUp

    @cached_property
    def groups(self) -> Floats:
        """The groups, or the middles of the brackets."""
        return np.unique(self.model.ties.groups)

    @property
    def age_range(self) -> Limits:
        half = (self.model.brackets.width or 0) / 2
        return float(self.groups[0] - half), float(self.groups[-1] + half)

    def _check_ages(self, ages: Floats, extrapolate: bool) -> None:
        """With `extrapolate`, an age without a group has no norm."""
        if (
            not extrapolate
            and (absent := ~np.isin(self.model.brackets.of(ages), self.groups)).any()
        ):
            shown = listing(float(f"{label:g}") for label in self.groups)
            raise DataError(
                f"Age {ages[absent][0]:g} is in none of the groups, which are named {shown}. Give "
                "the person's group, or use fit_norms for ages in between."
            )


class StoredBrackets(Bracketed, StoredNorms):
    def _shown_ages(self) -> Floats:
        return self.groups


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConventionalNorms(Bracketed, FittedNorms):
    """The result of `conventional_norms`. `sample_norms` are those of the complete cases."""

    sample_norms: Floats
    problem: ConventionalProblem

    @property
    def method(self) -> str:
        return "Conventional norms"

    def _details(self) -> list[str]:
        width = self.problem.brackets.width
        return [f"Brackets are {width:g} wide, and named by their middles"] if width else []

    def main_table(self) -> "pd.DataFrame":
        import pandas as pd

        groups = pd.Index(self.problem.brackets.of(self.sample.ages), name="group")
        return (
            pd.Series(self.sample.raw, groups)
            .groupby("group")
            .agg(["count", "min", "median", "max"])
        )


def specify(
    raw: Any,
    group: Any,
    age: Any,
    *,
    width: float | None = None,
    start: float = 0.0,
    weights: Any = None,
    scale: str | tuple[float, float] = "T",
    method: int = 4,
    descend: bool = False,
    interpolate: bool = False,
    real: Any = (),
) -> ConventionalProblem:
    check_option("method", method, RANK_CONSTANTS)
    check_option("interpolate", interpolate, (False, True))
    check_width(width)
    if (age is None) != (width is None) or (age is not None and group is not None):
        raise ModelError("Give either group=, or age= with the width= of the brackets.")
    sample = norm_sample(raw, group, age, weights, scale, descend, real)
    brackets = Brackets(float(start), width)
    if sample.age is not None:
        sample = replace(sample, group=brackets.of(sample.age))
    elif sample.group is not None:
        check_groups(sample.group)
    labels, sizes = np.unique(
        sample.ages if sample.group is None else sample.group, return_counts=True
    )
    if sizes.min() < _FEW_CASES:
        note = f"The norms at {labels[sizes.argmin()]:g} rest on few cases: {sizes.min()}."
        warn(note, DataWarning)
        sample = replace(sample, notes=(*sample.notes, note))
    return ConventionalProblem(sample, brackets, int(method), bool(interpolate))


def _look_up(problem: ConventionalProblem, sample: NormSample) -> LookUp:
    ties = ties_in(sample)
    norms = tie_norms(ties, sample, problem.method)
    return LookUp(sample.scale, sample.sign, problem.brackets, problem.interpolate, ties, norms)


def conventional_norms(
    raw: Any, group: Any = None, age: Any = None, **options: Unpack[ConventionalOptions]
) -> ConventionalNorms:
    """Rank the raw scores in each age bracket, with no smoothing.

    Parameters
    ----------
    group
        Each person's bracket, as a number.
    age, width, start
        Or ages, in brackets of this width. One bracket begins at `start`.
    interpolate
        Give a norm to a raw score that nobody in the bracket had. By default it is NaN.
    raw, weights, scale, method, descend, real
        As for `cnorm`.
    """
    problem = specify(raw, group, age, **options)
    model = _look_up(problem, problem.sample)
    return ConventionalNorms(
        notes=problem.sample.notes,
        backend=BACKEND,
        sample=problem.sample,
        model=model,
        refit=partial(_look_up, problem),
        sample_norms=frozen(problem.sample.scale.shown(model.norms[model.ties.tie_of])),
        problem=problem,
    )
