"""Tests of differential item functioning in a model of several groups, as in mirt's `DIF`."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.responses import item_index
from pyirt.data.selection import chosen_items
from pyirt.diagnostics.of_model import noted
from pyirt.errors import ModelError, check_option, listing
from pyirt.invariance.adjustment import METHODS, adjusted
from pyirt.mml.table import ParameterTable
from pyirt.models.protocol import Request
from pyirt.models.result import MirtFit
from pyirt.numerics.arrays import Ints

if TYPE_CHECKING:
    import pandas as pd

SCHEMES = ("add", "drop", "add_sequential", "drop_sequential")


def _testable(table: ParameterTable, names: Sequence[str] | None, to_tie: bool) -> dict[int, Ints]:
    """The items that have such parameters free in every group: apart, or else tied across all."""
    by_group, found = table.item_rows.reshape(len(table.groups), len(table.items), -1), {}
    in_group = np.bincount(table.tie[by_group[0][by_group[0] >= 0]], minlength=table.tie.max() + 1)
    for item, family in enumerate(table.families):
        columns = [n for n, name in enumerate(family.names) if names is None or name in names]
        rows = by_group[:, item, columns]
        ties = table.tie[rows]
        is_tied = (ties[0] > 0) & (ties == ties[0]).all(axis=0) & (in_group[ties[0]] == 1)
        usable = table.free[rows].all(axis=0) & ((ties == 0).all(axis=0) if to_tie else is_tied)
        if usable.any() and not np.isin(by_group[:, item], table.inestimable).any():
            found[item] = rows[:, usable]
    return found


def _request(
    fit: MirtFit, which_par: Any, scheme: str, items2test: Any, wald: bool, seq_stat: str | float
) -> Request:
    table, to_tie = fit.table, scheme.startswith("add")
    names: Any = [which_par] if isinstance(which_par, str) else which_par
    known = {name for family in table.bank.batches for name in family.names}
    if names is not None and (unknown := [name for name in names if name not in known]):
        raise ModelError(
            f"which_par has {listing(unknown)}, but the items have {listing(sorted(known), 20)}."
        )
    rows = _testable(table, names, to_tie)
    asked = np.flatnonzero(chosen_items(table.items, items2test, "items2test")).tolist()
    lacking = [table.items[item] for item in asked if item not in rows]
    if lacking and (items2test is not None or not rows):
        raise ModelError(
            f"scheme={scheme!r} needs those parameters {'free' if to_tie else 'equal'} across "
            f"groups and of one item only, which they are not for {listing(lacking)}. Use "
            f"scheme={'drop' if to_tie else 'add'!r}, or another invariance."
        )
    return Request({item: rows[item] for item in asked if item in rows}, scheme, wald, seq_stat)


def _cautions(fit: MirtFit) -> list[str]:
    notes = ["The fit has not converged."] * (not fit.converged)
    if not fit.table.free[np.append(fit.table.mean_rows[1:], fit.table.variance_rows[1:])].all():
        notes.append(
            "The groups' means and variances are not all free, so a difference in ability counts "
            "as DIF. Add anchor items, 'free_means' and 'free_var' to invariance."
        )
    if lacking := fit.table.inestimable_items:
        notes.append(f"Not compared, because a group lacks a category: {listing(lacking)}.")
    return notes


def dif(
    fit: MirtFit,
    which_par: str | Sequence[str] | None = None,
    scheme: str = "add",
    *,
    items2test: Hashable | Sequence[Hashable] = None,
    wald: bool = False,
    p_adjust: str = "holm",
    seq_stat: str | float = "SABIC",
) -> "pd.DataFrame":
    """Test, item by item, whether parameters differ between the groups of a `multiple_group` fit.

    Parameters
    ----------
    which_par
        Names such as ``["a1", "d"]``; by default all of an item's.
    scheme
        ``"add"`` makes an item that is free in `fit` equal across groups, and ``"drop"`` frees one
        that is equal. ``"add_sequential"`` and ``"drop_sequential"`` repeat that until the set of
        items with DIF is stable, and return those.
    items2test
        Item names; by default all that the scheme can test.
    wald
        Wald tests in place of refits. They need ``scheme="add"`` and a fit with ``se=True``.
    p_adjust
        For `adj_p`: ``"holm"``, ``"bonferroni"``, ``"BH"`` or ``"none"``.
    seq_stat
        What flags an item in a sequential scheme: ``"AIC"``, ``"SABIC"``, ``"HQ"``, ``"BIC"``, or a
        level for p.
    """
    import pandas as pd

    if not isinstance(fit, MirtFit) or fit.problem.group_of is None or not fit.problem.estimates:
        raise ModelError("dif needs a model fitted by multiple_group.")
    check_option("scheme", scheme, ("add",) if wald else SCHEMES)
    check_option("p_adjust", p_adjust, METHODS)
    if not (isinstance(seq_stat, float) and 0 < seq_stat < 1):
        check_option("seq_stat", seq_stat, ("AIC", "SABIC", "HQ", "BIC"))
    if wald:
        fit.required_covariance()
    elif fit.problem.is_complex and not fit.compat:
        raise ModelError(
            "Likelihood ratios are not valid under survey weights or clusters. Fit with anchors "
            "and se=True, and use wald=True."
        )
    request = _request(fit, which_par, scheme, items2test, bool(wald), seq_stat)
    items, columns = fit.calculator.dif(fit, request)
    table = pd.DataFrame(dict(columns), item_index(tuple(fit.table.items[item] for item in items)))
    if not scheme.endswith("sequential"):  # whose items are chosen for their results
        table["adj_p"] = adjusted(table["p"].to_numpy(), p_adjust)
    notes = _cautions(fit)
    if fit.table.n_factors > 1 and items2test is None:
        untested = (
            _request(fit, None, scheme, None, False, seq_stat).rows.keys() - request.rows.keys()
        )
        if untested:
            others = listing(fit.table.items[item] for item in sorted(untested))
            notes.append(f"Not tested, because their slopes belong to other factors: {others}.")
    if fit.problem.free.priors and not wald:
        notes.append("With priors, X2 only roughly follows a chi-square.")
    return noted(table, notes)


def empirical_es(fit: MirtFit) -> "pd.DataFrame":
    """How much each item's expected score differs for the second of two groups (Meade, 2010).

    `SIDS` is the mean of its own less the reference group's at its persons' EAP scores, `UIDS` the
    mean absolute difference, and `ESSD` is `SIDS` in standard deviations of the expected scores.
    """
    import pandas as pd

    if not isinstance(fit, MirtFit) or len(fit.table.groups) != 2:
        raise ModelError("empirical_es needs a model of two groups, fitted by multiple_group.")
    fit.table.require_one_factor("empirical_es", "Use dif.")
    table = pd.DataFrame(dict(fit.calculator.effect_sizes(fit)), item_index(fit.table.items))
    table[table.index.isin(fit.table.inestimable_items)] = np.nan
    return noted(table, _cautions(fit))
