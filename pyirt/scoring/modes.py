"""Scores that solve an estimating equation: ML, MAP and WLE (Warm, 1989).

The equation is tabulated for each person on a grid that reaches far into both tails, so the highest
of several peaks is found, and an infinite estimate is told from a large one. The root is then
read off the polynomial through the nodes around it.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from pyirt.errors import ModelError
from pyirt.items.family import Curves
from pyirt.mml.grid import MOST_NODES
from pyirt.numerics.arrays import COMPLEX_STEP, Floats, Ints, aligned_empty
from pyirt.numerics.compiled import inlined, kernel
from pyirt.numerics.lanes import WIDTH, load, padded, splat, store
from pyirt.numerics.threads import run_blocks, split
from pyirt.scoring.task import Task

_POINTS = 12  # nodes under the polynomial
_LOGITS_PER_NODE = 0.2  # of the steepest item, near the mean; nodes spread out beyond _CORE
_CORE, _REACH = 5.0, 30.0
_ROWS_AT_ONCE = 12
_WORK_PER_BLOCK = 2_000_000


@inlined
def _highest_peak(equation: Floats, theta: Floats) -> int:
    """The node after which the integral of `equation` peaks; -1 or the last node for an end."""
    last = theta.size - _POINTS // 2
    height, best, peak = 0.0, -np.inf, -1
    if equation[_POINTS // 2 - 1] <= 0:
        best = 0.0
    for node in range(_POINTS // 2 - 1, last):
        here, there, width = equation[node], equation[node + 1], theta[node + 1] - theta[node]
        if here > 0 >= there:
            summit = height + 0.5 * width * here * here / (here - there)
            if summit > best:
                best, peak = summit, node
        height += 0.5 * width * (here + there)
    return theta.size if equation[last] > 0 and height >= best else peak


@inlined
def _root(values: Floats, differences: Floats) -> tuple[float, float]:
    """Where the polynomial through `values` falls through 0 in the middle gap, and its slope."""
    for k in range(_POINTS):
        differences[k] = values[k]
    for order in range(1, _POINTS):
        for k in range(_POINTS - 1, order - 1, -1):
            differences[k] = (differences[k] - differences[k - 1]) * (1 / order)
    low, high = _POINTS // 2 - 1.0, _POINTS // 2 + 0.0
    before, after = values[_POINTS // 2 - 1], values[_POINTS // 2]
    x, slope = low + before / (before - after), after - before
    for _ in range(20):
        value, slope = differences[_POINTS - 1], 0.0
        for k in range(_POINTS - 2, -1, -1):
            slope = slope * (x - k) + value
            value = value * (x - k) + differences[k]
        if abs(value) <= 1e-10 * abs(slope):
            break
        low, high = (x, high) if value > 0 else (low, x)
        x = x - value / slope if low <= x - value / slope <= high else (low + high) / 2
    return x, slope


@inlined
def _add_rows(target: Floats, at: int, table: Floats, items: Ints, codes: Ints, size: int) -> None:
    """Add the row of each item, or with `codes` of each answer. A few at a time stay in cache."""
    for start in range(0, items.size, _ROWS_AT_ONCE):
        for lane in range(0, size, WIDTH):
            result = load(target, at + lane)
            for k in range(np.uint64(start), np.uint64(min(start + _ROWS_AT_ONCE, items.size))):
                row = items[k] * table.shape[1] + codes[k] if codes.size else np.int64(items[k])
                result = result + load(table, row * size + lane)
            store(target, at + lane, result)


@kernel
def _solve(
    offsets: Ints,
    items: Ints,
    codes: Ints,
    by_answer: Floats,
    by_item: Floats,
    from_prior: Floats,
    pulls: Floats,
    theta: Floats,
    scratch: Floats,
    roots: Floats,
) -> None:
    """Write each person's root as a fractional node number, and the slope per node there.

    The equation adds `from_prior`, the person's `pulls`, and the (items, categories, nodes) terms
    `by_answer`. If `by_item` is not empty, so is the ratio of the sums of its (2, nodes) terms.
    """
    n_nodes = theta.size
    equation, bias, differences = scratch[0], scratch[1], scratch[4]
    for person in range(len(roots)):
        first, last = offsets[person], offsets[person + 1]
        is_new = person == 0 or last - first != first - offsets[person - 1]
        for answer in range(first, last):
            is_new = is_new or items[answer] != items[answer - (last - first)]
        if by_item.size and is_new:
            for lane in range(0, 2 * n_nodes, WIDTH):
                store(scratch, 2 * n_nodes + lane, splat(0.0))
            _add_rows(scratch, 2 * n_nodes, by_item, items[first:last], codes[:0], 2 * n_nodes)
            for lane in range(0, n_nodes, WIDTH):
                ratio = load(scratch, 2 * n_nodes + lane) / load(scratch, 3 * n_nodes + lane)
                store(bias, lane, ratio)
        for lane in range(0, n_nodes, WIDTH):
            store(equation, lane, load(from_prior, lane) + load(bias, lane) + splat(pulls[person]))
        _add_rows(scratch, 0, by_answer, items[first:last], codes[first:last], n_nodes)
        peak = _highest_peak(equation, theta)
        if 0 <= peak < n_nodes:
            start = peak - (_POINTS // 2 - 1)
            place, roots[person, 1] = _root(equation[start:], differences)
            roots[person, 0] = start + place
        else:
            roots[person, 0], roots[person, 1] = -np.inf if peak < 0 else np.inf, np.nan


def _aligned(array: Floats) -> Floats:
    copy = aligned_empty(*array.shape)
    copy[...] = array
    return copy


def _bias_terms(stepped: Curves, compat: bool) -> Floats:
    """(items, 2, nodes): Warm's J and twice the information. mirt has I' in place of J."""
    p, scores = stepped.probabilities.real, stepped.scores[:, 0]
    score, bend = scores.real, scores.imag / COMPLEX_STEP
    numerator = (p * score * (score**2 + (2 if compat else 1) * bend)).sum(axis=1)
    return np.stack([numerator, 2 * (p * score**2).sum(axis=1) + 1e-300], axis=1)


def modal_scores(task: Task, method: str, compat: bool) -> Floats:
    """(persons, 2) scores and standard errors."""
    answers, bank, values, (mean, sd) = task.answers, task.bank, task.values, task.latent[0]
    shifts = np.zeros(answers.n_persons) if task.shifts is None else task.shifts
    core = _CORE * max(sd, 1.0) + sd * np.abs(shifts).max()
    steepness = max(bank.steepness(values, mean + np.linspace(-core, core, 21)[None]), 1.0)
    span = 2 * math.asinh(_REACH / _CORE)
    n_nodes = padded(math.ceil(span * core * steepness / _LOGITS_PER_NODE))
    if n_nodes > 4 * MOST_NODES:
        raise ModelError(f"The items are too steep for {method} scores. Use method='EAP'.")
    step = span / (n_nodes - 1)
    theta = mean + core * np.sinh(step * np.arange(n_nodes) - span / 2)

    by_answer = _aligned(
        bank.mapped(lambda curves: curves.scores[:, 0].copy(), values, theta[None])
    )
    by_item = np.empty((0, 2, 0))
    if method == "WLE":
        stepped: Any = theta[None] + COMPLEX_STEP * 1j
        by_item = _aligned(bank.mapped(partial(_bias_terms, compat=compat), values, stepped))
    pulls = shifts / sd * (method == "MAP")
    from_prior = (mean - theta) / sd**2 * (method == "MAP")
    roots = np.empty((answers.n_persons, 2))

    def solve(block: slice) -> None:
        given = answers.offsets[block.start :], answers.items, answers.codes
        scratch = _aligned(np.zeros((5, n_nodes)))
        _solve(*given, by_answer, by_item, from_prior, pulls[block], theta, scratch, roots[block])

    run_blocks(solve, split(answers.n_persons, answers.codes.size * n_nodes, _WORK_PER_BLOCK))
    angles = step * roots[:, 0] - span / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.sqrt(-core * np.cosh(angles) * step / roots[:, 1])
    return np.column_stack([mean + core * np.sinh(angles), errors])
