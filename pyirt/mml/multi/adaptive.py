"""Integrate each person's likelihood on quasi-random points around their own posterior.

The points stay where they are while the parameters move, so the sum is a smooth likelihood with an
exact gradient. The answers alone decide which points a person gets.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyirt.items.family import TINY
from pyirt.mml.multi.group import GroupModel, Integral, Patterns, Slopes
from pyirt.mml.multi.importance import TERMS, weigh
from pyirt.mml.multi.modes import Normals
from pyirt.mml.multi.points import normal_points
from pyirt.numerics.arrays import Floats, Ints, aligned_empty
from pyirt.numerics.lanes import padded
from pyirt.numerics.threads import run_blocks, split

_MOST_SETS, _MOST_CELLS_OF_SETS = 256, 2**22
_REACH, _REACH_PAST_CENTRES = 7.0, 4.0  # of the cells, in standard deviations
_LOGITS_PER_CELL, _WIDEST_CELL, _MOST_CELLS = 0.25, 0.25, 2048
_POINTS_PER_BLOCK = 400_000
_SMALLEST_SPREAD = 0.5


def _spline() -> Floats:
    """(8 nodes, TERMS): the cubic on the middle cell, of a B-spline that passes through them."""
    basis = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
    unsmoothing = np.array([1, -10, 54, -10, 1]) / 36  # 1 - δ²/6 + δ⁴/36
    return np.column_stack([np.convolve(column, unsmoothing) for column in basis.T])


_SPLINE = _spline()


class _Weighed(NamedTuple):
    logliks: Floats  # (rows,)
    by_cubics: Floats
    by_directions: Floats


class OwnPoints:
    def __init__(
        self,
        patterns: Patterns,
        model: GroupModel,
        near: Normals,
        n_points: int,
        seed: int,
        widening: float,
    ) -> None:
        """The points spread wider than `near`, since a posterior's tails are the prior's."""
        self.patterns, n_factors = patterns, model.means.size
        self.centres, self.size = near.means, n_points
        self._roots = np.linalg.cholesky(near.covariances) * (1 + widening / math.sqrt(n_factors))
        n_sets = min(_MOST_SETS, 2 ** int(math.log2(_MOST_CELLS_OF_SETS / n_points / n_factors)))
        u = normal_points(n_sets, n_points, n_factors, seed)
        log_inverses = (u * u).sum(axis=1, keepdims=True) / 2 - math.log(n_points)
        self._points = aligned_empty(n_sets, n_factors + 2, n_points)
        np.concatenate([u, np.ones(log_inverses.shape), log_inverses], axis=1, out=self._points)

        # Persons with one pattern would share one error, so a common pattern gets several sets.
        self._repeats = np.ceil(patterns.sizes).clip(1, n_sets).astype(np.int64)
        persons = np.arange(self._repeats.size).repeat(self._repeats)
        turns = np.arange(persons.size) - np.searchsorted(persons, persons)
        sets = ((patterns.keys * n_sets).astype(np.int64)[persons] + turns) % n_sets
        self._rows = np.column_stack([persons, sets])
        self._find_sites(model)

    def _find_sites(self, model: GroupModel) -> None:
        """A site for each factor, then one for each item that has several."""
        loads, n_factors = model.design.loads, model.means.size
        self._is_alone = loads.sum(axis=1) > 1
        self._site_of = loads.argmax(axis=1)
        self._site_of[self._is_alone] = n_factors + np.arange(self._is_alone.sum())
        order = np.argsort(self._site_of, kind="stable")
        answers = self.patterns.answers.renumbered(np.argsort(order), order.size)
        self._answers = answers.offsets, order.astype(np.uint32)[answers.items], answers.codes
        spreads = np.linalg.norm(self._axes(model) @ model.root, axis=1)
        spreads[n_factors:] = spreads[n_factors:].clip(_SMALLEST_SPREAD)

        steepness = model.spreads * model.design.bank.mapped(
            lambda curves: np.ptp(curves.scores[:, 0], axis=1).max(axis=1),
            model.unit_values,
            model.usual_sums,
        )
        farthest = np.abs(self.centres @ model.loadings.T / model.spreads.clip(TINY)).max()
        reach = max(_REACH, farthest + _REACH_PAST_CENTRES)
        per_sd = max(steepness.max() / _LOGITS_PER_CELL, 1 / _WIDEST_CELL)
        n_cells = padded(min(math.ceil(2 * reach * per_sd), _MOST_CELLS))
        self._cell_widths = spreads * 2 * reach / n_cells
        self._nodes = np.arange(n_cells + len(_SPLINE) - 1) - (n_cells + len(_SPLINE) - 2) / 2

    def _axes(self, model: GroupModel) -> Floats:
        """(sites, factors): what each measures, as a sum of the factors."""
        return np.vstack([np.eye(model.means.size), model.slopes[self._is_alone]])

    def _sums(self, model: GroupModel) -> Floats:
        """(items, nodes)"""
        slopes = np.where(self._is_alone, 1.0, model.slopes.sum(axis=1))
        return model.offsets[:, None] + np.outer(
            slopes * self._cell_widths[self._site_of], self._nodes
        )

    def _weigh(
        self,
        model: GroupModel,
        probabilities: Floats,
        rows: Ints,
        weights: Floats,
        with_slopes: bool = False,
        moments: Floats | None = None,
        uniforms: Floats | None = None,
    ) -> list[_Weighed]:
        windows = sliding_window_view(np.log(probabilities + TINY), len(_SPLINE), axis=2)
        cubics = aligned_empty(*windows.shape[:2], windows.shape[2] * TERMS)
        np.matmul(windows, _SPLINE, out=cubics.reshape(*windows.shape[:3], TERMS))
        directions = self._axes(model) @ model.root / self._cell_widths[:, None]
        n_factors, n_points = model.means.size, self._points.shape[2]
        n_sites = min(len(directions), int(self.patterns.answers.counts.max()))

        def of_block(block: slice) -> _Weighed:
            # A pattern's rows stay in one block, which alone writes its moments.
            block = slice(*np.searchsorted(rows[:, 0], (block.start, block.stop)))
            scratch = (
                aligned_empty(n_factors, n_points),
                aligned_empty(2, n_points),
                aligned_empty(cubics.shape[2]),
                aligned_empty(n_sites, 2, n_points),
                np.empty((n_sites, 4), np.int64),
            )
            logliks, by_directions = np.empty(len(rows[block])), np.zeros(directions.shape)
            by_cubics = np.zeros(cubics.shape if with_slopes else (0, 0, 0))
            weigh(
                *(self._answers, rows[block], weights[block], self.centres, self._roots),
                *(self._points, self._site_of, directions, cubics, scratch),
                *(logliks, by_cubics, by_directions),
                np.empty((0, 0, 0)) if moments is None else moments,
                np.empty(0) if uniforms is None else uniforms[block],
            )
            return _Weighed(logliks, by_cubics, by_directions)

        work = len(rows) * n_points * n_sites
        least = max(_POINTS_PER_BLOCK, 10 * cubics.size)
        return run_blocks(of_block, split(len(self.centres), work, least))

    def integrate(self, model: GroupModel, with_slopes: bool = True) -> Integral:
        probabilities, scores = model.design.bank.curves(model.unit_values, self._sums(model))
        persons = self._rows[:, 0]
        weights = (self.patterns.weights / self._repeats)[persons]
        parts = self._weigh(model, probabilities, self._rows, weights, with_slopes)
        logliks = np.bincount(persons, np.concatenate([p.logliks for p in parts])) / self._repeats
        if not with_slopes:
            return Integral(logliks, None)

        by_cubics = sum(part.by_cubics for part in parts[1:]) + parts[0].by_cubics
        by_cubics = by_cubics.reshape(*probabilities.shape[:2], -1, TERMS)
        counts = np.zeros(probabilities.shape)
        for node, by_node in enumerate(np.moveaxis(by_cubics @ _SPLINE.T, 3, 0)):
            counts[..., node : node + by_node.shape[2]] += by_node
        by_sums = np.einsum("jkq,jkq->jq", counts, scores[:, 0])
        by_offsets = by_sums.sum(axis=1)
        by_axes = np.sum([part.by_directions for part in parts], 0) / self._cell_widths[:, None]
        along = by_sums @ self._nodes * self._cell_widths[self._site_of]
        by_slopes = along[:, None] * model.design.loads
        by_slopes[self._is_alone] = by_axes[model.means.size :] @ model.root.T
        by_slopes += np.outer(by_offsets, model.means)
        by_values = np.hstack([by_slopes, np.einsum("jkq,jpkq->jp", counts, scores[:, 2:])])
        by_root = self._axes(model).T @ by_axes
        return Integral(logliks, Slopes(by_values, by_offsets @ model.slopes, by_root))

    def _probabilities(self, model: GroupModel) -> Floats:
        return model.design.bank.probabilities(model.unit_values, self._sums(model))

    def _moments(self, model: GroupModel) -> Normals:
        """Of u. What the points miss of the normal's own moments, they miss here too."""
        (persons, sets), u = self._rows.T, self._points[:, :-1]
        weights, moments = (
            1 / self._repeats[persons],
            np.zeros((len(self.centres), *[u.shape[1]] * 2)),
        )
        self._weigh(model, self._probabilities(model), self._rows, weights, moments=moments)
        moments += np.tril(moments, -1).swapaxes(1, 2)
        errors = u @ u.swapaxes(1, 2) / u.shape[2] - np.eye(u.shape[1])
        firsts = np.cumsum(self._repeats) - self._repeats
        moments -= np.add.reduceat(errors[sets] * weights[:, None, None], firsts)
        means = moments[:, -1, :-1]
        return Normals(means, moments[:, :-1, :-1] - means[:, :, None] * means[:, None])

    def scores(self, model: GroupModel) -> Floats:
        means, covariances = self._moments(model)
        centres = self.centres + (self._roots @ means[..., None])[..., 0]
        return in_theta(
            model, Normals(centres, self._roots @ covariances @ self._roots.swapaxes(1, 2))
        )

    def draw(self, model: GroupModel, of_draws: Ints, random: "np.random.Generator") -> Floats:
        """(draws, factors): for each, one of its pattern's points by weight (Rubin, 1988)."""
        order, n = np.argsort(of_draws, kind="stable"), of_draws.size
        rows, picks = (
            np.column_stack([of_draws[order], random.integers(len(self._points), size=n)]),
            random.random(n),
        )
        self._weigh(model, self._probabilities(model), rows, np.ones(n), uniforms=picks)
        u, z = (
            self._points[rows[:, 1], :-2, picks.astype(np.int64)],
            np.empty((n, model.means.size)),
        )
        for factor in range(z.shape[1]):
            z[order, factor] = (self._roots[rows[:, 0], factor] * u).sum(axis=1)
        z += self.centres[of_draws]
        return np.asarray(model.means + z @ model.root.T)


def in_theta(model: GroupModel, normals: Normals) -> Floats:
    """(persons, 2 × factors) means and standard deviations of the factors."""
    variances = (model.root @ normals.covariances * model.root).sum(axis=2)
    with np.errstate(invalid="ignore"):
        return np.hstack([model.means + normals.means @ model.root.T, np.sqrt(variances)])
