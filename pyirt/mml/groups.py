"""Invariance keywords and anchor items as edits of the table, and what they identify."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from pyirt.errors import ModelError, listing
from pyirt.items.multinomial import PartialCreditSteps
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools

KEYWORDS = ("slopes", "intercepts", "free_means", "free_var")


def with_invariance(
    table: ParameterTable,
    invariance: Sequence[Hashable],
    left_out: Sequence[Hashable],
    n_specific: int,
) -> ParameterTable:
    """As in mirt, "intercepts" ties all but slopes and asymptotes; an item's name ties it all.

    Also as in mirt, the specific factors of `bfactor` keep their means and variances.
    """
    known = {*KEYWORDS, *table.items, *left_out}
    if unknown := [word for word in invariance if word not in known]:
        raise ModelError(
            f"invariance has {listing(unknown)}, which is neither an item nor one of "
            f"{listing(KEYWORDS)}."
        )
    n_groups, n_items, words = len(table.groups), len(table.items), set(invariance)
    rows = table.item_rows.reshape(n_groups, n_items, -1)
    shared = np.zeros(rows.shape[1:], bool)
    n = table.n_factors
    shared[:, :n] = "slopes" in invariance
    shared[:, n:] = ("intercepts" in invariance) & ~table.is_probability[rows[0, :, n:]]
    shared[[item in words for item in table.items]] = True
    shared &= (rows[0] >= 0) & table.free[rows[0]]

    free, tie = table.free.copy(), table.tie.copy()
    across = rows[:, shared]  # (groups, shared parameters)
    numbers = np.where(tie[across[0]] > 0, tie[across[0]], tie.max() + 1 + np.arange(shared.sum()))
    # A rating scale's thresholds are tied within each group already, and move together.
    renumbered = np.arange(tie.max() + 1)
    renumbered[tie[across]] = numbers
    tie = np.where(tie > 0, renumbered[tie], 0)
    tie[across] = numbers
    free[table.mean_rows[1:, : n - n_specific]] |= "free_means" in invariance
    free[table.variance_rows[1:, : n - n_specific]] |= "free_var" in invariance
    return replace(table, free=free, tie=tie)


def require_anchored(table: ParameterTable, answered: Bools) -> None:
    """A free mean needs an intercept that is fixed, or tied to a group whose mean is settled; a
    free variance needs such a slope. `answered` says which slots have answers.
    """
    rows = table.item_rows.reshape(len(table.groups), len(table.items), -1)
    answered = answered.reshape(*rows.shape[:2], 1)
    # Two thresholds that are points on the scale fix its unit too.
    has_points = [isinstance(family, PartialCreditSteps) for family in table.families]
    are_points = table.is_location[rows] & np.array(has_points)[:, None]
    are_points &= np.cumsum(are_points.reshape(len(rows), -1), axis=1).reshape(rows.shape) > 1
    anchors = {
        "mean": ("intercepts", table.is_location[rows] & answered),
        "variance": ("slopes", ((np.arange(rows.shape[2]) == 0) | are_points) & answered),
    }
    for latent, (moment, (keyword, can_anchor)) in zip(
        table.latent_rows.T, anchors.items(), strict=True
    ):
        if not table.free[latent].any():
            continue
        candidates = [of_group[chosen] for of_group, chosen in zip(rows, can_anchor, strict=True)]
        ties = [
            set(table.tie[[*those, row]].tolist()) - {0}
            for those, row in zip(candidates, latent, strict=True)
        ]
        waiting = {
            group
            for group, those in enumerate(candidates)
            if table.free[latent[group]] and table.free[those].all()
        }
        reached = set().union(*(ties[group] for group in range(len(ties)) if group not in waiting))
        while linked := {group for group in waiting if ties[group] & reached}:
            waiting -= linked
            reached = reached.union(*(ties[group] for group in linked))
        if waiting and len(table.groups) == 1:
            raise ModelError(
                f"The model is not identified: the latent {moment} is free. Fix it, or one of "
                f"the {keyword}."
            )
        if waiting:
            raise ModelError(
                f"The model is not identified: the latent {moment} of group "
                f"{listing(table.groups[group] for group in sorted(waiting))} is free, and nothing "
                f"links it to the others. Add {keyword!r} or anchor items to invariance."
            )
