"""Turn each item's codes into categories 0, 1, ..., and catch codes that are not responses."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

MOST_CATEGORIES = 100
_DIRECT_CODES = 64  # codes from 0 up to here index a tally as they are
_FEWEST_FOR_TOTAL = 10  # with fewer persons a column can equal the row sums by chance


class Coded(NamedTuple):
    answers: Answers  # codes are now category numbers
    categories: tuple[tuple[int, ...], ...]  # for each item, the user's code of each category
    tally: Floats  # (items, categories)


def _refuse_many_valued(answers: Answers, names: Sequence[Hashable]) -> None:
    pairs = np.unique(answers.items.astype(np.int64) << 16 | answers.codes.view(np.uint16))
    n_values = np.bincount(pairs >> 16)
    if n_values.max() > MOST_CATEGORIES:
        raise DataError(
            f"Column {names[int(n_values.argmax())]!r} has {n_values.max():,} different values, "
            f"and an item has at most {MOST_CATEGORIES}. If it is an id or a total, leave it out."
        )


def categorise(answers: Answers, names: Sequence[Hashable]) -> Coded:
    """Number the codes that each item shows, from the lowest up."""
    low, high = int(answers.codes.min(initial=0)), int(answers.codes.max(initial=0))
    levels: Ints = np.arange(high + 1)
    if low < 0 or high >= _DIRECT_CODES:
        levels, ranks = np.unique(answers.codes, return_inverse=True)
        if levels.size > MOST_CATEGORIES:
            _refuse_many_valued(answers, names)
        answers = replace(answers, codes=ranks.astype(np.int16))
    tally = answers.tally(levels.size)
    seen = tally > 0
    if seen.all():
        return Coded(answers, (tuple(levels.tolist()),) * answers.n_items, tally)
    categories = tuple(tuple(levels[row].tolist()) for row in seen)
    if (seen[:, 1:] > seen[:, :-1]).any():
        answers = answers.recoded(np.cumsum(seen, axis=1) - 1)
    packed = np.take_along_axis(tally, np.argsort(~seen, axis=1, kind="stable"), axis=1)
    return Coded(answers, categories, packed[:, : max(1, *map(len, categories))].copy())


def _strays(codes: Sequence[int]) -> list[int]:
    """Negative codes, and those cut off from the run below them by two or more unused codes.

    Evenly spread codes such as 1, 3, 5, 9, 11 have no run, so they need a gap wider than
    everything below it.
    """
    if negative := [code for code in codes if code < 0]:
        return negative
    has_run = False
    for position in range(2, len(codes)):
        below = codes[position - 1]
        has_run |= below - codes[position - 2] == 1
        gap = codes[position] - below
        if gap > 2 and (has_run or gap > below - codes[0]):
            return list(codes[position:])
    return []


def _refuse_ids_and_totals(coded: Coded, names: Sequence[Hashable]) -> None:
    sizes = [len(codes) for codes in coded.categories]
    widest = sizes.index(max(sizes))
    n_given = coded.tally[widest].sum()
    if sizes.count(sizes[widest]) > 1 or len(sizes) < 3 or n_given < _FEWEST_FOR_TOTAL:
        return
    if sizes[widest] == n_given:
        raise DataError(
            f"Column {names[widest]!r} has a different value in every row, like an id. "
            "Leave it out, or make it the index."
        )
    values = np.zeros(coded.tally.shape)
    for item, codes in enumerate(coded.categories):
        values[item, : len(codes)] = codes
    values[widest] *= -1
    if np.count_nonzero(coded.answers.sum_by_person(values) == 0) >= max(n_given, 1):
        raise DataError(f"Column {names[widest]!r} is the total of the others. Leave it out.")


def check_codes(coded: Coded, names: Sequence[Hashable], real: Collection[int]) -> None:
    """Refuse id columns, total columns, and codes that probably mean 'missing'."""
    _refuse_ids_and_totals(coded, names)
    distinct = dict.fromkeys(coded.categories)
    # An item with one real code and one stray shows no run of its own.
    pooled = set(_strays(sorted(set().union(*distinct))))
    for codes in distinct:
        suspects = set(_strays(codes)) | (pooled.intersection(codes) if len(codes) < 3 else set())
        if strays := sorted(suspects.difference(real)):
            raise DataError(
                f"Item {names[coded.categories.index(codes)]!r} has the codes "
                f"{listing(codes, 12)}, and {listing(strays)} may not be a response. "
                f"Say which with missing={strays} or real={strays} (in Python, to `Responses`)."
            )
