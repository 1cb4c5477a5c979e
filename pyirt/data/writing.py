"""Tables as CSV, JSON or xlsx, in which text stays text. A named index comes first."""

import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyirt.data.output import check_output, replacing
from pyirt.errors import ModelError

SUFFIXES = (".csv", ".json", ".xlsx")
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+$)")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


def as_csv(table: pd.DataFrame) -> str:
    """A ' goes before text that a spreadsheet would run as a formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = _flat(table).rename(columns=as_text)
    for place in (n for n, kind in enumerate(table.dtypes) if kind.kind not in "biuf"):
        table.isetitem(place, table.iloc[:, place].map(as_text).to_numpy(object))
    return table.to_csv(index=False, lineterminator="\n")


def _rows(table: pd.DataFrame) -> list[list[Any]]:
    """With None for NaN, and text for infinity, which neither JSON nor a spreadsheet has."""
    cells = table.astype(object).mask(table.isna(), None).to_numpy()
    for infinity in (np.inf, -np.inf):
        cells = np.where(cells == infinity, str(infinity), cells)
    return list(cells.tolist())


def as_json(table: pd.DataFrame) -> str:
    """A list with an object for each row."""
    names = list(map(str, (table := _flat(table)).columns))
    rows = (json.dumps(dict(zip(names, row, strict=True)), default=str) for row in _rows(table))
    return "[\n" + ",\n".join(rows) + "\n]\n"


def _write_sheet(table: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise ModelError(f"A sheet holds up to {_SHEET_ROWS:,} rows. Write .csv instead.")
    sheet: Any = (book := Workbook(write_only=True)).create_sheet("pyirt")

    def cell_of(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        cell.data_type = "s"
        return cell

    sheet.freeze_panes = "B2"
    for row in (list(table.columns), *_rows(table)):
        sheet.append(list(map(cell_of, row)))
    book.save(path)


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    check_output(path, SUFFIXES)
    with replacing(path) as draft:
        if (suffix := Path(path).suffix.lower()) == ".xlsx":
            _write_sheet(_flat(table), draft)
        else:
            draft.write_text((as_csv if suffix == ".csv" else as_json)(table), "utf-8")
