"""An item response model without the data behind it, from either backend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.responses import Codebook, item_index
from pyirt.diagnostics.of_model import ModelDiagnostics
from pyirt.diagnostics.protocol import Diagnostics
from pyirt.display import Displayed
from pyirt.errors import DataError, DataWarning, check_option, warn
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from pyirt.scoring.matching import Persons, match

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.mml.result import MirtFit

MIRT_SCORING_NODES = 121


class Calculator(Diagnostics, Protocol):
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
class ItemModel(ModelDiagnostics, Displayed):
    """Items and an ability distribution: what `from_coef` returns, and part of every fit.

    Attributes
    ----------
    notes
        What you should know before using the numbers.
    backend
        What computes them, with its version.
    """

    notes: tuple[str, ...]
    backend: str
    codebook: Codebook
    table: ParameterTable
    compat: bool
    calculator: Calculator

    def coef(self, irt_pars: bool = False) -> "pd.DataFrame":
        """A row for each item: slope and intercept, or with `irt_pars` slope and difficulty."""
        return self._by_item(self.calculator.coef(irt_pars))

    def _by_item(self, columns: Mapping[str, Floats]) -> "pd.DataFrame":
        """Label columns that have a value for each slot. Items left out keep their places."""
        import pandas as pd

        kept = np.tile(self.codebook.kept, len(self.table.groups))
        values = np.full((kept.size, len(columns)), np.nan)
        values[kept] = np.column_stack(list(columns.values()))
        return pd.DataFrame(values, self._by_group(item_index(self.codebook.items)), list(columns))

    def _by_group(self, index: "pd.Index[Any]") -> "pd.Index[Any]":
        import pandas as pd

        if len(self.table.groups) == 1:
            return index
        return pd.MultiIndex.from_product([self.table.groups, index], names=["group", index.name])

    @property
    def parameters(self) -> "pd.DataFrame":
        """The parameter table. Edit it and pass it as `pars`."""
        return self.table.to_frame()

    @property
    def latent(self) -> Latent:
        """The `means` and `cov` of the ability distribution."""
        import pandas as pd

        means, variances = self.table.value[self.table.latent_rows].T
        index = self._by_group(pd.Index(["F1"]))
        return Latent(pd.Series(means, index), pd.DataFrame({"F1": variances}, index))

    def _persons(self, data: Any, group: Any) -> Persons:
        if data is None:
            raise DataError("This model holds no responses. Pass those to be scored as data=.")
        return match(data, self.codebook, group, self.table.groups)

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
        grid = chosen_grid(quadpts, theta_lim, self.compat, MIRT_SCORING_NODES)
        persons = self._persons(data, group)
        notes = persons.notes
        for note in notes:
            warn(note, DataWarning)

        scores = np.full((persons.answers.n_persons, 2), np.nan)
        for number, rows, answers in persons.by_group(len(self.table.groups)):
            self._require_estimates(answers, number)
            scores[rows] = self.calculator.scores(answers, number, method, grid)
        frame = pd.DataFrame(scores, pd.Index(persons.labels), ["F1", "SE_F1"])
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

    def _ability_lines(self) -> list[str]:
        groups, moments = self.table.groups, self.table.value[self.table.latent_rows]
        places = [""] if len(groups) == 1 else [f" in {group}" for group in groups]
        return [
            f"Ability{place}: mean {mean:.3f}, variance {variance:.3f}"
            for place, (mean, variance) in zip(places, moments, strict=True)
        ]

    def _headline(self) -> list[str]:
        return [
            f"Model of {len(self.table.items):,} items, by {self.backend}",
            *self._ability_lines(),
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.coef()
