"""What the native backend computes from a fitted table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from pyirt.data.answers import Answers
from pyirt.diagnostics.native import NativeDiagnostics
from pyirt.items.family import ItemBank
from pyirt.items.simulation import draw_answers
from pyirt.mml.grid import Grid
from pyirt.mml.population import Population, mean_and_sd, population, shifts_of
from pyirt.mml.table import ParameterTable
from pyirt.models.inference import intervals, wald_test
from pyirt.models.model_comparison import penalties
from pyirt.models.protocol import Intervals, Request, Tested
from pyirt.models.result import Calibration, MirtFit
from pyirt.numerics.arrays import Floats, Ints
from pyirt.scoring.eap import eap_scores
from pyirt.scoring.matching import Batch
from pyirt.scoring.modes import modal_scores
from pyirt.scoring.plausible import plausible_values
from pyirt.scoring.sums import eap_by_sum, grid_for_sums, sum_score_table
from pyirt.scoring.task import Task

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True)
class NativeCalculator(NativeDiagnostics):
    table: ParameterTable
    compat: bool

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        table = self.table
        columns: dict[str, Floats] = {}
        for family, slots in table.bank.batches.items():
            values = table.known_values[table.item_rows[slots, : len(family.names)]]
            with np.errstate(divide="ignore", invalid="ignore"):  # a slope of 0 has no difficulty
                of_family = family.columns(values, irt_pars)
            for name, column in of_family.items():
                columns.setdefault(name, np.full(table.bank.n_items, np.nan))[slots] = column
        return columns

    def _task(self, group: int, answers: Answers, covariates: Floats | None = None) -> Task:
        table = self.table
        values, latent = (
            table.value[table.item_rows[table.slots_of(group)]],
            mean_and_sd(table, group),
        )
        bank = table.bank if len(table.groups) == 1 else ItemBank(table.families)
        shifts = None if covariates is None else shifts_of(table, covariates)
        return Task(answers, bank, values, latent, shifts, table.histogram)

    def scores(self, batch: Batch, method: str, grid: Grid | None) -> Floats:
        if self.table.n_factors > 1:
            from pyirt.scoring.factors import factor_scores

            return factor_scores(self.table, batch, method, grid)
        task = self._task(*batch)
        if method == "EAP":
            return eap_scores(task, grid)
        if method == "EAPsum":
            return eap_by_sum(task, self._population(batch.group, task, grid), self.compat)
        return modal_scores(task, method, self.compat)

    def _population(self, group: int, task: Task, grid: Grid | None) -> Population:
        return population(self.table, group, grid or grid_for_sums(task))

    def sum_scores(self, group: int, grid: Grid | None) -> Floats:
        n_items = len(self.table.items)
        task = self._task(group, Answers.from_matrix(np.zeros((1, n_items))))
        return sum_score_table(task, self._population(group, task, grid))

    def draws(self, batch: Batch, n: int, grid: Grid | None, random: "Generator") -> Floats:
        shape = batch.answers.n_persons, n
        if self.compat:
            means, errors = np.hsplit(self.scores(batch, "EAP", grid), 2)
            return random.normal(means[:, None], errors[:, None], (*shape, self.table.n_factors))
        if self.table.n_factors > 1:
            from pyirt.scoring.factors import factor_draws

            return factor_draws(self.table, batch, n, random)
        return plausible_values(self._task(*batch), random.random(shape))

    def rotated(self, method: str) -> Self:
        from pyirt.mml.multi.rotation import rotated

        return replace(self, table=rotated(self.table, method, self.compat))

    def simulate(self, theta: Floats, group: int, random: "Generator") -> Ints:
        table = self.table
        values = table.value[table.item_rows[table.slots_of(group)]]
        return draw_answers(ItemBank(table.families), values, theta, random)

    def score_notes(self, method: str) -> list[str]:
        table = self.table
        if self.compat:
            return []
        if method == "WLE" and not all(family.is_exponential for family in table.bank.batches):
            return [
                "These solve Warm's equation. For these item types compat=True gives mirt's WLE."
            ]
        if method == "plausible":
            return ["These are draws from the posterior. compat=True gives mirt's normal ones."]
        if table.histogram and method not in ("ML", "WLE"):
            return [
                "The prior follows the histogram. compat=True gives mirt's standard normal one."
            ]
        return []

    def intervals(self, fit: Calibration, irt_pars: bool, level: float) -> Intervals:
        return intervals(fit, irt_pars, level)

    def wald(self, fit: Calibration, weights: Floats, values: Floats) -> tuple[float, float]:
        return wald_test(fit, weights, values)

    def dif(self, fit: MirtFit, request: Request) -> Tested:
        from pyirt.models.dif import native_tests

        return native_tests(fit, request)

    def effect_sizes(self, fit: MirtFit) -> Mapping[str, Floats]:
        from pyirt.models.dif import native_effect_sizes

        return native_effect_sizes(fit)

    def anova(self, smaller: MirtFit, larger: MirtFit) -> Mapping[str, Floats]:
        from scipy.special import chdtrc

        loglik, k = np.array([(fit.loglik, fit.npar) for fit in (smaller, larger)]).T
        n = smaller.problem.sample.weights.sum()
        statistic, df = 2 * np.diff(loglik, prepend=np.nan), np.diff(k, prepend=np.nan)
        p = np.where(df > 0, chdtrc(np.maximum(df, 1), np.maximum(statistic, 0)), np.nan)
        criteria = {name: -2 * loglik + penalty * k for name, penalty in penalties(n).items()}
        return criteria | {"logLik": loglik, "X2": statistic, "df": df, "p": p}
