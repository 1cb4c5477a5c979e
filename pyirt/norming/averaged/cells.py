"""A norm sample as a table of ages by classes of raw scores, so that fits do not grow with it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.special import ndtri

from pyirt.data.variables import effective_size
from pyirt.norming.sample import NormSample, step_between
from pyirt.numerics.arrays import Floats, Ints

_CLASSES, _AGE_BINS = (56, 256), (32, 512)  # fewest and most
_CLASSES_PER_SD = 3  # of growth
_WIDEST_BIN = 0.2  # in SDs of growth, which would otherwise pass for spread
_PILOT_DEGREE, _PILOT_WARP = 10, 10.0


class Scores(NamedTuple):
    """The distinct raw scores."""

    values: Floats
    counts: Floats
    step: float  # between possible scores, or 0 if they are not evenly spaced

    @property
    def cumulative(self) -> Floats:
        return np.asarray(np.cumsum(self.counts) / self.counts.sum())


class Cells(NamedTuple):
    ages: Floats  # (bins,) mean ages
    cuts: Floats  # (classes - 1,) raw scores that part the classes
    counts: Floats  # (bins, classes), summing to the effective sample size
    scores: Scores


def _cuts(scores: Scores, n_classes: int) -> Floats:
    """Half of the classes hold equal shares, and half resolve the tails."""
    values, step = scores.values, scores.step
    after = np.arange(values.size - 1)
    if after.size > n_classes:
        shares = scores.cumulative[:-1].clip(1e-9, 1 - 1e-9)
        deviates = ndtri(shares)
        spread = shares + (deviates - deviates[0]) / np.ptp(deviates)
        wanted = np.linspace(spread[0], spread[-1], n_classes)
        after = np.unique(np.searchsorted(spread, wanted).clip(0, after.size - 1))
    if not step:
        return np.asarray((values[after] + values[after + 1]) / 2)
    # The empty classes at both ends count against a model that expects scores there.
    places = np.round((values - values[0]) / step)
    return np.asarray(values[0] + step * np.r_[-0.5, places[after] + 0.5, places[-1] + 0.5])


def _growth(scores: Floats, ages: Floats, place: Ints, regions: Ints) -> Floats:
    """The SDs by which a rough centre moves up to each distinct age from the one before."""
    sizes = np.bincount(place)
    warped = np.log1p(_PILOT_WARP * (ages - ages[0]) / np.ptp(ages)) / math.log1p(_PILOT_WARP)
    basis = chebvander(2 * warped - 1, min(_PILOT_DEGREE, 1 + place.size // 40))
    centres = (
        basis
        @ np.linalg.lstsq((basis.T * sizes) @ basis, np.bincount(place, scores) @ basis, None)[0]
    )
    squares = np.bincount(place, (scores - centres[place]) ** 2)
    # One case of the average spread keeps that of a region at a floor above 0.
    variances = (np.bincount(regions, squares) + squares.sum() / place.size) / np.bincount(
        regions, sizes
    ).clip(1)
    return np.asarray(
        np.abs(np.diff(centres, prepend=centres[0])) / np.sqrt(variances[regions] + 1e-12)
    )


def _age_bins(ages: Floats, scores: Floats) -> tuple[Ints, float]:
    """Between equal widths and equal shares, narrower where scores grow fast; and the growth."""
    distinct, place, counts = np.unique(ages, return_inverse=True, return_counts=True)
    if distinct.size == 1:
        return place, 0.0
    shares = (np.cumsum(counts) - counts / 2) / ages.size
    n_bins = max(_AGE_BINS[0], 0.7 * min(math.sqrt(ages.size), 200))
    usual = n_bins * (shares + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    growth = _growth(scores, distinct, place, usual.astype(np.int64))
    if distinct.size > n_bins:
        position = np.cumsum(np.maximum(np.diff(usual, prepend=usual[0]), growth / _WIDEST_BIN))
        position *= min(1, _AGE_BINS[1] / position[-1])
        place = np.unique((position + 0.5).astype(np.int64), return_inverse=True)[1][place]
    return place, float(growth.sum())


def tabulate(sample: NormSample) -> Cells:
    weights = sample.case_weights / sample.case_weights.sum() * effective_size(sample.case_weights)
    values, place, ties = np.unique(sample.tidy_raw, return_inverse=True, return_counts=True)
    scores = Scores(values, np.bincount(place, weights).astype(float), step_between(values))
    bins, growth = _age_bins(sample.ages, ndtri((np.cumsum(ties) - ties / 2) / place.size)[place])
    cuts = _cuts(scores, int(np.clip(_CLASSES_PER_SD * growth, *_CLASSES)))
    shape = int(bins.max()) + 1, cuts.size + 1
    cell = bins * shape[1] + np.searchsorted(cuts, values)[place]
    counts = np.bincount(cell, weights, math.prod(shape)).astype(float).reshape(shape)
    return Cells(
        np.bincount(bins, weights * sample.ages) / counts.sum(axis=1), cuts, counts, scores
    )
