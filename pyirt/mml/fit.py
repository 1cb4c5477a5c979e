"""Marginal maximum likelihood estimation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt import BACKEND
from pyirt.errors import ConvergenceWarning, warn
from pyirt.mml.calculator import NativeCalculator
from pyirt.mml.estimate import Estimate, encode_groups, estimate
from pyirt.mml.information import covariance
from pyirt.mml.notes import convergence_faults, estimate_notes, grid_notes
from pyirt.mml.patterns import Block
from pyirt.mml.problem import Problem, specify
from pyirt.mml.result import MirtFit

if TYPE_CHECKING:
    import pandas as pd


def mirt(
    data: Any,
    model: int = 1,
    itemtype: str | Sequence[str] | None = None,
    *,
    se: bool = False,
    survey_weights: Any = None,
    freq_weights: Any = None,
    pars: "pd.DataFrame | None" = None,
    quadpts: int | None = None,
    theta_lim: tuple[float, float] | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    compat: bool = False,
) -> MirtFit:
    """Fit an item response model by marginal maximum likelihood.

    Parameters
    ----------
    data
        Persons by items: a DataFrame or array with NaN for missing, or `Responses`.
    model
        The number of factors, which must be 1.
    itemtype
        ``"2PL"`` (the default) or ``"Rasch"``, for all items or for each. If all are Rasch
        items, the latent variance is estimated.
    se
        Whether to compute `vcov` and standard errors.
    survey_weights, freq_weights
        Sampling weights, and counts of repeated rows.
    pars
        Rows of `fit.parameters`, edited: start values, fixed values, bounds and ties.
    quadpts, theta_lim
        A fixed grid as in mirt. By default the grid adapts until it is accurate.
    tol
        Stop when every parameter is estimated to be this close to the optimum; 1e-6 by default.
    max_iter
        The most iterations. With 0, the model is evaluated at `pars` and not fitted.
    compat
        Follow mirt's conventions: 61 fixed nodes on [-6, 6], and survey weights as frequencies
        in standard errors.
    """
    return fit_problem(specify(**locals()))


def _facing_most_items(problem: Problem, blocks: list[list[Block]]) -> Estimate:
    """A scale and its mirror image fit equally well. Pick the one with more positive slopes."""
    found = estimate(problem, blocks)
    table = found.likelihood.free.table_at(found.x)
    rows = table.item_rows[:, 0]
    slopes = table.value[rows]
    if problem.has_pars or not table.free[rows].all() or slopes.min() >= 0:
        return found
    if (np.sign(slopes).sum(), slopes.sum()) >= (0, 0):
        return found
    mirrored = table.value.copy()
    mirrored[rows] *= -1
    again = estimate(replace(problem, table=table.with_values(mirrored)), blocks)
    return again._replace(iterations=found.iterations + again.iterations)


def fit_problem(problem: Problem) -> MirtFit:
    blocks = encode_groups(problem)
    found = _facing_most_items(problem, blocks)
    likelihood, free = found.likelihood, found.likelihood.free
    table = free.table_at(found.x)

    faults = convergence_faults(found)
    converged, matrix = not faults, None
    if problem.se:
        matrix, flat = covariance(problem, likelihood, found.x)
        if flat.size:
            faults.append(
                "No standard errors: the information matrix is singular in "
                f"{table.describe(free.rows[flat])}. Fix or remove those parameters."
            )
    if problem.max_iter == 0:
        faults = [] if converged else ["Evaluated at the given parameters, not fitted."]
    elif faults:
        warn(" ".join(faults), ConvergenceWarning)

    deviance = -2 * likelihood.loglik
    return MirtFit(
        loglik=likelihood.loglik,
        npar=free.n,
        aic=deviance + 2 * free.n,
        bic=deviance + math.log(problem.sample.weights.sum()) * free.n,
        converged=converged,
        iterations=found.iterations,
        notes=(
            *faults,
            *problem.sample.notes,
            *estimate_notes(table),
            *grid_notes(found, blocks, float(problem.sample.weights.mean())),
        ),
        backend=BACKEND,
        problem=problem,
        table=table,
        covariance=matrix,
        calculator=NativeCalculator(table),
    )
