"""Delimited text, as people really save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirt.data.columns import find
from pyirt.data.source import Source
from pyirt.errors import DataError, PyirtError, check_count, listing

_SEPARATORS = ("\t", ";", ",", "|", " ")
_LINES_EXAMINED = 200
_MISSING = ("", "NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", ".", "-")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


class _Layout(NamedTuple):
    separator: str
    names: list[str]
    first_line: int  # of the data, counted from 0


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each with the number of its last line: a quoted cell may span several."""
    rows = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    return ((row, rows.line_num) for row in rows)


def _one_column(path: Path, lines: Sequence[str]) -> _Layout:
    """Its name is the last text above the first number."""
    texts = [line.strip().strip('"') for line in lines]
    first = next((n for n, text in enumerate(texts) if _NUMBER.fullmatch(text)), 0)
    if not (above := [n for n in range(first) if texts[n] not in _MISSING]):
        raise DataError(f"{path} has no table: expected a header and rows, with commas between.")
    return _Layout(",", [texts[above[-1]]], above[-1] + 1)


def _n_filled(row: list[str]) -> int:
    """Row names have an empty cell above them."""
    return len(row) if all(row[1:]) and any(row) else sum(map(bool, row))


def _is_name(cell: str) -> bool:
    return cell not in _MISSING and not _NUMBER.match(cell)


def _refuse_false_header(path: Path, rows: Sequence[list[str]], ends: Sequence[int]) -> None:
    """`rows` begin with the one that seems to be the header."""
    numbers = [name for name in rows[0] if _NUMBER.fullmatch(name)]
    below = {cell for row in rows[1:] for cell in row}
    is_mostly_numbers = 2 * len(numbers) > sum(map(bool, rows[0]))
    if len(set(numbers)) < len(numbers) or (is_mostly_numbers and below.issuperset(numbers[1:])):
        raise DataError(
            f"Line {ends[0]} of {path} holds data. Add a header that names the columns, or give "
            "its line with header=."
        )
    later = [(row, end) for row, end in zip(rows[1:], ends[1:], strict=True) if any(row)]
    first_data = next((row for row, _ in later if any(map(_NUMBER.fullmatch, row))), [])
    if len(later) > 1 and len(later[0][0]) == len(first_data):
        above = zip(later[0][0], first_data, strict=True)
        if all(_is_name(cell) for cell, number in above if _NUMBER.fullmatch(number)):
            raise DataError(
                f"Lines {ends[0]} and {later[0][1]} of {path} both look like a header. If the "
                f"first is a title, pass header={later[0][1]}. Otherwise delete the second, or "
                "replace its words by numbers or empty cells."
            )


def _layout(source: Source, lines: Sequence[str], separators: Sequence[str]) -> _Layout:
    """Titles above the header are skipped."""
    path, skipped = source.path, 0
    if source.header is not None:
        check_count("header", source.header, 1, len(lines))
        if not lines[skipped := source.header - 1].strip("".join(_SEPARATORS)):
            raise DataError(f"Line {source.header} of {path} is empty. Correct header=.")
    lines = lines[skipped : skipped + _LINES_EXAMINED]
    for separator in separators:
        rows, ends = zip(*_rows(lines, separator), strict=True)
        widths = Counter(len(row) for row in rows if any(row))
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        if width > 1:
            break
    else:
        if source.header is None:
            return _one_column(path, lines)
        return _Layout(",", [lines[0].strip().strip('"')], source.header)
    cells, header = [[cell.strip() for cell in row] for row in rows], 0
    if source.header is None:
        # A title padded with separators is as wide as the header, but nearly empty.
        filled = [_n_filled(row) * (len(row) >= width - 1) for row in cells]
        header = int(np.argmax(np.array(filled) > max(filled) / 2))
        _refuse_false_header(path, cells[header:], ends[header:])
    names = [cell.replace("\n", " ") for cell in cells[header]]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(f"{path} has more than one column named {listing(repeated)}. Rename them.")
    return _Layout(separator, names, skipped + ends[header])


