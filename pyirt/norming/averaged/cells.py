"""A norm sample as a table of ages by classes of raw scores, so that fits do not grow with it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pyirt.norming.sample import NormSample, step_between
from pyirt.numerics.arrays import Floats, Ints

_CLASSES, _AGE_BINS = (56, 256), (32, 512)  # fewest and most
_CLASSES_PER_STEEPNESS, _BINS_PER_STEEPNESS = 10, 20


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


def _age_bins(ages: Floats, n_bins: int) -> Ints:
    """A compromise between equal widths and equal shares."""
    distinct, place, counts = np.unique(ages, return_inverse=True, return_counts=True)
    if distinct.size <= n_bins:
        return place
    shares = (np.cumsum(counts) - counts / 2) / ages.size
    spread = (shares + (distinct - distinct[0]) / np.ptp(distinct)) / 2
    return np.unique((spread * n_bins).astype(np.int64), return_inverse=True)[1][place]


def _steepness(ranks: Floats, ages: Floats) -> float:
    """The spread of all scores over that at one age. Steep growth needs a finer table."""
    bins = _age_bins(ages, min(_AGE_BINS[1], ages.size // 5))
    sizes = np.bincount(bins)
    within = ranks - (np.bincount(bins, ranks) / sizes)[bins]
    return float(ranks.std() / (math.sqrt(within @ within / (ages.size - sizes.size)) + 1e-3))


def tabulate(sample: NormSample) -> Cells:
    weights = sample.case_weights / sample.case_weights.max()
    weights *= weights.sum() / (weights @ weights)  # Kish's effective sample size
    values, place = np.unique(sample.raw, return_inverse=True)
    scores = Scores(values, np.bincount(place, weights).astype(float), step_between(values))
    steepness = _steepness(scores.cumulative[place], sample.ages)
    cuts = _cuts(scores, int(np.clip(_CLASSES_PER_STEEPNESS * steepness, *_CLASSES)))
    n_bins = max(0.7 * min(math.sqrt(place.size), 200), _BINS_PER_STEEPNESS * steepness)
    bins = _age_bins(sample.ages, int(np.clip(n_bins, *_AGE_BINS)))
    shape = int(bins.max()) + 1, cuts.size + 1
    cell = bins * shape[1] + np.searchsorted(cuts, values)[place]
    counts = np.bincount(cell, weights, math.prod(shape)).astype(float).reshape(shape)
    return Cells(
        np.bincount(bins, weights * sample.ages) / counts.sum(axis=1), cuts, counts, scores
    )
