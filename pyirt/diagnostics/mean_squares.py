"""Infit and outfit (Wright & Masters, 1982) and Zh (Drasgow, Levine & Williams, 1985).

A score is fitted to the very answers that these statistics judge, which makes the answers look too
regular. For items, the remedy is to predict each answer from the person's other answers. For
persons, it is to remove the part of each statistic that the score absorbs (Snijders, 2001).
"""

import math
from collections.abc import Callable

import numpy as np

from pyirt.data.answers import Answers
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.curves import GroupItems
from pyirt.mml.population import Population
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.lanes import WIDTH, largest, load, splat, store, total
from pyirt.numerics.threads import run_blocks, split

MIRT_SMALLEST_VARIANCE = math.sqrt(1e-5)
_TINY = 1e-150
_WIDEST_SPREAD = 1.4142  # beyond it, the cube root no longer makes a mean square normal
_ABSORBED = 1e-9  # the share of its variance below which a statistic has none left
_ANSWERS_PER_BLOCK = 65_536

# For some persons and their answers, the (answers, categories) probabilities.
Predictor = Callable[[slice, Answers], Floats]


@inlined
def _moments(chances: Floats) -> tuple[float, float, float]:
    """The mean, and the second and fourth central moments."""
    mean = variance = fourth = 0.0
    for category in range(chances.size):
        mean += category * chances[category]
    for category in range(chances.size):
        square = (category - mean) ** 2
        variance += square * chances[category]
        fourth += square * square * chances[category]
    return mean, variance, fourth


@kernel
def _predict(
    offsets: Ints,
    items: Ints,
    codes: Ints,
    curves: Floats,
    logs: Floats,
    inverses: Floats,
    log_prior: Floats,
    posterior: Floats,
    chances: Floats,
) -> None:
    n_categories, n_nodes = curves.shape[1:]
    for person in range(offsets.size - 1):
        peak = -np.inf
        for lane in range(0, n_nodes, WIDTH):
            height = load(log_prior, lane)
            for answer in range(offsets[person], offsets[person + 1]):
                row = items[answer] * n_categories + codes[answer]
                height = height + load(logs, row * n_nodes + lane)
            store(posterior, lane, height)
            peak = max(peak, largest(height))
        for node in range(n_nodes):
            posterior[node] = math.exp(max(posterior[node] - peak, -600.0))
        for answer in range(offsets[person], offsets[person + 1]):
            first, mass = items[answer] * n_categories * n_nodes, 0.0
            for category in range(n_categories):
                result = splat(0.0)
                for lane in range(0, n_nodes, WIDTH):
                    undo = load(inverses, first + codes[answer] * n_nodes + lane)
                    chance = load(curves, first + category * n_nodes + lane)
                    result = result + load(posterior, lane) * undo * chance
                chances[answer, category] = total(result)
                mass += chances[answer, category]
            for category in range(n_categories):
                chances[answer, category] /= mass


def from_other_answers(items: GroupItems, ability: Population) -> Predictor:
    curves = items.probabilities(ability.theta, np.arange(items.sizes.size))
    floored = np.maximum(curves, _TINY)
    with np.errstate(divide="ignore"):
        tables = curves, np.log(floored), 1 / floored, np.log(ability.weights)

    def predict(_: slice, answers: Answers) -> Floats:
        chances, posterior = (
            np.empty((answers.codes.size, curves.shape[1])),
            np.empty(curves.shape[2]),
        )
        _predict(answers.offsets, answers.items, answers.codes, *tables, posterior, chances)
        return chances

    return predict


def from_scores(items: GroupItems, theta: Floats) -> Predictor:
    return lambda persons, answers: items.at_scores(answers, theta[persons])[0]


