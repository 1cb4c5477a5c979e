"""Nodes that all persons share: a lattice that follows the model, or mirt's fixed grid.

Uncorrelated factors of which no item has two are *specific*. Given the others they are independent,
so they can share one axis (Gibbons & Hedeker, 1992; Cai, 2010). The items of each form a *tier*.
"""

import math
from typing import NamedTuple

import numpy as np

from pyirt.mml.grid import Grid
from pyirt.mml.multi.group import Design
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.lanes import WIDTH

_ROWS = 4  # of WIDTH nodes in a patch; its table then fits the processor's second cache
_MARGIN = 1.0  # standard deviations beyond the radius at which the prior has fallen by the level


class Tiers(NamedTuple):
    general: Ints
    specific: Ints
    of_item: Ints  # an item without a specific factor is in tier 0

    @classmethod
    def of(cls, design: Design) -> "Tiers":
        loads, chosen = design.loads, list[int]()
        of_item, is_taken = np.zeros(len(loads), np.int64), np.zeros(len(loads), bool)
        for factor in np.argsort(loads.sum(axis=0), kind="stable").tolist():
            if not design.is_correlated[factor] and not (is_taken & loads[:, factor]).any():
                of_item[loads[:, factor]] = len(chosen)
                is_taken |= loads[:, factor]
                chosen.append(factor)
        if len(chosen) < 2:
            chosen, of_item[:] = [], 0
        specific = np.array(chosen, np.int64)
        return cls(np.setdiff1d(np.arange(loads.shape[1]), specific), specific, of_item)

    @property
    def n_axes(self) -> int:
        return self.general.size + bool(self.specific.size)


class Nodes(NamedTuple):
    """In patches of `width` neighbours. With tiers, each row of a patch is one specific node."""

    tiers: Tiers
    points: Floats  # (factors, nodes)
    is_real: Floats  # (nodes,): 0 for padding
    width: int
    spacing: float | None  # of a fixed grid of θ; None for a lattice of z

    def prior(self, z: Floats) -> tuple[Floats, float]:
        """(tiers, nodes) weights, and the log of the product of the sums that they had."""
        tiers, n_rows = self.tiers, self.width // WIDTH if self.tiers.specific.size else 1
        squares = np.vstack([(z[tiers.general] ** 2).sum(axis=0), z[tiers.specific] ** 2])
        least = squares.min(axis=1, keepdims=True)
        weights = np.exp((least - squares) / 2) * self.is_real
        sums = weights.sum(axis=1, keepdims=True)
        sums[0] /= n_rows
        sums[1:] /= self.is_real.sum() / n_rows
        weights /= sums
        if tiers.specific.size:
            weights[1] *= weights[0]
            weights = weights[1:]
        return weights, float((np.log(sums) - least / 2).sum())


def _in_patches(points: Floats, size: int) -> Floats:
    """Reorder (nodes, axes) so that each run of `size` is compact: a k-d tree."""
    if len(points) <= size:
        return points
    points = points[np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")]
    half = -(-len(points) // (2 * size)) * size
    return np.vstack([_in_patches(points[:half], size), _in_patches(points[half:], size)])


def _arranged(tiers: Tiers, general: Floats, specific: Floats, spacing: float | None) -> Nodes:
    size, n_rows = (WIDTH, specific.size) if tiers.specific.size else (WIDTH * _ROWS, 1)
    places = np.arange(-(-len(general) // size) * size).reshape(-1, 1, size).repeat(n_rows, axis=1)
    points = np.empty((tiers.general.size + tiers.specific.size, places.size))
    points[tiers.general] = _in_patches(general, size).take(places.ravel(), 0, mode="clip").T
    if tiers.specific.size:
        points[tiers.specific] = np.broadcast_to(specific[:, None], places.shape).ravel()
    return Nodes(
        tiers, points, (places.ravel() < len(general)).astype(float), size * n_rows, spacing
    )


def product_grid(tiers: Tiers, grid: Grid) -> Nodes:
    axis, n = grid.points[: grid.n], tiers.general.size
    general = axis[np.indices((grid.n,) * n).reshape(n, grid.n**n).T]
    return _arranged(tiers, general, axis, grid.spacing)


class Lattice:
    """The nodes in a ball that integrate posteriors of a given precision to about exp(-level).

    The trapezoid rule errs by exp(-2π² k'Vk) for a covariance V and the shortest k of the dual
    lattice. So that one is the densest packing (Conway & Sloane, 1999), scaled by the posterior.
    """

    def __init__(self, tiers: Tiers, precision: Floats, loadings: Floats, level: float) -> None:
        self._tiers, self._radius = tiers, math.sqrt(2 * level) + _MARGIN
        shortest, n = math.sqrt(level / 2) / math.pi, tiers.general.size
        # A steep item cuts a posterior off sharply, however wide it is, so it sets a spacing too.
        variances = (loadings @ np.linalg.inv(precision) * loadings).sum(axis=1)
        lacking = shortest**2 - 1 / np.maximum(variances, 1 / shortest**2)
        precision = precision + loadings.T * lacking @ loadings
        covariance = np.linalg.inv(precision)[np.ix_(tiers.general, tiers.general)]
        packing = np.linalg.cholesky((np.eye(n) + 1) / 2)
        self._basis = np.linalg.cholesky(covariance) @ np.linalg.inv(packing) / shortest
        per_sd = shortest * math.sqrt(precision.diagonal()[tiers.specific].max(initial=0))
        reach = int(self._radius * per_sd)
        self._specific = np.arange(-reach, reach + 1) / (per_sd or 1.0)

    @property
    def size(self) -> float:
        """About the number of nodes."""
        n = len(self._basis)
        ball = (math.sqrt(math.pi) * self._radius) ** n / math.gamma(n / 2 + 1)
        return float(max(ball / self._basis.diagonal().prod(), WIDTH) * self._specific.size)

    def nodes(self) -> Nodes:
        points = np.zeros((1, len(self._basis)))
        reaches = self._radius * np.linalg.norm(np.linalg.inv(self._basis), axis=1)
        for axis, step in enumerate(self._basis.T):  # which leaves the earlier axes as they are
            counts = np.arange(-int(reaches[axis]), int(reaches[axis]) + 1)
            points = (points[:, None] + counts[:, None] * step).reshape(-1, step.size)
            points = points[(points[:, : axis + 1] ** 2).sum(axis=1) <= self._radius**2]
        return _arranged(self._tiers, points, self._specific, None)
