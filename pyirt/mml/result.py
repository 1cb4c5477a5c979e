"""A fitted item response model, from either backend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pyirt.data.answers import Answers
from pyirt.display import Displayed
from pyirt.errors import DataError, DataWarning, ModelError, check_option, warn
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from pyirt.scoring.matching import match, match_groups

if TYPE_CHECKING:
    import pandas as pd

MIRT_SCORING_NODES = 121


class Calculator(Protocol):
    """What a backend computes after the fit. Items are the kept ones."""

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        """Columns with a value for each slot."""

    def scores(self, answers: Answers, group: int, method: str, grid: Grid | None) -> Floats:
        """(persons, 2) scores and standard errors. Everyone has an answer."""

    def wle_notes(self) -> list[str]:
        """Says so if these WLE scores are not mirt's."""

    def anova(self, smaller: "MirtFit", larger: "MirtFit") -> Mapping[str, Floats]:
        """The columns of mirt's table."""


class Latent(NamedTuple):
    """Both are indexed by factor, or with several groups by group and factor."""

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
        items, n_groups = self.problem.responses.item_index(), len(self.table.groups)
        values = np.full((n_groups * items.size, len(columns)), np.nan)
        kept = np.tile(self.problem.sample.kept_items, n_groups)
        values[kept] = np.column_stack(list(columns.values()))
        return pd.DataFrame(values, self._by_group(items), list(columns))

    def _by_group(self, index: "pd.Index[Any]") -> "pd.Index[Any]":
        import pandas as pd

        if self.problem.group_of is None:
            return index
        return pd.MultiIndex.from_product([self.table.groups, index], names=["group", index.name])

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
        """The covariance of the free parameters, by (group,) item and name. Ties appear once."""
        import pandas as pd

        if self.covariance is None:
            raise ModelError("This model was fitted without standard errors. Fit it with se=True.")
        keys = ["group", "item", "name"][self.problem.group_of is None :]
        index = pd.MultiIndex.from_frame(
            self.table.to_frame()[keys].iloc[FreeParameters(self.table).rows]
        )
        return pd.DataFrame(self.covariance.copy(), index, index)

    @property
    def latent(self) -> Latent:
        """The `means` and `cov` of the ability distribution."""
        import pandas as pd

        means, variances = self.table.value[self.table.latent_rows].T
        index = self._by_group(pd.Index(["F1"]))
        return Latent(pd.Series(means, index), pd.DataFrame({"F1": variances}, index))

    def fscores(
        self,
        method: str = "EAP",
        data: Any = None,
        *,
        group: Any = None,
        quadpts: int | None = None,
        theta_lim: tuple[float, float] | None = None,
    ) -> "pd.DataFrame":
        """Scores `F1` and standard errors `SE_F1`, for the calibration sample or for `data`.

        `method` is ``"EAP"``, ``"MAP"``, ``"ML"`` or ``"WLE"``; the grid matters to EAP only.
        Columns of `data` are matched by name and recoded as in the calibration. Absent items
        count as not given, which `attrs["notes"]` of the result records. A person without
        answers scores NaN. With several groups, `data` needs a `group`, for all or for each.
        """
        import pandas as pd

        check_option("method", method, ("EAP", "MAP", "ML", "WLE"))
        grid = chosen_grid(quadpts, theta_lim, self.problem.compat, MIRT_SCORING_NODES)
        responses, kept_items = self.problem.responses, self.problem.sample.kept_items
        if data is None:
            answers, notes = responses.answers.of_items(kept_items), list[str]()
        else:
            responses, answers, notes = match(data, responses, kept_items)
        for note in notes:
            warn(note, DataWarning)

        group_of = self.problem.group_of
        if data is not None or group is not None:
            group_of = match_groups(
                group, responses, self.table.groups if group_of is not None else None
            )
        scores = np.full((answers.n_persons, 2), np.nan)
        has_answers = answers.counts > 0
        for number in range(len(self.table.groups)):
            persons = np.flatnonzero(
                has_answers if group_of is None else has_answers & (group_of == number)
            )
            if persons.size:
                theirs = (
                    answers if persons.size == answers.n_persons else answers.of_persons(persons)
                )
                self._require_estimates(theirs, number)
                scores[persons] = self.calculator.scores(theirs, number, method, grid)
        frame = pd.DataFrame(scores, pd.Index(responses.persons), ["F1", "SE_F1"])
        if method == "WLE":
            notes = [*notes, *self.calculator.wle_notes()]
        frame.attrs["notes"] = tuple(notes)
        return frame

    def _require_estimates(self, answers: Answers, group: int) -> None:
        table = self.table
        if table.inestimable:
            rows = table.item_rows[table.slots_of(group)][np.unique(answers.items)]
            if lacking := sorted(set(rows.ravel().tolist()).intersection(table.inestimable)):
                raise DataError(
                    f"There is no estimate of {table.describe(lacking)}. "
                    "Set those answers to missing."
                )

    def _headline(self) -> list[str]:
        kinds = ", ".join(dict.fromkeys(self.problem.itemtypes))
        n_persons, n_items = self.problem.sample.persons.size, len(self.table.items)
        state = "Converged" if self.converged else "NOT converged"
        places = [""] if self.problem.group_of is None else [f" in {g}" for g in self.table.groups]
        moments = self.table.value[self.table.latent_rows]
        return [
            f"{kinds} model of {n_persons:,} persons × {n_items:,} items, by {self.backend}",
            f"{state}; {self.npar} parameters",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
            *(
                f"Ability{place}: mean {mean:.3f}, variance {variance:.3f}"
                for place, (mean, variance) in zip(places, moments, strict=True)
            ),
        ]

    def main_table(self) -> "pd.DataFrame":
        table = self.coef()
        if self.covariance is None:
            return table
        errors = self.parameters.pivot(index=list(table.index.names), columns="name", values="se")
        names = [name for name in table.columns if name in errors and errors[name].notna().any()]
        return table.join(errors[names].add_prefix("SE_"))
