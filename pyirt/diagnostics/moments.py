"""Tests of the first and second moments: M2 (Maydeu-Olivares & Joe, 2006), M2* and C2.

The residual moments are whitened by their covariance under the model. The statistic is the squared
length of the part that no change of the free parameters could remove. With missing answers each
moment comes from those who answered its items, and two covary through the persons that they share.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyirt.data.booklets import booklets
from pyirt.data.pairs import pair_sums
from pyirt.diagnostics import chi_square
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.curves import group_items
from pyirt.diagnostics.pairs import implied_correlations
from pyirt.errors import ModelError
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.population import Population
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import triangular_factor, whiten

MOST_MOMENTS = 8000  # in one group
FEWEST_PER_PAIR = 20  # with missing answers; the mean of fewer is far from normal
_MOST_WORK = 2e12
_BOOKLETS_PER_BLOCK = 2048
_STEP, _STEP_BY_EIGENVALUE = 1e-5, 0.1
_DEPENDENT = 1e-12
_FEWER_ITEMS = "Fit a subset of the items, or use itemfit() and residuals()."


class System(NamedTuple):
    """Whitened derivatives by the parameters at `places`, then the residuals; triangular."""

    matrix: Floats
    places: Ints
    n_moments: int


class Moments:
    """A cohort's moments. Each is the mean of a product of two features.

    A feature gives points to the categories of one item: first each item's score, then for C2 an
    indicator of each category but 0. The last is the constant 1, of the item `n_items`.
    """

    def __init__(self, cohort: Cohort, sizes: Ints, kind: str) -> None:
        answers, n_items, points = cohort.answers, sizes.size, np.arange(sizes.max())
        self.tally = answers.tally(points.size, cohort.weights)
        totals = self.tally.sum(axis=1)
        seen = np.flatnonzero(totals)
        if (most := seen.size * (seen.size + 1) // 2) > MOST_MOMENTS or n_items > MOST_MOMENTS // 4:
            raise ModelError(
                f"{kind} of {n_items:,} items has {most:,} moments or more, and the limit is "
                f"{MOST_MOMENTS:,}, or {math.isqrt(2 * MOST_MOMENTS) - 1} items. {_FEWER_ITEMS}"
            )
        owners, categories = np.nonzero((points > 0) & (points < sizes[:, None]) & (kind == "C2"))
        self.owners = np.concatenate([np.arange(n_items), owners, [n_items]])
        self.points = np.vstack([np.tile(points, (n_items, 1)), points == categories[:, None]])
        singles = n_items + np.flatnonzero(totals[owners]) if kind == "C2" else seen

        sums = pair_sums(answers, answers.codes.astype(float), cohort.weights)
        enough = sums.sizes >= (0 if cohort.is_complete else FEWEST_PER_PAIR)
        self.pairs = np.nonzero(np.tril(enough, -1))
        self.correlations = sums.correlations[self.pairs]
        self.first = np.append(singles, self.pairs[0])
        self.second = np.append(np.full(singles.size, len(self.points)), self.pairs[1])
        single_sums = (self.tally[self.owners[singles]] * self.points[singles]).sum(axis=1)
        self.sizes = np.append(totals[self.owners[singles]], sums.sizes[self.pairs])
        self.observed = np.append(single_sums, sums.products[self.pairs]) / self.sizes
        self.overlap = self._overlap(cohort)

    def _overlap(self, cohort: Cohort) -> Floats:
        """What turns the covariance of one person's moments into that of their means."""
        if cohort.is_complete:
            return np.asarray(1 / self.sizes[0])
        order, edges = booklets(cohort.answers)
        if edges.size * self.sizes.size**2 > _MOST_WORK:
            raise ModelError(
                f"{self.sizes.size:,} moments in {edges.size - 1:,} sets of answered items are too "
                f"many. {_FEWER_ITEMS}"
            )
        roots = np.sqrt(np.add.reduceat(cohort.weights[order], edges[:-1]))
        shared = np.zeros((self.sizes.size,) * 2)
        for start in range(0, roots.size, _BOOKLETS_PER_BLOCK):
            block = slice(start, start + _BOOKLETS_PER_BLOCK)
            answers = cohort.answers.of_persons(order[edges[:-1]][block])
            given = np.ones((answers.n_items + 1, answers.n_persons), bool)
            given[:-1] = ~np.isnan(answers.to_matrix().T)
            has = (given[self.owners[self.first]] & given[self.owners[self.second]]) * roots[block]
            shared += has @ has.T
        shared /= self.sizes
        shared /= self.sizes[:, None]
        return shared

    def _feature_means(self, probabilities: Floats) -> Floats:
        means = np.einsum("fk,fkq->fq", self.points, probabilities[self.owners[:-1]])
        return np.vstack([means, np.ones(probabilities.shape[2])])

    def implied(self, probabilities: Floats, prior: Floats) -> Floats:
        means = self._feature_means(probabilities)
        scores, n_singles = means[: len(probabilities)], self.first.size - self.pairs[0].size
        pairs = ((scores * prior) @ scores.T)[self.pairs]
        return np.append((means @ prior)[self.first[:n_singles]], pairs)

    def system(
        self,
        probabilities: Floats,
        prior: Floats,
        scores: Floats,
        places: Ints,
        latent: dict[int, Floats],
    ) -> System:
        """`scores` and `places` are those of the items' parameters, and `latent` holds the
        derivatives of the moments by any others.
        """
        means, implied = self._feature_means(probabilities), self.implied(probabilities, prior)
        between = (means[self.first] * means[self.second] - implied[:, None]) * np.sqrt(prior)
        covariance = between @ between.T
        centred = self.points[:, :, None] - means[:-1, None]
        variances = np.zeros(means.shape)
        variances[:-1] = (centred**2 * probabilities[self.owners[:-1]]).sum(axis=1)
        diagonal = np.diag_indices(implied.size)
        covariance[diagonal] += (variances[self.first] * variances[self.second]) @ prior

        free = np.unique(np.append(places[places >= 0], list(latent))).astype(np.int64)
        columns = np.zeros((free.size + 1, implied.size))
        own, partner = np.append(self.first, self.second), np.append(self.second, self.first)
        for item, mass in enumerate(probabilities * prior):
            involved = np.flatnonzero(self.owners[own] == item)
            rows = involved % implied.size
            within = (centred[own[involved]] * means[partner[involved], None]).reshape(
                -1, mass.size
            )
            weighted = within * mass.ravel()
            covariance[rows[:, None], rows] += weighted @ within.T
            for place, score in zip(places[item], scores[item], strict=True):
                if place >= 0:
                    columns[np.searchsorted(free, place), rows] += weighted @ score.ravel()
        for place, derivative in latent.items():
            columns[np.searchsorted(free, place)] += derivative
        columns[-1] = self.observed - implied
        acts = np.append(columns[:-1].any(axis=1), True)

        covariance *= self.overlap
        try:
            whitened = whiten(covariance, columns[acts].T)
        except np.linalg.LinAlgError:
            return System(np.full((1, acts.sum()), np.nan), free[acts[:-1]], implied.size)
        return System(triangular_factor(whitened), free[acts[:-1]], implied.size)

    def independence(self) -> tuple[float, int]:
        """The statistic and df of the model in which the items are unrelated."""
        shares = self.tally / np.maximum(self.tally.sum(axis=1, keepdims=True), 1e-300)
        # Tilting an item's shares along each of its single moments is all that these can tell.
        singles = self.first[self.second == len(self.points)]
        owners = self.owners[singles]
        ranks = np.arange(singles.size) - np.searchsorted(owners, owners)
        places = np.full((len(shares), ranks.max() + 1), -1)
        scores = np.zeros((*places.shape, shares.shape[1], 1))
        places[owners, ranks] = np.arange(singles.size)
        scores[owners, ranks, :, 0] = self.points[singles]
        return _test([self.system(shares[..., None], np.ones(1), scores, places, {})])


