"""A group's distribution of ability, as nodes and weights."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyirt.mml.grid import MOST_NODES, Grid
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints

_PERSONS_AT_ONCE = 2048


class Population(NamedTuple):
    """`theta` is (nodes,), or (nodes, factors). Weightless nodes pad it to whole vectors."""

    theta: Floats
    weights: Floats  # sum to 1


def mean_and_sd(table: ParameterTable, group: int) -> Floats:
    """(1, 2). In a regression, the sample's mean ability and the residual standard deviation."""
    latent: Floats = table.value[table.latent_rows[group, None]] ** np.array([1, 0.5])
    if table.regression:
        latent[0, 0] += table.regression.means @ table.value[table.beta_rows]
    return latent


def shifts_of(table: ParameterTable, covariates: Floats) -> Floats:
    """How far above the sample's mean each person is predicted to be, in residual SDs."""
    assert table.regression
    offsets = (covariates - table.regression.means) @ table.value[table.beta_rows]
    return np.asarray(offsets / mean_and_sd(table, 0)[0, 1])


def covering(grid: Grid, shifts: Floats) -> Grid:
    """A standardised grid that reaches as far around each shifted mean as it did around 0."""
    if not grid.standardised:
        return grid
    low, high = grid.low + float(shifts.min()), grid.high + float(shifts.max())
    n = math.ceil((high - low) / grid.spacing) + 1
    return replace(grid, n=min(n, MOST_NODES), low=low, high=high)


def draw_abilities(table: ParameterTable, group_of: Ints, random: "np.random.Generator") -> Floats:
    if table.n_factors > 1:
        theta = random.standard_normal((group_of.size, table.n_factors))
        for group, (means, rows) in enumerate(zip(table.mean_rows, table.cov_rows, strict=True)):
            root = np.linalg.cholesky(table.value[rows])
            theta[group_of == group] = table.value[means] + theta[group_of == group] @ root.T
        return theta
    if table.histogram:
        return random.choice(table.histogram.grid.points, group_of.size, p=table.histogram.weights)
    z = random.standard_normal(group_of.size)
    if regression := table.regression:
        shares = regression.weights / regression.weights.sum()
        z += random.choice(shifts_of(table, regression.matrix), z.size, p=shares)
    means, sds = np.vstack([mean_and_sd(table, group) for group in range(len(table.groups))]).T
    return np.asarray(means[group_of] + sds[group_of] * z)


def population(table: ParameterTable, group: int, grid: Grid) -> Population:
    """A histogram has its own grid, and a regression gives the mixture over its sample."""
    if table.histogram:
        return Population(table.histogram.grid.points, table.histogram.weights)
    latent = mean_and_sd(table, group)
    if not table.regression:
        return Population(grid.nodes(latent)[0], grid.weights(latent)[0][0])
    shifts, weights = shifts_of(table, table.regression.matrix), table.regression.weights
    grid = covering(grid, shifts)
    z, mixture = grid.deviates(latent)[0, : grid.n], np.zeros(grid.points.size)
    for start in range(0, shifts.size, _PERSONS_AT_ONCE):
        persons = slice(start, start + _PERSONS_AT_ONCE)
        squares = (z - shifts[persons, None]) ** 2
        densities = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
        mixture[: grid.n] += weights[persons] / densities.sum(axis=1) @ densities
    return Population(grid.nodes(latent)[0], mixture / mixture.sum())
