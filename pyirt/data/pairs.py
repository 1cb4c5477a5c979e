"""Sums over pairs of items, each from the persons who answered both."""

from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel
from pyirt.numerics.lanes import WIDTH, load, padded, splat, store

_CONSTANT_BELOW = 1e-12


@kernel
def _cross(
    offsets: Ints, columns: Ints, values: Floats, weights: Floats, row: Floats, sums: Floats
) -> None:
    """Add each person's weighted products of `values` to the lower triangle of `sums`.

    `row` is all zeros. A person with many answers is spread out in it, to be added in lanes.
    """
    for person in range(weights.size):
        first, last = np.int64(offsets[person]), np.int64(offsets[person + 1])
        is_dense = (last - first) * WIDTH > row.size
        for answer in range(first, last):
            column, weighted = np.int64(columns[answer]), weights[person] * values[answer]
            row[column] = values[answer]
            if not is_dense:
                for other in range(first, answer + 1):
                    sums[column, columns[other]] += weighted * values[other]
        for answer in range(first, last if is_dense else first):
            column, factor = np.int64(columns[answer]), splat(weights[person] * values[answer])
            for lane in range(0, column + 1, WIDTH):
                place = column * row.size + lane
                store(sums, place, load(sums, place) + factor * load(row, lane))
        for answer in range(first, last):
            row[columns[answer]] = 0.0


def products_of(answers: Answers, columns: Ints, values: Floats, weights: Floats, n: int) -> Floats:
    sums = np.zeros((n, padded(n)))
    _cross(answers.offsets, columns, values, weights, np.zeros(padded(n)), sums)
    return np.where(np.tri(n, dtype=bool), sums[:, :n], sums[:, :n].T)


@kernel
def _sum_beside(
    offsets: Ints, items: Ints, values: Floats, weights: Floats, row: Floats, sums: Floats
) -> None:
    """Add the powers 0 to 2 of a person's `values` to the (3, items) `sums` of each answer."""
    for person in range(weights.size):
        first, last = np.int64(offsets[person]), np.int64(offsets[person + 1])
        is_dense = (last - first) * WIDTH > row.shape[1]
        for answer in range(first, last):
            for power in range(3):
                row[power, items[answer]] = weights[person] * values[answer] ** power
        for answer in range(first, last):
            item = np.int64(items[answer])
            for lane in range(0, row.size if is_dense else 0, WIDTH):
                place = item * row.size + lane
                store(sums, place, load(sums, place) + load(row, lane))
            for other in range(first, first if is_dense else last):
                for power in range(3):
                    sums[item, power, items[other]] += row[power, items[other]]
        for answer in range(first, last):
            for power in range(3):
                row[power, items[answer]] = 0.0


class PairSums(NamedTuple):
    """Each is (items, items), over those who answered both. Single terms are the column's."""

    sizes: Floats
    values: Floats
    squares: Floats
    products: Floats

    @property
    def correlations(self) -> Floats:
        """NaN where one of the two does not vary."""
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = self.squares - self.values**2 / self.sizes
            spread = np.where(spread > _CONSTANT_BELOW * self.squares, spread, np.nan)
            together = self.products - self.values * self.values.T / self.sizes
            return np.asarray(together / np.sqrt(spread * spread.T))


def pair_sums(answers: Answers, values: Floats, weights: Floats) -> PairSums:
    """`values` has one for each answer."""
    n = answers.n_items
    if values.size == weights.size * n:
        matrix = values.reshape(-1, n)
        weighted = matrix * weights[:, None]
        products = weighted.T @ matrix
        singles = weights.sum(), weights @ matrix, np.diagonal(products)
        return PairSums._make([*(np.broadcast_to(part, (n, n)) for part in singles), products])
    sums = np.zeros((n, 3, padded(n)))
    _sum_beside(answers.offsets, answers.items, values, weights, np.zeros(sums.shape[1:]), sums)
    products = products_of(answers, answers.items, values, weights, n)
    return PairSums._make([*sums[..., :n].swapaxes(0, 1), products])


def answered_together(answers: Answers, weights: Floats) -> Floats:
    """(items, items): the weight of those who answered both."""
    if answers.codes.size == weights.size * answers.n_items:
        return np.full((answers.n_items,) * 2, weights.sum())
    return products_of(
        answers, answers.items, np.ones(answers.codes.size), weights, answers.n_items
    )
