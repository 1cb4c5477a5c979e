"""Catch ids and totals among the columns of items."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from pyirt.data.coding import Coded
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

_FEWEST_PERSONS = 10  # with fewer, a column can look like either by chance
_MOSTLY = 0.9  # ids may repeat, and totals have slips
_ID_TO_USUAL = 1.5  # in distinct values
_MOST_ITEMS_SEARCHED = 400
_PERSONS_PER_ITEM = 4


def _refuse_ids(coded: Coded, names: Sequence[Hashable], usual: int, real: Collection[int]) -> None:
    for name, codes, n in zip(names, coded.categories, coded.tally.sum(axis=1), strict=True):
        is_distinct = n >= _FEWEST_PERSONS and len(codes) >= _MOSTLY * n
        if is_distinct and len(codes) > _ID_TO_USUAL * usual and codes[-1] not in real:
            raise DataError(
                f"Column {name!r} has a different value in nearly every row, like an id. Leave it "
                f"out, or make it the index. If it is an item, say so with real=[{codes[-1]}]."
            )


def _is_sum(coded: Coded, codes: Floats, column: int, multiples: Floats, fewest: int) -> bool:
    """Of the other columns, times these multiples; the last is that of 1.

    Slips are allowed only among the persons beyond the `fewest`.
    """
    is_own = np.arange(len(codes))[:, None] == column
    # Those at its lowest code prove nothing: on a hard test they are at every item's.
    is_above = coded.answers.sum_by_person(is_own * np.arange(codes.shape[1], dtype=float)) > 0
    remainders = coded.answers.sum_by_person(codes * np.where(is_own, -1, multiples[:-1, None]))
    matches = remainders[is_above] + multiples[-1] == 0
    return bool(np.count_nonzero(~matches) <= (1 - _MOSTLY) * (matches.size - fewest))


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


def _refuse_totals(coded: Coded, names: Sequence[Hashable], usual: int) -> None:
    sizes, codes = np.array(list(map(len, coded.categories))), np.zeros(coded.tally.shape)
    for item, own in enumerate(coded.categories):
        codes[item, : len(own)] = own
    widest, all_others = int(sizes.argmax()), np.append(np.ones(sizes.size), 0)
    is_alone = np.count_nonzero(sizes == sizes[widest]) == 1
    if is_alone and _is_sum(coded, codes, widest, all_others, _FEWEST_PERSONS):
        raise DataError(f"Column {names[widest]!r} is the total of the others. Leave it out.")
    wide = np.flatnonzero(sizes >= max(2 * usual - 1, 3))  # as is the sum of two usual items
    if wide.size and sizes.size <= _MOST_ITEMS_SEARCHED:
        for column, multiples in zip(wide.tolist(), _subtotals(coded, codes, wide), strict=True):
            parts = np.flatnonzero(multiples[:-1]).tolist()
            is_plain = len(parts) > 1 and np.abs(multiples[:-1]).max() == 1
            # These multiples were fitted, so they need more persons to bear them out.
            fewest = max(2 * _FEWEST_PERSONS, sizes.size + _FEWEST_PERSONS // 2)
            if is_plain and _is_sum(coded, codes, column, multiples, fewest):
                raise DataError(
                    f"Column {names[column]!r} is the total of "
                    f"{listing(names[item] for item in parts)}. Leave it out."
                )


def refuse_ids_and_totals(coded: Coded, names: Sequence[Hashable], real: Collection[int]) -> None:
    sizes = sorted(map(len, coded.categories))
    if len(sizes) > 2 and sizes[-1] > (usual := sizes[(len(sizes) - 1) // 2]):
        _refuse_ids(coded, names, usual, real)
        _refuse_totals(coded, names, usual)
