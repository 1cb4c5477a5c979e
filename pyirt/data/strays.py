"""Tells codes for missing, such as 999 or −9, and gross slips from true scores and ages."""

import math
import re

import numpy as np

from pyirt.errors import DataError
from pyirt.numerics.arrays import Bools, Floats, Ints

_CODE = re.compile(r"-?(9+[6-9]|8{2,}|7{2,}|6{3,})(\.9+)?")  # such as 99, 888 or 997
_MOST_CODES, _FEWEST_OTHERS = 3, 6  # distinct values
_RARE = 0.05  # share of the cases
_CODE_GAP = 0.1  # of the others' span
_MOST_LISTED = 8
_HEAP = 8  # cases
_TAIL_VALUES, _TAIL_CHANCE = 10, 1e-5


def _look_like_codes(values: Floats) -> Bools:
    return np.array([bool(_CODE.fullmatch(f"{value:g}")) for value in values], bool)


def _in_long_tail(values: Floats, median: int, last: int) -> Bools:
    """Whether each value above `last` could continue a power-law tail, by Hill's estimate."""
    if last - median <= 2 * _TAIL_VALUES:
        return np.zeros(values.size - last - 1, bool)
    logs = np.log(values[last - _TAIL_VALUES :] - values[median])
    pace = np.mean(logs[1 : _TAIL_VALUES + 1] - logs[0])
    return np.asarray(
        logs[_TAIL_VALUES + 1 :] - logs[_TAIL_VALUES] < -math.log(_TAIL_CHANCE) * pace
    )


def _at_top(values: Floats, counts: Ints) -> Bools:
    """Rare or few values beyond a gap wider than the others' span, and tied codes beyond less."""
    cumulative, gaps, spans = np.cumsum(counts), np.diff(values), values[:-1] - values[0]
    n_below = np.arange(1, values.size)
    are_few = (values.size - n_below <= _MOST_CODES) & (n_below >= _FEWEST_OTHERS)
    are_rare = cumulative[:-1] >= (1 - _RARE) * cumulative[-1]
    is_stray = np.zeros(values.size, bool)
    for last in np.flatnonzero(are_few & (gaps > np.maximum(_CODE_GAP * spans, 2))):
        beyond = slice(last + 1, None)
        is_stray[beyond] |= _look_like_codes(values[beyond]).all() and counts[beyond].max() > 2
    for last in np.flatnonzero((are_few | are_rare) & (gaps > np.maximum(spans, 2)))[:1]:
        beyond, median = slice(last + 1, None), int(np.searchsorted(cumulative, cumulative[-1] / 2))
        is_odd = _look_like_codes(values[beyond]) | (counts[beyond] > 1)
        is_stray[beyond] |= is_odd | ~_in_long_tail(values, median, int(last))
    if values.size > 2 and values[-1] == 9 and gaps[-1] > max(spans[-1], 2):
        is_stray[-1] = True
    return is_stray


def _negative_codes(values: Floats, counts: Ints) -> Bools:
    """Among whole numbers: negative ones that stand apart, or that end in a heap."""
    is_negative = values < 0
    n = np.count_nonzero(is_negative)
    if not 0 < n < values.size or (values != np.round(values)).any():
        return np.zeros(values.size, bool)
    are_few = n <= _MOST_CODES and values.size - n >= _FEWEST_OTHERS
    if values[n - 1] < -2:
        return is_negative & (are_few or counts[:n].sum() < counts.sum() / 4)
    return is_negative & (are_few and n < _MOST_CODES and counts[0] >= _HEAP)


def strays_in(column: Floats) -> Floats:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if values.size < 2:
        return values[:0]
    is_stray = _at_top(values, counts)
    rest = np.flatnonzero(~is_stray)[::-1]
    is_stray[rest] = _at_top(-values[rest], counts[rest])
    return np.asarray(values[is_stray | _negative_codes(values, counts)])


def check_strays(column: Floats, what: str, real: tuple[float, ...]) -> list[str]:
    """A few distinct ones are an error. More may be a part of the sample, and get a note."""
    strays = sorted(set(strays_in(column).tolist()).difference(real))
    shown = ", ".join(repr(value).removesuffix(".0") for value in strays[:_MOST_LISTED])
    if len(strays) > _MOST_LISTED:
        return [f"The {what} {shown} and more lie far from the rest. Check that they are true."]
    if strays:
        raise DataError(
            f"The {what} {shown} lie far from the rest, like codes for missing. Set them to "
            f"NaN (--missing on the command line), or declare them with real=[{shown}]."
        )
    return []


def strays_beside(raw: Floats, low: float, high: float) -> Floats:
    """The scores that look like codes beside a sample with this range."""
    values, span = np.unique(raw[(raw < low) | (raw > high)]), high - low
    gaps, is_whole = np.maximum(values - high, low - values), values == np.round(values)
    is_stray = (gaps > max(2 * span, 5)) | (is_whole & (values < 0) & (low >= 0))
    apart = is_whole & (gaps > max(_CODE_GAP * span, 2))
    is_stray[apart] |= _look_like_codes(values[apart])
    return np.asarray(values[is_stray])
