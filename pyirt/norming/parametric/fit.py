"""cNORM's parametric models, by maximum likelihood."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from pyirt import BACKEND
from pyirt.errors import ConvergenceWarning, warn
from pyirt.norming.model import NormModel
from pyirt.norming.parametric.likelihood import Likelihood
from pyirt.norming.parametric.model import parametric_model
from pyirt.norming.parametric.problem import (
    BetaBinomialOptions,
    ParametricProblem,
    ShashOptions,
    specify_betabinomial,
    specify_shash,
)
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.norming.sample import NormSample
from pyirt.numerics.arrays import Floats, frozen

_NO_PEAK = (
    "The likelihood has no finite peak. The scores vary less than this distribution can, or heap "
    "at a floor or a ceiling. Lower the degrees, or use fit_norms."
)


def cnorm_betabinomial(
    score: Any, *, age: Any = None, **options: Unpack[BetaBinomialOptions]
) -> ParametricNorms:
    """Norms for a number of correct answers, from a beta-binomial distribution.

    Parameters
    ----------
    score, age
        Each person's raw score and age. The age is named, because R takes it first.
    n
        The highest possible score.
    alpha, beta
        The degrees in age of log α and log β: 3 by default.
    weights, scale, descend, real, compat
        As for `cnorm`.
    """
    return _warned(fit_problem(specify_betabinomial(score, age, **options)))


def cnorm_shash(score: Any, *, age: Any = None, **options: Unpack[ShashOptions]) -> ParametricNorms:
    """Norms for continuous scores, from a sinh-arcsinh distribution.

    Parameters
    ----------
    score, age
        Each person's raw score and age. The age is named, because R takes it first.
    mu_degree, sigma_degree, epsilon_degree, delta_degree
        The degrees in age of location, log scale, skew and log tail weight: 3, 2, 2 and 1.
    delta
        The tail weight, with ``delta_degree=None``.
    weights, scale, descend, real, compat
        As for `cnorm`.
    """
    return _warned(fit_problem(specify_shash(score, age, **options)))


def _warned(norms: ParametricNorms) -> ParametricNorms:
    if not norms.converged:
        warn(_NO_PEAK, ConvergenceWarning)
    return norms


def _refit(problem: ParametricProblem, sample: NormSample) -> NormModel:
    return fit_problem(replace(problem, sample=sample)).model


def fit_problem(problem: ParametricProblem, given: Floats | None = None) -> ParametricNorms:
    """With `given` coefficients, nothing is estimated."""
    sample, likelihood = problem.sample, Likelihood(problem)
    coefficients, converged = likelihood.maximise() if given is None else (given.copy(), True)
    covariance, possible = likelihood.covariance(coefficients), problem.family.possible
    return ParametricNorms(
        notes=sample.notes + (() if converged else (_NO_PEAK,)),
        backend=BACKEND,
        sample=sample,
        model=parametric_model(problem, coefficients, covariance, sample.outline),
        possible=possible,
        refit=partial(_refit, problem),
        loglik=likelihood.at(coefficients)[0] * float(sample.case_weights.mean()),
        converged=converged,
        estimates=frozen(coefficients),
        errors=frozen(np.sqrt(np.diagonal(covariance))),
        problem=problem,
    )
