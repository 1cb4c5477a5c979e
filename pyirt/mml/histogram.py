"""An ability distribution of any shape: a weight on each node of a fixed grid."""

from typing import Any, NamedTuple

import numpy as np

from pyirt.data.tables import is_series
from pyirt.data.variables import as_numbers
from pyirt.errors import ModelError, check_option
from pyirt.mml.grid import FIT_NODES, MOST_NODES, Grid, chosen_grid, per_axis
from pyirt.numerics.arrays import Floats

MIRT_HISTOGRAM_NODES = 121


class Histogram(NamedTuple):
    grid: Grid
    weights: Floats  # (nodes,), padded like the grid; they sum to 1

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and variance."""
        mean = float(self.weights @ self.grid.points)
        return mean, float(self.weights @ (self.grid.points - mean) ** 2)


def given_histogram(series: Any) -> Histogram:
    """From weights indexed by theta, like `fit.histogram`."""
    if not is_series(series):
        raise ModelError("dentype must be 'Gaussian', 'empiricalhist', or a Series of weights.")
    theta, weights = as_numbers(series.index, "dentype's index"), as_numbers(series, "dentype")
    steps = np.diff(theta)
    if not (3 <= theta.size <= MOST_NODES and steps.min() > 0 and np.allclose(steps, steps[0])):
        raise ModelError(
            f"The index of dentype must be 3 to {MOST_NODES} rising, equally spaced abilities."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and np.count_nonzero(weights) > 1):
        raise ModelError("The weights of dentype must be finite, none negative, and two positive.")
    grid = Grid(theta.size, float(theta[0]), float(theta[-1]), standardised=False)
    return Histogram(grid, np.pad(weights / weights.sum(), (0, grid.points.size - grid.n)))


def distribution_of(
    dentype: Any, has_regression: bool, has_groups: bool, nodes: dict[str, Any], n_axes: int
) -> tuple[Grid | None, Histogram | None, bool]:
    """The fixed grid if there is one, a given histogram, and whether one is to be estimated."""
    if isinstance(dentype, str):
        check_option("dentype", dentype, ("Gaussian", "empiricalhist", "EH"))
    is_normal = isinstance(dentype, str) and dentype == "Gaussian"
    if has_regression + has_groups + (not is_normal) > 1:
        raise ModelError(
            "A model can have groups, a latent regression or a histogram, but only one of them. "
            "In a regression, make the group a covariate."
        )
    if is_normal:
        return chosen_grid(**nodes, mirt_nodes=per_axis(FIT_NODES, n_axes)), None, False
    if isinstance(dentype, str):
        fixed: dict[str, Any] = nodes | {"compat": True}
        return chosen_grid(**fixed, mirt_nodes=MIRT_HISTOGRAM_NODES), None, True
    if nodes["quadpts"] is not None or nodes["theta_lim"] is not None:
        raise ModelError("A given histogram has its own nodes. Leave out quadpts and theta_lim.")
    histogram = given_histogram(dentype)
    return histogram.grid, histogram, False
