"""mirt."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

import pyirt
from pyirt.data.answers import Answers
from pyirt.errors import ModelError
from pyirt.items import ITEM_TYPES
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.groups import KEYWORDS
from pyirt.mml.problem import MirtOptions, Problem
from pyirt.mml.result import MirtFit
from pyirt.mml.specification import specify, specify_groups
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from r_bridge.adapters.mirt_diagnostics import RDiagnostics
from r_bridge.errors import RError, convergence_notes
from r_bridge.routing import Package, package

if TYPE_CHECKING:
    import pandas as pd


def _grid_arguments(grid: Grid | None) -> dict[str, Any]:
    if grid is None:
        return {"quadpts": None, "theta_lim": None}
    return {"quadpts": grid.n, "theta_lim": np.array([grid.low, grid.high])}


@dataclass(frozen=True)
class RCalculator(RDiagnostics):
    package: Package
    model: bytes
    coefficients: Mapping[bool, Mapping[str, Floats] | None]

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        if (columns := self.coefficients[bool(irt_pars)]) is None:
            raise RError("mirt has no IRT parameters for the grsm. Use irt_pars=False.")
        return columns

    def scores(self, answers: Answers, group: int, method: str, grid: Grid | None) -> Floats:
        arguments = {"codes": answers.to_matrix(), "group": group + 1, **_grid_arguments(grid)}
        return np.asarray(
            self.package.call("mirt_scores", model=self.model, method=method, **arguments)
        )

    def wle_notes(self) -> list[str]:
        return []

    def anova(self, smaller: MirtFit, larger: MirtFit) -> Mapping[str, Floats]:
        assert isinstance(larger.calculator, RCalculator)
        models = {"smaller": self.model, "larger": larger.calculator.model}
        return dict(self.package.call("mirt_anova", **models))


def _table_columns(table: ParameterTable) -> dict[str, Any]:
    """Items and groups travel as numbers, so that R never makes names of the user's text."""
    item = np.zeros(table.value.size + 1)
    item[table.item_rows] = np.arange(len(table.item_rows))[:, None] % len(table.items) + 1
    numbers = ("value", "free", "lower", "upper", "tie", "prior_1", "prior_2")
    return {
        "group": np.arange(table.value.size) // (table.value.size // len(table.groups)) + 1,
        "item": item[:-1],
        "name": [name for _, _, name in table.labels],
        "prior": [str(name) for name in table.prior],
        **{name: getattr(table, name) for name in numbers},
    }


def _model(problem: Problem) -> dict[str, Any]:
    """mirt reads the invariance keywords itself, unless it needs the whole table anyway."""
    table, itemtypes = problem.table, list(problem.itemtypes)
    use_table = problem.has_pars or bool(table.inestimable)
    if problem.group_of is not None and any(ITEM_TYPES[name].is_rating_scale for name in itemtypes):
        if "grsm" in itemtypes:
            raise RError("multipleGroup loses the grsm's constraints. Use pyirt.multiple_group.")
        # It loses the rsm's too, but that is a gpcmIRT with the table's constraints.
        itemtypes, use_table = ["gpcmIRT" if name == "rsm" else name for name in itemtypes], True
    return {
        "itemtype": itemtypes,
        "table": _table_columns(table),
        "use_table": use_table,
        "keywords": [word for word in KEYWORDS if word in problem.invariance],
        "anchors": np.flatnonzero([item in problem.invariance for item in table.items]) + 1,
    }


def _covariance(reply: Mapping[str, Any], table: ParameterTable) -> Floats:
    free = FreeParameters(table)
    matrix = np.full((free.n, free.n), np.nan)
    if reply["covariance"] is not None:
        places = free.place_of_row[reply["covariance_rows"].astype(int)]
        matrix[np.ix_(places, places)] = reply["covariance"]
    return matrix


def _rows(problem: Problem) -> dict[str, Floats | Ints | None]:
    """mirt counts categories in the data, so any that a group lacks get rows without weight."""
    sample, n_groups = problem.sample, len(problem.table.groups)
    codes, sizes = sample.answers.to_matrix(), [f.n_categories for f in problem.table.families]
    weights = sample.weights
    groups: Ints = np.zeros(len(codes), np.int64)
    if problem.group_of is not None:
        groups = problem.group_of[sample.persons]
    if np.count_nonzero(problem.seen) < n_groups * sum(sizes):
        filler = np.arange(max(sizes))[:, None] % sizes
        codes = np.vstack([codes, *[filler] * n_groups])
        weights = np.append(weights, np.zeros(n_groups * len(filler)))
        groups = np.append(groups, np.arange(n_groups).repeat(len(filler)))
    return {
        "codes": codes,
        "weights": None if (weights == 1).all() else weights,
        "groups": None if problem.group_of is None else groups + 1,
    }


def fit_problem(problem: Problem) -> MirtFit:
    r_package, sample = package("mirt"), problem.sample
    reply = r_package.call(
        "mirt_fit",
        **_rows(problem),
        **_model(problem),
        **_grid_arguments(problem.grid),
        se=bool(problem.se),
        tol=problem.tol,
        max_iter=problem.max_iter,
    )
    table, converged = problem.table.with_values(reply["values"]), bool(reply["converged"][0] == 1)
    return MirtFit(
        loglik=reply["loglik"].item(),
        npar=int(reply["npar"].item()),
        aic=reply["aic"].item(),
        bic=reply["bic"].item(),
        converged=converged,
        iterations=int(reply["iterations"].item()),
        notes=(*convergence_notes(r_package, converged or not problem.estimates), *sample.notes),
        backend=r_package,
        codebook=problem.responses.codebook(sample.kept_items),
        compat=problem.compat,
        problem=problem,
        table=table,
        covariance=_covariance(reply, table) if problem.se else None,
        calculator=RCalculator(
            r_package, reply["model"], {False: reply["coef"], True: reply["irt_coef"]}
        ),
    )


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
    """`pyirt.mirt`, computed by R's mirt. Its conventions hold whatever `compat` says.

    `tol` and `max_iter` are mirt's `TOL` and `NCYCLES`. Below 1e-6, `tol` continues the default
    fit with mirt's Newton-Raphson M-step.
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
    """`pyirt.multiple_group`, computed by mirt's `multipleGroup`."""
    return fit_problem(specify_groups(data, model, group, itemtype, invariance, options))


def anova(first: MirtFit, second: MirtFit) -> "pd.DataFrame":
    """`pyirt.anova` of two results of the bridge, computed by mirt."""
    if not isinstance(getattr(first, "calculator", None), RCalculator):
        raise ModelError("r_bridge.anova compares results of r_bridge. Use pyirt.anova for others.")
    return pyirt.anova(first, second)
