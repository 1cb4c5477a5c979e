"""The two halves of a sample that `check_invariance` compares."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirt.data.columns import covariates
from pyirt.data.responses import Responses, as_responses
from pyirt.data.tables import as_pandas, is_frame, numbers_of
from pyirt.data.variables import aligned
from pyirt.errors import DataError, ModelError, listing
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.seeds import generator

RULES = ("random", "sum", "other")


class Halves(NamedTuple):
    responses: Responses  # to the items that are calibrated
    half_of: Ints  # (persons,): 0 or 1, or -1 for neither
    labels: tuple[Hashable, Hashable]
    description: str


def _person_column(table: pd.DataFrame, person: str, name: str) -> "pd.Series[Any]":
    """A column of a long table that has one value for each person."""
    values = table.groupby(person, sort=False)[name]
    if (varies := values.nunique() > 1).any():
        raise DataError(
            f"{name!r} varies within person {listing([varies.idxmax()])}. Select one wave."
        )
    return values.first()


def _read(data: Any, split: Any) -> tuple[Responses, Any, str]:
    """The responses; `split` with a column's name replaced by its values; and its description."""
    is_long = is_frame(data := as_pandas(data)) and {"id", "item", "resp"} <= set(data.columns)
    description = "a variable"
    if isinstance(split, str) and split not in RULES:
        columns = list(data.columns) if is_frame(data) else []
        if not (found := [name for name in (split, f"cov_{split}") if name in columns]):
            raise ModelError(
                f"split={split!r} is not one of {listing(RULES)}, nor a column of the data."
            )
        description, split = (
            found[0],
            _person_column(data, "id", found[0]) if is_long else data[found[0]],
        )
        data = data if is_long else data.drop(columns=covariates(columns, found[0]))
    return Responses.from_long(data) if is_long else as_responses(data), split, description


def _above_median(values: Floats) -> Ints:
    return np.where(np.isnan(values), -1, values > np.nanmedian(values))


def sum_scores(responses: Responses) -> Floats:
    """NaN for a person without answers."""
    points = np.broadcast_to(np.arange(float(responses.tally.shape[1])), responses.tally.shape)
    return np.where(responses.answers.counts > 0, responses.answers.sum_by_person(points), np.nan)


def halves_of(data: Any, split: Any, seed: Any) -> Halves:
    responses, split, description = _read(data, split)
    labels: tuple[Hashable, Hashable] = ("low", "high")
    if not isinstance(split, str):
        values = pd.Series(aligned(split, responses.persons, "split"))
        levels = pd.Categorical(values).remove_unused_categories()
        if len(levels.categories) == 2:
            first, second = levels.categories.tolist()
            return Halves(responses, levels.codes.astype(np.int64), (first, second), description)
        remedy = "A split must be numeric or have two values. For more groups, use dif."
        if len(levels.categories) < 2:
            raise ModelError(f"The split has {len(levels.categories)} values. {remedy}")
        numbers = numbers_of(values.rename("split").set_axis(responses.persons), remedy)
        return Halves(responses, _above_median(numbers), labels, f"the median of {description}")
    if split == "random":
        half_of: Ints = generator(seed).permutation(len(responses.persons)) % 2
        return Halves(responses, half_of, ("first", "second"), "chance")
    if split == "sum":
        return Halves(responses, _above_median(sum_scores(responses)), labels, "the sum score")
    is_odd = np.arange(len(responses.items)) % 2 == 0
    half_of = _above_median(sum_scores(responses.of_items(is_odd)))
    return Halves(responses.of_items(~is_odd), half_of, labels, "the score on the odd items")
