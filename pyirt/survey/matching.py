"""Chained equations with predictive mean matching (van Buuren, 2018, sections 3.4 and 4.5)."""

from typing import TYPE_CHECKING

import numpy as np

from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from numpy.random import Generator

_DONORS = 5
_RIDGE = 1e-6  # of each variable's own sum of squares


def _donors(observed: Floats, wanted: Floats, random: "Generator") -> Ints:
    """For each wanted prediction, one of the nearest observed ones. Ties fall at random."""
    shuffled = random.permutation(observed.size)
    order = shuffled[np.argsort(observed[shuffled])]
    ranked, n = observed[order], min(_DONORS, observed.size)
    # The run of n nearest neighbours starts where its two ends lie about evenly around the target.
    first = np.searchsorted((ranked[:-n] + ranked[n:]) / 2, wanted)
    chosen = ranked[first + random.integers(n, size=wanted.size)]
    return np.asarray(
        order[random.integers(*(np.searchsorted(ranked, chosen, s) for s in ("left", "right")))]
    )


class Chain:
    """`table` is (variables, persons), with NaN where a value is to be imputed.

    With clusters, each variable's mean over the person's cluster mates is a predictor too.
    """

    def __init__(self, table: Floats, cluster_of: Ints | None, random: "Generator") -> None:
        self._cluster_of, self._random = cluster_of, random
        self.table, self._is_missing = table.copy(), np.isnan(table)
        for values, is_missing in zip(self.table, self._is_missing, strict=True):
            values[is_missing] = random.choice(values[~is_missing], np.count_nonzero(is_missing))
        self._centres, self._units = self.table.mean(axis=1), self.table.std(axis=1)
        self._units[self._units == 0] = 1.0
        self._width = 1 if cluster_of is None else 2
        self._mates = (
            None if cluster_of is None else np.maximum(np.bincount(cluster_of) - 1, 1)[cluster_of]
        )
        rows = [self._predictors(variable) for variable in range(len(table))]
        self._design = np.vstack([*rows, np.ones(table.shape[1])])
        self._products = self._design @ self._design.T

    def _predictors(self, variable: int) -> Floats:
        values = (self.table[variable] - self._centres[variable]) / self._units[variable]
        if self._cluster_of is None:
            return np.asarray(values[None])
        others = np.bincount(self._cluster_of, values)[self._cluster_of] - values
        return np.array([values, others / self._mates])

    def _redraw(self, variable: int) -> None:
        random, is_missing, own = self._random, self._is_missing[variable], self._width * variable
        unknown = self._design[:, is_missing]
        products, n = self._products - unknown @ unknown.T, is_missing.size - unknown.shape[1]
        others = np.delete(np.arange(len(products)), own)
        normal = products[others[:, None], others] + _RIDGE * n * np.eye(others.size)
        root = np.linalg.inv(np.linalg.cholesky(normal))
        explained = root @ products[others, own]
        left = max(products[own, own] - explained @ explained, 0.0)
        sd = np.sqrt(left / random.chisquare(max(n - others.size, 1)))
        fitted, drawn = np.zeros((2, len(products)))
        fitted[others] = explained @ root
        drawn[others] = (explained + sd * random.standard_normal(others.size)) @ root
        donors = _donors((fitted @ self._design)[~is_missing], drawn @ unknown, random)
        self.table[variable, is_missing] = self.table[variable, ~is_missing][donors]

        rows = slice(own, own + self._width)
        self._design[rows] = self._predictors(variable)
        self._products[rows] = self._design[rows] @ self._design.T
        self._products[:, rows] = self._products[rows].T

    def sweep(self) -> None:
        for variable in np.flatnonzero(self._is_missing.any(axis=1)):
            self._redraw(int(variable))
