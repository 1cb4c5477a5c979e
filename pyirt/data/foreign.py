"""The files of other programs. Each reader gives codes, not their labels, and NaN for what the
file declares missing.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyirt.data.columns import find
from pyirt.data.delimited import table_in
from pyirt.data.source import Source
from pyirt.errors import DataError, PyirtError, listing

_MOST_CELLS = 200_000_000  # of a file that its reader would unpack whole
_PADDED = re.compile(r"(?:N|Z|%0)(\d+)|^(00+)$")  # formats with leading zeros
_ROWS_EXAMINED = 200


def _as_shown(number: Any, style: str) -> str:
    match = _PADDED.match(style or "")
    width = int(match[1] or len(match[2])) if match else 0
    is_whole = isinstance(number, float | np.floating) and number % 1 == 0
    return str(int(number) if is_whole else number).zfill(width)


def _finished(table: pd.DataFrame, source: Source, styles: dict[str, str]) -> pd.DataFrame:
    if table.empty:
        raise DataError(f"{source.path} has no rows.")
    table = table.rename(columns=str).set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    if not table.columns.is_unique:
        repeated = listing(table.columns[table.columns.duplicated()])
        raise DataError(f"{source.path} has more than one column named {repeated}. Rename them.")
    for name, column in table.items():
        if column.dtype.kind not in "biufmM":
            table[name] = column.astype(object).mask(column == "")
        elif find(str(name), source.text_columns):
            style = styles.get(str(name), "")
            table[name] = column.map(lambda x, s=style: _as_shown(x, s), na_action="ignore")
    return table


def _chosen(names: Sequence[str], source: Source, what: str) -> str:
    found = find(source.sheet, names) if source.sheet else names
    if len(found) != 1:
        state = (
            f"no {what} {source.sheet!r}, but"
            if source.sheet
            else f"{len(names)} {what}s with data:"
        )
        remedy = f" {listing(names, 12)}. Name one with sheet=." if names else " it is empty."
        raise DataError(f"{source.path} has {state}{remedy}")
    return found[0]


def _check_cells(source: Source, rows: int | None, columns: int) -> None:
    if (rows or 0) * columns > _MOST_CELLS:
        raise DataError(f"{source.path} is past the limit of {_MOST_CELLS:,} cells. Split it.")


def _with_readstat(reader: str) -> Callable[[Source], pd.DataFrame]:
    def read(source: Source) -> pd.DataFrame:
        import pyreadstat

        load = getattr(pyreadstat, reader)
        about = load(str(source.path), metadataonly=True)[1]
        _check_cells(source, about.number_rows, about.number_columns)
        return _finished(load(str(source.path))[0], source, about.original_variable_types)

    return read


def _parquet(source: Source) -> pd.DataFrame:
    try:
        from pyarrow import parquet
    except ModuleNotFoundError:
        raise PyirtError("Parquet files need pyarrow: `pip install pyarrow`.") from None
    with parquet.ParquetFile(source.path) as file:
        _check_cells(source, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read().to_pandas(integer_object_nulls=False)
    return _finished(table.reset_index(drop=not any(table.index.names)), source, {})


def _id_styles(source: Source, sheet: str) -> dict[tuple[int, int], str]:
    """By row and column from 0, the formats with leading zeros. The quick reader knows none."""
    import openpyxl

    if not (
        source.text_columns
        and zipfile.is_zipfile(source.path)
        and "xls" in source.path.suffix.lower()
    ):
        return {}
    styles, wanted = dict[tuple[int, int], str](), set()
    with source.path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for line, row in enumerate(book[sheet].iter_rows()):
            for place, cell in enumerate(row):
                if isinstance(cell.value, str) and find(cell.value.strip(), source.text_columns):
                    wanted.add(place)
                elif place in wanted and isinstance(cell.value, int | float):
                    style = cell.number_format
                    styles |= {(line, place): style} if _PADDED.match(style) else {}
            if line >= _ROWS_EXAMINED and not styles:
                break
    return styles


def _spreadsheet(source: Source) -> pd.DataFrame:
    """As text, so that titles, empty rows and the words for missing count as they do there."""
    from python_calamine import CalamineWorkbook

    with CalamineWorkbook.from_path(source.path) as book:
        names = [
            name for name in book.sheet_names if not source.sheet or find(source.sheet, [name])
        ]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        filled = [name for name, sheet in sheets.items() if sheet.height]
        sheet = sheets[
            name := _chosen(filled or book.sheet_names * bool(source.sheet), source, "sheet")
        ]
        _check_cells(source, sheet.total_height, sheet.total_width)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (line, place), style in _id_styles(source, name).items():
        rows[line][place] = _as_shown(rows[line][place], style)

    def plain(cell: Any) -> Any:
        if isinstance(cell, float):
            return int(cell) if cell % 1 == 0 else cell
        return " ".join(cell.split()) if isinstance(cell, str) else cell

    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        map(plain, row) for row in rows
    )
    return table_in(text.getvalue(), source, (",",))


def _r_column(column: Any) -> Any:
    if column.is_text:
        return column.texts
    numbers = column.numbers
    if levels := column.texts_of("levels"):
        return np.array([*levels, None], object)[np.nan_to_num(numbers).astype(int) - 1]
    # As haven keeps the codes that an SPSS file declares missing.
    codes, span = (column.attribute(name) for name in ("na_values", "na_range"))
    is_missing = np.isin(numbers, codes.numbers if codes else [])
    low, high = span.numbers if span else (np.inf, np.inf)
    return np.where(is_missing | ((low <= numbers) & (numbers <= high)), np.nan, numbers)


def _numbered_rows(names: Any) -> list[str]:
    """A subset keeps its rows' numbers. R stores 1, 2, 3, ... as NA and their count."""
    numbers = names.numbers if names and not names.is_text else np.empty(0)
    is_plain = np.isnan(numbers).any() or (numbers == np.arange(1, numbers.size + 1)).all()
    return [] if is_plain else [f"{number:.0f}" for number in numbers]


