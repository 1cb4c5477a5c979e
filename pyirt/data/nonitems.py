"""Catch ids and totals among the columns of items."""

from collections.abc import Hashable, Sequence

import numpy as np

from pyirt.data.coding import Coded
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

_FEWEST_PERSONS = 10  # with fewer, a column can look like either by chance
_DISTINCT_IN_IDS = 0.9
_MOST_ITEMS_SEARCHED = 400
_PERSONS_PER_ITEM = 4


def _subtotals(coded: Coded, codes: Floats, wide: Ints) -> Floats:
    """(wide, items + 1): whole multiples of the narrow columns and of 1 that may give each."""
    answers, n_items = coded.answers, len(codes)
    first = answers.of_block(slice(0, min(answers.n_persons, _PERSONS_PER_ITEM * (n_items + 10))))
    rows = first.recoded(codes.astype(int)).to_matrix()
    rows = np.nan_to_num(rows[~np.isnan(rows[:, wide]).any(axis=1)])
    parts = np.column_stack([rows, np.ones(len(rows))])
    parts[:, wide] = 0
    squares = parts.T @ parts + 1e-6 * np.eye(n_items + 1)
    return np.linalg.solve(squares, parts.T @ rows[:, wide]).T.round()


def refuse_ids_and_totals(coded: Coded, names: Sequence[Hashable]) -> None:
    sizes = [len(own) for own in coded.categories]
    usual, n_items = sorted(sizes)[(len(sizes) - 1) // 2], len(sizes)
    if max(sizes) == usual or n_items < 3:
        return
    n_values, n_given = np.array(sizes), coded.tally.sum(axis=1)
    is_judged = n_given >= _FEWEST_PERSONS
    is_id = is_judged & (n_values >= _DISTINCT_IN_IDS * n_given) & (n_values > 1.5 * usual)
    if is_id.any():
        raise DataError(
            f"Column {names[int(is_id.argmax())]!r} has a different value in nearly every row, "
            "like an id. Leave it out, or make it the index."
        )
    codes = np.zeros(coded.tally.shape)
    for item, own in enumerate(coded.categories):
        codes[item, : len(own)] = own

    def is_sum(column: int, multiples: Floats) -> bool:
        """Of the other columns, times these multiples; the last is that of 1."""
        factors = np.where(np.arange(n_items) == column, -1, multiples[:-1])
        remainders = coded.answers.sum_by_person(codes * factors[:, None]) + multiples[-1]
        return bool(is_judged[column] and np.count_nonzero(remainders == 0) >= n_given[column])

    widest = int(n_values.argmax())
    if sizes.count(sizes[widest]) == 1 and is_sum(widest, np.append(np.ones(n_items), 0)):
        raise DataError(f"Column {names[widest]!r} is the total of the others. Leave it out.")
    wide = np.flatnonzero((n_values > 2 * usual) & (n_given > n_items + _FEWEST_PERSONS))
    if wide.size and n_items <= _MOST_ITEMS_SEARCHED:
        for column, multiples in zip(wide.tolist(), _subtotals(coded, codes, wide), strict=True):
            if (parts := np.flatnonzero(multiples[:-1])).size > 1 and is_sum(column, multiples):
                raise DataError(
                    f"Column {names[column]!r} is the total of "
                    f"{listing(names[item] for item in parts.tolist())}. Leave it out."
                )
