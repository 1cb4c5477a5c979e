"""The coordinates in which the optimiser moves the factors' covariances.

They are those of `FreeParameters`, but an unconstrained covariance is the angle whose sine is its
partial correlation (Pinheiro & Bates, 1996). Any angles give a valid matrix, and factors that
coincide are an ordinary point of the climb, not a wall.
"""

from typing import Any, NamedTuple

import numpy as np

from pyirt.mml.free import FreeParameters
from pyirt.numerics.arrays import COMPLEX_STEP, Bools, Floats, Ints

_WIDEST_ANGLE = np.pi / 2 - 1e-3
_LEAST_EIGENVALUE = 1e-8


class Moments(NamedTuple):
    """One group's, with their derivatives by each of its free rows."""

    means: Floats
    root: Floats
    places: Ints  # (free rows,)
    of_means: Floats  # (free rows, factors)
    of_root: Floats  # (free rows, factors, factors)

    @property
    def of_covariance(self) -> Floats:
        half = self.of_root @ self.root.T
        return np.asarray(half + half.swapaxes(1, 2))


def _roots(cells: Any, is_angle: Bools) -> Any:
    """Cholesky factors of matrices that hold deviations, and below them angles or covariances.

    They are NaN where those covariances are impossible.
    """
    roots = cells * np.eye(len(is_angle))
    linked = np.flatnonzero(np.count_nonzero(cells.any(axis=0), axis=1) > 1)
    for n, column in enumerate(linked[:-1].tolist()):
        rows = linked[n + 1 :]
        left, given, angles = roots[:, rows, rows], cells[:, rows, column], is_angle[rows, column]
        known = (roots[:, rows, :column] * roots[:, None, column, :column]).sum(axis=2)
        solved = (given - known) / roots[:, None, column, column]
        roots[:, rows, column] = np.where(angles, left * np.sin(given), solved)
        squares = left**2 - roots[:, rows, column] ** 2
        roots[:, rows, rows] = np.sqrt(np.where(squares.real > 0, squares, np.nan))
    return roots


class Coordinates:
    def __init__(self, free: FreeParameters) -> None:
        self.free, table = free, free.table
        rows, below = table.cov_rows, np.tri(table.n_factors, k=-1, dtype=bool)
        self._is_angle = below & table.is_unconstrained[rows]
        self.angles = free.place_of_row[rows[self._is_angle]]
        self.start, self.bounds = free.start.copy(), free.bounds.copy()
        self.bounds[:, self.angles] = np.array([[-_WIDEST_ANGLE], [_WIDEST_ANGLE]])
        if self.angles.size:
            roots = np.linalg.cholesky(table.value[rows])
            left = np.sqrt(np.cumsum(roots[..., ::-1] ** 2, axis=2)[..., ::-1])
            angles = np.arcsin(roots[self._is_angle] / left[self._is_angle])
            self.start[self.angles] = angles.clip(-_WIDEST_ANGLE, _WIDEST_ANGLE)

    def moments(self, values: Floats, group: int) -> Moments:
        """From `FreeParameters.expand` of these coordinates."""
        table = self.free.table
        own = table.latent_rows[group][table.free[table.latent_rows[group]]]
        steps = np.append(-1, own)[:, None, None]
        rows = table.cov_rows[group]
        with np.errstate(invalid="ignore"):
            roots = _roots(
                values[rows] + COMPLEX_STEP * 1j * (rows == steps), self._is_angle[group]
            )
        of_means = (table.mean_rows[group] == own[:, None]) * 1.0
        places, of_root = self.free.place_of_row[own], roots[1:].imag / COMPLEX_STEP
        return Moments(values[table.mean_rows[group]], roots[0].real, places, of_means, of_root)

    def plain(self, x: Floats) -> Floats:
        """The same point in the coordinates of `FreeParameters`."""
        values, x = self.free.expand(x), x.copy()
        roots = np.array([self.moments(values, g).root for g in range(len(self._is_angle))])
        # Several factors that coincide must still leave a matrix that rounding keeps invertible.
        covariances = roots @ roots.swapaxes(1, 2)
        is_singular = np.linalg.eigvalsh(covariances).min() < _LEAST_EIGENVALUE
        x[self.angles] = covariances[self._is_angle] * (1 - _LEAST_EIGENVALUE * is_singular)
        return x

    def to_table(self, x: Floats) -> Floats:
        """(free, free): the derivatives of the table's values by these coordinates."""
        free, values, jacobian = self.free, self.free.expand(x), np.eye(x.size)
        for group, rows in enumerate(free.table.cov_rows):
            moments, is_free = self.moments(values, group), free.table.free[rows]
            block = np.zeros((is_free.sum(), x.size))
            np.add.at(block.T, moments.places, moments.of_covariance[:, is_free])
            jacobian[free.place_of_row[rows[is_free]]] = block
        return jacobian
