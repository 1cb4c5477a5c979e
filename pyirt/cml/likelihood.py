"""The conditional log-likelihood of the Rasch model (Andersen, 1972)."""

import numpy as np

from pyirt.cml.statistics import Statistics
from pyirt.cml.symmetric import conditional_sums, work_space
from pyirt.numerics.arrays import Floats
from pyirt.numerics.optimiser import Curvature

_NO_INFORMATION = np.empty((0, 0, 0, 0))


class RaschLikelihood:
    """A function of all difficulties. It is flat along a shift of them all, which is harmless."""

    def __init__(self, statistics: Statistics) -> None:
        self._statistics = statistics
        longest = int(np.diff(statistics.item_offsets).max())
        self._space = work_space(longest, 2, longest + 1)

    def start(self) -> Floats:
        wrong, right = self._statistics.totals.T
        return np.asarray(np.log(wrong / right))

    def _sums(self, difficulties: Floats, information: Floats) -> tuple[float, Floats]:
        statistics = self._statistics
        easiness, expected = np.ones(statistics.totals.shape), np.zeros(statistics.totals.shape)
        easiness[:, 1] = np.exp(-difficulties)
        log_gammas = conditional_sums(
            easiness,
            statistics.top,
            statistics.item_offsets,
            statistics.booklet_items,
            statistics.score_offsets,
            statistics.score_weights,
            *self._space,
            expected,
            information,
        )
        return log_gammas, expected

    def evaluate(self, x: Floats) -> tuple[float, Floats]:
        difficulties = x - x.mean()
        log_gammas, expected = self._sums(difficulties, _NO_INFORMATION)
        solved = self._statistics.totals[:, 1]
        return -float(solved @ difficulties) - log_gammas, expected[:, 1] - solved

    def curvature(self) -> Curvature:
        wrong, right = self._statistics.totals.T
        n_items = wrong.size
        inverses = (1 / wrong + 1 / right).reshape(n_items, 1, 1)
        return Curvature(np.arange(n_items)[:, None].copy(), inverses, np.empty((0, 2, n_items)))

    def information(self, difficulties: Floats) -> Floats:
        upper = np.zeros((difficulties.size, 1, difficulties.size, 1))
        self._sums(difficulties, upper)
        return np.triu(upper[:, 0, :, 0]) + np.triu(upper[:, 0, :, 0], 1).T
