"""cNORM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyirt.norming.problem import NormProblem, specify
from pyirt.norming.result import Norms, TableRequest
from pyirt.numerics.arrays import Floats, frozen
from r_bridge.routing import Package, package


@dataclass(frozen=True)
class RNormModel:
    package: Package
    model: bytes

    def _call(self, function: str, **arguments: Any) -> Any:
        return self.package.call(function, model=self.model, **arguments)

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        return np.ravel(self._call("cnorm_predict_raw", norms=norms, ages=ages))

    def predict_norm(self, raw: Floats, ages: Floats, limits: tuple[float, float]) -> Floats:
        return np.ravel(self._call("cnorm_predict_norm", raw=raw, ages=ages, limits=limits))

    def norm_table(self, request: TableRequest) -> Mapping[str, Floats]:
        return dict(self._call("cnorm_table", by_raw=False, **request._asdict()))

    def raw_table(self, request: TableRequest) -> Mapping[str, Floats]:
        return dict(self._call("cnorm_table", by_raw=True, **request._asdict()))


def fit_problem(problem: NormProblem) -> Norms:
    r_package = package("cNORM")
    as_they_are = ("raw", "group", "age", "weights", "method", "descend", "k", "t")
    reply = r_package.call(
        "cnorm_fit",
        **{name: getattr(problem, name) for name in as_they_are},
        scale=np.array(problem.scale),
        terms=problem.terms or 0,
        predictors=problem.predictors and list(problem.predictors),
    )
    return Norms(
        terms=tuple(reply["terms"]),
        degrees=(problem.k, problem.t),
        age_origin=0.0,
        rmse=reply["rmse"].item(),
        sample_norms=frozen(reply["sample_norms"]),
        notes=problem.notes,
        backend=r_package,
        problem=problem,
        estimates=reply["estimates"],
        model=RNormModel(r_package, reply["model"]),
    )


def cnorm(
    raw: Any,
    group: Any = None,
    age: Any = None,
    *,
    weights: Any = None,
    scale: str | tuple[float, float] = "T",
    method: int = 4,
    descend: bool = False,
    k: int | None = None,
    t: int | None = None,
    terms: int | None = None,
    predictors: Sequence[str] | None = None,
    real: Any = (),
    compat: bool = False,
) -> Norms:
    """`pyirt.cnorm`, computed by cNORM. `compat` only sets the default limits of `raw_table`."""
    return fit_problem(specify(**locals()))
