"""The Rasch model by conditional maximum likelihood."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from pyirt import BACKEND
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import specify
from pyirt.cml.result import RaschFit
from pyirt.cml.statistics import Statistics, sufficient_statistics
from pyirt.data.sample import Sample
from pyirt.errors import ConvergenceWarning, listing, warn
from pyirt.numerics.arrays import Floats
from pyirt.numerics.linear import invert_information
from pyirt.numerics.optimiser import Ascent

DEFAULT_TOL = 1e-8
_MOST_ITERATIONS = 2000


class RaschEstimate(NamedTuple):
    loglik: float
    difficulties: Floats  # centred
    statistics: Statistics
    faults: list[str]


def estimate(sample: Sample, tol: float | None) -> RaschEstimate:
    statistics = sufficient_statistics(sample)
    likelihood = RaschLikelihood(statistics)
    ascent = Ascent(likelihood.start(), np.outer([-np.inf, np.inf], np.ones(len(sample.items))))
    faults = []
    if not ascent.climb(likelihood, tol or DEFAULT_TOL, _MOST_ITERATIONS):
        moving = listing(sample.items[item] for item in np.argsort(-np.abs(ascent.step))[:3])
        faults.append(
            f"Not converged after {ascent.iterations} iterations. Moving most: {moving}. "
            "Try a larger tol."
        )
        warn(faults[0], ConvergenceWarning)
    return RaschEstimate(ascent.value, ascent.x - ascent.x.mean(), statistics, faults)


def _covariance(statistics: Statistics, difficulties: Floats) -> Floats:
    return invert_information(RaschLikelihood(statistics).information(difficulties)[1:, 1:])[0]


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
    problem = specify(data, weights, tol)
    loglik, difficulties, statistics, faults = estimate(problem.sample, tol)
    npar = difficulties.size - 1
    return RaschFit(
        loglik=loglik,
        npar=npar,
        aic=-2 * loglik + 2 * npar,
        bic=-2 * loglik + math.log(problem.sample.weights.sum()) * npar,
        converged=not faults,
        notes=(*faults, *problem.sample.notes),
        backend=BACKEND,
        problem=problem,
        centred=difficulties,
        contrasts=difficulties[1:] - difficulties[0],
        find_covariance=functools.partial(_covariance, statistics, difficulties),
    )
