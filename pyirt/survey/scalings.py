"""One index across groups, scaled with more or less invariance of its slopes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

import pyirt
from pyirt.data.responses import as_responses
from pyirt.data.variables import (
    categorical,
    effective_size,
    person_groups,
    unevenness,
    weights_or_ones,
)
from pyirt.display import Displayed
from pyirt.errors import DataWarning, ModelError, check_option, warn
from pyirt.numerics.arrays import Floats, Ints
from pyirt.survey.codes import require_rising_codes
from pyirt.survey.variances import variance_table

if TYPE_CHECKING:
    from pyirt.models.result import MirtFit

Scaling = int | str
_OFF_BY = 2.0
SLOPES: dict[Scaling, str] = {
    1: "one for all",
    2: "one per group",
    3: "one per item",
    4: "one per group and item",
    "partial": "one per item, and per group for some",
}


class ScalingOptions(TypedDict, total=False):
    total: float | str | None
    free_items: Sequence[Hashable]
    free_means: bool
    free_var: bool
    check_codes: bool
    se: bool
    tol: float | None
    compat: bool


def slope_variances(slopes: Mapping[Scaling, pd.DataFrame], t: float, level: float) -> pd.DataFrame:
    samples: dict[tuple[str, Hashable], pd.Series[Any]] = {("items", "all"): slopes[3].iloc[0]}
    if 4 in slopes:
        samples = {("groups", "all"): slopes[2].iloc[:, 0], **samples}
        samples |= {("items", group): row for group, row in slopes[4].iterrows()}
        samples |= {("groups", item): column for item, column in slopes[4].items()}
    index = pd.MultiIndex.from_tuples(samples, names=["across", "within"])
    variances = pd.Series([values.var() for values in samples.values()], index, float)
    return variance_table(variances, [values.count() - 1 for values in samples.values()], t, level)


@dataclass(frozen=True, eq=False, repr=False)
class Scalings(Displayed):
    """The result of `compare_scalings`. `fits` has a model for each scaling: 1 to 4, "partial"."""

    fits: Mapping[Scaling, "MirtFit"]
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """Each scaling's fit."""
        rows = [
            (SLOPES[name], f.npar, f.loglik, f.aic, f.bic, f.converged)
            for name, f in self.fits.items()
        ]
        index = pd.Index(list(self.fits), name="scaling")
        return pd.DataFrame(rows, index, ["slopes", "npar", "logLik", "AIC", "BIC", "converged"])

    @property
    def best(self) -> Scaling:
        """By BIC."""
        return min(self.fits, key=lambda name: self.fits[name].bic)

    def scores(self, method: str = "MAP") -> pd.DataFrame:
        """A column for each scaling. Its `fits[scaling].fscores` has standard errors too."""
        columns = {name: fit.fscores(method)["F1"] for name, fit in self.fits.items()}
        return pd.DataFrame(columns).rename_axis(columns="scaling")

    def slopes(self, scaling: Scaling = 4) -> pd.DataFrame:
        """Groups by items."""
        check_option("scaling", scaling, self.fits)
        slopes = self.fits[scaling].coef()["a1"]
        return slopes.unstack(sort=False) if slopes.index.nlevels > 1 else slopes.to_frame("all").T

    def slope_variances(self, t: float = 0.01, level: float = 0.95) -> pd.DataFrame:
        """How much the slopes vary, with a χ² test against the variance `t` and an interval."""
        return slope_variances({name: self.slopes(name) for name in self.fits}, t, level)

    def _headline(self) -> list[str]:
        fit = self.fits[1]
        n, groups = fit.problem.sample.persons.size, len(fit.table.groups)
        return [
            f"Scalings of {n:,} persons × {len(fit.table.items)} items"
            f"{f' in {groups} groups' * (groups > 1)}, by {fit.backend}",
            f"BIC prefers scaling {self.best}",
        ]

    def main_table(self) -> pd.DataFrame:
        return self.table


def _ties(scaling: Scaling, n_groups: int, is_free: Any) -> Ints:
    """(groups, items) numbers from 1, equal where the slopes are."""
    groups, items = np.indices((n_groups, is_free.size))
    apart = (1 + groups) * is_free.size + items
    numbers = {
        1: 0 * items,
        2: groups,
        3: items,
        4: apart,
        "partial": np.where(is_free, apart, items),
    }
    return np.asarray(1 + numbers[scaling])


