"""One group's item parameters against another's."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from scipy.special import ndtri

from pyirt.errors import check_level
from pyirt.numerics.arrays import Floats
from pyirt.plots.labels import shortened

_MOST_LABELS = 25


def agreement_plot(
    values: Floats,
    errors: Floats,
    items: Sequence[Hashable],
    titles: Sequence[str],
    level: float,
    ax: Axes | None,
) -> Axes:
    """`values` and `errors` are (items, 2). Of many items, those that differ most are named."""
    check_level(level)
    ax = ax or pyplot.subplots(figsize=(5.5, 5.5), layout="constrained")[1]
    z = ndtri((1 + level) / 2)
    distances = np.abs(values[:, 1] - values[:, 0]) / np.hypot(*errors.T)
    labels = shortened(items)
    shown = np.flatnonzero(np.isfinite(distances))
    for rank, item in enumerate(shown[np.argsort(-distances[shown])]):
        colour, point = "C3" if distances[item] > z else "C0", tuple(values[item])
        width, height = 2 * z * errors[item]
        ax.add_patch(Ellipse(point, width, height, fill=False, color=colour, linewidth=0.7))
        ax.plot(*point, ".", color=colour)
        if shown.size <= _MOST_LABELS or (distances[item] > z and rank < _MOST_LABELS):
            ax.annotate(
                labels[item], point, (4, 4), textcoords="offset points", size=8, parse_math=False
            )
    ax.axline((0, 0), slope=1, color="grey", linewidth=0.8, zorder=0)
    ends = [*ax.get_xlim(), *ax.get_ylim()]
    ax.set(xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)), aspect="equal")
    ax.set_xlabel(titles[0], parse_math=False)
    ax.set_ylabel(titles[1], parse_math=False)
    return ax
