"""mirt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.problem import Problem, specify
from pyirt.mml.result import MirtFit
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from r_bridge.errors import convergence_notes
from r_bridge.routing import Package, package

if TYPE_CHECKING:
    import pandas as pd


def _grid_arguments(grid: Grid | None) -> dict[str, Any]:
    if grid is None:
        return {"quadpts": None, "theta_lim": None}
    return {"quadpts": grid.n, "theta_lim": np.array([grid.low, grid.high])}


@dataclass(frozen=True)
class RCalculator:
    package: Package
    model: bytes
    coefficients: Mapping[bool, Mapping[str, Floats]]

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        return self.coefficients[bool(irt_pars)]

    def eap(self, answers: Answers, grid: Grid | None) -> Floats:
        codes = answers.to_matrix()
        scores: Floats = self.package.call(
            "mirt_eap", model=self.model, codes=codes, **_grid_arguments(grid)
        )
        return scores


def _table_columns(table: ParameterTable) -> dict[str, Any]:
    """Items travel as numbers, so that R never has to make names of the user's text."""
    item = np.zeros(table.value.size + 1)
    item[table.item_rows] = np.arange(len(table.item_rows))[:, None] % len(table.items) + 1
    columns = {name: getattr(table, name) for name in ("value", "free", "lower", "upper", "tie")}
    return {"item": item[:-1], "name": [name for _, _, name in table.labels], **columns}


def _covariance(reply: Mapping[str, Any], table: ParameterTable) -> Floats:
    free = FreeParameters(table)
    matrix = np.full((free.n, free.n), np.nan)
    if reply["covariance"] is not None:
        places = free.place_of_row[reply["covariance_rows"].astype(int)]
        matrix[np.ix_(places, places)] = reply["covariance"]
    return matrix


def _rows(problem: Problem) -> tuple[Floats, Floats | None]:
    """mirt counts categories in the data, so any that nobody chose get rows without weight."""
    sample = problem.sample
    codes, sizes = sample.answers.to_matrix(), [f.n_categories for f in problem.table.families]
    if np.count_nonzero(sample.tally) == sum(sizes):
        return codes, None if (sample.weights == 1).all() else sample.weights
    filler = np.arange(max(sizes))[:, None] % sizes
    return np.vstack([codes, filler]), np.append(sample.weights, np.zeros(len(filler)))


def fit_problem(problem: Problem) -> MirtFit:
    r_package, sample = package("mirt"), problem.sample
    codes, weights = _rows(problem)
    reply = r_package.call(
        "mirt_fit",
        codes=codes,
        itemtype=list(problem.itemtypes),
        weights=weights,
        table=_table_columns(problem.table),
        use_table=problem.has_pars,
        se=bool(problem.se),
        tol=problem.tol,
        max_iter=problem.max_iter,
        **_grid_arguments(problem.grid),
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
        problem=problem,
        table=table,
        covariance=_covariance(reply, table) if problem.se else None,
        calculator=RCalculator(
            r_package, reply["model"], {False: reply["coef"], True: reply["irt_coef"]}
        ),
    )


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
    """`pyirt.mirt`, computed by R's mirt. Its conventions hold whatever `compat` says.

    `tol` and `max_iter` are mirt's `TOL` and `NCYCLES`. Below 1e-6, `tol` also selects mirt's
    Newton-Raphson M-step.
    """
    return fit_problem(specify(**locals()))
