"""Rasch models by conditional maximum likelihood, which assumes nothing of ability."""

import math
from typing import Any, NamedTuple

import numpy as np

from pyirt import BACKEND
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import Part, RaschProblem, specify
from pyirt.cml.result import RaschFit
from pyirt.cml.scale import NativeScale
from pyirt.errors import ConvergenceWarning, ModelError, listing, warn
from pyirt.numerics.arrays import Ints
from pyirt.numerics.optimiser import Ascent

DEFAULT_TOL = 1e-8
_MOST_ITERATIONS = 2000
_SUSPECT_STEP = 8.0  # logits between neighbouring thresholds
_ENDLESS_ERROR = 50.0  # a standard error, for weights of mean 1


class RaschEstimate(NamedTuple):
    loglik: float
    scale: NativeScale
    faults: list[str]


def _named(part: Part, places: Ints) -> str:
    return listing(part.sample.items[item] for item in part.design.items_of(places))


def _require_peak(scale: NativeScale) -> None:
    """Thresholds can run away in ways that no check before the fit sees."""
    part = scale.part
    thresholds = scale.threshpar(np.ones(len(part.sample.items), bool), False)[..., 0]
    gaps = np.diff(np.sort(thresholds[np.isfinite(thresholds)]))
    if gaps.max(initial=0) > _SUSPECT_STEP or part.design.has_gap.any():
        errors = np.sqrt(scale.covariance.diagonal() * part.sample.weights.mean())
        if (endless := 1 + np.flatnonzero(~(errors < _ENDLESS_ERROR))).size:
            raise ModelError(
                f"No finite thresholds exist for {_named(part, endless)}. "
                "Merge their rare categories, or add persons."
            )


def estimate(part: Part, tol: float | None) -> RaschEstimate:
    likelihood = RaschLikelihood(part.statistics, part.design)
    ascent = Ascent(likelihood.start(), np.outer([-np.inf, np.inf], np.ones(part.design.n)))
    converged = ascent.climb(likelihood, tol or DEFAULT_TOL, _MOST_ITERATIONS)
    scale, faults = NativeScale(part, part.design.coefficients(ascent.x)), []
    if part.sample.tally.shape[1] > 2:
        _require_peak(scale)
    if not converged:
        moving = _named(part, np.argsort(-np.abs(ascent.step))[:3])
        faults.append(
            f"Not converged after {ascent.iterations} iterations. Moving most: {moving}. "
            "Try a larger tol."
        )
        warn(faults[0], ConvergenceWarning)
    return RaschEstimate(ascent.value, scale, faults)


def fit_problem(problem: RaschProblem) -> RaschFit:
    return result_of(problem, estimate(problem.whole, problem.tol))


def result_of(problem: RaschProblem, found: RaschEstimate, *notes: str) -> RaschFit:
    loglik, scale, faults = found
    npar = scale.coefficients.size
    return RaschFit(
        loglik=loglik,
        npar=npar,
        aic=-2 * loglik + 2 * npar,
        bic=-2 * loglik + math.log(problem.sample.weights.sum()) * npar,
        converged=not faults,
        notes=(*faults, *problem.notes, *problem.sample.key_notes(), *notes),
        backend=BACKEND,
        problem=problem,
        scale=scale,
    )


def raschmodel(data: Any, weights: Any = None, *, tol: float | None = None) -> RaschFit:
    """Fit the Rasch model by conditional maximum likelihood, which assumes nothing of ability.

    Parameters
    ----------
    data
        Persons by binary items: a DataFrame or array with NaN for missing, or `Responses`.
    weights
        How many persons each row stands for.
    tol
        Stop when every difficulty is estimated to be this close to the optimum; 1e-8 by default.
    """
    return fit_problem(specify("Rasch", data, weights, tol))


def pcmodel(
    data: Any, weights: Any = None, nullcats: str = "keep", *, tol: float | None = None
) -> RaschFit:
    """Fit the partial credit model, in which each item has its own thresholds.

    Parameters
    ----------
    data, weights, tol
        As for `raschmodel`, but codes are points, with any number of them.
    nullcats
        A middle code that nobody chose keeps its place with probability 0 (``"keep"``), or the
        codes above it move down (``"downcode"``).
    """
    return fit_problem(specify("pcm", data, weights, tol, nullcats))


def rsmodel(data: Any, weights: Any = None, *, tol: float | None = None) -> RaschFit:
    """Fit the rating scale model: items share their codes and the spacing of their thresholds.

    The arguments are those of `raschmodel`.
    """
    return fit_problem(specify("rsm", data, weights, tol))
