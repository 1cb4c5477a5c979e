"""Observed and expected answers given the sum score, and S-X² (Orlando & Thissen, 2000).

A person's sum score is taken over the items that the person answered. Rows pool persons by that
score plus the one expected on the other items, so with complete data a row is a sum score.
"""

import numpy as np

from pyirt.data.booklets import booklets
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.curves import GroupItems, expected_scores
from pyirt.errors import ModelError
from pyirt.mml.population import Population
from pyirt.numerics.arrays import Floats, Ints, aligned_empty
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.lanes import WIDTH, load, splat, store, total
from pyirt.numerics.threads import run_blocks, split
from pyirt.scoring.sums import HEADROOM, add_item

HIGHEST_SUM_SCORE = 3000
_MOST_WORK, _WORK_PER_BLOCK = 5e11, 2e7
_SMALLEST_CELL = 1.0
_ROWS_PER_CELL, _ROWS_PER_ANSWER = 20, 10  # the most that a last column may have


@kernel
def _joint(
    booklet: Ints,
    sizes: Ints,
    curves: Floats,
    prior: Floats,
    elsewhere: Floats,
    lowest: int,
    highest: int,
    space: Floats,
    reached: Ints,
    joint: Floats,
    shifts: Floats,
) -> None:
    """Add P(answer, sum score) to `joint`, and P(sum score)·E[`elsewhere`] to `shifts`.

    Each item needs the score distribution of all the others. Halving the booklet again and again
    lets items share most of that work: level l of `space` holds the distribution of the items
    outside the current block of that level, for the scores that can still end in range.
    """
    n, n_categories, n_nodes, stride = (
        booklet.size,
        curves.shape[1],
        curves.shape[2],
        space.shape[1],
    )
    depth, whole = 0, 0
    while 1 << depth < n:
        depth += 1
    for item in booklet:
        whole += sizes[item] - 1
    reached[0] = 0
    for lane in range(0, n_nodes, WIDTH):
        store(space, 0, load(prior, lane))
        for place in range(n):
            for level in range(1, depth + 1):
                block, start, top = 1 << (depth - level), level * stride, reached[level - 1]
                if place % block:
                    continue
                for score in range(max(lowest - whole + top, 0), min(top, highest) + 1):
                    store(space, start + score * WIDTH, load(space, start - stride + score * WIDTH))
                for other in range(place ^ block, min((place ^ block) + block, n)):
                    item = np.int64(booklet[other])
                    for score in range(top + 1, min(top + sizes[item], highest + 1)):
                        store(space, start + score * WIDTH, splat(0.0))
                    top += sizes[item] - 1
                    low, first = max(lowest - whole + top, 0), item * n_categories * n_nodes + lane
                    add_item(space, start, low, min(top, highest), curves, first, sizes[item])
                reached[level] = top
            item = np.int64(booklet[place])
            for category in range(sizes[item]):
                chance = load(curves, (item * n_categories + category) * n_nodes + lane)
                for score in range(
                    max(lowest, category), min(highest, reached[depth] + category) + 1
                ):
                    both = load(space, depth * stride + (score - category) * WIDTH) * chance
                    joint[place, score, category] += total(both)
                    if place == 0:
                        shifts[score] += total(both * load(elsewhere, lane))