def _check_rows(path: Path, lines: Sequence[str], layout: _Layout) -> None:
    """pandas would pad a short row, or shift the columns of a long one, without a word."""
    separator, width, start = layout.separator, len(layout.names), layout.first_line
    if all(ln.count(separator) == width - 1 and not ln.count('"') % 2 for ln in lines if ln):
        return
    for row, end in _rows(lines, separator):
        inner = [line for cell in row for line in cell.split("\n")[1:]]
        if any(line.count(separator) >= width - 1 for line in inner):
            raise DataError(
                f"A quotation mark on line {start + end - len(inner)} of {path} opens a text that "
                "takes in the rows below it. Remove it, or the line breaks in that text."
            )
        if len(row) != width and any(cell.strip() for cell in row[width * (len(row) > width) :]):
            may_be_named = end == 1 and len(row) == width + 1
            raise DataError(
                f"Line {start + end} of {path} has {len(row)} fields, but the header on line "
                f"{start} has {width}. Correct that line, or give each column a name"
                + (
                    ": R's row names need one, such as id, before the others."
                    if may_be_named
                    else "."
                )
            )


def _decimal_mark(path: Path, text: str, separator: str) -> str:
    """Semicolons go with decimal commas. Elsewhere 1,020 may be a thousand."""
    if separator == "," or not re.search(r"\d,\d", text):
        return "."
    cell = rf"(?<![^\n{separator}])\"?-?%s\"?(?![^\n{separator}])"
    has_decimals = re.search(cell % r"(\d+,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+)", text)
    grouped = re.search(cell % r"[1-9]\d{0,2}\.\d{3}", text) if has_decimals else None
    if not has_decimals and separator != ";":
        grouped = re.search(cell % r"[1-9]\d{0,2},\d{3}", text)
    if grouped:
        raise DataError(
            f"In {path}, the mark in {grouped[0]} could set off thousands or decimals. Save the "
            "numbers without thousands separators, and with decimal points."
        )
    return ","


def table_in(text: str, source: Source, separators: Sequence[str] = _SEPARATORS) -> pd.DataFrame:
    """Without titles or empty lines, and indexed by line number."""
    path, lines = source.path, text.split("\n")
    try:
        separator, names, start = layout = _layout(source, lines, separators)
        _check_rows(path, lines := lines[start:], layout)
        columns = [name or f"column {n + 1}" for n, name in enumerate(names)]
        # NA may be someone's initials. In a long file it would merge all who lack an id.
        person = None if source.is_long(columns) else source.id_column(columns)
        missing: Any = {n: [""] if name == person else _MISSING for n, name in enumerate(columns)}
        table = pd.read_csv(
            io.StringIO(body := "\n".join(lines)),
            sep=separator,
            names=range(len(names)),
            usecols=range(len(names)),
            decimal=_decimal_mark(path, body, separator),
            dtype={n: str for n, name in enumerate(columns) if find(name, source.text_columns)},
            na_values=missing,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except (csv.Error, ValueError) as error:
        raise error if isinstance(error, PyirtError) else DataError(f"{path}: {error}") from None
    for column in table:
        if pd.api.types.infer_dtype(table[column]) == "string":
            table[column] = table[column].str.strip()
    table.columns = pd.Index(columns)
    table.index = pd.RangeIndex(start + 1, start + 1 + len(table), name="line")
    given = table.notna()
    is_column = given.any().to_numpy() | [bool(name) for name in names]
    is_row = given.any(axis="columns").to_numpy(copy=True)
    if not is_row.all():  # a row of NA is a person, and a row of nothing is not
        is_row |= [any(map(str.strip, row)) for row, _ in _rows(lines, separator)][: len(table)]
    if not is_row.any():
        raise DataError(f"{path} has a header but no rows.")
    return table.iloc[is_row, is_column]
