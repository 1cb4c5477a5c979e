"""An item response model without the data behind it, from either backend."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from pyirt.data.responses import Codebook, item_index
from pyirt.data.variables import as_numbers
from pyirt.diagnostics.of_model import ModelDiagnostics
from pyirt.diagnostics.protocol import Diagnostics
from pyirt.display import Displayed
from pyirt.errors import DataError, DataWarning, ModelError, check_option, warn
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.population import draw_abilities
from pyirt.mml.table import Label, ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from pyirt.scoring.matching import Batch, Persons, match, match_groups

if TYPE_CHECKING:
    import pandas as pd
    from numpy.random import Generator

    from pyirt.mml.result import MirtFit

MIRT_SCORING_NODES = 121
METHODS = ("EAP", "MAP", "ML", "WLE", "EAPsum", "plausible")
MOST_DRAWN = 500_000_000  # plausible values or simulated answers in one call


class Intervals(NamedTuple):
    """A row for each parameter that has a standard error."""

    labels: list[Label]
    numbers: Floats  # (rows, 4): the estimate, its standard error, and the two limits


class Calculator(Diagnostics, Protocol):
    """What a backend computes after the fit. Items are the kept ones."""

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        """Columns with a value for each slot."""

    def scores(self, batch: Batch, method: str, grid: Grid | None) -> Floats:
        """(persons, 2) scores and standard errors."""

    def draws(self, batch: Batch, n: int, grid: Grid | None, random: "Generator") -> Floats:
        """(persons, n) plausible values."""

    def sum_scores(self, group: int, grid: Grid | None) -> Floats:
        """(sum scores, 3): the EAP score, its standard error, and the sum score's probability."""

    def simulate(self, theta: Floats, group: int, random: "Generator") -> Ints:
        """(persons, items) categories."""

    def intervals(self, fit: "MirtFit", irt_pars: bool, level: float) -> Intervals: ...

    def wald(self, fit: "MirtFit", weights: Floats, values: Floats) -> tuple[float, float]:
        """The statistic and its p-value, for `weights` @ free parameters = `values`."""

    def score_notes(self, method: str) -> list[str]:
        """Says so if these scores are not mirt's."""

    def anova(self, smaller: "MirtFit", larger: "MirtFit") -> Mapping[str, Floats]:
        """The columns of mirt's table."""


class Latent(NamedTuple):
    """Both are indexed by factor, or with several groups by group and factor."""

    means: "pd.Series[float]"
    cov: "pd.DataFrame"


