"""Quasi-random points of a standard normal distribution."""

import functools

import numpy as np

from pyirt.numerics.arrays import Floats, frozen

_BITS = 30


@functools.lru_cache(4)
def _sobol(n: int, n_factors: int) -> Floats:
    from scipy.stats import qmc

    return frozen(qmc.Sobol(n_factors, scramble=False, bits=_BITS).random(n))


def normal_points(n_sets: int, n: int, n_factors: int, seed: int) -> Floats:
    """(sets, factors, n), in opposite pairs. Both counts are powers of two.

    The sets are successive runs of one sequence, so their errors tend to cancel. A seeded digital
    shift makes each point uniform (L'Ecuyer & Lemieux, 2002).
    """
    from scipy.special import ndtri

    digits = (_sobol(n_sets * n // 2, n_factors) * 2**_BITS).astype(np.int64)
    digits ^= np.random.RandomState(seed).randint(2**_BITS, size=n_factors)
    half = ndtri((digits + 0.5) / 2**_BITS).reshape(n_sets, n // 2, n_factors).swapaxes(1, 2)
    return np.concatenate([half, -half], axis=2)
