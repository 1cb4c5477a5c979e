"""Factors can be mirrored, and exploratory ones turned, without a change in the likelihood."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Ints


def _pinned_by(table: ParameterTable, items: Ints) -> ParameterTable:
    """Turned so that the first of `items` has one slope, the second two, and so on."""
    rows, value, free = table.slope_rows, table.value.copy(), table.free.copy()
    turn = np.linalg.qr(value[rows[items]].T, mode="complete")[0]
    value[rows], free[rows] = value[rows] @ turn, True
    zeros = rows[items][np.triu_indices(len(items), 1, table.n_factors)]
    value[zeros], free[zeros] = 0.0, False
    return replace(table, value=value, free=free)


def triangular(table: ParameterTable) -> ParameterTable:
    """mirt's form of an exploratory model: the last item has one slope, the one before two, ..."""
    return _pinned_by(table, len(table.items) - 1 - np.arange(table.n_factors - 1))


def anchored_on_the_best(table: ParameterTable) -> ParameterTable:
    """Pinned by steep items that point in different directions."""
    left, items = table.value[table.slope_rows], []
    for _ in range(table.n_factors - 1):
        items.append(int((left**2).sum(axis=1).argmax()))
        axis = left[items[-1]] / np.linalg.norm(left[items[-1]])
        left = left - np.outer(left @ axis, axis)
    return _pinned_by(table, np.array(items))


def _signed_rows(table: ParameterTable, factor: int) -> Ints:
    """Those that change sign with the factor."""
    others = np.delete(table.cov_rows[:, factor], factor, axis=1)
    return np.concatenate([table.slope_rows[:, factor], table.mean_rows[:, factor], others.ravel()])


def mirrored(table: ParameterTable, factors: Iterable[int]) -> ParameterTable:
    value = table.value.copy()
    for factor in factors:
        rows = _signed_rows(table, factor)
        value[rows] = 0.0 - value[rows]  # which leaves 0 without a sign
    return table.with_values(value)


def facing_its_items(table: ParameterTable) -> ParameterTable:
    """Mirror each factor whose slopes sum to less than 0, if the model allows the mirror image."""
    is_symmetric = (table.free | (table.value == 0)) & (table.lower == -table.upper)
    is_symmetric &= table.prior == "none"

    def can_turn(factor: int) -> bool:
        ties = table.tie[rows := _signed_rows(table, factor)]
        is_shared = np.isin(ties, np.delete(table.tie, rows)) & (ties > 0)
        return bool((is_symmetric[rows] & ~is_shared).all())

    backwards = np.flatnonzero(table.value[table.slope_rows].sum(axis=0) < 0).tolist()
    return mirrored(table, filter(can_turn, backwards))
