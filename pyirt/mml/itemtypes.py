"""The `itemtype` argument."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pyirt.data.responses import Responses
from pyirt.data.sample import Sample
from pyirt.data.tables import is_series
from pyirt.errors import ModelError, check_option, listing
from pyirt.items import ITEM_TYPES


def usual_types(responses: Responses) -> list[str]:
    return ["graded" if len(codes) > 2 else "2PL" for codes in responses.categories]


def each_itemtype(itemtype: Any, items: Sequence[Hashable], usual: Sequence[Any]) -> list[str]:
    """From one type, a type for each item, or types by name. Items without one get the `usual`."""
    if is_series(itemtype) and itemtype.index.tolist() != list(range(len(items))):
        itemtype = itemtype.to_dict()
    if isinstance(itemtype, Mapping):
        if unknown := itemtype.keys() - set(items):
            raise ModelError(f"itemtype names {listing(unknown)}, which is no item.")
        itemtype = list(map(itemtype.get, items, usual))
    elif itemtype is None:
        itemtype = usual
    elif isinstance(itemtype, str) or not np.iterable(itemtype):
        itemtype = [itemtype] * len(items)
    if len(itemtype) != len(items):
        raise ModelError(f"itemtype needs one value, or {len(items)}, not {len(itemtype)}.")
    for name in set(itemtype):
        check_option("itemtype", name, ITEM_TYPES)
    return list(itemtype)


def require_common_codes(responses: Responses, sample: Sample, itemtypes: Sequence[str]) -> None:
    for itemtype in {name for name in set(itemtypes) if ITEM_TYPES[name].is_rating_scale}:
        columns = np.flatnonzero(sample.kept_items)[np.array(itemtypes) == itemtype]
        shown = {responses.categories[column]: responses.items[column] for column in columns}
        if len(shown) > 1:
            raise ModelError(
                f"The {itemtype} needs items with the same codes, but {listing(shown.values())} "
                f"show {listing(shown)}. Recode them, or use 'gpcm' or 'graded'."
            )
