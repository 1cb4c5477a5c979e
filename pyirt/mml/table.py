"""The parameter table, which is the model: every option and constraint just edits it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.tables import is_frame
from pyirt.errors import ModelError, listing
from pyirt.items import ITEM_TYPES
from pyirt.items.family import Family, ItemBank
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

LATENT = "GROUP"
LATENT_NAMES = ("MEAN_1", "COV_11")
SMALLEST_VARIANCE = 1e-4  # as in mirt
_EDITABLE = ("value", "free", "lower", "upper", "tie")

Label = tuple[Hashable, Hashable, str]  # group, item, name


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """For each group, a row for each parameter of each item, then the latent mean and variance.

    Rows with the same positive `tie` are one parameter. A *slot* is one item in one group.
    """

    groups: tuple[Hashable, ...]
    items: tuple[Hashable, ...]
    families: tuple[Family, ...]
    bank: ItemBank  # of all slots
    item_rows: Ints  # (slots, parameters), -1 where a family has fewer
    latent_rows: Ints  # (groups, 2)
    value: Floats
    free: Bools
    lower: Floats
    upper: Floats
    tie: Ints

    @cached_property
    def labels(self) -> list[Label]:
        in_group = [
            (item, name)
            for item, family in zip(self.items, self.families, strict=True)
            for name in family.names
        ] + [(LATENT, name) for name in LATENT_NAMES]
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

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.labels, columns=["group", "item", "name"])
        return frame.assign(**{column: getattr(self, column).copy() for column in _EDITABLE})

    def edited(self, edits: "pd.DataFrame", ignored: Sequence[Hashable]) -> "ParameterTable":
        """Apply the rows and columns of a table like `to_frame()`. Empty cells change nothing."""
        edits = edits[~edits["item"].isin(list(ignored))]
        if "group" not in edits.columns:
            edits = edits.merge(self.to_frame()[["group"]].drop_duplicates(), how="cross")
        rows = self._rows_of(list(zip(edits["group"], edits["item"], edits["name"], strict=True)))
        columns: dict[str, Any] = {}
        for column in set(_EDITABLE).intersection(edits.columns):
            try:
                cells = edits[column].to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError):
                raise ModelError(f"Column {column!r} of pars must not hold text.") from None
            columns[column] = getattr(self, column).copy()
            columns[column][rows[~np.isnan(cells)]] = cells[~np.isnan(cells)]
        table = replace(self, **columns)
        table._check()
        return table

    def _rows_of(self, labels: list[Label]) -> Ints:
        row_of = {label: row for row, label in enumerate(self.labels)}
        rows = []
        for label in labels:
            if label not in row_of:
                raise ModelError(
                    f"pars has a row for {label[2]!r} of item {label[1]!r} in group {label[0]!r}, "
                    "which is repeated or not in this model. See fit.parameters for its rows."
                )
            rows.append(row_of.pop(label))
        return np.array(rows, np.int64)

    def _check(self) -> None:
        variances = self.latent_rows[:, 1]
        bad = ~np.isfinite(self.value) | (self.lower > self.upper)
        bad |= ~self.free & ((self.value < self.lower) | (self.value > self.upper))
        bad[variances] |= (self.value[variances] <= 0) | (self.lower[variances] <= 0)
        if bad.any():
            raise ModelError(
                f"pars is impossible at {self.describe(np.flatnonzero(bad))}. Values must be "
                "finite, fixed ones within their bounds, and a variance and its bound positive."
            )
        for tie in np.unique(self.tie[self.tie > 0]):
            rows = np.flatnonzero(self.tie == tie)
            if not self.free[rows].all() or 0 < np.isin(rows, variances).sum() < rows.size:
                raise ModelError(
                    f"Cannot tie {self.describe(rows)}. Tied parameters must all be free, and a "
                    "variance can be tied only to variances."
                )


def given_items(pars: "pd.DataFrame", items: Sequence[Hashable], evaluated: bool) -> Bools:
    """The items whose every row in `pars` is fixed, or is only to be `evaluated`."""
    if not is_frame(pars) or not {"item", "name"} <= set(pars.columns):
        raise ModelError(
            "pars must be a DataFrame with the columns 'item' and 'name', like fit.parameters."
        )
    if unknown := set(pars.columns) - {"group", "item", "name", "se", *_EDITABLE}:
        raise ModelError(
            f"pars has the unknown columns {listing(sorted(unknown, key=str))}. "
            f"The ones to edit are {listing(_EDITABLE)}."
        )
    rows = pars.reindex(columns=["item", "name", "value", "free"])
    settled = rows["value"].notna() & (evaluated | rows["free"].isin([False]))
    given = set(rows["item"][settled & (rows["name"] != "a1")]) - set(rows["item"][~settled])
    return np.array([item in given for item in items])


def default_table(
    groups: tuple[Hashable, ...],
    items: tuple[Hashable, ...],
    itemtypes: Sequence[str],
    tally: Floats,
) -> ParameterTable:
    """mirt's default model, at start values from the (items, categories) tally."""
    kinds = list(zip(itemtypes, np.count_nonzero(tally, axis=1).tolist(), strict=True))
    family_of = {kind: ITEM_TYPES[kind[0]].family(kind[1]) for kind in set(kinds)}
    families = tuple(family_of[kind] for kind in kinds)
    bank = ItemBank(families * len(groups))

    starts = np.zeros((bank.n_items, bank.n_parameters))
    exists = np.zeros(starts.shape, bool)
    shares = tally / tally.sum(axis=1, keepdims=True)
    for family, slots in bank.batches.items():
        observed = shares[slots % len(items), : family.n_categories]
        starts[slots, : len(family.names)] = family.start(observed, 1.0)
        exists[slots, : len(family.names)] = True

    per_group = int(exists[: len(items)].sum()) + len(LATENT_NAMES)
    rows = np.arange(per_group * len(groups)).reshape(len(groups), per_group)
    item_rows, latent_rows = np.full(starts.shape, -1), rows[:, -2:]
    item_rows[exists] = rows[:, :-2].ravel()

    value, free = np.zeros(rows.size), np.ones(rows.size, bool)
    lower, upper = np.full(rows.size, -np.inf), np.full(rows.size, np.inf)
    value[item_rows[exists]] = starts[exists]
    value[latent_rows[:, 1]], lower[latent_rows[:, 1]] = 1.0, SMALLEST_VARIANCE
    unit_slopes = [ITEM_TYPES[itemtype].unit_slope for itemtype in itemtypes]
    free[item_rows[unit_slopes * len(groups), 0]] = False
    free[latent_rows] = False, all(unit_slopes)
    tie = np.zeros(rows.size, np.int64)
    return ParameterTable(
        groups, items, families, bank, item_rows, latent_rows, value, free, lower, upper, tie
    )
