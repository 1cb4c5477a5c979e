"""The Mantel-Haenszel test of DIF, which needs no model (Holland & Thayer, 1988)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pyirt.data.answers import Answers
from pyirt.data.booklets import booklet_numbers, booklets
from pyirt.data.responses import as_responses, item_index
from pyirt.data.sample import require_binary
from pyirt.data.selection import chosen_items
from pyirt.data.variables import person_groups, person_weights
from pyirt.errors import ModelError, listing
from pyirt.invariance.adjustment import adjusted
from pyirt.numerics.arrays import Bools, Floats, Ints

_ETS_UNIT = -2.35  # delta per logit
_LEAST_MATCHED = 0.75  # with fewer, an item with much DIF can pass as class A
_NEGLIGIBLE, _LARGE, _ONE_SIDED_Z, _LEVEL = 1.0, 1.5, 1.645, 0.05


def _tables(
    answers: Answers, is_anchor: Bools, groups: Ints, weights: Floats
) -> tuple[Ints, Floats]:
    """Each stratum's item, and its (strata, group, answer) counts.

    A stratum is those who answered the same items with the same sum on the anchors and this item.
    """
    order, edges = booklets(answers)
    booklet = booklet_numbers(order, edges)
    scores = answers.sum_by_person(np.outer(is_anchor, [0.0, 1.0])).astype(np.int64)
    counts, items = answers.counts, answers.items.astype(np.int64)
    levels = (booklet * (scores.max() + 2) + scores).repeat(counts) + answers.codes * ~is_anchor[
        items
    ]
    keys, stratum = np.unique(levels * answers.n_items + items, return_inverse=True)
    cells = 4 * stratum + 2 * groups.repeat(counts) + answers.codes
    tables = np.bincount(cells, weights.repeat(counts), 4 * keys.size).reshape(-1, 2, 2)
    usable = tables.sum(axis=2).all(axis=1)
    if edges.size > 2 and tables[usable].sum() < _LEAST_MATCHED * tables.sum():
        raise ModelError(
            f"Only {tables[usable].sum() / tables.sum():.0%} of the answers have a match in the "
            "other group, because few persons answered the same items. Use dif or anchortest, "
            "which allow missing answers, or score those as wrong if they are."
        )
    return keys[usable] % answers.n_items, tables[usable].astype(float)


def mantel_haenszel(
    data: Any, group: Any, *, anchors: Any = None, freq_weights: Any = None, p_adjust: str = "holm"
) -> pd.DataFrame:
    """For each binary item, compare two groups among persons of the same sum score.

    Returns `X2` (with the continuity correction), `p`, `adj_p`, the `odds_ratio` in favour of the
    first group, `delta` = −2.35·ln(odds ratio) with its `se`, the `n` persons who have a match in
    the other group, and the `ETS` class A, B or C.

    Parameters
    ----------
    anchors
        The items whose sum matches the persons, besides the one tested; by default all.
    """
    responses = as_responses(data)
    require_binary(responses, "the Mantel-Haenszel test")
    groups, labels = person_groups(group, responses.persons, "group")
    if len(labels) != 2:
        raise ModelError(
            f"group must have two values, not {listing(labels)}. Compare them in pairs."
        )
    weights = np.ones(groups.size)
    if freq_weights is not None:
        weights = person_weights(freq_weights, responses.persons, "freq_weights", True)
    is_anchor = chosen_items(responses.items, anchors, "anchors")
    items, tables = _tables(responses.answers, is_anchor, groups, weights)

    def total(amounts: Floats) -> Floats:
        return np.bincount(items, amounts, len(responses.items)).astype(float)

    (wrong, right), (other_wrong, other_right) = tables.transpose(1, 2, 0)
    n, sizes, answers = tables.sum(axis=(1, 2)), tables.sum(axis=2), tables.sum(axis=1)
    excess = np.abs(total(right - sizes[:, 0] * answers[:, 1] / n))
    variance = total(sizes.prod(axis=1) * answers.prod(axis=1) / (n**2 * (n - 1)))
    pro, contra, alike = right * other_wrong / n, wrong * other_right / n, (right + other_wrong) / n
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = (excess - 0.5 * (excess >= 0.5)) ** 2 / np.where(variance > 0, variance, np.nan)
        ratio = total(pro) / total(contra)
        # Robins, Breslow and Greenland (1986)
        spread = (
            total(alike * pro) / total(pro) ** 2 + total((1 - alike) * contra) / total(contra) ** 2
        )
        spread += total(alike * contra + (1 - alike) * pro) / (total(pro) * total(contra))
        delta, se = _ETS_UNIT * np.log(ratio), -_ETS_UNIT * np.sqrt(spread / 2)
    p, size = chdtrc(1, statistic), np.abs(delta)
    is_large = (size >= _LARGE) & ~(size - _NEGLIGIBLE <= _ONE_SIDED_Z * se)
    classes = np.where((p >= _LEVEL) | (size < _NEGLIGIBLE), "A", np.where(is_large, "C", "B"))
    columns = {"X2": statistic, "p": p, "adj_p": adjusted(p, p_adjust), "odds_ratio": ratio}
    columns |= {"delta": delta, "se": se, "n": total(n).astype(np.int64)}
    table = pd.DataFrame(columns, item_index(responses.items))
    return table.assign(ETS=pd.Series(classes, table.index).where(np.isfinite(p)))
