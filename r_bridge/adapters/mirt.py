"""mirt."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

import pyirt
from pyirt.errors import DataWarning, ModelError
from pyirt.items import ITEM_TYPES
from pyirt.mml.free import FreeParameters
from pyirt.mml.groups import KEYWORDS
from pyirt.mml.histogram import Histogram
from pyirt.mml.problem import MirtOptions, Problem, check_keywords
from pyirt.mml.published import assumptions, read_published
from pyirt.mml.specification import specify, specify_groups, specify_tiers
from pyirt.mml.table import ParameterTable
from pyirt.models.fixed import specify_fixed
from pyirt.models.model import ItemModel
from pyirt.models.result import MirtFit
from pyirt.numerics.arrays import Floats, Ints
from r_bridge.adapters.mirt_calculator import RCalculator, grid_arguments
from r_bridge.errors import RError, convergence_notes
from r_bridge.routing import package

if TYPE_CHECKING:
    import pandas as pd

# Without clusters or strata, mirt takes survey weights for frequencies.
_SE_TYPES = {
    "observed": "Oakes",
    "design": "Oakes",
    "crossprod": "crossprod",
    "sandwich": "sandwich",
}


def _table_columns(table: ParameterTable) -> dict[str, Any]:
    """Items and groups travel as numbers, so that R never makes names of the user's text."""
    item = np.zeros(table.value.size + 1)
    item[table.item_rows] = np.arange(len(table.item_rows))[:, None] % len(table.items) + 1
    item[table.beta_rows] = -1
    names = [name for _, _, name in table.labels]
    names[len(names) - table.beta_rows.size :] = [
        f"F1_x{n + 1}" for n in range(table.beta_rows.size)
    ]
    numbers = ("value", "free", "lower", "upper", "tie", "prior_1", "prior_2")
    return {
        "group": np.arange(table.value.size) // (table.value.size // len(table.groups)) + 1,
        "item": item[:-1],
        "name": names,
        "prior": [str(name) for name in table.prior],
        **{name: getattr(table, name) for name in numbers},
    }


def _factors(problem: Problem) -> dict[str, Any]:
    """`loads` is None for a number of factors. `specific` is None unless `bfactor` can do."""
    table, structure = problem.table, problem.structure
    loads, specific, n = structure.loads[problem.sample.kept_items], None, structure.n_specific
    if n:
        is_open = table.is_open
        fits_tiers = is_open[table.cov_rows[:, -n:]].sum(axis=2).max() == 1
        if (
            fits_tiers
            and not (is_open[table.slope_rows] & ~np.tile(loads, (len(table.groups), 1)))[
                :, -n:
            ].any()
        ):
            specific = np.where(loads[:, -n:].any(axis=1), loads[:, -n:].argmax(axis=1) + 1, np.nan)
            loads = loads[:, :-n]
    is_a_number = table.is_exploratory or table.n_factors == 1
    return {"n": table.n_factors, "loads": None if is_a_number else loads, "specific": specific}


def _model(problem: Problem) -> dict[str, Any]:
    """mirt reads the invariance keywords itself, unless it needs the whole table anyway."""
    table, itemtypes = problem.table, list(problem.itemtypes)
    use_table = problem.has_pars or bool(table.inestimable)
    use_table |= bool(table.histogram)
    if problem.group_of is not None and any(ITEM_TYPES[name].is_rating_scale for name in itemtypes):
        if "grsm" in itemtypes:
            raise RError("multipleGroup loses the grsm's constraints. Use pyirt.multiple_group.")
        # It loses the rsm's too, but that is a gpcmIRT with the table's constraints.
        itemtypes, use_table = ["gpcmIRT" if name == "rsm" else name for name in itemtypes], True
    elif problem.has_pars and not table.tie.any():  # mirt would tie even fixed thresholds
        itemtypes = ["gpcmIRT" if name == "rsm" else name for name in itemtypes]
    return {
        "factors": _factors(problem),
        "itemtype": itemtypes,
        "table": _table_columns(table),
        "use_table": use_table,
        "histogram": table.histogram and table.histogram.weights[: table.histogram.grid.n],
        "estimates_histogram": problem.estimates_histogram,
        "keywords": [word for word in KEYWORDS if word in problem.invariance],
        "anchors": np.flatnonzero([item in problem.invariance for item in table.items]) + 1,
    }


