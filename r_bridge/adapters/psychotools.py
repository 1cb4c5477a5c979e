"""psychotools."""

import math
from collections.abc import Hashable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyirt.cml.andersen import AndersenTest
from pyirt.cml.problem import Part, RaschProblem, specify
from pyirt.cml.result import RaschFit
from pyirt.cml.scale import NO_CHANCE
from pyirt.cml.splits import parts_of, split_persons
from pyirt.data.answers import Answers
from pyirt.data.selection import chosen_items
from pyirt.errors import ModelError
from pyirt.invariance.anchoring import shared_items, shift_tests
from pyirt.numerics.arrays import Bools, Floats, Ints
from r_bridge.errors import RError, convergence_notes
from r_bridge.routing import Package, package


@dataclass(frozen=True, eq=False)
class RScale:
    """See `Scale`."""

    package: Package
    model: bytes
    part: Part
    coefficients: Floats
    covariance: Floats

    def _has_threshold(self) -> Bools:
        """(items, categories - 1)"""
        design = self.part.design
        if design.has_gap.any():
            raise RError(
                "psychotools' accessors are wrong with null categories. Use coef(), or pyirt."
            )
        return np.asarray(design.steps[:, 1:] > 0)

    def _thresholds_of(self, ref: Bools) -> Ints:
        return np.flatnonzero(ref.repeat(self._has_threshold().sum(axis=1))) + 1

    def _call(self, function: str, **arguments: Any) -> Floats:
        return np.asarray(self.package.call(function, model=self.model, **arguments))

    def itempar(self, ref: Bools, se: bool) -> Floats:
        self._has_threshold()
        return self._call("psychotools_itempar", ref=np.flatnonzero(ref) + 1)[:, : 1 + se]

    def threshpar(self, ref: Bools, se: bool) -> Floats:
        found = np.full((*(exists := self._has_threshold()).shape, 2), np.nan)
        found[exists] = self._call("psychotools_threshpar", ref=self._thresholds_of(ref))
        return found[..., : 1 + se]

    def personpar(self, ref: Bools, answers: Answers) -> Floats:
        table = self._call("psychotools_personpar", ref=self._thresholds_of(ref))
        table = np.pad(table, [(1, 1), (0, 0)], constant_values=np.nan)
        scores = (answers.to_matrix() - self.part.design.low).sum(axis=1)
        return np.asarray(
            table[np.nan_to_num(scores).astype(np.int64)]
        )  # incomplete rows have none

    def estfun(self) -> Floats:
        return self._call("psychotools_estfun")

    def loglik_at(self, coefficients: Floats) -> float:
        """By the definition, which is not always the log-likelihood that psychotools reports."""
        sample, design, _ = self.part
        eta = np.where(design.possible, design.eta(np.append(0.0, coefficients)), NO_CHANCE)
        points = design.low[:, None] + np.arange(1, eta.shape[1])
        eta = np.take_along_axis(eta, points.clip(max=eta.shape[1] - 1), axis=1)
        rows = {"codes": sample.answers.to_matrix() - design.low, "weights": sample.weights}
        eta[points > design.top[:, None]] = np.nan
        return float(self.package.call("psychotools_loglik", **rows, eta=eta).item())


def fit_problem(problem: RaschProblem) -> RaschFit:
    r_package, (sample, design, _) = package("psychotools"), problem.whole
    if problem.model == "rsm" and design.has_gap.any():
        raise RError("psychotools lets a rating scale's null category drift. Use pyirt.rsmodel.")
    rows = {"codes": sample.answers.to_matrix(), "weights": sample.weights, "npar": design.n - 1}
    reply = r_package.call("psychotools_fit", kind=problem.model, **rows, tol=problem.tol)
    converged = bool(reply["converged"].item())
    return RaschFit(
        loglik=reply["loglik"].item(),
        npar=int(reply["npar"].item()),
        aic=reply["aic"].item(),
        bic=reply["bic"].item(),
        converged=converged,
        notes=(
            *convergence_notes(r_package, converged),
            *problem.notes,
            *problem.sample.key_notes(),
        ),
        backend=r_package,
        problem=problem,
        scale=RScale(
            r_package, reply["model"], problem.whole, reply["coefficients"], reply["covariance"]
        ),
    )