def _r_data(source: Source) -> pd.DataFrame:
    from pyirt.data.serialized import RValue

    objects = RValue.read_all(source.path)
    tables = {
        n: x for n, x in objects.items() if "data.frame" in x.texts_of("class") or x.is_matrix
    }
    if not tables:
        raise DataError(f"{source.path} holds no data frame or matrix. For a model, use load_rds.")
    found = tables[_chosen(list(tables), source, "table")]
    if found.is_matrix:
        table, rows = (
            pd.DataFrame(found.numbers, columns=found.column_names or None),
            found.row_names,
        )
        table = table if found.column_names else table.rename(columns=lambda n: f"Item_{n + 1}")
    else:
        parts = dict(zip(found.texts_of("names"), found.elements, strict=True))
        if nested := [
            name for name, part in parts.items() if part.attribute("dim") or part.is_list
        ]:
            raise DataError(
                f"Column {nested[0]!r} of {source.path} is itself a table. Save it alone."
            )
        table = pd.DataFrame({name: _r_column(part) for name, part in parts.items()})
        rows = found.texts_of("row.names") or _numbered_rows(found.attribute("row.names"))
    has_ids = any(find(name, list(table.columns)) for name in (*source.ids, "id"))
    return _finished(table.assign(id=rows) if rows and not has_ids else table, source, {})


READERS: dict[str, tuple[str, Callable[[Source], pd.DataFrame]]] = {
    **dict.fromkeys((".sav", ".zsav"), ("an SPSS file", _with_readstat("read_sav"))),
    ".por": ("an SPSS file", _with_readstat("read_por")),
    ".dta": ("a Stata file", _with_readstat("read_dta")),
    ".sas7bdat": ("a SAS file", _with_readstat("read_sas7bdat")),
    ".xpt": ("a SAS transport file", _with_readstat("read_xport")),
    ".parquet": ("a Parquet file", _parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("a spreadsheet", _spreadsheet)),
    **dict.fromkeys((".rds", ".rda", ".rdata"), ("R data", _r_data)),
}


def read_foreign(source: Source) -> pd.DataFrame:
    kind, reader = READERS[source.path.suffix.lower()]
    if source.sheet and reader not in (_spreadsheet, _r_data):
        raise DataError(f"{source.path} is {kind}, which holds one table. Leave out sheet=.")
    if source.header is not None and reader is not _spreadsheet:
        raise DataError(f"{source.path} is {kind}, which names its columns. Leave out header=.")
    try:
        return reader(source)
    except PyirtError:
        raise
    except Exception as error:  # each library has kinds of its own
        raise DataError(f"{source.path} cannot be read as {kind}: {error}") from None