def person_blocks(answers: Answers) -> list[list[slice]]:
    """Blocks for threads, each in pieces small enough to hold numbers for every answer."""
    step = max(answers.n_persons * _ANSWERS_PER_BLOCK // max(answers.codes.size, 1), 1)
    return [
        [slice(at, min(at + step, block.stop)) for at in range(block.start, block.stop, step)]
        for block in split(answers.n_persons, answers.codes.size, _ANSWERS_PER_BLOCK)
    ]


@kernel
def _sum_by_item(
    offsets: Ints,
    items: Ints,
    codes: Ints,
    weights: Floats,
    chances: Floats,
    floor: float,
    sums: Floats,
) -> None:
    for person in range(weights.size):
        weight = weights[person]
        for answer in range(offsets[person], offsets[person + 1]):
            mean, variance, fourth = _moments(chances[answer])
            square, floored, item = (codes[answer] - mean) ** 2, max(variance, floor), items[answer]
            sums[item, 0] += weight * square / floored
            sums[item, 1] += weight
            sums[item, 2] += weight * (fourth / floored**2 - 1)
            sums[item, 3] += weight * square
            sums[item, 4] += weight * floored
            sums[item, 5] += weight * (fourth - floored**2)


def _mean_squares(sums: Floats) -> dict[str, Floats]:
    """From (2, 3, ...): for outfit and infit, the sum, its expectation and its variance."""
    columns: dict[str, Floats] = {}
    for name, (observed, expected, variance) in zip(("outfit", "infit"), sums, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.maximum(observed / expected, 0)
            spread = np.sqrt(np.where(variance > 0, variance, np.nan)) / expected
            spread = np.minimum(spread, _WIDEST_SPREAD)
            columns |= {name: ratio, f"z.{name}": (np.cbrt(ratio) - 1) * 3 / spread + spread / 3}
    return columns


def item_mean_squares(cohort: Cohort, predict: Predictor, compat: bool) -> dict[str, Floats]:
    floor = MIRT_SMALLEST_VARIANCE if compat else _TINY

    def sum_block(pieces: list[slice]) -> Floats:
        sums = np.zeros((cohort.answers.n_items, 6))
        for persons in pieces:
            answers = cohort.answers.of_block(persons)
            given = answers.offsets, answers.items, answers.codes, cohort.weights[persons]
            _sum_by_item(*given, predict(persons, answers), floor, sums)
        return sums

    first, *rest = run_blocks(sum_block, person_blocks(cohort.answers))
    return _mean_squares(sum(rest, first).T.reshape(2, 3, -1))


@kernel
def _sum_by_person(
    offsets: Ints,
    codes: Ints,
    chances: Floats,
    logs: Floats,
    slopes: Floats,
    floor: float,
    sums: Floats,
) -> None:
    """For outfit, infit, the log-likelihood and its slope, `sums` is (persons, 4, 4): the sum,
    its expectation, its variance, and its covariance with that slope.
    """
    for person in range(len(sums)):
        for answer in range(offsets[person], offsets[person + 1]):
            mean, variance, fourth = _moments(chances[answer])
            code, floored = codes[answer], max(variance, floor)
            entropy = log_variance = lean = log_lean = information = 0.0
            for category in range(chances.shape[1]):
                entropy += chances[answer, category] * logs[answer, category]
            for category in range(chances.shape[1]):
                chance, slope = chances[answer, category], slopes[answer, category]
                surprise = logs[answer, category] - entropy
                log_variance += chance * surprise**2
                lean += chance * slope * (category - mean) ** 2
                log_lean += chance * slope * surprise
                information += chance * slope**2
            square = (code - mean) ** 2
            terms = (
                (square / floored, 1.0, fourth / floored**2 - 1, lean / floored),
                (square, floored, fourth - floored**2, lean),
                (logs[answer, code], entropy, log_variance, log_lean),
                (slopes[answer, code], 0.0, information, information),
            )
            for kind in range(4):
                for part in range(4):
                    sums[person, kind, part] += terms[kind][part]


def person_fit(
    items: GroupItems, answers: Answers, theta: Floats, compat: bool
) -> dict[str, Floats]:
    floor = MIRT_SMALLEST_VARIANCE if compat else _TINY
    by_person = np.zeros((answers.n_persons, 4, 4))

    def sum_block(pieces: list[slice]) -> None:
        for persons in pieces:
            given = answers.of_block(persons)
            chances, slopes = items.at_scores(given, theta[persons])
            logs = np.log(np.maximum(chances, _TINY))
            _sum_by_person(
                given.offsets, given.codes, chances, logs, slopes, floor, by_person[persons]
            )

    run_blocks(sum_block, person_blocks(answers))
    sums = by_person.transpose(1, 2, 0).copy()
    observed, expected, variance, lean = sums[:3].swapaxes(0, 1)
    if not compat:
        absorbed = lean / np.maximum(sums[3, 2], _TINY)
        observed -= absorbed * sums[3, 0]
        left = variance - absorbed * lean
        variance[:] = np.where(left > _ABSORBED * variance, left, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        zh = (observed[2] - expected[2]) / np.sqrt(variance[2])
    return _mean_squares(sums[:2, :3]) | {"Zh": zh}