def _test(systems: Sequence[System]) -> tuple[float, int]:
    places = np.unique(np.concatenate([system.places for system in systems]))
    df = sum(system.n_moments for system in systems) - places.size
    blocks = [np.zeros((len(system.matrix), places.size + 1)) for system in systems]
    for block, system in zip(blocks, systems, strict=True):
        block[:, np.append(np.searchsorted(places, system.places), -1)] = system.matrix
    stacked = np.vstack(blocks)
    if df <= 0 or np.isnan(stacked).any():
        return np.nan, df
    root = stacked if len(blocks) == 1 else triangular_factor(stacked)
    lengths = np.linalg.norm(root[:, :-1], axis=0)
    if (np.abs(root.diagonal()[:-1]) > _DEPENDENT * lengths).all():
        return float(root[-1, -1] ** 2), df
    # Parameters that these moments cannot tell apart, as when ability does not vary, count once.
    solution, _, rank, _ = np.linalg.lstsq(root[:, :-1] / lengths, root[:, -1], _DEPENDENT)
    left = root[:, -1] - root[:, :-1] / lengths @ solution
    return float(left @ left), df + places.size - int(rank)


def _latent_derivatives(
    free: FreeParameters, group: int, grid: Grid | Population, moments: Moments
) -> dict[int, Floats]:
    """By central differences, which need nothing but the distribution's nodes and weights."""
    others = np.delete(free.latent_places, group, axis=0)
    # The moments do not see covariates, so they are not what determines a regression.
    elsewhere = np.append(np.setdiff1d(others, free.latent_places[group]), free.beta_places)
    derivatives, table = {}, free.table
    size = _STEP  # which must leave the covariances possible
    if table.n_factors > 1:
        size = min(
            size, _STEP_BY_EIGENVALUE * np.linalg.eigvalsh(table.value[table.cov_rows]).min()
        )
    for place in np.setdiff1d(np.arange(free.n), np.append(free.item_places, elsewhere)).tolist():
        sides = []
        for step in (size, -size):
            items = group_items(
                free.table_at(free.start + step * (np.arange(free.n) == place)), group
            )
            theta, prior = items.ability(grid)
            sides.append(
                moments.implied(items.probabilities(theta, np.arange(items.sizes.size)), prior)
            )
        derivatives[place] = (sides[0] - sides[1]) / (2 * size)
    return derivatives


