"""What ties raw scores to a normal ability with a centre and a spread."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyirt.norming.averaged.priors import PriorSet
from pyirt.numerics.arrays import Floats

# Normal deviates of the chance to fall below places, given a centre and a spread for each.
Deviates = Callable[[Floats, Floats, Floats], Floats]


class Stretch(NamedTuple):
    """The places that a raw score covers, and how much of that lies below it."""

    places: Floats  # (2, scores): lower and upper, infinite at a floor or a ceiling
    share: Floats


class Link(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and highest raw score that the link allows."""

    @property
    def priors(self) -> PriorSet:
        """Of the link's own coefficients, its shape."""

    @property
    def handicap(self) -> float:
        """Log evidence to take off, for what the link took from the data before the fit."""

    def start(self) -> tuple[Floats, Floats]:
        """A shape, and the abilities at the cuts under it."""

    def at_cuts(self, shape: Floats, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """Deviates (bins, cuts), and their slopes in centre, spread and shape (bins, ·, cuts)."""

    def as_json(self) -> dict[str, Any]:
        """What scoring needs. The class's `from_json` takes it back."""

    def stretch(self, raw: Floats) -> Stretch: ...

    def deviates(self, shape: Floats, centre: Floats, spread: Floats) -> Deviates:
        """For scoring at ages where the curves stay within these values."""


def stretch_of_steps(steps: Floats, lowest: float, highest: float) -> Stretch:
    """A whole number covers half a step each way, and a fraction takes its part of that."""
    nearest = np.round(steps)
    places = nearest + np.array([[-0.5], [0.5]])
    return Stretch(bounded(places, lowest, highest), steps - places[0])


def bounded(places: Floats, lowest: float, highest: float) -> Floats:
    return np.where(places < lowest, -np.inf, np.where(places > highest, np.inf, places))
