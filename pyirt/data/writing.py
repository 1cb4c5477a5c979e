"""Tables as CSV, JSON or xlsx, in which text stays text. A named index comes first."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyirt.data.atomic import check_output, replacing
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


def _add_sheet(book: Any, name: str, table: pd.DataFrame) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter

    if len(table) > _SHEET_ROWS or table.shape[1] > _SHEET_COLUMNS:
        raise ModelError(f"A sheet holds up to {_SHEET_ROWS:,} rows. Write .csv instead.")
    sheet, bold = book.create_sheet(name), Font(bold=True)
    like_numbers = Alignment(horizontal="right") if table.shape[1] > 1 else Alignment()

    def text_cell(value: object) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        cell.data_type, cell.alignment = "s", like_numbers
        return cell

    sheet.freeze_panes, sheet.print_title_rows, sheet.print_title_cols = "B2", "1:1", "A:A"
    for number, cell in enumerate(header := list(map(text_cell, table.columns)), 1):
        cell.font = bold
        sheet.column_dimensions[get_column_letter(number)].width = max(10, len(cell.value) + 3)
    sheet.append(header)
    for row in _rows(table):
        sheet.append([x if x is None or isinstance(x, int | float) else text_cell(x) for x in row])


def write_table(
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    sheets: Callable[[], Mapping[str, pd.DataFrame]] | None = None,
) -> None:
    """A workbook gets the `sheets` in place of the table."""
    check_output(path, SUFFIXES)
    with replacing(path) as draft:
        if (suffix := Path(path).suffix.lower()) != ".xlsx":
            draft.write_text((as_csv if suffix == ".csv" else as_json)(table), "utf-8")
            return
        from openpyxl import Workbook

        book = Workbook(write_only=True)
        for name, each in (sheets() if sheets else {"pyirt": table}).items():
            _add_sheet(book, name, _flat(each))
        book.save(draft)
