"""The diagnostics that a backend computes."""

from collections.abc import Mapping, Sequence
from typing import Protocol, Self

from pyirt.diagnostics.cohorts import Cohort
from pyirt.numerics.arrays import Floats, Ints

Columns = Mapping[str, Floats]


class Diagnostics(Protocol):
    """Items are the kept ones, and `theta` is (nodes,), or a score for each person of a cohort.

    With several factors it has a second axis of them.
    """

    @property
    def follows_mirt(self) -> bool:
        """Whether the numbers are mirt's, where the right ones differ."""

    def probtrace(self, theta: Floats, group: int, items: Ints) -> Floats:
        """(nodes, the categories of one item after another)"""

    def item_curves(self, kind: str, theta: Floats, group: int, items: Ints) -> Floats:
        """(nodes, items): the "information", or the expected "score" counted from 0."""

    def test_curve(self, kind: str, theta: Floats, group: int, items: Ints) -> Floats:
        """(nodes,): the sum of `item_curves`."""

    def marginal_rxx(self, group: int, items: Ints) -> float: ...

    def loadings(self, group: int) -> Columns:
        """A column for each factor, and h2."""

    def correlations(self, group: int) -> Floats:
        """(factors, factors)"""

    def rotated(self, method: str) -> Self:
        """The same exploratory model, with its factors rotated."""

    def empirical_rxx(self, scores: Floats, cohort: Cohort, t_as_x: bool) -> float:
        """From (persons, 2) finite scores and standard errors."""

    def s_x2(self, cohort: Cohort) -> Columns:
        """The statistic, df, RMSEA and p of each item."""

    def item_mean_squares(self, cohort: Cohort, theta: Floats | None) -> Columns:
        """Without `theta`, each answer is predicted from the person's other answers."""

    def person_fit(self, cohort: Cohort, theta: Floats) -> Columns: ...

    def m2(self, cohorts: Sequence[Cohort], kind: str, ci: float) -> Columns:
        """M2, df, p, RMSEA, its `interval`, TLI, CFI, and an SRMSR for each cohort."""

    def q3(self, cohort: Cohort, theta: Floats) -> Floats:
        """(items, items)"""

    def ld(self, cohort: Cohort) -> Floats:
        """(items, items): X² below the diagonal, and signed Cramér's V above."""
