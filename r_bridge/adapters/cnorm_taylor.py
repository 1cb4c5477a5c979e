"""cNORM's Taylor models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from pyirt.norming.model import Limits, TableRequest
from pyirt.norming.taylor.crossvalidation import CrossValidationOptions, cross_validate
from pyirt.norming.taylor.problem import TaylorOptions, TaylorProblem, specify
from pyirt.norming.taylor.result import TaylorNorms
from pyirt.numerics.arrays import Floats, frozen
from r_bridge.adapters.cnorm_samples import scale_of
from r_bridge.routing import Package, package

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RTaylorModel:
    package: Package
    model: bytes

    def _call(self, function: str, **arguments: Any) -> Any:
        return self.package.call(function, model=self.model, **arguments)

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats:
        return np.ravel(self._call("cnorm_predict_raw", norms=norms, ages=ages))

    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        return np.ravel(self._call("cnorm_predict_norm", raw=raw, ages=ages, limits=limits))

    def norm_table(self, request: TableRequest) -> Mapping[str, Floats]:
        return dict(self._call("cnorm_table", by_raw=False, **request._asdict()))

    def raw_table(self, request: TableRequest) -> Mapping[str, Floats]:
        return dict(self._call("cnorm_table", by_raw=True, **request._asdict()))

    def violates(self) -> bool:
        """The verdict of `checkConsistency`."""
        return bool(self._call("cnorm_violates").item())


def fit_problem(problem: TaylorProblem) -> TaylorNorms:
    sample, r_package = problem.sample, package("cNORM")
    is_grouped_here = problem.grouped_ages is not None
    reply = r_package.call(
        "cnorm_fit",
        raw=sample.raw,
        group=None if is_grouped_here else sample.group,
        age=problem.grouped_ages if is_grouped_here else sample.age,
        ungrouped=is_grouped_here and not problem.compat,
        weights=sample.weights,
        scale=scale_of(sample),
        descend=sample.descend,
        terms=problem.terms or 0,
        predictors=problem.predictors and list(problem.predictors),
        paper=problem.selection == "paper",
        **{
            name: getattr(problem, name)
            for name in ("width", "method", "k", "t", "r2", "extensive")
        },
    )
    return TaylorNorms(
        notes=sample.notes,
        backend=r_package,
        sample=sample,
        model=RTaylorModel(r_package, reply["model"]),
        terms=tuple(reply["terms"]),
        degrees=(problem.k, problem.t),
        age_origin=0.0,
        rmse=reply["rmse"].item(),
        adjusted_r2=reply["adjusted_r2"].item(),
        ranked=frozen(reply["sample_norms"]),
        problem=problem,
        estimates=reply["estimates"],
    )


def cnorm(
    raw: Any, group: Any = None, age: Any = None, **options: Unpack[TaylorOptions]
) -> TaylorNorms:
    """`pyirt.cnorm`, computed by cNORM."""
    return fit_problem(specify(raw, group, age, **options))


def cnorm_cv(
    raw: Any, group: Any = None, age: Any = None, **options: Unpack[CrossValidationOptions]
) -> "pd.DataFrame":
    """`pyirt.cnorm_cv`: the same splits, with cNORM's ranks, fits and scores."""
    return cross_validate(fit_problem, raw, group, age, **options)
