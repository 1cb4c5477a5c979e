"""Integrate every person's likelihood on the same nodes."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyirt.items.family import Curves, ItemBank
from pyirt.mml.multi.group import Design, GroupModel, Integral, Patterns, Slopes
from pyirt.mml.multi.nodes import Nodes
from pyirt.mml.multi.sweep import sweep
from pyirt.mml.patterns import Block, encode
from pyirt.numerics.arrays import Floats, Ints, aligned_empty
from pyirt.numerics.lanes import WIDTH
from pyirt.numerics.threads import run_blocks

_HEADROOM = 800  # powers of two that scale the prior, so that likelihoods use a double's range
_VISITS_PER_BLOCK = 1500
_PERSONS_AT_ONCE = 8192
MOST_CELLS = 100_000_000  # of the curves on all nodes: 800 MB


def cells_per_node(design: Design) -> int:
    bank = design.bank
    return (
        bank.n_items * bank.n_categories * (bank.n_parameters + 4) + 4 * design.is_correlated.size
    )


class _Swept(NamedTuple):
    logliks: Floats
    by_sums: Floats  # (items, nodes)
    by_own: Floats  # (items, parameters other than slopes)
    totals: Floats
    means: Floats


class _Point:
    """A model on the nodes."""

    def __init__(self, model: GroupModel, nodes: Nodes) -> None:
        self.z = self.theta = nodes.points
        means, bank = model.means[:, None], model.design.bank
        # einsum, because the threads of a matrix product would compete with the kernel's.
        if nodes.spacing is None:
            self.theta = means + np.einsum("de,eq->dq", model.root, self.z)
        else:
            self.z = np.einsum("de,eq->dq", np.linalg.inv(model.root), self.theta - means)
        self.prior, self.log_sum = nodes.prior(self.z)
        self.prior[0] *= 2.0**_HEADROOM
        self.probabilities = aligned_empty(bank.n_items, bank.n_categories, nodes.is_real.size)

        def of_part(part: tuple[slice, ItemBank]) -> tuple[slice, Curves]:
            items, some = part
            sums = np.einsum("jd,dq->jq", model.slopes[items], self.theta)
            curves = some.curves(model.unit_values[items], sums)
            self.probabilities[items] = curves.probabilities
            return items, curves

        self.curves = run_blocks(of_part, bank.parts(nodes.is_real.size))


class SharedNodes:
    """On fixed nodes the slopes are those of the log-likelihood plus the persons' log mass, unless
    they are to be `exact`.
    """

    def __init__(
        self, patterns: Patterns, nodes: Nodes, n_categories: int, exact: bool = False
    ) -> None:
        self._exact, self.size = exact, int(nodes.is_real.sum())
        self.patterns, self.nodes, tier_of = patterns, nodes, nodes.tiers.of_item
        order = np.argsort(tier_of, kind="stable")
        answers = patterns.answers.renumbered(np.argsort(order), order.size)
        sets = tier_of[order] if nodes.tiers.specific.size else None
        self._blocks: list[tuple[Block, Ints]] = []
        for block in encode(answers, n_categories, patterns.weights, sets, _VISITS_PER_BLOCK):
            places, codes = np.divmod(block.branches[:, 1], n_categories)
            branches = block.branches.copy()
            branches[:, 1] = order[places] * n_categories + codes
            self._blocks.append((replace(block, branches=branches), tier_of[order[places]]))

    def _sweep(
        self, point: _Point, with_slopes: bool, functions: Floats, owners: Ints
    ) -> list[_Swept]:
        (n_tiers, n_nodes), width = point.prior.shape, self.nodes.width

        def of_block(work: tuple[Block, Ints]) -> _Swept:
            block, tier_of = work
            table, reached = aligned_empty(2, len(block.branches), width)
            scratch, ends = aligned_empty(n_tiers * (width + WIDTH)), np.empty(n_tiers + 1, int)
            counts = np.zeros(point.probabilities.shape if with_slopes else (0, 0, 0))
            totals = np.zeros((n_tiers if self.nodes.spacing else 0, n_nodes))
            masses = np.zeros(block.weights.size)
            means = np.zeros((masses.size, len(functions)))
            for start in range(0, masses.size, _PERSONS_AT_ONCE):
                some = slice(start, start + _PERSONS_AT_ONCE)
                sweep(
                    (block.offsets[start:], block.leaves, block.branches, tier_of),
                    *(point.probabilities, point.prior, block.weights[some], functions, owners),
                    *(table, reached, scratch, ends),
                    np.empty((n_nodes // width, masses[some].size)),
                    *(masses[some], counts, totals, means[some]),
                )
            by_sums, by_own = [np.empty(0)], [np.empty(0)]
            if with_slopes:
                pairs = [(counts[items], curves.scores) for items, curves in point.curves]
                by_sums = [np.einsum("jkq,jkq->jq", n, scores[:, 0]) for n, scores in pairs]
                by_own = [np.einsum("jkq,jpkq->jp", n, scores[:, 2:]) for n, scores in pairs]
            with np.errstate(divide="ignore"):
                logliks = np.log(masses) - _HEADROOM * math.log(2)
            return _Swept(logliks, np.vstack(by_sums), np.vstack(by_own), totals, means)

        return run_blocks(of_block, self._blocks)

    def integrate(self, model: GroupModel, with_slopes: bool = True) -> Integral:
        point, spacing = _Point(model, self.nodes), self.nodes.spacing
        none = np.empty((0, 0)), np.zeros(len(point.prior) + 1, np.int64)
        swept = self._sweep(point, with_slopes, *none)
        logliks, log_mass = np.concatenate([part.logliks for part in swept]), 0.0
        if spacing:
            cell = np.log(spacing / math.sqrt(2 * math.pi) / model.root.diagonal())
            log_mass = point.log_sum + float(cell.sum())
        if not with_slopes:
            return Integral(logliks, None, log_mass)
        by_sums, by_own, totals = (
            np.sum(parts, axis=0) for parts in [*zip(*swept, strict=True)][1:4]
        )
        by_values = np.hstack([np.einsum("jq,dq->jd", by_sums, point.theta), by_own])
        if spacing:
            return Integral(
                logliks, Slopes(by_values, *self._by_weights(model, point, totals)), log_mass
            )
        by_root = model.slopes.T @ np.einsum("jq,dq->jd", by_sums, point.z)
        return Integral(logliks, Slopes(by_values, by_sums.sum(axis=1) @ model.slopes, by_root))

    def _by_weights(
        self, model: GroupModel, point: _Point, totals: Floats
    ) -> tuple[Floats, Floats]:
        """On fixed nodes, the means and the root act through the normal density."""
        tiers, inverse = self.nodes.tiers, np.linalg.inv(model.root).T
        n_persons = totals[0].sum()
        if self._exact:
            prior = point.prior / point.prior.sum(axis=1, keepdims=True)
            totals, n_persons = totals - n_persons * prior, 0.0
        weighted = point.z * totals[0]
        weighted[tiers.specific] = point.z[tiers.specific] * totals[: tiers.specific.size]
        products = np.einsum("dq,eq->de", weighted, point.z)
        return inverse @ weighted.sum(axis=1), inverse @ (
            products - n_persons * np.eye(len(products))
        )

    def scores(self, model: GroupModel) -> Floats:
        point, tiers = _Point(model, self.nodes), self.nodes.tiers
        order = np.append(tiers.general, tiers.specific)
        centred = point.theta[order] - model.means[order, None]
        functions = np.stack([centred, centred**2], axis=1).reshape(2 * order.size, -1)
        owners = 2 * np.append(0, order.size - np.arange(len(point.prior))[::-1])
        swept = self._sweep(point, False, functions, owners)
        moments = np.vstack([part.means for part in swept]).reshape(-1, order.size, 2)
        moments[~np.isfinite(np.concatenate([part.logliks for part in swept]))] = np.nan
        first, second = moments[:, np.argsort(order)].transpose(2, 0, 1)
        return np.hstack([model.means + first, np.sqrt(np.maximum(second - first**2, 0))])
