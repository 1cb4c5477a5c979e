"""How a model's parameters make the η of P(X = c) ∝ exp(c·θ − η_c).

Adding a multiple of `shift` to the parameters moves the origin of ability, and changes nothing.
psychotools' coefficients are the parameters with the first one moved to 0 and dropped.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from pyirt.numerics.arrays import Bools, Floats, Ints


class Design:
    """η[item, c] = factors · x[own] + x[shared], where the place -1 stands for 0."""

    def __init__(self, model: str, seen: Bools) -> None:
        """`seen` is (items, categories). A category that is not `possible` has no probability."""
        self.model, points = model, np.arange(seen.shape[1])
        self.possible = np.tile(seen.any(axis=0), (len(seen), 1)) if model == "rsm" else seen
        self.low: Ints = self.possible.argmax(axis=1)
        self.top: Ints = points[-1] - self.possible[:, ::-1].argmax(axis=1)
        self.steps = (points - self.low[:, None]) * self.possible
        self.has_gap: Bools = self.possible.sum(axis=1) <= self.top - self.low
        self.own, self.shared = np.full((2, *seen.shape), -1)
        if model == "rsm":
            self.own[:], self.factors = np.arange(len(seen))[:, None], self.steps.astype(float)
            self._later = np.flatnonzero(self.possible[0])[2:]
            self.shared[:, self._later] = len(seen) + np.arange(self._later.size)
            self.shift = np.append(np.ones(len(seen)), np.zeros(self._later.size))
        else:
            self.shift, self.factors = self.steps[self.steps > 0].astype(float), np.ones(seen.shape)
            self.own[self.steps > 0] = np.arange(self.shift.size)
        self.n = self.shift.size

    def eta(self, x: Floats) -> Floats:
        """(items, categories, ...) for (parameters, ...)."""
        padded = np.concatenate([x, np.zeros((1, *x.shape[1:]))])
        return np.asarray((self.factors.T * padded[self.own].T).T + padded[self.shared])

    def collect(self, amounts: Floats) -> Floats:
        """The transpose of `eta`."""
        if self.model != "rsm":
            return np.asarray(amounts[self.steps > 0])
        by_item = np.einsum("jk,jk...->j...", self.factors, amounts)
        return np.concatenate([by_item, amounts[:, self._later].sum(axis=0)])

    def centred(self, x: Floats) -> Floats:
        return np.asarray(x - self.shift * (self.shift @ x) / (self.shift @ self.shift))

    def coefficients(self, x: Floats) -> Floats:
        return np.asarray(x - self.shift * x[0] / self.shift[0])[1:]

    def labels(self, items: Sequence[Hashable]) -> list[Hashable]:
        """Of all parameters, as psychotools names them."""
        if self.model == "pcm":
            return [f"{items[item]}-C{category}" for item, category in np.argwhere(self.steps > 0)]
        return [
            *items,
            *(f"C{category}" for category in (self._later if self.model == "rsm" else ())),
        ]

    def items_of(self, places: Ints) -> Ints:
        return np.flatnonzero(
            (np.isin(self.own, places) | np.isin(self.shared, places)).any(axis=1)
        )
