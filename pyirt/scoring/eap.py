"""Posterior means and standard deviations of ability (Bock & Mislevy, 1982)."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyirt.errors import ModelError
from pyirt.mml.estep import Posteriors, Prior
from pyirt.mml.grid import MOST_NODES, SMOOTH_SPACING, Grid
from pyirt.mml.kernels import STENCIL
from pyirt.mml.patterns import Block, encode
from pyirt.mml.population import covering
from pyirt.numerics.arrays import Floats
from pyirt.numerics.threads import run_blocks
from pyirt.scoring.task import Task

_FIRST_GRID = Grid(96, -8.0, 8.0)
# Half the nodes may disagree with the other half by this much: all together they err by its square.
_LARGEST_RIPPLE = 1e-4
_LARGEST_EDGE_SHARE = 1e-11
_REACH = 10.0  # posterior standard deviations that a grid should cover
_NODES_PER_LOGIT = 1.3  # the error falls like exp(-2π² × this)
_MOST_ROUNDS = 20
_LONG_FROM = 300  # answers, from which interpolating is cheaper than finer and finer grids
_SMOOTH_NODES_PER_LOGIT = 3.5


def over_posteriors(
    task: Task, grid: Grid, is_smooth: bool, work: Callable[[Posteriors], Floats]
) -> Floats:
    """`work` gives a row for each person of a block."""
    probabilities = task.bank.probabilities(task.values, grid.nodes(task.latent))
    weights = task.histogram.weights if task.histogram else grid.weights(task.latent)[0][0]
    prior = Prior(weights, grid.deviates(task.latent)[0, : grid.n], is_smooth, task.shifts)

    def of_block(block: Block) -> Floats:
        return work(Posteriors(block, weights.size).update(probabilities, prior))

    blocks = encode(task.answers, task.bank.n_categories, np.ones(task.answers.n_persons))
    return np.concatenate(run_blocks(of_block, blocks))


def _moments(task: Task, grid: Grid, is_smooth: bool = False) -> Floats:
    """(5, persons): mean and variance on the grid's scale, two ripples, and the edge share."""
    centre = (grid.low + grid.high) / 2
    points, number = grid.points - centre, np.arange(grid.points.size)
    signs = 1.0 - 2 * (number % 2)
    edges = (number == 0) | (number == grid.n - 1)
    functions = np.array([points, points**2, signs, signs * points, edges])
    moments = over_posteriors(task, grid, is_smooth, lambda p: p.means(functions)).T.copy()
    moments[1] = np.maximum(moments[1] - moments[0] ** 2, 0)
    moments[3] -= moments[0] * moments[2]
    moments[0] += centre
    return moments


def _next_grid(grid: Grid, means: Floats, sds: Floats, at_edge: bool, ripples: bool) -> Grid:
    reach = _REACH * np.maximum(sds, grid.spacing) + STENCIL * grid.spacing
    low, high = float((means - reach).min()), float((means + reach).max())
    if at_edge:
        margin = (grid.high - grid.low) / 2
        low, high = min(low, grid.low - margin), max(high, grid.high + margin)
    n = math.ceil((high - low) / grid.spacing) * (2 if ripples else 1) + 1
    return replace(grid, n=min(n, MOST_NODES), low=low, high=high)


def _steepness(task: Task) -> float:
    """In logits per standard deviation."""
    theta = _FIRST_GRID.nodes(task.latent)[:, ::8]
    return float(task.latent[0, 1] * task.bank.steepness(task.values, theta))


def smooth_spacing(task: Task) -> float:
    """That of a standardised grid between whose nodes these items can be interpolated."""
    return min(1 / max(_steepness(task) * _SMOOTH_NODES_PER_LOGIT, 1), SMOOTH_SPACING)


def _first_grid(task: Task, is_smooth: bool) -> Grid:
    """A steep item cuts a posterior off sharply, however wide it is, so it sets a spacing too."""
    per_sd = 1 / smooth_spacing(task) if is_smooth else _steepness(task) * _NODES_PER_LOGIT
    needed = math.ceil((_FIRST_GRID.high - _FIRST_GRID.low) * per_sd) + 1
    grid = replace(_FIRST_GRID, n=min(max(_FIRST_GRID.n, needed), MOST_NODES))
    return grid if task.shifts is None else covering(grid, task.shifts)


def eap_scores(task: Task, grid: Grid | None) -> Floats:
    """(persons, 2) scores and standard errors.

    Without a `grid`, persons whom the first one does not suit are scored again on better ones.
    """
    if grid := task.histogram.grid if task.histogram else grid:
        means, variances = _moments(task, grid)[:2]
        return np.column_stack([means, np.sqrt(variances)])
    latent, persons = task.latent, np.arange(task.answers.n_persons)
    is_smooth = bool(task.answers.counts.max() >= _LONG_FROM)
    scores, grid = np.empty((persons.size, 2)), _first_grid(task, is_smooth)
    for _ in range(_MOST_ROUNDS):
        means, variances, ripple, slant, edge = _moments(task, grid, is_smooth)
        sds = np.sqrt(variances)
        scores[persons, 0], scores[persons, 1] = means, sds
        ripples = np.abs(ripple) * sds + np.abs(slant) >= _LARGEST_RIPPLE * sds
        at_edge = edge > _LARGEST_EDGE_SHARE
        if is_smooth:
            room = np.minimum(means - grid.low, grid.high - means) - STENCIL * grid.spacing
            ripples[:], at_edge = False, at_edge | (room < _REACH * np.minimum(sds, grid.spacing))
        again = np.flatnonzero(ripples | at_edge)
        if not again.size:
            scores *= latent[0, 1]
            scores[:, 0] += latent[0, 0]
            return scores
        grid = _next_grid(grid, means[again], sds[again], bool(at_edge.any()), bool(ripples.any()))
        persons, task = persons[again], task.of_persons(again)
    raise ModelError(
        f"The posteriors of {persons.size:,} persons are too sharp for {MOST_NODES} nodes. "
        "Score them in smaller batches, or choose a grid with quadpts= and theta_lim=."
    )
