"""Calibrate two halves of a sample apart, and compare them without being fooled by the split."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirt.cml.andersen import AndersenTest, andersen_test
from pyirt.data.answers import Answers
from pyirt.data.pairs import pair_sums
from pyirt.data.responses import item_index
from pyirt.display import Displayed
from pyirt.errors import ModelError, check_option, listing
from pyirt.invariance.adjustment import METHODS, adjusted
from pyirt.invariance.halves import Halves, halves_of
from pyirt.invariance.linking import Link, link
from pyirt.models.fit import mirt
from pyirt.models.result import MirtFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INVALID = (
    "INVALID as a test of invariance: splitting on the items' own sum score makes marginal slopes "
    "collapse even when the model is true. These figures only demonstrate that."
)


@dataclass(frozen=True, eq=False, repr=False)
class Invariance(Displayed):
    """The result of `check_invariance`.

    Attributes
    ----------
    table
        The sizes of the halves, and how alike their estimates are.
    items
        Each item's estimates in both halves on one scale, with its test.
    moved
        The items whose adjusted p is below the level.
    comparison
        The `Link` between the halves, or after a split by sum score Andersen's test.
    """

    table: "pd.Series[float]"
    items: pd.DataFrame
    moved: list[Any]
    comparison: Link | AndersenTest
    description: str
    notes: tuple[str, ...]

    def plot(self, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """One half's difficulties against the other's."""
        return self.comparison.plot(level=level, ax=ax)

    def _headline(self) -> list[str]:
        figures = (
            f"{name}: {value:,.0f}" if str(name)[:2] in ("n ", "df") else f"{name}: {value:.3f}"
            for name, value in self.table.items()
        )
        untested = self.items.index[self.items["p"].isna()]
        return [
            self.description,
            *figures,
            f"Moved beyond estimation error: {listing(self.moved, 30) or 'none'}",
            *[f"Not tested: {listing(untested, 30)}"] * (untested.size > 0),
        ]

    def main_table(self) -> pd.DataFrame:
        return self.items


def _mean_difficulties(fit: MirtFit) -> "pd.Series[float]":
    return fit.coef(irt_pars=True).filter(regex=r"^b\d*$").mean(axis=1)


def _mean_correlation(answers: Answers) -> float:
    sums = pair_sums(answers, answers.codes.astype(float), np.ones(answers.n_persons))
    return float(pd.Series(sums.correlations[np.tri(answers.n_items, k=-1, dtype=bool)]).mean())


def _of_each_half(halves: Halves) -> dict[str, float]:
    everyone, sizes = halves.responses.answers, {}
    correlations = {"mean item correlation": _mean_correlation(everyone)}
    for number, label in enumerate(halves.labels):
        answers = everyone.of_persons(np.flatnonzero(halves.half_of == number))
        sizes[f"n {label}"] = float(np.count_nonzero(answers.counts))
        correlations[f"mean item correlation {label}"] = _mean_correlation(answers)
    return sizes | correlations


def _purified(fits: list[MirtFit], method: str, level: float) -> Link:
    """An item that moved pulls the link, and makes others seem to move. Drop the worst in turn."""
    linked = link(fits[0], fits[1], method)
    anchors = linked.items.index
    while anchors.size > len(linked.items) / 2 + 1:
        tests = linked.items.loc[anchors]
        if not (tests["adj_p"] < level).any():
            break
        anchors = anchors.delete(int(np.nanargmax(tests["W"] / tests["df"])))
        linked = link(fits[0], fits[1], method, anchors=anchors)
    return linked


def _marginal(
    halves: Halves, itemtype: Any, method: str, level: float
) -> tuple[Link, dict[str, float], list[str]]:
    def fit_each(kind: Any, se: bool) -> list[MirtFit]:
        return [
            mirt(halves.responses, 1, kind, se=se, freq_weights=halves.half_of == n) for n in (0, 1)
        ]

    fits = fit_each(itemtype, True)
    linked = _purified(fits, method, level)
    compared = linked.items.index
    low, high = (_mean_difficulties(fit).loc[compared] for fit in fit_each("Rasch", False))
    slopes = [fit.coef()["a1"].loc[compared] for fit in fits]
    figures = {
        "Rasch difficulty correlation": low.corr(high),
        "Rasch difficulty shift": (high - low).mean(),
    }
    if slopes[0].nunique() > 1:
        figures["difficulty correlation"] = linked.items["b_base"].corr(linked.items["b_new"])
        figures["slope correlation"] = slopes[0].corr(slopes[1])
        figures |= {
            f"median slope {label}": own.median()
            for label, own in zip(halves.labels, slopes, strict=True)
        }
    notes = [
        f"In half {label!r}: {note}"
        for label, fit in zip(halves.labels, fits, strict=True)
        for note in fit.notes
    ]
    return linked, figures | {"A": linked.A, "B": linked.B}, [*notes, *linked.notes]


def _conditional(halves: Halves) -> tuple[AndersenTest, pd.DataFrame, dict[str, float]]:
    test = andersen_test(halves.responses, "median")
    items, slopes = test.itempar().join(test.wald()), mirt(halves.responses).coef()["a1"]
    figures = {"Andersen's LR": test.statistic, "df": float(test.df), "p": test.pvalue}
    figures["Rasch difficulty correlation"] = items["low"].corr(items["high"])
    figures["correlation of shift and slope"] = items["shift"].corr(slopes)
    return test, items.assign(slope=slopes), figures


def check_invariance(
    data: Any,
    split: Any = "random",
    itemtype: Any = None,
    *,
    method: str = "Stocking-Lord",
    marginal: bool = False,
    level: float = 0.05,
    p_adjust: str = "holm",
    seed: Any = None,
) -> Invariance:
    """Split the persons in two, calibrate each half, and name the items that moved.

    Parameters
    ----------
    data
        Wide data, or a long table with the columns ``id``, ``item`` and ``resp``.
    split
        ``"random"``; ``"sum"``, the items' own sum score; ``"other"``, the score on the odd items,
        to calibrate the even ones; a column's name; or a value for each person. A number with more
        than two values is split above its median.
    itemtype, method
        As for `mirt` and `link`.
    marginal
        A split by ``"sum"`` goes to conditional estimates and Andersen's test, which stay valid.
        This asks for marginal ones all the same.
    level, p_adjust
        An item has moved if its adjusted p is below `level`.
    """
    if not (isinstance(level, float) and 0 < level < 1):
        raise ModelError(f"level={level!r} must lie between 0 and 1, such as 0.05.")
    check_option("p_adjust", p_adjust, METHODS)
    halves, by_sum = halves_of(data, split, seed), isinstance(split, str) and split == "sum"
    if min(np.count_nonzero(halves.half_of == half) for half in (0, 1)) == 0:
        raise ModelError("Nobody lies above the median, so one half is empty. Split another way.")
    comparison: Link | AndersenTest
    if by_sum and not marginal:
        if itemtype not in (None, "Rasch"):
            raise ModelError(
                f"A split by sum score can test only Rasch models. For {itemtype!r}, use "
                "split='other'."
            )
        comparison, items, figures = _conditional(halves)
        notes, kind = list(comparison.notes), "conditional"
    else:
        comparison, figures, notes = _marginal(halves, itemtype, method, level)
        items, kind = comparison.items.reindex(item_index(halves.responses.items)), "marginal"
        notes = [_INVALID] * by_sum + notes
    if n := np.count_nonzero((halves.half_of < 0) & (halves.responses.answers.counts > 0)):
        notes.append(f"{n:,} persons lack the value that splits, and are in neither half.")
    warning = "INVALID: " * (by_sum and marginal)
    items["adj_p"] = adjusted(items["p"].to_numpy(), p_adjust)
    return Invariance(
        table=pd.Series(_of_each_half(halves) | figures),
        items=items,
        moved=items.index[items["adj_p"] < level].tolist(),
        comparison=comparison,
        description=f"{warning}Split by {halves.description}, {kind} estimates",
        notes=tuple(notes),
    )
