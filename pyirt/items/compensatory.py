"""Items on several factors that act through one sum: a1·θ1 + a2·θ2 + ... (Reckase, 2009)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyirt.errors import ModelError
from pyirt.items.family import Curves, Family, Limit, named, numbered
from pyirt.numerics.arrays import Bools, Floats


def of_the_sum(values: Floats, n_factors: int) -> Floats:
    """The parameters of the one-factor item whose ability is the sum itself: its slope is 1."""
    return np.hstack([np.ones((len(values), 1)), values[:, n_factors:]])


@dataclass(frozen=True)
class Compensatory(Family):
    """`theta` has a last axis of factors, and the first score is by the sum."""

    base: Family
    n_factors: int

    @property
    def names(self) -> tuple[str, ...]:
        return *numbered("a", 1, self.n_factors), *self.base.names[1:]

    @property
    def probabilities(self) -> tuple[str, ...]:
        return self.base.probabilities

    @property
    def falling(self) -> tuple[str, ...]:
        return self.base.falling

    def is_disordered(self, values: Floats) -> Bools:
        return self.base.is_disordered(of_the_sum(values, self.n_factors))

    def start(self, shares: Floats, slope: float) -> Floats:
        values = self.base.start(shares, slope)
        return np.hstack([values[:, :1].repeat(self.n_factors, axis=1), values[:, 1:]])

    def curves(self, values: Floats, theta: Floats) -> Curves:
        sums = (theta @ values[:, : self.n_factors, None])[..., 0]
        probabilities, scores = self.base.curves(of_the_sum(values, self.n_factors), sums)
        by_slopes = scores[:, :1] * theta.swapaxes(1, 2)[:, :, None]
        return Curves(probabilities, np.hstack([scores[:, :1], by_slopes, scores[:, 2:]]))

    def shifted(self, values: Floats, shift: float) -> Floats:
        slopes = values[:, : self.n_factors]
        single = np.column_stack([slopes.sum(axis=1), values[:, self.n_factors :]])
        return np.hstack([slopes, self.base.shifted(single, shift)[:, 1:]])

    def limit(self, seen: Bools) -> Limit | None:
        limit = self.base.limit(seen)
        if limit and "a1" in limit.lost:
            return limit._replace(lost=[*limit.lost, *numbered("a", 2, self.n_factors)])
        return limit

    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        raise ModelError("With several factors, give slopes a1, a2, ... and intercepts d.")

    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        """Only an item on a single factor has difficulties."""
        if irt_pars and "ak1" in self.names:
            raise ModelError("Nominal items have no IRT form with several factors. Use coef().")
        slopes = values[:, : self.n_factors]
        only = np.where(np.count_nonzero(slopes.real, axis=1) == 1, slopes.sum(axis=1), np.nan)
        _, *others = self.base.columns(
            np.column_stack([only, values[:, self.n_factors :]]), irt_pars
        ).items()
        return named(self.names[: self.n_factors], slopes) | dict(others)
