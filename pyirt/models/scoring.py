"""The scoring methods of a model: arguments checked, work handed to the backend, rows labelled."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.responses import Codebook
from pyirt.errors import DataError, DataWarning, ModelError, check_option, listing, warn
from pyirt.mml.grid import SCORING_NODES, Grid, chosen_grid, per_axis
from pyirt.mml.rotations import chosen_rotation
from pyirt.mml.table import ParameterTable
from pyirt.models.protocol import Calculator
from pyirt.numerics.arrays import Floats
from pyirt.numerics.seeds import generator
from pyirt.scoring.matching import Batch, Examinees, match

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("EAP", "MAP", "ML", "WLE", "EAPsum", "plausible")
MOST_DRAWN = 500_000_000  # plausible values or simulated answers in one call
_CUT_OFF_WITHIN = 2.0  # standard errors of the grid's edge


def checked_count(name: str, count: Any, each: int) -> int:
    if not isinstance(count, int | np.integer) or not 0 <= int(count) * each <= MOST_DRAWN:
        raise ModelError(
            f"{name}={count!r} must be a whole number from 0 up, and one call draws at most "
            f"{MOST_DRAWN:,} numbers."
        )
    return int(count)


def _cut_off(scores: Floats, grid: Grid) -> list[str]:
    means, errors = np.hsplit(scores, 2)
    room = np.minimum(means - grid.low, grid.high - means)
    if n := np.count_nonzero((room < _CUT_OFF_WITHIN * errors + grid.spacing).any(axis=1)):
        return [
            f"The fixed grid from {grid.low:g} to {grid.high:g} cuts off the scores of {n:,} "
            "persons. Widen theta_lim, or leave out compat, quadpts and theta_lim."
        ]
    return []


def _columns(factors: tuple[str, ...], n_draws: int) -> list[str]:
    if not n_draws:
        return [*factors, *(f"SE_{factor}" for factor in factors)]
    ends = [f"_{factor}" for factor in factors] if len(factors) > 1 else [""]
    return [f"PV{number + 1}{end}" for number in range(n_draws) for end in ends]


class Scoring:
    codebook: Codebook
    table: ParameterTable
    compat: bool
    calculator: Calculator

    if TYPE_CHECKING:

        def _by_group(self, index: "pd.Index[Any]") -> "pd.Index[Any]": ...

    def scoring_grid(
        self, quadpts: int | None = None, theta_lim: tuple[float, float] | None = None
    ) -> Grid | None:
        return chosen_grid(
            quadpts, theta_lim, self.compat, per_axis(SCORING_NODES, self.table.n_factors)
        )

    def _persons(self, data: Any, group: Any) -> Examinees:
        if data is None:
            raise DataError("This model holds no responses. Pass those to be scored as data=.")
        return match(data, self.codebook, group, self.table.groups)

    def _with_covariates(self, persons: Examinees, covdata: Any, method: str) -> Examinees:
        regression = self.table.regression
        if covdata is not None and not regression:
            raise ModelError("This model has no latent regression. Leave out covdata=.")
        if method in ("ML", "WLE", "EAPsum") or not regression:
            return persons._replace(covariates=None)
        if covdata is None and persons.covariates is not None:
            return persons
        covariates = regression.covariates(covdata, persons.labels, persons.answers.counts > 0)
        return persons._replace(covariates=covariates)

    def fscores(
        self,
        method: str = "EAP",
        data: Any = None,
        *,
        group: Any = None,
        covdata: "pd.DataFrame | None" = None,
        rotate: str | None = None,
        plausible_draws: int = 0,
        seed: Any = None,
        quadpts: int | None = None,
        theta_lim: tuple[float, float] | None = None,
    ) -> "pd.DataFrame":
        """Scores `F1` and standard errors `SE_F1`, for the calibration sample or for `data`.

        `method` is ``"EAP"``, ``"MAP"``, ``"ML"``, ``"WLE"`` or ``"EAPsum"``. With
        `plausible_draws`, the result is that many draws `PV1`, `PV2`, ... from each posterior.
        Several factors take the first two methods. Exploratory ones are rotated as in `summary`.

        Columns of `data` are matched by name and recoded as in the calibration. Absent items
        count as not given, which `attrs["notes"]` of the result records. A person without
        answers scores NaN. With several groups, `data` needs a `group`, for all or for each;
        with a latent regression, `covdata`.
        """
        import pandas as pd

        check_option("method", method, METHODS)
        if method in ("ML", "WLE", "EAPsum"):
            self.table.require_one_factor(f"method={method!r}", "Use 'EAP' or 'MAP'.")
        grid, rotate = self.scoring_grid(quadpts, theta_lim), chosen_rotation(self.table, rotate)
        calculator = self.calculator if rotate == "none" else self.calculator.rotated(rotate)
        persons = self._with_covariates(self._persons(data, group), covdata, method)
        n_persons, notes = persons.answers.n_persons, persons.notes
        n_draws = checked_count(
            "plausible_draws", plausible_draws, n_persons * self.table.n_factors
        ) or int(method == "plausible")
        if n_draws and method not in ("EAP", "plausible"):
            raise ModelError(f"Plausible values come from the posterior. Leave out {method!r}.")
        for note in notes:
            warn(note, DataWarning)

        columns = _columns(self.table.factors, n_draws)
        scores = np.full((n_persons, len(columns)), np.nan)
        random = generator(seed) if n_draws else None
        for rows, batch in persons.by_group(len(self.table.groups)):
            self._require_estimates(batch)
            if random:
                found = calculator.draws(batch, n_draws, grid, random)
            else:
                found = calculator.scores(batch, method, grid)
            scores[rows] = found.reshape(rows.size, len(columns))
        if grid and method in ("EAP", "EAPsum") and not n_draws and not self.table.histogram:
            notes = notes + (cut_off := _cut_off(scores, grid))
            if cut_off and not self.compat:
                warn(cut_off[0], DataWarning)
        frame = pd.DataFrame(scores, pd.Index(persons.labels), columns)
        method = "plausible" if n_draws else method
        frame.attrs["notes"] = (*notes, *self.calculator.score_notes(method))
        if self.table.is_exploratory:
            frame.attrs["rotate"] = rotate
        return frame

    def _require_every_estimate(self) -> None:
        if self.table.inestimable:
            raise ModelError(
                f"There is no estimate of {self.table.describe(self.table.inestimable)}."
            )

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

        self.table.require_one_factor("sum_score_table")
        self._require_every_estimate()
        grid, codebook = self.scoring_grid(quadpts, theta_lim), self.codebook
        for item, codes, kept in zip(
            codebook.items, codebook.categories, codebook.kept, strict=True
        ):
            if len(codes) > 1 and (codes[-1] - codes[0] >= len(codes) or not kept):
                raise ModelError(
                    f"Item {item!r} {'has a gap in its codes' if kept else 'was left out'}, so the "
                    "sum of the codes is not the model's sum score. Use fscores('EAPsum')."
                )
        tables = [self.calculator.sum_scores(g, grid) for g in range(len(self.table.groups))]
        sums = sum(codes[0] for codes in codebook.categories if codes) + np.arange(len(tables[0]))
        index = self._by_group(pd.Index(sums, name="sum"))
        frame = pd.DataFrame(np.vstack(tables), index, ["F1", "SE_F1", "share"])
        left_out = [
            item for item, kept in zip(codebook.items, codebook.kept, strict=True) if not kept
        ]
        note = f"The sum counts {listing(left_out)} at the one code that they showed, if any."
        frame.attrs["notes"] = (note,) * bool(left_out)
        return frame
