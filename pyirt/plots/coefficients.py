"""One coefficient by group and scaling."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from scipy.special import stdtrit

from pyirt.errors import check_level

_MARKERS = "osD^v"


def figure_size(n_groups: int) -> tuple[float, float]:
    return 8.0, min(1.8 + 0.34 * n_groups, 60.0)


def coefficient_plot(table: pd.DataFrame, term: str, level: float, ax: Axes | None) -> Axes:
    """`table` has `estimate`, `se` and `df` by group and scaling. Groups are sorted."""
    check_level(level)
    groups = table["estimate"].groupby("group", sort=False).mean().sort_values().index
    ax = ax or pyplot.subplots(figsize=figure_size(len(groups)), layout="constrained")[1]
    scalings = table.index.unique("scaling")
    for scaling, offset, marker in zip(
        scalings, np.linspace(0.28, -0.28, len(scalings)), _MARKERS, strict=False
    ):
        rows = table.xs(scaling, level="scaling").reindex(groups)
        margins = rows["se"] * stdtrit(rows["df"], (1 + level) / 2)
        places = np.arange(len(groups)) + offset
        ax.errorbar(
            rows["estimate"], places, xerr=margins, fmt=marker, ms=3.5, lw=0.8, label=str(scaling)
        )
    labels = [textwrap.fill(str(group), 30, max_lines=1, placeholder="…") for group in groups]
    ax.set_yticks(range(len(groups)), labels, parse_math=False)
    ax.set_ylim(-0.6, len(groups) - 0.4)
    ax.set_xlabel(f"Coefficient of {term}, with {100 * level:g}% intervals", parse_math=False)
    ax.legend(title="Scaling", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
