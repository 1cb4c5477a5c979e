"""Delimited text, as people really save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pyirt.data.columns import find
from pyirt.errors import DataError, listing

_SEPARATORS = ("\t", ";", ",", "|", " ")
_LINES_EXAMINED = 200
_MISSING = ("", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", ".", "-")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def _cells(lines: Sequence[str], separator: str) -> list[list[str]]:
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]


def _layout(path: Path, lines: Sequence[str], separators: Sequence[str]) -> tuple[str, int, int]:
    """The separator, the header's line and the number of columns. Titles above it are skipped."""
    for separator in separators:
        rows = _cells(lines, separator)
        widths = Counter(len(row) for row in rows if any(row))
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        if width > 1:
            break
    else:
        raise DataError(f"{path} has no table: expected a header and rows, with commas between.")
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A title padded with separators is as wide as the header, but nearly empty.
    least = max(filled) / 2
    header = next(n for n, row in enumerate(rows) if len(row) >= width - 1 and filled[n] > least)
    names = [cell.strip() for cell in rows[header]]
    below = {cell.strip() for row in rows[header + 1 :] for cell in row}
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    if len(set(numbers)) < len(numbers) or (len(numbers) > least and below.issuperset(numbers[1:])):
        raise DataError(
            f"Line {header + 1} of {path} holds data. Add a header that names the columns."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(f"{path} has more than one column named {listing(repeated)}. Rename them.")
    return separator, header, len(names)


def _check_widths(path: Path, lines: Sequence[str], separator: str, header: int) -> None:
    """pandas would pad a short row, or shift the columns of a long one, without a word."""
    rows = csv.reader(lines[header:], delimiter=separator, skipinitialspace=True)
    width = len(next(rows))
    for row in rows:
        if len(row) != width and any(cell.strip() for cell in row[width * (len(row) > width) :]):
            raise DataError(
                f"Line {header + rows.line_num} of {path} has {len(row)} fields, but the header on "
                f"line {header + 1} has {width}. Correct or remove that line."
            )


def table_in(
    text: str, path: Path, text_columns: Sequence[str], separators: Sequence[str] = _SEPARATORS
) -> pd.DataFrame:
    """Without titles or empty lines, and indexed by line number."""
    lines = text.split("\n")
    try:
        separator, header, width = _layout(path, lines[:_LINES_EXAMINED], separators)
        if any(line.count(separator) != width - 1 for line in lines[header:] if line):
            _check_widths(path, lines, separator, header)
        names = [name.strip() for name in _cells([lines[header]], separator)[0]]
        table = pd.read_csv(
            io.StringIO("\n".join(lines[header + 1 :])),
            sep=separator,
            names=range(width),
            usecols=range(width),
            decimal="," if separator != "," and re.search(r"\d,\d", text) else ".",
            dtype={n: str for n, name in enumerate(names) if find(name, text_columns)},
            na_values=_MISSING,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except (csv.Error, ValueError) as error:
        raise error if isinstance(error, DataError) else DataError(f"{path}: {error}") from None
    for column in table:
        if pd.api.types.infer_dtype(table[column]) == "string":
            table[column] = table[column].str.strip()
    table.columns = pd.Index([name or f"column {n + 1}" for n, name in enumerate(names)])
    table.index = pd.RangeIndex(header + 2, header + 2 + len(table), name="line")
    given = table.notna()
    is_column = given.any().to_numpy() | [bool(name) for name in names]
    is_row = given.any(axis="columns")
    if not is_row.any():
        raise DataError(f"{path} has a header but no rows.")
    return table.iloc[is_row.to_numpy(), is_column]
