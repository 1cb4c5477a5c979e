"""The checked, labelled responses that every estimator starts from."""

import copy
import itertools
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.coding import categorise, check_codes, check_missing
from pyirt.data.layouts import Labelled, read_long, read_sparse, read_wide
from pyirt.data.missing import Codes, Missing, MissingCodes, declared
from pyirt.data.nonitems import refuse_ids_and_totals
from pyirt.data.tables import Persons, default_item_names
from pyirt.errors import DataError, listing
from pyirt.immutable import Immutable
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


def item_index(items: tuple[Hashable, ...]) -> "pd.Index[Any]":
    import pandas as pd

    return pd.Index(items, name="item", tupleize_cols=False)


class Codebook(NamedTuple):
    """What a model keeps of its responses, in order to read new ones."""

    items: tuple[Hashable, ...]
    categories: tuple[tuple[int, ...], ...]
    missing: Missing
    kept: Bools  # whether each item is in the model

    @property
    def scores(self) -> dict[Hashable, tuple[int, ...]]:
        """The codes of each item that is in the model."""
        return dict(itertools.compress(zip(self.items, self.categories, strict=True), self.kept))


class Responses(Immutable):
    """Item responses, checked once and coded as categories 0, 1, ... for each item.

    Parameters
    ----------
    data
        A pandas or polars DataFrame, array or list of rows, persons by items, with NaN, NA or
        None for missing. Or a sparse matrix, as in `from_sparse`, if it stores any 0.
    missing
        Codes that mean missing, such as ``[7, 9]``, or those of each item, such as
        ``{"q1": [9], "essay": [99]}``.
    real
        Codes that are true responses although they are negative or far from the others.

    Attributes
    ----------
    items, persons
        The labels. The columns of an array are named ``Item_1``, ``Item_2``, ...
    categories
        For each item, your code for each of its categories, lowest first.
    """

    answers: Answers
    items: tuple[Hashable, ...]
    persons: Persons
    categories: tuple[tuple[int, ...], ...]
    tally: Floats  # (items, categories)
    missing: Missing
    has_item_names: bool

    def __init__(self, data: Any, *, missing: MissingCodes = (), real: Codes = ()) -> None:
        missing = Missing.of(missing)
        self._fill(read_wide(data, missing), missing, declared(real, "real"))

    @classmethod
    def from_long(
        cls,
        table: "pd.DataFrame",
        person: Hashable = "id",
        item: Hashable = "item",
        response: Hashable = "resp",
        *,
        duplicates: str = "error",
        missing: MissingCodes = (),
        real: Codes = (),
    ) -> Self:
        """Responses from a table with a row for each answer.

        Persons and items keep the order in which they first appear. If a person answered an item
        twice, ``duplicates="first"`` or ``"last"`` picks the answer; by default it is an error.
        """
        missing = Missing.of(missing)
        labelled = read_long(table, (person, item, response), duplicates, missing)
        return cls.of(labelled, missing, declared(real, "real"))

    @classmethod
    def from_sparse(cls, matrix: Any, *, missing: MissingCodes = (), real: Codes = ()) -> Self:
        """From a scipy matrix, persons by items. A cell without an entry was not answered."""
        missing = Missing.of(missing)
        return cls.of(read_sparse(matrix, missing), missing, declared(real, "real"))

    @classmethod
    def unchecked(cls, data: Any, missing: MissingCodes = ()) -> Self:
        """Wide data to be scored, whose codes the calibration will judge."""
        missing = Missing.of(missing)
        return cls.of(read_wide(data, missing), missing, None)

    @classmethod
    def of(cls, labelled: Labelled, missing: Missing, real: tuple[int, ...] | None) -> Self:
        """Without `real`, the codes are not checked."""
        return cls.__new__(cls)._fill(labelled, missing, real)

    def _fill(self, labelled: Labelled, missing: Missing, real: tuple[int, ...] | None) -> Self:
        items = labelled.items or default_item_names(labelled.answers.n_items)
        coded = categorise(labelled.answers, items)
        if real is not None:
            missing.require_among(items)
            refuse_ids_and_totals(coded, items, real)
            if missing.declarations:
                check_missing(dict(zip(items, coded.categories, strict=True)), missing, real)
            check_codes(coded, items, real)
        vars(self).update(
            coded._asdict(),
            items=items,
            persons=labelled.persons,
            missing=missing,
            has_item_names=labelled.items is not None,
        )
        return self

    def with_usual_codes(self, items: Bools) -> "Responses":
        """For those of `items` that show under two codes, assume the codes of most other items."""
        usual = Counter(codes for codes in self.categories if len(codes) > 1).most_common(1)
        pooled = tuple(sorted(set().union(*self.categories)))
        full = usual[0][0] if usual else (0, 1) if pooled == (0,) else pooled
        known = {}
        for item in np.flatnonzero(items & [len(codes) < 2 for codes in self.categories]):
            if len(full) < 2 or not set(self.categories[item]) <= set(full):
                raise DataError(
                    f"Item {self.items[item]!r} shows only the code "
                    f"{listing(self.categories[item])}, and the other items do not tell which "
                    "category that is. Add rows that show its other codes, or use fixed_calib."
                )
            known[self.items[item]] = full
        return self.with_codes(known)

    def named(self, items: tuple[Hashable, ...]) -> "Responses":
        renamed = copy.copy(self)
        vars(renamed).update(items=items)
        return renamed

    def holding(self, answers: Answers, items: tuple[Hashable, ...]) -> "Responses":
        """Other answers to some of these items, from persons without labels."""
        other, codes = copy.copy(self), dict(zip(self.items, self.categories, strict=True))
        categories = tuple(codes[item] for item in items)
        vars(other).update(
            answers=answers,
            items=items,
            persons=range(answers.n_persons),
            categories=categories,
            tally=answers.tally(max(1, *map(len, categories))),
        )
        return other

    def of_items(self, kept: Bools) -> "Responses":
        items = tuple(itertools.compress(self.items, kept))
        some = self.holding(self.answers.of_items(kept), items)
        vars(some).update(persons=self.persons)
        return some

    def with_codes(self, known: Mapping[Hashable, tuple[int, ...]]) -> "Responses":
        """With the categories that some items are `known` to have, whether they occur or not."""
        categories = tuple(map(known.get, self.items, self.categories))
        if categories == self.categories:
            return self
        recoding = np.zeros(self.tally.shape, np.int16)
        for item, (shown, codes) in enumerate(zip(self.categories, categories, strict=True)):
            if unseen := [code for code in shown if code not in codes]:
                raise DataError(
                    f"Item {self.items[item]!r} has the code {listing(unseen)}, but was "
                    f"calibrated with {listing(codes)}. Recode it, or set it to missing."
                )
            recoding[item, : len(shown)] = [codes.index(code) for code in shown]
        completed, answers = copy.copy(self), self.answers.recoded(recoding)
        tally = answers.tally(max(map(len, categories)))
        vars(completed).update(answers=answers, categories=categories, tally=tally)
        return completed

    @property
    def shape(self) -> tuple[int, int]:
        return self.answers.n_persons, self.answers.n_items

    def codebook(self, kept: Bools) -> Codebook:
        return Codebook(self.items, self.categories, self.missing, kept)

    def to_frame(self, rows: Ints | None = None) -> "pd.DataFrame":
        """The responses, or those at some positions, as a wide table in your own codes."""
        import pandas as pd

        codes = np.zeros(self.tally.shape, np.int16)
        for item, categories in enumerate(self.categories):
            codes[item, : len(categories)] = categories
        answers, persons = self.answers, pd.Index(self.persons)
        if rows is not None:
            answers, persons = answers.of_persons(rows), persons[rows]
        return pd.DataFrame(answers.recoded(codes).to_matrix(), persons, list(self.items))

    def __repr__(self) -> str:
        n_persons, n_items = self.shape
        share_missing = 1 - self.answers.codes.size / (n_persons * n_items)
        return (
            f"<Responses: {n_persons:,} persons × {n_items:,} items, {share_missing:.1%} missing>"
        )


def as_responses(data: Any) -> Responses:
    return data if isinstance(data, Responses) else Responses(data)
