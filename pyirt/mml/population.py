"""A group's distribution of ability, as nodes and weights."""

from typing import NamedTuple

import numpy as np

from pyirt.mml.grid import Grid
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats


class Population(NamedTuple):
    """Both are (nodes,), padded with weightless nodes to fill whole vectors."""

    theta: Floats
    weights: Floats  # sum to 1


def population(table: ParameterTable, group: int, grid: Grid) -> Population:
    latent = table.value[table.latent_rows[group, None]] ** np.array([1, 0.5])
    return Population(grid.nodes(latent)[0], grid.weights(latent)[0][0])
