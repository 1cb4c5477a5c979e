"""Equally spaced nodes for integrating over a normal ability.

The trapezoid rule converges exponentially on these integrands, so a grid that agrees with its
own midpoints is accurate.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyirt.errors import ModelError
from pyirt.numerics.arrays import Floats
from pyirt.numerics.lanes import padded

MOST_NODES = 4096
SMOOTH_SPACING = 0.13
# On each axis of mirt's grids, for one, two, ... factors. The last holds from there on.
FIT_NODES, SCORING_NODES = (61, 31, 15, 9, 7, 3), (121, 61, 31, 19, 11, 7, 5)
MIRT_FIT_NODES = FIT_NODES[0]
MIRT_LIMITS = (-6.0, 6.0)


@dataclass(frozen=True)
class Grid:
    """`n` nodes from `low` to `high`, padded with weightless ones to fill whole vectors.

    A `standardised` grid is in standard deviations from each group's mean and moves with them.
    Otherwise the nodes are values of theta that never move, as in mirt.
    """

    n: int
    low: float
    high: float
    standardised: bool = True

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (self.n - 1)

    @property
    def is_smooth(self) -> bool:
        """Whether item curves can be interpolated between these nodes."""
        return self.standardised and self.spacing <= SMOOTH_SPACING

    @cached_property
    def points(self) -> Floats:
        return self.low + self.spacing * np.minimum(np.arange(padded(self.n)), self.n - 1)

    def nodes(self, latent: Floats) -> Floats:
        """(groups, nodes) values of theta, from (groups, 2) means and standard deviations."""
        if self.standardised:
            return latent[:, :1] + latent[:, 1:] * self.points
        return np.tile(self.points, (len(latent), 1))

    def deviates(self, latent: Floats) -> Floats:
        """(groups, nodes) distances from the mean in standard deviations."""
        if self.standardised:
            return np.tile(self.points, (len(latent), 1))
        return (self.points - latent[:, :1]) / latent[:, 1:]

    def weights(self, latent: Floats) -> tuple[Floats, Floats]:
        """(groups, nodes) weights that sum to 1, and the log mass each group's nodes hold."""
        exponents = -0.5 * self.deviates(latent) ** 2
        peaks = exponents.max(axis=1, keepdims=True)
        density = np.exp(exponents - peaks)
        density[:, self.n :] = 0
        sums = density.sum(axis=1, keepdims=True)
        if self.standardised:
            return density / sums, np.zeros(len(latent))
        masses = sums * self.spacing / (latent[:, 1:] * math.sqrt(2 * math.pi))
        return density / sums, (np.log(masses) + peaks)[:, 0]

    def midpoints(self) -> "Grid":
        return replace(self, low=self.low + self.spacing / 2, high=self.high + self.spacing / 2)

    def finer(self) -> "Grid":
        return replace(self, n=padded(self.n * 4 // 3))

    def wider(self) -> "Grid":
        margin = (self.high - self.low) / 10
        n = padded(self.n + math.ceil(2 * margin / self.spacing))
        return replace(self, n=n, low=self.low - margin, high=self.high + margin)


def per_axis(nodes: tuple[int, ...], n_axes: int) -> int:
    return nodes[min(n_axes, len(nodes)) - 1]


def mirts_grid(n_axes: int) -> Grid:
    return Grid(per_axis(FIT_NODES, n_axes), *MIRT_LIMITS, standardised=False)


def chosen_grid(
    quadpts: int | None, theta_lim: tuple[float, float] | None, compat: bool, mirt_nodes: int
) -> Grid | None:
    """The fixed grid that these options ask for, or None to leave the choice to the data."""
    if quadpts is None and theta_lim is None and not compat:
        return None
    n = mirt_nodes if quadpts is None else quadpts
    if not isinstance(n, int | np.integer) or not 3 <= n <= MOST_NODES:
        raise ModelError(f"quadpts={quadpts!r} must be a whole number from 3 to {MOST_NODES}.")
    try:
        low, high = map(float, MIRT_LIMITS if theta_lim is None else theta_lim)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ModelError(f"theta_lim={theta_lim!r} must be two rising numbers, such as (-6, 6).")
    return Grid(int(n), low, high, standardised=False)
