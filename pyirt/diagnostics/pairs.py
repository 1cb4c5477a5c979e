"""Statistics of pairs of items, each from the persons who answered both."""

from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.curves import expected_scores
from pyirt.diagnostics.mean_squares import Predictor, person_blocks
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel
from pyirt.numerics.lanes import WIDTH, load, padded, splat, store

MOST_PAIRED = 4000  # items, or for LD their categories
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


def _products(answers: Answers, columns: Ints, values: Floats, weights: Floats, n: int) -> Floats:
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
    products = _products(answers, answers.items, values, weights, n)
    return PairSums._make([*sums[..., :n].swapaxes(0, 1), products])


def answered_together(answers: Answers, weights: Floats) -> Floats:
    """(items, items): the weight of those who answered both."""
    if answers.codes.size == weights.size * answers.n_items:
        return np.full((answers.n_items,) * 2, weights.sum())
    return _products(answers, answers.items, np.ones(answers.codes.size), weights, answers.n_items)


def pair_sizes(cohort: Cohort) -> Floats:
    return answered_together(cohort.answers, cohort.weights)


def q3(cohort: Cohort, predict: Predictor) -> Floats:
    """The correlations of residuals (Yen, 1984)."""
    answers, parts = cohort.answers, []
    for pieces in person_blocks(answers):
        for persons in pieces:
            chances = predict(persons, answers.of_block(persons))
            parts.append(chances @ np.arange(float(chances.shape[1])))
    return pair_sums(answers, answers.codes - np.concatenate(parts), cohort.weights).correlations


def implied_correlations(probabilities: Floats, prior: Floats) -> Floats:
    """(items, items), off the diagonal."""
    means = expected_scores(probabilities)
    overall = means @ prior
    distances = np.arange(probabilities.shape[1]) - overall[:, None]
    sds = np.sqrt(((probabilities @ prior) * distances**2).sum(axis=1))
    standardised = (means - overall[:, None]) / sds[:, None]
    return np.asarray((standardised * prior) @ standardised.T)


@kernel
def _gammas(table: Floats, starts: Ints, sizes: Ints, gammas: Floats) -> None:
    """Goodman and Kruskal's gamma of each pair above the diagonal."""
    for first in range(sizes.size):
        for second in range(first + 1, sizes.size):
            pair = table[starts[first] :, starts[second] :]
            alike = unlike = 0.0
            for low in range(sizes[first]):
                for high in range(low + 1, sizes[first]):
                    before_low = before_high = 0.0
                    for column in range(sizes[second]):
                        alike += before_low * pair[high, column]
                        unlike += before_high * pair[low, column]
                        before_low += pair[low, column]
                        before_high += pair[high, column]
            gammas[first, second] = (alike - unlike) / (alike + unlike)


def ld(cohort: Cohort, sizes: Ints, probabilities: Floats, prior: Floats) -> Floats:
    """Pearson's X² of each pair's table (Chen & Thissen, 1997), and Cramér's V above the diagonal.

    V is positive if the pair goes together more than the model expects.
    """
    answers, starts = cohort.answers, np.cumsum(sizes) - sizes
    cells = starts.astype(np.uint32).take(answers.items) + answers.codes.view(np.uint16)
    observed = _products(answers, cells, np.ones(cells.size), cohort.weights, int(sizes.sum()))
    curves = probabilities[np.arange(probabilities.shape[1]) < sizes[:, None]]

    def by_pair(table: Floats) -> Floats:
        return np.asarray(np.add.reduceat(np.add.reduceat(table, starts), starts, axis=1))

    n, gammas = by_pair(observed), np.zeros((2, sizes.size, sizes.size))
    expected = (curves * prior) @ curves.T * n.repeat(sizes, 0).repeat(sizes, 1)
    for table, of_table in zip((observed, expected), gammas, strict=True):
        _gammas(np.ascontiguousarray(table), starts, sizes, of_table)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = by_pair((observed - expected) ** 2 / expected)
        size = np.sqrt(statistic / (n * (np.minimum.outer(sizes, sizes) - 1)))
    result = np.where(
        np.tri(sizes.size, dtype=bool), statistic, np.sign(gammas[0] - gammas[1]) * size
    )
    np.fill_diagonal(result, np.nan)
    return result
