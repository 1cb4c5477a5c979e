"""The best subsets of each size in a regression, exactly, by branch and bound.

The search walks the dropping-column tree of Gatu and Kontoghiorghes (2006). A node is a triangular
factor of some ordered columns and the response. It gives the residual sum of squares (RSS) of
each leading run of its columns, and no subset below it fits better than it does. Plane rotations
keep the factors accurate where normal equations would square a condition number of 1e5 or more.
"""

import math

import numpy as np

from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.linear import triangular_factor

N_BEST = 10


@inlined
def _keep_if_good(rss: float, mask: int, best_rss: Floats, best_masks: Ints) -> None:
    place = best_rss.size
    while place > 0 and rss < best_rss[place - 1]:
        if place < best_rss.size:
            best_rss[place], best_masks[place] = best_rss[place - 1], best_masks[place - 1]
        place -= 1
    if place < best_rss.size:
        best_rss[place], best_masks[place] = rss, mask


@inlined
def _drop_column(parent: Floats, n: int, dropped: int, child: Floats) -> None:
    """Factor the n columns and response without one. Rows above `dropped` are never read again."""
    for column in range(dropped, n):
        child[dropped, column] = parent[dropped, column + 1]
    for row in range(dropped, n - 1):
        upper, lower = child[row, row], parent[row + 1, row + 1]
        radius = math.sqrt(upper * upper + lower * lower)
        cosine, sine = upper / radius, lower / radius
        child[row, row] = radius
        for column in range(row + 1, n):
            upper, lower = child[row, column], parent[row + 1, column + 1]
            child[row, column] = cosine * upper + sine * lower
            child[row + 1, column] = cosine * lower - sine * upper
    child[n - 1, n - 1] = math.sqrt(child[n - 1, n - 1] ** 2 + parent[n, n] ** 2)


@kernel
def _search(
    factors: Floats,
    columns: Ints,
    cursors: Ints,
    smallest: int,
    largest: int,
    best_rss: Floats,
    best_masks: Ints,
) -> None:
    """Depth first. `cursors[depth]` holds how many columns are fixed, and the next to drop."""
    n_all = columns.shape[1]
    depth, is_new = 0, True
    cursors[0, 0] = 0
    while depth >= 0:
        n, fixed, factor = n_all - depth, cursors[depth, 0], factors[depth]
        floor = factor[n, n] ** 2
        if is_new:
            rss, mask = floor, 0
            for place in range(n):
                mask |= 1 << columns[depth, place]
            for size in range(n, max(fixed, smallest - 1), -1):
                if size <= largest:
                    _keep_if_good(rss, mask, best_rss[size], best_masks[size])
                rss += factor[size - 1, n] ** 2
                mask ^= 1 << columns[depth, size - 1]
            cursors[depth, 1] = min(n - 2, largest - 1)
        dropped = cursors[depth, 1]
        if dropped < fixed:
            depth, is_new = depth - 1, False
            continue
        cursors[depth, 1] -= 1
        bar = 0.0
        for size in range(max(dropped + 1, smallest), min(n - 1, largest) + 1):
            bar = max(bar, best_rss[size, -1])
        is_new = floor < bar
        if is_new:
            _drop_column(factor, n, dropped, factors[depth + 1])
            is_new = factors[depth + 1, n - 1, n - 1] ** 2 < bar
        if is_new:
            for place in range(n - 1):
                columns[depth + 1, place] = columns[depth, place + (place >= dropped)]
            depth += 1
            cursors[depth, 0] = dropped


def _by_importance(factor: Floats) -> list[int]:
    """Backward elimination, reversed. With the weighty columns first, bounds cut early."""
    remaining, eliminated = list(range(len(factor) - 1)), []
    while remaining:
        triangle = triangular_factor(factor[:, [*remaining, -1]])
        inverse = np.linalg.inv(triangle[:-1, :-1])
        losses = (inverse @ triangle[:-1, -1]) ** 2 / (inverse**2).sum(axis=1)
        eliminated.append(remaining.pop(int(losses.argmin())))
    return eliminated[::-1]


class SubsetSearch:
    """Searches the columns of `factor`, the triangular factor of [predictors, response]."""

    def __init__(self, factor: Floats) -> None:
        self._order = _by_importance(factor)
        self._factor = triangular_factor(factor[:, [*self._order, -1]])

    def best(self, smallest: int, largest: int, n_best: int = N_BEST) -> dict[int, list[list[int]]]:
        """For each size in this range, the columns of its `n_best` best subsets, best first."""
        n = len(self._order)
        factors, columns = np.empty((n + 1, n + 1, n + 1)), np.empty((n + 1, n), np.int64)
        factors[0], columns[0] = self._factor, self._order
        rss, masks = np.full((n + 1, n_best), np.inf), np.zeros((n + 1, n_best), np.int64)
        _search(factors, columns, np.empty((n + 1, 2), np.int64), smallest, largest, rss, masks)
        return {
            size: [[j for j in range(n) if mask >> j & 1] for mask in masks[size].tolist() if mask]
            for size in range(smallest, largest + 1)
        }
