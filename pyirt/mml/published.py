"""Read published item parameters, in either parameterisation, as a model to be evaluated."""

from collections.abc import Hashable, Sequence
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from pyirt.data.layouts import read_wide
from pyirt.data.missing import Missing
from pyirt.data.responses import Responses
from pyirt.data.tables import as_pandas, default_item_names, is_frame, is_series, numbers_of
from pyirt.errors import DataWarning, ModelError, listing, warn
from pyirt.items import ITEM_TYPES
from pyirt.items.compensatory import Compensatory
from pyirt.items.family import Family, is_slope, numbered, stacked
from pyirt.mml.defaults import default_table
from pyirt.mml.itemtypes import each_itemtype
from pyirt.mml.structure import MOST_FACTORS
from pyirt.mml.table import SAME_VALUE, ParameterTable, rows_apart
from pyirt.numerics.arrays import Bools, Floats


def _items_and_columns(table: Any) -> tuple[tuple[Hashable, ...], dict[str, Floats]]:
    import pandas as pd

    try:
        frame = table.to_frame() if is_series(table) else pd.DataFrame(as_pandas(table))
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"The parameters must be a table with a row for each item: {error}"
        ) from None
    columns = {str(name).strip().lower(): column for name, column in frame.items()}
    is_distinct = len(columns) == frame.shape[1]
    index = pd.Index(columns.pop("item")) if "item" in columns else frame.index
    if index.nlevels > 1:
        raise ModelError("The table has several groups. Pick one, as in fit.coef().loc['a'].")
    if not (len(index) and columns and index.is_unique and is_distinct):
        raise ModelError(
            "The table needs one row for each item, and one column for each parameter."
        )
    is_unnamed = index.name is None and index.equals(pd.RangeIndex(len(index)))
    return default_item_names(len(index)) if is_unnamed else tuple(index.tolist()), {
        name: numbers_of(column, "Leave it out.")
        for name, column in columns.items()
        if not name.startswith("se_")
    }


def _n_categories(itemtype: str, names: Sequence[str]) -> int:
    steps = sum(name[0] in "bd" and name[1:].isdecimal() and name[1:] != "0" for name in names)
    return max(steps + 1, 2, sum(name[0] == "c" for name in names) * (itemtype == "nominal"))


def _with_aliases(columns: dict[str, Floats], itemtype: str, family: Family) -> dict[str, Floats]:
    """Names that other programs print, and the values that a type fixes."""
    size = len(next(iter(columns.values())))
    is_irt = "c" not in family.names and any(name[0] in "bc" for name in columns)
    is_irt &= not any(name[0] == "d" for name in columns)
    aliases = {"a1": "a"} if is_irt and itemtype != "nominal" else {} if is_irt else {"a": "a1"}
    if "g" in family.names:
        aliases["c"] = "g"
    if family.n_categories == 2:
        aliases |= {"b1": "b", "d1": "d"} if "d" in family.names else {"b": "b1", "d": "d1"}
    renamed = {
        name if aliases.get(name) in columns else aliases.get(name, name): column
        for name, column in columns.items()
    }
    implied = {"a" if is_irt and n == "a1" else n: v for n, v in ITEM_TYPES[itemtype].fixed.items()}
    return {name: np.full(size, value) for name, value in implied.items()} | renamed


def stated_values(
    given: dict[str, Floats], itemtype: str, family: Family
) -> tuple[Floats, dict[str, Floats], bool]:
    """The family's values, unchecked; the columns by mirt's names; and whether in the IRT form.

    A `KeyError` names a column that is lacking.
    """
    columns = _with_aliases(given, itemtype, family)
    is_irt = "a1" not in columns or (itemtype == "nominal" and "c1" in columns)
    is_irt &= not isinstance(family, Compensatory)
    values = family.from_irt_pars(columns) if is_irt else stacked(columns, family.names)
    return values, columns, is_irt


def _values(
    given: dict[str, Floats], itemtype: str, family: Family, items: Sequence[Hashable]
) -> Floats:
    """Whatever is given beyond the family's parameters, such as g = 0, must be what they imply."""
    try:
        values, columns, is_irt = stated_values(given, itemtype, family)
    except KeyError as error:
        raise ModelError(
            f"The {itemtype} item {listing(items[:1])} has no value for {error}. It has "
            f"{listing(given, 20)}; give the columns of coef(), or of coef(irt_pars=True)."
        ) from None
    implied: dict[str, Any] = {**family.columns(values, is_irt), **ITEM_TYPES[itemtype].fixed}
    if "a1" in ITEM_TYPES[itemtype].fixed:
        implied["a"] = 1.0
    if (
        "g" in family.names
        and (crossed := (values[:, 2] >= values[:, 3]) & (values[:, 2] < 1)).any()
    ):
        raise ModelError(f"Item {items[int(crossed.argmax())]!r} has g at or above u. Swap them.")
    for name, column in columns.items():
        is_free = itemtype == "nominal" and is_irt  # any origin will do for its slopes
        differs = np.abs(column - implied.get(name, np.inf)) > (np.inf if is_free else SAME_VALUE)
        if name not in implied or differs.any():
            raise ModelError(
                f"{name} = {column[differs.argmax()]:g} does not belong to the {itemtype} item "
                f"{items[differs.argmax()]!r}. Choose another itemtype, or leave the column out."
            )
    return values


