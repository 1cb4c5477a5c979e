"""Tells where no smooth model follows the data, as at a change of test form."""

import numpy as np
from scipy.special import ndtri

from pyirt.norming.averaged.candidates import Weighed

_PERCENTILES = 0.05, 0.16, 0.5, 0.84, 0.95
_RUNS = 1, 2, 4, 8  # of neighbouring age bins, taken together
_FEWEST_EXPECTED = 10.0
_BEYOND_CHANCE = 5.0  # standard errors
_OF_CONSEQUENCE = 0.2  # SDs of the norm scale


def misfit_notes(weighed: list[Weighed], has_age: bool) -> list[str]:
    """Compares the cases below each age's fitted percentiles with the number expected."""
    cells = weighed[0].candidate.cells
    fitted = np.asarray(
        sum(each.weight * each.candidate.shares_below(each.mean) for each in weighed)
    )
    totals, bins = cells.counts.sum(axis=1), np.arange(len(fitted))
    cuts = np.abs(fitted - np.reshape(_PERCENTILES, (-1, 1, 1))).argmin(axis=2)
    shares, seen = fitted[bins, cuts], np.cumsum(cells.counts, axis=1)[bins, cuts]
    terms = np.broadcast_arrays(totals, seen, totals * shares, totals * shares * (1 - shares))
    sums = np.cumsum(np.pad(terms, ((0, 0), (0, 0), (1, 0))), axis=2)
    worst, notes = _BEYOND_CHANCE, []
    for run in (run for run in _RUNS if run <= bins.size):
        n, below, expected, variance = sums[..., run:] - sums[..., :-run]
        gaps = np.abs(
            np.diff(ndtri((np.array([below, expected]) / n).clip(1e-9, 1 - 1e-9)), axis=0)
        )[0]
        counts = (gaps > _OF_CONSEQUENCE) & (variance > _FEWEST_EXPECTED)
        errors = counts * np.abs(below - expected) / np.sqrt(variance.clip(1))
        if errors.max() > worst:
            worst, place = errors.max(), np.unravel_index(errors.argmax(), errors.shape)
            where = f"Near age {cells.ages[place[1] : place[1] + run].mean():.3g}, " * has_age
            notes = [
                f"The norms do not follow the data. {where}{below[place] / n[place]:.0%} of the "
                f"cases lie below a score where {expected[place] / n[place]:.0%} should. Look at "
                "plot(), and norm different test forms or populations apart."
            ]
    return notes
