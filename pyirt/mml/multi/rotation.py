"""Rotations of exploratory loadings, by gradient projection (Jennrich, 2001, 2002)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyirt.items.family import PROBIT_SCALE
from pyirt.mml.multi.group import GroupModel
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats

# Each takes (starts, items, factors) loadings, and gives its values and its gradients.
Criterion = Callable[[Floats], tuple[Floats, Floats]]

_GEOMIN_OFFSET = 0.01
_PROMAX_POWER = 4
_N_STARTS, _MOST_STEPS = 20, 5000
_LEVEL = 1e-7  # length of the projected gradient
_SAME = 1e-9


def _quartimin(loadings: Floats) -> tuple[Floats, Floats]:
    squares = loadings**2
    others = squares.sum(axis=2, keepdims=True) - squares
    return (squares * others).sum(axis=(1, 2)) / 4, loadings * others


def _varimax(loadings: Floats) -> tuple[Floats, Floats]:
    centred = loadings**2 - (loadings**2).mean(axis=1, keepdims=True)
    return -(centred**2).sum(axis=(1, 2)) / 4, -loadings * centred


def _geomin(loadings: Floats) -> tuple[Floats, Floats]:
    squares = loadings**2 + _GEOMIN_OFFSET
    means = np.exp(np.log(squares).mean(axis=2, keepdims=True))
    return means.sum(axis=(1, 2)), 2 / loadings.shape[2] * loadings / squares * means


class _Search(NamedTuple):
    """Over matrices whose columns are the new factors, as unit vectors among the old ones."""

    criterion: Criterion
    is_oblique: bool

    def _at(self, loadings: Floats, axes: Floats) -> tuple[Floats, Floats]:
        """The criterion, and its gradient along the matrices that are allowed."""
        inverses = np.linalg.inv(axes)
        rotated = loadings @ inverses.swapaxes(1, 2)
        values, slopes = self.criterion(rotated)
        gradients = -(rotated.swapaxes(1, 2) @ slopes @ inverses).swapaxes(1, 2)
        if self.is_oblique:
            return values, gradients - axes * (axes * gradients).sum(axis=1, keepdims=True)
        return values, (gradients - axes @ gradients.swapaxes(1, 2) @ axes) / 2

    def _allowed(self, matrices: Floats) -> Floats:
        if self.is_oblique:
            return np.asarray(matrices / np.linalg.norm(matrices, axis=1, keepdims=True))
        left, _, right = np.linalg.svd(matrices)
        return np.asarray(left @ right)

    def best(self, loadings: Floats, starts: Floats) -> Floats:
        """All starts descend side by side. Of equal ends, the first wins."""
        axes, (values, gradients), steps = (
            starts.copy(),
            self._at(loadings, starts),
            np.ones(len(starts)),
        )
        for _ in range(_MOST_STEPS):
            squares = (gradients**2).sum(axis=(1, 2))
            if not (is_moving := (squares > _LEVEL**2) & (steps > _SAME)).any():
                break
            trials = self._allowed(axes - steps[:, None, None] * gradients)
            new_values, new_gradients = self._at(loadings, trials)
            falls = is_moving & (values - new_values > steps * squares / 2)
            axes[falls], values[falls], gradients[falls] = (
                trials[falls],
                new_values[falls],
                new_gradients[falls],
            )
            steps *= np.where(falls, 2, 0.5)
        return np.asarray(axes[np.argmax(values < values.min() + _SAME)])


_SEARCHES = {
    "oblimin": _Search(_quartimin, True),
    "varimax": _Search(_varimax, False),
    "geominQ": _Search(_geomin, True),
    "geominT": _Search(_geomin, False),
}


def _promax(loadings: Floats, axes: Floats) -> Floats:
    """Hendrickson and White (1964), from the varimax `axes`."""
    varimax = loadings @ axes
    target = np.sign(varimax) * np.abs(varimax) ** _PROMAX_POWER
    oblique = axes @ np.linalg.pinv(np.linalg.lstsq(varimax, target, rcond=None)[0]).T
    return np.asarray(oblique / np.linalg.norm(oblique, axis=0))


def rotation(loadings: Floats, method: str, compat: bool) -> Floats:
    """The new factors as columns: largest first, each facing its items.

    A criterion can have several minima. mirt takes the one nearest to the unrotated loadings.
    """
    n = loadings.shape[1]
    starts = np.linalg.qr(
        np.random.RandomState(0).standard_normal((1 if compat else _N_STARTS, n, n))
    )[0]
    starts[0] = np.eye(n)
    if method == "promax":  # its varimax step weighs all items alike (Kaiser, 1958)
        lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
        axes = _promax(loadings, _SEARCHES["varimax"].best(loadings / lengths.clip(_SAME), starts))
    else:
        axes = _SEARCHES[method].best(loadings, starts)
    rotated = loadings @ np.linalg.inv(axes).T
    order = np.argsort(-(rotated * (loadings @ axes)).sum(axis=0), kind="stable")
    return np.asarray((axes * np.where(rotated.sum(axis=0) < 0, -1, 1))[:, order])


def rotated(table: ParameterTable, method: str, compat: bool) -> ParameterTable:
    """The same exploratory model, on rotated factors of variance 1."""
    model, value = GroupModel.of(table, 0), table.value.copy()
    axes = rotation(model.loadings / np.hypot(PROBIT_SCALE, model.spreads)[:, None], method, compat)
    value[table.slope_rows] = model.loadings @ np.linalg.inv(axes).T
    value[table.mean_rows[0]] = np.linalg.solve(model.root, model.means) @ axes
    value[table.cov_rows[0]] = axes.T @ axes
    return table.with_values(value).all_fixed()
