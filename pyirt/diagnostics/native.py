"""The diagnostics of the native backend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyirt.diagnostics import chi_square, mean_squares, moments, pairs, sum_scores
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.curves import PILOT_GRID, GroupItems, group_items, variance_of
from pyirt.diagnostics.protocol import Columns
from pyirt.items.family import PROBIT_SCALE, named
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid, mirts_grid
from pyirt.mml.population import Population
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints


class NativeDiagnostics:
    """See `Diagnostics`."""

    table: ParameterTable
    compat: bool

    @property
    def follows_mirt(self) -> bool:
        return self.compat

    def _grid(self, items: GroupItems, n_answers: int) -> Grid | Population:
        return mirts_grid(self.table.n_factors) if self.compat else items.rule(n_answers)

    def probtrace(self, theta: Floats, group: int, items: Ints) -> Floats:
        of_group = group_items(self.table, group)
        exists = np.arange(of_group.sizes.max()) < of_group.sizes[items, None]
        return np.transpose(of_group.probabilities(theta, items)[exists])

    def item_curves(self, kind: str, theta: Floats, group: int, items: Ints) -> Floats:
        return group_items(self.table, group).curve(kind, theta, items).T

    def test_curve(self, kind: str, theta: Floats, group: int, items: Ints) -> Floats:
        return group_items(self.table, group).curve(kind, theta, items, summed=True).ravel()

    def marginal_rxx(self, group: int, items: Ints) -> float:
        of_group = group_items(self.table, group)
        grid = of_group.grid(1)
        # The integrand has poles closer to the real line than the curves do.
        grid = replace(grid, n=3 * grid.n)
        ability = of_group.ability(grid)
        (theta, weights), prior_precision = ability, 1 / variance_of(ability)
        if self.compat:  # mirt integrates over N(0, 1), and takes the variance for the precision
            grid = replace(grid, n=int(grid.n * max(prior_precision, 1) ** 0.5))
            theta, weights = grid.points, grid.weights(np.array([[0.0, 1.0]]))[0][0]
            prior_precision = variance_of(ability)
        information = self.test_curve("information", theta, group, items)
        return float(weights @ (information / (information + prior_precision)))

    def _covariance(self, group: int) -> Floats:
        table = self.table
        if table.n_factors == 1:  # which may have a regression or a histogram
            return np.array([[variance_of(group_items(table, group).ability(PILOT_GRID))]])
        return np.asarray(table.value[table.cov_rows[group]])

    def correlations(self, group: int) -> Floats:
        sds = np.sqrt((covariance := self._covariance(group)).diagonal())
        return np.asarray(covariance / np.outer(sds, sds))

    def loadings(self, group: int) -> Columns:
        table = self.table
        slopes = table.known_values[table.slope_rows[table.slots_of(group)]]
        slopes *= np.sqrt(self._covariance(group).diagonal()) / PROBIT_SCALE
        # mirt takes confirmatory factors for uncorrelated here.
        is_naive = self.compat and not table.is_exploratory
        common = (slopes * (slopes if is_naive else slopes @ self.correlations(group))).sum(axis=1)
        loadings = slopes / np.sqrt(1 + common[:, None])
        return named(table.factors, loadings) | {"h2": common / (1 + common)}

    def empirical_rxx(self, scores: Floats, cohort: Cohort, t_as_x: bool) -> float:
        weights, n = cohort.weights, cohort.weights.sum()
        spread = weights @ (scores[:, 0] - weights @ scores[:, 0] / n) ** 2 / (n - 1)
        error = weights @ scores[:, 1] ** 2 / n
        return float(1 - error / (spread if t_as_x else spread + error))

    def _parameters_spent(self, items: GroupItems) -> Floats:
        """For each item, the df that estimation costs its table.

        mirt charges every item in full for each parameter that it shares, and for the group's
        latent ones. That rejects far too often, so by default items split what they share.
        """
        free = FreeParameters(self.table)
        places = free.place_of_row[items.rows]
        if not self.compat:
            sharers = np.bincount(free.item_places.ravel() + 1)
            return np.asarray(((places >= 0) / sharers[places + 1]).sum(axis=1))
        others = np.delete(free.latent_places, items.group, axis=0)
        taken = np.append(free.item_places, np.setdiff1d(others, free.latent_places[items.group]))
        return np.asarray((places >= 0).sum(axis=1) + np.setdiff1d(np.arange(free.n), taken).size)

    def s_x2(self, cohort: Cohort) -> Columns:
        items, sizes = group_items(self.table, cohort.group), cohort.item_sizes
        ability = items.ability(self._grid(items, int(cohort.answers.counts.max())))
        statistic, df = sum_scores.s_x2(items, ability, cohort)
        df -= self._parameters_spent(items)
        statistic, df = np.where(df > 0, (statistic, df), np.nan)
        return {
            "S_X2": statistic,
            "df.S_X2": df,
            "RMSEA.S_X2": chi_square.rmsea(statistic - df, df, sizes),
            "p.S_X2": chi_square.p_value(statistic, df),
        }

    def item_mean_squares(self, cohort: Cohort, theta: Floats | None) -> Columns:
        items = group_items(self.table, cohort.group)
        if theta is None:
            ability = items.ability(self._grid(items, int(cohort.answers.counts.max())))
            predict = mean_squares.from_other_answers(items, ability)
        else:
            predict = mean_squares.from_scores(items, theta)
        return mean_squares.item_mean_squares(cohort, predict, self.compat)

    def person_fit(self, cohort: Cohort, theta: Floats) -> Columns:
        items = group_items(self.table, cohort.group)
        return mean_squares.person_fit(items, cohort.answers, theta, self.compat)

    def m2(self, cohorts: Sequence[Cohort], kind: str, ci: float) -> Columns:
        grids = [self._grid(group_items(self.table, cohort.group), 2) for cohort in cohorts]
        return moments.m2(self.table, cohorts, grids, kind, ci, self.compat)

    def q3(self, cohort: Cohort, theta: Floats) -> Floats:
        return pairs.q3(
            cohort, mean_squares.from_scores(group_items(self.table, cohort.group), theta)
        )

    def ld(self, cohort: Cohort) -> Floats:
        items = group_items(self.table, cohort.group)
        theta, prior = items.ability(self._grid(items, 2))
        probabilities = items.probabilities(theta, np.arange(items.sizes.size))
        return pairs.ld(cohort, items.sizes, probabilities, prior)
