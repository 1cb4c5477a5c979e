"""The causes of a difference, and the search for the fewest that account for it."""

import contextlib
import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pyirt.errors import PyirtError
from pyirt.numerics.arrays import Bools, Floats

_MOST_MIXUPS = 3
# A cause is named only if it cuts the gap by this factor. One that is fitted to the gap needs more.
_LEAST_GAIN, _LEAST_FITTED_GAIN = 5.0, 10.0
_CLOSE = 3.0  # an account that leaves up to this much more than the best is mentioned too
_NEGLIGIBLE = 0.05  # of the tolerance: no cause gets credit for going below this


class Cause(StrEnum):
    """Mix-ups are undone in this order, and of two that do equally well the first is named."""

    FORM = "intercept against difficulty"
    SIGN = "flipped sign"
    SCALING = "the 1.7 constant"
    CATEGORIES = "shifted categories"
    FACTORS = "reordered factors"
    ORDER = "reordered rows"
    METRIC = "another origin or unit"
    MISSING = "missing treated as wrong"
    DELETION = "incomplete rows dropped"
    WEIGHTS = "ignored weights"
    TIES = "another tie rule"
    RANKS = "another rank formula"
    METHOD = "another method"
    BOUND = "a bound on the slopes"
    GRID = "coarse grid"
    PRIOR = "a prior"
    EARLY = "early stopping"
    MODEL = "another model"
    CRASH = "crash"
    HANG = "hang"
    NAN = "NaN"
    OUTPUT = "unreadable output"


_FITTED = {Cause.ORDER, Cause.METRIC, Cause.BOUND, Cause.GRID, Cause.PRIOR, Cause.EARLY}


class Finding(NamedTuple):
    cause: Cause
    text: str


class FaultError(PyirtError):
    """There are no numbers to compare."""

    def __init__(self, cause: Cause, text: str) -> None:
        super().__init__(text)
        self.finding = Finding(cause, text)


class Given(NamedTuple):
    values: Floats  # like `Expectation.values`
    stated: Bools  # False where a value is optional and was left out
    notes: tuple[str, ...] = ()  # on what was not compared


# The values as they would be without one mix-up. NaN marks a value that the mix-up has lost.
Undone = tuple[Finding, Floats]
Undo = Callable[[Floats], Iterator[Undone]]
Variant = tuple[Finding, Callable[[], "Expectation"]]
Remainder = tuple[Finding, float]  # with the largest difference that it leaves


class Expectation(ABC):
    """The right answer to one question, and the ways in which others get it wrong."""

    quantity: str
    values: Floats  # (rows, columns); not finite where nothing is expected
    beyond: tuple[Floats | float, Floats | float] = -np.inf, np.inf  # limits for those other cells
    unit = 1.0  # differences are judged as multiples of it

    @abstractmethod
    def read(self, table: Any) -> Given:
        """Raises `FaultError`."""

    @abstractmethod
    def frame(self, values: Floats) -> pd.DataFrame: ...

    def cell(self, row: int, column: int) -> str:
        frame = self.frame(self.values)
        return f"{frame.columns[column]} of {frame.index[row]}"

    def undos(self, stated: Bools) -> list[Undo]:
        """One for each cause, in the order of `Cause`."""
        return []

    def variants(self) -> list[Variant]:
        """The right answers to slightly different questions."""
        return []

    def remainders(self, given: Given) -> Iterator[Remainder]:
        """Causes that have to be fitted to these values."""
        yield from ()

    def effects(self, values: Floats) -> str:
        """What the difference does to the likelihood and to persons' scores."""
        return ""

    def holding(self, values: Floats) -> Self:
        """With other values, where it expects any."""
        other = copy.copy(self)
        other.values = np.where(np.isfinite(self.values), values, np.nan)
        return other

    def nearest(self, values: Floats) -> Floats:
        """The right answer that is closest to these values."""
        return np.where(np.isfinite(self.values), self.values, np.clip(values, *self.beyond))

    def gaps(self, values: Floats, stated: Bools) -> Floats:
        with np.errstate(invalid="ignore"):
            gaps = np.abs(values - self.nearest(values)) / self.unit
        return np.where(stated & ~np.isnan(gaps), gaps, 0.0)