def raschmodel(data: Any, weights: Any = None, *, tol: float | None = None) -> RaschFit:
    """`pyirt.raschmodel`, computed by psychotools, whose `reltol` is set to `tol` squared."""
    return fit_problem(specify("Rasch", data, weights, tol))


def pcmodel(
    data: Any, weights: Any = None, nullcats: str = "keep", *, tol: float | None = None
) -> RaschFit:
    """`pyirt.pcmodel`, computed by psychotools."""
    return fit_problem(specify("pcm", data, weights, tol, nullcats))


def rsmodel(data: Any, weights: Any = None, *, tol: float | None = None) -> RaschFit:
    """`pyirt.rsmodel`, computed by psychotools."""
    return fit_problem(specify("rsm", data, weights, tol))


def _pair(first: RaschFit, second: RaschFit) -> tuple[Package, dict[str, bytes]]:
    items, scales = tuple(shared_items(first, second)), (first.scale, second.scale)
    if not (isinstance(scales[0], RScale) and isinstance(scales[1], RScale)):
        raise ModelError("The bridge anchors results of r_bridge. Use pyirt for others.")
    if not items == first.problem.sample.items == second.problem.sample.items:
        raise RError("psychotools needs the same items in both fits. Use pyirt.")
    return scales[0].package, {"first": scales[0].model, "second": scales[1].model}


def anchor(first: RaschFit, second: RaschFit) -> Hashable:
    """`pyirt.anchor` of two results of the bridge, computed by psychotools."""
    r_package, models = _pair(first, second)
    found = r_package.call("psychotools_anchor", **models)
    return first.problem.sample.items[int(found.item()) - 1]


def anchortest(
    first: RaschFit, second: RaschFit, anchors: Any = None, *, p_adjust: str = "holm"
) -> pd.DataFrame:
    """`pyirt.anchortest` of two results of `r_bridge.raschmodel`, computed by psychotools."""
    (r_package, models), items = _pair(first, second), first.problem.sample.items
    if not first.problem.model == second.problem.model == "Rasch":
        raise RError("psychotools' anchortest is for binary items. Use pyirt.anchortest.")
    chosen = chosen_items(items, [anchor(first, second)] if anchors is None else anchors, "anchors")
    found = r_package.call("psychotools_anchortest", **models, anchors=np.flatnonzero(chosen) + 1)
    return shift_tests(items, chosen, found[:, 0], found[:, 1], p_adjust)


def andersen_test(
    data: Any,
    split: Any = "median",
    weights: Any = None,
    *,
    model: str | None = None,
    n_groups: int = 4,
    bootstrap: int = 0,
    seed: Any = None,
    executor: Executor | None = None,
    tol: float | None = None,
) -> AndersenTest:
    """`pyirt.andersen_test`, from psychotools' fits. R also makes the split by sum score."""
    if bootstrap:
        raise RError("psychotools has no bootstrap. Use pyirt.andersen_test.")
    problem, r_package = specify(model, data, weights, tol), package("psychotools")
    groups, sample = split_persons(problem, split, n_groups), problem.sample
    if groups.rule:
        counted = problem.whole.statistics.informs if groups.rule == "score" else slice(None)
        rows = {"codes": sample.answers.to_matrix()[counted], "weights": sample.weights[counted]}
        found = r_package.call("psychotools_groups", **rows, rule=groups.rule, shares=groups.shares)
        group_of = np.full(groups.group_of.size, -1)
        group_of[sample.persons[counted]] = found
        parts = parts_of(
            problem.model, problem.responses, problem.weights, group_of, list(groups.parts)
        )
        groups = replace(groups, group_of=group_of, parts=parts)
    fits = [
        fit_problem(replace(problem, whole=part))
        for part in (problem.whole, *groups.parts.values())
    ]
    logliks, dfs = np.array([(fit.loglik, fit.npar) for fit in fits]).T
    reply = r_package.call("psychotools_ratio", logliks=logliks, dfs=dfs)
    unfinished = [note for fit in fits if not fit.converged for note in fit.notes[:1]]
    return AndersenTest(
        statistic=reply["statistic"].item(),
        df=int(reply["df"].item()),
        pvalue=reply["pvalue"].item(),
        bootstrap_pvalue=math.nan,
        notes=(*unfinished, *groups.notes(problem)),
        backend=r_package,
        problem=problem,
        split=groups,
        scales=tuple(fit.scale for fit in fits[1:]),
    )
