"""A simulation of the study of measurement invariance in PIRLS and TIMSS 2011's home resources."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import pyirt
from pyirt.errors import check_count, check_option
from pyirt.numerics.arrays import Floats
from pyirt.numerics.seeds import generator

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Invented thresholds, for items with the study's numbers of categories.
THRESHOLDS = {
    "books": (-1.3, -0.4, 0.7, 1.1),
    "child_books": (-1.0, -0.3, 0.6, 1.2),
    "supports": (-1.2, 0.2),
    "education": (-1.6, -1.0, 0.3, 0.5),
    "occupation": (-1.1, -0.2, 0.3),
}
ITEMS, VALUES = list(THRESHOLDS), [f"pv{n}" for n in range(1, 6)]
_ITEM_SLOPES = np.array([1.3, 1.1, 0.6, 0.8, 0.7])


class Design(NamedTuple):
    """`scaling` is the true one. Answers are missing at random, more often at low achievement."""

    scaling: int = 4
    countries: int = 37
    pupils: int = 166_709
    school_size: int = 27
    missing: float = 0.08
    spread: float = 0.5  # the SD of log slopes between countries, under scalings 2 and 4
    alike: bool = False  # whether all countries have the same mean and effect


def _slopes(design: Design, random: np.random.Generator) -> Floats:
    by_item = _ITEM_SLOPES if design.scaling > 2 else np.full(len(ITEMS), 0.9)
    shape = design.countries, len(ITEMS) if design.scaling == 4 else 1
    return np.asarray(
        by_item * random.lognormal(0, design.spread * (design.scaling % 2 == 0), shape)
    )


def simulated(design: Design, seed: Any) -> pd.DataFrame:
    """Achievement is 500 + 25·θ within schools + 40·θ between + 8·sex, plus errors."""
    check_option("scaling", design.scaling, (1, 2, 3, 4))
    check_count("countries", design.countries, 2, 200)
    check_count("pupils", design.pupils, 10 * design.school_size * design.countries, 2_000_000)
    random, n = generator(seed), design.pupils
    country = np.arange(n) * design.countries // n
    place = np.arange(n) - np.searchsorted(country, country)
    school = np.cumsum(place % design.school_size == 0) - 1

    def by_school(sd: float) -> Floats:
        return np.asarray(random.normal(0, sd, school[-1] + 1)[school])

    between, within, sex = (
        by_school(0.5),
        random.normal(0, 0.75**0.5, n),
        random.integers(2, size=n),
    )
    levels = random.normal((500, 25), (0, 0) if design.alike else (40, 8), (design.countries, 2))[
        country
    ].T
    effects = by_school(25) + (levels[1] + by_school(7)) * within
    table = {"country": country + 1, "school": school, "sex": sex}
    weights = np.exp(by_school(0.3) + random.normal(0, 0.1, n))
    # Plausible values share what the test revealed of a pupil's error, and draw the rest.
    errors = random.normal(0, 55, n) + random.normal(0, 22, (len(VALUES), n))
    values = levels[0] + effects + 40 * between + 8 * sex + errors
    chances = 2 * design.missing * expit((levels[0] - values.mean(axis=0)) / 70)
    items = {}
    for (name, thresholds), slopes in zip(
        THRESHOLDS.items(), _slopes(design, random).T, strict=True
    ):
        steps = slopes[country] * (between + within - np.array(thresholds)[:, None])
        shares = softmax(np.cumsum(np.pad(steps, ((1, 0), (0, 0))), axis=0), axis=0)
        codes = (random.random(n) > np.cumsum(shares, axis=0)[:-1]).sum(axis=0)
        items[name] = np.where(random.random(n) < chances, np.nan, codes)
    return pd.DataFrame(
        {**table, "weight": weights, **items, **dict(zip(VALUES, values, strict=True))}
    )


def analysed(
    sample: pd.DataFrame, seed: Any = 0, executor: "Executor | None" = None, **options: Any
) -> pyirt.Sensitivity:
    columns = (
        sample[ITEMS],
        sample["country"],
        sample["school"],
        sample[options.pop("values", VALUES)],
    )
    options |= {"covariates": sample[["sex"]], "survey_weights": sample["weight"]}
    return pyirt.scaling_sensitivity(*columns, seed=seed, executor=executor, **options)


def summary(found: pyirt.Sensitivity) -> "pd.Series[float]":
    """The figures that echo the paper's findings."""
    bic, across_groups = found.fit_table["BIC"], found.variances("groups")["variance"]
    movement = found.variances("scalings")["variance"].groupby("term", sort=False).mean()
    slopes = found.slope_variances()["variance"]
    return pd.Series(
        {
            "Scaling with the least BIC": bic.idxmin(),
            **{
                f"BIC less the least, scaling {name}": value
                for name, value in (bic - bic.min()).items()
            },
            "Variance of slopes across countries": slopes["groups", "all"],
            "Variance of slopes across items": slopes["items", "all"],
            **{
                f"Variance of index across countries, scaling {s}": across_groups[s, "index"]
                for s in (1, 4)
            },
            **{f"Mean variance across scalings, {term}": value for term, value in movement.items()},
            "Share of p < 0.05, published fixed effects test": (
                found.fixed_tests()["p"] < 0.05
            ).mean(),
            "Share of p < 0.05, published test of G": (
                found.cov_tests()["p"].dropna() < 0.05
            ).mean(),
        }
    )
