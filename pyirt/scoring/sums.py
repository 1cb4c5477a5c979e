"""EAP scores from the sum score alone (Thissen, Pommerich, Billeaud & Williams, 1995)."""

import math
from dataclasses import replace

import numpy as np

from pyirt.data.answers import Answers
from pyirt.errors import ModelError
from pyirt.mml.grid import MOST_NODES, Grid
from pyirt.mml.population import Population
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import kernel
from pyirt.numerics.lanes import WIDTH, load, maximum, splat, store, total
from pyirt.numerics.threads import run_blocks, split
from pyirt.scoring.eap import eap_scores
from pyirt.scoring.task import Task

MOST_WORK = 2e12  # multiplications
_FLOOR = 1e-200  # spares the processor subnormal numbers
_REACH = 9.0
_WORK_PER_BLOCK = 5e6


@kernel
def sum_distribution(
    probabilities: Floats, tops: Ints, items: Ints, lane: int, sums: Floats
) -> int:
    """Write P(sum score) on `items` at one vector of nodes (Lord & Wingersky, 1984).

    `sums` is (sum scores, WIDTH), and `tops` has each item's top category. Returns the top sum.
    """
    n_categories, n_nodes = probabilities.shape[1:]
    store(sums, 0, splat(1.0))
    highest = 0
    for item in items:
        for score in range(highest + tops[item], -1, -1):
            result = splat(0.0)
            for category in range(max(score - highest, 0), min(score, tops[item]) + 1):
                chance = load(probabilities, (item * n_categories + category) * n_nodes + lane)
                result = result + chance * load(sums, (score - category) * WIDTH)
            store(sums, score * WIDTH, maximum(result, splat(_FLOOR)))
        highest += tops[item]
    return highest


@kernel
def _moments(
    answers: tuple[Ints, Ints],
    persons: Ints,
    scores: Ints,
    probabilities: Floats,
    tops: Ints,
    functions: Floats,
    sums: Floats,
    table: Floats,
    moments: Floats,
) -> None:
    """For each of `persons`, the integrals of `functions` times the chance of their sum score.

    Those who answered the same items as the one before share a `table` of all sum scores.
    """
    (offsets, items), n_nodes = answers, functions.shape[1]
    before = items[:0]
    for person in persons:
        given = items[offsets[person] : offsets[person + 1]]
        is_new = given.size != before.size
        for k in range(min(given.size, before.size)):
            is_new = is_new or given[k] != before[k]
        for lane in range(0, n_nodes if is_new else 0, WIDTH):
            for score in range(sum_distribution(probabilities, tops, given, lane, sums) + 1):
                for k in range(len(functions)):
                    part = total(load(sums, score * WIDTH) * load(functions, k * n_nodes + lane))
                    table[score, k] = part + (table[score, k] if lane else 0.0)
        for k in range(len(functions)):
            moments[person, k] = table[scores[person], k]
        before = given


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


def _scored(task: Task, ability: Population, persons: Ints, scores: Ints) -> tuple[Floats, Floats]:
    """Rows of score, standard error and probability: by person, and by sum of the last one."""
    answers, tops = task.answers, _tops(task)
    centre = float(ability.theta @ ability.weights)
    functions = ability.weights * (ability.theta - centre) ** np.arange(3)[:, None]
    probabilities = np.maximum(task.bank.probabilities(task.values, ability.theta[None]), 1e-100)
    # Equal keys bring the persons of one booklet together.
    keys = answers.sum_by_person(
        np.random.default_rng(0).random((tops.size, 1)).repeat(tops.max() + 1, 1)
    )
    persons = persons[np.argsort(keys[persons], kind="stable")]
    lengths = answers.counts[persons][np.diff(keys[persons], prepend=-1) != 0]
    work = float((lengths**2.0).sum()) * tops.mean() * (tops.mean() + 1) / 2 * ability.theta.size
    if work > MOST_WORK:
        raise ModelError("The test is too long for scores by sum. Use method='EAP'.")
    moments = np.full((answers.n_persons, 3), np.nan)

    def run(block: slice) -> Floats:
        sums, table = np.empty((tops.sum() + 1, WIDTH)), np.zeros((tops.sum() + 1, 3))
        given = answers.offsets, answers.items
        _moments(
            given, persons[block], scores, probabilities, tops, functions, sums, table, moments
        )
        return table

    table = run_blocks(run, split(persons.size, work * (lengths.size > 32), _WORK_PER_BLOCK))[-1]

    def rows(of: Floats) -> Floats:
        mass = np.where(of[:, 0] > _FLOOR * 1e12, of[:, 0], np.nan)
        means = of[:, 1] / mass
        sds = np.sqrt(np.maximum(of[:, 2] / mass - means**2, 0))
        return np.column_stack([centre + means, sds, of[:, 0]])

    return rows(moments), rows(table)


def eap_by_sum(task: Task, ability: Population, complete_only: bool) -> Floats:
    """(persons, 2), each from the sum over the items that they answered."""
    answers = task.answers
    points = np.tile(np.arange(task.bank.n_categories, dtype=float), (answers.n_items, 1))
    scores = answers.sum_by_person(points).astype(np.int64)
    persons = np.flatnonzero(answers.counts >= complete_only * answers.n_items)
    return _scored(task, ability, persons, scores)[0][:, :2]


def sum_score_table(task: Task, ability: Population) -> Floats:
    """(sum scores, 3) for the items that the task's one person answered."""
    return _scored(task, ability, np.zeros(1, np.int64), np.zeros(1, np.int64))[1]
