"""The grids on which programs integrate over a standard normal ability."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e, legendre
from scipy.special import softmax

from pyirt.numerics.arrays import Floats
from validation.diagnosis.causes import Cause, Finding

_SIZES = (3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 17, 19, 20, 21, 25, 30, 31, 40, 41, 49, 61)
REACHES = (2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0)


class Rule(NamedTuple):
    nodes: Floats
    log_weights: Floats
    name: str

    def posteriors(self, log_likelihoods: Floats) -> Floats:
        return np.asarray(softmax(log_likelihoods + self.log_weights, axis=1))

    @property
    def finding(self) -> Finding:
        return Finding(Cause.GRID, f"The values are those of a coarse grid, such as {self.name}.")


def even(n: int, reach: float) -> Rule:
    nodes = np.linspace(-reach, reach, n)
    return Rule(nodes, -(nodes**2) / 2, f"{n} equally spaced nodes on ±{reach:g}")


@functools.cache
def usual_rules() -> list[Rule]:
    rules = [even(n, reach) for n in _SIZES for reach in REACHES]
    for n in _SIZES:
        nodes, weights = hermite_e.hermegauss(n)
        rules.append(Rule(nodes, np.log(weights), f"{n} Gauss-Hermite nodes"))
        nodes, weights = legendre.leggauss(n)
        rules += [
            Rule(z, np.log(weights) - z**2 / 2, f"{n} Gauss-Legendre nodes on ±{reach:g}")
            for reach in REACHES[2:]
            for z in [reach * nodes]
        ]
    return rules


def indicators(codes: Floats, n_categories: int) -> Floats:
    """(persons, items × categories), so that a product with log curves is the log-likelihood."""
    return np.array(codes[..., None] == np.arange(n_categories), float).reshape(len(codes), -1)
