"""Chained equations with predictive mean matching (van Buuren, 2018, chapters 3, 4 and 7)."""

from typing import TYPE_CHECKING

import numpy as np

from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from numpy.random import Generator

_DONORS = 5
_RIDGE = 0.01  # in rows of standardised data


def _donors(observed: Floats, wanted: Floats, random: "Generator") -> Ints:
    """For each wanted prediction, one of the nearest observed ones. Ties fall at random."""
    order = np.argsort(observed, kind="stable")
    ranked, n = observed[order], min(_DONORS, observed.size)
    # The run of n nearest neighbours starts where its two ends lie about evenly around the target.
    first = np.searchsorted((ranked[:-n] + ranked[n:]) / 2, wanted)
    chosen = ranked[first + random.integers(n, size=wanted.size)]
    ends = (np.searchsorted(ranked, chosen, side) for side in ("left", "right"))
    return np.asarray(order[random.integers(*ends)])


def _regression(products: Floats, own: slice, n: int, random: "Generator") -> Floats:
    """The estimated and the drawn coefficients of the first row in `own` on those outside it."""
    others = np.r_[: own.start, own.stop : len(products)]
    normal = products[others[:, None], others] + _RIDGE * np.eye(others.size)
    root = np.linalg.inv(np.linalg.cholesky(normal))
    explained = root @ products[others, own.start]
    left = max(products[own.start, own.start] - explained @ explained, 0.0)
    sd = np.sqrt(left / random.chisquare(max(n - others.size, 2)))
    coefficients = np.zeros((2, len(products)))
    coefficients[:, others] = [
        explained,
        explained + sd * random.standard_normal(others.size),
    ] @ root
    return coefficients


def _intercepts(
    residuals: Floats, cluster_of: Ints, size: int, random: "Generator"
) -> tuple[Floats, Floats]:
    """Random intercepts: each donor's as its mates predict it, and a draw for each cluster."""
    counts, sums = (np.bincount(cluster_of, each, size) for each in (None, residuals))
    n, n_seen = residuals.size, int(np.count_nonzero(counts))
    explained = float(sums @ (sums / counts.clip(1)))
    within = max(float(residuals @ residuals) - explained, 0.0) / max(n - n_seen, 1)
    between = (explained - n_seen * within) / n
    if n == n_seen or between <= 0:
        return np.zeros(n), np.zeros(size)
    prior = within / between + 1e-9
    of_mates = (sums[cluster_of] - residuals) / (counts[cluster_of] - 1 + prior)
    sds = np.sqrt(between * prior / (counts + prior))
    return of_mates, sums / (counts + prior) + sds * random.standard_normal(size)


class Chain:
    """`table` is (variables, persons), with NaN where a value is to be imputed.

    With clusters, the other variables' cluster means are predictors too, and each regression has
    random intercepts. A variable that is constant within clusters is imputed once for each.
    """

    def __init__(self, table: Floats, cluster_of: Ints | None, random: "Generator") -> None:
        self.table, self._random, self._cluster_of = table.copy(), random, None
        self._by_cluster: dict[int, Floats] = {}
        if cluster_of is not None:
            _, self._cluster_of, self._sizes = np.unique(
                cluster_of, return_inverse=True, return_counts=True
            )
            self._find_cluster_variables(self._cluster_of)
        self._is_missing: Bools = np.isnan(self.table)
        self._centres, self._units = np.nanmean(table, axis=1), np.nanstd(table, axis=1)
        self._units[self._units == 0] = 1.0
        # A variable predicts once it is complete. So the first sweep is a draw from the whole
        # model where the same persons lack everything, which the others are slow to reach.
        counts = self._is_missing.sum(axis=1)
        self._order = [
            int(variable) for variable in np.argsort(counts, kind="stable") if counts[variable]
        ]
        rows = [self._predictors(variable) * (not count) for variable, count in enumerate(counts)]
        self._width = len(rows[0])
        self._design = np.vstack([*rows, np.ones(table.shape[1])])
        self._products = self._design @ self._design.T
        self._waiting = set(self._order)

    def _find_cluster_variables(self, cluster_of: Ints) -> None:
        for variable, values in enumerate(self.table):
            is_known, by_cluster = ~np.isnan(values), np.full(self._sizes.size, np.nan)
            by_cluster[cluster_of[is_known]] = values[is_known]
            has_mates = is_known.sum() >= 2 * np.count_nonzero(~np.isnan(by_cluster))
            if has_mates and (by_cluster[cluster_of] == values)[is_known].all():
                self._by_cluster[variable], values[:] = by_cluster, by_cluster[cluster_of]

    def _predictors(self, variable: int) -> Floats:
        values = np.nan_to_num(
            (self.table[variable] - self._centres[variable]) / self._units[variable]
        )
        if self._cluster_of is None:
            return np.asarray(values[None])
        means = np.bincount(self._cluster_of, values) / self._sizes
        return np.array([values, means[self._cluster_of]])

    def _update(self, variable: int, own: slice) -> None:
        self._design[own] = self._predictors(variable)
        self._products[own] = self._design[own] @ self._design.T
        self._products[:, own] = self._products[own].T

    def _drawn_for_persons(self, variable: int, own: slice) -> Floats:
        is_missing, random = self._is_missing[variable], self._random
        unknown = self._design[:, is_missing]
        products, n = self._products - unknown @ unknown.T, is_missing.size - unknown.shape[1]
        fitted, drawn = _regression(products, own, n, random)
        observed, wanted = (fitted @ self._design)[~is_missing], drawn @ unknown
        if self._cluster_of is not None:
            residuals = self._design[own.start, ~is_missing] - observed
            of_mates, intercepts = _intercepts(
                residuals, self._cluster_of[~is_missing], self._sizes.size, random
            )
            observed, wanted = (
                observed + of_mates,
                wanted + intercepts[self._cluster_of[is_missing]],
            )
        return np.asarray(self.table[variable, ~is_missing][_donors(observed, wanted, random)])

    def _drawn_for_clusters(self, variable: int, cluster_of: Ints) -> Floats:
        values, member = self._by_cluster[variable].copy(), np.empty(self._sizes.size, np.int64)
        member[cluster_of] = np.arange(cluster_of.size)
        means, is_missing = (
            self._design[np.r_[1 : len(self._design) : 2, -1]][:, member],
            np.isnan(values),
        )
        known = means[:, ~is_missing]
        fitted, drawn = _regression(
            known @ known.T, slice(variable, variable + 1), known.shape[1], self._random
        )
        values[is_missing] = values[~is_missing][
            _donors(fitted @ known, drawn @ means[:, is_missing], self._random)
        ]
        return np.asarray(values[cluster_of[self._is_missing[variable]]])

    def sweep(self) -> None:
        for variable in self._order:
            own = slice(self._width * variable, self._width * (variable + 1))
            if variable in self._waiting:
                self._waiting.remove(variable)
                self._update(variable, own)
            if self._cluster_of is not None and variable in self._by_cluster:
                drawn = self._drawn_for_clusters(variable, self._cluster_of)
            else:
                drawn = self._drawn_for_persons(variable, own)
            self.table[variable, self._is_missing[variable]] = drawn
            self._update(variable, own)
