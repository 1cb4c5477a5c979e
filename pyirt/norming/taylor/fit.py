"""Continuous norming by cNORM's method (Lenhard, Lenhard, Suggate & Segerer, 2018)."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from pyirt import BACKEND
from pyirt.norming.ages import steady_degree
from pyirt.norming.model import NormModel
from pyirt.norming.ranks import rank_norms
from pyirt.norming.sample import NormSample
from pyirt.norming.taylor.design import Design, estimable_design
from pyirt.norming.taylor.model import TaylorModel
from pyirt.norming.taylor.monotonicity import Monotonicity
from pyirt.norming.taylor.problem import TaylorOptions, TaylorProblem, specify
from pyirt.norming.taylor.result import TaylorNorms
from pyirt.norming.taylor.selection import Selection
from pyirt.numerics.arrays import frozen


def cnorm(
    raw: Any, group: Any = None, age: Any = None, **options: Unpack[TaylorOptions]
) -> TaylorNorms:
    """Model raw scores as a polynomial in norm score (L) and age (A).

    Parameters
    ----------
    raw, group
        Each person's score, and age group as a number such as its mean age. With neither `group`
        nor `age`, the norms are for one population.
    age
        Exact ages, to use in the polynomial. Without `group`, they are grouped by `get_groups`.
    width
        Rank within a sliding window of ages that is this wide, in place of groups.
    weights
        Case weights, for the ranks and the regression.
    scale
        ``"T"``, ``"IQ"``, ``"z"``, ``"percentile"``, or a mean and a standard deviation.
    method
        The rank formula, 1 to 7; 4 is Rankit.
    descend
        Whether a lower raw score is better.
    k, t
        The highest powers of L and A: 5 and 3 by default. Giving one sets both.
    terms, predictors, r2
        The number of terms, their names, or the adjusted R² for the fewest terms to pass. By
        default, the most that keep the model monotone.
    extensive
        False considers only the best subset of each size, and takes the first to pass 0.99.
    selection
        ``"paper"`` tries four terms, then three, then more, with k = t = 4.
    real
        Raw scores and ages that are true although they lie far from all others.
    compat
        Follow cNORM in its conventions; the manual lists them.
    """
    return fit_problem(specify(raw, group, age, **options))


def _refit(problem: TaylorProblem, sample: NormSample) -> NormModel:
    return fit_problem(replace(problem, sample=sample)).model


def fit_problem(problem: TaylorProblem) -> TaylorNorms:
    sample, t, notes = problem.sample, problem.t, list(problem.sample.notes)
    norms = rank_norms(sample, problem.method, problem.width)
    if not problem.compat:
        steady = steady_degree(sample.ages, t)
        if steady < t and steady < np.unique(sample.ages).size - 1:
            t = steady
            notes.append(f"The ages have wide gaps, so t={t} is used. compat=True keeps cNORM's.")
    design, origin, design_notes = estimable_design(
        sample.raw, norms, sample.ages, sample.weights, problem.k, t
    )
    ages, unweighted = sample.ages - origin, design
    if sample.weights is not None:
        unweighted = Design(sample.raw, norms, ages, None, design.k, design.t)
    monotone = Monotonicity(design.k, design.t, sample, norms, ages)
    subset, selection_notes = Selection(problem, design, unweighted, monotone).choose()
    model = TaylorModel(sample.scale, sample.sign, design.solve(subset), origin)

    names = list(design.terms)
    terms = tuple(names[term] for term in subset)
    powers = np.array([(0, 0), *(design.terms[term] for term in terms)]).T
    if not powers[0].any():
        notes.append(
            "No term holds the norm score, so this model gives no norms. Allow more terms."
        )
    return TaylorNorms(
        notes=(*notes, *design_notes, *selection_notes),
        backend=BACKEND,
        sample=sample,
        model=model,
        refit=partial(_refit, problem),
        terms=terms,
        degrees=(design.k, design.t),
        age_origin=origin,
        rmse=float(np.sqrt(np.mean((sample.raw - model.predict_raw(norms, sample.ages)) ** 2))),
        adjusted_r2=design.adjusted_r2(subset),
        ranked=frozen(norms),
        problem=problem,
        estimates=model.coefficients[*powers],
    )
