"""Simulated studies, each fixed by a few numbers, so that a failing one can be shrunk and rerun.

They draw from numpy's legacy generator, whose streams never change: recorded answers depend on it.
"""

import warnings
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pyirt.items.cumulative import GradedRatingScale
from pyirt.mml.specification import specify
from pyirt.mml.table import ParameterTable
from pyirt.norming.taylor.problem import term_powers
from pyirt.numerics.arrays import Floats
from validation.studies import MirtStudy, NormStudy, RakingStudy, RaschStudy

Random = np.random.RandomState
INVARIANCE = {
    "": [],
    "metric": ["slopes", "free_var"],
    "scalar": ["slopes", "intercepts", "free_means", "free_var"],
    "anchors": ["item 0", "item 2", "item 3", "free_means", "free_var"],
}
EXTRAS = ("regression", "histogram", "design", "fixed items", "lnorm", "expbeta")
_MIXED = ("2PL", "graded", "gpcm", "nominal", "graded")


def describe(recipe: Any) -> str:
    """The call that makes this recipe, without the arguments left at their defaults."""
    values = {each.name: (getattr(recipe, each.name), each.default) for each in fields(recipe)}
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


def _priors(data: pd.DataFrame, itemtype: str, extra: str) -> pd.DataFrame:
    """Without priors, asymptotes end on their bounds, which mirt's logits never reach."""
    priors = {"a1": ("norm", 1.2, 1.0), "d": ("norm", 0.0, 3.0), "g": ("norm", -1.4, 0.5)}
    if itemtype == "4PL":
        priors["u"] = "norm", 2.5, 0.5
    if extra == "lnorm":
        priors["a1"] = "lnorm", 0.2, 0.5
    if extra == "expbeta":
        priors["g"] = "expbeta", 5.0, 17.0
    rows = [(item, name, *priors[name]) for item in data for name in priors]
    return pd.DataFrame(rows, columns=["item", "name", "prior", "prior_1", "prior_2"])


def _extra_options(extra: str, data: pd.DataFrame, random: Random) -> dict[str, Any]:
    n = len(data)
    if extra == "regression":
        people = pd.DataFrame({"kind": np.array(list("abc"))[np.arange(n) % 3]})
        # Related to ability, though only weakly to any one item.
        level = data.mean(axis=1).rank(pct=True).fillna(0.5)
        return {
            "covdata": people.assign(x=level + random.standard_normal(n)),
            "formula": "~ x + kind",
        }
    if extra == "design":
        return {"strata": np.arange(n) % 3, "cluster": random.randint(0, 8, n)}
    return {"dentype": "empiricalhist"} if extra == "histogram" else {}


