"""The HTML page of a report."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pyirt import pages
from validation.report import Pairs, Report, Verdict

_COLOURS = {
    Verdict.AGREE: "#0072b2",
    Verdict.KNOWN_DIFFERENCE: "#e69f00",
    Verdict.DISAGREE: "#d5002b",
}
_MOST_PANELS, _PANELS_IN_A_ROW, _MOST_POINTS = 12, 3, 3000
_MOST_STRIPS, _MOST_ROWS = 30, 2000
_SHARES = 1e-8, 1e6  # of the allowance, as far as they are drawn


def _panels(report: Report) -> list[tuple[str, list[Pairs]]]:
    """Those with a disagreement first, then those with the most numbers."""
    found: dict[str, list[Pairs]] = {}
    for pairs in report.pairs:
        found.setdefault(f"{pairs.family}: {pairs.quantity}", []).append(pairs)
    failed = {f"{r.family}: {r.quantity}" for r in report.rows if r.verdict == Verdict.DISAGREE}
    ranked = sorted(found, key=lambda t: (t not in failed, -sum(p.checked.size for p in found[t])))
    return [(title, found[title]) for title in ranked[:_MOST_PANELS]]


def _agreement(report: Report) -> str:
    if not (panels := _panels(report)):
        return ""
    across = min(len(panels), _PANELS_IN_A_ROW)
    down, side = math.ceil(len(panels) / across), 4.5 if across == 1 else 3.0
    figure = Figure((side * across, side * down), layout="constrained")
    for place, (title, parts) in enumerate(panels, 1):
        ax = figure.add_subplot(down, across, place)
        for verdict, colour in reversed(_COLOURS.items()):
            if own := [(p.reference, p.checked) for p in parts if p.verdict == verdict]:
                x, y = np.hstack(own)
                step = math.ceil(x.size / _MOST_POINTS)
                ax.plot(x[::step], y[::step], ".", color=colour, alpha=0.5, label=str(verdict))
        ax.axline((x[0], x[0]), slope=1, color="grey", linewidth=0.8, zorder=0)
        ax.set_title(title.replace(" (", "\n("), size=9, parse_math=False)
        ax.set(xlabel="reference", ylabel="checked")
        ax.legend(fontsize=7, loc="upper left")
    return pages.image(figure, "The checked numbers against those of the reference")


def _allowances(table: pd.DataFrame) -> str:
    table = table[table["allowed"] > 0]
    if table.empty:
        return ""
    strips = table["family"] + [f", layer {layer}" * bool(layer) for layer in table["layer"]]
    names = sorted(strips.unique())[:_MOST_STRIPS]
    figure = Figure((9, 1.3 + 0.3 * len(names)), layout="constrained")
    ax, places = figure.add_subplot(), strips.map({name: n for n, name in enumerate(names)})
    heights = places + np.random.default_rng(0).uniform(-0.3, 0.3, len(table))
    shares = (table["difference"] / table["allowed"]).clip(*_SHARES)
    for verdict, colour in _COLOURS.items():
        own = table["verdict"] == verdict
        ax.plot(shares[own], heights[own], ".", color=colour, alpha=0.5, label=str(verdict))
    ax.axvline(1, color="grey", linewidth=0.8)
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set(xscale="log", xlabel="difference / tolerance", ylim=(len(names) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=len(_COLOURS), frameon=False)
    return pages.image(figure, "How much of its tolerance each comparison uses")


def page_of(report: Report, provenance: Mapping[str, str]) -> str:
    table, text = report.table, {"classes": "text", "float_format": "{:.2g}".format}
    listed = table.sort_values(
        "verdict", key=lambda column: -column.map(list(Verdict).index).astype(int), kind="stable"
    ).head(_MOST_ROWS)
    title = f"Comparisons, the worst first: {len(listed):,} of {len(table):,}"
    counts = pd.DataFrame([report.counts], ["cases"])
    parts = [
        *(pages.element("p", line) for line in report.headline()),
        pages.table("Verdicts", counts),
        pages.element("h2", "Diagnosis"),
        pages.bullets([*report.diagnosis.splitlines(), *report.notes]),
        pages.element("h2", "Agreement"),
        _agreement(report),
        _allowances(table),
        pages.element("h2", "Details"),
        pages.table("Cases", report.main_table(), 30, index_names=False, **text),
        pages.table(title, listed.drop(columns=["reference", "source"]), 0, index=False, **text),
        pages.table(
            "Versions and seeds", pd.Series(provenance).to_frame(), 99, header=False, **text
        ),
    ]
    return pages.page(f"Validation {'passed' if report.ok else 'failed'}", parts)
