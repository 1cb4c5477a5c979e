"""The parameter table, which is the model: every option and constraint just edits it."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyirt.data.tables import is_frame
from pyirt.errors import ModelError, listing
from pyirt.items.family import Family, ItemBank, is_slope, numbered
from pyirt.mml.histogram import Histogram
from pyirt.mml.regression import Regression
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

LATENT, BETA = "GROUP", "BETA"
SMALLEST_VARIANCE = 1e-4  # as in mirt
SAME_VALUE = 1e-9
BLANK_ROW: dict[str, Any] = {
    "value": 0.0,
    "free": True,
    "lower": -np.inf,
    "upper": np.inf,
    "tie": 0,
}
BLANK_ROW |= {"prior": "none", "prior_1": np.nan, "prior_2": np.nan}
EDITABLE = tuple(BLANK_ROW)
_PRIORS = {False: ("none", "norm", "lnorm"), True: ("none", "norm", "expbeta")}  # by is_probability

Label = tuple[Hashable, Hashable, str]  # group, item, name


def latent_names(n_factors: int) -> tuple[str, ...]:
    """The means, then the lower triangle of the covariance matrix by columns."""
    pairs = itertools.combinations_with_replacement(range(1, n_factors + 1), 2)
    return *numbered("MEAN_", 1, n_factors), *(f"COV_{row}{column}" for column, row in pairs)


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """For each group, a row for each parameter of each item, then the latent moments.

    The coefficients of a regression come last.
    Rows with the same positive `tie` are one parameter. A *slot* is one item in one group.
    """

    groups: tuple[Hashable, ...]
    items: tuple[Hashable, ...]
    families: tuple[Family, ...]
    bank: ItemBank  # of all slots
    item_rows: Ints  # (slots, parameters), -1 where a family has fewer
    latent_rows: Ints  # (groups, moments)
    value: Floats
    free: Bools
    lower: Floats
    upper: Floats
    tie: Ints
    prior: NDArray[np.object_]
    prior_1: Floats
    prior_2: Floats
    inestimable: Sequence[int] = ()  # rows of items or categories that a group never saw
    unseen: Bools | None = None  # (slots, categories): answers that those rows leave unscorable
    regression: Regression | None = None
    histogram: Histogram | None = None  # in place of the normal distribution
    factors: tuple[str, ...] = ("F1",)
    is_exploratory: bool = False  # whether any rotation of the factors would do as well

    @property
    def n_factors(self) -> int:
        return len(self.factors)

    @property
    def slope_rows(self) -> Ints:
        """(slots, factors)"""
        return self.item_rows[:, : self.n_factors]

    @property
    def mean_rows(self) -> Ints:
        """(groups, factors)"""
        return self.latent_rows[:, : self.n_factors]

    @cached_property
    def cov_rows(self) -> Ints:
        """(groups, factors, factors)"""
        rows = np.empty((len(self.groups), self.n_factors, self.n_factors), np.int64)
        first, second = np.triu_indices(self.n_factors)
        rows[:, first, second] = rows[:, second, first] = self.latent_rows[:, self.n_factors :]
        return rows

    @property
    def variance_rows(self) -> Ints:
        """(groups, factors)"""
        if self.n_factors == 1:  # small fits ask often
            return self.latent_rows[:, 1:]
        return np.diagonal(self.cov_rows, axis1=1, axis2=2)

    @property
    def slopes_by_logits(self) -> Floats:
        """For each row, how its value changes with mirt's, which for a probability is the logit."""
        return np.where(self.is_probability[:-1], self.value * (1 - self.value), 1.0)

    @property
    def is_open(self) -> Bools:
        """For each row, whether it is or may become other than 0."""
        return np.asarray(self.free | (self.value != 0))

    @property
    def is_unconstrained(self) -> Bools:
        """For each row, whether it is free, untied and unbounded."""
        return np.asarray(self.free & (self.tie == 0) & np.isinf(self.lower) & np.isinf(self.upper))

    def require_one_factor(self, what: str, remedy: str = "Fit each scale on its own.") -> None:
        if self.n_factors > 1:
            raise ModelError(
                f"{what} is for models with one factor, and this has {self.n_factors}. {remedy}"
            )

    @property
    def beta_rows(self) -> Ints:
        return np.arange(self.latent_rows[-1, -1] + 1, self.value.size)

    @cached_property
    def is_location(self) -> Bools:
        """For each row and the padding row, whether it moves with the origin of the scale."""
        flags = np.zeros(self.value.size + 1, bool)
        for family, slots in self.bank.batches.items():
            columns = [n for n, name in enumerate(family.names) if name[0] in "db"]
            flags[self.item_rows[slots][:, columns]] = True
        return flags

    def with_histogram(self, histogram: Histogram, compat: bool) -> "ParameterTable":
        """It alone sets the mean and variance. The latent rows report them, but not in mirt."""
        value, free, tie = self.value.copy(), self.free.copy(), self.tie.copy()
        rows = self.latent_rows[0]
        value[rows], free[rows], tie[rows] = (0, 1) if compat else histogram.moments, False, 0
        return replace(self, value=value, free=free, tie=tie, histogram=histogram)

    def with_regression(self, regression: Regression) -> "ParameterTable":
        columns: dict[str, Any] = {
            name: np.append(getattr(self, name), [cell] * len(regression.terms))
            for name, cell in BLANK_ROW.items()
        }
        return replace(self, regression=regression, **columns)

    @cached_property
    def is_probability(self) -> Bools:
        """For each row, and a last False for the padding row."""
        flags = np.zeros(self.value.size + 1, bool)
        for family, slots in self.bank.batches.items():
            for name in family.probabilities:
                flags[self.item_rows[slots, family.names.index(name)]] = True
        return flags

    @property
    def known_values(self) -> Floats:
        """`value`, with NaN where it is not estimable."""
        values = self.value.copy()
        values[list(self.inestimable)] = np.nan
        return values

    @property
    def inestimable_items(self) -> list[Hashable]:
        """Those with a parameter that is not estimable in some group."""
        return list(dict.fromkeys(self.labels[row][1] for row in self.inestimable))

    def slots_of(self, group: int) -> slice:
        return slice(group * len(self.items), (group + 1) * len(self.items))

    @cached_property
    def labels(self) -> list[Label]:
        in_group = [
            (item, name)
            for item, family in zip(self.items, self.families, strict=True)
            for name in family.names
        ] + [(LATENT, name) for name in latent_names(self.n_factors)]
        if self.regression:
            in_group += [(BETA, f"F1_{term}") for term in self.regression.terms]
        return [(group, item, name) for group in self.groups for item, name in in_group]

    def describe(self, rows: Any) -> str:
        """Name some rows in a message."""
        described = (
            f"{name} of {item}" + (f" in group {group}" if len(self.groups) > 1 else "")
            for group, item, name in (self.labels[row] for row in rows)
        )
        return listing(described)

    def with_values(self, value: Floats) -> "ParameterTable":
        return replace(self, value=value)

    def all_fixed(self) -> "ParameterTable":
        return replace(self, free=np.zeros_like(self.free), tie=np.zeros_like(self.tie))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.labels, columns=["group", "item", "name"])
        columns = {column: getattr(self, column).copy() for column in EDITABLE}
        if self.unseen is not None:
            # An item that was seen at all keeps its limits, so that the table gives this model.
            sizes = [family.n_categories for family in self.families] * len(self.groups)
            rows = self.item_rows[self.unseen.sum(axis=1) == sizes]
            columns["value"][rows[np.isin(rows, self.inestimable)]] = np.nan
            columns["estimable"] = ~np.isin(np.arange(self.value.size), self.inestimable)
        return frame.assign(**columns)

    def edited(self, edits: "pd.DataFrame", ignored: Sequence[Hashable]) -> "ParameterTable":
        """Apply the rows and columns of a table like `to_frame()`. Empty cells change nothing."""
        edits = edits[~edits["item"].isin(list(ignored))]
        if "group" not in edits.columns:
            edits = edits.merge(self.to_frame()[["group"]].drop_duplicates(), how="cross")
        rows = self._rows_of(list(zip(edits["group"], edits["item"], edits["name"], strict=True)))
        columns: dict[str, Any] = {}
        for column in set(EDITABLE).intersection(edits.columns):
            given, columns[column] = edits[column].notna().to_numpy(), getattr(self, column).copy()
            try:
                cells = edits[column][given].to_numpy(object if column == "prior" else float)
            except (TypeError, ValueError):
                raise ModelError(f"Column {column!r} of pars must not hold text.") from None
            columns[column][rows[given]] = cells
        if "estimable" in edits.columns:
            is_limit = (
                edits["estimable"].isin([False]) & ~edits.reindex(columns=["value"])["value"].isna()
            )
            columns["inestimable"] = tuple(rows[is_limit.to_numpy()].tolist())
        table = replace(self, **columns).checked()
        table._check_it_keeps(self)
        return table

    def checked(self) -> "ParameterTable":
        self._check()
        self._check_priors()
        return self

    def _rows_of(self, labels: list[Label]) -> Ints:
        row_of = {label: row for row, label in enumerate(self.labels)}
        rows = []
        for label in labels:
            if label not in row_of:
                raise ModelError(
                    f"pars has a row for {label[2]!r} of item {label[1]!r} in group {label[0]!r}, "
                    "which is repeated or not in this model. An item's parameters follow from its "
                    "itemtype and from the categories that these data show."
                )
            rows.append(row_of.pop(label))
        return np.array(rows, np.int64)

    def _check(self) -> None:
        variances = self.variance_rows
        bad = ~np.isfinite(self.value) | ~(self.lower <= self.upper)
        bad |= ~self.free & ((self.value < self.lower) | (self.value > self.upper))
        bad |= self.is_probability[:-1] & ((self.lower < 0) | (self.upper > 1))
        for family, slots in self.bank.batches.items():
            rows = self.item_rows[slots, : len(family.names)]
            ties = self.tie[rows]
            # Tied neighbours may be equal: the category between them was never chosen.
            slack = np.cumsum((np.diff(ties, prepend=0) == 0) & (ties > 0), axis=1)
            bad[rows[family.is_disordered(self.value[rows] - 1e-9 * slack)]] = True
        bad[variances] |= (self.value[variances] <= 0) | (self.lower[variances] <= 0)
        if bad.any():
            raise ModelError(
                f"The model is impossible at {self.describe(np.flatnonzero(bad))}. Values must be "
                "finite, fixed ones within their bounds, a graded item's intercepts falling, g and "
                "u from 0 to 1, and a variance and its bound positive."
            )
        if self.n_factors > 1:
            self._check_covariances()
        if self.tie.any():
            self._check_ties()

    def _check_covariances(self) -> None:
        for rows in self.cov_rows:
            if np.linalg.eigvalsh(self.value[rows])[0] <= 0:
                given = np.unique(rows[np.tril(self.value[rows], -1) != 0])
                raise ModelError(
                    f"No factors can have these covariances: {self.describe(given)}. Make them "
                    "smaller, so that the matrix is positive definite."
                )

    def _check_ties(self) -> None:
        is_variance = np.isin(np.arange(self.value.size), self.variance_rows)
        tie_of = np.unique(np.append(self.tie.clip(0), 0), return_inverse=True)[1][:-1]
        lowest, highest = np.full((2, tie_of.max() + 1), [[-np.inf], [np.inf]])
        np.maximum.at(lowest, tie_of, self.lower)
        np.minimum.at(highest, tie_of, self.upper)
        cannot = ~self.free | (np.arange(self.value.size) > self.latent_rows[-1, -1])
        mixed = np.bincount(tie_of, is_variance) * np.bincount(tie_of, ~is_variance)
        reasons = {
            ": their bounds do not overlap.": lowest > highest,
            ". Tied parameters must all be free, a variance can be tied only to variances, and a "
            "regression coefficient to nothing.": np.bincount(tie_of, cannot) + mixed > 0,
        }
        for reason, is_bad in reasons.items():
            if is_bad[1:].any():
                rows = np.flatnonzero(tie_of == 1 + is_bad[1:].argmax())
                raise ModelError(f"Cannot tie {self.describe(rows)}{reason}")

    def _check_it_keeps(self, before: "ParameterTable") -> None:
        """A table from another fit must not quietly undo `itemtype` or `invariance`."""
        slopes = self.slope_rows
        undone = slopes[self.free[slopes] & ~before.free[slopes]].tolist()
        _, firsts, tie_of = np.unique(before.tie, return_index=True, return_inverse=True)
        parted = (self.tie != self.tie[firsts[tie_of]]) | (self.tie <= 0)
        is_undone = np.bincount(tie_of, parted) * np.bincount(tie_of, self.free) > 0
        undone += np.flatnonzero(is_undone[tie_of] & (before.tie > 0)).tolist()
        if undone:
            raise ModelError(
                f"pars frees or unties {self.describe(undone)}, against the other arguments. "
                "Change those, or for start values pass only the columns item, name and value."
            )

    def _check_priors(self) -> None:
        unnamed = np.flatnonzero((self.prior == "none") & ~np.isnan(self.prior_1))
        if unnamed.size:
            raise ModelError(
                f"{self.describe(unnamed)} has prior_1 but no prior. Name one, or clear prior_1."
            )
        of_items = np.zeros(self.value.size + 1, bool)
        of_items[self.item_rows] = True
        for row in np.flatnonzero(self.prior != "none"):
            name, first, second = self.prior[row], self.prior_1[row], self.prior_2[row]
            valid = _PRIORS[bool(self.is_probability[row])] if of_items[row] else ("none",)
            if name not in valid:
                raise ModelError(
                    f"{self.describe([row])} cannot have the prior {name!r}. "
                    f"Use one of {listing(valid)}."
                )
            if not (math.isfinite(first) and 0 < second < math.inf) or (
                name == "expbeta" and first <= 0
            ):
                raise ModelError(
                    f"The prior of {self.describe([row])} needs prior_1 and prior_2: a mean and a "
                    "positive SD, or for 'expbeta' two positive shapes."
                )


