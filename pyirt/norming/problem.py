"""A call to `cnorm` after checking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyirt.data.responses import Codes, declared
from pyirt.data.tables import Persons, is_series
from pyirt.data.variables import person_numbers, person_weights
from pyirt.errors import DataError, DataWarning, ModelError, check_option, listing, warn
from pyirt.norming.ranks import RANK_CONSTANTS
from pyirt.norming.scale import Scale
from pyirt.numerics.arrays import Floats

HIGHEST_DEGREE = 5
FEWEST_IN_GROUP = 10
MOST_CASES = 10_000_000


def term_name(norm_power: int, age_power: int) -> str:
    return f"L{norm_power}" * bool(norm_power) + f"A{age_power}" * bool(age_power)


def term_powers(k: int, t: int) -> dict[str, tuple[int, int]]:
    """The terms up to L^k A^t, with cNORM's names and in its order."""
    norms, ages = range(1, k + 1), range(1, t + 1)
    powers = (
        [(i, 0) for i in norms] + [(0, j) for j in ages] + [(i, j) for j in ages for i in norms]
    )
    return {term_name(*pair): pair for pair in powers}


@dataclass(frozen=True, eq=False)
class NormProblem:
    """The arrays hold the complete cases."""

    raw: Floats
    group: Floats
    age: Floats | None
    weights: Floats | None
    scale: Scale
    method: int
    descend: bool
    k: int
    t: int
    terms: int | None
    predictors: tuple[str, ...] | None
    compat: bool
    notes: tuple[str, ...]

    @property
    def ages(self) -> Floats:
        """The explanatory variable."""
        return self.group if self.age is None else self.age


def _degrees(k: int | None, t: int | None) -> tuple[int, int]:
    """As in cNORM, giving one degree sets both."""
    for name, degree in (("k", k), ("t", t)):
        if degree is not None:
            check_option(name, degree, range(1, HIGHEST_DEGREE + 1))
    return int(k or t or 5), int(t or k or 3)


def _complete_cases(
    raw: Any, group: Any, age: Any, weights: Any
) -> tuple[dict[str, Floats], list[str]]:
    if np.ndim(raw) != 1 or len(raw) > MOST_CASES:
        raise DataError(f"raw must be one score for each of at most {MOST_CASES:,} persons.")
    persons: Persons = raw.index if is_series(raw) else range(len(raw))
    given = {"raw": raw, "group": group, "age": age}
    columns = {
        name: person_numbers(values, persons, name)
        for name, values in given.items()
        if values is not None
    }
    for name, column in columns.items():
        if np.isinf(column).any():
            row = persons[np.isinf(column).argmax()]
            raise DataError(f"{name} is infinite in row {row}. Correct it, or set it to NaN.")
    kept = ~np.isnan(list(columns.values())).any(axis=0)
    notes = []
    if not kept.all():
        rows = listing(persons[row] for row in np.flatnonzero(~kept))
        notes.append(f"Left out, because the score, group or age is missing: rows {rows}.")
    if weights is not None:
        columns["weights"] = person_weights(weights, persons, "weights")
        kept &= columns["weights"] > 0
    return {name: column[kept] for name, column in columns.items()}, notes


def _check_groups(raw: Floats, group: Floats) -> None:
    labels, sizes = np.unique(group, return_counts=True)
    if labels.size < 2:
        raise DataError("Continuous norms need two or more age groups, and group has fewer.")
    if sizes.min() < FEWEST_IN_GROUP:
        raise DataError(
            f"Group {labels[sizes.argmin()]:g} has {sizes.min()} cases, too few to rank; each "
            f"needs {FEWEST_IN_GROUP}, in practice 100. Merge groups. Exact ages belong in age=."
        )
    if raw.min() == raw.max():
        raise DataError(f"Every raw score is {raw[0]:g}, so there is nothing to norm.")


def _refuse_strays(raw: Floats, real: tuple[float, ...]) -> None:
    """A few scores beyond a gap wider than all the others span, or negative among counts."""
    values, counts = np.unique(raw, return_counts=True)
    low, high = np.searchsorted(np.cumsum(counts), np.array([0.05, 0.95]) * raw.size)
    while high + 1 < values.size and values[high + 1] - values[high] <= max(
        values[high] - values[0], 2
    ):
        high += 1
    while low and values[low] - values[low - 1] <= max(values[high] - values[low], 2):
        low -= 1
    is_stray = (values < values[low]) | (values > values[high])
    if (values == np.round(values)).all() and values[0] < 0 <= values[-1]:
        is_stray |= (values < 0) & (values[values < 0].max() < -2) & (np.mean(raw < 0) < 0.25)
    if strays := sorted(set(values[is_stray].tolist()).difference(real)):
        shown = ", ".join(f"{value:g}" for value in strays[:8])
        raise DataError(
            f"The raw scores {shown} lie far from the rest, like codes for missing. Set them to "
            f"NaN, or declare them with real=[{shown}]; on the command line, --missing or --real."
        )


def specify(
    raw: Any,
    group: Any,
    age: Any,
    *,
    weights: Any,
    scale: str | tuple[float, float],
    method: int,
    descend: bool,
    k: int | None,
    t: int | None,
    terms: int | None,
    predictors: Sequence[str] | None,
    real: Codes,
    compat: bool,
) -> NormProblem:
    check_option("descend", descend, (False, True))
    check_option("method", method, RANK_CONSTANTS)
    k, t = _degrees(k, t)
    names = term_powers(k, t)
    if terms is not None:
        check_option("terms", terms, range(1, len(names) + 1))
    if predictors is not None:
        if terms is not None or isinstance(predictors, str) or not len(predictors):
            raise ModelError(
                "predictors is a list of terms such as ['L1', 'A1'], in place of terms."
            )
        for name in predictors:
            check_option("predictors", name, names)
        predictors = tuple(name for name in names if name in list(predictors))
        if not any(names[name][0] for name in predictors):
            raise ModelError("predictors needs a term in the norm score, such as 'L1'.")
    if group is None:
        raise ModelError("cnorm ranks scores within age groups: pass each person's as group=.")
    columns, notes = _complete_cases(raw, group, age, weights)
    _check_groups(columns["raw"], columns["group"])
    _refuse_strays(columns["raw"], declared(real, "real"))
    for note in notes:
        warn(note, DataWarning)
    return NormProblem(
        raw=columns["raw"],
        group=columns["group"],
        age=columns.get("age"),
        weights=columns.get("weights"),
        scale=Scale.of(scale),
        method=int(method),
        descend=bool(descend),
        k=k,
        t=t,
        terms=None if terms is None else int(terms),
        predictors=predictors,
        compat=compat,
        notes=tuple(notes),
    )
