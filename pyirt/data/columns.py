"""Find the columns that a user names, in any letter case."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pyirt.errors import DataError, listing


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


def labels_of(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Labels that were read as text: as numbers, unless 01 or 1.10 would lose a digit."""
    texts = column.dropna().astype(str).drop_duplicates()
    if not texts.str.fullmatch(r"-?(0|[1-9]\d{0,14})([.,]\d{0,9}[1-9])?").all():
        return column
    numbers = pd.to_numeric(texts.str.replace(",", "."))
    return column.astype(str).map(dict(zip(texts, numbers, strict=True)))


def covariates(columns: Sequence[Any], named: str) -> list[Any]:
    """If the `named` one is marked ``cov_``, as in the Item Response Warehouse, so are the rest."""
    marked = [name for name in columns if str(name).lower().startswith("cov_")]
    return marked if named in marked else [named]
