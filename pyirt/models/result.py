"""A fitted item response model, from either backend."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.diagnostics.of_fit import FitDiagnostics
from pyirt.errors import ModelError, check_level
from pyirt.mml.free import FreeParameters
from pyirt.mml.problem import Problem
from pyirt.models.hypotheses import read_hypotheses
from pyirt.models.model import ItemModel
from pyirt.numerics.arrays import Floats
from pyirt.scoring.matching import Examinees, match_groups

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(ItemModel):
    """A model with what its fit found. This much of a fit is saved.

    Attributes
    ----------
    loglik, npar, aic, bic
        The marginal log-likelihood, the number of free parameters and the information criteria.
    converged, iterations
        Whether a finite optimum was reached, and in how many steps.
    """

    loglik: float
    npar: int
    aic: float
    bic: float
    converged: bool
    iterations: int
    covariance: Floats | None
    design_df: float | None  # under clusters or strata

    @property
    def parameters(self) -> "pd.DataFrame":
        """The parameter table, with `se` if it was asked for. Edit it and pass it as `pars`."""
        frame = self.table.to_frame()
        if self.covariance is not None:
            with np.errstate(invalid="ignore"):  # mirt can return negative variances
                errors = np.append(np.sqrt(np.diagonal(self.covariance)), np.nan)
            frame["se"] = errors[FreeParameters(self.table).place_of_row[:-1]]
        return frame

    @property
    def vcov(self) -> "pd.DataFrame":
        """The covariance of the free parameters, by (group,) item and name. Ties appear once."""
        import pandas as pd

        covariance = self.required_covariance()
        keys = ["group", "item", "name"][len(self.table.groups) == 1 :]
        index = pd.MultiIndex.from_frame(
            self.table.to_frame()[keys].iloc[FreeParameters(self.table).rows]
        )
        return pd.DataFrame(covariance.copy(), index, index)

    def required_covariance(self) -> Floats:
        if self.covariance is None:
            raise ModelError("This model was fitted without standard errors. Fit it with se=True.")
        return self.covariance

    def confint(self, level: float = 0.95, irt_pars: bool = False) -> "pd.DataFrame":
        """Each estimate with its standard error and Wald interval.

        With `irt_pars`, difficulties get theirs by the delta method. Intervals of g and u are
        formed on the logit, and those under clusters or strata with the design's t quantile.
        """
        import pandas as pd

        self.required_covariance()
        check_level(level)
        labels, numbers = self.calculator.intervals(self, irt_pars, level)
        keys = pd.DataFrame(labels, columns=["group", "item", "name"])
        index = pd.MultiIndex.from_frame(keys.iloc[:, int(len(self.table.groups) == 1) :])
        limits = [f"CI_{50 + 50 * side * level:g}" for side in (-1, 1)]
        return pd.DataFrame(numbers, index, ["estimate", "se", *limits])

    def wald(self, hypotheses: Any, values: Any = 0.0) -> "pd.Series[float]":
        """Test that weighted sums of parameters equal `values`. Returns `W`, `df` and `p`.

        A hypothesis maps labels like those of `vcov` to weights, such as
        ``{("Item_1", "a1"): 1, ("Item_2", "a1"): -1}``. Give one, a list of them, or a matrix
        with a column for each row of `vcov`.
        """
        import pandas as pd

        weights, targets = read_hypotheses(
            self.table, self.required_covariance(), hypotheses, values
        )
        statistic, p = self.calculator.wald(self, weights, targets)
        return pd.Series({"W": statistic, "df": len(weights), "p": p})

    def _title(self) -> str:
        return f"{len(self.table.items):,} items"

    def _headline(self) -> list[str]:
        kinds = ", ".join(dict.fromkeys(self.itemtypes))
        state = "Converged" if self.converged else "NOT converged"
        return [
            f"{kinds} model of {self._title()}, by {self.backend}",
            f"{state}; {self.npar} parameters",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
            *self._ability_lines(),
        ]

    def main_table(self) -> "pd.DataFrame":
        table = self.coef()
        if self.covariance is None:
            return table
        errors = self.parameters.pivot(index=list(table.index.names), columns="name", values="se")
        names = [name for name in table.columns if name in errors and errors[name].notna().any()]
        return table.join(errors[names].add_prefix("SE_"))


@dataclass(frozen=True, eq=False, repr=False)
class MirtFit(Calibration, FitDiagnostics):
    """The result of `mirt`: a `Calibration` with the data behind it."""

    problem: Problem

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one page with the estimates, fit statistics and plots. It holds no responses."""
        from pyirt.models.report import write_report

        write_report(self, path)

    def _persons(self, data: Any, group: Any) -> Examinees:
        if data is not None:
            return super()._persons(data, group)
        responses, group_of = self.problem.responses, self.problem.group_of
        if group is not None:
            group_of = match_groups(group, responses.persons, self.table.groups)
        answers = responses.answers.of_items(self.codebook.kept)
        return Examinees(responses.persons, answers, group_of, [], self.problem.covariates)

    def _title(self) -> str:
        return f"{self.problem.sample.persons.size:,} persons × {super()._title()}"
