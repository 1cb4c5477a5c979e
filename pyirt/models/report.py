"""The HTML page of a fit."""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pyirt import pages
from pyirt.data.atomic import check_output, replacing
from pyirt.errors import PyirtError
from pyirt.models.plots import plot
from pyirt.models.result import MirtFit

_MOST_DRAWN, _OPEN_UP_TO = 120, 40  # items


def _table(title: str, compute: Callable[[], Any]) -> Iterator[str]:
    found = compute()
    frame = found.to_frame() if found.ndim == 1 else found
    counts = {name: "{:.0f}".format for name in frame if name in ("N", "df")}
    yield pages.table(title, frame, _OPEN_UP_TO, formatters=counts, index_names=False)
    yield pages.bullets(found.attrs.get("notes", ()))


def _plot(fit: MirtFit, kind: str, title: str, group: Any = None) -> Iterator[str]:
    items = list(fit.table.items[:_MOST_DRAWN]) if kind in ("trace", "empirical") else None
    figure: Any = plot(fit, kind, items, group, is_shown=False)[0].figure
    yield pages.element(
        "h3",
        title
        + f", the first {_MOST_DRAWN}" * (len(items or ()) == _MOST_DRAWN < len(fit.table.items)),
    )
    yield pages.image(figure, title)


def _sections(fit: MirtFit) -> dict[str, dict[str, Callable[[], Iterator[str]]]]:
    is_one, groups = fit.table.n_factors == 1, fit.table.groups
    tables: dict[str, dict[str, Callable[[], Any]]] = {
        "Items": {"Estimates": fit.main_table}
        | (
            {"In the IRT form": partial(fit.coef, True)}
            if is_one
            else {"Factor correlations": fit.factor_correlations}
        )
        | {"Loadings": fit.summary},
        "Fit": {
            "Reliability of EAP scores": fit.empirical_rxx,
            "The model": partial(fit.m2, "C2" if fit.table.bank.n_categories > 2 else "M2*"),
            "Each item": partial(fit.itemfit, ["S_X2", "infit"][: 1 + is_one]),
        },
    }
    sections: dict[str, dict[str, Callable[[], Iterator[str]]]] = {
        heading: {title: partial(_table, title, compute) for title, compute in parts.items()}
        for heading, parts in tables.items()
    }
    plots = {
        "Test information": ("info", None),
        "Wright map" + f" of group {groups[0]}" * (len(groups) > 1): ("wright", groups[0]),
        "Category curves": ("trace", None),
        "Observed (dots) and fitted (lines) item scores": ("empirical", None),
    }
    drawn: dict[str, Callable[[], Iterator[str]]] = {
        title: partial(_plot, fit, kind, title, group) for title, (kind, group) in plots.items()
    }
    return sections | ({"Plots": drawn} if is_one else {})


def write_report(fit: MirtFit, path: str | os.PathLike[str]) -> None:
    check_output(path, (".html",))
    parts = [*(pages.element("p", line) for line in fit._headline()), pages.bullets(fit.notes)]
    for heading, section in _sections(fit).items():
        parts.append(pages.element("h2", heading))
        for title, make in section.items():
            try:
                with warnings.catch_warnings(action="ignore"):  # they are notes too
                    parts += list(make())
            except PyirtError as error:
                parts.append(pages.element("p", f"{title}: left out. {error}"))
    with replacing(path) as draft:
        draft.write_text(pages.page("Item response model", parts), "utf-8", "backslashreplace")
