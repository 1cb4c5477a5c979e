"""A norm sample after checking."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypedDict

import numpy as np

from pyirt.data.missing import Codes, declared
from pyirt.data.strays import check_strays
from pyirt.data.tables import Persons, is_series
from pyirt.data.variables import person_numbers, person_weights, unevenness
from pyirt.errors import DataError, DataWarning, check_option, listing, warn
from pyirt.norming.outline import MOST_SINGLE_AGES, USUAL_ROWS, Outline, TableRows
from pyirt.norming.scale import Scale
from pyirt.numerics.arrays import Bools, Floats, Ints

FEWEST_IN_GROUP = 10
MOST_CASES = 10_000_000
_NEARLY_ALL = 0.99
_OFF_STEP = 0.05  # of a step, as when thirds are rounded to two decimals
_MOST_STEPS, _MOST_ROWS = 10_000, 3000


class SampleOptions(TypedDict, total=False):
    """Those that every method takes."""

    weights: Any
    scale: str | tuple[float, float]
    descend: bool
    real: Any


def step_between(values: Floats) -> float:
    """Of sorted, distinct values that are evenly spaced, with or without gaps; otherwise 0."""
    span, gaps = values[-1] - values[0], np.diff(values)
    if span > _MOST_STEPS * gaps.min():
        return 0.0
    unit = gaps[gaps < 1.5 * gaps.min()].mean()
    step = float(span / np.round(gaps / unit).sum())
    places = (values - values[0]) / step
    return step if np.abs(places - np.round(places)).max() <= _OFF_STEP else 0.0


@dataclass(frozen=True, eq=False)
class NormSample:
    """The arrays hold the complete cases."""

    raw: Floats
    group: Floats | None
    age: Floats | None
    weights: Floats | None
    scale: Scale
    descend: bool
    notes: tuple[str, ...]
    persons: Persons
    rows: Ints  # of the cases, among `persons`

    @property
    def has_age(self) -> bool:
        return self.age is not None or self.group is not None

    @property
    def ages(self) -> Floats:
        """The explanatory variable, which is 0 for everyone if there is none."""
        known = self.group if self.age is None else self.age
        return np.zeros(self.raw.size) if known is None else known

    @property
    def case_weights(self) -> Floats:
        return np.ones(self.raw.size) if self.weights is None else self.weights

    @property
    def sign(self) -> float:
        return -1.0 if self.descend else 1.0

    @cached_property
    def raw_range(self) -> tuple[float, float]:
        return float(self.raw.min()), float(self.raw.max())

    @cached_property
    def tidy_raw(self) -> Floats:
        """A few fractions among whole scores do not make the steps finer."""
        whole = np.round(self.raw)
        return whole if np.mean(whole == self.raw) >= _NEARLY_ALL and np.ptp(whole) else self.raw

    @cached_property
    def outline(self) -> Outline:
        values, ages = np.unique(self.tidy_raw), np.unique(self.ages)
        (low, high), step = values[[0, -1]].tolist(), step_between(values)
        rows = TableRows(low, high, step)  # every possible score, or if they are many round ones
        if high - low > _MOST_ROWS * step:
            narrowest = np.diff(np.quantile(self.raw, [0.02, 0.16, 0.5, 0.84, 0.98])).min()
            wanted = min((high - low) / USUAL_ROWS, narrowest / 25)
            rows = TableRows.around(low, high, max(wanted, (high - low) / _MOST_ROWS, step))
        return Outline(
            n_cases=self.raw.size,
            scale=self.scale,
            descend=self.descend,
            has_age=self.has_age,
            age_range=(float(ages[0]), float(ages[-1])),
            raw_range=self.raw_range,
            table_rows=rows,
            score_step=step,
            has_exact_ages=self.age is not None,
            single_ages=tuple(ages.tolist()) if ages.size <= MOST_SINGLE_AGES else (),
        )

    def of_cases(self, cases: Ints) -> Self:
        columns = {name: getattr(self, name) for name in ("raw", "group", "age", "weights", "rows")}
        return replace(self, **{name: c[cases] for name, c in columns.items() if c is not None})

    def refuse(self, is_bad: Bools, fault: str) -> None:
        """Name the first raw score for which `is_bad` holds."""
        if is_bad.any():
            case = is_bad.argmax()
            row = self.persons[self.rows[case]]
            raise DataError(f"The raw score in row {row} is {self.raw[case]:g}, {fault}")


def complete_cases(given: dict[str, Any], weights: Any) -> tuple[dict[str, Floats], Persons, Ints]:
    """The columns as numbers, the labels of all rows, and the rows without a missing value."""
    first_name, first = next(iter(given.items()))
    if np.ndim(first) != 1 or len(first) > MOST_CASES:
        raise DataError(
            f"{first_name} must be one number for each of at most {MOST_CASES:,} persons."
        )
    persons: Persons = first.index if is_series(first) else range(len(first))
    columns = {
        name: person_numbers(values, persons, name)
        for name, values in given.items()
        if values is not None
    }
    for name, column in columns.items():
        if np.isnan(column).all():
            raise DataError(f"{name} holds no numbers.")
        if np.isinf(column).any():
            row = persons[np.isinf(column).argmax()]
            raise DataError(f"{name} is infinite in row {row}. Correct it, or set it to NaN.")
    rows = np.flatnonzero(~np.isnan(list(columns.values())).any(axis=0))
    if weights is not None:
        columns["weights"] = person_weights(weights, persons, "weights")
    return columns, persons, rows


def check_groups(group: Floats) -> None:
    labels, sizes = np.unique(group, return_counts=True)
    if sizes.min() < FEWEST_IN_GROUP:
        raise DataError(
            f"Group {labels[sizes.argmin()]:g} has {sizes.min()}, too few to rank; each needs "
            f"{FEWEST_IN_GROUP} cases, in practice 100. Merge groups. Exact ages belong in age=."
        )


def norm_sample(
    raw: Any, group: Any, age: Any, weights: Any, scale: Any, descend: bool, real: Codes
) -> NormSample:
    check_option("descend", descend, (False, True))
    columns, persons, rows = complete_cases({"raw": raw, "group": group, "age": age}, weights)
    notes = []
    if rows.size < len(persons):
        absent = listing(persons[row] for row in np.setdiff1d(np.arange(len(persons)), rows))
        notes.append(f"Left out, because the score, group or age is missing: rows {absent}.")
    if weights is not None:
        rows = rows[columns["weights"][rows] > 0]
    kept = {name: column[rows] for name, column in columns.items()}
    if rows.size < FEWEST_IN_GROUP:
        raise DataError(f"{rows.size} complete cases are too few for norms. Aim for hundreds.")
    if np.ptp(kept["raw"]) == 0:
        raise DataError(f"Every raw score is {kept['raw'][0]:g}, so there is nothing to norm.")
    for name, what in (("raw", "raw scores"), ("group", "groups"), ("age", "ages")):
        if name in kept:
            notes += check_strays(kept[name], what, declared(real, "real"))
    if weights is not None and (fault := unevenness(kept["weights"], rows, persons, "cases")):
        notes.append(f"The weights are {fault}")
    for note in notes:
        warn(note, DataWarning)
    return NormSample(
        raw=kept["raw"],
        group=kept.get("group"),
        age=kept.get("age"),
        weights=kept.get("weights"),
        scale=Scale.of(scale),
        descend=bool(descend),
        notes=tuple(notes),
        persons=persons,
        rows=rows,
    )
