"""EAP scores from the sum score alone (Thissen, Pommerich, Billeaud & Williams, 1995)."""

import math
from dataclasses import replace

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.booklets import booklets
from pyirt.errors import ModelError
from pyirt.mml.grid import MOST_NODES, Grid
from pyirt.mml.population import Population
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.lanes import WIDTH, load, splat, store, total
from pyirt.numerics.threads import run_blocks, split
from pyirt.scoring.eap import eap_scores
from pyirt.scoring.task import Task

MOST_WORK = 2e12  # multiplications
HEADROOM = 2.0**900  # scales probabilities, so that they use the whole range of a double
_LEAST_MASS = 1e-290
_REACH = 9.0
_WORK_PER_BLOCK = 5e6


@inlined
def add_item(
    space: Floats, start: int, low: int, high: int, curves: Floats, first: int, size: int
) -> None:
    """One step of Lord and Wingersky's recursion, in place, for the scores `low` to `high`."""
    n_nodes = curves.shape[2]
    wrong, right = load(curves, first), load(curves, first + n_nodes)
    for score in range(high, low - 1, -1):
        place = start + score * WIDTH
        result = load(space, place) * wrong
        if score:
            result = result + load(space, place - WIDTH) * right
        for category in range(2, min(size, score + 1)):
            chance = load(curves, first + category * n_nodes)
            result = result + load(space, place - category * WIDTH) * chance
        store(space, place, result)


@kernel
def _moments(
    answers: tuple[Ints, Ints],
    order: Ints,
    edges: Ints,
    scores: Ints,
    curves: Floats,
    tops: Ints,
    functions: Floats,
    space: Floats,
    table: Floats,
    moments: Floats,
) -> None:
    """For each person, the integrals of `functions` times the chance of their sum score.

    Each run of `order` answered the same items, and shares a `table` of all sum scores.
    """
    (offsets, items), (n_categories, n_nodes) = answers, curves.shape[1:]
    for run in range(edges.size - 1):
        persons = order[edges[run] : edges[run + 1]]
        for lane in range(0, n_nodes, WIDTH):
            store(space, 0, splat(HEADROOM))
            top = 0
            for item in items[offsets[persons[0]] : offsets[persons[0] + 1]]:
                for score in range(top + 1, top + tops[item] + 1):
                    store(space, score * WIDTH, splat(0.0))
                top += tops[item]
                first = np.int64(item) * n_categories * n_nodes + lane
                add_item(space, 0, 0, top, curves, first, tops[item] + 1)
            for score in range(top + 1):
                for k in range(len(functions)):
                    part = total(load(space, score * WIDTH) * load(functions, k * n_nodes + lane))
                    table[score, k] = part + (table[score, k] if lane else 0.0)
        for person in persons:
            for k in range(len(functions)):
                moments[person, k] = table[scores[person], k]


def _tops(task: Task) -> Ints:
    tops = np.empty(task.bank.n_items, np.int64)
    for family, items in task.bank.batches.items():
        tops[items] = family.n_categories - 1
    return tops


def grid_for_sums(task: Task) -> Grid:
    """Wide enough for the lowest and highest sum, and fine enough for the sharpest posterior."""
    (mean, sd), bank, tops = task.latent[0], task.bank, _tops(task)
    extremes = Answers.from_matrix(np.array([0.0 * tops, tops]))
    ends = (eap_scores(replace(task, answers=extremes), None)[:, 0] - mean) / sd
    low, high = min(ends.min(), 0) - _REACH, max(ends.max(), 0) + _REACH
    theta = mean + sd * np.linspace(low, high, 81)[None]
    information = bank.mapped(
        lambda c: (c.probabilities * c.scores[:, 0] ** 2).sum(1), task.values, theta
    )
    precision = 1 + sd**2 * information.sum(axis=0).max()
    per_sd = 1.3 * max(math.sqrt(precision), sd * bank.steepness(task.values, theta))
    return Grid(min(math.ceil((high - low) * per_sd) + 1, MOST_NODES), float(low), float(high))


def _scored(task: Task, ability: Population, scores: Ints) -> tuple[Floats, Floats]:
    """Rows of score, standard error and probability: by person, and by sum for the last one."""
    answers, tops = task.answers, _tops(task)
    centre = float(ability.theta @ ability.weights)
    functions = ability.weights * (ability.theta - centre) ** np.arange(3)[:, None]
    order, edges = booklets(answers)
    squares = float((answers.counts[order[edges[:-1]]] ** 2.0).sum())
    if (work := squares * tops.mean() * (tops.mean() + 1) / 2 * ability.theta.size) > MOST_WORK:
        raise ModelError("The test is too long for scores by sum. Use method='EAP'.")
    curves = task.bank.probabilities(task.values, ability.theta[None])
    moments = np.empty((answers.n_persons, 3))

    def run(runs: slice) -> Floats:
        space, table = np.empty((tops.sum() + 1, WIDTH)), np.zeros((tops.sum() + 1, 3))
        given, some = (answers.offsets, answers.items), edges[runs.start : runs.stop + 1]
        _moments(given, order, some, scores, curves, tops, functions, space, table, moments)
        return table

    def rows(of: Floats) -> Floats:
        mass = np.where(of[:, 0] > _LEAST_MASS, of[:, 0], np.nan)
        means = of[:, 1] / mass
        sds = np.sqrt(np.maximum(of[:, 2] / mass - means**2, 0))
        return np.column_stack([centre + means, sds, of[:, 0] / HEADROOM])

    table = run_blocks(run, split(edges.size - 1, work, _WORK_PER_BLOCK))[-1]
    return rows(moments), rows(table)


def eap_by_sum(task: Task, ability: Population, complete_only: bool) -> Floats:
    """(persons, 2), each from the sum over the items that they answered."""
    answers = task.answers
    points = np.tile(np.arange(task.bank.n_categories, dtype=float), (answers.n_items, 1))
    scores = _scored(task, ability, answers.sum_by_person(points).astype(np.int64))[0][:, :2]
    scores[answers.counts < complete_only * answers.n_items] = np.nan
    return scores


def sum_score_table(task: Task, ability: Population) -> Floats:
    """(sum scores, 3) for the items that the task's one person answered."""
    return _scored(task, ability, np.zeros(1, np.int64))[1]
