"""The free parameters of a table as the vector `x` that the optimiser moves.

`x` holds a latent standard deviation where the table holds a variance, and a regression
coefficient per standard deviation of its covariate.
"""

import numpy as np

from pyirt.mml.priors import Priors
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints

# A slope or standard deviation this large is a step function on its way to infinity.
RUNAWAY = 25.0


class FreeParameters:
    def __init__(self, table: ParameterTable, prior_weight: float = 1.0) -> None:
        self.table = table
        free_rows = np.flatnonzero(table.free)
        self.rows: Ints = free_rows  # the first row of each parameter
        # For each row its place in x, or -1. The extra last entry serves the padding row -1.
        self.place_of_row = np.full(table.value.size + 1, -1)
        self.place_of_row[free_rows] = np.arange(free_rows.size)
        if table.tie.any():
            ties, firsts, inverse = np.unique(table.tie, return_index=True, return_inverse=True)
            leaders = np.where(ties[inverse] > 0, firsts[inverse], np.arange(inverse.size))
            self.rows, self.place_of_row[free_rows] = np.unique(
                leaders[free_rows], return_inverse=True
            )
        self.n = self.rows.size
        self.item_places = self.place_of_row[table.item_rows]
        self.latent_places = self.place_of_row[table.latent_rows]
        self.beta_places = self.place_of_row[table.beta_rows]
        self.has_latent = bool(table.free[table.latent_rows].any() or table.regression)

        working = np.zeros((3, table.value.size + 1))
        working[:, :-1] = table.value, table.lower, table.upper
        variances = table.variance_rows
        working[:, variances] = np.sqrt(working[:, variances])
        if table.regression:
            working[:, table.beta_rows] *= table.regression.scales
        self._fixed = working[0]
        self._free_rows, self._free_places = free_rows, self.place_of_row[free_rows]

        self.limits = np.full(table.value.size, np.inf)
        slopes = table.slope_rows
        self.limits[slopes] = RUNAWAY
        # Fixed slopes set the unit, which may be that of a reporting scale.
        unit = (
            np.abs(table.value[slopes[~table.free[slopes]]]).max(initial=0)
            if self.has_latent
            else 0
        )
        self.limits[variances] = RUNAWAY / min(unit or 1.0, 1.0)
        self.limits = self.limits[self.rows]
        reach = np.maximum(self.limits, np.abs(self._fixed[self.rows]))  # a given value stands
        self.bounds = np.array([-reach, reach])
        np.maximum.at(self.bounds[0], self._free_places, working[1, free_rows])
        np.minimum.at(self.bounds[1], self._free_places, working[2, free_rows])
        self.priors = Priors(table, self.place_of_row, self.bounds, prior_weight)
        self.start = np.minimum(np.maximum(self._fixed[self.rows], self.bounds[0]), self.bounds[1])

    @property
    def has_run_away(self) -> bool:
        return bool((np.abs(self.start) >= self.limits).any())

    def expand(self, x: Floats) -> Floats:
        """A value for each row, and a last 0 for the padding row."""
        values: Floats = self._fixed.copy()
        values[self._free_rows] = x[self._free_places]
        return values

    def table_at(self, x: Floats) -> ParameterTable:
        values = self.expand(x)[:-1]
        values[self.table.variance_rows] **= 2
        if self.table.regression:
            values[self.table.beta_rows] /= self.table.regression.scales
        return self.table.with_values(np.where(self.table.free, values, self.table.value))

    def collect(self, places: Ints, amounts: Floats) -> Floats:
        """Sum `amounts` into their places in x, dropping those of fixed parameters."""
        sums = np.bincount(places.ravel() + 1, amounts.ravel(), self.n + 1)
        return sums[1:].astype(float, copy=False)
