"""The constants of θ_base = A·θ_new + B from common items, and how they move with the estimates.

Each method is a weighted least-squares problem in residuals r(A, B), so one linearisation serves
all: a change in r moves the constants by −(J'J)⁻¹J'·δr (Ogasawara, 2001).
"""

from typing import NamedTuple

import numpy as np

from pyirt.errors import ModelError
from pyirt.items.family import ItemBank
from pyirt.numerics.arrays import COMPLEX_STEP, Floats

METHODS = ("Stocking-Lord", "Haebara", "mean-mean", "mean-sigma")
_NODES = np.linspace(-5, 5, 51)
_ROOT_WEIGHTS = np.exp(-(_NODES**2) / 4)


class Common(NamedTuple):
    bank: ItemBank
    base: Floats  # (items, parameters)
    new: Floats
    latent: Floats  # the base group's mean and standard deviation, which weight the curves


class Residuals(NamedTuple):
    values: Floats  # (residuals,)
    by_constants: Floats  # (residuals, 2)
    by_estimates: Floats  # (residuals, 2, items, parameters): the base's, then the new ones


def _of_curves(common: Common, constants: Floats, by_item: bool, with_estimates: bool) -> Residuals:
    """Haebara (1980) matches each category's curve; Stocking and Lord (1983) the expected sum."""
    (a, b), bank = constants, common.bank
    theta = common.latent[0] + common.latent[1] * _NODES
    base, new = (
        bank.curves(common.base, theta[None]),
        bank.curves(common.new, (theta[None] - b) / a),
    )
    pull = new.probabilities * new.scores[:, 0] / a
    parts = (
        np.array([base.probabilities - new.probabilities, pull * (theta - b) / a, pull])
        * _ROOT_WEIGHTS
    )
    points = np.arange(float(bank.n_categories))
    rows = parts.reshape(3, -1) if by_item else np.einsum("rjkq,k->rq", parts, points)
    if not with_estimates:
        return Residuals(rows[0], rows[1:].T, np.empty(0))
    changes = np.array(
        [
            sign * side.probabilities[:, None] * side.scores[:, 1:]
            for sign, side in ((1, base), (-1, new))
        ]
    )
    # Only J'·δr is needed, so the residuals are replaced by the two normal equations.
    reach = (
        parts[1:]
        if by_item
        else rows[1:, None, None] * points[:, None] * np.ones((bank.n_items, 1, 1))
    )
    by_estimates = np.einsum("cjkq,sjpkq->csjp", reach * _ROOT_WEIGHTS, changes)
    return Residuals(rows[1:] @ rows[0], rows[1:] @ rows[1:].T, by_estimates)


def _difficulties(bank: ItemBank, values: Floats) -> Floats:
    """(items, steps), padded with NaN."""
    found = np.full((bank.n_items, bank.n_categories - 1), np.nan, values.dtype)
    for family, items in bank.batches.items():
        found[items, : family.n_categories - 1] = family.difficulties(
            values[items, : len(family.names)]
        )
    return found


def _moments(bank: ItemBank, values: Floats) -> tuple[Floats, Floats]:
    """The mean slope, the difficulties' mean and SD, and their derivatives by the values."""
    difficulties = _difficulties(bank, values)
    if np.isnan(difficulties[:, 0]).any():
        raise ModelError("Nominal items have no difficulties. Use method='Haebara'.")
    n, mean, sd = np.isfinite(difficulties).sum(), np.nanmean(difficulties), np.nanstd(difficulties)
    changes = np.zeros((3, *values.shape))
    changes[0, :, 0] = 1 / len(values)
    for column, step in enumerate(np.eye(values.shape[1]) * COMPLEX_STEP * 1j):
        moved = np.nan_to_num(_difficulties(bank, values + step).imag) / COMPLEX_STEP
        changes[1, :, column] = moved.sum(axis=1) / n
        changes[2, :, column] = np.nansum(moved * (difficulties - mean), axis=1) / (n * (sd or 1.0))
    return np.array([values[:, 0].mean(), mean, sd]), changes


def _of_moments(common: Common, constants: Floats, by_slopes: bool) -> Residuals:
    """Loyd and Hoover (1980) match mean slopes; Marco (1977) the SDs of the difficulties."""
    (a, b), ((base, of_base), (new, of_new)) = (
        constants,
        (_moments(common.bank, v) for v in common[1:3]),
    )
    if by_slopes:
        first = a * base[0] - new[0], [base[0], 0], [a * of_base[0], -of_new[0]]
    else:
        first = a * new[2] - base[2], [new[2], 0], [-of_base[2], a * of_new[2]]
    second = a * new[1] + b - base[1], [new[1], 1], [-of_base[1], a * of_new[1]]
    return Residuals(*(np.array(pair, float) for pair in zip(first, second, strict=True)))


def find_constants(common: Common, method: str, unit: float | None) -> tuple[Floats, Floats]:
    """A and B, and their (2, 2, items, parameters) derivatives. A given `unit` fixes A."""
    from scipy.optimize import least_squares

    solved = slice(unit is not None, 2)  # which constants are sought, and which equations count
    constants = np.array([unit or 1.0, 0.0])

    def residuals(at: Floats, with_estimates: bool = False) -> Residuals:
        constants[solved] = at
        if method in ("Haebara", "Stocking-Lord"):
            return _of_curves(common, constants, method == "Haebara", with_estimates)
        return _of_moments(common, constants, method == "mean-mean")

    rows = solved if method.startswith("mean") else slice(None)

    def values(at: Floats) -> Floats:
        return residuals(at).values[rows]

    def slopes(at: Floats) -> Floats:
        return residuals(at).by_constants[rows, solved]

    if (
        not method.startswith("mean")
        and np.isfinite(_difficulties(common.bank, common.base)[:, 0]).all()
    ):
        start = find_constants(common, "mean-mean", unit)[0]
        constants[:] = start if start[0] > 0 else constants
    with np.errstate(all="ignore"):
        found = least_squares(
            values,
            constants[solved].copy(),
            slopes,
            xtol=1e-13,
            ftol=None,
            gtol=1e-15,
        )
    equations = residuals(found.x, with_estimates=True)
    matrix = equations.by_constants[solved, solved]
    same_way = common.base[:, 0] @ common.new[:, 0] > 0
    if not (same_way and constants[0] > 0 and np.linalg.cond(matrix) < 1e12):
        raise ModelError(
            f"The common items give no {method} link: they run in opposite directions, or do not "
            "vary in difficulty. Check their keys, or use more items."
        )
    changes = np.zeros((2, *equations.by_estimates.shape[1:]))
    changes[solved] = -np.tensordot(np.linalg.inv(matrix), equations.by_estimates[solved], 1)
    return constants, changes
