"""Score multiple-choice answers with a key."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.missing import is_by_item
from pyirt.data.tables import as_pandas, default_item_names, is_frame, is_series
from pyirt.diagnostics.of_model import noted
from pyirt.errors import DataError, DataWarning, listing, warn
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

Option = float | str
# From (persons, items) choices and (items, keys) right ones, as numbers or NaN, and score_missing.
Marker = Callable[[Floats, Floats, bool], Floats]


def _option(value: Any) -> Option | None:
    """One spelling for " b", "B", and for "2", 2 and 2.0. None is no answer."""
    import pandas as pd

    if pd.isna(value) or not (text := str(value).strip().upper()):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError):
        return text
    return number if math.isfinite(number) else None if math.isnan(number) else text


def _options(values: Any) -> list[Option]:
    each = values if np.iterable(values) and not isinstance(values, str) else [values]
    return [option for option in map(_option, each) if option is not None]


def _keys(key: Any, items: Sequence[Hashable], has_names: bool) -> list[list[Option]]:
    if is_frame(key) and set(key.columns) == set(items):
        key = key.T
    if isinstance(key, Set) or (
        is_frame(key) and any(set(c) == set(items) for _, c in key.items()) and has_names
    ):
        raise DataError("The key must be in the columns' order, or a dict or Series by item name.")
    if is_frame(key) or is_series(key):
        by_name = has_names and key.index.tolist() != list(range(len(items)))
        by_name |= has_names and set(key.index) == set(items)
        key = dict(zip(key.index, key.to_numpy(), strict=True)) if by_name else key.to_numpy()
    if isinstance(key, Mapping):
        if odd := [name for name in items if name not in key] or list(key.keys() - set(items)):
            raise DataError(
                f"Only one of the key and the data has {listing(odd)}. Give a key for each column, "
                "and leave out other columns."
            )
        key = [key[name] for name in items]
    if (n := len(list(key)) if np.iterable(key) else 1) != len(items):
        raise DataError(
            f"The key has {n} entries and the data {len(items)} columns. Give one each."
        )
    keys = list(map(_options, key))
    if lacking := [name for name, right in zip(items, keys, strict=True) if not right]:
        raise DataError(f"The key is empty for {listing(lacking)}. Fill it, or drop those columns.")
    return keys


def _as_numbers(
    frame: "pd.DataFrame", keys: list[list[Option]], missing: list[Option]
) -> tuple[Floats, Floats]:
    """Numbers stand for themselves, unless there is text: then all options are numbered."""
    import pandas as pd

    numbers: dict[Option, float] = dict.fromkeys(missing, np.nan)
    has_text = any(isinstance(option, str) for right in keys for option in right)
    if not has_text and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        choices = frame.to_numpy(float, na_value=np.nan)
        if absent := [option for option in missing if not isinstance(option, str)]:
            choices = np.where(np.isin(choices, absent), np.nan, choices)
    else:

        def number(option: Option | None) -> float:
            return np.nan if option is None else numbers.setdefault(option, len(numbers))

        choices = np.empty(frame.shape, order="F")
        for item, (_, column) in enumerate(frame.items()):
            places, values = pd.factorize(column)
            choices[:, item] = np.array([*(number(_option(v)) for v in values), np.nan])[places]
        keys = [list(map(number, right)) for right in keys]
    width = max(map(len, keys))
    return choices, np.array([right + [np.nan] * (width - len(right)) for right in keys], float)


def score(data: Any, key: Any, score_missing: bool, missing: Any, mark: Marker) -> "pd.DataFrame":
    import pandas as pd

    data, key = as_pandas(data), as_pandas(key)
    if not isinstance(score_missing, bool | np.bool_):
        raise DataError(f"score_missing is True or False. Did you mean missing={score_missing!r}?")
    if (
        not is_frame(data)
        and np.ndim(data if isinstance(data, np.ndarray) else np.array(data, object)) != 2
    ):
        raise DataError("Pass a table with a row for each person and a column for each item.")
    if is_by_item(missing):
        raise DataError("missing= lists options for all items here. Score each kind of item apart.")
    frame = data if is_frame(data) else pd.DataFrame(data, copy=False)
    columns = frame.columns if is_frame(data) else pd.Index(default_item_names(frame.shape[1]))
    items, absent = columns.tolist(), _options(missing)
    if frame.empty:
        raise DataError(f"The data have shape {frame.shape}. There is nothing to score.")
    keys = _keys(key, items, is_frame(data))
    if both := [name for name, right in zip(items, keys, strict=True) if set(right) & set(absent)]:
        raise DataError(f"The key of {listing(both)} is also in missing=. Change one of the two.")
    choices, right = _as_numbers(frame, keys, absent)

    chosen = np.array([(choices == column).any(axis=0) for column in right.T]).T
    unchosen = (~chosen & ~np.isnan(right)).any(axis=1)
    notes = []
    if unchosen.any():
        names = listing(columns[unchosen])
        if not chosen.any() and len(frame) > 1 and not np.isnan(choices).all():
            raise DataError(
                f"No answer matches the key, which starts with {listing(keys[0])}, while column "
                f"{items[0]!r} has {listing(frame.iloc[:, 0].unique())}. Write both alike."
            )
        notes.append(f"Nobody chose the key of {names}. Check it.")
        warn(notes[0], DataWarning)
    scored = mark(choices, right, bool(score_missing))
    return noted(pd.DataFrame(scored, frame.index, columns, copy=False), notes)


def _mark(choices: Floats, right: Floats, score_missing: bool) -> Floats:
    scored = np.logical_or.reduce([choices == column for column in right.T]).astype(float)
    if not score_missing:
        np.copyto(scored, np.nan, where=np.isnan(choices))
    return np.asarray(scored)


def key2binary(
    data: Any, key: Any, score_missing: bool = False, *, missing: Any = ()
) -> "pd.DataFrame":
    """1 for an answer that the key lists, 0 for any other, and NaN for none.

    Parameters
    ----------
    data
        Persons by items. Options are numbers or text, in which case and outer spaces do not count.
    key
        The right option for each column, or a list of them: in order, or by name in a dict or
        Series. A string such as ``"BADC"`` has a character for each column.
    score_missing
        Whether no answer scores 0.
    missing
        What means no answer, besides NaN and blank text, such as ``[8, "-"]``.
    """
    return score(data, key, score_missing, missing, _mark)
