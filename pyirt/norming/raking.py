"""Weights that make a sample match its population, by iterative proportional fitting."""

from collections import Counter, defaultdict
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirt.data.tables import as_pandas, numbers_of
from pyirt.errors import DataError, DataWarning, ModelError, listing, warn
from pyirt.numerics.arrays import Floats, Ints

_MOST_SWEEPS, _SETTLED = 10_000, 1e-12
_ROUNDED_SHARES = 0.02
_UNEVEN_FROM = 10.0


class Margin(NamedTuple):
    level_of: Ints  # (persons,)
    shares: Floats  # (levels,) in the population


def _label(value: Any) -> str:
    """A table of margins mixes text and numbers in one column, so 1, 1.0 and "1" are one level."""
    try:
        return repr(float(value)).removesuffix(".0")
    except (TypeError, ValueError):
        return str(value).strip()


def _margin(data: pd.DataFrame, variable: Any, levels: list[str], shares: Floats) -> Margin:
    if variable not in data.columns:
        raise DataError(
            f"The margins name {variable!r}, but the data have {listing(data.columns)}."
        )
    codes, found = pd.factorize(data[variable])
    if codes.min() < 0:
        row = data.index[codes.argmin()]
        raise DataError(f"{variable!r} is missing in row {row}. Fill it in, or drop the row.")
    seen, counts = list(map(_label, found)), Counter(levels)
    faults = {
        "has the levels {} more than once in the margins": [x for x in counts if counts[x] > 1],
        "has the levels {} in the data, but not in the margins": sorted({*seen} - {*levels}),
        "has nobody at the levels {}. Merge them with others": sorted({*levels} - {*seen}),
        "needs a share above 0 for the levels {}": list(compress(levels, ~(shares > 0))),
    }
    for fault, culprits in faults.items():
        if culprits:
            raise DataError(f"{variable!r} {fault.format(listing(culprits))}.")
    if abs(shares.sum() - 1) > _ROUNDED_SHARES:
        raise DataError(f"The shares of {variable!r} sum to {shares.sum():g}. They must sum to 1.")
    places = {level: place for place, level in enumerate(levels)}
    return Margin(np.array([places[level] for level in seen])[codes], shares / shares.sum())


def margins_of(data: Any, population_margins: Any) -> list[Margin]:
    data, table = (pd.DataFrame(as_pandas(each)) for each in (data, population_margins))
    if (
        table.shape[1] != 3
        or table.empty
        or data.empty
        or pd.isna(cells := table.to_numpy(object)).any()
    ):
        raise ModelError(
            "Raking needs data, and population_margins with three full columns: the variable, its "
            "level, and that level's share of the population."
        )
    shares, rows_of = numbers_of(table.iloc[:, 2], "It holds proportions."), defaultdict(list)
    for row, variable in enumerate(cells[:, 0]):
        rows_of[variable].append(row)
    return [
        _margin(data, variable, list(map(_label, cells[rows, 1])), shares[rows])
        for variable, rows in rows_of.items()
    ]


def compute_weights(data: Any, population_margins: Any, standardized: bool = True) -> Floats:
    """A weight for each row of `data`, so that each variable has its population's shares.

    `population_margins` has three columns: a column of `data`, one of its levels, and that level's
    share. The smallest weight is 1; if not `standardized`, the mean is.
    """
    margins = margins_of(data, population_margins)
    cell_of = np.zeros(margins[0].level_of.size, np.int64)
    for margin in margins:
        cell_of = pd.factorize(cell_of * margin.shares.size + margin.level_of)[0]
    sizes = np.bincount(cell_of)
    member = np.empty(sizes.size, np.int64)
    member[cell_of] = np.arange(cell_of.size)
    cells = [margin.level_of[member] for margin in margins]
    masses = sizes / sizes.sum()
    for _ in range(_MOST_SWEEPS):
        worst = 0.0
        for level_of, margin in zip(cells, margins, strict=True):
            factors = margin.shares / np.bincount(level_of, masses)
            masses, worst = masses * factors[level_of], max(worst, np.abs(factors - 1).max())
        if worst < _SETTLED:
            break
    else:
        raise DataError(
            "No weights meet all the margins, because some combinations of levels have nobody in "
            "the sample. Merge levels, or rake on fewer variables."
        )
    weights = (masses / sizes)[cell_of]
    if (ratio := weights.max() / weights.min()) > _UNEVEN_FROM:
        warn(
            f"One weight is {ratio:.0f} times another, so a few cases carry the norms.", DataWarning
        )
    return np.asarray(weights / (weights.min() if standardized else weights.mean()))
