"""Tell the kinds of table apart, and take numbers from them, without loading their libraries."""

import re
import sys
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from pyirt.errors import DataError
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

Persons = Any  # their labels: a pandas Index, or a range for an array


def is_frame(data: object) -> "TypeGuard[pd.DataFrame]":
    # Without pandas loaded there can be no DataFrame, and no need to load it.
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_series(data: object) -> "TypeGuard[pd.Series[Any]]":
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].Series)


def as_pandas(data: Any, persons: Persons = ()) -> Any:
    """A polars table as a DataFrame, and a column as an array. Anything else stays as it is.

    Its rows have no labels, so they are those of the `persons` if there are as many.
    """
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.Series):
        return data.to_numpy()
    if not (polars and isinstance(data, polars.DataFrame | polars.LazyFrame)):
        return data
    import pandas as pd

    frame = pd.DataFrame({column.name: column.to_numpy() for column in data.lazy().collect()})
    return frame.set_axis(persons) if len(persons) == len(frame) else frame


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def default_item_names(n_items: int) -> tuple[str, ...]:
    return tuple(f"Item_{number}" for number in range(1, n_items + 1))


def numbers_of(column: "pd.Series[Any]", remedy: str) -> Floats:
    """A column as floats, with NaN for missing, or an error at its first piece of text."""
    import pandas as pd

    if column.dtype.kind in "mMc":
        raise DataError(f"Column {column.name!r} holds {column.dtype} values. {remedy}")
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    numbers: Floats = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(
        float, na_value=np.nan
    )
    text = np.flatnonzero(np.isnan(numbers) & column.notna().to_numpy())
    if text.size:
        if re.fullmatch(r"-?\d+,\d+", str(cell := column.iloc[text[0]])):
            remedy = "Write all of its numbers with decimal points."
        raise DataError(
            f"Column {column.name!r} has the text {cell!r} in row {column.index[text[0]]}. {remedy}"
        )
    return numbers
