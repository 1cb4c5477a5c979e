"""Fixed-item calibration (Kim, 2006) as arguments of `mirt` or `multiple_group`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pyirt.data.coding import check_missing_against
from pyirt.data.layouts import read_wide
from pyirt.data.missing import Missing
from pyirt.data.responses import Codebook, Responses
from pyirt.data.tables import default_item_names
from pyirt.errors import DataError, ModelError, listing
from pyirt.items import ITEM_TYPES
from pyirt.mml.itemtypes import each_itemtype, usual_types
from pyirt.mml.problem import MirtOptions, Problem, check_keywords
from pyirt.mml.specification import specify
from pyirt.mml.table import LATENT
from pyirt.models.model import ItemModel

if TYPE_CHECKING:
    import pandas as pd


def _itemtypes(old: ItemModel, responses: Responses, itemtype: Any) -> list[str]:
    usual = usual_types(responses)
    if len(set(old.itemtypes)) == 1:
        kind, sizes = old.itemtypes[0], map(len, responses.categories)
        usual = [
            kind if ITEM_TYPES[kind].family(n) else name
            for n, name in zip(sizes, usual, strict=True)
        ]
    known = dict(zip(old.table.items, old.itemtypes, strict=True))
    return list(map(known.get, responses.items, each_itemtype(itemtype, responses.items, usual)))


def _anchors(old: ItemModel, items: Sequence[Hashable], itemtypes: Sequence[str]) -> "pd.DataFrame":
    """The old items fixed, what new ones share with them, and a free mean and variance."""
    import pandas as pd

    known = old.table.to_frame()[["item", "name", "value"]].assign(free=False, tie=0)
    moments = known[known["item"] == LATENT].assign(free=True)
    rows, olds = [known[known["item"].isin(list(items))], moments], set(old.table.items)
    for name in set(old.itemtypes):
        sibling = known[known["item"] == old.table.items[old.itemtypes.index(name)]]
        is_slope, kind = sibling["name"] == "a1", ITEM_TYPES[name]
        # A rating scale's thresholds are known, and each new item's offset is not.
        shared = sibling[is_slope & ("a1" in kind.fixed) | ~is_slope & kind.is_rating_scale]
        new = [
            item
            for item, own in zip(items, itemtypes, strict=True)
            if own == name and item not in olds
        ]
        shared = shared.drop(columns="item").assign(free=shared["name"] == "c")
        rows.append(pd.DataFrame({"item": pd.Series(new, dtype=object)}).merge(shared, how="cross"))
    return pd.concat([frame for frame in rows if len(frame)], ignore_index=True)


def _with_old_missing(data: Any, old: Codebook) -> Responses:
    """The old missing codes hold for the old items. What they mean in new ones is not guessed."""
    missing = Missing.of({item: own for item in old.items if (own := old.missing.in_item(item))})
    labelled = read_wide(data, missing)
    items = labelled.items or default_item_names(labelled.answers.n_items)
    responses = Responses.of(labelled, missing.within(items), ())
    for item, scores in zip(items, responses.categories, strict=True):
        if doubted := [code for code in scores if code in old.missing.everywhere]:
            raise DataError(
                f"The new item {item!r} has the code {listing(doubted)}, which the old model takes "
                "as missing. Pass pyirt.Responses(data, missing=...) with the codes of these data."
            )
    return responses


def specify_fixed(
    data: Any,
    old: ItemModel,
    model: int | str,
    itemtype: str | Sequence[str] | None,
    group: Any,
    options: MirtOptions,
) -> Problem:
    check_keywords(options)
    if not isinstance(old, ItemModel) or len(old.table.groups) > 1:
        raise ModelError("old must be a result of mirt or from_coef, with one group.")
    old.table.require_one_factor("fixed_calib", "Fix the items with pars.")
    table, codes = old.table, old.codebook.scores
    responses = data if isinstance(data, Responses) else _with_old_missing(data, old.codebook)
    common = [item for item in responses.items if item in codes]
    if not common:
        raise ModelError(
            f"No column of the data is an item of the old model, which has {listing(codes)}. "
            "Give the common items the same names."
        )
    if lost := [row for row in table.inestimable if table.labels[row][1] in common]:
        raise ModelError(
            f"The old model has no estimate of {table.describe(lost)}. Rename that column, so that "
            "it counts as a new item."
        )
    check_missing_against(codes, responses.missing, common)
    responses = responses.with_codes(codes)
    itemtypes = _itemtypes(old, responses, itemtype)
    problem = specify(
        responses,
        model,
        itemtypes,
        group=group,
        invariance=() if group is None else responses.items,
        anchors=_anchors(old, responses.items, itemtypes),
        **options,
    )
    note = f"Linked by {len(common):,} of the old model's {len(codes):,} items: {listing(common)}."
    return replace(problem, notes=(*problem.notes, note))
