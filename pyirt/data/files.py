"""Read delimited text files, and pass SPSS files on."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pyirt.data import spss
from pyirt.data.responses import Codes, Responses
from pyirt.errors import DataError, listing

LARGEST_FILE = 2_000_000_000  # bytes
_SEPARATORS = ("\t", ";", ",", "|", " ")
_LINES_EXAMINED = 200
_MISSING = ("", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", ".", "-")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def _check_size(path: Path) -> None:
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise DataError(f"{path} is past the limit of {LARGEST_FILE:,} bytes.")


def _text_of(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not text in the encoding {encoding} ({error}). Save it as CSV in UTF-8, or "
            "name its encoding, such as cp1252 or utf-16, with encoding= or --encoding."
        ) from None


def _cells(lines: Sequence[str], separator: str) -> list[list[str]]:
    return [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines
    ]


def _layout(path: Path, lines: Sequence[str]) -> tuple[str, int, int]:
    """The separator, the header's line and the number of columns. Titles above it are skipped."""
    for separator in _SEPARATORS:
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


def read_table(
    path: str | os.PathLike[str], encoding: str = "utf-8-sig", text_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """A file's table, without titles or empty lines, indexed by line number."""
    path = Path(path)
    _check_size(path)
    if path.suffix.lower() in spss.SUFFIXES:
        return spss.read_spss(path)
    text = _text_of(path, encoding)
    lines = text.split("\n")
    try:
        separator, header, width = _layout(path, lines[:_LINES_EXAMINED])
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


def find(name: str, among: Sequence[str]) -> list[str]:
    """The exact name if it is there, or else those that differ only in letter case."""
    return [name] if name in among else [n for n in among if n.casefold() == name.casefold()]


def column_named(table: pd.DataFrame, name: str) -> str:
    found = find(name, list(table.columns))
    if len(found) != 1:
        raise DataError(
            f"There is no column {name!r}. The columns are {listing(table.columns, 12)}."
        )
    return found[0]


def columns_named(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Each name is a column, or a range such as ``V1:V20``."""
    columns, chosen = list(table.columns), list[str]()
    for name in [names] if isinstance(names, str) else names:
        ends = [name] if find(name, columns) else name.split(":", 1)
        places = sorted(columns.index(column_named(table, end)) for end in ends)
        chosen += columns[places[0] : places[-1] + 1]
    return list(dict.fromkeys(chosen))


def read_responses(
    path: str | os.PathLike[str],
    *,
    items: Sequence[str] | None = None,
    person: str | None = None,
    missing: Codes = (),
    real: Codes = (),
    duplicates: str = "error",
    encoding: str = "utf-8-sig",
) -> Responses:
    """Read responses from a CSV, TSV or SPSS file.

    A file with the columns ``id``, ``item`` and ``resp`` is long, with a row for each answer.
    Any other is wide, with a row for each person.

    Parameters
    ----------
    items
        The item columns of a wide file: names, or ranges such as ``"V1:V20"``. All by default.
    person
        The column of person ids, which are kept as written; by default ``id``, if there is one.
        Without it, persons are labelled by line number.
    missing, real, duplicates
        As for `Responses` and `Responses.from_long`.
    """
    table = read_table(path, encoding, [person or "id", "item"])
    return responses_of(table, items, person, missing, real, duplicates)


def responses_of(
    table: pd.DataFrame,
    items: Sequence[str] | None,
    person: str | None,
    missing: Codes,
    real: Codes,
    duplicates: str,
) -> Responses:
    columns = list(table.columns)
    if find("item", columns) and find("resp", columns):
        if items is not None:
            raise DataError("items selects columns of a wide file, but this file is long.")
        id_, item, response = (column_named(table, n) for n in (person or "id", "item", "resp"))
        return Responses.from_long(
            table, id_, item, response, duplicates=duplicates, missing=missing, real=real
        )
    if person or find("id", columns):
        table = table.set_index(column_named(table, person or "id"))
    chosen = table if items is None else table[columns_named(table, items)]
    return Responses(chosen, missing=missing, real=real)
