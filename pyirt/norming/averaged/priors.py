"""Sets of normal priors, among which the data choose how smooth each part of a model is."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pyirt.numerics.arrays import Floats

_JITTER = 1e-4  # an SD that keeps every prior of full rank


class PriorSet(NamedTuple):
    """Priors with mean 0 for one block of coefficients."""

    precisions: Floats  # (priors, size, size)
    log_weights: Floats  # of each prior, plus half the log determinant of its precision
    first: int  # the roomy one that a fit starts with

    @property
    def size(self) -> int:
        return int(self.precisions.shape[1])


def prior_set(weighted_factors: Iterable[tuple[float, Floats]], first: Floats) -> PriorSet:
    """Each factor F gives the covariance F·F'. The prior `first` has no weight."""
    weights, factors = zip(*weighted_factors, (1e-300, first), strict=True)
    covariances = np.array([f @ f.T + _JITTER**2 * np.eye(len(f)) for f in factors])
    log_weights = np.log(np.array(weights) / sum(weights)) - np.linalg.slogdet(covariances)[1] / 2
    return PriorSet(np.linalg.inv(covariances), log_weights, len(weights) - 1)


def decaying(
    size: int, heights: Mapping[float, float], decays: Mapping[float, float]
) -> list[tuple[float, Floats]]:
    """Weights, and SDs that fall geometrically, as the coefficients of a smooth function do."""
    return [
        (weight * other, height * decay ** np.arange(size))
        for height, weight in heights.items()
        for decay, other in decays.items()
    ]
