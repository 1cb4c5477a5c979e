"""Groups from ages, and how much bending a set of ages can support."""

from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyvander

from pyirt.errors import check_count, check_option
from pyirt.norming.sample import complete_cases
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import triangular_factor

_CASES_IN_GROUP, _GROUPS = 100, (3, 20)
_MOST_ERROR_GROWTH = 2.0


def known_ages(x: Any, n: int | None, equidistant: bool) -> tuple[Floats, Ints]:
    """The arguments of `get_groups`, checked: all ages, and the rows that have one."""
    check_option("equidistant", equidistant, (False, True))
    columns, _, rows = complete_cases({"x": x}, None)
    if n is not None:
        check_count("n", n, 1, rows.size)
    return columns["x"], rows


def group_means(ages: Floats, n: int | None = None, equidistant: bool = False) -> Floats:
    n = n or int(np.clip(ages.size // _CASES_IN_GROUP, *_GROUPS))
    if equidistant:
        group_of = np.searchsorted(np.linspace(ages.min(), ages.max(), n + 1)[1:-1], ages)
    else:
        places = 1 + (ages.size - 1) * (np.arange(n + 1) * (1 / n))
        quantiles = np.interp(places, np.arange(1, ages.size + 1), np.sort(ages))
        group_of = np.searchsorted(np.unique(quantiles)[1:-1], ages, "right")
    return np.bincount(group_of, ages)[group_of] / np.bincount(group_of)[group_of]


def get_groups(x: Any, n: int | None = None, equidistant: bool = False) -> Floats:
    """Each person's group, named by its mean age.

    There are `n` groups of equal size, or of equal width if `equidistant`. By default there is one
    for each 100 persons, from 3 up to 20.
    """
    groups, rows = known_ages(x, n, equidistant)
    groups[rows] = group_means(groups[rows], n, equidistant)
    return groups


def steady_degree(ages: Floats, t: int) -> int:
    """The highest degree up to `t` whose curves are not far less certain between the ages."""
    distinct, counts = np.unique(ages, return_counts=True)
    highest = min(t, distinct.size - 1)
    for degree in range(highest, 1, -1):
        at_sample = polyvander(2 * (distinct - distinct[0]) / np.ptp(distinct) - 1, degree)
        between = polyvander(np.linspace(-1, 1, 101), degree)
        inverse = np.linalg.pinv(triangular_factor(at_sample * np.sqrt(counts)[:, None]))
        errors = [np.linalg.norm(powers @ inverse, axis=1).max() for powers in (at_sample, between)]
        if errors[1] <= _MOST_ERROR_GROWTH * errors[0]:
            return degree
    return min(highest, 1)
