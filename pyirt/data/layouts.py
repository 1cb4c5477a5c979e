"""Read wide, long and sparse tables into labelled answers whose codes are still the user's own."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyirt.data.answers import INVALID, LARGEST_CODE, Answers, narrow
from pyirt.data.missing import Missing
from pyirt.data.tables import (
    Persons,
    as_pandas,
    default_item_names,
    is_frame,
    is_sparse,
    numbers_of,
)
from pyirt.errors import DataError, check_option, listing
from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MOST_ITEMS = 100_000
MOST_CELLS = 1_000_000_000
_ROWS_AT_ONCE = 1_000_000
_SCORE_IT = "Score responses as whole numbers, with NaN for missing, or leave the column out."


class Labelled(NamedTuple):
    answers: Answers
    items: tuple[Hashable, ...] | None  # None for an array, whose columns have no names
    persons: Persons


def _not_a_code(value: float, item: Hashable, row: object) -> DataError:
    return DataError(
        f"Column {item!r} has the value {value:g} in row {row}, but responses are whole numbers "
        f"up to {LARGEST_CODE}. Leave the column out if it is not an item, or declare the value "
        f"with missing=[{value:g}]."
    )


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise DataError(
            f"The data have shape {shape}. Pass a table with a row for each person and a column "
            "for each item, or use Responses.from_long for a row for each answer."
        )
    if shape[1] > MOST_ITEMS or shape[0] * shape[1] > MOST_CELLS:
        raise DataError(
            f"{shape[0]:,} persons × {shape[1]:,} items is past the limit of {MOST_ITEMS:,} items "
            f"and {MOST_CELLS:,} cells. Use Responses.from_long for sparse data."
        )


def _matrix_of(data: Any, names: Sequence[Hashable]) -> Floats:
    try:
        if is_frame(data):
            return data.to_numpy(float, na_value=np.nan)
        return np.ma.filled(np.asanyarray(data, float), np.nan).view(np.ndarray)
    except (TypeError, ValueError):
        import pandas as pd

        frame = pd.DataFrame(data).set_axis(list(names), axis="columns")
        return np.column_stack([numbers_of(column, _SCORE_IT) for _, column in frame.items()])


def read_sparse(matrix: Any, missing: Missing) -> Labelled:
    """Each stored entry is an answer, a stored 0 too."""
    if not is_sparse(matrix) or matrix.ndim != 2 or matrix.format not in ("coo", "csr", "csc"):
        raise DataError("Pass a scipy matrix in the format coo, csr or csc. Others lose zeros.")
    _check_shape((min(matrix.shape[0], 1), matrix.shape[1]))
    if matrix.shape[0] > MOST_CELLS:
        raise DataError(f"{matrix.shape[0]:,} persons are past the limit of {MOST_CELLS:,}.")
    entries = matrix.tocoo()
    names = default_item_names(matrix.shape[1])
    values = missing.masked(entries.data.astype(float), names, entries.col)
    codes, places = (
        narrow(values)[0],
        (entries.row.astype(np.uint32), entries.col.astype(np.uint32)),
    )
    if (invalid := np.flatnonzero(codes == INVALID)).size:
        row, column = (int(axis[invalid[0]]) for axis in places)
        raise _not_a_code(values[invalid[0]], names[column], row)
    answers, repeat = Answers.from_rows(*places, codes, matrix.shape, False)
    if repeat is not None:
        row, column = (int(axis[repeat]) for axis in places)
        raise DataError(f"Row {row} has two entries in column {column}. Keep one of them.")
    return Labelled(answers, None, range(matrix.shape[0]))


def read_wide(data: Any, missing: Missing) -> Labelled:
    """A DataFrame, array, sparse matrix or list of rows, persons by items."""
    if is_sparse(data := as_pandas(data)):
        labelled = read_sparse(data, missing)
        if labelled.answers.codes.all():
            raise DataError(
                "This sparse matrix stores no 0. If its gaps are answers of 0, pass "
                "matrix.toarray(). If they were not given, pass Responses.from_sparse(matrix)."
            )
        return labelled
    if not is_frame(data) and not isinstance(data, np.ndarray):
        if isinstance(data, str) or hasattr(data, "__fspath__"):
            raise DataError(f"To use the file {data}, pass pyirt.read_responses(path).")
        data = np.array(data, dtype=object)
    _check_shape(data.shape)
    items = tuple(data.columns.tolist()) if is_frame(data) else None
    names = items or default_item_names(data.shape[1])
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"More than one column is named {listing(repeated)}. Rename them.")
    persons = data.index if is_frame(data) else range(len(data))
    values = missing.masked(_matrix_of(data, names), names)
    answers = Answers.from_matrix(values)
    if answers.codes.min(initial=0) == INVALID:
        answer = int(answers.codes.argmin())
        row, column = answers.person_of(answer), answers.items[answer]
        raise _not_a_code(values[row, column], names[column], persons[row])
    return Labelled(answers, items, persons)


def _numbered(table: "pd.DataFrame", name: Hashable) -> "tuple[Ints, pd.Index[Any]]":
    """Each row's number among the column's labels."""
    import pandas as pd

    numbers, labels = pd.factorize(table[name])
    if numbers.min() < 0:
        row = table.index[int(numbers.argmin())]
        raise DataError(f"Column {name!r} is empty or NA in row {row}. Fill it in or drop the row.")
    return numbers.astype(np.uint32), labels


def read_long(
    table: "pd.DataFrame",
    columns: tuple[Hashable, Hashable, Hashable],
    duplicates: str,
    missing: Missing,
) -> Labelled:
    """A row for each answer. Persons and items keep the order in which they first appear."""
    import pandas as pd

    check_option("duplicates", duplicates, ("error", "first", "last"))
    if not is_frame(table := as_pandas(table)) or table.empty:
        raise DataError("Long data must be a DataFrame with a row for each answer.")
    if absent := [name for name in columns if name not in table.columns]:
        raise DataError(
            f"There is no column {listing(absent)}; the columns are {listing(table.columns)}. "
            "Name the right ones with person=, item= and response=."
        )
    person_of, persons = _numbered(table, columns[0])
    item_of, items = _numbered(table, columns[1])
    _check_shape((1, len(items)))
    codes, names = np.empty(len(table), np.int16), tuple(items.tolist())
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = table[columns[2]].iloc[rows := slice(start, start + _ROWS_AT_ONCE)]
        values = missing.masked(numbers_of(part, _SCORE_IT), names, item_of[rows])
        codes[rows] = narrowed = narrow(values)[0]
        if (invalid := np.flatnonzero(narrowed == INVALID)).size:
            raise _not_a_code(values[invalid[0]], columns[2], part.index[invalid[0]])

    shape = len(persons), len(items)
    answers, row = Answers.from_rows(person_of, item_of, codes, shape, duplicates == "last")
    if row is not None and duplicates == "error":
        raise DataError(
            f"Person {listing([persons[person_of[row]]])} answered item "
            f"{listing([items[item_of[row]]])} more than once (again in row {table.index[row]}). "
            "Select one wave or rater, or pass duplicates='first' or duplicates='last'."
        )
    return Labelled(answers, names, pd.Index(persons, name=columns[0]))
