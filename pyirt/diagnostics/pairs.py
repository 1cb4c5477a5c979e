"""Statistics of pairs of items, each from the persons who answered both."""

import numpy as np

from pyirt.data.pairs import answered_together, pair_sums, products_of
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.curves import expected_scores
from pyirt.diagnostics.mean_squares import Predictor, person_blocks
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel

MOST_PAIRED = 4000  # items, or for LD their categories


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
    observed = products_of(answers, cells, np.ones(cells.size), cohort.weights, int(sizes.sum()))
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
