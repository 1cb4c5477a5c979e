"""What a result hands back to its backend."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from pyirt.diagnostics.protocol import Diagnostics
from pyirt.mml.grid import Grid
from pyirt.mml.table import Label
from pyirt.numerics.arrays import Floats, Ints
from pyirt.scoring.matching import Batch

if TYPE_CHECKING:
    from numpy.random import Generator

    from pyirt.models.result import Calibration, MirtFit


class Intervals(NamedTuple):
    """A row for each parameter that has a standard error."""

    labels: list[Label]
    numbers: Floats  # (rows, 4): the estimate, its standard error, and the two limits


class Request(NamedTuple):
    """Of a test of DIF."""

    rows: dict[int, Ints]  # for each item's number, the (groups, parameters) rows to be tested
    scheme: str
    wald: bool
    seq_stat: str | float


class Tested(NamedTuple):
    items: list[int]
    columns: Mapping[str, Floats]


class Calculator(Diagnostics, Protocol):
    """What a backend computes after the fit. Items are the kept ones."""

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        """Columns with a value for each slot."""

    def scores(self, batch: Batch, method: str, grid: Grid | None) -> Floats:
        """(persons, 2 × factors): the scores, then their standard errors."""

    def draws(self, batch: Batch, n: int, grid: Grid | None, random: "Generator") -> Floats:
        """(persons, n, factors) plausible values."""

    def sum_scores(self, group: int, grid: Grid | None) -> Floats:
        """(sum scores, 3): the EAP score, its standard error, and the sum score's probability."""

    def simulate(self, theta: Floats, group: int, random: "Generator") -> Ints:
        """(persons, items) categories."""

    def intervals(self, fit: "Calibration", irt_pars: bool, level: float) -> Intervals: ...

    def wald(self, fit: "Calibration", weights: Floats, values: Floats) -> tuple[float, float]:
        """The statistic and its p-value, for `weights` @ free parameters = `values`."""

    def score_notes(self, method: str) -> list[str]:
        """Says so if these scores are not mirt's."""

    def dif(self, fit: "MirtFit", request: Request) -> Tested: ...

    def effect_sizes(self, fit: "MirtFit") -> Mapping[str, Floats]: ...

    def anova(self, smaller: "MirtFit", larger: "MirtFit") -> Mapping[str, Floats]:
        """The columns of mirt's table."""
