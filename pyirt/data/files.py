"""Tables and responses from files."""

import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from pyirt.data.columns import column_named, columns_named, find
from pyirt.data.delimited import table_in
from pyirt.data.foreign import READERS, Request, read_foreign
from pyirt.data.responses import Codebook, Codes, Responses, declared
from pyirt.data.tables import read_long, read_wide
from pyirt.errors import DataError, DataWarning, listing, warn

LARGEST_FILE = 2_000_000_000  # bytes


def read_table(
    path: str | os.PathLike[str],
    encoding: str = "utf-8-sig",
    text_columns: Sequence[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Indexed by line or row number. The `text_columns` are kept as written."""
    path = Path(path)
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise DataError(f"{path} is past the limit of {LARGEST_FILE:,} bytes.")
        if path.suffix.lower() in READERS:
            return read_foreign(Request(path, text_columns, sheet))
        if sheet:
            raise DataError(f"{path} is read as text, which has no sheets. Leave out sheet=.")
        text = path.read_text(encoding)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not text in the encoding {encoding} ({error}). Save it as CSV in UTF-8, or "
            "name its encoding, such as cp1252 or utf-16, with encoding=."
        ) from None
    return table_in(text, path, text_columns)


def read_responses(
    path: str | os.PathLike[str],
    *,
    items: Sequence[str] | None = None,
    person: str | None = None,
    missing: Codes = (),
    real: Codes = (),
    duplicates: str = "error",
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> Responses:
    """Read responses from delimited text, a spreadsheet, or a Parquet, SPSS, Stata, SAS or R file.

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
    encoding, sheet
        That of a text file; and which sheet, or table of an R workspace, if there are several.
    """
    table = read_table(path, encoding, [person or "id", "item"], sheet)
    return responses_of(table, items, person, missing, real, duplicates)


def is_long(table: pd.DataFrame) -> bool:
    return all(find(name, list(table.columns)) for name in ("item", "resp"))


def responses_of(
    table: pd.DataFrame,
    items: Sequence[str] | None,
    person: str | None,
    missing: Codes,
    real: Codes,
    duplicates: str,
    codebook: Codebook | None = None,
) -> Responses:
    """With a `codebook`, columns and items take its names, and any code is accepted."""
    columns, known = (
        list(table.columns),
        {str(item): item for item in codebook.items} if codebook else {},
    )

    def as_known(name: str) -> Hashable:
        return known[found[0]] if len(found := find(name, list(known))) == 1 else name

    missing = declared(missing, "missing") + (codebook.missing if codebook else ())
    if is_long(table):
        if items is not None:
            raise DataError("items selects columns of a wide file, but this file is long.")
        names = [column_named(table, name) for name in (person or "id", "item", "resp")]
        labelled = read_long(table, (names[0], names[1], names[2]), duplicates, missing)
    else:
        if person or find("id", columns):
            table = table.set_index(column_named(table, person or "id"))
            if repeated := table.index[table.index.duplicated()].dropna().unique().tolist():
                note = f"The ids {listing(repeated)} have several rows. Each counts as a person."
                warn(note, DataWarning)
        if items is None and codebook:
            items = [name for name in table.columns if find(name, list(known))]
            if not items:
                raise DataError(
                    f"The model's items are {listing(known)}, but the file's columns are "
                    f"{listing(table.columns)}. Give them the items' names."
                )
        labelled = read_wide(
            table if items is None else table[columns_named(table, items)], missing
        )
    if codebook:
        labelled = labelled._replace(
            items=tuple(as_known(str(name)) for name in labelled.items or ())
        )
    return Responses.of(labelled, missing, None if codebook else declared(real, "real"))
