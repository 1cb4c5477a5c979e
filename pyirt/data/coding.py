"""Turn each item's codes into categories 0, 1, ..., and catch codes that are not responses."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.missing import Missing
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

MOST_CATEGORIES = 100
_LOWEST_USUAL_CODE = 7  # of those that surveys use for missing
_WIDEST_GAP_IN_A_SCALE = 3  # as from 5 to 8, where items of 1 to 5 and 1 to 7 share a code
_DIRECT_CODES = 64  # codes from 0 up to here index a tally as they are
Scores = tuple[int, ...]  # an item's codes, rising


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


def _lost_scores(code: float, items: Collection[Hashable]) -> DataError:
    return DataError(
        f"The missing code {code:g} may be a score of {listing(items)}. Declare it in every item "
        "where it means missing, and in no other: give `missing` a dict by item, or write "
        f"--missing A,C:F={code:g} for each kind of item."
    )


def _may_be_score(
    code: float,
    own: Scores,
    others: Collection[Scores],
    skipped: Collection[float],
    real: Collection[int],
) -> bool:
    """In an item with the scores `own`, from which the `skipped` codes were taken."""
    if own[0] < code < own[-1]:
        is_doubted = not all(other[0] < code < other[-1] for other in others)
    else:  # few reach the top of an item that is scored from 0, so the score below may be unused
        is_doubted = (
            code >= _LOWEST_USUAL_CODE
            and 0 < code - own[-1] <= 1 + (own[0] == 0)
            and any(code - other[-1] > _WIDEST_GAP_IN_A_SCALE for other in others)
        )
    if not is_doubted:
        return False
    # An item with undeclared strays gets a better message from `check_codes`.
    whole = {*own, *(int(each) for each in skipped if own[0] < each <= max(code, own[-1]))}
    return set(_strays(sorted(whole))) <= set(real)


def check_missing(
    scores: Mapping[Hashable, Scores], missing: Missing, real: Collection[int]
) -> None:
    """A 9 that means missing among 0 and 1 is a score in an essay of 0 to 10, or of 0 to 9."""
    for code, scope in missing.scopes(scores):
        examples = {scores[item]: item for item in scope if len(scores[item]) > 1}
        doubted = {
            own
            for own, item in examples.items()
            if _may_be_score(code, own, examples, missing.in_item(item), real)
        }
        if doubted:
            raise _lost_scores(code, [item for item in scope if scores[item] in doubted])


def check_missing_against(
    known: Mapping[Hashable, Scores], missing: Missing, present: Collection[Hashable]
) -> None:
    """To drop a `known` score of all the items declared is a choice; of only some, an oversight."""
    for code, scope in missing.scopes(known):
        scored = [item for item in scope if code in known[item]]
        if 0 < len(scored) < len(scope) and (lost := set(scored).intersection(present)):
            raise _lost_scores(code, [item for item in scored if item in lost])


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
