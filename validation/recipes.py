"""Simulated studies, each fixed by a few numbers, so that a failing one can be shrunk and rerun.

They draw from numpy's legacy generator, whose streams never change: recorded answers depend on it.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pyirt.mml.table import LATENT
from pyirt.norming.problem import term_powers
from pyirt.numerics.arrays import Floats
from validation.studies import MirtStudy, NormStudy, RaschStudy

Random = np.random.RandomState


def _describe(recipe: Any) -> str:
    """The call that makes this recipe, without the arguments left at their defaults."""
    values = {field.name: (getattr(recipe, field.name), field.default) for field in fields(recipe)}
    given = (f"{name}={value!r}" for name, (value, default) in values.items() if value != default)
    return f"{type(recipe).__name__}({', '.join(given)})"


def _weights(kind: str | None, n: int, random: Random) -> Floats | None:
    if kind == "counts":
        return random.randint(0, 4, n).astype(float)
    return None if kind is None else np.round(random.lognormal(0, 0.5, n), 3)


def _abilities(n: int, skew: float, random: Random) -> Floats:
    """Standardised, from a log-normal shape that tends to the normal as `skew` tends to 0."""
    z = random.standard_normal(n)
    if not skew:
        return z
    spread = np.sqrt(np.expm1(skew**2) * np.exp(skew**2))
    return np.asarray(np.sign(skew) * (np.exp(skew * z) - np.exp(skew**2 / 2)) / spread)


@dataclass(frozen=True)
class ItemRecipe:
    """Responses to binary items.

    `missing` is None, "random", "booklets" (three overlapping forms), "not reached" (by the less
    able, mostly) or "empty" (blank rows and a constant item). `weights` is None, "counts" or
    "survey".
    """

    persons: int
    items: int
    slope: float = 1.2
    slope_spread: float = 0.0
    easiness: float = 0.0
    skew: float = 0.0
    reversed_items: int = 0
    missing: str | None = None
    weights: str | None = None
    first_code: int = 0
    seed: int = 0

    def _draw(self) -> tuple[pd.DataFrame, Floats | None, Random]:
        random, shape = Random(self.seed), (self.persons, self.items)
        slopes = self.slope * np.exp(self.slope_spread * random.uniform(-1, 1, self.items))
        slopes[: self.reversed_items] *= -1
        theta = _abilities(self.persons, self.skew, random)
        logits = np.outer(theta, slopes) + self.easiness + random.uniform(-1.5, 1.5, self.items)
        codes = (random.random_sample(shape) < expit(logits)) + float(self.first_code)
        person, item = np.indices(shape)
        if self.missing == "random":
            codes[random.random_sample(shape) < 0.15] = np.nan
        elif self.missing == "booklets":
            codes[(item % 4 == person % 3)] = np.nan
        elif self.missing == "not reached":
            reach = 0.6 + 0.6 * expit(theta + random.standard_normal(self.persons))
            codes[item >= self.items * reach[:, None]] = np.nan
        elif self.missing == "empty":
            codes = np.insert(codes, 1, self.first_code, axis=1)
            codes[::25] = np.nan
        frame = pd.DataFrame(codes).add_prefix("item ")
        return frame, _weights(self.weights, self.persons, random), random

    def for_mirt(self, itemtype: str, fitted: bool = True) -> MirtStudy:
        """If not `fitted`, the model is evaluated at parameters drawn at random."""
        data, weights, random = self._draw()
        options: dict[str, Any] = {"itemtype": itemtype}
        options["freq_weights" if self.weights == "counts" else "survey_weights"] = weights
        if not fitted:
            rows = [(item, "d", random.normal(0, 2)) for item in data]
            rows += [(item, "a1", random.normal(1, 1.2)) for item in data if itemtype == "2PL"]
            rows += [(LATENT, "COV_11", random.lognormal(0, 0.7))]
            options |= {
                "pars": pd.DataFrame(rows, columns=["item", "name", "value"]),
                "max_iter": 0,
            }
        return MirtStudy(f"{_describe(self)}.for_mirt({itemtype!r}, {fitted})", data, options)

    def for_rasch(self, split: str | int) -> RaschStudy:
        """`split` is a rule of `andersen_test`, or a number of random groups."""
        data, weights, random = self._draw()
        groups = split if isinstance(split, str) else random.randint(0, split, self.persons)
        return RaschStudy(f"{_describe(self)}.for_rasch({split!r})", data, weights, groups)


@dataclass(frozen=True)
class NormRecipe:
    """Sum scores on a test of growing ability. Fewer `items` mean more ties.

    With `fixed_terms`, that many terms are drawn at random in place of the selection.
    """

    groups: int
    per_group: int
    items: int
    youngest: float = 2.0
    growth: float = 2.0
    easiness: float = 0.0
    skew: float = 0.0
    exact_ages: bool = False
    weights: str | None = None
    descend: bool = False
    scale: str = "T"
    method: int = 4
    k: int = 5
    t: int = 3
    terms: int | None = None
    fixed_terms: int = 0
    seed: int = 0

    def study(self) -> NormStudy:
        random, n = Random(self.seed), self.groups * self.per_group
        group = self.youngest + random.permutation(n) % self.groups
        age = np.round(group + random.uniform(-0.5, 0.5, n), 3)
        maturity = np.sqrt((age - self.youngest + 0.5) / self.groups) - 0.65
        theta = self.growth * maturity + _abilities(n, self.skew, random) + self.easiness
        chances = expit(theta[:, None] - np.linspace(-2.5, 2.5, self.items))
        solved = (random.random_sample(chances.shape) < chances).sum(axis=1)
        options: dict[str, Any] = {
            name: getattr(self, name) for name in ("descend", "scale", "method", "k", "t", "terms")
        }
        options["age"] = age if self.exact_ages else None
        options["weights"] = _weights(self.weights, n, random)
        if self.fixed_terms:
            others = list(term_powers(self.k, self.t))[1:]
            drawn = random.permutation(others)[: self.fixed_terms - 1].tolist()
            options |= {"predictors": ["L1", *drawn], "terms": None}
        raw = self.items - solved if self.descend else solved
        return NormStudy(f"{_describe(self)}.study()", raw, group, options)
