"""psychotools."""

import functools
from typing import Any

import numpy as np

from pyirt.cml.andersen import AndersenTest
from pyirt.cml.problem import specify
from pyirt.cml.result import RaschFit
from pyirt.cml.splits import split_persons
from r_bridge.errors import convergence_notes
from r_bridge.routing import package


def raschmodel(data: Any, weights: Any = None, *, tol: float | None = None) -> RaschFit:
    """`pyirt.raschmodel`, computed by psychotools, whose `reltol` is set to `tol` squared."""
    problem = specify(data, weights, tol)
    r_package, sample = package("psychotools"), problem.sample
    reply = r_package.call(
        "psychotools_fit", codes=sample.answers.to_matrix(), weights=sample.weights, tol=tol
    )
    converged = bool(reply["converged"].item())
    return RaschFit(
        loglik=reply["loglik"].item(),
        npar=int(reply["npar"].item()),
        aic=reply["aic"].item(),
        bic=reply["bic"].item(),
        converged=converged,
        notes=(*convergence_notes(r_package, converged), *sample.notes),
        backend=r_package,
        problem=problem,
        centred=reply["centred"],
        contrasts=reply["contrasts"],
        find_covariance=functools.partial(np.array, reply["covariance"]),
    )


def andersen_test(
    data: Any, split: Any = "median", weights: Any = None, *, tol: float | None = None
) -> AndersenTest:
    """`pyirt.andersen_test`, from psychotools' fits. R also makes the split by sum score."""
    problem = specify(data, weights, tol)
    parts = split_persons(problem, split)
    r_package, sample = package("psychotools"), problem.sample
    reply = r_package.call(
        "psychotools_andersen",
        codes=sample.answers.to_matrix(),
        weights=sample.weights,
        rule=parts.rule,
        groups=None if parts.rule else parts.group_of[sample.persons],
        tol=tol,
    )
    difficulties = np.full((sample.kept_items.size, len(parts.samples)), np.nan)
    difficulties[sample.kept_items] = reply["difficulties"]
    return AndersenTest(
        statistic=reply["statistic"].item(),
        df=int(reply["df"].item()),
        pvalue=reply["pvalue"].item(),
        notes=tuple(parts.notes(sample)),
        backend=r_package,
        problem=problem,
        split=parts,
        difficulties=difficulties,
    )
