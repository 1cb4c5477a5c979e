"""Find the columns that a user names, in any letter case."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import pandas as pd

from pyirt.data.missing import Missing
from pyirt.errors import DataError, listing


def find(name: str, among: Sequence[str]) -> list[str]:
    """The exact name if it is there, or else those that differ only in letter case."""
    return [name] if name in among else [n for n in among if n.casefold() == name.casefold()]


def _one_named(name: str, among: list[str], what: str) -> str:
    if len(found := find(name, among)) != 1:
        raise DataError(f"There is no {what} {name!r}. The {what}s are {listing(among, 12)}.")
    return found[0]


def _all_named(name: str, among: list[str], what: str) -> list[str]:
    """One, or a range such as ``V1:V20``."""
    ends = [name] if find(name, among) else name.split(":", 1)
    places = sorted(among.index(_one_named(end, among, what)) for end in ends)
    return among[places[0] : places[-1] + 1]


def column_named(table: pd.DataFrame, name: str) -> str:
    return _one_named(name, list(table.columns), "column")


def columns_named(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    columns, names = list(table.columns), [names] if isinstance(names, str) else names
    return list(dict.fromkeys(c for name in names for c in _all_named(name, columns, "column")))


def spelt_out(missing: Missing, items: Iterable[Hashable], what: str = "column") -> Missing:
    """With each name or range replaced by the `items` that it stands for."""
    by_text = {str(item): item for item in items}
    texts = list(by_text)
    return missing.translated(lambda name: [by_text[n] for n in _all_named(str(name), texts, what)])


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