def _count(name: str, count: Any, each: int) -> int:
    if not isinstance(count, int | np.integer) or not 0 <= int(count) * each <= MOST_DRAWN:
        raise ModelError(
            f"{name}={count!r} must be a whole number from 0 up, and one call draws at most "
            f"{MOST_DRAWN:,} numbers."
        )
    return int(count)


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
    itemtypes: tuple[str, ...]  # of the kept items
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

    @property
    def betas(self) -> "pd.Series[float]":
        """The coefficients of the latent regression."""
        import pandas as pd

        if not self.table.regression:
            raise ModelError(
                "This model has no latent regression. Fit it with covdata and formula."
            )
        terms = pd.Index(self.table.regression.terms, name="term")
        return pd.Series(self.table.value[self.table.beta_rows], terms, name="F1")

    @property
    def histogram(self) -> "pd.Series[float]":
        """The weight at each ability. Pass it as `dentype` to fit with this distribution."""
        import pandas as pd

        if not self.table.histogram:
            raise ModelError(
                "This model has a normal ability. Fit it with dentype='empiricalhist'."
            )
        grid, weights = self.table.histogram
        return pd.Series(weights[: grid.n].copy(), pd.Index(grid.points[: grid.n], name="theta"))

    def scoring_grid(
        self, quadpts: int | None = None, theta_lim: tuple[float, float] | None = None
    ) -> Grid | None:
        return chosen_grid(quadpts, theta_lim, self.compat, MIRT_SCORING_NODES)

    def _persons(self, data: Any, group: Any) -> Persons:
        if data is None:
            raise DataError("This model holds no responses. Pass those to be scored as data=.")
        return match(data, self.codebook, group, self.table.groups)

    def _with_covariates(self, persons: Persons, covdata: Any, method: str) -> Persons:
        regression = self.table.regression
        if covdata is not None and not regression:
            raise ModelError("This model has no latent regression. Leave out covdata=.")
        if method in ("ML", "WLE", "EAPsum") or not regression:
            return persons._replace(covariates=None)
        if covdata is None and persons.covariates is not None:
            return persons
        covariates = regression.covariates(covdata, persons.labels, persons.answers)
        return persons._replace(covariates=covariates)

    def fscores(
        self,
        method: str = "EAP",
        data: Any = None,
        *,
        group: Any = None,
        covdata: "pd.DataFrame | None" = None,
        plausible_draws: int = 0,
        seed: Any = None,
        quadpts: int | None = None,
        theta_lim: tuple[float, float] | None = None,
    ) -> "pd.DataFrame":
        """Scores `F1` and standard errors `SE_F1`, for the calibration sample or for `data`.

        `method` is ``"EAP"``, ``"MAP"``, ``"ML"``, ``"WLE"`` or ``"EAPsum"``. With
        `plausible_draws`, the result is that many draws `PV1`, `PV2`, ... from each posterior.

        Columns of `data` are matched by name and recoded as in the calibration. Absent items
        count as not given, which `attrs["notes"]` of the result records. A person without
        answers scores NaN. With several groups, `data` needs a `group`, for all or for each;
        with a latent regression, `covdata`.
        """
        import pandas as pd

        check_option("method", method, METHODS)
        grid = self.scoring_grid(quadpts, theta_lim)
        persons = self._with_covariates(self._persons(data, group), covdata, method)
        n_persons, notes = persons.answers.n_persons, persons.notes
        n_draws = _count("plausible_draws", plausible_draws, n_persons) or int(
            method == "plausible"
        )
        if n_draws and method not in ("EAP", "plausible"):
            raise ModelError(f"Plausible values come from the posterior. Leave out {method!r}.")
        for note in notes:
            warn(note, DataWarning)

        columns = [f"PV{number + 1}" for number in range(n_draws)] or ["F1", "SE_F1"]
        scores, random = (
            np.full((n_persons, len(columns)), np.nan),
            n_draws and np.random.default_rng(seed),
        )
        for rows, batch in persons.by_group(len(self.table.groups)):
            self._require_estimates(batch)
            if random:
                scores[rows] = self.calculator.draws(batch, n_draws, grid, random)
            else:
                scores[rows] = self.calculator.scores(batch, method, grid)
        frame = pd.DataFrame(scores, pd.Index(persons.labels), columns)
        frame.attrs["notes"] = (
            *notes,
            *self.calculator.score_notes("plausible" if n_draws else method),
        )
        return frame

    def _require_estimates(self, batch: Batch) -> None:
        table = self.table
        if table.unseen is not None:
            unseen = table.unseen[table.slots_of(batch.group)]
            if (lacking := np.argwhere(unseen & (batch.answers.tally(unseen.shape[1]) > 0))).size:
                item, category = lacking[0]
                place = f" in group {table.groups[batch.group]!r}" * (len(table.groups) > 1)
                codes = self.codebook.categories[np.flatnonzero(self.codebook.kept)[item]]
                raise DataError(
                    f"There is no estimate for code {codes[category]} of item {table.items[item]!r}"
                    f", which nobody{place} chose. Set those answers to missing."
                )

    def sum_score_table(
        self, *, quadpts: int | None = None, theta_lim: tuple[float, float] | None = None
    ) -> "pd.DataFrame":
        """For each sum of your codes over all items: its EAP score, and its expected share."""
        import pandas as pd

        if self.table.unseen is not None:
            raise ModelError(
                f"There is no estimate of {self.table.describe(self.table.inestimable)}."
            )
        grid = self.scoring_grid(quadpts, theta_lim)
        categories = list(itertools.compress(self.codebook.categories, self.codebook.kept))
        for item, codes in zip(self.table.items, categories, strict=True):
            if codes[-1] - codes[0] >= len(codes):
                raise ModelError(
                    f"The codes of item {item!r} have a gap, so their sum is not the model's sum "
                    "score. Use fscores('EAPsum'), or recode the item."
                )
        rows = np.vstack(
            [self.calculator.sum_scores(g, grid) for g in range(len(self.table.groups))]
        )
        sums = sum(codes[0] for codes in categories) + np.arange(
            len(rows) // len(self.table.groups)
        )
        index = self._by_group(pd.Index(sums, name="sum"))
        return pd.DataFrame(rows, index, ["F1", "SE_F1", "share"])

    def simulate(
        self, n: int | None = None, *, theta: Any = None, group: Any = None, seed: Any = None
    ) -> "pd.DataFrame":
        """Responses in your codes, of `n` persons from the ability distribution or at `theta`."""
        import pandas as pd

        if (n is None) == (theta is None):
            raise ModelError("Give either n, the number of persons, or theta, their abilities.")
        table, random = self.table, np.random.default_rng(seed)
        if table.unseen is not None:
            raise ModelError(f"There is no estimate of {table.describe(table.inestimable)}.")
        abilities = None if theta is None else as_numbers(theta, "theta").ravel()
        n = _count("n", n if abilities is None else abilities.size, len(table.items))
        group_of = match_groups(group, range(n), table.groups)
        group_of = np.zeros(n, np.int64) if group_of is None else group_of
        if abilities is None:
            abilities = draw_abilities(table, group_of, random)
        elif not np.isfinite(abilities).all():
            raise DataError("theta must be finite for everyone.")
        categories = np.empty((n, len(table.items)), np.int64)
        for number in np.unique(group_of).tolist():
            rows = group_of == number
            categories[rows] = self.calculator.simulate(abilities[rows], number, random)
        for item, codes in enumerate(
            itertools.compress(self.codebook.categories, self.codebook.kept)
        ):
            if codes[-1] != len(codes) - 1 or codes[0]:
                categories[:, item] = np.array(codes)[categories[:, item]]
        return pd.DataFrame(categories, columns=list(table.items))

    def _ability_lines(self) -> list[str]:
        groups, moments = self.table.groups, self.table.value[self.table.latent_rows]
        if self.table.regression:
            terms = ", ".join(f"{term} {beta:.3f}" for term, beta in self.betas.head(20).items())
            mean, variance = moments[0]
            return [f"Ability: intercept {mean:.3f}, {terms}; residual variance {variance:.3f}"]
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
