"""Persons and items on one scale."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pyirt.errors import ModelError
from pyirt.numerics.arrays import Floats
from pyirt.plots.curves import colours, new_figure
from pyirt.plots.labels import shortened

_MOST_NAMED, _BINS, _PERSONS_SHARE = 120, 30, 0.2
_REACH = 2.0  # times the persons' range, beyond which a threshold is drawn at the edge


def wright_map(
    abilities: Floats,
    weights: Floats,
    thresholds: Floats,
    items: Sequence[Hashable],
    ax: Axes | None,
    is_shown: bool = True,
) -> Axes:
    """`thresholds` is (items, steps). Items are sorted by their mean."""
    known, has_place = np.isfinite(abilities), np.isfinite(thresholds).any(axis=1)
    if not (has_place.any() and known.any()):
        raise ModelError("These items have no thresholds to map. Plot their curves instead.")
    order = np.flatnonzero(has_place)[np.argsort(np.nanmean(thresholds[has_place], axis=1))]
    size = float(np.clip(3 + 0.14 * order.size, 7, 20)), 6.0
    ax = ax or new_figure(size, is_shown, layout="constrained").add_subplot()
    counts, edges = np.histogram(abilities[known], _BINS, weights=weights[known])
    room = _PERSONS_SHARE * max(order.size, 8)
    ax.barh(edges[:-1], -room * counts / counts.max(), np.diff(edges), align="edge", color="0.7")
    ax.axvline(0, color="black", linewidth=0.8)

    middle, span = edges.mean(), _REACH * np.ptp(edges) / 2
    shown = thresholds[order].clip(middle - span, middle + span)
    places = np.arange(1, order.size + 1)
    ax.vlines(
        places, np.nanmin(shown, axis=1), np.nanmax(shown, axis=1), color="0.8", linewidth=0.8
    )
    for step, (column, colour) in enumerate(zip(shown.T, colours(shown.shape[1]), strict=True)):
        is_beyond = np.abs(thresholds[order, step] - middle) > span
        ax.plot(
            places[~is_beyond], column[~is_beyond], "o", color=colour, ms=4, label=str(step + 1)
        )
        ax.plot(places[is_beyond], column[is_beyond], "x", color=colour)
    if shown.shape[1] > 1:
        ax.legend(title="Threshold", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    short = shortened(items)
    names = [short[each] for each in order] if order.size <= _MOST_NAMED else []
    labels: dict[str, Any] = {"rotation": 90, "size": 8, "parse_math": False}
    ax.set_xticks([-room / 2, *places[: len(names)]], ["Persons", *names], **labels)
    ax.set(xlim=(-1.05 * room, order.size + 1), ylabel="Ability θ", title="Wright map")
    return ax
