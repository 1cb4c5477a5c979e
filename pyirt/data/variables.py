"""Variables with one value for each person: weights, groups, ages."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyirt.data.tables import Persons, as_pandas, is_frame, is_series, numbers_of
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

_LEAST_EFFECTIVE = 0.2  # share of the rows that weights leave in effect


def aligned(values: Any, persons: Persons, name: str, ndim: int = 1) -> Any:
    """A Series or DataFrame is matched to labelled persons by index; anything else by position."""
    values = as_pandas(values, persons)
    has_labels = is_series(values) or (ndim == 2 and is_frame(values))
    if has_labels and not isinstance(persons, range) and not values.index.equals(persons):
        is_numbered = values.index.name is None and values.index.dtype.kind == "i"
        if is_numbered and persons.name is not None and len(values) > len(persons):
            raise DataError(
                f"{name} has {len(values):,} numbered rows for {len(persons):,} persons, like a "
                f"column of a long table. Pass table.groupby({persons.name!r})[column].first()."
            )
        found = values.index.get_indexer(persons) if values.index.is_unique else np.array([-1])
        if found.min() < 0:
            raise DataError(
                f"The index of {name} does not hold each person's label once. Give it the index "
                "of the data"
                + (f", or pass {name}.to_numpy() to match by position." if ndim == 1 else ".")
            )
        return values.iloc[found]
    if np.ndim(values) != ndim or len(values) != len(persons):
        given = f"the text {values!r}" if isinstance(values, str) else f"shape {np.shape(values)}"
        raise DataError(
            f"{name} needs one value for each of {len(persons):,} persons, not {given}."
        )
    return values


def column_or_values(given: Any, data: Any) -> Any:
    """Text names a column of the DataFrame `data`."""
    if not isinstance(given, str):
        return given
    if given not in data.columns:
        raise DataError(f"There is no column {given!r}. The data have {listing(data.columns, 12)}.")
    return data[given]


def as_numbers(values: Any, name: str) -> Floats:
    """A new array of floats, with NaN for missing."""
    try:
        return np.array(values, float)
    except (TypeError, ValueError):
        import pandas as pd

        return numbers_of(pd.Series(values, name=name), "It must be numeric.").copy()


def person_numbers(values: Any, persons: Persons, name: str) -> Floats:
    return as_numbers(aligned(values, persons, name), name)


def person_weights(values: Any, persons: Persons, name: str, whole: bool = False) -> Floats:
    weights = person_numbers(values, persons, name)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise DataError(
            f"{name} is {weights[bad.argmax()]} in row {persons[bad.argmax()]}. "
            "Weights are finite and not negative; use 0 to leave a person out."
        )
    if whole and (fraction := weights != np.floor(weights)).any():
        raise DataError(
            f"{name} is {weights[fraction.argmax()]} in row {persons[fraction.argmax()]}, but it "
            "counts repeated rows. For sampling weights use survey_weights."
        )
    if not weights.any():
        raise DataError(f"{name} is 0 for everyone, which leaves no data.")
    return weights


def weights_or_ones(values: Any, persons: Persons, name: str) -> Floats:
    return np.ones(len(persons)) if values is None else person_weights(values, persons, name)


def effective_size(weights: Floats) -> float:
    """Kish's: the number of equal weights that give as precise a mean."""
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))


def unevenness(weights: Floats, rows: Ints, persons: Persons, noun: str) -> str:
    """What to say of the weights of these rows if they leave little of them in effect, or ""."""
    if not rows.size or (size := effective_size(weights)) >= _LEAST_EFFECTIVE * rows.size:
        return ""
    return (
        f"so uneven that {rows.size:,} {noun} count like {size:,.0f}. The largest is in row "
        f"{persons[rows[weights.argmax()]]}."
    )


def person_groups(values: Any, persons: Persons, name: str) -> tuple[Ints, tuple[Hashable, ...]]:
    """Each person's group number, and the labels: sorted, or in a Categorical's own order."""
    import pandas as pd

    groups = pd.Categorical(aligned(values, persons, name)).remove_unused_categories()
    numbers: NDArray[np.int64] = groups.codes.astype(np.int64)
    if numbers.min() < 0:
        absent = [persons[row] for row in np.flatnonzero(numbers < 0)]
        raise DataError(
            f"{name} is missing in rows {listing(absent)}. Drop them, or give them a group."
        )
    return numbers, tuple(groups.categories.tolist())


def categorical(numbers: Ints, labels: tuple[Hashable, ...]) -> Any:
    """What `person_groups` would turn into these numbers and labels."""
    import pandas as pd

    return pd.Categorical.from_codes(numbers, pd.Index(labels))


def person_table(values: Any, persons: Persons, name: str) -> Any:
    """None, one column or several, as a DataFrame with a row for each person."""
    import pandas as pd

    if values is None:
        return pd.DataFrame(index=persons)
    return pd.DataFrame(aligned(values, persons, name, 2 if np.ndim(values) == 2 else 1)).set_axis(
        persons
    )


def table_numbers(table: Any) -> Floats:
    """(columns, rows), with NaN for missing."""
    rows = np.reshape(
        [numbers_of(c, "It must be numeric.") for _, c in table.items()], (-1, len(table))
    )
    if np.isinf(rows).any():
        column, row = np.argwhere(np.isinf(rows))[0]
        raise DataError(f"{table.columns[column]!r} is infinite in row {table.index[row]}.")
    return rows
