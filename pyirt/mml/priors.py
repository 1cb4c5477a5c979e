"""Prior densities on item parameters, with mirt's names and conventions."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Density(NamedTuple):
    log: Floats
    slope: Floats
    curvature: Floats  # the second derivative of the log


def _normal(x: Floats, mean: Floats, sd: Floats) -> Density:
    z = (x - mean) / sd
    return Density(-0.5 * z * z - np.log(sd) - _LOG_ROOT_TWO_PI, -z / sd, -1 / sd**2)


def _log_normal(x: Floats, mean: Floats, sd: Floats) -> Density:
    log, slope, curvature = _normal(np.log(x), mean, sd)
    return Density(log - np.log(x), (slope - 1) / x, (curvature - slope + 1) / x**2)


def _normal_of_logit(x: Floats, mean: Floats, sd: Floats) -> Density:
    """A density of the logit, without the Jacobian, so that the mode is mirt's."""
    log, slope, curvature = _normal(np.log(x / (1 - x)), mean, sd)
    spread = x * (1 - x)
    return Density(log, slope / spread, (curvature - slope * (1 - 2 * x)) / spread**2)


def _beta(x: Floats, alpha: Floats, beta: Floats) -> Density:
    log_gamma = np.vectorize(math.lgamma, otypes=[float])
    constant = log_gamma(alpha + beta) - log_gamma(alpha) - log_gamma(beta)
    return Density(
        constant + (alpha - 1) * np.log(x) + (beta - 1) * np.log1p(-x),
        (alpha - 1) / x - (beta - 1) / (1 - x),
        -(alpha - 1) / x**2 - (beta - 1) / (1 - x) ** 2,
    )


# By the prior's name and whether the parameter is a probability: the density, and its support.
_DENSITIES: dict[
    tuple[str, bool], tuple[Callable[[Floats, Floats, Floats], Density], float, float]
] = {
    ("norm", False): (_normal, -np.inf, np.inf),
    ("lnorm", False): (_log_normal, 0.0, np.inf),
    ("norm", True): (_normal_of_logit, 0.0, 1.0),
    ("expbeta", True): (_beta, 0.0, 1.0),
}
_INSIDE = 1e-8  # how far estimates stay within a prior's support


class Priors:
    """The priors of the free parameters. A tied parameter takes that of its first row with one."""

    def __init__(
        self, table: ParameterTable, place_of_row: Ints, bounds: Floats, weight: float
    ) -> None:
        """Narrows the (2, free parameters) `bounds` to the priors' supports."""
        self._terms, self._weight = [], weight
        rows = np.flatnonzero(np.isfinite(table.prior_1) & table.free)  # far quicker than the names
        if not rows.size:
            return
        rows = rows[table.prior[rows] != "none"]
        rows = rows[np.unique(place_of_row[rows], return_index=True)[1]]
        for (name, is_probability), (density, low, high) in _DENSITIES.items():
            these = rows[
                (table.prior[rows] == name) & (table.is_probability[rows] == is_probability)
            ]
            places = place_of_row[these]
            bounds[:, places] = np.clip(bounds[:, places], low + _INSIDE, high - _INSIDE)
            if these.size:
                self._terms.append((density, places, table.prior_1[these], table.prior_2[these]))

    def __bool__(self) -> bool:
        return bool(self._terms)

    def at(self, x: Floats) -> Density:
        """Each is as long as `x`, with 0 where there is no prior."""
        total = np.zeros((3, x.size))
        for density, places, first, second in self._terms:
            total[:, places] = density(x[places], first, second)
        return Density(*total * self._weight)
