"""The result of `cnorm_betabinomial` and `cnorm_shash`, from either backend."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pyirt.norming.distribution import DistributionModel
from pyirt.norming.parametric.model import parametric_model
from pyirt.norming.parametric.problem import ParametricProblem
from pyirt.norming.result import FittedNorms
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricNorms(FittedNorms):
    """Norms from a distribution whose parameters are polynomials in the standardised age."""

    loglik: float
    converged: bool
    estimates: Floats
    errors: Floats
    problem: ParametricProblem

    @property
    def method(self) -> str:
        return f"{self.problem.family.title} norms"

    @property
    def npar(self) -> int:
        return self.estimates.size

    @property
    def aic(self) -> float:
        return 2 * (self.npar - self.loglik)

    @property
    def bic(self) -> float:
        return self.npar * math.log(self.sample.raw.size) - 2 * self.loglik

    def coef(self) -> "pd.DataFrame":
        """A row for each parameter and power of age. α, β, σ and δ are on the log scale."""
        import pandas as pd

        index = pd.MultiIndex.from_tuples(self.problem.names, names=["parameter", "power"])
        return pd.DataFrame({"estimate": self.estimates, "se": self.errors}, index)

    def native_model(self) -> DistributionModel:
        if isinstance(self.model, DistributionModel):
            return self.model
        return parametric_model(self.problem, self.estimates, None, self.outline)

    def _details(self) -> list[str]:
        return [
            f"{'Converged' if self.converged else 'Not converged'}; {self.npar} parameters",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.coef()
