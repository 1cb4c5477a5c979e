"""A fitted item response model, from either backend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pyirt.data.answers import Answers
from pyirt.display import Displayed
from pyirt.errors import DataWarning, ModelError, check_option, warn
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from pyirt.scoring.matching import match

if TYPE_CHECKING:
    import pandas as pd

MIRT_SCORING_NODES = 121


class Calculator(Protocol):
    """What a backend computes after the fit. Items are the kept ones."""

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        """Columns with a value for each slot."""

    def eap(self, answers: Answers, grid: Grid | None) -> Floats:
        """(persons, 2) scores and standard errors. Everyone has an answer."""


class Latent(NamedTuple):
    means: "pd.Series[float]"
    cov: "pd.DataFrame"


@dataclass(frozen=True, eq=False, repr=False)
class MirtFit(Displayed):
    """The result of `mirt`.

    Attributes
    ----------
    loglik, npar, aic, bic
        The marginal log-likelihood, the number of free parameters and the information criteria.
    converged, iterations
        Whether a finite optimum was reached, and in how many steps.
    notes
        What you should know before using the numbers.
    backend
        What computed them, with its version.
    """

    loglik: float
    npar: int
    aic: float
    bic: float
    converged: bool
    iterations: int
    notes: tuple[str, ...]
    backend: str
    problem: Problem
    table: ParameterTable
    covariance: Floats | None
    calculator: Calculator

    def coef(self, irt_pars: bool = False) -> "pd.DataFrame":
        """A row for each item: slope and intercept, or with `irt_pars` slope and difficulty."""
        import pandas as pd

        columns = self.calculator.coef(irt_pars)
        values = np.full((len(self.problem.responses.items), len(columns)), np.nan)
        values[self.problem.sample.kept_items] = np.column_stack(list(columns.values()))
        return pd.DataFrame(values, self.problem.responses.item_index(), list(columns))

    @property
    def parameters(self) -> "pd.DataFrame":
        """The parameter table, with `se` if it was asked for. Edit it and pass it as `pars`."""
        frame = self.table.to_frame()
        if self.covariance is not None:
            errors = np.append(np.sqrt(np.diagonal(self.covariance)), np.nan)
            frame["se"] = errors[FreeParameters(self.table).place_of_row[:-1]]
        return frame

    @property
    def vcov(self) -> "pd.DataFrame":
        """The covariance of the free parameters, by item and name. Tied ones appear once."""
        import pandas as pd

        if self.covariance is None:
            raise ModelError("This model was fitted without standard errors. Fit it with se=True.")
        labels = [self.table.labels[row][1:] for row in FreeParameters(self.table).rows]
        index = pd.MultiIndex.from_tuples(labels, names=["item", "name"])
        return pd.DataFrame(self.covariance.copy(), index, index)

    @property
    def latent(self) -> Latent:
        """The `means` and `cov` of the ability distribution."""
        import pandas as pd

        mean, variance = self.table.value[self.table.latent_rows[0]]
        return Latent(pd.Series([mean], ["F1"]), pd.DataFrame([[variance]], ["F1"], ["F1"]))

    def fscores(
        self,
        method: str = "EAP",
        data: Any = None,
        *,
        quadpts: int | None = None,
        theta_lim: tuple[float, float] | None = None,
    ) -> "pd.DataFrame":
        """Scores `F1` and standard errors `SE_F1`, for the calibration sample or for `data`.

        Columns of `data` are matched by name and recoded as in the calibration. Absent items
        count as not given, which `attrs["notes"]` of the result records. A person without
        answers scores NaN.
        """
        import pandas as pd

        check_option("method", method, ("EAP",))
        grid = chosen_grid(quadpts, theta_lim, self.problem.compat, MIRT_SCORING_NODES)
        responses, kept_items = self.problem.responses, self.problem.sample.kept_items
        if data is None:
            answers, notes = responses.answers.of_items(kept_items), list[str]()
        else:
            responses, answers, notes = match(data, responses, kept_items)
        for note in notes:
            warn(note, DataWarning)

        scored = np.flatnonzero(answers.counts)
        if scored.size == answers.n_persons:
            scores = self.calculator.eap(answers, grid)
        else:
            scores = np.full((answers.n_persons, 2), np.nan)
            if scored.size:
                scores[scored] = self.calculator.eap(answers.of_persons(scored), grid)
        frame = pd.DataFrame(scores, pd.Index(responses.persons), ["F1", "SE_F1"])
        frame.attrs["notes"] = tuple(notes)
        return frame

    def _headline(self) -> list[str]:
        kinds = ", ".join(dict.fromkeys(self.problem.itemtypes))
        n_persons, n_items = self.problem.sample.persons.size, len(self.table.items)
        mean, variance = self.table.value[self.table.latent_rows[0]]
        state = "Converged" if self.converged else "NOT converged"
        return [
            f"{kinds} model of {n_persons:,} persons × {n_items:,} items, by {self.backend}",
            f"{state}; {self.npar} parameters",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
            f"Ability: mean {mean:.3f}, variance {variance:.3f}",
        ]

    def main_table(self) -> "pd.DataFrame":
        table = self.coef()
        if self.covariance is None:
            return table
        errors = self.parameters.pivot(index="item", columns="name", values="se")
        names = [name for name in table.columns if name in errors and errors[name].notna().any()]
        return table.join(errors[names].add_prefix("SE_"))
