"""Item parameters of a model with one group."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.errors import ModelError, listing
from pyirt.items import ITEM_TYPES
from pyirt.items.family import Family, named, numbered
from pyirt.mml.published import stated_values
from pyirt.models.calculator import NativeCalculator
from pyirt.numerics.arrays import Bools, Floats
from validation.diagnosis import estimation
from validation.diagnosis.causes import (
    Cause,
    Expectation,
    FaultError,
    Finding,
    Given,
    Remainder,
    Undo,
    Undone,
    Variant,
)
from validation.diagnosis.handling import likelihoods, mishandled, movement
from validation.diagnosis.quadrature import REACHES, even
from validation.diagnosis.tables import (
    SCALINGS,
    as_table,
    checked,
    in_order,
    lacking,
    numbers_in,
    origin_and_unit,
    reordered,
    scaled,
    unused,
)
from validation.tolerances import Tolerance

_FIXED_SIZES = (7, 11, 15, 21, 31, 41, 61)
_NAMES = "ak", *"abcdgu"
_STEEPEST = 8.0
_MOST_PERMUTED = 4  # factors


def _steps(family: Family) -> list[int]:
    """The places of its intercepts or thresholds."""
    return [place for place, name in enumerate(family.names) if name[0] in "db"]


def _has_two_forms(family: Family) -> bool:
    return not {"a2", "ak1", "c"}.intersection(family.names)


def _with_steps(family: Family, values: Floats, steps: Floats) -> Floats:
    changed = values.copy()
    changed[:, _steps(family)] = steps
    return changed


def from_difficulties(family: Family, values: Floats) -> Floats:
    """The values that follow if the intercepts of these are really difficulties."""
    steps = values[:, _steps(family)]
    columns = named(family.names, values) | named(numbered("b", 1, steps.shape[1]), steps)
    return family.from_irt_pars(columns | {"a": values[:, 0], "b": steps[:, 0]})


def _to_difficulties(family: Family, values: Floats) -> Floats:
    return _with_steps(family, values, family.difficulties(values))


def negated_steps(family: Family, values: Floats) -> Floats:
    return _with_steps(family, values, -values[:, _steps(family)])


def _moved_steps(by: int, family: Family, values: Floats) -> Floats:
    steps = np.pad(values[:, _steps(family)], [(0, 0), (1, 1)], constant_values=np.nan)
    return _with_steps(family, values, steps[:, 1 + by : steps.shape[1] - 1 + by])


def _reversed_steps(family: Family, values: Floats) -> Floats:
    return _with_steps(family, values, values[:, _steps(family)[::-1]])


def _summed_steps(family: Family, values: Floats) -> Floats:
    return _with_steps(family, values, values[:, _steps(family)].cumsum(axis=1))


def _require_this_model(columns: dict[str, Floats], itemtype: str, family: Family) -> None:
    """What is stated beyond the family's parameters, such as g = 0, must be what it implies."""
    implied = family.columns(
        family.start(np.full((1, family.n_categories), 1 / family.n_categories), 1.0), False
    )
    if "g" in implied and "c" in columns:  # its name in the three-parameter form
        columns = {"g": columns["c"]} | columns
    for name in (implied.keys() & columns.keys()) - set(family.names):
        if (np.abs(columns[name] - implied[name]) > Tolerance.TIGHT.absolute).any():
            raise FaultError(
                Cause.MODEL,
                f"It gives a {name} other than {implied[name][0]:g}, so it is no {itemtype}.",
            )


def _values_in(columns: dict[str, Floats], itemtype: str, family: Family) -> Floats:
    found, named_as_in_mirt, _ = stated_values(columns, itemtype, family)
    _require_this_model(named_as_in_mirt, itemtype, family)
    return found


def _columns_used(
    columns: dict[str, Floats], values: Floats, itemtype: str, family: Family
) -> Iterator[str]:
    """Those in which other numbers would change the `values` that they give."""
    for name, column in columns.items():
        try:
            other = _values_in(columns | {name: np.nan_to_num(column) + 0.5}, itemtype, family)
            if not np.array_equal(values, other, equal_nan=True):
                yield name
        except FaultError:
            yield name


def changed(
    model: pyirt.ItemModel, change: Callable[[Family, Floats], Floats], values: Floats
) -> Floats:
    result = values.copy()
    for family, slots in model.table.bank.batches.items():
        width = len(family.names)
        result[slots, :width] = change(family, values[slots, :width])
    return result


def with_items(model: pyirt.ItemModel, values: Floats) -> pyirt.ItemModel:
    """Computed by pyirt, whatever computed the `model`."""
    table, flat = model.table, np.append(model.table.value, 0.0)
    flat[table.item_rows] = values
    table = table.with_values(flat[:-1])
    return replace(model, table=table, calculator=NativeCalculator(table, model.compat))


