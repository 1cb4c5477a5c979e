"""What the native backend computes from a fitted table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml.grid import Grid
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from pyirt.scoring.eap import eap_scores


@dataclass(frozen=True)
class NativeCalculator:
    table: ParameterTable

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        table = self.table
        columns: dict[str, Floats] = {}
        for family, slots in table.bank.batches.items():
            values = table.value[table.item_rows[slots, : len(family.names)]]
            for name, column in family.columns(values, irt_pars).items():
                columns.setdefault(name, np.full(table.bank.n_items, np.nan))[slots] = column
        return columns

    def eap(self, answers: Answers, grid: Grid | None) -> Floats:
        table = self.table
        latent = table.value[table.latent_rows] ** np.array([1, 0.5])
        return eap_scores(answers, table.bank, table.value[table.item_rows], latent, grid)
