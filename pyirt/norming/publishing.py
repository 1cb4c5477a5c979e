"""Rounded norm tables for several ages, as a test's manual prints them."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirt.data.output import check_output, replacing
from pyirt.data.variables import as_numbers
from pyirt.display import Displayed
from pyirt.errors import ModelError
from pyirt.norming.conventional import ConventionalNorms
from pyirt.norming.sample import step_between
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    from pyirt.norming.result import Norms

SUFFIXES = (".csv", ".xlsx")
MOST_TABLES, MOST_ROWS = 600, 500_000
_USUAL_TABLES = 60
_USUAL_SHIFT = 0.25  # SDs by which a norm may move from one band to the next
_WIDTHS = 1 / 12, 1 / 6, 1 / 4, 1 / 2, 1, 2, 3, 5, 6, 10, 12, 20, 25, 50, 100, 200, 500, 1000
_ROUNDING = 1e-9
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
            ends = table.groupby("norm")["raw"].agg(["min", "max"]).map("{:.10g}".format)
            # An en dash, which no spreadsheet takes for a date.
            return ends["min"].where(ends["min"] == ends["max"], ends["min"] + "–" + ends["max"])

        columns = {label: spans(table) for label, table in self._by_age().items()}
        return pd.DataFrame(columns).sort_index(ascending=False).fillna("")

    def write(self, path: str | os.PathLike[str]) -> None:
        """`long` as .csv, or all three tables and the notes as .xlsx."""
        check_output(path, SUFFIXES)
        with replacing(path) as draft:
            if Path(path).suffix.lower() == ".csv":
                self.long.to_csv(draft, index=False, lineterminator="\n")
            else:
                self._write_workbook(draft)

    def _write_workbook(self, path: Path) -> None:
        from openpyxl.styles import Alignment, Font

        sheets = {
            "Raw to norm": self.by_raw.reset_index(),
            "Norm to raw": self.by_norm.reset_index(),
            "Details": self.long,
        }
        with path.open("wb") as file, pd.ExcelWriter(file, engine="openpyxl") as workbook:
            for name, table in sheets.items():
                table.to_excel(workbook, sheet_name=name, index=False, freeze_panes=(1, 1))
                sheet = workbook.sheets[name]
                sheet.print_title_rows, sheet.print_title_cols = "1:1", "A:A"
                for cell in sheet[1]:
                    cell.font, cell.alignment = Font(bold=True), Alignment(horizontal="right")
                    sheet.column_dimensions[cell.column_letter].width = max(10, len(cell.value) + 3)
            for row in workbook.sheets["Norm to raw"].iter_rows(min_row=2):
                for cell in row:
                    cell.alignment = Alignment(horizontal="right")
            about = pd.Series([*self.headline, *self._footer()])
            about.to_excel(workbook, sheet_name="About", index=False, header=False)

    def _headline(self) -> list[str]:
        return list(self.headline)

    def _format_number(self, number: float) -> str:
        return f"{number:.10g}"

    def main_table(self) -> pd.DataFrame:
        has_intervals = self.long.columns[-1] != "percentile"
        return self.long.set_index(list(self.long.loc[:, :"raw"])) if has_intervals else self.by_raw


def _edges(norms: "Norms", width: float) -> Floats:
    youngest, oldest = norms.age_range
    first, last = math.floor(youngest / width + _ROUNDING), math.ceil(oldest / width - _ROUNDING)
    return np.asarray(width * np.arange(first, max(last, first + 1) + 1), float)


def _middles(norms: "Norms", edges: Floats) -> Floats:
    """Of the part of each band that the sample covers."""
    covered = edges.clip(*norms.age_range)
    return np.asarray((covered[1:] + covered[:-1]) / 2)


def _usual_width(norms: "Norms") -> float:
    """The widest round one within which the median person's norm moves little."""
    span = float(np.ptp(norms.age_range))
    ages = np.linspace(*norms.age_range, 41)
    middles = (ages[1:] + ages[:-1]) / 2
    raw = [norms.sample.raw[np.argsort(np.abs(norms.sample.ages - a))[:51]] for a in middles[::4]]
    medians = np.interp(middles, middles[::4], np.median(raw, axis=1))
    if step := step_between(np.unique(norms.sample.raw)):
        medians = norms.raw_range[0] + step * np.round((medians - norms.raw_range[0]) / step)
    ends = (norms.model.predict_norm(medians, a, norms.limits()) for a in (ages[1:], ages[:-1]))
    pace = np.abs(np.subtract(*ends)).max() / norms.sample.scale.sd / (ages[1] - ages[0])
    fitting = [w for w in _WIDTHS if span / _USUAL_TABLES <= w <= span] or [span / 10]
    return max((w for w in fitting if w * pace <= _USUAL_SHIFT), default=fitting[0])


