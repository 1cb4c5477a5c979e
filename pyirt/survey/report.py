"""The HTML report of `scaling_sensitivity`."""

import os
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.figure import Figure

from pyirt import BACKEND, pages
from pyirt.data.atomic import check_output, replacing
from pyirt.plots.coefficients import figure_size
from pyirt.survey.prediction import INDEX

if TYPE_CHECKING:
    from pyirt.survey.sensitivity_result import Sensitivity

SUFFIXES = (".html",)


def _table(title: str, table: pd.DataFrame) -> str:
    shares = dict.fromkeys(("p", "p_joint"), "{:.4f}".format)
    counts = dict.fromkeys(("df", "df1", "df2"), "{:.0f}".format)
    return pages.table(title, table, formatters=shares | counts)


def _plot(found: "Sensitivity", term: str) -> str:
    figure = Figure(figure_size(len(found.imputations[0].groups)), layout="constrained")
    found.plot(term, ax=figure.add_subplot())
    return pages.image(figure, f"The coefficient of {term} by group and scaling")


def write_report(
    found: "Sensitivity", path: str | os.PathLike[str], bootstrap: pd.DataFrame | None
) -> None:
    check_output(path, SUFFIXES)
    has_groups, scalings = len(found.imputations[0].groups) > 1, found.scalings[0].fits
    terms = found.coefficients.index.unique("term")
    parts = [
        *(pages.element("p", f"{line}.") for line in found._headline()[:-1]),
        pages.bullets(found.notes),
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
        f"<p>By {BACKEND}.</p>",
    ]
    with replacing(path) as draft:
        draft.write_text(pages.page("Does the scaling change the conclusions?", parts), "utf-8")
