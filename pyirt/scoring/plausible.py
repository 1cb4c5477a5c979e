"""Plausible values: draws from each person's posterior (Mislevy, 1991)."""

import math

import numpy as np

from pyirt.mml.estep import Posteriors
from pyirt.mml.grid import MOST_NODES, SMOOTH_SPACING, Grid
from pyirt.numerics.arrays import Floats
from pyirt.scoring.eap import eap_scores, over_posteriors, smooth_spacing
from pyirt.scoring.task import Task

_REACH = 9.0  # prior standard deviations, beyond which a posterior has nothing


def plausible_values(task: Task, uniforms: Floats) -> Floats:
    """The posterior quantiles at (persons, draws) `uniforms`."""
    if task.histogram:
        grid = task.histogram.grid
    else:
        mean, sd = task.latent[0]
        centres = (eap_scores(task, None)[:, 0] - mean) / sd
        low, high = float(centres.min()) - _REACH, float(centres.max()) + _REACH
        n = math.ceil((high - low) / min(smooth_spacing(task), SMOOTH_SPACING)) + 1
        grid = Grid(min(n, MOST_NODES), low, high)

    def draw(posteriors: Posteriors) -> Floats:
        return posteriors.quantiles(uniforms[posteriors.block.persons])

    places = over_posteriors(task, grid, not task.histogram, draw)
    nodes = grid.nodes(task.latent)[0]
    return np.asarray(nodes[0] + (nodes[1] - nodes[0]) * places)
