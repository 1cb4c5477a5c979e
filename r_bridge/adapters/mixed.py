"""lme4, and for survey weights WeMix."""

from typing import Any, Unpack

from pyirt.numerics.arrays import Floats, frozen
from pyirt.survey.mixed.problem import MixedOptions, MixedProblem, specify
from pyirt.survey.mixed.result import MixedFit
from r_bridge.routing import package


def package_for(problem: MixedProblem) -> str:
    return "WeMix" if problem.is_survey else "lme4"


def fit_problem(
    problem: MixedProblem, given: Floats | None = None, tight: bool = False
) -> MixedFit:
    """`given`, a G over the residual variance to keep, and `tight` are for lme4."""
    r_package = package(package_for(problem))
    shared = {
        "y": problem.outcome,
        "x": problem.fixed.values,
        "z": problem.random.values,
        "blocks": problem.blocks,
        "cluster": problem.cluster_of + 1,
        "weights": problem.weights,
    }
    if problem.is_survey:
        reply = r_package.call("wemix_fit", **shared, cluster_weights=problem.cluster_weights)
    else:
        reply = r_package.call("lme4_fit", **shared, reml=problem.reml, tight=tight, given=given)
    return MixedFit(
        loglik=reply["loglik"].item(),
        sigma2=reply["sigma2"].item(),
        singular=bool(reply["singular"].item()),
        converged=bool(reply["converged"].item()),
        notes=problem.notes,
        backend=r_package,
        problem=problem,
        estimates=frozen(reply["estimates"]),
        covariance=frozen(reply["covariance"]),
        g=frozen(reply["g"]),
        effects=frozen(reply["effects"]),
    )


def mixed_model(formula: str, data: Any, **options: Unpack[MixedOptions]) -> MixedFit:
    """`pyirt.mixed_model`, computed by lme4, or with `survey_weights` by WeMix."""
    return fit_problem(specify(formula, data, **options))
