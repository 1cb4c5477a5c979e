"""Norms that were loaded from a file, without the cases behind them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyirt import BACKEND
from pyirt.norming.model import Limits
from pyirt.norming.outline import Outline, TableRows
from pyirt.norming.result import Norms
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_AGES = 7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredNorms(Norms):
    backend: str = BACKEND
    outline: Outline
    title: str
    reach: float = Norms.reach
    raw_rows: TableRows | None = None  # of `raw_table`, if they are not `table_rows`
    raw_limits: Limits | None = None

    @property
    def method(self) -> str:
        return self.title

    def raw_table_rows(self) -> TableRows:
        return self.raw_rows or self.table_rows

    def raw_table_limits(self) -> Limits:
        return self.raw_limits or self.limits()

    def _details(self) -> list[str]:
        return ["The raw scores at the mean, and 1 and 2 SDs from it:"]

    def _shown_ages(self) -> Floats:
        return np.unique(np.linspace(*self.age_range, _SHOWN_AGES))

    def main_table(self) -> "pd.DataFrame":
        import pandas as pd

        scale, ages = self.outline.scale, self._shown_ages()
        norms = scale.shown(scale.mean + scale.sd * np.arange(-2, 3))
        raw = self.predict_raw(norms, ages[:, None], extrapolate=True)
        return pd.DataFrame(raw, pd.Index(ages, name="age"), [f"{norm:.3g}" for norm in norms])
