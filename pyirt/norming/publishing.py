"""Rounded norm tables for several ages, as a test's manual prints them."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirt.data.variables import as_numbers
from pyirt.data.writing import write_table
from pyirt.display import Displayed
from pyirt.errors import ModelError, check_count
from pyirt.norming import bands
from pyirt.norming.conventional import Bracketed
from pyirt.norming.scale import Scale

if TYPE_CHECKING:
    from pyirt.norming.result import Norms

MOST_TABLES, MOST_ROWS = 600, 500_000
_MOST_USUAL_BANDS = 150
_PERCENTILES = ("percentile", "lowerCI_PR", "upperCI_PR")


@dataclass(frozen=True, eq=False, repr=False)
class NormTables(Displayed):
    """The result of `Norms.tables`.

    Attributes
    ----------
    long
        A row for each age and raw score. A band runs from `age_from` to just under `age_to`.
    by_raw, by_norm
        A column for each age: the norm of each raw score, and the raw scores of each norm.
    """

    long: pd.DataFrame
    labels: tuple[str, ...]  # of the ages
    headline: tuple[str, ...]
    notes: tuple[str, ...]

    def _by_age(self) -> dict[str, pd.DataFrame]:
        size = len(self.long) // len(self.labels)
        columns = self.long.loc[:, "raw":]
        return {
            label: columns.iloc[n * size : (n + 1) * size] for n, label in enumerate(self.labels)
        }

    @property
    def by_raw(self) -> pd.DataFrame:
        return pd.DataFrame(
            {label: t.set_index("raw")["norm"] for label, t in self._by_age().items()}
        )

    @property
    def by_norm(self) -> pd.DataFrame:
        def spans(table: pd.DataFrame) -> "pd.Series[str]":
            ends = (
                table.groupby("norm")["raw"].agg(["min", "max"]).map("{:.10g}".format).astype(str)
            )
            # An en dash, which no spreadsheet takes for a date.
            return ends["min"].where(ends["min"] == ends["max"], ends["min"] + "–" + ends["max"])

        columns = {label: spans(table) for label, table in self._by_age().items()}
        return pd.DataFrame(columns).sort_index(ascending=False).fillna("")

    def write(self, path: str | os.PathLike[str]) -> None:
        """`long` as .csv or .json, or all three tables and the notes as .xlsx."""
        write_table(self.long, path, self._sheets)

    def _sheets(self) -> dict[str, pd.DataFrame]:
        title, *about = *self.headline, *self._footer()
        return {
            "Raw to norm": self.by_raw,
            "Norm to raw": self.by_norm.rename(columns={"norm": "raw"}),
            "Details": self.long,
            "About": pd.DataFrame({title: about}),
        }

    def _headline(self) -> list[str]:
        return list(self.headline)

    def _format_number(self, number: float) -> str:
        return f"{number:.10g}"

    def main_table(self) -> pd.DataFrame:
        has_intervals = self.long.columns[-1] != "percentile"
        return self.long.set_index(list(self.long.loc[:, :"raw"])) if has_intervals else self.by_raw


def _ages(norms: "Norms", ages: Sequence[float] | None, band: float | None) -> pd.DataFrame:
    """The columns that say which ages each table is for."""
    if ages is not None and band is not None:
        raise ModelError("Give either the ages of the tables, or the band that each covers.")
    if not norms.outline.has_age:
        if ages is not None or band is not None:
            raise ModelError("These norms were made without ages, so give no ages or band.")
        return pd.DataFrame(index=[0])
    if ages is not None:
        return pd.DataFrame({"age": np.unique(as_numbers(ages, "ages"))})
    if isinstance(norms, Bracketed):
        middles, width = norms.groups, norms.model.brackets.width
        if band is not None:
            raise ModelError("Conventional norms keep the brackets that they were made with.")
        if width is None:
            return pd.DataFrame({"age": middles})
        return pd.DataFrame(
            {"age_from": middles - width / 2, "age_to": middles + width / 2, "age": middles}
        )
    if band is None:
        if norms.outline.single_ages:
            return pd.DataFrame({"age": norms.outline.single_ages})
        edges = bands.usual_edges(norms, _MOST_USUAL_BANDS)
    elif isinstance(band, Real) and np.ptp(norms.age_range) < band * MOST_TABLES < math.inf:
        edges = bands.even_edges(*norms.age_range, band)
    else:
        raise ModelError(f"band={band!r} must be positive and give at most {MOST_TABLES} tables.")
    return pd.DataFrame(
        {"age_from": edges[:-1], "age_to": edges[1:], "age": bands.middles(norms, edges)}
    )


def _rounded(table: pd.DataFrame, scale: Scale, decimals: int | None) -> pd.DataFrame:
    """Percentiles stay inside 0 and 100, where nobody is."""
    if decimals is None:
        decimals = 1 if scale.in_percentiles else max(0, math.ceil(math.log10(2 / scale.sd)))
    check_count("decimals", decimals, 0, 12)
    table = table.assign(raw=table["raw"].round(9).convert_dtypes())
    for name in table.columns[1:]:
        places = 1 if name in _PERCENTILES else decimals + (name == "SE_norming")
        if name in _PERCENTILES or scale.in_percentiles:
            table[name] = table[name].clip(0.1**places, 100 - 0.1**places)
        table[name] = table[name].round(places).astype(float if places else "Int64") + 0
    return table


def _band_note(norms: "Norms", spans: pd.DataFrame, labels: list[str]) -> str:
    shifts = bands.shifts(norms, np.append(spans["age_from"], spans["age_to"].iloc[-1]))
    return (
        "Each table holds the norms at the middle of its band of ages. A middling score's norm "
        f"moves most within {labels[shifts.argmax()]}, by {shifts.max():.2f} SD."
    )


def publish(
    norms: "Norms",
    ages: Sequence[float] | None,
    band: float | None,
    limits: tuple[float | None, float | None],
    decimals: int | None,
    options: dict[str, Any],
) -> NormTables:
    outline, spans = norms.outline, _ages(norms, ages, band)
    low, high, step = norms.table_rows
    options = options | {"step": step if options["step"] is None else options["step"]}
    if not 0 < len(spans) <= MOST_TABLES or options["step"] * MOST_ROWS < len(spans) * (high - low):
        raise ModelError(
            f"The tables must be for 1 to {MOST_TABLES} ages, with at most {MOST_ROWS:,} rows in "
            "all. Give a positive, larger step or band."
        )
    shown = outline.scale.shown(np.array(norms.limits(*limits)))
    exact = [norms.raw_table(age, low, high, *shown, **options) for age in spans.get("age", [None])]
    long = _rounded(pd.concat(exact, ignore_index=True), outline.scale, decimals)
    long = pd.concat(
        [spans.round(6).loc[spans.index.repeat(len(exact[0]))].reset_index(drop=True), long], axis=1
    )

    notes = [*norms.notes, f"Norms are held within {shown[0]:.4g} and {shown[1]:.4g}."]
    labels = [f"{age:.6g}" for age in spans["age"]] if "age" in spans else ["norm"]
    if "age_from" in spans:
        labels = [f"{start:.4g} to <{end:.4g}" for start, end in spans.iloc[:, :2].to_numpy()]
        if not isinstance(norms, Bracketed):
            notes.append(_band_note(norms, spans, labels))
    if len(set(labels)) < len(labels):
        labels = [repr(age) for age in spans["age"].tolist()]
    steps = np.array([outline.table_rows.low - low, outline.score_step]) / options["step"]
    if not outline.score_step or np.abs(steps - steps.round()).max() > 0.01:
        notes.append(f"Look up the nearest raw score; the rows are {options['step']:g} apart.")
    if options["reliability"]:
        notes.append(
            "Intervals are of level {ci:g}, for a reliability of {reliability:g}.".format(**options)
        )
    if long["norm"].isna().any():
        notes.append("A raw score that nobody in a bracket had has no norm there.")
    return NormTables(long, tuple(labels), tuple(norms._headline()), tuple(notes))
