"""The part of the responses that a model can learn from."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.responses import Responses
from pyirt.errors import DataError, ModelError, listing
from pyirt.numerics.arrays import Bools, Floats, Ints
from pyirt.numerics.compiled import inlined, kernel

FEWEST_PERSONS = 10


@dataclass(frozen=True, eq=False)
class Sample:
    """Persons with weight and an answer, and items that drew more than one response."""

    answers: Answers
    weights: Floats  # (kept persons,)
    tally: Floats  # (kept items, categories), weighted
    persons: Ints  # (kept persons,) their rows in the responses
    kept_items: Bools  # (all items,)
    items: tuple[Hashable, ...]  # the names of the kept items
    left_out: tuple[Hashable, ...]  # the names of the others

    def runs_against_the_rest(self) -> Bools:
        """For each item, whether it covaries negatively with the sum of the others."""
        tally, points = self.tally, np.arange(self.tally.shape[1])
        centred = points - (tally @ points / np.maximum(tally.sum(axis=1), 1e-300))[:, None]
        totals = self.answers.sum_by_person(centred)
        by_total = self.answers.tally(points.size, self.weights * totals)
        return np.asarray(((by_total - tally * centred) * centred).sum(axis=1) < 0)

    def key_notes(self, among: Bools | bool = True) -> list[str]:
        """For items whose model cannot show a wrong key as a negative slope."""
        items = [self.items[n] for n in np.flatnonzero(self.runs_against_the_rest() & among)]
        return [f"Runs against the rest, so check the scoring key: {listing(items)}."] * bool(items)

    def equals(self, other: "Sample") -> bool:
        def parts(sample: Sample) -> tuple[Floats | Ints, ...]:
            answers = sample.answers
            return sample.persons, sample.weights, answers.offsets, answers.items, answers.codes

        return self.items == other.items and all(map(np.array_equal, parts(self), parts(other)))

    @property
    def notes(self) -> list[str]:
        if not self.left_out:
            return []
        return [f"Left out, because the answers do not vary: {listing(self.left_out)}."]


def usable_sample(
    responses: Responses, weights: Floats | None, given: Bools | None = None
) -> Sample:
    """Items that are `given` need no estimates, and are kept whether they vary or not."""
    answers, tally = responses.answers, responses.tally
    if weights is None:
        weights = np.ones(answers.n_persons)
    else:
        tally = answers.tally(tally.shape[1], weights)
    kept = np.count_nonzero(tally, axis=1) > 1
    if given is not None:
        kept |= given
    items, left_out = responses.items, tuple[Hashable, ...]()
    if not kept.all():
        answers, tally = answers.of_items(kept), tally[kept]
        items = tuple(name for name, keep in zip(responses.items, kept, strict=True) if keep)
        left_out = tuple(name for name, keep in zip(responses.items, kept, strict=True) if not keep)
    if len(items) < 2:
        raise DataError(
            f"Too little data: {len(items)} of {kept.size} items have answers that vary, and a "
            "model needs two or more. Add persons or items."
        )
    persons = np.flatnonzero(answers.counts * weights)
    if not persons.size:
        raise DataError("Too little data: nobody answered anything.")
    if persons.size < answers.n_persons:
        answers, weights = answers.of_persons(persons), weights[persons]
    return Sample(answers, weights, tally, persons, kept, items, left_out)


def require_binary(responses: Responses, model: str) -> None:
    if responses.tally.shape[1] > 2:
        item = next(item for item, codes in enumerate(responses.categories) if len(codes) > 2)
        raise ModelError(
            f"Column {responses.items[item]!r} has the codes "
            f"{listing(responses.categories[item])}, but {model} needs items with two. Leave it "
            "out, recode it, or declare its missing codes with Responses(data, missing=[...])."
        )


@inlined
def _root(leaders: Ints, item: np.int64) -> np.int64:
    while leaders[item] != item:
        leaders[item] = leaders[leaders[item]]
        item = leaders[item]
    return item


@kernel
def _join_items(offsets: Ints, items: Ints, leaders: Ints) -> int:
    """Union-find over items answered by the same person; returns the number of sets."""
    n_sets = 0
    for item in range(leaders.size):
        n_sets += leaders[item] == item
    for person in range(offsets.size - 1):
        for answer in range(offsets[person], offsets[person + 1]):
            first = _root(leaders, np.int64(items[offsets[person]]))
            other = _root(leaders, np.int64(items[answer]))
            if first != other:
                leaders[max(first, other)] = min(first, other)
                n_sets -= 1
        if n_sets == 1:
            return 1
    for item in range(leaders.size):
        leaders[item] = _root(leaders, np.int64(item))
    return n_sets


def require_connected(sample: Sample, anchored: Bools | None = None) -> None:
    """Items that are `anchored` are on one scale already."""
    leaders = np.arange(sample.answers.n_items)
    if anchored is not None:
        leaders[anchored] = anchored.argmax()
    if _join_items(sample.answers.offsets, sample.answers.items, leaders) > 1:
        first, rest = (
            listing((sample.items[item] for item in np.flatnonzero(side)), most=4)
            for side in (leaders == 0, leaders != 0)
        )
        raise ModelError(
            f"The model is not identified: nobody answered both one of {first} and one of {rest}. "
            "Link the booklets with common items, or fit them apart."
        )


def require_enough(n_persons: float) -> None:
    if n_persons < FEWEST_PERSONS:
        raise DataError(
            f"Too little data: {n_persons:.0f} persons gave usable answers, and estimating items "
            f"needs at least {FEWEST_PERSONS}, in practice hundreds. Add persons."
        )
