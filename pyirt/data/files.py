"""Tables and responses from files."""

import os
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from pyirt.data.columns import column_named, columns_named, find, spelt_out
from pyirt.data.delimited import table_in
from pyirt.data.foreign import READERS, read_foreign
from pyirt.data.layouts import read_long, read_wide
from pyirt.data.missing import Codes, Missing, MissingCodes, declared
from pyirt.data.responses import Codebook, Responses
from pyirt.data.source import LONG, ROW_NAMES, Source, id_columns, long_columns
from pyirt.errors import DataError, DataWarning, listing, warn

LARGEST_FILE = 2_000_000_000  # bytes
_IF_LONG = "If each row is one answer, name its two columns with"


def read_table(source: Source) -> pd.DataFrame:
    """Indexed by line or row number."""
    path, encoding = source.path, source.encoding
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise DataError(f"{path} is past the limit of {LARGEST_FILE:,} bytes.")
        if path.suffix.lower() in READERS:
            return read_foreign(source)
        if source.sheet:
            raise DataError(f"{path} is read as text, which has no sheets. Leave out sheet=.")
        text = path.read_text(encoding)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"{path} is not text in the encoding {encoding} ({error}). Save it as CSV in UTF-8, or "
            "name its encoding, such as cp1252 or utf-16, with encoding=."
        ) from None
    return table_in(text, source)


def read_responses(
    path: str | os.PathLike[str],
    *,
    items: Sequence[str] | None = None,
    person: str | None = None,
    missing: MissingCodes = (),
    real: Codes = (),
    duplicates: str = "error",
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    header: int | None = None,
    long: Sequence[str] | None = None,
) -> Responses:
    """Read responses from delimited text, a spreadsheet, or a Parquet, SPSS, Stata, SAS or R file.

    A file with the columns ``id``, ``item`` and ``resp`` is long, with a row for each answer.
    Any other is wide, with a row for each person.

    Parameters
    ----------
    items
        The item columns of a wide file: names, or ranges such as ``"V1:V20"``. All by default.
    person
        The column of person ids, which are kept as written; by default ``id``, or else row
        names in a first column without a name. Without them, persons are labelled by line number.
    missing, real, duplicates
        As for `Responses` and `Responses.from_long`. A key of `missing` may be a range of items.
    encoding, sheet
        That of a text file; and which sheet, or table of an R workspace, if there are several.
    header
        The line of the column names, counted from 1. By default it is found below any titles.
    long
        The columns of items and of responses, if they are not ``item`` and ``resp``.
    """
    source = Source(Path(path), encoding, sheet, header, (), id_columns(person), long_columns(long))
    return responses_of(read_table(source), source, items, missing, real, duplicates)


def by_person(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A wide table, indexed by its ids if it has any."""
    if not (person := source.id_column(table.columns)):
        return table
    table = table.set_index(column_named(table, person)).drop(columns=ROW_NAMES, errors="ignore")
    return table.rename_axis("id") if person == ROW_NAMES else table


def _wide_items(
    table: pd.DataFrame, source: Source, items: Sequence[str] | None, known: Sequence[str]
) -> pd.DataFrame:
    """`known` are a model's items."""
    table = by_person(table, source)
    if items is None and find("item", list(table.columns)):
        raise DataError(
            f"{source.path} has a column item, but none named resp. {_IF_LONG} "
            "long=['item', 'COLUMN']. Otherwise choose the items with items=."
        )
    if repeated := table.index[table.index.duplicated()].dropna().unique().tolist():
        note = f"The ids {listing(repeated)} have several rows. Each counts as a person."
        warn(note + f" {_IF_LONG} long=." * (2 * table.index.nunique() < len(table)), DataWarning)
    if items is None and known and not (items := [n for n in table.columns if find(n, known)]):
        raise DataError(
            f"The model's items are {listing(known)}, but the file's columns are "
            f"{listing(table.columns)}. Give them the items' names."
        )
    return table if items is None else table[columns_named(table, items)]


def responses_of(
    table: pd.DataFrame,
    source: Source,
    items: Sequence[str] | None,
    missing: MissingCodes,
    real: Codes,
    duplicates: str,
    codebook: Codebook | None = None,
) -> Responses:
    """With a `codebook`, columns and items take its names, and any code is accepted."""
    known = {str(item): item for item in codebook.items} if codebook else {}
    given = Missing.of(missing)

    @cache
    def as_known(name: str) -> Hashable:
        return known[found[0]] if len(found := find(name, list(known))) == 1 else name

    def missing_in(chosen: Sequence[Hashable], among: Sequence[Hashable], what: str) -> Missing:
        own = spelt_out(given, among, what).within(chosen)
        in_file = {as_known(str(name)): name for name in chosen}
        return own | codebook.missing.renamed(in_file) if codebook else own

    if source.long != LONG or source.is_long(table.columns):
        if items is not None:
            raise DataError("items= selects columns of a wide file, but this file is long.")
        person = source.id_column(table.columns) or "id"
        if person == ROW_NAMES and table[person].is_unique:
            raise DataError("The row names only number the answers. Name the ids with person=.")
        names = [column_named(table, name) for name in (person, *source.long)]
        names_items = given.by_item or (codebook and codebook.missing.by_item)
        listed = table[names[1]].drop_duplicates().tolist() if names_items else []
        absent = missing_in(listed, listed, "item")
        labelled = read_long(table, (names[0], names[1], names[2]), duplicates, absent)
    else:
        chosen = _wide_items(table, source, items, list(known))
        absent = missing_in(list(chosen.columns), list(table.columns), "column")
        labelled = read_wide(chosen, absent)
    if codebook:
        in_model = {name: as_known(str(name)) for name in labelled.items or ()}
        labelled = labelled._replace(items=tuple(in_model.values()))
        absent = absent.renamed(in_model)
    return Responses.of(labelled, absent, None if codebook else declared(real, "real"))