class _Account(NamedTuple):
    findings: tuple[Finding, ...]
    left: float
    values: Floats  # with the mix-ups undone
    expectation: Expectation

    @property
    def causes(self) -> tuple[Cause, ...]:
        return tuple(finding.cause for finding in self.findings)


def _variants(expectation: Expectation) -> Iterator[tuple[tuple[Finding, ...], Expectation]]:
    yield (), expectation
    for finding, make in expectation.variants():
        with contextlib.suppress(PyirtError):  # such data cannot be fitted
            if (variant := make()).values.shape == expectation.values.shape:
                yield (finding,), variant


def _accounts(expectation: Expectation, given: Given) -> Iterator[_Account]:
    n_expected = np.count_nonzero(given.stated & np.isfinite(expectation.values))
    for before, variant in _variants(expectation):
        states = [(before, given.values)]
        for undo in variant.undos(given.stated):
            states += [
                ((*findings, finding), undone)
                for findings, values in states
                if len(findings) < _MOST_MIXUPS
                for finding, undone in undo(values)
            ]
        for findings, values in states:
            compared = given.stated & np.isfinite(values + variant.values)
            if not findings or 2 * np.count_nonzero(compared) > n_expected:
                yield _Account(findings, variant.gaps(values, given.stated).max(), values, variant)


def _best_accounts(expectation: Expectation, given: Given, allowed: float) -> list[_Account]:
    """The best first, and then those that come close to it."""

    def cost(account: _Account) -> float:
        gains = (_LEAST_FITTED_GAIN if c in _FITTED else _LEAST_GAIN for c in account.causes)
        return float(f"{(account.left + _NEGLIGIBLE * allowed) * math.prod(gains):.6g}")

    accounts = sorted(_accounts(expectation, given), key=cost)
    starts = [next(account for account in accounts if Cause.METRIC not in account.causes)]
    if starts[0].left > allowed:
        starts += [a for a in accounts if not a.findings and a is not starts[0]]
        accounts += [
            start._replace(findings=(*start.findings, finding), left=left)
            for start in starts
            if np.isfinite(start.values[np.isfinite(expectation.values) & given.stated]).all()
            for finding, left in start.expectation.remainders(given._replace(values=start.values))
            if left == left
        ]
    accounts.sort(key=cost)
    return [account for account in accounts if cost(account) < _CLOSE * cost(accounts[0])]


class Diagnosis(NamedTuple):
    causes: tuple[Cause, ...]
    text: str


def diagnose(expectation: Expectation, given: Given, allowed: float) -> Diagnosis:
    """For values that differ by more than is `allowed`."""
    if expectation.gaps(given.values, given.stated).max() <= allowed:
        return Diagnosis((), "pyirt has the given values too, so it is R that differs.")
    with np.errstate(all="ignore"):
        try:
            best, *others = _best_accounts(expectation, given, allowed)
        except (ArithmeticError, ValueError):  # the values have run away
            return Diagnosis((), "No known cause fits.")
        sentences = [finding.text for finding in best.findings] or ["No known cause fits."]
        if best.findings and best.left > allowed:
            sentences.append(f"A difference of {best.left:.2g} remains beyond that.")
        rivals = (c for a in others if len(a.causes) == len(best.causes) for c in a.causes)
        if also := [cause for cause in dict.fromkeys(rivals) if cause not in best.causes]:
            sentences.append(f"About as good an account: {', or '.join(also)}.")
        sentences.append(expectation.effects(given.values))
    return Diagnosis(best.causes, " ".join(filter(None, sentences)))
