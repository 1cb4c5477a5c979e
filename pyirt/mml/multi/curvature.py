"""The curvature from which the optimiser starts, as the model itself predicts it.

It treats the answers as noisy linear measures of the factors, and needs no integration. It changes
only the way to the optimum.
"""

from collections.abc import Sequence

import numpy as np

from pyirt.items.family import TINY
from pyirt.mml.curvature import LARGEST_SCORE, Blocks
from pyirt.mml.free import FreeParameters
from pyirt.mml.multi.coordinates import Moments
from pyirt.mml.multi.group import DEVIATES, GroupModel, Patterns
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.optimiser import Curvature

_DENSITY = np.exp(-(DEVIATES**2) / 2) / np.exp(-(DEVIATES**2) / 2).sum()
_LEAST_RELIABILITY = 0.1  # keeps steps short on a factor that nothing measures yet
_LEAST_PER_PERSON = 0.003  # information on a latent coordinate


class ExpectedCurvature:
    """A block for the free parameters of each slot, and one for each free latent row."""

    def __init__(self, free: FreeParameters, patterns: Sequence[Patterns]) -> None:
        self._free, n_categories = free, free.table.bank.n_categories
        self._sizes = [p.answers.tally(n_categories, p.weights).sum(axis=1) for p in patterns]
        self._totals = [float(p.weights.sum()) for p in patterns]
        is_fixed = free.item_places < 0
        self._columns = np.argsort(is_fixed, 1, kind="stable")[
            :, : max((~is_fixed).sum(1).max(), 1)
        ]
        latent = free.latent_places[free.latent_places >= 0]
        places = np.full((len(is_fixed) + latent.size, self._columns.shape[1]), -1)
        places[: len(is_fixed)] = np.take_along_axis(free.item_places, self._columns, 1)
        places[len(is_fixed) :, 0] = latent
        mean_weight = sum(self._totals) / sum(p.sizes.sum() for p in patterns)
        self._blocks = Blocks(free, places, float(mean_weight))

    def _of_group(self, group: int, model: GroupModel, moments: Moments) -> tuple[Floats, ...]:
        """The items' blocks, the latent rows' information, and the items' pulls by a shift."""
        columns: Ints = self._columns[self._free.table.slots_of(group)]
        n, total, n_factors = self._sizes[group], self._totals[group], model.means.size
        probabilities, scores = model.design.bank.curves(model.unit_values, model.usual_sums)
        scores = scores.clip(-LARGEST_SCORE, LARGEST_SCORE)
        expected = probabilities * _DENSITY * n[:, None, None]
        by_sum = (expected * scores[:, 0] ** 2).sum(axis=(1, 2))
        measured = model.slopes.T * (by_sum / total) @ model.slopes
        covariance = model.root @ model.root.T
        precision = measured @ np.linalg.inv(np.eye(n_factors) + covariance @ measured)

        along = model.loadings @ model.root.T / (model.spreads[:, None] + TINY)
        is_slope, factors = columns < n_factors, np.minimum(columns, n_factors - 1)
        along = np.take_along_axis(along, factors, 1) * is_slope
        own = scores[np.arange(n.size)[:, None], np.where(is_slope, 0, columns - n_factors + 2)]
        own *= (
            np.where(is_slope, model.means[factors], 1)[..., None, None]
            + along[..., None, None] * DEVIATES
        )
        blocks = np.einsum("jkq,jpkq,jrkq->jpr", expected, own, own)
        # Beside its own sum, an item's slopes see the factors only as well as these are measured.
        seen = _LEAST_RELIABILITY * covariance + covariance @ precision @ covariance
        rest = (
            seen[factors[:, :, None], factors[:, None]] * is_slope[:, :, None] * is_slope[:, None]
        )
        slopes = np.take_along_axis(model.slopes, factors, 1) * is_slope
        shared = (rest @ slopes[..., None])[..., 0]
        rest -= (
            shared[:, :, None] * shared[:, None] / ((shared * slopes).sum(1) + 1e-9)[:, None, None]
        )
        blocks += by_sum[:, None, None] * rest

        changes = precision @ moments.of_covariance
        latent = np.einsum("pde,ped->p", changes, changes) / 2
        latent += np.einsum("pd,de,pe->p", moments.of_means, precision, moments.of_means)
        return blocks, total * (latent + _LEAST_PER_PERSON / np.maximum(covariance.max(), 1))

    def at(self, points: Sequence[tuple[GroupModel, Moments]], from_priors: Floats) -> Curvature:
        parts = [self._of_group(group, *point) for group, point in enumerate(points)]
        blocks, latent = map(np.concatenate, zip(*parts, strict=True))
        information = np.pad(blocks, ((0, latent.size), (0, 0), (0, 0)))
        information[len(blocks) :, 0, 0] = latent
        slow = np.empty((0, 2, self._free.n))
        return self._blocks.curvature(information, sum(self._totals), from_priors, slow)
