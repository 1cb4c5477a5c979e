"""Turn each item's codes into categories 0, 1, ..., and catch codes that are not responses."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

MOST_CATEGORIES = 100
_LOWEST_USUAL_CODE = 7  # of those that surveys use for missing
_UNUSED_BETWEEN_SCALES = 3
_DIRECT_CODES = 64  # codes from 0 up to here index a tally as they are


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
    # As 7 and 9 are above 1 to 5: each skips only one code, but none has a neighbour.
    last = max((n for n in range(1, len(codes)) if codes[n] - codes[n - 1] == 1), default=0)
    ends_a_run = last > 1 and codes[last] - codes[last - 2] == 2
    return list(codes[last + 1 :]) if ends_a_run and len(codes) - last > 2 else []


def _tops_beyond_a_gap(coded: Coded) -> set[int]:
    """A 9 above 1 to 7. By chance one item may lack an 8, but not several that have a 9."""
    *lower, top = sorted(set().union(*set(coded.categories))) or [0]
    is_apart = top >= _LOWEST_USUAL_CODE and lower[-2:] == [top - 3, top - 2]
    return {top} if is_apart and sum(top in own for own in coded.categories) > 2 else set()


def ambiguous_code(code: float, score_of: Hashable, example: Hashable) -> DataError:
    return DataError(
        f"The missing code {code:g} may be a score of item {score_of!r}. Declare it for each item "
        f"in which it means missing, as in missing={{{example!r}: [{code:g}]}}."
    )


def check_missing(coded: Coded, names: Sequence[Hashable], missing: Collection[float]) -> None:
    """A 9 that means missing among 0 and 1 is a score in an essay of 0 to 10, or of 0 to 9."""
    distinct = [codes for codes in dict.fromkeys(coded.categories) if codes]
    for code in missing:
        if all(codes[0] - 2 < code < codes[-1] + 2 for codes in distinct):
            continue
        # Above a scale of 1 to 5, a 6 is no score merely because one item lacks its 4 and 5.
        shortest = min(distinct, key=lambda codes: (len(codes) < 2, codes[-1]))
        is_of_another_scale = shortest[-1] < code - _UNUSED_BETWEEN_SCALES
        for codes in distinct:
            is_among = codes[0] < code < codes[-1] and {code - 1, code + 1} & {*codes, *missing}
            if is_among or (is_of_another_scale and code == codes[-1] + 1):
                item, example = (names[coded.categories.index(own)] for own in (codes, shortest))
                raise ambiguous_code(code, item, example)


def check_codes(coded: Coded, names: Sequence[Hashable], real: Collection[int]) -> None:
    """Refuse codes that probably mean 'missing'."""
    distinct = dict.fromkeys(coded.categories)
    # An item with one real code and one stray shows no run of its own.
    pooled = set(_strays(sorted(set().union(*distinct))))
    tops = _tops_beyond_a_gap(coded)
    for codes in distinct:
        suspects = set(_strays(codes)) | (pooled | tops if len(codes) < 3 else tops) & set(codes)
        if strays := sorted(suspects.difference(real)):
            raise DataError(
                f"Item {names[coded.categories.index(codes)]!r} has the codes "
                f"{listing(codes, 12)}, and {listing(strays)} may not be a response. "
                f"Say which with missing={strays} or real={strays} (in Python, to `Responses`)."
            )
