"""The items of one group on several factors, and nodes that integrate their joint curves."""

import numpy as np

from pyirt.diagnostics.curves import GroupItems
from pyirt.errors import ModelError
from pyirt.mml.grid import Grid
from pyirt.mml.multi.group import GroupModel
from pyirt.mml.multi.nodes import Lattice, Nodes, Tiers, product_grid
from pyirt.mml.multi.points import normal_points
from pyirt.mml.population import Population
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints

_LEVEL = 12.0
_MOST_NODES = 16_384  # of a lattice; beyond, there are as many quasi-random ones
_MOST_CELLS_ON_A_GRID = 200_000_000


def _population(nodes: Nodes, z: Floats) -> Population:
    return Population(nodes.points.T, nodes.prior(z)[0][0])


class FactorItems(GroupItems):
    """`theta` is (nodes, factors)."""

    def __init__(self, table: ParameterTable, group: int) -> None:
        super().__init__(table, group)
        self._model = model = GroupModel.of(table, group)
        self._use(model.design.bank, model.unit_values)
        self._no_tiers = Tiers(np.arange(table.n_factors), *np.empty((2, 0), np.int64))

    def _sums(self, theta: Floats, items: Ints) -> Floats:
        return np.asarray(np.einsum("jd,qd->jq", self._model.slopes[items], theta))

    def _sums_of_answers(self, theta: Floats, items: Ints) -> Floats:
        return np.asarray(np.einsum("ad,ad->a", self._model.slopes[items], theta))

    def rule(self, n_answers: int) -> Population:
        """Nodes of z."""
        model, n_factors = self._model, self.table.n_factors
        precision = model.sharpest(n_answers / self.sizes.size)
        precision += (model.peaks * model.spreads**2).max() * np.eye(n_factors)
        lattice = Lattice(self._no_tiers, precision, model.loadings, _LEVEL)
        if lattice.size <= _MOST_NODES:
            return _population(nodes := lattice.nodes(), nodes.points)
        z = normal_points(1, _MOST_NODES, n_factors, seed=0)[0]
        exact = np.linalg.solve(np.linalg.cholesky(z @ z.T / _MOST_NODES), z)  # in its covariance
        return Population(exact.T, np.full(_MOST_NODES, 1 / _MOST_NODES))

    def ability(self, rule: Grid | Population) -> Population:
        model = self._model
        if isinstance(rule, Population):
            return rule._replace(theta=model.means + rule.theta @ model.root.T)
        if rule.n**model.means.size * model.values.size * self.sizes.max() > _MOST_CELLS_ON_A_GRID:
            raise ModelError(
                f"mirt's grid for {model.means.size} factors is too large here. Fit without compat."
            )
        nodes = product_grid(self._no_tiers, rule)
        z: Floats = np.linalg.inv(model.root) @ (nodes.points - model.means[:, None])
        return _population(nodes, z)
