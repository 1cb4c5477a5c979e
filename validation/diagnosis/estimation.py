"""Estimates of one factor that solve another problem: on a coarse grid, with a prior, or halfway.

Each leaves its own mark on the gradient of the log-likelihood.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh
from scipy.special import logit

import pyirt
from pyirt.items.cumulative import Graded
from pyirt.items.family import TINY, Curves
from pyirt.mml.free import FreeParameters
from pyirt.numerics.arrays import Floats
from validation.diagnosis.causes import Cause, Finding, Remainder
from validation.diagnosis.quadrature import Rule, even, indicators, usual_rules

_FINE = even(141, 7.0)
_MOST_CELLS, _MOST_PARAMETERS, _FEWEST_ITEMS = 1_000_000, 300, 5
_LEAST_SHARE = 0.01  # of the way back to the optimum, in one Newton step
_NUDGE, _CHORD_STEPS = 1e-5, 8
_START_SLOPES, _EM_CYCLES = (1.0, 0.851), 40
_WEAKEST_PULL, _FARTHEST_CENTRE = 0.01, 10.0  # 1 / variance of a prior, and its mean
_EARLY = Finding(Cause.EARLY, "The values lie on EM's way to the optimum, as if it stopped early.")


def applies(fit: pyirt.MirtFit) -> bool:
    table, problem = fit.table, fit.problem
    n_cells = problem.sample.persons.size * len(table.items) * table.bank.n_categories
    is_plain = not (table.regression or table.histogram or problem.free.priors)
    is_small = n_cells <= _MOST_CELLS and 0 < problem.free.n <= _MOST_PARAMETERS
    return is_plain and is_small and table.n_factors == 1 and len(table.items) >= _FEWEST_ITEMS


class Surface:
    """The log-likelihood on any grid, by the `x` of `FreeParameters`."""

    def __init__(self, fit: pyirt.MirtFit) -> None:
        self._table, self._sample = fit.table, fit.problem.sample
        self._free = free = FreeParameters(fit.table)
        codes, pattern_of = np.unique(
            np.nan_to_num(self._sample.answers.to_matrix(), nan=-1), axis=0, return_inverse=True
        )
        self._answers = indicators(codes, fit.table.bank.n_categories)
        self._weights = np.bincount(pattern_of.ravel(), self._sample.weights)
        self._is_item = np.isin(np.arange(free.n), free.item_places)
        ahead = [self._gradient(free.start + step) for step in _NUDGE * np.eye(free.n)]
        bends = (self._gradient(free.start) - np.array(ahead)) / _NUDGE
        self._information = (bends + bends.T) / 2
        self._covariance = np.linalg.pinv(self._information)

    def _curves(self, x: Floats, rule: Rule) -> Curves:
        table, values = self._table, self._free.expand(x)
        mean, sd = values[table.latent_rows[0]]
        return table.bank.curves(values[table.item_rows], (mean + sd * rule.nodes)[None])

    def _expected_counts(self, curves: Curves, rule: Rule) -> Floats:
        """(items, categories, nodes)"""
        logs = np.log(np.maximum(curves.probabilities, TINY)).reshape(-1, rule.nodes.size)
        counts = self._answers.T @ (rule.posteriors(self._answers @ logs) * self._weights[:, None])
        return counts.reshape(curves.probabilities.shape)

    def _gradient(self, x: Floats, rule: Rule = _FINE, counts: Floats | None = None) -> Floats:
        """With the `counts` of an E-step, that of the M-step."""
        free, curves = self._free, self._curves(x, rule)
        counts = self._expected_counts(curves, rule) if counts is None else counts
        by_node = np.einsum("jpkn,jkn->jpn", curves.scores, counts)
        by_theta = by_node[:, 0].sum(axis=0)
        latent = free.collect(free.latent_places, np.array([by_theta.sum(), by_theta @ rule.nodes]))
        return free.collect(free.item_places, by_node[:, 1:].sum(axis=2)) + latent

    def _complete_information(self, x: Floats, counts: Floats) -> Floats:
        free, (probabilities, scores) = self._free, self._curves(x, _FINE)
        expected = counts.sum(axis=1, keepdims=True) * probabilities
        blocks = np.einsum("jpkn,jqkn,jkn->jpq", scores[:, 1:], scores[:, 1:], expected)
        matrix, places = np.zeros((free.n + 1, free.n + 1)), free.item_places
        np.add.at(matrix, (places[:, :, None], places[:, None]), blocks)
        sd, places = free.expand(x)[self._table.variance_rows].item(), free.latent_places[0]
        matrix[places, places] += np.array([1, 2]) * self._weights.sum() / sd**2
        return matrix[:-1, :-1]

    def _em_cycle(self, x: Floats, newton_steps: int) -> Floats:
        """The step that it takes."""
        counts, total = self._expected_counts(self._curves(x, _FINE), _FINE), np.zeros(x.size)
        for number in range(newton_steps):
            point = x + total * self._is_item
            bends, slope = (
                self._complete_information(point, counts),
                self._gradient(point, counts=counts),
            )
            total += np.linalg.solve(bends, slope) * (self._is_item | (number == 0))
        return total

    def _x_at(self, values: Floats) -> Floats:
        """With the ability distribution that suits these items best."""
        x = np.append(self._free.start, 0.0)
        x[self._free.item_places] = values
        x, latent = x[:-1], ~self._is_item
        for _ in range(_CHORD_STEPS * latent.any()):
            x[latent] += self._gradient(x)[latent] / self._information.diagonal()[latent]
        return x

    def _size(self, step: Floats) -> float:
        return float(np.nan_to_num(np.abs(step[self._is_item]), nan=np.inf).max())

    def remainders(self, values: Floats) -> Iterator[Remainder]:
        x = self._x_at(values)
        back = self._size(self._covariance @ self._gradient(x))
        if not back > _LEAST_SHARE * self._size(x - self._free.start):
            return  # the curves are steps, so the gradient is level for no other reason
        yield self._on_a_grid(x)
        if not self._table.tie.any():
            yield from self._under_a_prior(x)
        yield _EARLY, min(self._off_the_slow_directions(x), self._off_the_paths(x))

    def _on_a_grid(self, x: Floats) -> Remainder:
        def step(point: Floats, rule: Rule) -> Floats:
            return self._covariance @ self._gradient(point, rule)

        rule, optimum = min(usual_rules(), key=lambda rule: self._size(step(x, rule))), x
        for _ in range(_CHORD_STEPS):
            optimum = optimum + step(optimum, rule)
        return rule.finding, self._size(optimum - x)

    def _under_a_prior(self, x: Floats) -> Iterator[Remainder]:
        """At a posterior mode, the gradient by a parameter is a rising function of its value."""
        free, table, gradient = self._free, self._table, self._gradient(x)
        values, is_free = free.expand(x)[table.item_rows], free.item_places >= 0
        is_location = table.is_location[table.item_rows] & is_free
        is_share, is_slope = table.is_probability[table.item_rows], np.arange(values.shape[1]) == 0
        kinds = {"slopes": is_slope & is_free, "locations": is_location}
        kinds |= {
            "g": is_share & is_free & (values < 0.5),
            "u": is_share & is_free & (values >= 0.5),
        }
        has_difficulties = all("d" in f.names or type(f) is Graded for f in table.families)
        for by_difficulty in [False, True][: 1 + has_difficulties]:
            slopes = np.append(gradient, 0)[free.item_places]
            # The chain rule from (a, d) to (a, b = -d / a), which is then run backwards.
            ratios = values / values[:, :1] * is_location * by_difficulty
            factors = np.where(is_location & by_difficulty, -values[:, :1], 1.0)
            slopes[:, 0] += (ratios * slopes).sum(axis=1)
            pulls = np.zeros(values.shape)
            for kind in kinds.values():
                pulls[kind] = _pull((values / factors)[kind], (slopes * factors)[kind])
            pulls /= factors
            found = " and ".join(name for name, kind in kinds.items() if pulls[kind].any())
            pulls[:, 0] -= (ratios * pulls).sum(axis=1)
            left = self._covariance @ (gradient - free.collect(free.item_places, pulls))
            text = f"The {found} are pulled towards a centre, as by a prior or a penalty."
            yield Finding(Cause.PRIOR, text), self._size(left)

    def _off_the_slow_directions(self, x: Floats) -> float:
        """Late in EM, whatever its start, the error lies in the directions that settle last."""
        optimum = self._free.start
        complete = self._complete_information(
            optimum, self._expected_counts(self._curves(optimum, _FINE), _FINE)
        )
        slowest = eigh(self._information, complete)[1][self._is_item, : min(optimum.size // 4, 5)]
        error = (x - optimum)[self._is_item]
        return float(np.abs(error - slowest @ np.linalg.lstsq(slowest, error, None)[0]).max())

    def _off_the_paths(self, x: Floats) -> float:
        """The nearest that EM comes from the usual start values."""
        table, free, tally = self._table, self._free, self._sample.tally
        shares, nearest = tally / tally.sum(axis=1, keepdims=True), np.inf
        for slope, is_level, newton_steps in itertools.product(
            _START_SLOPES, (False, True), (1, 3)
        ):
            values = np.zeros(table.item_rows.shape)
            for family, slots in table.bank.batches.items():
                own = shares[slots, : family.n_categories]
                own = np.full(own.shape, 1 / family.n_categories) if is_level else own
                values[slots, : len(family.names)] = family.start(own, slope)
            point = np.append(np.where(self._is_item, 0, np.sign(free.start)), 0.0)
            point[free.item_places] = values
            point = point[:-1]
            for _ in range(_EM_CYCLES):
                step = self._em_cycle(point, newton_steps)
                if not self._size(step) < np.inf:
                    break
                along = np.clip((x - point) @ step / (step @ step), 0, 1)
                nearest, point = min(nearest, self._size(point + along * step - x)), point + step
                if 2 * self._size(point - free.start) < self._size(x - free.start):
                    break
        return nearest


def _pull(values: Floats, slopes: Floats) -> Floats:
    """The nearest to these `slopes` that a normal, lognormal, beta or logit-normal prior causes."""
    ones, spread = np.ones(values.size), values * (1 - values)
    shapes = (
        (ones, values),
        (1 / values, np.log(values) / values),
        (1 / values, np.where(spread > 0, 1 / (1 - values), np.nan)),
        (1 / spread, logit(values) / spread),
    )
    best = np.zeros(values.size)
    for basis in map(np.column_stack, shapes):
        if values.size and np.isfinite(basis).all():
            centre, strength = weights = np.linalg.lstsq(basis, slopes, None)[0]
            is_prior = strength > max(_WEAKEST_PULL, abs(centre) / _FARTHEST_CENTRE)
            if (
                is_prior
                and np.square(basis @ weights - slopes).sum() < np.square(best - slopes).sum()
            ):
                best = basis @ weights
    return best
