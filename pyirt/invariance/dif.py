"""Tests of differential item functioning in a model of several groups, as in mirt's `DIF`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyirt.data.responses import item_index
from pyirt.data.selection import chosen_items
from pyirt.diagnostics.of_model import noted
from pyirt.errors import ModelError, check_option, listing
from pyirt.invariance.adjustment import METHODS, adjusted
from pyirt.mml.engine import engine_for
from pyirt.mml.free import FreeParameters
from pyirt.mml.identification import require_settled
from pyirt.mml.model_comparison import penalties
from pyirt.mml.problem import Problem
from pyirt.mml.result import MirtFit
from pyirt.mml.table import ParameterTable
from pyirt.mml.unseen import without_unseen
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

SCHEMES = ("add", "drop", "add_sequential", "drop_sequential")
_REFIT_TOL = 1e-4  # the log-likelihood is then good to about its square


class Request(NamedTuple):
    rows: dict[int, Ints]  # for each item's number, the (groups, parameters) rows to be tested
    scheme: str
    wald: bool
    seq_stat: str | float


class Tested(NamedTuple):
    items: list[int]
    columns: Mapping[str, Floats]


class _Fitted(NamedTuple):
    table: ParameterTable
    loglik: float
    npar: int
    converged: bool


def _with_ties(table: ParameterTable, rows: Sequence[Ints], tied: bool) -> ParameterTable:
    value, tie = table.value.copy(), table.tie.copy()
    for own in rows:
        tie[own] = (tie.max() + 1 + np.arange(own.shape[1])) * tied
        if tied:
            value[own] = value[own].mean(axis=0)
    return replace(table, value=value, tie=tie)


class _Refits:
    """Each starts from the estimates of the model that it differs from by one item."""

    def __init__(self, problem: Problem, request: Request, progress: Progress) -> None:
        self._problem, self._request = replace(problem, tol=problem.tol or _REFIT_TOL), request
        self._engine = engine_for(self._problem, progress)

    def changed(self, base: _Fitted, items: Sequence[int], tied: bool) -> _Fitted:
        problem = self._problem
        table = _with_ties(base.table, [self._request.rows[item] for item in items], tied)
        if not tied:
            require_settled(problem, table)
            table = without_unseen(table, problem.seen.astype(float))
        found = self._engine.climb(table)
        converged = not (found.moving.size or found.runaway.size or found.faults)
        return _Fitted(found.table, found.loglik, found.free.n, converged)

    def tests(self, base: _Fitted, items: Sequence[int], tied: bool) -> dict[str, Floats]:
        from scipy.special import chdtrc

        others, sign = [self.changed(base, [item], tied) for item in items], 1 if tied else -1
        statistic = np.maximum([2 * sign * (base.loglik - other.loglik) for other in others], 0.0)
        df = np.array([sign * (base.npar - other.npar) for other in others], float)
        costs = penalties(float(self._problem.sample.weights.sum()))
        return {
            "converged": np.array([other.converged for other in others]),
            **{name: cost * df - statistic for name, cost in costs.items()},
            "X2": statistic,
            "df": df,
            "p": chdtrc(df, statistic),
        }

    def flagged(self, base: _Fitted, items: Sequence[int], tied: bool) -> list[int]:
        columns, rule = self.tests(base, items, tied), self._request.seq_stat
        has_dif = columns[rule] < 0 if isinstance(rule, str) else columns["p"] < rule
        return [item for item, flag in zip(items, has_dif, strict=True) if flag]


def _wald_tests(fit: MirtFit, request: Request) -> Tested:
    free, rows = FreeParameters(fit.table), []
    for own in request.rows.values():
        places = free.place_of_row[own]
        weights = np.zeros((places[1:].size, free.n))
        weights[range(len(weights)), places[1:].ravel()] += 1
        weights[range(len(weights)), np.tile(places[0], len(places) - 1)] -= 1
        rows.append(fit.wald(np.unique(weights[weights.any(axis=1)], axis=0)).to_numpy())
    return Tested(list(request.rows), dict(zip(("W", "df", "p"), np.transpose(rows), strict=True)))


def native_tests(fit: MirtFit, request: Request) -> Tested:
    if request.wald:
        return _wald_tests(fit, request)
    items, base = list(request.rows), _Fitted(fit.table, fit.loglik, fit.npar, fit.converged)
    with Progress() as progress:
        refits = _Refits(fit.problem, request, progress)
        if request.scheme == "add_sequential":  # items without DIF become anchors
            while items and (flagged := refits.flagged(base, items, True)) != items:
                base, items = (
                    refits.changed(base, [i for i in items if i not in flagged], True),
                    flagged,
                )
        elif request.scheme == "drop_sequential":  # items with DIF are set free
            anchors, items = items, []
            while anchors and (flagged := refits.flagged(base, anchors, False)):
                base, items = refits.changed(base, flagged, False), sorted(items + flagged)
                anchors = [item for item in anchors if item not in flagged]
        return Tested(items, refits.tests(base, items, request.scheme != "drop"))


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


def native_effect_sizes(fit: MirtFit) -> Mapping[str, Floats]:
    sample, items = fit.problem.sample, np.arange(len(fit.table.items))
    members = fit.problem.groups[1][0]
    theta, weights = (
        fit.fscores()["F1"].to_numpy()[sample.persons[members]],
        sample.weights[members],
    )
    curves = np.array(
        [fit.calculator.item_curves("score", theta, group, items) for group in (0, 1)]
    )
    gaps, means = curves[1] - curves[0], np.average(curves, 1, weights)
    n = weights.size if fit.problem.is_survey else weights.sum()
    variances = np.average((curves - means[:, None]) ** 2, 1, weights) * n / (n - 1)
    return {
        "SIDS": means[1] - means[0],
        "UIDS": np.average(np.abs(gaps), 0, weights),
        "ESSD": (means[1] - means[0]) / np.sqrt(variances.mean(axis=0)),
    }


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
