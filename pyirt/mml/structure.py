"""The factors that the `model` argument names, and which items load on each."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyirt.data.tables import is_series
from pyirt.errors import ModelError, listing
from pyirt.items.family import numbered
from pyirt.mml.statements import factors_in
from pyirt.numerics.arrays import Bools

MOST_FACTORS = 100
MOST_EXPLORED = 20
_MEAN_NONE = ("", "-", "NA", "nan", "None", "S0", "0")


class TwoTier(NamedTuple):
    """The `model` of `bfactor`."""

    specific: Any
    general: str | None  # syntax; if it names no factor, there is one on all items


Model = int | str | TwoTier


class Structure(NamedTuple):
    factors: tuple[str, ...]
    loads: Bools  # (all items, factors)
    syntax: str | None = None
    n_specific: int = 0  # the last factors, in a model from `bfactor`
    is_exploratory: bool = False

    @property
    def n_axes(self) -> int:
        """Of mirt's grid."""
        return len(self.factors) - max(self.n_specific - 1, 0)


def _specific_factors(specific: Any, items: Sequence[Hashable]) -> dict[str, Bools]:
    import pandas as pd

    if is_series(specific) and specific.index.tolist() != list(range(len(items))):
        specific = specific.to_dict()
    if isinstance(specific, Mapping):
        if unknown := specific.keys() - set(items):
            raise ModelError(f"specific names {listing(unknown)}, which is no item.")
        specific = list(map(specific.get, items))
    if np.ndim(specific) != 1 or len(specific) != len(items):
        raise ModelError(
            f"specific needs a number or a name for each of the {len(items)} items, with None "
            "for an item that has no specific factor."
        )
    numbers, labels = pd.factorize(pd.Series(list(specific), dtype=object), sort=True)
    names = [label if isinstance(label, str) else f"S{label:g}" for label in labels]
    if odd := [name for name in names if name != name.strip() or name in _MEAN_NONE]:
        raise ModelError(
            f"specific has the factor {listing(odd)}. Number factors from 1 or name them, and give "
            "None for an item that has no specific factor."
        )
    if not names or len(set(names)) < len(names):
        raise ModelError("specific must name one or more factors, each in one way.")
    return {name: numbers == number for number, name in enumerate(names)}


def structure_of(model: Any, items: Sequence[Hashable]) -> Structure:
    syntax, specific = model, {}
    if isinstance(model, TwoTier):
        syntax, specific = model.general or "# none", _specific_factors(model.specific, items)
        if not isinstance(syntax, str):
            raise ModelError(f"model2={syntax!r} must be syntax, such as 'A = 1-8\\nB = 9-16'.")
    elif isinstance(model, int | np.integer) and 1 <= model <= MOST_EXPLORED:
        loads = np.ones((len(items), model), bool)
        return Structure(numbered("F", 1, int(model)), loads, is_exploratory=bool(model > 1))
    if not isinstance(syntax, str):
        raise ModelError(
            f"model={syntax!r} is not supported. Use mirt syntax, or a number of factors from 1 to "
            f"{MOST_EXPLORED}."
        )
    general = factors_in(syntax, items)
    if not (general or specific):
        raise ModelError(f"The model names no factor. Add a line such as F = 1-{len(items)}.")
    general = general or {"G": np.ones(len(items), bool)}
    if shared := general.keys() & specific.keys():
        raise ModelError(f"{listing(shared)} names a general and a specific factor. Rename one.")
    factors = general | specific
    if len(factors) > MOST_FACTORS:
        raise ModelError(f"The model has {len(factors):,} factors. The limit is {MOST_FACTORS}.")
    if len(factors) > 1 and (taken := [n for n in factors if n == "h2" or n.startswith("SE_")]):
        raise ModelError(f"{listing(taken)} would be confused with a column of results. Rename it.")
    return Structure(tuple(factors), np.column_stack(list(factors.values())), syntax, len(specific))