@kernel
def _tabulate(
    offsets: Ints,
    items: Ints,
    codes: Ints,
    weights: Floats,
    scores: Ints,
    order: Ints,
    edges: Ints,
    sizes: Ints,
    curves: Floats,
    means: Floats,
    prior: Floats,
    rows_per_point: float,
    space: Floats,
    reached: Ints,
    joint: Floats,
    by_score: Floats,
    elsewhere: Floats,
    tables: Floats,
) -> None:
    """The last row of the (items + 1, nodes) `means` is the sum of the others."""
    shifts, counts, n_nodes = by_score[0], by_score[1], prior.size
    for run in range(edges.size - 1):
        persons = order[edges[run] : edges[run + 1]]
        booklet = items[offsets[persons[0]] : offsets[persons[0] + 1]]
        lowest, highest = scores[persons[0]], scores[persons[0]]
        for person in persons:
            lowest, highest = min(lowest, scores[person]), max(highest, scores[person])
        for lane in range(0, n_nodes, WIDTH):
            rest = load(means, sizes.size * n_nodes + lane)
            for item in booklet:
                rest = rest - load(means, np.int64(item) * n_nodes + lane)
            store(elsewhere, lane, rest)
        for score in range(lowest, highest + 1):
            shifts[score] = counts[score] = 0.0
            for place in range(booklet.size):
                for category in range(joint.shape[2]):
                    joint[place, score, category] = 0.0
        _joint(
            booklet, sizes, curves, prior, elsewhere, lowest, highest, space, reached, joint, shifts
        )
        for person in persons:
            counts[scores[person]] += weights[person]
        for score in range(lowest, highest + 1):
            chance = 0.0
            for category in range(joint.shape[2]):
                chance += joint[0, score, category]
            shift = shifts[score] / chance if chance > 0 else 0.0
            row = int((score + shift) * rows_per_point + 0.5)
            shifts[score] = row
            if counts[score]:
                for place in range(booklet.size):
                    for category in range(joint.shape[2]):
                        share = joint[place, score, category] / chance
                        tables[booklet[place], row, 1, category] += counts[score] * share
        for person in persons:
            row = int(shifts[scores[person]])
            for answer in range(offsets[person], offsets[person + 1]):
                tables[items[answer], row, 0, codes[answer]] += weights[person]


def score_tables(items: GroupItems, ability: Population, cohort: Cohort) -> Floats:
    """(items, rows, observed and expected, categories), without those at an extreme score."""
    sizes, n_categories, seen = items.sizes, int(items.sizes.max()), cohort.item_sizes > 0
    points = np.tile(np.arange(n_categories), (sizes.size, 1))
    scores = cohort.answers.sum_by_person(points.astype(float)).astype(np.int64)
    tops = np.full(scores.size, (sizes - 1.0).sum())
    if not cohort.is_complete:
        tops = cohort.answers.sum_by_person(np.outer(sizes - 1, np.ones(n_categories)))
    top, longest = int(tops.max()), int(cohort.answers.counts.max())

    order, edges = booklets(cohort.answers)
    inner = ((scores > 0) & (scores < tops) & (cohort.answers.counts > 1))[order]
    order, edges = order[inner], np.unique(np.append(0, np.cumsum(inner))[edges])
    work = 2.0 * (tops[order[edges[:-1]]] ** 2).sum() * ability.weights.size
    if top > HIGHEST_SUM_SCORE or work > _MOST_WORK:
        raise ModelError(
            f"Sum scores up to {top:,} in {edges.size - 1:,} sets of answered items are too much "
            f"for S_X2, which takes scores up to {HIGHEST_SUM_SCORE:,}, and lower ones in many "
            "sets. Use itemfit('infit'), or fit fewer items."
        )
    curves = items.probabilities(ability.theta, np.arange(sizes.size))
    means = expected_scores(curves) * seen[:, None]
    means = np.vstack([means, means.sum(axis=0)])
    prior, rows_per_point = ability.weights * HEADROOM, top / float((sizes - 1) @ seen)
    answers, depth = cohort.answers, longest.bit_length() + 1

    def tabulate(runs: slice) -> Floats:
        tables = np.zeros((sizes.size, top + 1, 2, n_categories))
        _tabulate(
            answers.offsets,
            answers.items,
            answers.codes,
            cohort.weights,
            scores,
            order,
            edges[runs.start : runs.stop + 1],
            sizes,
            curves,
            means,
            prior,
            rows_per_point,
            aligned_empty(depth, (top + 1) * WIDTH),
            np.empty(depth, np.int64),
            np.empty((longest, top + 1, n_categories)),
            np.empty((2, top + 1)),
            np.empty(prior.size),
            tables,
        )
        return tables

    first, *rest = run_blocks(tabulate, split(edges.size - 1, work, _WORK_PER_BLOCK))
    return sum(rest, first)


@inlined
def _size(row: Floats) -> float:
    size = 0.0
    for category in range(row.shape[1]):
        size += row[0, category]
    return size


@inlined
def _pour(source: Floats, target: Floats) -> None:
    for kind in range(2):
        for category in range(source.shape[1]):
            target[kind, category] += source[kind, category]
            source[kind, category] = 0.0


