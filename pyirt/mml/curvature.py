"""The curvature from which the optimiser starts: complete-data information, item by item.

That information overstates how well a long test fixes the origin and unit of the scale, which
makes EM crawl along those two directions. Adding them back is parameter expansion (Liu, Rubin &
Wu, 1998). None of this changes the optimum, only the way to it.
"""

import numpy as np

from pyirt.items.family import Curves
from pyirt.mml.free import FreeParameters
from pyirt.numerics.arrays import Floats
from pyirt.numerics.optimiser import Curvature

_RIDGE = 1e-9
_LARGEST_SCORE = 300.0  # an asymptote at 0 has unbounded scores in a tail where nobody is
_PRECISION_OF_MEAN_AND_SD = np.array([1.0, 2.0])  # per person, in standard deviations


class CompleteDataCurvature:
    """A block for each slot and each group. A tied parameter joins the first block it is in."""

    def __init__(self, free: FreeParameters) -> None:
        self._free = free
        n_slots, width = free.item_places.shape
        places = np.full((n_slots + len(free.latent_places), width), -1)
        places[:n_slots], places[n_slots:, :2] = free.item_places, free.latent_places

        home = np.full(free.n + 1, -1)  # the cell of each parameter; the last is for place -1
        home[places.ravel()[::-1]] = np.arange(places.size)[::-1]
        cells = home[places]
        is_free = places >= 0
        self._members = np.where(cells == np.arange(cells.size).reshape(cells.shape), places, -1)
        blocks, columns = np.divmod(cells, width)
        together = (blocks[:, :, None] == blocks[:, None]) & is_free[:, :, None] & is_free[:, None]
        self._together = together
        self._targets = (cells[:, :, None] * width + columns[:, None])[together]

    def at(
        self,
        curves: Curves,
        counts: Floats,
        totals: Floats,
        z: Floats,
        sds: Floats,
        from_priors: Floats,
    ) -> Curvature:
        free, members = self._free, self._members
        n_slots, width = free.item_places.shape
        n_groups = len(totals)

        # Scores by the latent mean, the latent standard deviation, then the item's parameters.
        scores = np.concatenate([curves.scores[:, :1], curves.scores], axis=1)
        np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=scores)
        scores[:, 1] *= z.repeat(n_slots // n_groups, axis=0)[:, None]
        expected = curves.probabilities * counts.sum(axis=1, keepdims=True)
        scores = scores.reshape(n_slots, 2 + width, -1)
        products = (scores * expected.reshape(n_slots, 1, -1)) @ scores.transpose(0, 2, 1)

        sampling = sds[:, None] ** 2 / (totals.sum(axis=1)[:, None] * _PRECISION_OF_MEAN_AND_SD)
        information = np.zeros(self._together.shape)
        information[:n_slots] = products[:, 2:, 2:]
        if free.has_latent:
            measured = products[:, [0, 1], [0, 1]].reshape(n_groups, -1, 2).sum(axis=1)
            information[n_slots:, [0, 1], [0, 1]] = measured / (1 + measured * sampling)
        blocks = np.bincount(self._targets, information[self._together], information.size)
        blocks = blocks.astype(float, copy=False)  # bincount of nothing gives integers
        diagonals = blocks.reshape(len(members), -1)[:, :: width + 1]
        if free.priors:
            diagonals += np.append(np.maximum(from_priors, 0), 0)[members]
        diagonals += _RIDGE * (diagonals + totals.sum())
        inverses = np.linalg.inv(blocks.reshape(information.shape))

        # How the items would have to move to mimic a change in a fixed mean or deviation.
        pulls = products[:, :2, 2:].reshape(n_groups, -1, 2, width).transpose(0, 2, 1, 3)
        places = free.item_places.reshape(n_groups, -1, width)
        fixed = np.argwhere(free.latent_places < 0).tolist()
        slow = np.zeros((len(fixed), free.n + 1))
        for direction, (group, moment) in zip(slow, fixed, strict=True):
            pull = free.collect(places[group], pulls[group, moment])
            direction[:-1] = pull * sampling[group, moment] ** 0.5
        slow[:, members] = (inverses @ slow[:, members, None])[..., 0]
        return Curvature(members, inverses, slow[:, :-1].copy())
