"""Whether the polynomial rises with the norm score."""

from typing import NamedTuple

import numpy as np

from pyirt.norming.sample import NormSample
from pyirt.numerics.arrays import Floats

SLACK = 1e-8
_SCREEN_POINTS = 50
_FINE_NORMS, _FINE_AGES = 197, 49


class Grid(NamedTuple):
    norms: Floats
    ages: Floats


def fine_grid(norms: Floats, ages: Floats) -> Grid:
    return Grid(
        np.linspace(norms.min(), norms.max(), _FINE_NORMS),
        np.unique(np.linspace(ages.min(), ages.max(), _FINE_AGES)),
    )


def cnorm_grid(norms: Floats, ages: Floats) -> Grid:
    """That of cNORM's `checkConsistency`: four ages, and steps of 1 on any scale."""
    return Grid(
        norms.min() + np.arange(np.ptp(norms) // 1 + 1),
        np.unique(np.linspace(ages.min(), ages.max(), 4)),
    )


def falls(curves: Floats, sample: NormSample) -> Floats:
    """How far (norms, ages) raw scores go the wrong way at each step, within the observed ones."""
    return -sample.sign * np.diff(curves.clip(*sample.raw_range), axis=0)


class Monotonicity:
    """Judges (k + 1, t + 1) coefficients over the observed norm scores and ages."""

    def __init__(self, k: int, t: int, sample: NormSample, norms: Floats, ages: Floats) -> None:
        def powers(grid: Grid) -> tuple[Floats, Floats]:
            return np.vander(grid.norms, k + 1, True), np.vander(grid.ages, t + 1, True).T

        fine = fine_grid(norms, ages)
        screen = Grid(
            np.linspace(fine.norms[0], fine.norms[-1], _SCREEN_POINTS), fine.ages[[0, -1]]
        )
        self._screen, self._fine, self._sample = powers(screen), powers(fine), sample

    def at_two_ages(self, coefficients: Floats) -> bool:
        """cNORM's screen: at the youngest and oldest age, in either direction."""
        rises = np.diff(self._screen[0] @ coefficients @ self._screen[1], axis=0)
        return bool(((rises >= -SLACK).all(axis=0) | (rises <= SLACK).all(axis=0)).all())

    def from_end_to_end(self, coefficients: Floats) -> bool:
        """At every age, the highest norm has a better raw score than the lowest."""
        lowest, highest = self._fine[0][[0, -1]] @ coefficients @ self._fine[1]
        return bool((self._sample.sign * (highest - lowest) > 0).all())

    def throughout(self, coefficients: Floats) -> bool:
        """At every age, in the right direction, wherever the curve is among the raw scores."""
        curves = self._fine[0] @ coefficients @ self._fine[1]
        return falls(curves, self._sample).max() <= SLACK and self.from_end_to_end(coefficients)
