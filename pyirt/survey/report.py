"""The HTML report of `scaling_sensitivity`."""

import base64
import html
import io
import os
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.figure import Figure

from pyirt import BACKEND
from pyirt.data.output import check_output, replacing
from pyirt.plots.coefficients import figure_size
from pyirt.survey.prediction import INDEX

if TYPE_CHECKING:
    from pyirt.survey.sensitivity_result import Sensitivity

SUFFIXES = (".html",)
_OPEN_UP_TO = 12  # rows
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: .5em 0 1em; font-variant-numeric: tabular-nums }
td, th { padding: .15em .7em; text-align: right; vertical-align: top }
tr { border-bottom: 1px solid #ddd }
details { overflow-x: auto } summary { cursor: pointer; font-weight: 600; margin: .4em 0 }
img { max-width: 100% }
"""


def _table(title: str, table: pd.DataFrame) -> str:
    shares = dict.fromkeys(("p", "p_joint"), "{:.4f}".format)
    counts = dict.fromkeys(("df", "df1", "df2"), "{:.0f}".format)
    body = table.to_html(
        border=0, na_rep="", float_format="{:.3f}".format, formatters=shares | counts
    )
    state = " open" * (len(table) <= _OPEN_UP_TO)
    return f"<details{state}><summary>{title}</summary>{body}</details>"


def _plot(found: "Sensitivity", term: str) -> str:
    figure = Figure(figure_size(len(found.imputations[0].groups)), layout="constrained")
    found.plot(term, ax=figure.add_subplot())
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    source = base64.b64encode(image.getvalue()).decode()
    description = f"The coefficient of {term} by group and scaling"
    return f'<img alt="{description}" src="data:image/png;base64,{source}">'


def write_report(
    found: "Sensitivity", path: str | os.PathLike[str], bootstrap: pd.DataFrame | None
) -> None:
    check_output(path, SUFFIXES)
    has_groups, scalings = len(found.imputations[0].groups) > 1, found.scalings[0].fits
    terms = found.coefficients.index.unique("term")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Scalings</title>',
        f"<style>{_STYLE}</style>",
        "<h1>Does the scaling change the conclusions?</h1>",
        *(f"<p>{html.escape(line)}.</p>" for line in found._headline()[:-1]),
        f"<ul>{''.join(f'<li>{html.escape(note)}</li>' for note in found.notes)}</ul>",
        "<h2>Scaling</h2>",
        _table("Missing values", found.n_missing.to_frame("missing")),
        _table("Fit, as means over the imputations", found.fit_table),
        _table("Slopes", found.slopes(4 if 4 in scalings else 3)),
        _table("Variances of the slopes, tested against 0.01", found.slope_variances()),
        "<h2>Prediction</h2>",
        *(_plot(found, term) for term in (INDEX, f"{INDEX}_mean") if term in terms),
        _table("Fixed effects", found.coefficients),
        _table("Random effects", found.random_cov),
        "<h2>Differences between scalings</h2>",
        *([] if bootstrap is None else [_table("Bootstrap of schools", bootstrap)]),
        _table("Published test of the fixed effects", found.fixed_tests()),
        _table("Published test of G", found.cov_tests()),
        _table("Variances across scalings, tested against 1", found.variances()),
        *(
            [_table("Variances across groups, tested against 1", found.variances("groups"))]
            if has_groups
            else []
        ),
        f"<p>By {BACKEND}.</p></html>",
    ]
    with replacing(path) as draft:
        draft.write_text("\n".join(parts), "utf-8")
