"""cNORM's beta-binomial and sinh-arcsinh models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Unpack

import numpy as np

from pyirt.errors import ModelError
from pyirt.norming.model import Limits, TableRequest
from pyirt.norming.parametric.families import BetaBinomial
from pyirt.norming.parametric.problem import (
    BetaBinomialOptions,
    ParametricProblem,
    ShashOptions,
    specify_betabinomial,
    specify_shash,
)
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.numerics.arrays import Floats
from r_bridge.adapters.cnorm_samples import scale_of
from r_bridge.routing import Package, package


def _refuse(what: str) -> NoReturn:
    raise ModelError(f"cNORM's parametric models have no {what}. pyirt's own do.")


@dataclass(frozen=True)
class RParametricModel:
    package: Package
    model: bytes
    problem: ParametricProblem

    def _call(self, function: str, **arguments: Any) -> Any:
        return self.package.call(function, model=self.model, **arguments)

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        if isinstance(self.problem.family, BetaBinomial):
            _refuse("raw scores for beta-binomial norms")
        shares = self.problem.sample.scale.percentiles(norms) / 100
        return np.ravel(self._call("shash_predict_raw", shares=shares, ages=ages))

    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        return np.ravel(self._call("parametric_predict_norm", raw=raw, ages=ages, limits=limits))

    def norm_table(self, request: TableRequest) -> Mapping[str, Floats]:
        _refuse("table by norm score")

    def raw_table(self, request: TableRequest) -> Mapping[str, Floats]:
        scale, (low, high) = self.problem.sample.scale, request.norm_limits
        if not np.isclose(scale.mean - low, high - scale.mean):
            _refuse("tables with uneven limits")
        shared = {
            name: getattr(request, name) for name in ("age", "rows", "step", "reliability", "ci")
        }
        return dict(self._call("parametric_table", reach=(high - scale.mean) / scale.sd, **shared))


def fit_problem(problem: ParametricProblem, given: Floats | None = None) -> ParametricNorms:
    """`given` coefficients take the place of cNORM's estimates."""
    sample, family, r_package = problem.sample, problem.family, package("cNORM")
    if sample.descend or not min(problem.degrees):
        _refuse("descending scores, and no degree of 0")
    reply = r_package.call(
        "parametric_fit",
        score=sample.raw,
        age=sample.ages,
        weights=sample.weights,
        scale=scale_of(sample),
        n=getattr(family, "n", None),
        degrees=np.array(problem.degrees),
        delta=getattr(family, "delta", None),
        given=given,
    )
    return ParametricNorms(
        notes=sample.notes,
        backend=r_package,
        sample=sample,
        model=RParametricModel(r_package, reply["model"], problem),
        possible=family.possible,
        loglik=reply["loglik"].item(),
        converged=bool(reply["converged"].item()),
        estimates=reply["estimates"],
        errors=np.broadcast_to(
            np.nan if reply["errors"] is None else reply["errors"], reply["estimates"].shape
        ),
        problem=problem,
    )


def cnorm_betabinomial(
    score: Any, *, age: Any = None, **options: Unpack[BetaBinomialOptions]
) -> ParametricNorms:
    """`pyirt.cnorm_betabinomial`, computed by cNORM."""
    return fit_problem(specify_betabinomial(score, age, **options))


def cnorm_shash(score: Any, *, age: Any = None, **options: Unpack[ShashOptions]) -> ParametricNorms:
    """`pyirt.cnorm_shash`, computed by cNORM."""
    return fit_problem(specify_shash(score, age, **options))