def _covariance(reply: Mapping[str, Any], free: FreeParameters) -> tuple[Floats, Ints]:
    """The matrix, and the place in it of each of mirt's rows."""
    matrix, places = np.full((free.n, free.n), np.nan), np.empty(0, np.int64)
    if reply["covariance"] is not None:
        places = free.place_of_row[reply["covariance_rows"].astype(int)]
        matrix[np.ix_(places, places)] = reply["covariance"]
    return matrix, places


def _rows(problem: Problem) -> dict[str, Floats | Ints | None]:
    """mirt counts categories in the data, so any that a group lacks get rows without weight."""
    sample, n_groups = problem.sample, len(problem.table.groups)
    codes, sizes = sample.answers.to_matrix(), [f.n_categories for f in problem.table.families]
    weights, regression = sample.weights, problem.table.regression
    covariates = regression.matrix if regression else None
    if covariates is not None and not problem.is_survey:  # mirt would ignore the counts
        rows = np.arange(weights.size).repeat(weights.astype(np.int64))
        codes, covariates, weights = codes[rows], covariates[rows], np.ones(rows.size)
    groups: Ints = np.zeros(len(codes), np.int64)
    if problem.group_of is not None:
        groups = problem.group_of[sample.persons]
    if np.count_nonzero(problem.seen) < n_groups * sum(sizes):
        filler = np.arange(max(sizes))[:, None] % sizes
        codes = np.vstack([codes, *[filler] * n_groups])
        weights = np.append(weights, np.zeros(n_groups * len(filler)))
        if covariates is not None:
            raise RError("mirt's latent regression needs every category to occur. Use pyirt.mirt.")
        groups = np.append(groups, np.arange(n_groups).repeat(len(filler)))
    return {
        "codes": codes,
        "covariates": covariates,
        "weights": None if (weights == 1).all() else weights,
        "groups": None if problem.group_of is None else groups + 1,
    }


def _sampling(problem: Problem) -> dict[str, Any] | None:
    """Each sampled unit's stratum, and each person's unit. R adds up mirt's scores by them."""
    if problem.sampling is None:
        return None
    stratum_of, cluster_of = problem.sampling[:2]
    if problem.group_of is not None or problem.table.regression or problem.frequencies is not None:
        raise RError(
            "mirt gives no scores by person for groups, a regression or freq_weights, so R cannot "
            "compute these standard errors. Use pyirt."
        )
    answers = problem.sample.answers
    if problem.free.has_latent and answers.counts.min() < answers.n_items:
        raise RError(
            "With missing answers, mirt's scores of a mean or variance are wrong. Use pyirt."
        )
    unit_of = np.arange(stratum_of.size) if cluster_of is None else cluster_of
    strata = np.zeros(unit_of.max() + 1)
    strata[unit_of] = stratum_of
    return {"strata": strata, "unit_of": unit_of[problem.sample.persons] + 1}


def _notes(problem: Problem) -> list[str]:
    notes = list(problem.notes)
    if problem.table.regression and problem.is_survey:
        notes.append("mirt's latent regression ignores weights.")
    if problem.is_survey and problem.se_type and not problem.sampling:
        notes.append("mirt's standard errors take survey weights for frequencies.")
    if problem.table.is_exploratory:
        notes.append("mirt's scores of an exploratory model are wrong, and so is Q3. Use pyirt's.")
    return notes


def fit_arguments(problem: Problem) -> dict[str, Any]:
    """Those of `mirt_fit` in R."""
    return {
        **_rows(problem),
        **_model(problem),
        **grid_arguments(problem.grid),
        "se_type": problem.se_type and _SE_TYPES[problem.se_type],
        "sampling": _sampling(problem),
        "tol": problem.tol,
        "max_iter": problem.max_iter,
    }


