"""Two-level linear models, by REML, ML or pseudo-likelihood."""

from typing import Any, Unpack

import numpy as np

from pyirt import BACKEND
from pyirt.errors import ConvergenceWarning, warn
from pyirt.numerics.arrays import Floats, frozen
from pyirt.numerics.linear import uphill_step
from pyirt.survey.mixed.deviance import Deviance, Point, sums_by_cluster
from pyirt.survey.mixed.problem import MixedOptions, MixedProblem, specify
from pyirt.survey.mixed.result import MixedFit

_MOST_STEPS = 1000  # if the first variance is near 0, the valley is a circle, and steps are short
_MOST_RETREATS = 30
_LAST_GAIN = 1e-9  # for each person and 10,000; the step that promises so little is the last
_FIRST_SDS = 0.5, 0.2  # of the first random effect and the others, in residual SDs
_ZERO_BELOW = 1e-4  # as an SD in those units, which is lme4's bound for a singular fit
_UNSETTLED = "The variances did not settle. Simplify the random part."


def mixed_model(formula: str, data: Any, **options: Unpack[MixedOptions]) -> MixedFit:
    """Fit a linear model with random intercepts and slopes for one kind of cluster.

    Parameters
    ----------
    formula, data
        As in lme4, such as ``"y ~ x + (1 + x | school)"``, on the columns of a DataFrame.
    reml
        False for maximum likelihood. By default REML, except with `survey_weights`.
    weights
        lme4's weights: a column or values, by which residual variances are divided.
    survey_weights
        Sampling weights, as WeMix takes them: a pair for persons and clusters. Alone, the persons'
        weights give each cluster their mean. Standard errors are then robust.
    c_weights
        Whether the persons' weights are conditional on their cluster's, not overall ones.
    scale_weights
        Scale them in each cluster to its ``"size"`` or its ``"effective"`` size.
    """
    fit = fit_problem(specify(formula, data, **options))
    if not fit.converged:
        warn(_UNSETTLED, ConvergenceWarning)
    return fit


def _minimum(deviance: Deviance) -> tuple[Point, bool]:
    """Newton's method. The factor's signs are free, so a variance of 0 is no edge for it."""
    problem = deviance.problem
    sds = np.where(np.arange(problem.blocks.size), *_FIRST_SDS[::-1])
    point, free = deviance.at(np.diag(sds)), problem.free
    for _ in range(_MOST_STEPS):
        gradient, hessian = deviance.derivatives(point)
        step = np.zeros(point.factor.shape)
        step[free] = uphill_step(-gradient, hessian)
        if -gradient @ step[free] < _LAST_GAIN * problem.size / problem.outcome.size:
            return deviance.at(point.factor + step), True
        step /= max(1.0, np.abs(step).max() / (0.2 + np.abs(point.factor).max()))
        for _ in range(_MOST_RETREATS):
            if (trial := deviance.at(point.factor + step)).deviance < point.deviance:
                break
            step /= 3
        else:  # rounding hides any further gain
            return point, bool(-gradient @ step[free] * 3**_MOST_RETREATS < 1e-10 * problem.size)
        point = trial
    return point, False


def _boundary_notes(problem: MixedProblem, factor: Floats, to_z: Floats) -> list[str]:
    if np.linalg.svd(factor, compute_uv=False).min() >= _ZERO_BELOW:
        return []
    sds = np.linalg.norm(to_z @ factor, axis=1) / np.linalg.norm(to_z, axis=1)
    zero = [name for name, sd in zip(problem.random.names, sds, strict=True) if sd < _ZERO_BELOW]
    what = (
        f"the variance of {' and '.join(zero)} is 0"
        if zero
        else "the random effects are perfectly correlated"
    )
    return [f"The fit is at the boundary: {what}. The data support a simpler random part."]


def _robust(deviance: Deviance, residual: Floats, effects: Floats) -> Floats:
    """The variance between clusters of the scores for the orthonormal fixed effects."""
    problem = deviance.problem
    scores = sums_by_cluster(problem, (residual @ deviance.xy)[None], deviance.xy[:-1])[:, 0]
    scores -= np.einsum("jq,jqp->jp", effects, deviance.b[:, :, :-1])
    scores *= problem.cluster_weights[:, None]
    return scores.T @ scores * len(scores) / (len(scores) - 1)


def fit_problem(problem: MixedProblem, given: Floats | None = None) -> MixedFit:
    """`given` is a covariance of the random effects over the residual variance, to keep."""
    deviance = Deviance(problem)
    triangle, to_z = deviance.triangle, deviance.to_z
    if given is None:
        point, converged = _minimum(deviance)
    else:
        sizes, axes = np.linalg.eigh(np.linalg.solve(to_z, np.linalg.solve(to_z, given).T))
        point, converged = deviance.at(axes * np.sqrt(sizes.clip(0))), True
    inverse, back = np.linalg.inv(point.xy_xy[:-1, :-1]), np.linalg.inv(triangle[:-1, :-1])
    residual = np.append(-inverse @ point.xy_xy[:-1, -1], 1)
    unit, d = triangle[-1, -1], point.factor @ point.factor.T
    variance = residual @ point.xy_xy @ residual / deviance.residual_df
    effects = point.z_xy @ residual @ d
    covariance = variance * inverse
    if problem.is_survey:
        covariance = inverse @ _robust(deviance, residual, effects) @ inverse
    boundary = _boundary_notes(problem, point.factor, to_z)
    return MixedFit(
        loglik=-point.deviance / 2,
        sigma2=float(unit**2 * variance),
        singular=bool(boundary),
        converged=converged,
        notes=(*problem.notes, *boundary, *[_UNSETTLED] * (not converged)),
        backend=BACKEND,
        problem=problem,
        estimates=frozen(back @ (triangle[:-1, -1] - unit * residual[:-1])),
        covariance=frozen(unit**2 * back @ covariance @ back.T),
        g=frozen(unit**2 * variance * to_z @ d @ to_z.T),
        effects=frozen(unit * effects @ to_z.T),
    )
