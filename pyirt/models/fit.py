"""Marginal maximum likelihood estimation."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from pyirt import BACKEND
from pyirt.errors import ConvergenceWarning, DataWarning, warn
from pyirt.mml.engine import engine_for
from pyirt.mml.notes import convergence_faults, estimate_notes
from pyirt.mml.problem import MirtOptions, Problem
from pyirt.mml.specification import specify, specify_groups, specify_tiers
from pyirt.mml.table import ParameterTable
from pyirt.models.calculator import NativeCalculator
from pyirt.models.fixed import specify_fixed
from pyirt.models.model import ItemModel
from pyirt.models.result import MirtFit
from pyirt.numerics.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


def mirt(
    data: Any,
    model: int | str = 1,
    itemtype: str | Sequence[str] | None = None,
    *,
    se: bool = False,
    se_type: str | None = None,
    survey_weights: Any = None,
    freq_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    covdata: "pd.DataFrame | None" = None,
    formula: str | None = None,
    dentype: "str | pd.Series[float]" = "Gaussian",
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
        A number of factors, which from 2 up is an exploratory model, or mirt syntax.
    itemtype
        For all items or for each: ``"Rasch"``, ``"2PL"``, ``"3PL"``, ``"4PL"``, ``"graded"``,
        ``"gpcm"``, ``"gpcmIRT"``, ``"nominal"``, ``"rsm"`` or ``"grsm"``. By default 2PL for
        binary items and graded for others. With only Rasch or rsm, the variance is estimated.
    se, se_type
        Whether to compute `vcov` and standard errors, and how: ``"Oakes"`` (the observed
        information; the default), ``"crossprod"`` or ``"sandwich"``.
    survey_weights, freq_weights
        Sampling weights, and counts of repeated rows.
    cluster, strata
        Each person's primary sampling unit and stratum, for design-based standard errors.
    covdata, formula
        A latent regression, such as ``"~ age + sex"``, on the columns of a DataFrame.
    dentype
        The shape of the ability distribution: ``"Gaussian"``, ``"empiricalhist"`` to estimate
        it, or given weights like `fit.histogram`.
    pars
        Rows of `fit.parameters`, edited: start values, fixed values, bounds, ties and priors.
    quadpts, theta_lim
        A fixed grid as in mirt. By default the grid adapts until it is accurate.
    tol
        Stop when every parameter is estimated to be this close to the optimum: by default
        1e-6, or 1e-5 with several factors.
    max_iter
        The most iterations. With 0, the model is evaluated at `pars` and not fitted.
    compat
        Follow mirt's conventions: its fixed nodes on [-6, 6], and survey weights as frequencies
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


def bfactor(
    data: Any,
    specific: Any,
    model2: str | None = None,
    itemtype: str | Sequence[str] | None = None,
    *,
    group: Any = None,
    invariance: Sequence[Hashable] = (),
    **options: Unpack[MirtOptions],
) -> MirtFit:
    """Fit a bifactor or two-tier model: general factors, and at most one specific factor per item.

    Parameters
    ----------
    specific
        Each item's specific factor, as a number from 1 or a name, or None. A list, or by item name.
    model2
        mirt syntax for the general factors, and any constraints. By default `G` on all items.
    data, itemtype, group, invariance, **options
        As for `mirt` and `multiple_group`.
    """
    return fit_problem(specify_tiers(data, specific, model2, itemtype, group, invariance, options))


def fixed_calib(
    data: Any,
    old: ItemModel,
    model: int | str = 1,
    itemtype: str | Sequence[str] | None = None,
    *,
    group: Any = None,
    **options: Unpack[MirtOptions],
) -> MirtFit:
    """Put new items and persons on the scale of an `old` model.

    Columns that `old` has keep its parameters and codes. The others are estimated, with the mean
    and variance of ability.

    Parameters
    ----------
    itemtype
        Of the new items: one, or by name. By default the old model's, if it has only one.
    group
        Gives each group its own mean and variance. All groups share the items.
    data, model, **options
        As for `mirt`.
    """
    return fit_problem(specify_fixed(data, old, model, itemtype, group, options))


def _as_used(problem: Problem, table: ParameterTable, converged: bool) -> ParameterTable:
    """The model as scores and diagnostics see it."""
    if problem.compat:  # after the fit, mirt goes back to a normal distribution
        return replace(table, histogram=None)
    if problem.max_iter == 0 and not converged:  # nothing was estimated from these data
        return table.all_fixed()
    return table


def fit_problem(problem: Problem) -> MirtFit:
    with Progress() as progress:
        engine = engine_for(problem, progress)
        found = engine.search()
        errors = engine.covariance(found) if problem.se_type else None
    free, table, faults = found.free, found.table, convergence_faults(found)
    converged, matrix = not faults, None
    if errors:
        matrix, flat, unspread = errors
        if flat.size:
            faults.append(
                "No standard errors: the information matrix is singular in "
                f"{table.describe(free.rows[flat])}. Fix or remove those parameters."
            )
        if unspread.size:
            faults.append(
                f"No standard error for {table.describe(free.rows[unspread])}: too few persons or "
                "clusters differ in their answers there. Fix those parameters, or add data."
            )
    if problem.max_iter == 0:
        faults = [] if converged else ["Evaluated at the given parameters, not fitted."]
    elif faults:
        warn(" ".join(faults), ConvergenceWarning)
    if (cut_off := engine.cut_off_notes(found)) and not problem.compat:
        warn(cut_off[0], DataWarning)

    deviance, npar = -2 * found.loglik, free.n + problem.n_histogram_weights
    if problem.compat:  # mirt still counts a variance that the histogram has taken over
        npar += problem.free.n - free.n
    return MirtFit(
        loglik=found.loglik,
        npar=npar,
        aic=deviance + 2 * npar,
        bic=deviance + math.log(problem.sample.weights.sum()) * npar,
        converged=converged,
        iterations=found.iterations,
        notes=(
            *faults,
            *cut_off,
            *problem.notes,
            *estimate_notes(problem, found, table),
            *engine.notes(found),
        ),
        backend=BACKEND,
        codebook=problem.responses.codebook(problem.sample.kept_items),
        itemtypes=problem.itemtypes,
        compat=problem.compat,
        problem=problem,
        table=table,
        covariance=matrix,
        design_df=problem.design_df,
        calculator=NativeCalculator(_as_used(problem, table, converged), problem.compat),
    )