def _ages(norms: "Norms", ages: Sequence[float] | None, band: float | None) -> pd.DataFrame:
    """The columns that say which ages each table is for."""
    if ages is not None and band is not None:
        raise ModelError("Give either the ages of the tables, or the band that each covers.")
    if not norms.sample.has_age and ages is None and band is None:
        return pd.DataFrame(index=[0])
    if ages is not None:
        return pd.DataFrame({"age": np.unique(as_numbers(ages, "ages"))})
    if isinstance(norms, ConventionalNorms):
        middles, width = norms.groups, norms.problem.brackets.width
        if band is not None:
            raise ModelError("Conventional norms keep the brackets that they were made with.")
        if width is None:
            return pd.DataFrame({"age": middles})
        return pd.DataFrame(
            {"age_from": middles - width / 2, "age_to": middles + width / 2, "age": middles}
        )
    if band is None:
        if (distinct := np.unique(norms.sample.ages)).size <= _USUAL_TABLES:
            return pd.DataFrame({"age": distinct})
        band = _usual_width(norms)
    if not (
        isinstance(band, int | float)
        and band * MOST_TABLES > np.ptp(norms.age_range)
        and band < math.inf
    ):
        raise ModelError(f"band={band!r} must be positive and give at most {MOST_TABLES} tables.")
    edges = _edges(norms, band)
    return pd.DataFrame(
        {"age_from": edges[:-1], "age_to": edges[1:], "age": _middles(norms, edges)}
    )


def _rounded(table: pd.DataFrame, decimals: int) -> pd.DataFrame:
    """Percentiles stay within 0.1 and 99.9, because nobody is at 0 or 100."""
    table = table.copy()
    for name in table.columns[1:]:
        if name in _PERCENTILES or decimals < 0:
            table[name] = table[name].round(1).clip(0.1, 99.9)
        else:
            places = decimals + (name == "SE_norming")
            table[name] = table[name].round(places).astype(float if places else "Int64") + 0
    return table


def publish(
    norms: "Norms",
    ages: Sequence[float] | None,
    band: float | None,
    limits: tuple[float | None, float | None],
    options: dict[str, Any],
) -> NormTables:
    sample, spans = norms.sample, _ages(norms, ages, band)
    low, high, step = norms.table_rows
    options = options | {"step": step if options["step"] is None else options["step"]}
    if not 0 < len(spans) <= MOST_TABLES or options["step"] * MOST_ROWS < len(spans) * (high - low):
        raise ModelError(
            f"The tables must be for 1 to {MOST_TABLES} ages, with at most {MOST_ROWS:,} rows in "
            "all. Give a positive, larger step or band."
        )
    shown = sample.scale.shown(np.array(norms.limits(*limits)))
    exact = [norms.raw_table(age, low, high, *shown, **options) for age in spans.get("age", [None])]
    decimals = (
        -1 if sample.scale.in_percentiles else max(0, math.ceil(math.log10(3 / sample.scale.sd)))
    )
    long = _rounded(pd.concat(exact, ignore_index=True), decimals)
    long["raw"] = long["raw"].round(9).convert_dtypes()
    long = pd.concat(
        [spans.round(6).loc[spans.index.repeat(len(exact[0]))].reset_index(drop=True), long], axis=1
    )

    notes = [*norms.notes, f"Norms are held within {shown[0]:.4g} and {shown[1]:.4g}."]
    labels = [f"{age:.6g}" for age in spans["age"]] if "age" in spans else ["norm"]
    if "age_from" in spans:
        labels = [f"{start:.4g} to <{end:.4g}" for start, end in spans.iloc[:, :2].to_numpy()]
        notes.append("Each table holds the norms at the middle of its band of ages.")
    if len(set(labels)) < len(labels):
        labels = [repr(age) for age in spans["age"].tolist()]
    if options["reliability"]:
        notes.append(
            "Intervals are of level {ci:g}, for a reliability of {reliability:g}.".format(**options)
        )
    if long["norm"].isna().any():
        notes.append("A raw score that nobody in a bracket had has no norm there.")
    return NormTables(long, tuple(labels), tuple(norms._headline()), tuple(notes))
