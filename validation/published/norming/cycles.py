"""One cycle: draw a scale and a sample, norm it by each method, and compare with the truth."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

import pyirt
from pyirt.numerics.arrays import Floats
from validation.published.norming.populations import (
    OTHERS,
    YOUNGEST,
    Population,
    Truth,
    papers_scale,
)

LIMITS = 20.0, 80.0
MEASURES = ("RMSE", "MSD", "PEV_Norm", "REL_Norm", "REL_Total", "Missings", "terms", "skew")
_LEAST_SHARE = 1e-12

Method = Callable[[pyirt.Backend, Floats, Floats, int | None], pyirt.Norms]


class Cell(NamedTuple):
    """`population` is the curve of the paper's items, or one of `OTHERS`."""

    population: str
    items: int
    difficulty: int
    n: int


def _half_years(ages: Floats) -> Floats:
    return np.asarray((np.floor(2 * ages) + 0.5) / 2)


def _conventional(
    months: int, backend: pyirt.Backend, raw: Floats, ages: Floats, _: int | None
) -> pyirt.Norms:
    return backend.conventional_norms(raw, age=ages, width=months / 12, start=YOUNGEST)


METHODS: dict[str, Method] = {
    "SPCN": lambda b, raw, ages, _: b.cnorm(raw, _half_years(ages), ages, selection="paper"),
    **{f"CN{months}": partial(_conventional, months) for months in (1, 3, 6, 12)},
    "cnorm": lambda b, raw, ages, _: b.cnorm(raw, _half_years(ages), ages),
    "betabinomial": lambda b, raw, ages, n: b.cnorm_betabinomial(raw, age=ages, n=n),
    "shash": lambda b, raw, ages, _: b.cnorm_shash(raw, age=ages),
    "fit_norms": lambda _, raw, ages, n: pyirt.fit_norms(raw, ages, n),
}


def drawn(cell: Cell, seed: int, repetition: int) -> tuple[Population, Floats, Floats]:
    """The population, raw scores and ages, which depend on nothing but the arguments."""
    random = np.random.default_rng(
        [seed, repetition, cell.items, cell.difficulty + 1, cell.n, *cell.population.encode()]
    )
    if cell.population in OTHERS:
        population = OTHERS[cell.population](random)
    else:
        population = papers_scale(cell.items, cell.difficulty, cell.population, random)
    return population, *population.sample(cell.n, random)


def scored(norms: pyirt.Norms, truth: Truth) -> Floats:
    """NaN where there is no norm, or nobody."""
    is_given = (truth.shares > _LEAST_SHARE) & (truth.raw <= norms.possible[1])
    scores = np.where(truth.raw > norms.possible[1], LIMITS[1], np.nan)
    scores[is_given] = norms.predict_norm(
        truth.raw[is_given], truth.ages[is_given], *LIMITS, extrapolate=True
    )
    return scores


def _explained(scores: Floats, shares: Floats, moments: Floats) -> float:
    """The squared correlation with θ_Age."""
    mean, square = moments.sum(axis=1)
    centred = scores - shares @ scores
    return float((moments[0] @ centred) ** 2 / (shares @ centred**2) / (square - mean**2))


def measures(scores: Floats, truth: Truth) -> list[float]:
    """Over the persons who get a norm."""
    has_norm = np.isfinite(scores)
    covered = truth.shares[has_norm].sum()
    shares, moments = truth.shares[has_norm] / covered, truth.moments[:, has_norm] / covered
    ideal = truth.norms.clip(*LIMITS)
    errors = scores[has_norm] - ideal[has_norm]
    total = _explained(scores[has_norm], shares, moments)
    best = _explained(ideal.ravel(), truth.shares.ravel(), truth.moments.reshape(2, -1))
    return [
        float(np.sqrt(shares @ errors**2)),
        float(shares @ errors),
        best - total,
        total / best,
        total,
        max(1 - covered, 0.0),
    ]


def cycle(
    cell: Cell, seed: int, repetition: int, methods: Sequence[str], backend: pyirt.Backend = pyirt
) -> list[list[float]]:
    """(methods, measures), with NaN where a method refuses the data."""
    population, raw, ages = drawn(cell, seed, repetition)
    truth, rows = population.truth(), []
    skew = float(np.mean((raw - raw.mean()) ** 3) / raw.std() ** 3)
    for method in methods:
        try:
            with warnings.catch_warnings(action="ignore"):
                norms = METHODS[method](backend, raw, ages, population.max_score)
                found = measures(scored(norms, truth), truth)
            rows.append([*found, len(getattr(norms, "terms", ())) or np.nan, skew])
        except pyirt.PyirtError:
            rows.append([np.nan] * (len(MEASURES) - 1) + [skew])
    return rows
