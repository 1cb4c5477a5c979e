"""T scores for each pair of age group and raw score in a norm sample."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyirt.norming.conventional import ConventionalNorms
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.norming.ranks import RANK_CONSTANTS
from pyirt.norming.result import FittedNorms
from pyirt.numerics.arrays import Bools, Floats
from validation.diagnosis.causes import Cause, FaultError, Finding, Undo, Undone, Variant
from validation.diagnosis.handling import UNWEIGHTED, movement
from validation.diagnosis.tables import Table, in_order, numbers_in

KEYS = ["group", "raw"]
SMOOTH_LIMITS = 25.0, 75.0  # beyond them, models extrapolate and programs clip as they like
_ANY_LIMITS = -40.0, 140.0
_SURELY_EXTREME = 15.0  # T points from the mean: what is asked of a norm beyond those limits
_RANKIT = 4
_TIES = {"lowest": -1, "highest": 1}


class NormTable(Table):
    unit = 10.0

    def __init__(self, fit: Callable[..., FittedNorms], cases: pd.DataFrame) -> None:
        """`fit` makes the norms of the `cases`, and takes other options of their method."""
        self._fit, self._cases, self._norms = fit, cases[KEYS].astype(float), fit()
        self._cells = self._cases.drop_duplicates().sort_values(KEYS)
        group, raw = self._cells.to_numpy().T
        limits = _ANY_LIMITS if isinstance(self._norms, ConventionalNorms) else SMOOTH_LIMITS
        norms = self._norms.predict_norm(raw, group, *limits)
        high, low = (sign * (norms[:, None] - 50) > _SURELY_EXTREME for sign in (1, -1))
        self.beyond = (
            np.where(high, 50 + _SURELY_EXTREME, -np.inf),
            np.where(low, 50 - _SURELY_EXTREME, np.inf),
        )
        norms[np.isclose(norms[:, None], limits, 0, 1e-6).any(axis=1)] = np.nan
        index = pd.MultiIndex.from_frame(self._cells)
        super().__init__(pd.DataFrame({"norm": norms}, index), "norm table", "cases")

    def cell(self, row: int, column: int) -> str:
        return "the norm of raw score {1:g} in group {0:g}".format(*self._cells.iloc[row])

    def _aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        if not set(KEYS) <= set(table.columns):
            table = in_order(table, range(len(self._cases)), "cases").reset_index(drop=True)
            table = table.assign(**{key: self._cases[key].to_numpy() for key in KEYS})
        numbers = pd.DataFrame(numbers_in(table)).round(dict.fromkeys(KEYS, 9))
        found = self._cells.round(9).merge(numbers, "left", KEYS)
        if "norm" in found:  # of rows for one cell, the one that is farthest off counts
            cell_of = found.groupby(KEYS).ngroup().to_numpy()
            gaps = np.nan_to_num(np.abs(found["norm"] - self.values[cell_of, 0]), nan=np.inf)
            found = found.iloc[np.lexsort([-gaps, cell_of])]
        if not len(self._cells.round(9).merge(numbers, "inner", KEYS)):
            raise FaultError(Cause.OUTPUT, "Its groups and raw scores are not those of the data.")
        return found.drop_duplicates(KEYS)

    def undos(self, stated: Bools) -> list[Undo]:
        return [self._signs, self._lines]

    def _signs(self, values: Floats) -> Iterator[Undone]:
        yield Finding(Cause.SIGN, "A higher raw score has the lower norm."), 100 - values

    def _with_ranks(self, side: int, constant: float) -> Self:
        """Tied cases take the lowest or highest of their ranks."""
        sample = self._norms.sample
        weights = pd.Series(sample.case_weights).groupby([sample.group, sample.raw])
        n = weights.size().groupby(level=0).transform("sum")
        tied = n * weights.sum() / weights.sum().groupby(level=0).transform("sum")
        ranks = tied.groupby(level=0).cumsum() - (tied - 1) * (1 - side) / 2
        shares = ((ranks - constant) / (n + 1 - 2 * constant)).reindex(self._expected.index)
        return self.holding(50 + 10 * ndtri(shares.to_numpy()[:, None]))

    def _with_shares(self, side: int) -> Self:
        """A count has none or all of its own probability below it."""
        group, raw = self._cells.to_numpy().T
        norms = self._norms.model.predict_norm(raw + side * 0.499999, group, _ANY_LIMITS)
        return self.holding(norms[:, None])

    def variants(self) -> list[Variant]:
        def other(**options: object) -> Callable[[], NormTable]:
            return partial(NormTable, partial(self._fit, **options), self._cases)

        found: list[Variant] = []
        if self._norms.sample.weights is not None:
            found.append((UNWEIGHTED, other(weights=None)))
        is_parametric = isinstance(self._norms, ParametricNorms)
        for method, constant in RANK_CONSTANTS.items() if not is_parametric else ():
            formula = f"(rank − {constant:.4g}) / (n + {1 - 2 * constant:.4g})"
            text = f"Percentiles are {formula}, cNORM's method {method}, and not (rank − 0.5) / n."
            found += [(Finding(Cause.RANKS, text), other(method=method))] * (method != _RANKIT)
            for name, side in _TIES.items() if isinstance(self._norms, ConventionalNorms) else ():
                text = f"Tied scores take their {name} rank, not the middle one, in {formula}."
                found.append((Finding(Cause.TIES, text), partial(self._with_ranks, side, constant)))
        if is_parametric and np.isfinite(self._norms.possible).all():
            for side, share in ((-1, "none"), (1, "all")):
                text = f"A percentile counts {share} of the score's own probability, not half."
                found.append((Finding(Cause.TIES, text), partial(self._with_shares, side)))
        return found

    def effects(self, values: Floats) -> str:
        return movement(values, self.values, "T scores")
