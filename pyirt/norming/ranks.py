"""Norm scores from ranks, within groups or within a sliding window of ages."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pyirt.errors import DataError, ModelError
from pyirt.norming.sample import FEWEST_IN_GROUP, NormSample
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel

# cNORM's `method` numbers: Blom, Tukey, van der Waerden, Rankit, Levenbach, Filliben, Yu & Huang.
RANK_CONSTANTS = {1: 3 / 8, 2: 1 / 3, 3: 0.0, 4: 1 / 2, 5: 0.3, 6: 0.3175, 7: 0.326}
_WINDOW_SLACK = 1e-12


class Standing(NamedTuple):
    """Of each case, or each tie, among its peers."""

    shares: Floats  # of their weight below it, with half of that tied
    n_peers: Ints


class Ties(NamedTuple):
    """The distinct pairs of group and raw score, in that order."""

    groups: Floats
    raw: Floats
    tie_of: Ints  # (cases,)


def ties_in(sample: NormSample) -> Ties:
    group = np.zeros(sample.raw.size) if sample.group is None else sample.group
    labels, group_of = np.unique(group, return_inverse=True)
    values, value_of = np.unique(sample.raw, return_inverse=True)
    pairs, tie_of = np.unique(group_of * values.size + value_of, return_inverse=True)
    return Ties(labels[pairs // values.size], values[pairs % values.size], tie_of)


def _in_groups(ties: Ties, weights: Floats) -> Standing:
    group_of = np.cumsum(np.diff(ties.groups, prepend=ties.groups[0]) > 0)
    tied = np.bincount(ties.tie_of, weights).astype(float)
    tied /= np.bincount(group_of, tied)[group_of]
    sizes = np.bincount(group_of[ties.tie_of])
    return Standing(np.cumsum(tied) - tied / 2 - group_of, sizes[group_of])


@inlined
def _add(tree: Floats, value: int, weight: float) -> None:
    node = value + 1
    while node < tree.size:
        tree[node] += weight
        node += node & -node


@inlined
def _weight_below(tree: Floats, value: int) -> float:
    total = 0.0
    while value:
        total += tree[value]
        value -= value & -value
    return total


@kernel
def _slide(values: Ints, weights: Floats, windows: Ints, tree: Floats, shares: Floats) -> None:
    """Cases are sorted by age. A Fenwick tree holds the weight at each value in the window."""
    first = stop = np.int64(0)
    for case in range(values.size):
        for joining in range(stop, windows[1, case]):
            _add(tree, values[joining], weights[joining])
        for leaving in range(first, windows[0, case]):
            _add(tree, values[leaving], -weights[leaving])
        first, stop = windows[0, case], windows[1, case]
        twice = _weight_below(tree, values[case]) + _weight_below(tree, values[case] + 1)
        shares[case] = twice / 2 / _weight_below(tree, tree.size - 1)


def _in_windows(raw: Floats, ages: Floats, weights: Floats, width: float) -> Standing:
    order = np.argsort(ages, kind="stable")
    ages, (values, value_of) = ages[order], np.unique(raw[order], return_inverse=True)
    # At both ends the window moves inwards, so that it keeps its width.
    starts = np.maximum(np.minimum(ages - width / 2, ages[-1] - width), ages[0])
    first = np.searchsorted(ages, starts - _WINDOW_SLACK)
    stop = np.searchsorted(ages, starts + width + _WINDOW_SLACK, "right")
    if (sizes := stop - first).min() < FEWEST_IN_GROUP:
        raise DataError(
            f"The window around age {ages[sizes.argmin()]:g} has {sizes.min()} cases, too few to "
            f"rank; each needs {FEWEST_IN_GROUP}, in practice 100. Raise width."
        )
    shares, back = np.empty(ages.size), np.argsort(order)
    _slide(value_of, weights[order], np.array([first, stop]), np.zeros(values.size + 1), shares)
    return Standing(shares[back], sizes[back])


def check_width(width: object) -> None:
    if width is not None and not (
        isinstance(width, int | float | np.number) and 0 < width < np.inf
    ):
        raise ModelError(f"width={width!r} must be a positive number, in the units of age.")


def _norms(standing: Standing, sample: NormSample, method: int) -> Floats:
    (shares, n), constant = standing, RANK_CONSTANTS[method]
    percentiles = (n * shares + 0.5 - constant) / (n + 1 - 2 * constant)
    deviates = sample.sign * ndtri(percentiles.clip(1e-15, 1 - 1e-15))
    return np.asarray(sample.scale.mean + sample.scale.sd * deviates)


def tie_norms(ties: Ties, sample: NormSample, method: int) -> Floats:
    """The normal score of each tie's middle rank in its group."""
    return _norms(_in_groups(ties, sample.case_weights), sample, method)


def rank_norms(sample: NormSample, method: int, width: float | None) -> Floats:
    """Each case's normal score, in its window or else in its group."""
    if width is None:
        ties = ties_in(sample)
        return tie_norms(ties, sample, method)[ties.tie_of]
    return _norms(_in_windows(sample.raw, sample.ages, sample.case_weights, width), sample, method)
