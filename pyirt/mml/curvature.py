"""The curvature from which the optimiser starts: complete-data information, item by item.

That information overstates how well a long test fixes the origin and unit of the scale, which
makes EM crawl along those two directions. Adding them back is parameter expansion (Liu, Rubin &
Wu, 1998). None of this changes the optimum, only the way to it.
"""

import numpy as np

from pyirt.items.family import Curves
from pyirt.mml.free import FreeParameters
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.optimiser import Curvature

_RIDGE = 1e-9
LARGEST_SCORE = 300.0  # an asymptote at 0 has unbounded scores in a tail where nobody is
_REACH, _REACH_OF_PROBABILITIES = 0.5, 0.08
_DAMPING = 10.0  # added to the information of an asymptote
_PRECISION_OF_MEAN_AND_SD = np.array([1.0, 2.0])  # per person, in standard deviations


class Blocks:
    """The parameters at (blocks, width) `places`. A tied one joins the first block it is in."""

    def __init__(self, free: FreeParameters, places: Ints, mean_weight: float) -> None:
        self._free, width = free, places.shape[1]

        # Asymptotes trade off against slopes and intercepts along flat, bending valleys.
        is_probability = free.table.is_probability[free.rows]
        self._reach, self._damping = np.empty(0), np.zeros(1)
        if is_probability.any():
            self._reach = np.where(is_probability, _REACH_OF_PROBABILITIES, _REACH)

        home = np.full(free.n + 1, -1)  # the cell of each parameter; the last is for place -1
        home[places.ravel()[::-1]] = np.arange(places.size)[::-1]
        cells = home[places]
        is_free = places >= 0
        self._members = np.where(cells == np.arange(cells.size).reshape(cells.shape), places, -1)
        if self._reach.size:
            self._damping = np.append(is_probability, False)[self._members] * _DAMPING * mean_weight
        blocks, columns = np.divmod(cells, width)
        together = (blocks[:, :, None] == blocks[:, None]) & is_free[:, :, None] & is_free[:, None]
        self._together = together
        self._targets = (cells[:, :, None] * width + columns[:, None])[together]

    def curvature(
        self, information: Floats, total_weight: float, from_priors: Floats, slow: Floats
    ) -> Curvature:
        """From the (blocks, width, width) information on the `places`."""
        members, width = self._members, self._members.shape[1]
        sums = np.bincount(self._targets, information[self._together], information.size)
        blocks = sums.astype(float, copy=False)  # bincount of nothing gives integers
        diagonals = blocks.reshape(len(members), -1)[:, :: width + 1]
        if self._free.priors:
            diagonals += np.append(np.maximum(from_priors, 0), 0)[members]
        diagonals += _RIDGE * (diagonals + total_weight) + self._damping
        return Curvature(
            members, np.linalg.inv(blocks.reshape(information.shape)), slow, self._reach
        )


class CompleteDataCurvature:
    """A block for each slot and each group."""

    def __init__(self, free: FreeParameters, mean_weight: float) -> None:
        n_slots, width = free.item_places.shape
        places = np.full((n_slots + len(free.latent_places), width), -1)
        places[:n_slots], places[n_slots:, :2] = free.item_places, free.latent_places
        self._free, self._blocks = free, Blocks(free, places, mean_weight)

    def at(
        self,
        curves: Curves,
        counts: Floats,
        totals: Floats,
        z: Floats,
        latent: Floats,
        from_priors: Floats,
    ) -> Curvature:
        free = self._free
        n_slots, width = free.item_places.shape
        n_groups = len(totals)

        # Scores by the latent mean, the latent standard deviation, then the item's parameters.
        scores = np.concatenate([curves.scores[:, :1], curves.scores], axis=1)
        np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE, out=scores)
        scores[:, 1] *= z.repeat(n_slots // n_groups, axis=0)[:, None]
        expected = curves.probabilities * counts.sum(axis=1, keepdims=True)
        scores = scores.reshape(n_slots, 2 + width, -1)
        products = (scores * expected.reshape(n_slots, 1, -1)) @ scores.transpose(0, 2, 1)

        sampling = latent[:, 1:] ** 2 / (totals.sum(axis=1)[:, None] * _PRECISION_OF_MEAN_AND_SD)
        information = np.zeros((n_slots + n_groups, width, width))
        information[:n_slots] = products[:, 2:, 2:]
        if free.has_latent:
            measured = products[:, [0, 1], [0, 1]].reshape(n_groups, -1, 2).sum(axis=1)
            information[n_slots:, [0, 1], [0, 1]] = measured / (1 + measured * sampling)

        pulls = products[:, :2, 2:].reshape(n_groups, -1, 2, width)
        mimics = self._mimics(pulls, latent)
        slow = mimics * np.sqrt(sampling[free.latent_places < 0])[:, None, None]
        if free.table.regression:
            slow = np.vstack([slow, self._of_betas(mimics, information[-1, 0, 0])])
        return self._blocks.curvature(information, totals.sum(), from_priors, slow)

    def _of_betas(self, mimics: Floats, of_mean: float) -> Floats:
        """Uncorrelated moves of the coefficients, with the mean ability held where it can be."""
        free, table = self._free, self._free.table
        assert table.regression
        centre = table.regression.means / table.regression.scales
        is_free, mean_place = free.beta_places >= 0, free.latent_places[0, 0]
        products, by_mean = table.regression.correlations, np.zeros((2, free.n))
        if mean_place >= 0:
            by_mean[1, mean_place] = 1
        elif table.free[table.is_location[:-1]].all():
            by_mean = mimics[0]
        else:
            products = products + np.outer(centre, centre)
        values, vectors = np.linalg.eigh(products[np.ix_(is_free, is_free)] * of_mean)
        moves = (vectors / np.sqrt(values + _RIDGE)).T
        directions = -np.multiply.outer(moves @ centre[is_free], by_mean)
        directions[:, 1, free.beta_places[is_free]] = moves
        return np.asarray(directions)

    def _mimics(self, pulls: Floats, latent: Floats) -> Floats:
        """How the parameters would have to move to mimic a change in a fixed mean or deviation.

        `pulls` is (groups, items, 2, parameters): the information that these share with each item.
        """
        free = self._free
        is_fixed = free.latent_places < 0
        places = free.item_places.reshape(len(latent), -1, pulls.shape[3])
        fixed = np.argwhere(is_fixed).tolist()
        mimics = np.zeros((len(fixed), 2, free.n + 1))
        for (direction, offset), (group, moment) in zip(mimics, fixed, strict=True):
            if len(latent) == 1 or is_fixed[:, moment].sum() > 1:
                direction[:-1] = free.collect(places[group], pulls[group, :, moment])
            else:
                # The reference of several groups: the items move in all, and the others follow.
                stretch = (latent - (latent[group, 0], 0)) / latent[group, 1]
                moves = stretch if moment else np.tile([1.0, 0.0], (len(latent), 1))
                direction[:-1] = free.collect(places, np.einsum("gjmp,gm->gjp", pulls, moves))
                offset[free.latent_places] = -moves
        return mimics[..., :-1]
