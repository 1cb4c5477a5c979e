"""The centre, spread, skew and tail weight of a distribution as smooth curves over age."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from pyirt.norming.averaged.priors import PriorSet, decaying, prior_set
from pyirt.numerics.arrays import Floats

CENTRE, SPREAD, SKEW, TAILS = range(4)
SIZES = 20, 9, 4, 3  # coefficients of each curve
_BASIS_WARP = 3.0
_RARE = 0.02
_LEVEL_SD = 3.0
_SHARPNESS = 6.0  # of the bend that keeps the spread above 0


def _warped(shares: Floats, warp: float) -> Floats:
    """From 0..1 to -1..1. A warp stretches the young end, where growth is fastest."""
    return 2 * (np.log1p(warp * shares) / np.log1p(warp) if warp else shares) - 1


def _polynomials(shares: Floats, warp: float, size: int) -> Floats:
    return np.asarray(chebvander(_warped(shares, warp), size - 1))


@functools.cache
def _change_of_basis(warp: float, size: int) -> Floats:
    """Column j holds polynomial j under this warp, in the basis."""
    shares = (1 - np.cos(np.linspace(0, np.pi, 200))) / 2
    basis, wanted = (_polynomials(shares, each, size) for each in (_BASIS_WARP, warp))
    return np.asarray(np.linalg.lstsq(basis, wanted, None)[0])


def _priors(
    size: int,
    heights: Mapping[float, float],
    decays: Mapping[float, float],
    warps: Mapping[float, float],
) -> PriorSet:
    """For a curve whose level is free, and whose changes over age are shrunk."""

    def factor(warp: float, sds: Floats) -> Floats:
        result = np.diag(np.append(_LEVEL_SD, np.zeros(size - 1)))
        result[1:, 1:] = _change_of_basis(warp, size)[1:, 1:] * sds
        return result

    return prior_set(
        (
            # A strong warp with many bends can follow the few youngest cases, so it is rare.
            (
                weight * other * (_RARE if warp > _BASIS_WARP and sds[1] > sds[0] / 2 else 1),
                factor(warp, sds),
            )
            for weight, sds in decaying(size - 1, heights, decays)
            for warp, other in warps.items()
        ),
        factor(0.0, sorted(heights)[-2] * 0.5 ** np.arange(size - 1)),
    )


def _shape_priors(size: int) -> PriorSet:
    sds = decaying(size, {0.001: 6, 0.03: 1, 0.1: 1, 0.3: 0.5}, {0.2: 1, 0.7: 1})
    change = _change_of_basis(0.0, size)
    roomy = change * 0.1 * 0.5 ** np.arange(size)
    return prior_set(((weight, change * each) for weight, each in sds), roomy)


@functools.cache
def curve_priors() -> tuple[PriorSet, ...]:
    """Each mapping gives the weights of its values."""
    return (
        _priors(
            SIZES[CENTRE],
            heights={0.05: 1, 0.25: 1, 1.0: 2, 3.0: 1},
            decays={0.1: 3, 0.2: 2, 0.35: 1, 0.55: 0.7, 0.75: 0.4},
            warps={0.0: 3, _BASIS_WARP: 1, 20.0: 1},
        ),
        _priors(
            SIZES[SPREAD],
            heights={0.02: 1, 0.08: 1, 0.25: 2},
            decays={0.12: 3, 0.3: 2, 0.55: 1, 0.75: 0.2},
            warps={0.0: 2, _BASIS_WARP: 1},
        ),
        _shape_priors(SIZES[SKEW]),
        _shape_priors(SIZES[TAILS]),
    )


class AgeBasis(NamedTuple):
    youngest: float
    oldest: float

    def at(self, ages: Floats) -> Floats:
        """(ages, polynomials). Beyond the range, each goes on along its last stretch."""
        shares = (ages - self.youngest) / ((self.oldest - self.youngest) or 1.0)
        inside = shares.clip(0, 1)
        basis = _polynomials(inside, _BASIS_WARP, max(SIZES))
        if (beyond := shares - inside).any():
            back = _polynomials(inside.clip(0.1, 0.9), _BASIS_WARP, max(SIZES))
            basis += (basis - back) * np.abs(beyond)[:, None] / 0.1
        return basis


class Curves(NamedTuple):
    values: Floats  # (4, ages)
    spread_slopes: Floats  # (ages,), of the spread in its relative change


def curves_at(basis: Floats, blocks: list[Floats]) -> Curves:
    # Row by row and not by BLAS, or the last digit would depend on how many ages are asked for.
    def series(coefficients: Floats, first: int = 0) -> Floats:
        rows = np.ascontiguousarray(basis[:, first : coefficients.size])
        return np.asarray(np.einsum("aj,j->a", rows, coefficients[first:]))

    level, change = np.exp(blocks[SPREAD][0]), _SHARPNESS * (1 + series(blocks[SPREAD], 1))
    bent = np.logaddexp(0, change)
    spread = level * (bent / _SHARPNESS + 1e-6)
    tails = np.exp(series(blocks[TAILS]))
    values = np.array([series(blocks[CENTRE]), spread, series(blocks[SKEW]), tails])
    return Curves(values, level * np.exp(change - bent))


def curve_jacobians(basis: Floats, curves: Curves) -> list[Floats]:
    """Of each curve in its own coefficients: (ages, size)."""
    spread = basis[:, : SIZES[SPREAD]] * curves.spread_slopes[:, None]
    spread[:, 0] = curves.values[SPREAD]
    tails = basis[:, : SIZES[TAILS]] * curves.values[TAILS][:, None]
    return [basis[:, : SIZES[CENTRE]], spread, basis[:, : SIZES[SKEW]], tails]
