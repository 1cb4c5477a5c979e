"""Curves over ability, on one Axes or in a panel for each item."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyirt.errors import ModelError
from pyirt.numerics.arrays import Floats
from pyirt.plots.labels import shortened

MOST_PANELS = 200
_MOST_IN_LEGEND, _DISTINCT_COLOURS = 24, 10
_PANEL, _GAP, _MARGIN, _LEGEND = (2.0, 1.45), (0.14, 0.34), 0.7, 1.9  # inches


def new_figure(size: tuple[float, float], is_shown: bool, **options: Any) -> Figure:
    """One that `is_shown` belongs to pyplot."""
    if not is_shown:
        return Figure(size, **options)
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, **options)


def panels(n: int, has_legend: bool, is_shown: bool) -> list[Axes]:
    """Laid out by hand, because an automatic layout takes many seconds for 100 of them."""
    if n > MOST_PANELS:
        raise ModelError(
            f"A figure holds up to {MOST_PANELS} items. Choose some with which_items=."
        )
    if n == 1:
        return [new_figure((6.4, 4.2), is_shown, layout="constrained").add_subplot()]
    across = min(n, 5 if n <= 50 else 6)
    down, right = math.ceil(n / across), _LEGEND if has_legend else _GAP[0]
    width = across * (_PANEL[0] + _GAP[0]) + _MARGIN + right
    height = down * (_PANEL[1] + _GAP[1]) + _MARGIN
    edges = {"left": _MARGIN / width, "right": 1 - right / width, "bottom": _MARGIN / height}
    gaps = {
        "wspace": _GAP[0] / _PANEL[0],
        "hspace": _GAP[1] / _PANEL[1],
        "top": 1 - _GAP[1] / height,
    }
    figure = new_figure((width, height), is_shown)
    grid = figure.add_gridspec(down, across, **edges, **gaps)
    axes = [figure.add_subplot(grid[divmod(place, across)]) for place in range(n)]
    for place, ax in enumerate(axes):
        is_left, is_last = place % across == 0, place + across >= n
        ax.tick_params(labelleft=is_left, labelbottom=is_last, labelsize=8)
        ax.yaxis.label.set(visible=is_left, size=8)
        ax.xaxis.label.set(visible=is_last, size=8)
    return axes


def colours(n: int) -> Any:
    if n <= _DISTINCT_COLOURS:
        return [f"C{number}" for number in range(n)]
    return colormaps["viridis"](np.linspace(0, 0.95, n))


def draw_lines(
    ax: Axes, theta: Floats, lines: Mapping[str, tuple[Floats, Any]], ylabel: str
) -> None:
    """`lines` has the heights and the colour of each, by its label."""
    for label, (heights, colour) in zip(shortened(lines), lines.values(), strict=True):
        ax.plot(theta, heights, color=colour, label=label, linewidth=1.3)
    ax.set(xlim=theta[[0, -1]], xlabel="Ability θ", ylabel=ylabel)


def finish(axes: list[Axes], titles: list[Hashable], legend: str | None, is_own: bool) -> None:
    """All get one vertical scale. A figure that `is_own` has room for a legend beside it."""
    top = max(ax.get_ylim()[1] for ax in axes)
    size, length = (11, 60) if len(axes) == 1 else (8.5, 26)
    for ax, title in zip(axes, shortened(titles, length), strict=True):
        ax.set_ylim(min(ax.get_ylim()[0], 0) if len(axes) == 1 else -0.04 * top, top)
        # A given y spares matplotlib a search for room, which is slow.
        ax.set_title(title, size=size, parse_math=False, y=1.0, pad=4)
    lines = {
        line.get_label(): line
        for ax in axes
        for line in ax.get_lines()
        if line.get_marker() == "None"
    }
    if legend is None or not 1 < len(lines) <= _MOST_IN_LEGEND:
        return
    options: dict[str, Any] = {
        "title": legend,
        "fontsize": 8,
        "title_fontsize": 8,
        "frameon": False,
    }
    labels = [f" {label}" for label in lines]  # one that starts with _ would be left out
    if is_own and len(axes) > 1:
        drawn = axes[0].figure.legend(lines.values(), labels, loc="upper right", **options)
    else:
        drawn = axes[-1].legend(lines.values(), labels, **options)
    for text in drawn.get_texts():
        text.set_parse_math(False)
