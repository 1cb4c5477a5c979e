"""The refits and effect sizes behind tests of DIF."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyirt.mml.engine import engine_for
from pyirt.mml.free import FreeParameters
from pyirt.mml.identification import require_settled
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.mml.unseen import without_unseen
from pyirt.models.model_comparison import penalties
from pyirt.models.protocol import Request, Tested
from pyirt.models.result import MirtFit
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.progress import Progress

_REFIT_TOL = 1e-4  # the log-likelihood is then good to about its square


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
