"""Items and categories that a group never saw: marked as not estimable, and kept from drifting."""

from dataclasses import replace

import numpy as np

from pyirt.errors import ModelError
from pyirt.items.family import Limit
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints

_NEXT_TO_NONE = 1e-15  # the share of an unseen category
_SLOPE = 1.0


def _is_settled(limit: Limit | None, own: dict[str, int], locations: Ints, tie: Ints) -> bool:
    """Whether the model already keeps these parameters from drifting."""
    if limit is None or not set(locations) & set(own.values()):
        return not set(locations) & set(own.values())
    ties = [{tie[own[name]] if name in own else 0 for name in names} for names in limit.merged]
    return not own.keys() & limit.held and all(len(tied) == 1 and 0 not in tied for tied in ties)


def with_known_limits(table: ParameterTable, tally: Floats) -> ParameterTable:
    """Limits that come back through `pars` still make their categories unscorable."""
    if not table.inestimable:
        return table
    sizes = np.array([family.n_categories for family in table.families] * len(table.groups))
    slots = np.count_nonzero(np.isin(table.item_rows, table.inestimable), axis=1) > 0
    unseen = (tally == 0) & (np.arange(tally.shape[1]) < sizes[:, None]) & slots[:, None]
    if (shown := slots & ~unseen.any(axis=1)).any():
        rows = np.intersect1d(table.item_rows[shown], table.inestimable)
        raise ModelError(
            f"pars has only a limit for {table.describe(rows)}, but these data show every "
            "category. Drop that item's rows from pars."
        )
    return replace(table, unseen=unseen)


def without_unseen(table: ParameterTable, tally: Floats) -> ParameterTable:
    """`tally` is (slots, categories). What is fixed, has a prior or is shared needs no answers."""
    seen, families = tally > 0, table.families * len(table.groups)
    complete = seen.sum(axis=1) == [family.n_categories for family in families]
    if complete.all():
        return table
    ties = np.append(table.tie, 0)[table.item_rows]
    borrowed = (ties > 0) & np.isin(ties, ties[complete])
    alone = np.append(table.free & (table.prior == "none"), False)[table.item_rows] & ~borrowed

    value, free, tie = table.value.copy(), table.free.copy(), table.tie.copy()
    lost, unseen = (
        list(table.inestimable),
        np.zeros(seen.shape, bool) if table.unseen is None else table.unseen.copy(),
    )
    for slot in np.flatnonzero(~complete & alone.any(axis=1)):
        family = families[slot]
        counts, rows = (
            tally[slot, : family.n_categories],
            table.item_rows[slot, : len(family.names)],
        )
        own = {name: rows[n] for n, name in enumerate(family.names) if alone[slot, n]}
        locations = rows[table.is_location[rows]]
        limit = (
            family.limit(counts > 0) if np.count_nonzero(counts) > 1 else Limit([*own], [*own], [])
        )
        if counts.any() and _is_settled(limit, own, locations, tie):
            continue
        is_own = set(locations) <= set(own.values()) and not tie[locations].any()
        if limit is None or (counts.any() and not is_own):
            group, item = divmod(int(slot), len(table.items))
            raise ModelError(
                f"Item {table.items[item]!r} is not estimable in group {table.groups[group]!r}, "
                "where nobody with a weight chose one of its categories. Merge that category with "
                "a neighbour, share the item between groups, or fit it as a free gpcm or graded."
            )
        if counts.any():
            shares = np.maximum(counts / counts.sum(), _NEXT_TO_NONE)
            start = family.start(shares[None] / shares.sum(), _SLOPE)[0]
            value[rows] = np.where(alone[slot, : rows.size], start, value[rows])
        held = [own[name] for name in limit.held if name in own]
        free[held], tie[held] = False, 0
        for names in limit.merged:
            together = [own[name] for name in names]
            value[together], tie[together] = value[together[0]], tie.max() + 1
        lost += [int(own[name]) for name in limit.lost if name in own]
        unseen[slot, : counts.size] = counts == 0
    inestimable = tuple(sorted(set(lost)))
    unscorable = unseen if unseen.any() else None
    return replace(
        table, value=value, free=free, tie=tie, inestimable=inestimable, unseen=unscorable
    )
