"""A call to `cnorm` after checking."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyirt.data.missing import Codes
from pyirt.errors import DataError, ModelError, check_option
from pyirt.norming.ages import group_means
from pyirt.norming.ranks import RANK_CONSTANTS, check_width
from pyirt.norming.sample import NormSample, SampleOptions, check_groups, norm_sample
from pyirt.numerics.arrays import Floats

HIGHEST_DEGREE = 5
_DEGREES = {"cnorm": (5, 3), "paper": (4, 4)}


class TaylorOptions(SampleOptions, total=False):
    width: float | None
    method: int
    k: int | None
    t: int | None
    terms: int | None
    predictors: Sequence[str] | None
    r2: float | None
    extensive: bool
    selection: str
    compat: bool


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
class TaylorProblem:
    sample: NormSample
    grouped_ages: Floats | None  # what the groups were made of, if none were given
    width: float | None
    method: int
    k: int
    t: int  # 0 without ages
    terms: int | None
    predictors: tuple[str, ...] | None
    r2: float | None
    extensive: bool
    selection: str
    compat: bool


def _degrees(k: int | None, t: int | None, selection: str) -> tuple[int, int]:
    """As in cNORM, giving one degree sets both."""
    for name, degree in (("k", k), ("t", t)):
        if degree is not None:
            check_option(name, degree, range(1, HIGHEST_DEGREE + 1))
    return int(k or t or _DEGREES[selection][0]), int(t or k or _DEGREES[selection][1])


def _in_order(predictors: Sequence[str], names: dict[str, tuple[int, int]]) -> tuple[str, ...]:
    if isinstance(predictors, str) or not len(predictors):
        raise ModelError("predictors is a list of terms such as ['L1', 'A1'].")
    for name in predictors:
        check_option("predictors", name, names)
    if not any(names[name][0] for name in predictors):
        raise ModelError("predictors needs a term in the norm score, such as 'L1'.")
    return tuple(name for name in names if name in list(predictors))


def specify(
    raw: Any,
    group: Any = None,
    age: Any = None,
    *,
    width: float | None = None,
    weights: Any = None,
    scale: str | tuple[float, float] = "T",
    method: int = 4,
    descend: bool = False,
    k: int | None = None,
    t: int | None = None,
    terms: int | None = None,
    predictors: Sequence[str] | None = None,
    r2: float | None = None,
    extensive: bool = True,
    selection: str = "cnorm",
    real: Codes = (),
    compat: bool = False,
) -> TaylorProblem:
    check_option("method", method, RANK_CONSTANTS)
    check_option("extensive", extensive, (False, True))
    check_option("selection", selection, _DEGREES)
    check_width(width)
    if width is not None and age is None:
        raise ModelError("width is that of a window of exact ages, so give them as age=.")
    rules = {"terms": terms, "predictors": predictors, "r2": r2}
    given = [name for name, rule in rules.items() if rule is not None]
    if len(given := given + ["selection"] * (selection == "paper")) > 1:
        raise ModelError(f"{' and '.join(given)} each choose the terms. Give one of them.")
    if r2 is not None and not (isinstance(r2, float) and 0 < r2 < 1):
        raise ModelError(f"r2={r2!r} must lie between 0 and 1, such as 0.99.")
    k, t = _degrees(k, t, selection)
    names = term_powers(k, t := t * (group is not None or age is not None))
    if terms is not None:
        check_option("terms", terms, range(1, len(names) + 1))
    predictors = None if predictors is None else _in_order(predictors, names)

    sample, grouped_ages = norm_sample(raw, group, age, weights, scale, descend, real), None
    if sample.age is not None and sample.group is None and width is None:
        grouped_ages = sample.age
        sample = replace(sample, group=group_means(sample.age), age=None if compat else sample.age)
    ranked_by = sample.group if width is None else sample.age
    if ranked_by is not None and np.ptp(ranked_by) == 0:
        raise DataError(
            "Continuous norms need two or more age groups, and these data have one. For norms "
            "without ages, leave out group and age."
        )
    if sample.group is not None and width is None:
        check_groups(sample.group)
    return TaylorProblem(
        sample=sample,
        grouped_ages=grouped_ages,
        width=None if width is None else float(width),
        method=int(method),
        k=k,
        t=t,
        terms=None if terms is None else int(terms),
        predictors=predictors,
        r2=r2,
        extensive=bool(extensive and t),  # without ages, cNORM takes the plain best subsets
        selection=selection,
        compat=compat,
    )
