"""The result of `cnorm`, from either backend."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pyirt.norming.model import Limits
from pyirt.norming.outline import TableRows
from pyirt.norming.result import FittedNorms
from pyirt.norming.taylor.model import TaylorModel
from pyirt.norming.taylor.monotonicity import SLACK, cnorm_grid, falls, fine_grid
from pyirt.norming.taylor.problem import TaylorProblem
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TaylorNorms(FittedNorms):
    """Norms by cNORM's method.

    Attributes
    ----------
    terms
        The selected terms: ``L2A1`` is the norm score squared times the age.
    degrees, age_origin
        k and t, and what the terms subtract from the age: as asked and 0, unless a note says so.
    rmse, adjusted_r2
        The root mean squared residual, in raw score points, and the regression's adjusted R².
    """

    title: ClassVar[str] = "Continuous norms"

    reach: float = 2.5
    terms: tuple[str, ...]
    degrees: tuple[int, int]
    age_origin: float
    rmse: float
    adjusted_r2: float
    ranked: Floats
    problem: TaylorProblem
    estimates: Floats  # the intercept, then the terms

    @property
    def method(self) -> str:
        return self.title

    @property
    def sample_norms(self) -> Floats:
        """The rank-based norm score of each complete case."""
        return self.sample.scale.shown(self.ranked)

    def coef(self) -> "pd.Series[float]":
        import pandas as pd

        index = pd.Index(["(Intercept)", *self.terms], name="term")
        return pd.Series(self.estimates.copy(), index, name="coefficient")

    def native_model(self) -> TaylorModel:
        scale, sign = self.outline.scale, self.outline.sign
        return TaylorModel.of_terms(scale, sign, self.terms, self.estimates, self.age_origin)

    def check_consistency(self) -> "pd.DataFrame":
        """A row for each age at which the raw score somewhere moves against the norm score.

        An empty table means that the model is consistent. With ``compat=True`` only cNORM's four
        ages are examined.
        """
        import pandas as pd

        norms, ages = (cnorm_grid if self.problem.compat else fine_grid)(
            self.ranked, self.sample.ages
        )
        cells = np.meshgrid(norms, ages, indexing="ij")
        steps = falls(
            self.model.predict_raw(*map(np.ravel, cells)).reshape(cells[0].shape), self.sample
        )
        shown = self.sample.scale.shown(norms)
        rows = [
            (age, shown[:-1][wrong][0], shown[1:][wrong][-1], column[wrong].sum())
            for age, column in zip(ages, steps.T, strict=True)
            if (wrong := column > SLACK).any()
        ]
        return pd.DataFrame(rows, columns=["age", "from_norm", "to_norm", "fall"], dtype=float)

    def raw_table_limits(self) -> Limits:
        observed = float(self.ranked.min()), float(self.ranked.max())
        return observed if self.problem.compat else self.limits()

    def raw_table_rows(self) -> TableRows:
        return TableRows(*self.raw_range, 1.0)

    def _details(self) -> list[str]:
        return [
            f"{len(self.terms)} terms; RMSE {self.rmse:.3f} raw score points; "
            f"adjusted R² {self.adjusted_r2:.4f}"
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.coef().to_frame()