def _split_slopes(columns: dict[str, Floats]) -> tuple[dict[str, Floats], Floats | None]:
    """With several factors: the items as if their slope were 1, and their matrix of slopes."""
    names = [name for name in columns if is_slope(name)]
    if len(names) < 2 or "c1" in columns:  # the IRT form of a nominal item has several too
        return columns, None
    ordered = numbered("a", 1, len(names))
    has_difficulties = any(name.startswith("b") for name in columns)
    if set(names) != set(ordered) or has_difficulties or len(names) > MOST_FACTORS:
        raise ModelError(
            f"With several factors, give the slopes a1, a2, ... of up to {MOST_FACTORS} and "
            "intercepts d, as in coef()."
        )
    others = {name: column for name, column in columns.items() if name not in names}
    is_blank = np.isnan(list(columns.values())).all(axis=0)
    slopes = stacked(columns, ordered)
    return others | {"a1": np.where(is_blank, np.nan, 1.0)}, np.where(np.isnan(slopes), 0, slopes)


def _require_shared_thresholds(table: ParameterTable) -> None:
    if (apart := rows_apart(table.value, table.tie)).size:
        raise ModelError(
            f"A rating scale's items share their thresholds, but {table.describe(apart)} differ "
            "from the first item's. Use 'gpcmIRT' or 'graded'."
        )


def _by_name(mean: Any, variance: Any, n: int) -> tuple[tuple[str, ...], Any, Any]:
    """The factors, with the moments in their order. Labels such as F2 say where each belongs.

    Others name the factors, in the order of the slopes.
    """
    factors = numbered("F", 1, n)
    if n > 1 and is_frame(variance) and variance.columns.inferred_type == "string":
        if set(variance.index) != set(variance.columns) or variance.columns.nunique() != n:
            raise ModelError(f"variance needs a row and a column for each of the {n} factors.")
        factors = factors if set(variance.columns) == set(factors) else tuple(variance.columns)
        variance = variance.loc[list(factors), list(factors)]
    if n > 1 and is_series(mean) and set(mean.index) == set(factors):
        mean = mean[list(factors)]
    return factors, mean, variance


def _moments(mean: Any, variance: Any, n: int) -> tuple[Floats, Floats]:
    """A single number stands for each factor, and makes them uncorrelated."""
    try:
        means, given = (
            np.broadcast_to(np.ravel(np.asarray(mean, float)), n),
            np.asarray(variance, float),
        )
        covariance = given if given.ndim == 2 else np.diag(np.broadcast_to(given, n))
        if covariance.shape == (n, n) and np.allclose(covariance, covariance.T, equal_nan=True):
            return means, covariance
    except (TypeError, ValueError):
        pass
    raise ModelError(
        "mean and variance must be numbers"
        + (f", or {n} means and a symmetric {n} × {n} matrix." if n > 1 else ".")
    )


def read_published(
    table: Any,
    itemtype: str | Sequence[str],
    moments: tuple[Any, Any],
    scaling: float,
    first_code: int,
) -> tuple[ParameterTable, tuple[str, ...], Responses]:
    """The table, its items' types, and responses that show each code once.

    An item without any value is left out.
    """
    if not (
        isinstance(scaling, Real)
        and 0 < scaling < np.inf
        and isinstance(first_code, int | np.integer)
    ):
        raise ModelError("scaling must be a positive number, and first_code a whole one.")
    labels, columns = _items_and_columns(table)
    columns, slopes = _split_slopes(columns)
    factors, mean, variance = _by_name(*moments, 1 if slopes is None else slopes.shape[1])
    means, covariance = _moments(mean, variance, len(factors))
    types = np.array(each_itemtype(itemtype, labels, [None] * len(labels)), object)
    has_value = ~np.isnan(np.reshape(list(columns.values()), (-1, len(labels)))).T
    kept: Bools = np.count_nonzero(has_value, axis=1) > 0
    if not kept.any():
        raise ModelError("The table holds no parameters.")
    if not kept.all():
        warn(
            f"Left out, because they have no values: {listing(compress(labels, ~kept))}.",
            DataWarning,
        )

    sizes, found = np.ones(len(labels), np.int64), list[tuple[Any, Floats]]()
    kinds: dict[tuple[str, bytes], list[int]] = {}
    for row in np.flatnonzero(kept).tolist():
        kinds.setdefault((types[row], has_value[row].tobytes()), []).append(row)
    for (name, _), rows in kinds.items():
        given = {label: own[rows] for label, own in compress(columns.items(), has_value[rows[0]])}
        sizes[rows] = size = _n_categories(name, list(given))
        if (family := ITEM_TYPES[name].family(size)) is None:
            raise ModelError(f"Item {labels[rows[0]]!r} has {size} categories, and a {name} two.")
        values = _values(given, name, family, [labels[row] for row in rows])
        if slopes is not None:
            family, values = (
                Compensatory(size, family, len(factors)),
                np.hstack([slopes[rows], values[:, 1:]]),
            )
        found.append((np.cumsum(kept)[rows] - 1, family.stretched(values, scaling)))

    items, itemtypes = tuple(compress(labels, kept)), tuple(types[kept])
    model = default_table(
        ("all",),
        items,
        itemtypes,
        np.array(np.arange(sizes.max()) < sizes[kept, None], float),
        factors,
    )
    for slots, values in found:
        model.value[model.item_rows[slots, : values.shape[1]]] = values
    _require_shared_thresholds(model)
    model.value[model.mean_rows[0]], model.value[model.cov_rows[0]] = means, covariance
    model.free[:], model.tie[:] = False, 0
    codes = np.where(kept, first_code + np.arange(sizes.max())[:, None] % sizes, np.nan)
    return (
        model.checked(),
        itemtypes,
        Responses.of(read_wide(codes, Missing())._replace(items=labels), Missing(), None),
    )


def assumptions(table: ParameterTable, variance: Any) -> tuple[str, ...]:
    note = "The factors are taken as uncorrelated. If they are not, pass their matrix as variance=."
    return (note,) * (table.n_factors > 1 and np.ndim(variance) < 2)
