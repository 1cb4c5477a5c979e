"""A call to `cnorm_betabinomial` or `cnorm_shash` after checking."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyirt.errors import DataError, ModelError, check_count
from pyirt.norming.ages import steady_degree
from pyirt.norming.parametric.families import BetaBinomial, Family, SinhArcsinh
from pyirt.norming.parametric.model import Polynomials
from pyirt.norming.sample import NormSample, SampleOptions, norm_sample

HIGHEST_DEGREE = 8
MOST_ITEMS = 10_000


class BetaBinomialOptions(SampleOptions, total=False):
    compat: bool
    n: int | None
    alpha: int
    beta: int


class ShashOptions(SampleOptions, total=False):
    compat: bool
    mu_degree: int
    sigma_degree: int
    epsilon_degree: int
    delta_degree: int | None
    delta: float


@dataclass(frozen=True, eq=False)
class ParametricProblem(Polynomials):
    sample: NormSample


def _problem(
    sample: NormSample, family: Family, degrees: dict[str, int], compat: bool
) -> ParametricProblem:
    for name, degree in degrees.items():
        check_count(name, degree, 0, HIGHEST_DEGREE)
    asked, ages = max(degrees.values()), sample.ages
    highest = min(asked, np.unique(ages).size - 1) if compat else steady_degree(ages, asked)
    if highest < asked and sample.has_age:
        note = f"The ages are few or have wide gaps, so no degree is above {highest}."
        sample = replace(sample, notes=(*sample.notes, note))
    capped = tuple(int(min(degree, highest)) for degree in degrees.values())
    return ParametricProblem(
        family, capped, float(ages.mean()), float(ages.std(ddof=1)) or 1.0, sample
    )


def specify_betabinomial(
    score: Any,
    age: Any,
    *,
    n: int | None = None,
    alpha: int = 3,
    beta: int = 3,
    weights: Any = None,
    scale: str | tuple[float, float] = "T",
    descend: bool = False,
    real: Any = (),
    compat: bool = False,
) -> ParametricProblem:
    sample = norm_sample(score, None, age, weights, scale, descend, real)
    raw = sample.raw
    sample.refuse(
        (raw < 0) | (raw != np.round(raw)), "but this model is for counts. Use fit_norms."
    )
    if n is None:
        if (n := int(raw.max())) > MOST_ITEMS:
            raise DataError(
                f"Raw scores reach {n:,}, past the {MOST_ITEMS:,} of this model. Use fit_norms."
            )
        note = f"The highest score seen, {n}, is taken for the highest possible. Give it as n=."
        sample = replace(sample, notes=(*sample.notes, note))
    check_count("n", n, 2, MOST_ITEMS)
    sample.refuse(raw > n, f"above n={n}. Correct one of them.")
    return _problem(sample, BetaBinomial(int(n)), {"alpha": alpha, "beta": beta}, compat)


def specify_shash(
    score: Any,
    age: Any,
    *,
    mu_degree: int = 3,
    sigma_degree: int = 2,
    epsilon_degree: int = 2,
    delta_degree: int | None = 1,
    delta: float = 1.0,
    weights: Any = None,
    scale: str | tuple[float, float] = "T",
    descend: bool = False,
    real: Any = (),
    compat: bool = False,
) -> ParametricProblem:
    if not (isinstance(delta, int | float) and 0 < delta < np.inf):
        raise ModelError(f"delta={delta!r} must be a positive number.")
    degrees = {
        "mu_degree": mu_degree,
        "sigma_degree": sigma_degree,
        "epsilon_degree": epsilon_degree,
    }
    if delta_degree is not None:
        if delta != 1:
            raise ModelError("To fix delta, also pass delta_degree=None.")
        degrees["delta_degree"] = delta_degree
    family = SinhArcsinh(float(delta) if delta_degree is None else None)
    return _problem(
        norm_sample(score, None, age, weights, scale, descend, real), family, degrees, compat
    )
