"""Turns pairs of numbers into rows with verdicts."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

import pyirt
import r_bridge
from pyirt.numerics.arrays import Floats
from validation.diagnosis.causes import Expectation, Finding, Given, diagnose
from validation.known import Known
from validation.reference import Answer, Reference, UnansweredError
from validation.report import CAUSE_SEPARATOR, Pairs, Report, Row, Verdict
from validation.tolerances import Tolerance

# Asked only when numbers differ. It names a known difference, or raises `UnansweredError`.
Explanation = Callable[[], Known | str | None]
_MOST_PAIRS = 200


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
        self._pairs: list[Pairs] = []
        self._notes: tuple[str, ...] = ()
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
        cause: str = "",
    ) -> None:
        row = Row(*self._origin, self._layer, quantity + self._setting, *gap, verdict, note, cause)
        self.rows.append(row)

    def report(self) -> Report:
        return Report(tuple(self.rows), self._notes, self.reference.versions, tuple(self._pairs))

    def keep(self, ours: Any, theirs: Any) -> None:
        """Some of the numbers behind the last row."""
        ours, theirs, row = (
            np.ravel(ours).astype(float),
            np.ravel(theirs).astype(float),
            self.rows[-1],
        )
        if (
            ours.shape == theirs.shape
            and (shown := np.flatnonzero(np.isfinite(ours) & np.isfinite(theirs))).size
        ):
            shown = shown[:: math.ceil(shown.size / _MOST_PAIRS)]
            self._pairs.append(
                Pairs(row.family, row.quantity, ours[shown], theirs[shown], row.verdict)
            )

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
        agree = self.decide(quantity, tolerance.worst(ours, theirs), explain, note)
        self.keep(ours, theirs)
        return agree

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

    def fault(self, quantity: str, finding: Finding) -> None:
        self.record(quantity, Verdict.DISAGREE, finding.text, cause=str(finding.cause))

    def examine(
        self,
        expectation: Expectation,
        given: Given,
        allowed: float,
        theirs: Floats | None = None,
        explain: Explanation | None = None,
    ) -> None:
        """Record a row, and why it disagrees. `theirs` take the place of the expected values."""
        self._notes += given.notes
        reference = expectation if theirs is None else expectation.holding(theirs)
        gaps, unit = reference.gaps(given.values, given.stated), expectation.unit
        if not (given.stated & np.isfinite(reference.values)).any():
            raise UnansweredError("the reference has no finite value")
        self.decide(reference.quantity, (float(gaps.max()) * unit, allowed * unit), explain)
        if self.rows[-1].verdict == Verdict.DISAGREE:
            place = np.unravel_index(gaps.argmax(), gaps.shape)
            wanted = reference.values[place]
            worst = f"{expectation.cell(*map(int, place))} is {given.values[place]:.6g}, " + (
                f"not {wanted:.6g}."
                if np.isfinite(wanted)
                else "on the wrong side for so extreme a score."
            )
            causes, why = diagnose(expectation, given, allowed)
            self.rows[-1] = self.rows[-1]._replace(
                note=f"{why} Farthest off: {worst}", cause=CAUSE_SEPARATOR.join(causes)
            )
        self.keep(given.values[given.stated], reference.values[given.stated])
