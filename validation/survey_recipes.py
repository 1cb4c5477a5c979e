"""Reproducible studies of schools and of countries. As in `recipes`, a name rebuilds its study."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import RandomState

from validation.recipes import describe
from validation.studies import MixedStudy, ScalingStudy

FORMULAS = (
    "y ~ x + (1 | school)",
    "y ~ x + u + (1 + x | school)",
    "y ~ x * u + kind + (x | school)",
    "y ~ x + w + (1 + x || school)",
    "y ~ 0 + kind + x + (0 + x | school)",
    "y ~ x + w + (1 + x + w | school)",
)
WEIGHTS = (None, "precision", "two levels", "conditional", "pupils only")


@dataclass(frozen=True)
class SchoolRecipe:
    """Schools of up to `size` pupils. The residual SD is 1."""

    schools: int
    size: int
    formula: int = 0
    intercept_sd: float = 0.6
    slope_sd: float = 0.4
    correlation: float = 0.0
    unit: float = 1.0
    weights: str | None = None
    reml: bool = True
    seed: int = 0

    def study(self) -> MixedStudy:
        random = RandomState(self.seed)
        sizes = random.randint(self.size // 2, self.size + 1, self.schools)
        sizes[0] = 1
        school = np.repeat(np.arange(self.schools), sizes)
        x, w, errors = random.normal(size=(3, school.size))
        first, second, third, u, upper = random.normal(size=(5, self.schools))[:, school]
        second = self.correlation * first + (1 - self.correlation**2) ** 0.5 * second
        y = 5 + 0.4 * u + self.intercept_sd * first + (0.5 + self.slope_sd * second) * x
        y += 0.3 * third * w + errors
        kind, lower = random.choice(list("abc"), school.size), random.uniform(0.5, 1.5, school.size)
        columns = {"y": self.unit * y, "x": x, "w": w, "u": u, "kind": kind, "school": school}
        upper = 10 * np.exp(0.4 * upper)
        by_kind: dict[str | None, dict[str, Any]] = {
            None: {"reml": self.reml},
            "precision": {"reml": self.reml, "weights": lower * upper / 10},
            "two levels": {"survey_weights": (lower * upper, upper)},
            "conditional": {
                "survey_weights": (3 * lower, upper),
                "c_weights": True,
                "scale_weights": "size",
            },
            "pupils only": {"survey_weights": lower * upper},
        }
        return MixedStudy(
            f"{describe(self)}.study()",
            FORMULAS[self.formula],
            pd.DataFrame(columns),
            by_kind[self.weights],
        )


@dataclass(frozen=True)
class CountryRecipe:
    """Partial credit items of 3 and 4 categories, whose log slopes have the SD `spread`."""

    countries: int
    pupils: int  # in each
    items: int = 4
    spread: float = 0.2
    missing: float = 0.0
    weighted: bool = False
    free: str | None = None  # "items", "means" or "both moments"
    seed: int = 0

    def study(self) -> ScalingStudy:
        random, n = RandomState(self.seed), self.countries * self.pupils
        country, columns = random.permutation(n) % self.countries, {}
        theta = random.normal(size=n) + random.normal(0, 0.2, self.countries)[country]
        for item in range(self.items):
            slopes = 1.1 * random.lognormal(0, self.spread, self.countries)[country]
            thresholds = np.linspace(-1, 1, 2 + item % 2) + random.uniform(-0.4, 0.4)
            logits = np.cumsum(slopes * (theta - np.append(0, thresholds)[:, None]), axis=0)
            codes = (logits + random.gumbel(size=logits.shape)).argmax(axis=0)
            columns[f"item {item}"] = np.where(
                random.random_sample(n) < self.missing, np.nan, codes
            )
        by_kind: dict[str | None, dict[str, Any]] = {
            None: {},
            "items": {"free_items": ["item 1"]},
            "means": {"free_means": True},
            "both moments": {"free_means": True, "free_var": True},
        }
        weights = random.lognormal(0, 0.3, n) if self.weighted else None
        options = {"total": self.pupils / 2} | (by_kind[self.free] if self.countries > 1 else {})
        return ScalingStudy(
            f"{describe(self)}.study()", pd.DataFrame(columns), country, weights, options
        )
