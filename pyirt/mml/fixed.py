"""Fixed-item calibration (Kim, 2006) as arguments of `mirt` or `multiple_group`."""

import itertools
from collections.abc import Sequence
from typing import Any

from pyirt.data.responses import Responses, as_responses
from pyirt.errors import ModelError, listing
from pyirt.items import ITEM_TYPES
from pyirt.mml.model import ItemModel
from pyirt.mml.problem import MirtOptions, Problem
from pyirt.mml.specification import each_itemtype, specify
from pyirt.mml.table import LATENT, LATENT_NAMES


def _itemtypes(
    old: ItemModel, responses: Responses, itemtype: str | Sequence[str] | None
) -> list[str]:
    known = dict(zip(old.table.items, old.itemtypes, strict=True))
    if itemtype is None and len(set(old.itemtypes)) == 1:
        itemtype = old.itemtypes[0]
    types = each_itemtype(itemtype, responses)
    return [known.get(item, name) for item, name in zip(responses.items, types, strict=True)]


def specify_fixed(
    data: Any,
    old: ItemModel,
    model: int | str,
    itemtype: str | Sequence[str] | None,
    group: Any,
    options: MirtOptions,
) -> Problem:
    import pandas as pd

    if not isinstance(old, ItemModel) or len(old.table.groups) > 1:
        raise ModelError("old must be a result of mirt or from_coef, with one group.")
    responses, codebook = as_responses(data), old.codebook
    codes = dict(
        zip(old.table.items, itertools.compress(codebook.categories, codebook.kept), strict=True)
    )
    if not codes.keys() & set(responses.items):
        raise ModelError(
            f"No column of the data is an item of the old model, which has {listing(codes)}. "
            "Give the common items the same names."
        )
    responses = responses.with_codes(codes)
    itemtypes = _itemtypes(old, responses, itemtype)

    known = old.table.to_frame()[["item", "name", "value"]].assign(free=False, tie=0)
    rows = [known[known["item"].isin(list(codes.keys() & set(responses.items)))]]
    for item, name in zip(responses.items, itemtypes, strict=True):
        if item not in codes and name in old.itemtypes and ITEM_TYPES[name].is_rating_scale:
            # A new item joins the old rating scale: its thresholds are known, its offset is not.
            sibling = known[known["item"] == old.table.items[old.itemtypes.index(name)]]
            sibling = sibling[sibling["name"] != "a1"].assign(item=pd.Series([item] * len(known)))
            rows.append(sibling.assign(free=sibling["name"] == "c"))
    moments = old.table.value[old.table.latent_rows[0]]
    rows.append(
        pd.DataFrame({"item": LATENT, "name": LATENT_NAMES, "value": moments, "free": True})
    )
    if options.get("pars") is not None:
        raise ModelError("fixed_calib makes pars itself. Give priors and bounds as model syntax.")
    invariance = () if group is None else responses.items
    options = options | {"pars": pd.concat(rows, ignore_index=True)}
    return specify(responses, model, itemtypes, group=group, invariance=invariance, **options)
