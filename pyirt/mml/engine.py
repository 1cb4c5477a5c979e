"""What fits a problem natively: the estimator of one factor, or that of several."""

from typing import Protocol

from pyirt.mml.covariance import Covariance
from pyirt.mml.estimate import Estimate
from pyirt.mml.problem import Problem
from pyirt.mml.search import OneFactor
from pyirt.mml.table import ParameterTable
from pyirt.numerics.progress import Progress


class Engine(Protocol):
    """The methods that take an estimate take the latest."""

    def climb(self, table: ParameterTable) -> Estimate:
        """From the values of this table, on the problem's data."""

    def search(self) -> Estimate:
        """All the climbs that the problem's own table needs."""

    def covariance(self, found: Estimate) -> Covariance: ...

    def cut_off_notes(self, found: Estimate) -> list[str]:
        """Says so if a fixed grid stops short of where the persons are."""

    def notes(self, found: Estimate) -> list[str]:
        """On the integration, and on mirt's."""


def engine_for(problem: Problem, progress: Progress) -> Engine:
    if problem.table.n_factors == 1:
        return OneFactor(problem, progress)
    from pyirt.mml.multi.engine import SeveralFactors

    return SeveralFactors(problem, progress)