@inlined
def _smallest(row: Floats, width: int) -> int:
    smallest = 0
    for cell in range(1, width):
        if row[1, cell] < row[1, smallest]:
            smallest = cell
    return smallest


@inlined
def _join_cells(row: Floats, width: int) -> int:
    """The smallest cell joins its smaller neighbour until all are large enough, or two remain."""
    while width > 2:
        cell = _smallest(row, width)
        if row[1, cell] >= _SMALLEST_CELL:
            break
        if cell == width - 1 or (cell > 0 and row[1, cell - 1] <= row[1, cell + 1]):
            cell -= 1
        width -= 1
        for kind in range(2):
            row[kind, cell] += row[kind, cell + 1]
            for later in range(cell + 1, width):
                row[kind, later] = row[kind, later + 1]
            row[kind, width] = 0.0
    return width


@inlined
def _join_rows(table: Floats, rows: Ints, widths: Ints, place: int, n: int) -> int:
    """Of the `n` rows left, the one at `place` takes in the next, cell by cell."""
    _pour(table[rows[place + 1]], table[rows[place]])
    widths[place] = max(widths[place], widths[place + 1])
    for later in range(place + 1, n - 1):
        rows[later], widths[later] = rows[later + 1], widths[later + 1]
    return n - 1


@inlined
def _join_last_columns(table: Floats, rows: Ints, widths: Ints, n: int, size: int) -> None:
    """As in mirt, one that few rows still have, or that expects little, joins the one before."""
    for last in range(size - 1, 1, -1):
        having, expected = 0, 0.0
        for place in range(n):
            having += widths[place] > last
            expected += table[rows[place], 1, last]
        if having * _ROWS_PER_CELL >= n and expected >= np.ceil(n / _ROWS_PER_ANSWER):
            return
        for place in range(n):
            widths[place] = min(widths[place], last)
            for kind in range(2):
                table[rows[place], kind, last - 1] += table[rows[place], kind, last]
                table[rows[place], kind, last] = 0.0


@kernel
def _pearson(table: Floats, size: int, rows: Ints, widths: Ints) -> tuple[float, int]:
    """Collapse one item's table at its ends (Kang & Chen, 2008), and where it is sparse.

    Returns X² and the number of free cells.
    """
    low = min(size - 1, len(table) - 1)
    high = max(len(table) - size, low)
    for row in range(len(table)):
        if not low <= row <= high:  # some category is impossible here
            _pour(table[row], table[min(max(row, low), high)])
    n = 0
    for row in range(low, high + 1):
        if _size(table[row]) > 0:
            rows[n], widths[n] = row, size
            n += 1
    place = 0
    while place < n and n > 1:
        if _size(table[rows[place]]) > 1:
            place += 1
        else:
            n = _join_rows(table, rows, widths, min(place, n - 2), n)
    for place in range(n):
        widths[place] = _join_cells(table[rows[place]], size)
    _join_last_columns(table, rows, widths, n, size)
    place = 0
    while place < n and n > 1:
        sparse = table[rows[place]]
        if sparse[1, _smallest(sparse, widths[place])] >= _SMALLEST_CELL:
            place += 1
            continue
        if place == n - 1 or (
            place > 0 and _size(table[rows[place - 1]]) <= _size(table[rows[place + 1]])
        ):
            place -= 1
        n = _join_rows(table, rows, widths, place, n)
    statistic, free = 0.0, 0
    for place in range(n):
        free += widths[place] - 1
        for cell in range(widths[place]):
            observed, expected = table[rows[place], 0, cell], table[rows[place], 1, cell]
            statistic += (observed - expected) ** 2 / expected
    return statistic, free


def s_x2(items: GroupItems, ability: Population, cohort: Cohort) -> Floats:
    """(2, items): the statistic, and its degrees of freedom if nothing were estimated."""
    tables = score_tables(items, ability, cohort)
    scratch = tuple(np.empty((2, tables.shape[1]), np.int64))
    parts = zip(tables, items.sizes.tolist(), strict=True)
    return np.array([_pearson(table, size, *scratch) for table, size in parts]).T
