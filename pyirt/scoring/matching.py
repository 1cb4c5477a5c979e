"""Express new responses in the items and categories of a calibration."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.coding import check_missing_against
from pyirt.data.responses import Codebook, Responses
from pyirt.data.tables import as_pandas, default_item_names, is_frame
from pyirt.data.variables import person_groups
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints


class Batch(NamedTuple):
    """Persons of one group, who each gave an answer."""

    group: int
    answers: Answers
    covariates: Floats | None


class Examinees(NamedTuple):
    """Those to be scored."""

    labels: Any
    answers: Answers  # to the calibration's kept items, in its categories
    group_of: Ints | None
    notes: list[str]
    covariates: Floats | None = None  # (persons, terms)

    def by_group(self, n_groups: int) -> Iterator[tuple[Ints, Batch]]:
        """For each group, the rows of those in it who gave an answer, and what they gave."""
        answers, covariates = self.answers, self.covariates
        has_answers = answers.counts > 0
        if covariates is not None:  # those of weight 0 need none
            has_answers &= np.isfinite(covariates[:, 0])
        for group in range(n_groups):
            rows = np.flatnonzero(
                has_answers if self.group_of is None else has_answers & (self.group_of == group)
            )
            if rows.size == answers.n_persons:
                yield rows, Batch(group, answers, covariates)
            elif rows.size:
                theirs = None if covariates is None else covariates[rows]
                yield rows, Batch(group, answers.of_persons(rows), theirs)


def _columns_in(calibration: Codebook, new: Responses) -> Ints:
    """The calibration's item for each new column: by name, or by position for an array."""
    if not new.has_item_names:
        if len(new.items) != len(calibration.items):
            raise DataError(
                f"The array has {len(new.items)} columns and the model {len(calibration.items)} "
                "items. Pass all of them, or a DataFrame whose columns name the items."
            )
        return np.arange(len(new.items))
    column_of = {name: column for column, name in enumerate(calibration.items)}
    if unknown := [name for name in new.items if name not in column_of]:
        raise DataError(
            f"The model has no item {listing(unknown)}; its items are "
            f"{listing(calibration.items)}. Leave out or rename those columns."
        )
    return np.array([column_of[name] for name in new.items])


def _read_like(calibration: Codebook, data: Any) -> Responses:
    missing, items = calibration.missing, calibration.items
    if missing.by_item and not is_frame(data := as_pandas(data)):
        missing = missing.renamed(dict(zip(items, default_item_names(len(items)), strict=True)))
    return Responses.unchecked(data, missing)


def match(data: Any, calibration: Codebook, group: Any, groups: tuple[Hashable, ...]) -> Examinees:
    kept_items = calibration.kept
    new = data if isinstance(data, Responses) else _read_like(calibration, data)
    columns = _columns_in(calibration, new)
    names = [calibration.items[column] for column in columns.tolist()]
    known = calibration.scores
    check_missing_against(known, new.missing, names)
    answers = new.named(tuple(names)).with_codes(known).answers
    answers = answers.renumbered(columns, kept_items.size).of_items(kept_items)

    absent = [calibration.items[i] for i in np.setdiff1d(np.flatnonzero(kept_items), columns)]
    notes = [f"Counted as not given, because the data lack them: {listing(absent)}."]
    group_of = match_groups(group, new.persons, groups)
    return Examinees(new.persons, answers, group_of, notes if absent else [])


def match_groups(group: Any, persons: Any, known: tuple[Hashable, ...]) -> Ints | None:
    """Each person's group number in a calibration that has the `known` groups."""
    if (group is None) != (len(known) == 1):
        raise DataError(
            f"Say which of the groups {listing(known)} the persons are in, with group=."
            if group is None
            else "This model has no groups. Leave out group=."
        )
    if group is None:
        return None
    each = group if np.ndim(group) else [group] * len(persons)
    numbers, labels = person_groups(each, persons, "group")
    if unknown := [label for label in labels if label not in known]:
        raise DataError(f"The model has no group {listing(unknown)}; it has {listing(known)}.")
    return np.array([known.index(label) for label in labels])[numbers]