class ItemEstimates(Expectation):
    """`values` is laid out like the table's `item_rows`."""

    quantity = "estimates"

    def __init__(self, model: pyirt.ItemModel) -> None:
        if len(model.table.groups) > 1:
            raise ModelError("A table is compared with a model of one group. Compare two fits.")
        self._model, self._table = model, model.table
        self.values = np.append(model.table.known_values, np.nan)[model.table.item_rows]
        self._each = partial(changed, model)

    def frame(self, values: Floats) -> pd.DataFrame:
        return with_items(self._model, values).coef()

    def cell(self, row: int, column: int) -> str:
        return f"{self._table.families[row].names[column]} of {self._table.items[row]}"

    def read(self, table: Any) -> Given:
        codebook, types = self._model.codebook, np.array(self._model.itemtypes)
        table = as_table(table, "b")
        if len(table) != len(self._table.items):  # rows for items that were left out are ignored
            table = in_order(table, codebook.items, "items").iloc[codebook.kept]
        columns = numbers_in(table := in_order(table, self._table.items, "items"))
        used = set[str]()
        columns = {n: c for n, c in columns.items() if n.rstrip("0123456789") in _NAMES}
        values = np.full(self.values.shape, np.nan)
        stated = np.zeros(values.shape, bool)
        for family, slots in self._table.bank.batches.items():
            for itemtype in set(types[slots]):
                rows = slots[types[slots] == itemtype]
                own = {name: column[rows] for name, column in columns.items()}
                if len(self._table.bank.batches) > 1:
                    own = {
                        name: column for name, column in own.items() if not np.isnan(column).all()
                    }
                try:
                    found = _values_in(own or {"none": rows * np.nan}, itemtype, family)
                except KeyError as error:
                    wanted = f"{listing(family.names, 20)}, or the columns of coef(irt_pars=True)"
                    raise lacking(error, table, wanted) from None
                used.update(_columns_used(own, found, itemtype, family))
                values[rows, : found.shape[1]] = found
                implied = (
                    ITEM_TYPES[itemtype].fixed.keys()
                    - own.keys()
                    - ({"a1"} if "a" in own else set())
                )
                stated[rows, : found.shape[1]] = [name not in implied for name in family.names]
        return checked(self, Given(values, stated, unused(table, used)))

    def undos(self, stated: Bools) -> list[Undo]:
        in_place = partial(reordered, self.values, stated)
        metrics = partial(self._metrics, stated)
        if self._table.n_factors > 1:
            return [self._signs, self._scalings, self._factors, in_place]
        return [self._forms, self._signs, self._scalings, self._categories, in_place, metrics]

    def _forms(self, values: Floats) -> Iterator[Undone]:
        if all(map(_has_two_forms, self._table.bank.batches)):
            text = "The {} are given as {}. With the slope a, d = −a·b."
            for change, names in (
                (from_difficulties, ("difficulties b", "intercepts d")),
                (_to_difficulties, ("intercepts d", "difficulties b")),
            ):
                yield Finding(Cause.FORM, text.format(*names)), self._each(change, values)

    def _signs(self, values: Floats) -> Iterator[Undone]:
        n = self._table.n_factors
        if n == 1:
            mirrored = self._each(lambda family, own: family.in_unit(own, -1.0), values)
            yield Finding(Cause.SIGN, "The scale runs the other way."), mirrored
        else:
            signs = np.ones(values.shape[1])
            signs[:n] = np.where(
                values[:, :n].sum(axis=0) * self.values[:, :n].sum(axis=0) < 0, -1, 1
            )
            yield Finding(Cause.SIGN, "A factor runs the other way."), values * signs
        text = "The intercepts or difficulties have the opposite sign."
        yield Finding(Cause.SIGN, text), self._each(negated_steps, values)

    def _scalings(self, values: Floats) -> Iterator[Undone]:
        for factor in SCALINGS:
            yield scaled(factor), self._each(partial(_stretched, factor), values)

    def _categories(self, values: Floats) -> Iterator[Undone]:
        changes: dict[str, Callable[[Family, Floats], Floats]] = {
            "each stand one category too high": partial(_moved_steps, 1),
            "each stand one category too low": partial(_moved_steps, -1),
            "are in reverse order": _reversed_steps,
            "are those of single steps, and not their sums": _summed_steps,
        }
        if self._table.bank.n_categories > 2:
            for text, change in changes.items():
                finding = Finding(Cause.CATEGORIES, f"The intercepts or thresholds {text}.")
                yield finding, self._each(change, values)

    def _factors(self, values: Floats) -> Iterator[Undone]:
        n = self._table.n_factors
        for order in list(itertools.permutations(range(n if n <= _MOST_PERMUTED else 0)))[1:]:
            finding = Finding(Cause.FACTORS, "The factors are in another order.")
            yield finding, values[:, [*order, *range(n, values.shape[1])]]

    def _metrics(self, stated: Bools, values: Floats) -> Iterator[Undone]:
        if stated[:, 0].all():
            unit = float(values[:, 0] @ self.values[:, 0] / (values[:, 0] @ values[:, 0]))
            rescaled = self._each(
                lambda family, own: family.in_unit(own, 1 / (unit or np.nan)), values
            )
        else:  # slopes are taken for 1, so the unit shows in the locations
            unit = float(np.nanstd(values[:, 1:]) / np.nanstd(self.values[:, 1:]))
            rescaled = np.column_stack([values[:, 0], values[:, 1:] / unit])
        if not 0 < unit < np.inf:
            return
        yield origin_and_unit(0, unit), rescaled
        for factor, start in ((1.0, values), (unit, rescaled)):
            move = self._each(lambda family, own: family.shifted(own, 1.0), start) - start
            shift = np.nansum(move * (start - self.values)) / np.nansum(move**2)
            yield origin_and_unit(shift * factor, factor), start - shift * move

    def _refit(self, data: Any = None, **changes: Any) -> pyirt.MirtFit:
        assert isinstance(self._model, pyirt.MirtFit)
        problem = self._model.problem
        options = problem.options() | changes
        return pyirt.mirt(problem.responses if data is None else data, **options)

    def variants(self) -> list[Variant]:
        def solve(data: pd.DataFrame, weights: Floats | None) -> Expectation:
            other = ItemEstimates(self._refit(data, survey_weights=weights, freq_weights=None))
            # Such data can make an item a step function, whose estimates are arbitrary.
            return other.holding(
                np.where(abs(other.values[:, :1]) > _STEEPEST, np.nan, other.values)
            )

        if not isinstance(self._model, pyirt.MirtFit):
            return []
        problem = self._model.problem
        weights = np.zeros(problem.responses.shape[0])
        weights[problem.sample.persons] = problem.sample.weights
        return mishandled(problem.responses, weights, solve)

    def remainders(self, given: Given) -> Iterator[Remainder]:
        """None of them moves a fixed parameter."""
        is_fixed = ~np.append(self._table.free, True)[self._table.item_rows]
        least = self.gaps(given.values, given.stated & is_fixed).max()
        return ((finding, max(left, least)) for finding, left in self._fitted(given.values))

    def _fitted(self, values: Floats) -> Iterator[Remainder]:
        if isinstance(self._model, pyirt.MirtFit) and estimation.applies(self._model):
            yield from self._within_bounds(values)
            with contextlib.suppress(np.linalg.LinAlgError):  # the values are no model at all
                yield from estimation.Surface(self._model).remainders(np.nan_to_num(values))
            if self._model.problem.free.has_latent:
                yield min(self._on_fixed_grids(values), key=lambda found: found[1])

    def _within_bounds(self, values: Floats) -> Iterator[Remainder]:
        """The lowest or highest slope is a limit, at which the other estimates are the best."""
        slopes, expected = values[:, 0], self.values[:, 0]
        for side, end, sign in (("lower", slopes.min(), -1), ("upper", slopes.max(), 1)):
            is_held = sign * expected > sign * end
            if 0 < is_held.mean() < 1 and self._table.free[self._table.slope_rows].all():
                pars = with_items(self._model, values).table.to_frame()
                pars.loc[pars.index.isin(self._table.slope_rows[is_held].ravel()), side] = end
                with contextlib.suppress(pyirt.PyirtError):
                    other = ItemEstimates(self._refit(pars=pars))
                    text = (
                        f"Slopes are held at a{'n' * (sign > 0)} {side} bound of about {end:.2g}."
                    )
                    yield Finding(Cause.BOUND, text), other.gaps(values, np.isfinite(values)).max()

    def _on_fixed_grids(self, values: Floats) -> Iterator[Remainder]:
        """As in mirt, whose nodes do not follow a free variance."""
        for n, reach in itertools.product(_FIXED_SIZES, REACHES):
            other = ItemEstimates(self._refit(quadpts=n, theta_lim=(-reach, reach), compat=True))
            yield even(n, reach).finding, other.gaps(values, np.isfinite(values)).max()

    def _with_best_abilities(self, values: Floats) -> pyirt.MirtFit:
        pars = with_items(self._model, values).table.to_frame()
        pars.loc[pars.index.isin(self._table.item_rows.ravel()), ["free", "tie"]] = False, 0
        return self._refit(pars=pars)

    def effects(self, values: Floats) -> str:
        if not isinstance(self._model, pyirt.MirtFit):
            return ""
        try:
            fits = [self._with_best_abilities(side) for side in (values, self.values)]
            given, expected = (fit.fscores(rotate="none")[list(fit.table.factors)] for fit in fits)
        except pyirt.PyirtError:
            return "As they stand, the given values are no possible model."
        moved = movement(given.to_numpy(), expected.to_numpy(), "EAP scores")
        return f"{likelihoods(fits[0].loglik, fits[1].loglik)} {moved}"


def _stretched(factor: float, family: Family, values: Floats) -> Floats:
    return family.stretched(values, factor)
