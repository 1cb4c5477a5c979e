"""A Rasch model fitted by conditional maximum likelihood, from either backend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyirt.cml.problem import RaschProblem
from pyirt.data.responses import item_index
from pyirt.display import Displayed
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class RaschFit(Displayed):
    """The result of `raschmodel`.

    Attributes
    ----------
    loglik, npar, aic, bic
        The conditional log-likelihood, the number of free parameters and the information criteria.
    converged, notes, backend
        Whether the optimum was reached, what you should know, and what computed the numbers.
    """

    loglik: float
    npar: int
    aic: float
    bic: float
    converged: bool
    notes: tuple[str, ...]
    backend: str
    problem: RaschProblem
    centred: Floats  # (kept items,)
    contrasts: Floats  # (kept items - 1,)
    find_covariance: Callable[[], Floats]  # of the contrasts; costly for long tests

    def itempar(self) -> "pd.Series[float]":
        """Difficulties that sum to 0, with NaN for an item that was left out."""
        import pandas as pd

        values = np.full(len(self.problem.responses.items), np.nan)
        values[self.problem.sample.kept_items] = self.centred
        return pd.Series(values, item_index(self.problem.responses.items), name="difficulty")

    def coef(self) -> "pd.Series[float]":
        """Each difficulty minus that of the first item, as psychotools reports them."""
        import pandas as pd

        index = item_index(self.problem.responses.items)[self.problem.sample.kept_items][1:]
        return pd.Series(self.contrasts.copy(), index, name="difficulty")

    @cached_property
    def _covariance(self) -> Floats:
        return self.find_covariance()

    @property
    def vcov(self) -> "pd.DataFrame":
        """The covariance of `coef()`."""
        import pandas as pd

        index = self.coef().index
        return pd.DataFrame(self._covariance.copy(), index, index)

    def _headline(self) -> list[str]:
        n_persons, n_items = self.problem.sample.persons.size, self.centred.size
        state = "Converged" if self.converged else "NOT converged"
        return [
            f"Conditional Rasch model of {n_persons:,} persons × {n_items:,} items, "
            f"by {self.backend}",
            f"{state}; {self.npar} parameters",
            f"Log-likelihood {self.loglik:.3f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.itempar().to_frame()