def m2(
    table: ParameterTable,
    cohorts: Sequence[Cohort],
    grids: Sequence[Grid | Population],
    kind: str,
    level: float,
    compat: bool,
) -> dict[str, Floats]:
    """Under `compat` the latent parameters cost their df but remove nothing, as in mirt."""
    free, systems, nulls, srmsr = FreeParameters(table), [], [], []
    for cohort, grid in zip(cohorts, grids, strict=True):
        items = group_items(table, cohort.group)
        moments = Moments(cohort, items.sizes, kind)
        theta, prior = items.ability(grid)
        probabilities, scores = items.curves(theta)
        latent = {} if compat else _latent_derivatives(free, cohort.group, grid, moments)
        places = free.place_of_row[items.rows]
        systems.append(moments.system(probabilities, prior, scores[:, 1:], places, latent))
        nulls.append(moments.independence())
        gaps = moments.correlations - implied_correlations(probabilities, prior)[moments.pairs]
        gaps = gaps[~np.isnan(gaps)]
        srmsr.append(np.sqrt(np.mean(gaps**2)) if gaps.size else np.nan)
    statistic, df = _test(systems)
    if compat:
        df -= free.n - np.unique(free.item_places[free.item_places >= 0]).size
    if df <= 0:
        n_moments = sum(system.n_moments for system in systems)
        can_use_c2 = kind != "C2" and table.bank.n_categories > 2
        raise ModelError(
            f"{kind} has no degrees of freedom: {n_moments} moments for {n_moments - df} "
            f"parameters. Use {'type=' + repr('C2') if can_use_c2 else 'more items'}."
        )
    if np.isnan(statistic):
        raise ModelError(
            f"The model makes some moments all but certain, so {kind} does not exist. Leave out "
            "the items with extreme parameters."
        )
    n, (null, null_df) = sum(cohort.weights.sum() for cohort in cohorts), np.sum(nulls, axis=0)
    null = null if null > null_df else np.nan  # nothing to improve on
    # As in mirt, the interval divides by N, and the RMSEA itself by N - 1.
    columns = {
        "M2": statistic,
        "df": df,
        "p": chi_square.p_value(statistic, df),
        "RMSEA": chi_square.rmsea(statistic - df, df, n),
        "interval": chi_square.rmsea(
            chi_square.noncentrality_interval(statistic, df, level), df, n + 1
        ),
        "SRMSR": srmsr,
        "TLI": (null / null_df - statistic / df) / (null / null_df - 1),
        "CFI": np.clip(1 - (statistic - df) / (null - null_df), 0, 1),
    }
    return {name: np.atleast_1d(np.asarray(value, float)) for name, value in columns.items()}
