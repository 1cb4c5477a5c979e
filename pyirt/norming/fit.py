"""Continuous norming by cNORM's method (Lenhard, Lenhard, Suggate & Segerer, 2018)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyirt import BACKEND
from pyirt.errors import ModelError, listing
from pyirt.norming.design import Design, estimable_design, steady_degree
from pyirt.norming.problem import NormProblem, specify
from pyirt.norming.ranks import rank_norms
from pyirt.norming.result import Norms
from pyirt.norming.selection import Monotonicity, select_terms
from pyirt.norming.taylor import TaylorModel
from pyirt.numerics.arrays import Floats, frozen


def _choose_terms(
    problem: NormProblem, design: Design, norms: Floats, ages: Floats
) -> tuple[Sequence[int], list[str]]:
    names, notes = list(design.terms), []
    if (problem.terms or 0) > len(names) or not set(problem.predictors or ()) <= set(names):
        raise ModelError(
            f"The data determine only the {len(names)} terms {listing(names)}. Choose among them."
        )
    monotone = Monotonicity(design, problem.raw, norms, ages, problem.descend)
    subset: Sequence[int]
    if problem.predictors:
        subset = [names.index(name) for name in problem.predictors]
    else:
        unweighted = design
        if problem.weights is not None:
            unweighted = Design(problem.raw, norms, ages, None, design.k, design.t)
        subset, cnorms = select_terms(design, unweighted, monotone, problem.terms, problem.compat)
        if subset != cnorms:
            notes.append(
                f"cNORM's model, with {len(cnorms)} terms, is not monotone at some ages, so the "
                "next that is was chosen. compat=True gives cNORM's."
            )
    if (problem.predictors or problem.compat) and not monotone.throughout(design.solve(subset)):
        notes.append("This model is not monotone at some ages, so its norms jump there.")
    return subset, notes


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
    """Model raw scores as a polynomial in norm score (L) and age (A).

    Parameters
    ----------
    raw, group
        Each person's score, and age group as a number such as its mean age.
    age
        Exact ages, to use in the polynomial in place of `group`.
    weights
        Case weights, for the ranks and the regression.
    scale
        ``"T"``, ``"IQ"``, ``"z"``, or a mean and a standard deviation.
    method
        The rank formula, 1 to 7; 4 is Rankit.
    descend
        Whether a lower raw score is better.
    k, t
        The highest powers of L and A: 5 and 3 by default. Giving one sets both.
    terms, predictors
        The number of terms, or their names. By default, the most that keep the model monotone.
    real
        Raw scores that are true although they lie far from all others.
    compat
        Follow cNORM in checking monotonicity at the youngest and oldest age only, in keeping `t`
        across wide gaps between ages, and in the default limits of `raw_table`.
    """
    return fit_problem(specify(**locals()))


def fit_problem(problem: NormProblem) -> Norms:
    raw = problem.raw
    weights = np.ones(raw.size) if problem.weights is None else problem.weights
    merit = -raw if problem.descend else raw
    norms = rank_norms(merit, problem.group, weights, problem.method, problem.scale)
    t, gap_notes = problem.t, []
    determined = min(t, np.unique(problem.ages).size - 1)
    if (
        not problem.compat
        and determined > 1
        and (steady := steady_degree(problem.ages, t)) < determined
    ):
        t = steady
        gap_notes = [f"The ages have wide gaps, so t={t} is used. compat=True keeps cNORM's."]
    design, origin, design_notes = estimable_design(
        raw, norms, problem.ages, problem.weights, problem.k, t
    )
    subset, selection_notes = _choose_terms(problem, design, norms, problem.ages - origin)
    model = TaylorModel(design.solve(subset), origin, problem.scale, problem.descend)

    names = list(design.terms)
    terms = tuple(names[term] for term in subset)
    powers = np.array([(0, 0), *(design.terms[term] for term in terms)]).T
    return Norms(
        terms=terms,
        degrees=(design.k, design.t),
        age_origin=origin,
        rmse=float(np.sqrt(np.mean((raw - model.predict_raw(norms, problem.ages)) ** 2))),
        sample_norms=frozen(norms),
        notes=(*problem.notes, *gap_notes, *design_notes, *selection_notes),
        backend=BACKEND,
        problem=problem,
        estimates=model.coefficients[*powers],
        model=model,
    )