def _equal_totals(
    weights: Floats, group_of: Ints, total: float | str | None
) -> tuple[Floats, list[str]]:
    """The weights, and a note if they count far more or fewer persons than they are worth."""
    if total not in (None, "effective") and not (
        isinstance(total, int | float) and 0 < total < np.inf
    ):
        raise ModelError(f"total={total!r} must be a positive number, 'effective' or None.")
    if total is not None:
        sums = np.bincount(group_of, weights)
        weights = weights / np.where(sums > 0, sums, 1)[group_of]
    worth = effective_size(weights)
    if total is not None:
        weights = weights * (worth / weights.sum() if isinstance(total, str) else total)
    if 1 / _OFF_BY < weights.sum() / worth < _OFF_BY:
        return weights, []
    return weights, [
        f"The weights count {weights.sum():,.0f} persons and the sample is worth {worth:,.0f}, so "
        f"AIC and BIC favour {'large' if weights.sum() > worth else 'small'} models. "
        "total='effective' makes the two equal."
    ]


def scalings_by(
    backend: "pyirt.Backend",
    data: Any,
    group: Any,
    survey_weights: Any,
    *,
    total: float | str | None = 500,
    free_items: Sequence[Hashable] = (),
    free_means: bool = False,
    free_var: bool = False,
    check_codes: bool = True,
    se: bool = False,
    tol: float | None = None,
    compat: bool = False,
) -> Scalings:
    responses = as_responses(data)
    persons, items = responses.persons, list(responses.items)
    free_items = [free_items] if isinstance(free_items, str) else list(free_items)
    for item in free_items:
        check_option("free_items", item, items)
    group_of, labels = person_groups(
        np.zeros(len(persons)) if group is None else group, persons, "group"
    )
    if len(labels) == 1 and (free_items or free_means or free_var):
        raise ModelError("free_items, free_means and free_var need two or more groups.")
    weights = weights_or_ones(survey_weights, persons, "survey_weights")
    if check_codes:
        require_rising_codes(responses.to_frame(), group_of)
    weights, notes = _equal_totals(weights * (responses.answers.counts > 0), group_of, total)
    for number, label in enumerate(labels):
        own = np.flatnonzero((group_of == number) & (weights > 0))
        if fault := unevenness(weights[own], own, persons, "persons"):
            notes.append(f"In group {label}, the weights are {fault}")
            warn(notes[-1], DataWarning)

    options: Any = {"survey_weights": weights, "se": se, "tol": tol, "compat": compat}
    invariance = ["intercepts", *["free_means"] * free_means, *["free_var"] * free_var]
    names: list[Scaling] = (
        [1, 3] if len(labels) == 1 else [1, 2, 3, 4, *["partial"] * bool(free_items)]
    )
    fits, is_free = {}, np.array([item in free_items for item in items])
    for name in names:
        ties = _ties(name, len(labels), is_free)
        # Far above the numbers that tie the thresholds.
        pars = pd.DataFrame(
            {"item": items * len(labels), "name": "a1", "tie": ties.ravel() + 10**6}
        )
        if len(labels) == 1:
            fits[name] = backend.mirt(responses, 1, "gpcmIRT", pars=pars, **options)
        else:
            pars["group"] = pd.Index(labels).repeat(len(items))
            groups = categorical(group_of, labels)
            fits[name] = backend.multiple_group(
                responses, 1, groups, "gpcmIRT", invariance=invariance, pars=pars, **options
            )
    shared = [note for note in fits[1].notes if all(note in fit.notes for fit in fits.values())]
    particular = [
        f"Scaling {name}: {note}"
        for name, fit in fits.items()
        for note in fit.notes
        if note not in shared
    ]
    return Scalings(fits, (*notes, *shared, *particular))


def compare_scalings(
    data: Any, group: Any = None, survey_weights: Any = None, **options: Unpack[ScalingOptions]
) -> Scalings:
    """Fit generalised partial credit models whose thresholds are equal across groups.

    The slope is one for all (scaling 1), one per group (2), one per item (3), or one per group and
    item (4). Without groups there are only 1 and 3.

    Parameters
    ----------
    total
        What the weights sum to in each group: 500. ``"effective"`` counts what the sample is
        worth, which suits AIC and BIC; None keeps the weights.
    free_items
        Adds the scaling "partial": like 3, but these items have a slope per group.
    free_means, free_var
        Estimate them in every group but the first. By default each group is standard normal.
    check_codes
        False accepts an item whose codes do not rise with those of the others.
    data, group, survey_weights, se, tol, compat
        As for `multiple_group`.
    """
    return scalings_by(pyirt, data, group, survey_weights, **options)