def _fixed_items(data: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    """The last two items at their start values, with a free mean and variance."""
    with warnings.catch_warnings(action="ignore"):
        frame = specify(data, 1, **options).table.to_frame()
    is_latent, is_fixed = frame["item"] == "GROUP", frame["item"].isin(data.columns[-2:])
    return frame.assign(free=is_latent)[is_latent | is_fixed]


def moved_at_random(table: ParameterTable, random: Random) -> pd.DataFrame:
    """The start values, moved in ways that keep ties and the order of thresholds."""
    frame = table.to_frame()
    kind, draws = frame["name"].str[0], random.standard_normal((3, len(frame)))
    leaders = frame.index.to_series().groupby(frame["item"].to_numpy()).transform("first")
    is_slope = frame["name"].str.fullmatch("a[0-9]+")
    moved = frame["value"].mask(is_slope, np.exp(0.6 * draws[0]))
    if not any(isinstance(family, GradedRatingScale) for family in table.families):
        moved = moved.mask(is_slope & (draws[1] < -1), -moved)
    moved = moved.mask(frame["name"].str.startswith("ak"), moved + 0.5 * draws[0])
    moved = moved.mask(kind.isin(["d", "b", "c", "M", "F"]), moved + draws[2][leaders])
    moved = moved.mask(
        kind.isin(["g", "u"]), moved + 0.02 * np.tanh(draws[0]) * moved * (1 - moved)
    )
    is_variance = frame.index.isin(table.variance_rows.ravel())
    small = np.tanh(draws[0]) * 0.4 / table.n_factors  # keeps the matrix positive definite
    variances = np.exp(0.7 * draws[0]).clip(0.4 * (table.n_factors > 1))
    moved = moved.mask(kind == "C", np.where(is_variance, variances, small))
    moved = moved.mask(frame["tie"] > 0, moved.groupby(frame["tie"]).transform("first"))
    return frame.assign(value=moved.where(frame["free"], frame["value"]))


@dataclass(frozen=True)
class ItemRecipe:
    """Responses to items with up to `categories` categories, from `groups` that differ in ability.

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
    categories: int = 2
    groups: int = 1
    guessing: float = 0.0
    seed: int = 0
    slipping: float = field(default=0.0, kw_only=True)

    def _sums(self, theta: Floats, slopes: Floats, random: Random) -> Floats:
        return np.outer(theta, slopes)

    def draw(self) -> tuple[pd.DataFrame, Floats | None, Random]:
        random, shape = Random(self.seed), (self.persons, self.items)
        slopes = self.slope * np.exp(self.slope_spread * random.uniform(-1, 1, self.items))
        slopes[: self.reversed_items] *= -1
        theta = _abilities(self.persons, self.skew, random)
        person, item = np.indices(shape)
        group = person[:, 0] % self.groups
        theta = theta * (1 + 0.15 * group) + 0.4 * group * (-1) ** group
        logits = (
            self._sums(theta, slopes, random)
            + self.easiness
            + random.uniform(-1.5, 1.5, self.items)
        )
        cuts = 1.1 * (np.arange(self.categories - 1) - (self.categories - 2) / 2)
        chances = self.guessing + (1 - self.slipping - self.guessing) * expit(
            logits[..., None] - cuts
        )
        codes = (random.random_sample(shape)[..., None] < chances).sum(axis=2).astype(float)
        codes += self.first_code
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
        weights = _weights(self.weights, self.persons, random)
        if self.categories > 2 or self.groups > 1:
            # A few rows make sure that each group shows each category.
            planted = slice(self.groups * self.categories)
            varies = np.nanmax(codes, axis=0) > self.first_code if self.missing == "empty" else True
            codes[planted] = self.first_code + varies * (person[planted, :1] // self.groups)
            if weights is not None:
                weights[planted] = 1
        return pd.DataFrame(codes).add_prefix("item "), weights, random

    def for_mirt(
        self, itemtype: str, fitted: bool = True, invariance: str = "", extra: str = ""
    ) -> MirtStudy:
        """If not `fitted`, the model is evaluated at parameters drawn at random.

        `itemtype` may be "mixed". `invariance` is a key of `INVARIANCE`, and `extra`, for one
        group, one of `EXTRAS`.
        """
        data, weights, random = self.draw()
        options: dict[str, Any] = {"itemtype": itemtype}
        options["freq_weights" if self.weights == "counts" else "survey_weights"] = weights
        if itemtype == "mixed":
            options["itemtype"] = [_MIXED[item % len(_MIXED)] for item in range(data.shape[1])]
            data.iloc[:, :: len(_MIXED)] = data.iloc[:, :: len(_MIXED)].clip(
                upper=self.first_code + 1
            )
        if self.groups > 1:
            options["group"] = np.arange(self.persons) % self.groups
            options["invariance"] = INVARIANCE[invariance]
        options |= _extra_options(extra, data, random)
        if not fitted:
            with warnings.catch_warnings(action="ignore"):
                table = specify(data, 1, **options, max_iter=0).table
            options |= {"pars": moved_at_random(table, random), "max_iter": 0}
        elif itemtype in ("3PL", "4PL"):
            options["pars"] = _priors(data, itemtype, extra)
        elif extra == "fixed items":
            options["pars"] = _fixed_items(data, options)
        arguments = f"{itemtype!r}, {fitted}" + (f", {invariance!r}" if invariance else "")
        arguments += f", extra={extra!r}" if extra else ""
        return MirtStudy(f"{describe(self)}.for_mirt({arguments})", data, options)

    def for_rasch(self, split: str | int, model: str = "Rasch") -> RaschStudy:
        """`split` is a rule of `andersen_test`, or a number of random groups."""
        data, weights, random = self.draw()
        groups = split if isinstance(split, str) else random.randint(0, split, self.persons)
        arguments = repr(split) + (f", {model!r}" if model != "Rasch" else "")
        return RaschStudy(f"{describe(self)}.for_rasch({arguments})", data, weights, groups, model)


_RULES: dict[str, dict[str, Any]] = {
    "largest": {},
    "r2": {"r2": 0.985},
    "best subsets": {"extensive": False},
    "paper": {"selection": "paper"},
}


@dataclass(frozen=True)
class NormRecipe:
    """Sum scores on a test of growing ability. Fewer `items` mean more ties.

    `ranks` is "groups", "window", "automatic" or "no ages", and `rule` is "largest", "r2", "best
    subsets" or "paper". With `fixed_terms`, that many terms are drawn at random in its place.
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
    ranks: str = "groups"
    rule: str = "largest"
    seed: int = 0

    def _taylor_options(self, random: Random) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in ("k", "t", "terms")}
        options |= _RULES[self.rule] | ({"width": 1.0} if self.ranks == "window" else {})
        if self.fixed_terms:
            others = list(term_powers(self.k, self.t * (self.ranks != "no ages")))[1:]
            drawn = random.permutation(others)[: self.fixed_terms - 1].tolist()
            options |= {"predictors": ["L1", *drawn], "terms": None}
        return options

    def study(self, method: str = "cnorm") -> NormStudy:
        random, n = Random(self.seed), self.groups * self.per_group
        group = self.youngest + random.permutation(n) % self.groups
        age = np.round(group + random.uniform(-0.5, 0.5, n), 3)
        maturity = np.sqrt((age - self.youngest + 0.5) / self.groups) - 0.65
        theta = self.growth * maturity + _abilities(n, self.skew, random) + self.easiness
        chances = expit(theta[:, None] - np.linspace(-2.5, 2.5, self.items))
        solved = (random.random_sample(chances.shape) < chances).sum(axis=1)
        raw = self.items - solved if self.descend else solved
        name = f"{describe(self)}.study({'' if method == 'cnorm' else repr(method)})"
        options: dict[str, Any] = {
            "scale": self.scale,
            "weights": _weights(self.weights, n, random),
        }
        if method in ("betabinomial", "shash"):
            options |= (
                {"alpha": self.t, "n": self.items}
                if method == "betabinomial"
                else {"mu_degree": self.t}
            )
            if method == "shash" and self.k < 4:
                options |= {"delta_degree": None, "delta": self.k / 2.5, "epsilon_degree": 1}
            return NormStudy(name, raw, age if self.exact_ages else group, options, method)
        has_ages = self.ranks in ("window", "automatic") or (
            self.exact_ages and self.ranks == "groups"
        )
        options |= {
            "descend": self.descend,
            "method": self.method,
            "age": age if has_ages else None,
        }
        has_groups = self.ranks == "groups"
        if method != "conventional":
            options |= self._taylor_options(random)
        elif has_ages:
            options, has_groups = options | {"width": 1.0, "start": -0.5005}, False
        return NormStudy(name, raw, group if has_groups else None, options, method)


@dataclass(frozen=True)
class RakingRecipe:
    """Related variables with these numbers of `levels`, in a sample that is off by `bias`."""

    persons: int
    levels: tuple[int, ...]
    bias: float = 0.3
    seed: int = 0

    def study(self) -> RakingStudy:
        random, data, margins = Random(self.seed), {}, []
        shared = random.normal(size=self.persons)
        for number, levels in enumerate(self.levels):
            ranks = np.argsort(np.argsort(0.5 * shared + random.normal(size=self.persons)))
            data[f"variable {number}"] = [f"level {n}" for n in ranks * levels // self.persons]
            shares = np.exp(random.uniform(-self.bias, self.bias, levels))
            margins += [
                (f"variable {number}", f"level {n}", s) for n, s in enumerate(shares / shares.sum())
            ]
        return RakingStudy(f"{describe(self)}.study()", data, margins)
