"""Choose the terms: the largest of the best subsets whose curves are monotone."""

from collections.abc import Iterator, Sequence

import numpy as np

from pyirt.errors import ModelError
from pyirt.norming.design import Design
from pyirt.norming.subsets import SubsetSearch
from pyirt.numerics.arrays import Floats

_CNORM_POINTS, _CNORM_SLACK = 50, 1e-8
_FINE_NORMS, _FINE_AGES = 197, 49
_SIZES_AT_ONCE = 6


class Monotonicity:
    """Judges (k + 1, t + 1) coefficients over the observed norm scores and ages."""

    def __init__(
        self, design: Design, raw: Floats, norms: Floats, ages: Floats, descend: bool
    ) -> None:
        def powers(values: Floats, n: int, degree: int) -> Floats:
            return np.vander(np.linspace(values.min(), values.max(), n), degree + 1, True)

        self._coarse = powers(norms, _CNORM_POINTS, design.k), powers(ages, 2, design.t).T
        self._fine = powers(norms, _FINE_NORMS, design.k), powers(ages, _FINE_AGES, design.t).T
        self._sign = -1 if descend else 1
        self._lowest, self._highest = sorted(self._sign * np.array([raw.min(), raw.max()]))

    def at_two_ages(self, coefficients: Floats) -> bool:
        """cNORM's screen: at the youngest and oldest age, in either direction."""
        rises = np.diff(self._coarse[0] @ coefficients @ self._coarse[1], axis=0)
        one_way = (rises >= -_CNORM_SLACK).all(axis=0) | (rises <= _CNORM_SLACK).all(axis=0)
        return bool(one_way.all())

    def throughout(self, coefficients: Floats) -> bool:
        """At every age, in the right direction, wherever the curve is among the raw scores."""
        curves = self._sign * (self._fine[0] @ coefficients @ self._fine[1])
        rises = np.diff(np.clip(curves, self._lowest, self._highest), axis=0)
        return bool(rises.min() >= -_CNORM_SLACK and (curves[-1] > curves[0]).all())


def _candidates(design: Design, n_terms: int | None) -> Iterator[list[int]]:
    """From the largest size down. Small sizes cost most, and are searched only if needed."""
    search = SubsetSearch(design.factor[1:, 1:])
    if n_terms is not None:
        yield from search.best(n_terms, n_terms)[n_terms]
        return
    for largest in range(len(design.terms), 0, -_SIZES_AT_ONCE):
        by_size = search.best(max(1, largest - _SIZES_AT_ONCE + 1), largest)
        for size in sorted(by_size, reverse=True):
            yield from by_size[size]


def select_terms(
    design: Design, unweighted: Design, monotone: Monotonicity, n_terms: int | None, compat: bool
) -> tuple[Sequence[int], Sequence[int]]:
    """Our choice, and cNORM's, which screens an unweighted fit at two ages only."""
    cnorm_choice, tried = None, []
    for subset in _candidates(design, n_terms):
        tried.append(subset)
        if monotone.at_two_ages((design if cnorm_choice else unweighted).solve(subset)):
            cnorm_choice = cnorm_choice or subset
            if compat or monotone.throughout(design.solve(subset)):
                return subset, cnorm_choice
    # If nothing passes its screen, cNORM takes the best fit.
    for subset in tried:
        if compat or monotone.throughout(design.solve(subset)):
            return subset, cnorm_choice or tried[0]
    size = f" with {n_terms} terms" if n_terms else ""
    raise ModelError(
        f"None of the best models{size} gives a higher norm for a better raw score at every age. "
        "Try another number of terms, or a smaller k or t."
    )
