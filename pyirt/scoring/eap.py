"""Posterior means and standard deviations of ability (Bock & Mislevy, 1982)."""

import math
from dataclasses import replace

import numpy as np

from pyirt.data.answers import Answers
from pyirt.errors import ModelError
from pyirt.items.family import ItemBank
from pyirt.mml.estep import Posteriors
from pyirt.mml.grid import MOST_NODES, Grid
from pyirt.mml.patterns import Block, encode
from pyirt.numerics.arrays import Floats
from pyirt.numerics.threads import run_blocks

_FIRST_GRID = Grid(96, -8.0, 8.0)
# Half the nodes may disagree with the other half by this much: all together they err by its square.
_LARGEST_RIPPLE = 1e-4
_LARGEST_EDGE_SHARE = 1e-11
_REACH = 10.0  # posterior standard deviations that a grid should cover
_NODES_PER_LOGIT = 1.3  # the error falls like exp(-2π² × this)
_MOST_ROUNDS = 20


def _moments(
    answers: Answers, bank: ItemBank, values: Floats, latent: Floats, grid: Grid
) -> Floats:
    """(5, persons): mean and variance on the grid's scale, two ripples, and the edge share."""
    probabilities = bank.curves(values, grid.nodes(latent)).probabilities
    prior = grid.weights(latent)[0][0]
    centre = (grid.low + grid.high) / 2
    points, number = grid.points - centre, np.arange(grid.points.size)
    signs = 1.0 - 2 * (number % 2)
    edges = (number == 0) | (number == grid.n - 1)
    functions = np.array([points, points**2, signs, signs * points, edges])

    def means_of(block: Block) -> Floats:
        posteriors = Posteriors(block, prior.size)
        posteriors.update(probabilities, prior)
        return posteriors.means(functions)

    blocks = encode(answers, bank.n_categories, np.ones(answers.n_persons))
    moments = np.concatenate(run_blocks(means_of, blocks)).T.copy()
    moments[1] = np.maximum(moments[1] - moments[0] ** 2, 0)
    moments[3] -= moments[0] * moments[2]
    moments[0] += centre
    return moments


def _next_grid(grid: Grid, means: Floats, sds: Floats, at_edge: bool, ripples: bool) -> Grid:
    reach = _REACH * np.maximum(sds, grid.spacing)
    low, high = float((means - reach).min()), float((means + reach).max())
    if at_edge:
        margin = (grid.high - grid.low) / 2
        low, high = min(low, grid.low - margin), max(high, grid.high + margin)
    n = math.ceil((high - low) / grid.spacing) * (2 if ripples else 1) + 1
    return replace(grid, n=min(n, MOST_NODES), low=low, high=high)


def _first_grid(bank: ItemBank, values: Floats, latent: Floats) -> Grid:
    """A steep item cuts a posterior off sharply, however wide it is, so it sets a spacing too."""
    steepness = latent[0, 1] * bank.steepness(values, _FIRST_GRID.nodes(latent)[:, ::8])
    needed = math.ceil((_FIRST_GRID.high - _FIRST_GRID.low) * steepness * _NODES_PER_LOGIT) + 1
    return replace(_FIRST_GRID, n=min(max(_FIRST_GRID.n, needed), MOST_NODES))


def eap_scores(
    answers: Answers, bank: ItemBank, values: Floats, latent: Floats, grid: Grid | None
) -> Floats:
    """(persons, 2) scores and standard errors, for a (1, 2) latent mean and standard deviation.

    Without a `grid`, persons whom the first one does not suit are scored again on better ones.
    """
    if grid is not None:
        means, variances = _moments(answers, bank, values, latent, grid)[:2]
        return np.column_stack([means, np.sqrt(variances)])
    scores, grid = np.empty((answers.n_persons, 2)), _first_grid(bank, values, latent)
    persons = np.arange(answers.n_persons)
    for _ in range(_MOST_ROUNDS):
        means, variances, ripple, slant, edge = _moments(answers, bank, values, latent, grid)
        sds = np.sqrt(variances)
        scores[persons, 0], scores[persons, 1] = means, sds
        ripples = np.abs(ripple) * sds + np.abs(slant) >= _LARGEST_RIPPLE * sds
        at_edge = edge > _LARGEST_EDGE_SHARE
        again = np.flatnonzero(ripples | at_edge)
        if not again.size:
            scores *= latent[0, 1]
            scores[:, 0] += latent[0, 0]
            return scores
        grid = _next_grid(grid, means[again], sds[again], bool(at_edge.any()), bool(ripples.any()))
        persons, answers = persons[again], answers.of_persons(again)
    raise ModelError(
        f"The posteriors of {persons.size:,} persons are too sharp for {MOST_NODES} nodes. "
        "Score them in smaller batches, or choose a grid with quadpts= and theta_lim=."
    )
