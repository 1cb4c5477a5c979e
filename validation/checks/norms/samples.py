"""Conventional norms, automatic groups, raking and cross-validation against cNORM."""

from collections.abc import Callable, Mapping

import numpy as np

import pyirt
from pyirt.numerics.arrays import Floats
from validation.judge import Judge
from validation.reference import Answer
from validation.studies import NormStudy, RakingStudy
from validation.tolerances import Tolerance

_MOST_CASES = 200  # evenly spread over the rows


def some_cases(values: Floats) -> Floats:
    return values.take(np.unique(np.linspace(0, values.size - 1, _MOST_CASES).astype(int)))


def _compare(
    judge: Judge, observe: Callable[[pyirt.Backend], Answer], tolerances: Mapping[str, Tolerance]
) -> None:
    with judge.layer(1):
        judge.compare_all(observe(pyirt), judge.reference.ask("defaults", observe), tolerances)


def check_conventional(study: NormStudy, judge: Judge) -> None:
    def observe(backend: pyirt.Backend) -> Answer:
        norms = backend.conventional_norms(study.raw, study.group, **study.options)
        ages = norms.sample.ages
        groupings = [(None, False), (7, False), (4, True)] if np.ptp(ages) else []
        groups = [some_cases(backend.get_groups(ages, *grouping)) for grouping in groupings]
        return {"ranks": some_cases(norms.sample_norms), "automatic groups": np.append(0.0, groups)}

    _compare(judge, observe, dict.fromkeys(("ranks", "automatic groups"), Tolerance.ARITHMETIC))


def check_raking(study: RakingStudy, judge: Judge) -> None:
    def observe(backend: pyirt.Backend) -> Answer:
        both = (backend.compute_weights(study.data, study.margins, flag) for flag in (True, False))
        return {"weights": [some_cases(weights) for weights in both]}

    _compare(judge, observe, {"weights": Tolerance.R_SEARCHES})


def check_crossvalidation(study: NormStudy, judge: Judge) -> None:
    """cNORM draws its own splits, so both sides fit pyirt's."""

    def observe(backend: pyirt.Backend) -> Answer:
        options = {"repetitions": 1, "max": 3, **study.options, "compat": True}
        table = backend.cnorm_cv(study.raw, study.group, **options)
        return {
            "raw RMSE": table.filter(like="raw").to_numpy(),
            "norm RMSE": table.filter(like="RMSE.norm").to_numpy(),
        }

    _compare(judge, observe, {"raw RMSE": Tolerance.REGRESSION, "norm RMSE": Tolerance.R_SEARCHES})
