"""Several files as one table, in the way that IEA publishes its studies."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pyirt.data.columns import columns_named, find
from pyirt.data.files import read_table
from pyirt.data.source import Source
from pyirt.errors import DataError, listing

_LEAST_MATCHED = 0.5


@dataclass
class _Kind:
    """Files with the same columns."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def columns(self) -> set[str]:
        return set(next(iter(self.tables.values())).columns)

    def stacked(self) -> pd.DataFrame:
        return pd.concat(self.tables.values())


def _as_key(labels: "pd.Series[Any]") -> "pd.Series[Any]":
    """Numbers, so that 040 in one file meets 40 in another, unless that merges 1.1 and 1.10."""
    numbers = pd.to_numeric(labels, errors="coerce")
    return numbers if numbers.nunique() == labels.nunique() else labels


def _wanted(
    table: pd.DataFrame, names: Sequence[str], meaning: dict[str, list[str]]
) -> pd.DataFrame:
    """The columns that `names` ask for. The first file with a name settles its `meaning`."""
    columns, chosen = list(table.columns), dict[str, str]()
    spelling = {column.casefold(): column for each in meaning.values() for column in each}
    for name in names:
        if name not in meaning and (
            find(name, columns) or all(find(end, columns) for end in name.split(":", 1))
        ):
            meaning[name] = [spelling.get(c.casefold(), c) for c in columns_named(table, [name])]
        chosen |= {
            own: column for column in meaning.get(name, ()) for own in find(column, columns)[:1]
        }
    return table[list(chosen)].rename(columns=chosen)


def _refuse_repeats(table: pd.DataFrame, keys: list[str]) -> None:
    if (is_bad := table.duplicated(keys) | table[keys].isna().any(axis="columns")).any():
        raise DataError(
            f"{listing(keys)} is missing or repeated in {is_bad.idxmax()}. Each needs one row in "
            "each kind of file."
        )


def _joined(left: pd.DataFrame, main: _Kind, right: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    if not keys or not set(keys) <= set(left.columns) & set(right.columns):
        raise DataError(
            "The files have different columns, so they are joined by person or by school. Name the "
            "columns that identify a person, with --person."
        )
    _refuse_repeats(right, keys)
    added = right.set_index(keys).drop(columns=left.columns, errors="ignore")
    for path, table in main.tables.items():
        if (share := table.set_index(keys).index.isin(added.index).mean()) < _LEAST_MATCHED:
            raise DataError(
                f"Only {share:.0%} of the rows in {path} are in a file that has "
                f"{listing(added.columns)}. Add that file, or check {listing(keys)}."
            )
    return left.join(added, on=keys)


def read_merged(
    sources: Sequence[Source],
    names: Sequence[str],
    persons: Sequence[str],
    school: str | None,
    group: str | None = None,
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The columns that `names` or their ranges ask for, and which columns each name stands for.

    Files with the same such columns are stacked. Other kinds are joined to the one that has the
    first name: by `persons`, or if they lack the last of those, with `school` in its place.
    """
    meaning, kinds = dict[str, list[str]](), dict[frozenset[str], _Kind]()
    paths, labels = (
        {str(source.path): source for source in sources},
        [n for n in (group, school) if n],
    )
    for path, source in paths.items():
        whole = read_table(source._replace(labels=labels))
        for column in (column for name in labels for column in find(name, list(whole.columns))):
            whole[column] = _as_key(whole[column])
        table = _wanted(whole, [*names, *persons], meaning)
        if len(paths) > 1:
            table.index = f"{path}, {table.index.name} " + table.index.astype(str)
        kinds.setdefault(frozenset(table.columns), _Kind()).tables[path] = table
    if absent := [name for name in names if name not in meaning]:
        raise DataError(
            f"There is no column {absent[0]!r}. {path} has {listing(whole.columns, 12)}."
        )
    for short, full in itertools.permutations(kinds.values(), 2):
        if short.columns < full.columns:
            lacking = listing(sorted(full.columns - short.columns))
            raise DataError(f"{next(iter(short.tables))} lacks {lacking}, which other files have.")

    main, *others = sorted(
        kinds.values(), key=lambda kind: meaning[names[0]][0] not in kind.columns
    )
    table, keys = main.stacked(), [column for name in persons for column in meaning.get(name, ())]
    if (
        len(paths) > 1
        and (others or len(keys) == len(persons))
        and keys
        and set(keys) <= main.columns
    ):
        _refuse_repeats(table, keys)
    for kind in others:
        is_of_schools = school and not set(keys) <= kind.columns
        table = _joined(
            table,
            main,
            kind.stacked(),
            keys[:-1] + meaning[school] if school and is_of_schools else keys,
        )
    return table, meaning
