"""Marginal maximum likelihood estimation."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from pyirt import BACKEND
from pyirt.errors import ConvergenceWarning, warn
from pyirt.mml.calculator import NativeCalculator
from pyirt.mml.estimate import Estimate, encode_groups, estimate
from pyirt.mml.information import covariance
from pyirt.mml.notes import convergence_faults, estimate_notes, grid_notes
from pyirt.mml.patterns import Block
from pyirt.mml.problem import MirtOptions, Problem
from pyirt.mml.result import MirtFit
from pyirt.mml.specification import specify, specify_groups

if TYPE_CHECKING:
    import pandas as pd


def mirt(
    data: Any,
    model: int | str = 1,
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
        1, for a single factor, or mirt syntax with one factor.
    itemtype
        For all items or for each: ``"Rasch"``, ``"2PL"``, ``"3PL"``, ``"4PL"``, ``"graded"``,
        ``"gpcm"``, ``"gpcmIRT"``, ``"nominal"``, ``"rsm"`` or ``"grsm"``. By default 2PL for
        binary items and graded for others. With only Rasch or rsm, the variance is estimated.
    se
        Whether to compute `vcov` and standard errors.
    survey_weights, freq_weights
        Sampling weights, and counts of repeated rows.
    pars
        Rows of `fit.parameters`, edited: start values, fixed values, bounds, ties and priors.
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


def multiple_group(
    data: Any,
    model: int | str = 1,
    group: Any = None,
    itemtype: str | Sequence[str] | None = None,
    *,
    invariance: Sequence[Hashable] = (),
    **options: Unpack[MirtOptions],
) -> MirtFit:
    """Fit a model to several groups at once. By default each has its own item parameters.

    Parameters
    ----------
    group
        Each person's group. The reference is the first in sorted order, or the first category
        of a Categorical.
    invariance
        Any of ``"slopes"``, ``"intercepts"``, ``"free_means"``, ``"free_var"``, and the names
        of anchor items, whose parameters are all equal across groups.
    data, model, itemtype, **options
        As for `mirt`.
    """
    return fit_problem(specify_groups(data, model, group, itemtype, invariance, options))


def _facing_most_items(problem: Problem, blocks: list[list[Block]]) -> Estimate:
    """A scale and its mirror image fit equally well. Pick the one with more positive slopes."""
    found = estimate(problem, blocks)
    table = found.likelihood.free.table_at(found.x)
    rows = table.item_rows[:, 0]
    slopes = table.value[rows]
    # Locations such as b would have to turn as well, and groups need not turn together.
    is_symmetric = problem.group_of is None and all("c" not in f.names for f in table.bank.batches)
    if problem.has_pars or not is_symmetric or not table.free[rows].all() or slopes.min() >= 0:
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
            *estimate_notes(problem, found, table),
            *grid_notes(found, blocks, float(problem.sample.weights.mean())),
        ),
        backend=BACKEND,
        codebook=problem.responses.codebook(problem.sample.kept_items),
        compat=problem.compat,
        problem=problem,
        table=table,
        covariance=matrix,
        calculator=NativeCalculator(table, problem.compat),
    )
