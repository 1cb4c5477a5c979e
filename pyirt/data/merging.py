"""Several files as one table, in the way that IEA publishes its studies."""

import itertools
from collections.abc import Sequence
from functools import reduce

import pandas as pd

from pyirt.data.files import columns_named, find, read_table
from pyirt.errors import DataError, listing


def _has(table: pd.DataFrame, name: str) -> bool:
    columns = list(table.columns)
    return bool(find(name, columns)) or all(find(end, columns) for end in name.split(":", 1))


def _joined(left: pd.DataFrame, right: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    for table in (left, right):
        if not keys or not set(keys) <= set(table.columns):
            raise DataError(
                "The files have different columns, so they are joined by person. Name the columns "
                "that identify one in all of them, with --person."
            )
        if (is_bad := table.duplicated(keys) | table[keys].isna().any(axis="columns")).any():
            raise DataError(
                f"{listing(keys)} is missing or repeated in {is_bad.idxmax()}. Each "
                "person needs one row in each kind of file."
            )
    added = right.set_index(keys).drop(columns=left.columns, errors="ignore")
    is_found = pd.Series(left.set_index(keys).index.isin(added.index))
    by_file = is_found.groupby(left.index.str.rpartition(",").get_level_values(0)).any()
    if not by_file.all():
        raise DataError(
            f"None of the persons in {by_file.idxmin()} is in a file that has "
            f"{listing(added.columns)}. Add that file, or leave this one out."
        )
    return left.join(added, on=keys)


def read_merged(
    paths: Sequence[str], names: Sequence[str], persons: Sequence[str], encoding: str
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The columns that `names` or their ranges ask for, and which columns each name stands for.

    Files with the same such columns are stacked. Other kinds are joined on `persons` to the kind
    that has the first name. Columns are spelt as in the first file that has them.
    """
    spelling, meaning, kinds = (
        dict[str, str](),
        dict[str, list[str]](),
        dict[frozenset[str], list[pd.DataFrame]](),
    )
    for path in dict.fromkeys(paths):
        table = read_table(path, encoding)
        found = {
            name: columns_named(table, [name]) for name in (*names, *persons) if _has(table, name)
        }
        own = {
            c: spelling.setdefault(c.casefold(), c) for columns in found.values() for c in columns
        }
        meaning = {name: [own[c] for c in columns] for name, columns in found.items()} | meaning
        if len(paths) > 1:
            table.index = f"{path}, {table.index.name} " + table.index.astype(str)
        kinds.setdefault(frozenset(own.values()), []).append(table[list(own)].rename(columns=own))
    if absent := [name for name in names if name not in meaning]:
        raise DataError(
            f"There is no column {absent[0]!r}. {path} has {listing(table.columns, 12)}."
        )
    keys = [column for name in persons for column in meaning.get(name, ())]
    stacks = sorted(
        map(pd.concat, kinds.values()), key=lambda stack: meaning[names[0]][0] not in stack
    )
    for first, second in itertools.combinations(stacks, 2):
        if set(first) >= set(second) or set(second) >= set(first):
            short = first if len(first.columns) < len(second.columns) else second
            lacking = listing(first.columns.symmetric_difference(second.columns))
            file = short.index[0].rpartition(",")[0]
            raise DataError(f"{file} lacks {lacking}, which other files have.")
    table = reduce(lambda left, right: _joined(left, right, keys), stacks)
    is_named = len(paths) > 1 and len(keys) == len(persons) and set(keys) <= set(table)
    if is_named and (twice := table.duplicated(keys)).any():
        raise DataError(f"The person in {twice.idxmax()} is in an earlier row too.")
    return table, meaning