def rows_apart(value: Floats, tie: Ints) -> Ints:
    """The rows that differ from the first of their tie."""
    _, firsts, tie_of = np.unique(tie, return_index=True, return_inverse=True)
    return np.flatnonzero((tie > 0) & (np.abs(value - value[firsts[tie_of]]) > SAME_VALUE))


def given_items(pars: "pd.DataFrame", items: Sequence[Hashable], evaluated: bool) -> Bools:
    """The items whose every row in `pars` is fixed, or is only to be `evaluated`."""
    if not is_frame(pars) or not {"item", "name"} <= set(pars.columns):
        raise ModelError(
            "pars must be a DataFrame with the columns 'item' and 'name', like fit.parameters."
        )
    if unknown := set(pars.columns) - {"group", "item", "name", "se", "estimable", *EDITABLE}:
        raise ModelError(
            f"pars has the unknown columns {listing(sorted(unknown, key=str))}. "
            f"The ones to edit are {listing(EDITABLE)}."
        )
    rows = pars.reindex(columns=["item", "name", "value", "free"])
    settled = rows["value"].notna() & (evaluated | rows["free"].isin([False]))
    given = set(rows["item"][settled & ~rows["name"].map(is_slope)]) - set(rows["item"][~settled])
    return np.array([item in given for item in items])
