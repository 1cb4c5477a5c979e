"""What the native backend computes from a fitted table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyirt.data.answers import Answers
from pyirt.diagnostics.native import NativeDiagnostics
from pyirt.items.family import ItemBank
from pyirt.mml.grid import Grid
from pyirt.mml.result import MirtFit
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from pyirt.scoring.eap import eap_scores
from pyirt.scoring.modes import modal_scores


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

    def scores(self, answers: Answers, group: int, method: str, grid: Grid | None) -> Floats:
        table = self.table
        latent = table.value[table.latent_rows[group, None]] ** np.array([1, 0.5])
        values = table.value[table.item_rows[table.slots_of(group)]]
        bank = ItemBank(table.families)
        if method == "EAP":
            return eap_scores(answers, bank, values, latent, grid)
        return modal_scores(answers, bank, values, latent, method, self.compat)

    def wle_notes(self) -> list[str]:
        if self.compat or all(family.is_exponential for family in self.table.bank.batches):
            return []
        return ["These solve Warm's equation. For these item types compat=True gives mirt's WLE."]

    def anova(self, smaller: MirtFit, larger: MirtFit) -> Mapping[str, Floats]:
        from scipy.special import chdtrc

        loglik, k = np.array([(fit.loglik, fit.npar) for fit in (smaller, larger)]).T
        n = smaller.problem.sample.weights.sum()
        penalties = {
            "AIC": 2,
            "SABIC": np.log((n + 2) / 24),
            "HQ": 2 * np.log(np.log(n)),
            "BIC": np.log(n),
        }
        statistic, df = 2 * np.diff(loglik, prepend=np.nan), np.diff(k, prepend=np.nan)
        p = np.where(df > 0, chdtrc(np.maximum(df, 1), np.maximum(statistic, 0)), np.nan)
        criteria = {name: -2 * loglik + penalty * k for name, penalty in penalties.items()}
        return criteria | {"logLik": loglik, "X2": statistic, "df": df, "p": p}
