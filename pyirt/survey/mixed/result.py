"""A fitted two-level model, from either backend."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyirt.display import Displayed
from pyirt.numerics.arrays import Floats
from pyirt.survey.mixed.problem import MixedProblem

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class MixedFit(Displayed):
    """The result of `mixed_model`.

    Attributes
    ----------
    loglik, sigma2
        The log-likelihood, restricted under REML, and the residual variance.
    singular, converged
        Whether a variance is 0 or a correlation ±1, and whether the optimum was reached.
    """

    loglik: float
    sigma2: float
    singular: bool
    converged: bool
    notes: tuple[str, ...]
    backend: str
    problem: MixedProblem
    estimates: Floats
    covariance: Floats
    g: Floats
    effects: Floats

    @property
    def terms(self) -> tuple[str, ...]:
        return self.problem.fixed.names

    @property
    def random_terms(self) -> tuple[str, ...]:
        return self.problem.random.names

    @property
    def nobs(self) -> int:
        return self.problem.outcome.size

    @property
    def npar(self) -> int:
        return self.estimates.size + self.problem.free[0].size + 1

    @property
    def aic(self) -> float:
        return 2 * (self.npar - self.loglik)

    @property
    def bic(self) -> float:
        return self.npar * math.log(self.problem.size) - 2 * self.loglik

    @property
    def dfs(self) -> Floats:
        """From the clusters, for terms that are random or constant in them; else the rows."""
        problem, x = self.problem, self.problem.fixed.values
        member = np.empty(len(problem.clusters), np.int64)
        member[problem.cluster_of] = np.arange(self.nobs)
        is_between = (np.abs(x - x[member[problem.cluster_of]]) <= 1e-10 * np.abs(x)).all(axis=0)
        slopes, n = set(problem.random.names), len(problem.clusters)
        is_random = np.array(
            [not slopes.isdisjoint(name.split(":")) for name in problem.fixed.names]
        )
        within = n - 1 if problem.is_survey else self.nobs - n - np.count_nonzero(~is_between)
        dfs = np.select([is_between, is_random], [n - is_between.sum(), n - 1], within)
        return np.asarray(np.maximum(dfs, 1.0))

    @property
    def fixed(self) -> "pd.DataFrame":
        """`estimate`, `se`, `t`, `df` and `p` of each fixed effect."""
        from pyirt.survey.pooling import t_table

        errors = np.sqrt(np.diagonal(self.covariance))
        return t_table(self.estimates, errors, self.dfs, self._index(self.problem.fixed.names))

    @property
    def vcov(self) -> "pd.DataFrame":
        """The covariance of the fixed effects."""
        return self._square(self.covariance, self.problem.fixed.names)

    @property
    def random_cov(self) -> "pd.DataFrame":
        """G, the covariance of the random effects."""
        return self._square(self.g, self.problem.random.names)

    def ranef(self) -> "pd.DataFrame":
        """Each cluster's predicted effects."""
        import pandas as pd

        return pd.DataFrame(
            self.effects.copy(), self.problem.clusters, list(self.problem.random.names)
        )

    @staticmethod
    def _index(names: tuple[str, ...]) -> "pd.Index[str]":
        import pandas as pd

        return pd.Index(names, name="term")

    def _square(self, matrix: Floats, names: tuple[str, ...]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(matrix.copy(), self._index(names), list(names))

    def _headline(self) -> list[str]:
        problem = self.problem
        method = (
            "pseudo-likelihood, with robust errors"
            if problem.is_survey
            else "REML"
            if problem.reml
            else "ML"
        )
        pairs = zip(problem.random.names, np.diagonal(self.g), strict=True)
        variances = "".join(f"{name} {variance:.5g}, " for name, variance in pairs)
        state, n = "Converged" if self.converged else "NOT converged", len(problem.clusters)
        return [
            f"Two-level model of {self.nobs:,} rows in {n:,} clusters, by {self.backend}",
            f"{state}; {method}; log-likelihood {self.loglik:.3f}",
            f"Variances: {variances}residual {self.sigma2:.5g}",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.fixed
