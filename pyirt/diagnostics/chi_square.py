"""What follows from a chi-square statistic: its p-value, and the RMSEA with its interval."""

from typing import Any

import numpy as np

from pyirt.numerics.arrays import Floats

_HALVINGS = 60


def p_value(statistic: Any, df: Any) -> Floats:
    from scipy.special import chdtrc

    return np.asarray(chdtrc(df, statistic))


def rmsea(excess: Any, df: Any, n: Any) -> Floats:
    """From the noncentrality, which the `excess` of the statistic over its df estimates."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(np.maximum(excess, 0) / (df * (n - 1))))


def noncentrality_interval(statistic: float, df: float, level: float) -> Floats:
    """By bisection, within ten standard deviations of the estimate."""
    from scipy.special import chndtr

    targets = (1 + np.array([level, -level])) / 2
    reach = 10 * np.sqrt(2 * df + 4 * statistic) + 100
    low, high = (np.full(2, max(statistic - df + side, 0.0)) for side in (-reach, reach))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_low = chndtr(statistic, df, middle) > targets
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return low
