"""Start values for slopes on several factors, from the correlations of the items."""

import numpy as np

from pyirt.data.pairs import pair_sums
from pyirt.data.sample import Sample
from pyirt.items.compensatory import Compensatory
from pyirt.items.family import PROBIT_SCALE
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Floats

_MOST_CORRELATED = 2000  # items
_FEWEST_PER_PAIR = 10
_HIGHEST_START = 0.85  # of a correlation between factors
_HIGHEST_COMMUNALITY, _LEAST_LOADING = 0.75, 0.15


def _correlations(sample: Sample) -> Floats:
    """Roughly those of the continuous responses behind the categories; 0 where unknown."""
    answers, points = sample.answers, np.arange(sample.tally.shape[1])
    sums = pair_sums(answers, answers.codes.astype(float), sample.weights / sample.weights.mean())
    shares = sample.tally / np.maximum(sample.tally.sum(axis=1, keepdims=True), 1e-300)
    below, variances = shares.cumsum(axis=1), shares @ points**2 - (shares @ points) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # The normal density at each threshold, over the standard deviation of the codes.
        attenuation = (0.4 * (4 * below * (1 - below).clip(0)) ** 0.8).sum(axis=1) / np.sqrt(
            variances
        )
        found = np.nan_to_num(sums.correlations / np.outer(attenuation, attenuation))
    return np.where(sums.sizes >= _FEWEST_PER_PAIR, found.clip(-0.9, 0.9), 0.0)


def _loadings(sample: Sample, loads: Bools) -> Floats:
    """Each factor in turn is the first principal axis of what its items still share."""
    if len(loads) > _MOST_CORRELATED:  # unequal, so that factors with the same items can part
        return np.random.RandomState(0).uniform(0.3, 0.6, loads.shape) * loads
    left, loadings = _correlations(sample), np.zeros(loads.shape)
    for factor in np.flatnonzero(loads.any(axis=0)):
        own = np.ix_(loads[:, factor], loads[:, factor])
        shared = left[own] - np.diag(left[own].diagonal())
        sizes, axes = np.linalg.eigh(shared + np.diag(np.abs(shared).max(axis=1)))
        axis = axes[:, -1] * (1 if axes[:, -1].sum() >= 0 else -1)
        loadings[loads[:, factor], factor] = axis * np.sqrt(
            max(sizes[-1], _LEAST_LOADING**2 * axis.size)
        )
        left[own] -= np.outer(axis, axis) * sizes[-1]
    return loadings


def with_factor_starts(table: ParameterTable, sample: Sample, loads: Bools) -> ParameterTable:
    """`loads` is (kept items, factors)."""
    loadings = _loadings(sample, loads)
    loadings /= np.sqrt(
        np.maximum((loadings**2).sum(axis=1, keepdims=True) / _HIGHEST_COMMUNALITY, 1)
    )
    slopes = PROBIT_SCALE * loadings / np.sqrt(1 - (loadings**2).sum(axis=1, keepdims=True))
    slopes, value = np.tile(slopes, (len(table.groups), 1)), table.value.copy()
    for family, slots in table.bank.batches.items():
        assert isinstance(family, Compensatory)
        rows, own = table.item_rows[slots, : len(family.names)], slopes[slots]
        values = value[rows]
        if family.base.is_exponential and family.n_categories > 2:  # each step has the whole slope
            own = own / np.sqrt(family.n_categories - 1)
        else:
            spreads = np.sqrt((1 + 0.38 * (own**2).sum(axis=1, keepdims=True)) / 1.38)
            values = np.where(table.is_location[rows], values * spreads, values)
        values[:, : table.n_factors] = own
        is_estimated = table.free[rows[:, :1]] & table.free[rows]
        value[rows] = np.where(is_estimated, values, value[rows])
    return table.with_values(value)


def with_covariance_starts(table: ParameterTable, sample: Sample) -> ParameterTable:
    """Unconstrained covariances start near those of the items that have one factor each."""
    rows, off = table.cov_rows, ~np.eye(table.n_factors, dtype=bool)
    is_chosen = off & table.is_unconstrained[rows]
    if not is_chosen.any() or len(table.items) > _MOST_CORRELATED:
        return table
    slopes = table.value[table.slope_rows[: len(table.items)]]
    loadings = (
        slopes / np.hypot(PROBIT_SCALE, slopes) * (np.count_nonzero(slopes, axis=1) == 1)[:, None]
    )
    weights = loadings / np.maximum((loadings**2).sum(axis=0), _LEAST_LOADING**2)
    guesses = (weights.T @ _correlations(sample) @ weights).clip(-_HIGHEST_START, _HIGHEST_START)
    starts = np.where(is_chosen, guesses, table.value[rows])
    while (
        np.linalg.eigvalsh(starts).min() < 1 - _HIGHEST_START
        and np.abs(starts[is_chosen]).max() > 0.01
    ):
        starts[is_chosen] *= 0.9
    value = table.value.copy()
    value[rows] = starts
    return table.with_values(value)
