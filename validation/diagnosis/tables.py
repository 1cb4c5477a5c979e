"""Reading someone's table, and the mix-ups that any numbers can suffer."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyirt.data.tables import is_series
from pyirt.errors import ModelError, listing
from pyirt.items.family import PROBIT_SCALE
from pyirt.numerics.arrays import Bools, Floats
from validation.diagnosis.causes import (
    Cause,
    Expectation,
    FaultError,
    Finding,
    Given,
    Undo,
    Undone,
)

SCALINGS = (1.7, PROBIT_SCALE, 1 / 1.7, 1 / PROBIT_SCALE)
_MOST_REORDERED = 500  # rows
_FEWEST_FOR_A_LINE = 5  # distinct values


def as_table(given: Any, lone_name: Hashable) -> pd.DataFrame:
    """With names in lower case. A single column without a name gets `lone_name`."""
    if isinstance(given, Mapping) and not any(map(np.ndim, given.values())):
        given = [given]
    try:
        table = given.to_frame() if is_series(given) else pd.DataFrame(given)
    except (TypeError, ValueError):
        if not isinstance(given, int | float | np.number):
            raise FaultError(Cause.OUTPUT, f"A {type(given).__name__} is no table.") from None
        table = pd.DataFrame([given])
    if table.columns.equals(pd.RangeIndex(1)):
        return table.set_axis([lone_name], axis="columns")
    return table.rename(columns=lambda name: str(name).strip().lower())


def _are_row_numbers(labels: list[str]) -> bool:
    return any(labels == [str(n + first) for n in range(len(labels))] for first in (0, 1))


def in_order(table: pd.DataFrame, names: Sequence[Hashable], what: str) -> pd.DataFrame:
    """By name if the index or a column has the `names`, and otherwise by position."""
    if len(table) != len(names):
        raise FaultError(
            Cause.OUTPUT, f"It has {len(table)} rows. Give one for each of the {len(names)} {what}."
        )
    wanted = [str(name) for name in names]
    if len(known := set(wanted)) < len(wanted):
        return table
    texts = (column for _, column in table.select_dtypes(exclude="number").items())
    candidates = [list(map(str, labels)) for labels in (table.index, *texts)]
    if found := next((labels for labels in candidates if set(labels) == known), None):
        return table.iloc[pd.Index(found).get_indexer(pd.Index(wanted))]
    for labels in candidates if not _are_row_numbers(wanted) else ():
        misplaced = [(a, b) for a, b in zip(labels, wanted, strict=True) if a != b and a in known]
        if misplaced and not _are_row_numbers(labels):
            raise FaultError(
                Cause.OUTPUT,
                "Its row {!r} stands in the place of {!r}, and it has no ".format(*misplaced[0])
                + f"{listing(sorted(known.difference(labels)))}. Correct the labels.",
            )
    return table


def numbers_in(table: pd.DataFrame) -> dict[str, Floats]:
    """Text reads as NaN."""
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()]
        raise FaultError(Cause.OUTPUT, f"It has more than one column {listing(repeated)}.")
    return {
        str(name): pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        for name, column in table.items()
    }


def unused(table: pd.DataFrame, used: Collection[str]) -> tuple[str, ...]:
    numeric = table.select_dtypes("number").columns
    others = [name for name in numeric if name not in used and not name.startswith("unnamed")]
    return (f"Columns that were not compared: {listing(others)}.",) * bool(others)


def lacking(name: object, table: pd.DataFrame, wanted: str) -> FaultError:
    return FaultError(
        Cause.OUTPUT, f"It has no column {name}, only {listing(table.columns)}. Give {wanted}."
    )


def checked(expectation: Expectation, given: Given) -> Given:
    is_lost = given.stated & np.isfinite(expectation.values) & ~np.isfinite(given.values)
    if is_lost.any():
        row, column = np.argwhere(is_lost)[0]
        raise FaultError(
            Cause.NAN,
            f"{is_lost.sum()} of its values are not finite numbers. The first is "
            f"{expectation.cell(row, column)}, truly {expectation.values[row, column]:.4g}.",
        )
    return given


def scaled(factor: float) -> Finding:
    size = f"small by {factor:g}" if factor > 1 else f"large by {1 / factor:g}"
    return Finding(Cause.SCALING, f"The values are too {size}, the constant D of the normal ogive.")


def reordered(expected: Floats, stated: Bools, values: Floats) -> Iterator[Undone]:
    from scipy.optimize import linear_sum_assignment

    if _FEWEST_FOR_A_LINE <= len(values) <= _MOST_REORDERED:
        costs = np.where(stated[:, None], expected[:, None] - values, 0.0) ** 2
        order = linear_sum_assignment(np.nan_to_num(costs, posinf=0.0).sum(axis=2))[1]
        if (moved := np.count_nonzero(order != np.arange(order.size))) > 0:
            text = f"{moved} rows are in the places of others, as after sorting names as text."
            yield Finding(Cause.ORDER, text), values[order]


def origin_and_unit(shift: float, unit: float) -> Finding:
    line = f"{unit:.5g} θ" if unit != 1 else "θ"
    line += f" {'+' if shift > 0 else '−'} {abs(shift):.4g}" if shift else ""
    return Finding(Cause.METRIC, f"The scale has another origin or unit: θ becomes {line}.")


class Table(Expectation):
    """Named columns, of which the first `n_required` lie on one scale. Later ones are optional."""

    def __init__(
        self, expected: pd.DataFrame, quantity: str, rows: str, n_required: int | None = None
    ) -> None:
        self.quantity, self._rows = quantity, rows
        self._expected, self.values = expected, expected.to_numpy(float)
        self._on_scale = np.arange(expected.shape[1]) < (n_required or expected.shape[1])

    @staticmethod
    def of(given: Any) -> "Table":
        """The numbers of any table."""
        return WholeTable(as_table(given, "value"))

    def frame(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, self._expected.index, self._expected.columns)

    def _aliases(self, name: str) -> list[str]:
        return [name]

    def _aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        return in_order(table, list(self._expected.index), self._rows)

    def read(self, table: Any) -> Given:
        names = self._expected.columns
        table = self._aligned(as_table(table, str(names[0]).lower()))
        columns, values = numbers_in(table), np.full(self.values.shape, np.nan)
        stated, used = np.zeros(values.shape, bool), ["group", "raw"]
        for place, name in enumerate(names):
            if found := [alias for alias in self._aliases(str(name).lower()) if alias in columns]:
                values[:, place], stated[:, place] = columns[found[0]], True
                used.append(found[0])
            elif self._on_scale[place]:
                raise lacking(repr(name), table, listing(names[self._on_scale]))
        return checked(self, Given(values, stated, unused(table, used)))

    def undos(self, stated: Bools) -> list[Undo]:
        return [self._signs, self._scalings, partial(reordered, self.values, stated), self._lines]

    def _signs(self, values: Floats) -> Iterator[Undone]:
        finding = Finding(Cause.SIGN, "The values have the opposite sign.")
        yield finding, np.where(self._on_scale, -values, values)

    def _scalings(self, values: Floats) -> Iterator[Undone]:
        return ((scaled(factor), values * factor) for factor in SCALINGS)

    def _lines(self, values: Floats) -> Iterator[Undone]:
        known = np.isfinite(values + self.values) & self._on_scale
        ours, theirs = self.values[known], values[known]
        if np.unique(ours).size < _FEWEST_FOR_A_LINE:
            return
        slope, intercept = np.polyfit(ours, theirs, 1)
        lines = ((theirs - ours).mean(), 1.0), (0.0, float(theirs @ ours / (ours @ ours)))
        for shift, unit in (*lines, (intercept, slope)):
            if unit > 0:
                yield origin_and_unit(shift, unit), (values - shift * self._on_scale) / unit


class WholeTable(Table):
    """One whose labels, text, and missing or infinite values are expected as they are."""

    def __init__(self, table: pd.DataFrame) -> None:
        if (numbers := table.select_dtypes(["number", "bool"])).empty:
            raise ModelError("The first table holds no numbers to compare.")
        super().__init__(numbers, "values", "rows")
        self._texts = table.select_dtypes(exclude=["number", "bool"])

    def _aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        table, labels = super()._aligned(table), self._expected.index
        is_named = all(index.inferred_type != "integer" for index in (labels, table.index))
        columns = {name: (column, table.get(name)) for name, column in self._texts.items()}
        for name, (ours, theirs) in (
            columns | ({"the labels": (labels, table.index)} if is_named else {})
        ).items():
            if theirs is None:
                raise lacking(repr(name), table, "all those of the first table")
            pairs = zip(labels, map(str, ours), map(str, theirs), strict=True)
            if other := next((pair for pair in pairs if pair[1] != pair[2]), None):
                raise FaultError(
                    Cause.OUTPUT, f"Row {other[0]} has {other[2]!r} in {name}, not {other[1]!r}."
                )
        return table

    def read(self, table: Any) -> Given:
        given = super().read(table)
        is_same = (given.values == self.values) | (np.isnan(given.values) & np.isnan(self.values))
        if (others := np.argwhere(~np.isfinite(self.values) & ~is_same)).size:
            row, column = others[0]
            sides = given.values[row, column], self.values[row, column]
            raise FaultError(
                Cause.NAN, "{} is {:.4g}, not {:.4g}.".format(self.cell(row, column), *sides)
            )
        return given
