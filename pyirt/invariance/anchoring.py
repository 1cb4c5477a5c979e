"""Choose an anchor between two conditional fits, and test the items against it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pyirt.cml.result import RaschFit
from pyirt.data.responses import item_index
from pyirt.data.selection import chosen_items
from pyirt.diagnostics.of_model import noted
from pyirt.errors import ModelError, listing
from pyirt.invariance.adjustment import adjusted
from pyirt.numerics.arrays import Bools, Floats


def shared_items(first: RaschFit, second: RaschFit) -> list[Hashable]:
    """Those whose difficulties mean the same in both: they span the same categories."""
    if not (isinstance(first, RaschFit) and isinstance(second, RaschFit)):
        raise ModelError("Pass two results of raschmodel, pcmodel or rsmodel.")

    def spans(fit: RaschFit) -> dict[Hashable, tuple[int, int]]:
        sample, design, _ = fit.problem.whole
        codes = dict(
            zip(fit.problem.responses.items, fit.problem.responses.categories, strict=True)
        )
        ends = zip(sample.items, design.low, design.top, strict=True)
        return {item: (codes[item][low], codes[item][top]) for item, low, top in ends}

    theirs = spans(second)
    items = [item for item, span in spans(first).items() if theirs.get(item) == span]
    if len(items) < 3:
        raise ModelError(f"The fits share {len(items)} items with the same codes, and need three.")
    return items


def anchor(first: RaschFit, second: RaschFit) -> Hashable:
    """The item around which the two fits' differences are most unequal, by their Gini index.

    That leaves most items without DIF and a few with much (Strobl et al., 2021).
    """
    items = shared_items(first, second)
    gaps = (first.itempar() - second.itempar()).loc[items].to_numpy()
    distances = np.sort(np.abs(gaps - gaps[:, None]), axis=1)
    if not distances.any():
        return items[0]
    ranked = distances @ np.arange(1, gaps.size + 1) / distances.sum(axis=1)
    return items[int(ranked.argmax())]


def anchortest(
    first: RaschFit, second: RaschFit, anchors: Any = None, *, p_adjust: str = "holm"
) -> pd.DataFrame:
    """Wald tests of each item's `shift`, its difficulty in the second fit less that in the first.

    Both are centred on `anchors`, by default the item that `anchor` chooses. A single anchor has no
    test of its own. The fits must be to different persons.
    """
    items = shared_items(first, second)
    chosen = chosen_items(items, [anchor(first, second)] if anchors is None else anchors, "anchors")
    ref = [item for item, is_anchor in zip(items, chosen, strict=True) if is_anchor]
    one, other = (fit.itempar(ref, se=True).loc[items].to_numpy() for fit in (first, second))
    shift, se = other[:, 0] - one[:, 0], np.hypot(one[:, 1], other[:, 1])
    table = shift_tests(items, chosen, shift, se, p_adjust)
    named = set(second.problem.responses.items) - set(items)
    lost = [item for item in first.problem.responses.items if item in named]
    return noted(
        table, [f"Not compared, because a group lacks a category: {listing(lost)}."] * bool(lost)
    )


def shift_tests(
    items: Sequence[Hashable], chosen: Bools, shift: Floats, se: Floats, p_adjust: str
) -> pd.DataFrame:
    z = shift / np.where(chosen & (chosen.sum() == 1), np.nan, se)
    p = 2 * ndtr(-np.abs(z))
    columns = {
        "anchor": chosen,
        "shift": shift,
        "se": se,
        "z": z,
        "p": p,
        "adj_p": adjusted(p, p_adjust),
    }
    return pd.DataFrame(columns, item_index(tuple(items)))
