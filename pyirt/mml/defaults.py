"""mirt's default model for given item types, as a parameter table at start values."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pyirt.data.sample import Sample
from pyirt.errors import ModelError
from pyirt.items import ITEM_TYPES
from pyirt.items.compensatory import Compensatory
from pyirt.items.family import Family, ItemBank
from pyirt.mml.table import BLANK_ROW, SMALLEST_VARIANCE, ParameterTable, latent_names
from pyirt.numerics.arrays import Floats, Ints

_MOST_PUSHES, _GAP = 200, 0.5


def _families(
    items: Sequence[Hashable], itemtypes: Sequence[str], tally: Floats, n_factors: int
) -> tuple[Family, ...]:
    kinds = list(zip(itemtypes, np.count_nonzero(tally, axis=1).tolist(), strict=True))
    family_of = {}
    for itemtype, size in dict.fromkeys(kinds):
        if (family := ITEM_TYPES[itemtype].family(size)) is None:
            raise ModelError(
                f"Item {items[kinds.index((itemtype, size))]!r} has {size} different codes, but "
                f"the {itemtype} needs two. Use a type such as 'graded', recode the item, or "
                "declare its missing codes with Responses(data, missing=[...])."
            )
        if n_factors > 1 and "c" in family.names:
            raise ModelError(
                f"The {itemtype} has thresholds on one scale, so it takes one factor. Use "
                f"{'graded' if itemtype == 'grsm' else 'gpcm'!r}."
            )
        family_of[itemtype, size] = (
            family if n_factors == 1 else Compensatory(size, family, n_factors)
        )
    return tuple(family_of[kind] for kind in kinds)


def _blank_table(
    groups: tuple[Hashable, ...],
    items: tuple[Hashable, ...],
    families: tuple[Family, ...],
    factors: tuple[str, ...],
) -> ParameterTable:
    n_moments = len(latent_names(len(factors)))
    bank = ItemBank(families * len(groups))
    exists = np.zeros((bank.n_items, bank.n_parameters), bool)
    for family, slots in bank.batches.items():
        exists[slots, : len(family.names)] = True
    per_group = int(exists[: len(items)].sum()) + n_moments
    rows = np.arange(per_group * len(groups)).reshape(len(groups), per_group)
    item_rows = np.full(exists.shape, -1)
    item_rows[exists] = rows[:, :-n_moments].ravel()
    columns: dict[str, Any] = {
        name: np.full(rows.size, cell, object if isinstance(cell, str) else None)
        for name, cell in BLANK_ROW.items()
    }
    return ParameterTable(
        groups,
        items,
        families,
        bank,
        item_rows,
        latent_rows=rows[:, -n_moments:],
        factors=factors,
        **columns,
    )


def _share_thresholds(table: ParameterTable, items: Ints, itemtype: str) -> None:
    """Tie the b of a rating scale within each group, and start each c at its item's offset."""
    n_steps = table.families[items[0]].n_categories - 1
    if any(table.families[item] != table.families[items[0]] for item in items):
        raise ModelError(f"The {itemtype} needs items with the same number of categories.")
    for rows in table.item_rows.reshape(len(table.groups), len(table.items), -1)[:, items]:
        thresholds, offsets = rows[:, 1 : 1 + n_steps], rows[:, 1 + n_steps]
        levels = table.value[thresholds].mean(axis=1)
        table.value[offsets] = (levels - levels[0]) * (-1 if itemtype == "rsm" else 1)
        table.value[thresholds] = table.value[thresholds].mean(axis=0) + levels[0] - levels.mean()
        table.tie[thresholds] = table.tie.max() + 1 + np.arange(n_steps)
        table.free[offsets[0]] = False


def default_table(
    groups: tuple[Hashable, ...],
    items: tuple[Hashable, ...],
    itemtypes: Sequence[str],
    tally: Floats,
    factors: tuple[str, ...] = ("F1",),
) -> ParameterTable:
    """Each group has its own parameters. Start values come from the (items, categories) tally."""
    table = _blank_table(groups, items, _families(items, itemtypes, tally, len(factors)), factors)
    shares, types = tally / tally.sum(axis=1, keepdims=True), np.array(itemtypes)
    distinct = dict.fromkeys(itemtypes)
    for family, slots in table.bank.batches.items():
        rows, of_slots = table.item_rows[slots, : len(family.names)], slots % len(items)
        table.value[rows] = family.start(shares[of_slots, : family.n_categories], 1.0)
        for name in family.probabilities:
            bounded = rows[:, family.names.index(name)]
            table.lower[bounded], table.upper[bounded] = 0.0, 1.0
        for itemtype in distinct:
            for name, value in ITEM_TYPES[itemtype].fixed.items():
                if name in family.names:
                    columns = slice(len(factors)) if name == "a1" else family.names.index(name)
                    fixed = rows[types[of_slots] == itemtype, columns]
                    table.value[fixed], table.free[fixed] = value, False
    for itemtype in distinct:
        if ITEM_TYPES[itemtype].is_rating_scale:
            _share_thresholds(table, np.flatnonzero(types == itemtype), itemtype)

    variances = table.variance_rows
    table.value[variances], table.lower[variances] = 1.0, SMALLEST_VARIANCE
    table.free[table.latent_rows] = False
    table.free[variances] = all("a1" in ITEM_TYPES[name].fixed for name in distinct)
    return table


def with_reversed_steps(
    table: ParameterTable, itemtypes: Sequence[str], sample: Sample
) -> ParameterTable:
    """Start a gpcmIRT item that runs against the rest at a negative slope.

    It could not get there from a positive one: on the way its locations pass through infinity.
    """
    is_reversed = sample.runs_against_the_rest() & (np.array(itemtypes) == "gpcmIRT")
    rows = table.item_rows[np.tile(is_reversed, len(table.groups))]
    value = table.value.copy()
    value[rows[rows >= 0]] *= -1
    return table.with_values(value)


def with_tied_starts(table: ParameterTable) -> ParameterTable:
    """Tied parameters start at one value, which can cross a graded item's other intercepts.

    Those are pushed apart until all fall again.
    """
    if not table.tie.any():
        return table
    _, firsts, tie_of = np.unique(table.tie, return_index=True, return_inverse=True)
    value = np.where(table.tie > 0, table.value[firsts[tie_of]], table.value)
    graded = [
        table.item_rows[slots][:, [family.names.index(name) for name in family.falling]]
        for family, slots in table.bank.batches.items()
        if len(family.falling) > 1
    ]
    if not graded:
        return table
    higher, lower = np.hstack([[rows[:, :-1].ravel(), rows[:, 1:].ravel()] for rows in graded])
    places = np.where(table.tie > 0, firsts[tie_of], np.arange(value.size))
    higher, lower = (
        side[places[higher] != places[lower]] for side in (places[higher], places[lower])
    )
    for _ in range(_MOST_PUSHES):
        if not (crossed := value[higher] <= value[lower]).any():
            return table.with_values(value[places])
        for above, below in zip(higher[crossed], lower[crossed], strict=True):
            push = (value[below] - value[above] + _GAP) / max(table.free[[above, below]].sum(), 1)
            value[[above, below]] += push * np.array([1, -1]) * table.free[[above, below]]
    raise ModelError(
        f"The ties make {table.describe(np.unique(higher[crossed]))} impossible: a graded item's "
        "intercepts must fall. Tie others."
    )
