"""Turns pairs of numbers into rows with verdicts."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyirt
import r_bridge
from validation.known import Known
from validation.reference import Answer, Reference, UnansweredError
from validation.report import Row, Verdict
from validation.tolerances import Tolerance

# Asked only when numbers differ. It names a known difference, or raises `UnansweredError`.
Explanation = Callable[[], Known | None]


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """What these warnings say of the data ends up in the verdicts."""
    with warnings.catch_warnings():
        for category in (pyirt.DataWarning, pyirt.ConvergenceWarning, r_bridge.RWarning):
            warnings.simplefilter("ignore", category)
        yield


class Judge:
    def __init__(self, family: str, case: str, reference: Reference) -> None:
        self.reference = reference
        self.rows: list[Row] = []
        self._origin = family, case, reference.label, reference.source
        self._layer, self._setting = 0, ""

    @contextlib.contextmanager
    def layer(self, number: int, setting: str = "") -> Iterator[None]:
        """A block of comparisons. If R has no answer, the rest of it is not comparable."""
        self._layer, self._setting = number, f" ({setting})" if setting else ""
        try:
            yield
        except UnansweredError as error:
            self.record("all", Verdict.NOT_COMPARABLE, str(error))

    def record(
        self,
        quantity: str,
        verdict: Verdict,
        note: str = "",
        gap: tuple[float, float] = (math.nan, math.nan),
    ) -> None:
        row = Row(*self._origin, self._layer, quantity + self._setting, *gap, verdict, note)
        self.rows.append(row)

    def compare(
        self,
        quantity: str,
        ours: Any,
        theirs: Any,
        tolerance: Tolerance,
        explain: Explanation | None = None,
        note: str = "",
    ) -> bool:
        """Record a row, and return whether the numbers agree."""
        return self.decide(quantity, tolerance.worst(ours, theirs), explain, note)

    def decide(
        self, quantity: str, gap: tuple[float, float], explain: Explanation | None, note: str = ""
    ) -> bool:
        """`gap` is a difference and its allowance."""
        if gap[0] <= gap[1]:
            self.record(quantity, Verdict.AGREE, gap=gap)
        elif known := explain and explain():
            self.record(quantity, Verdict.KNOWN_DIFFERENCE, str(known), gap)
        else:
            self.record(quantity, Verdict.DISAGREE, note, gap)
        return gap[0] <= gap[1]

    def compare_all(
        self,
        ours: Answer,
        theirs: Answer,
        tolerances: Mapping[str, Tolerance],
        explain: Explanation | None = None,
    ) -> None:
        for quantity, tolerance in tolerances.items():
            self.compare(quantity, ours[quantity], theirs[quantity], tolerance, explain)