def fit_problem(problem: Problem) -> MirtFit:
    r_package, sample = package("mirt"), problem.sample
    reply = r_package.call("mirt_fit", **fit_arguments(problem))
    table, converged = problem.table.with_values(reply["values"]), bool(reply["converged"][0] == 1)
    if problem.estimates_histogram and problem.grid:
        weights = np.pad(reply["histogram"], (0, problem.grid.points.size - problem.grid.n))
        table = table.with_histogram(Histogram(problem.grid, weights), problem.compat)
    covariance, places = (
        _covariance(reply, FreeParameters(table)) if problem.se_type else (None, None)
    )
    return MirtFit(
        loglik=reply["loglik"].item(),
        npar=int(reply["npar"].item()),
        aic=reply["aic"].item(),
        bic=reply["bic"].item(),
        converged=converged,
        iterations=int(reply["iterations"].item()),
        notes=(*convergence_notes(r_package, converged or not problem.estimates), *_notes(problem)),
        backend=r_package,
        codebook=problem.responses.codebook(sample.kept_items),
        itemtypes=problem.itemtypes,
        compat=problem.compat,
        problem=problem,
        table=table,
        covariance=covariance,
        design_df=problem.design_df,
        calculator=RCalculator(
            r_package,
            reply["model"],
            table.factors,
            {False: reply["coef"], True: reply["irt_coef"]},
            None if problem.compat else table.histogram,
            places,
        ),
    )


def mirt(
    data: Any,
    model: int | str = 1,
    itemtype: str | Sequence[str] | None = None,
    **options: Unpack[MirtOptions],
) -> MirtFit:
    """`pyirt.mirt`, computed by R's mirt. Its conventions hold whatever `compat` says.

    `tol` and `max_iter` are mirt's `TOL` and `NCYCLES`. Below 1e-6, `tol` continues the default
    fit with mirt's Newton-Raphson M-step.
    """
    check_keywords(options)
    return fit_problem(specify(data, model, itemtype, **options))


def multiple_group(
    data: Any,
    model: int | str = 1,
    group: Any = None,
    itemtype: str | Sequence[str] | None = None,
    *,
    invariance: Sequence[Hashable] = (),
    **options: Unpack[MirtOptions],
) -> MirtFit:
    """`pyirt.multiple_group`, computed by mirt's `multipleGroup`."""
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
    """`pyirt.bfactor`, computed by mirt."""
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
    """`pyirt.fixed_calib`, computed by mirt with those items fixed. It is not `fixedCalib`."""
    return fit_problem(specify_fixed(data, old, model, itemtype, group, options))


def from_coef(
    table: Any,
    itemtype: str | Sequence[str],
    *,
    mean: ArrayLike = 0.0,
    variance: ArrayLike = 1.0,
    scaling: float = 1.0,
    first_code: int = 0,
    compat: bool = False,
) -> ItemModel:
    """`pyirt.from_coef`, as a mirt object on a few rows that show each code."""
    found, itemtypes, responses = read_published(
        table, itemtype, (mean, variance), scaling, first_code
    )
    types = dict(zip(found.items, itemtypes, strict=True))
    each = [types.get(item, "2PL") for item in responses.items]
    pars = found.to_frame()[["item", "name", "value"]]
    syntax = "\n".join(f"F{n + 1} = 1-{len(each)}" for n in range(found.n_factors))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        fit = mirt(responses, syntax, each, pars=pars, max_iter=0, compat=compat)
    assert isinstance(fit.calculator, RCalculator)
    calculator, notes = replace(fit.calculator, factors=found.factors), assumptions(found, variance)
    return ItemModel(notes, fit.backend, fit.codebook, itemtypes, found, compat, calculator)


def anova(first: MirtFit, second: MirtFit) -> "pd.DataFrame":
    """`pyirt.anova` of two results of the bridge, computed by mirt."""
    if not isinstance(getattr(first, "calculator", None), RCalculator):
        raise ModelError("r_bridge.anova compares results of r_bridge. Use pyirt.anova for others.")
    return pyirt.anova(first, second)
