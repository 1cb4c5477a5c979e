"""What a model tells without data."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pyirt.data.responses import Codebook, item_index
from pyirt.diagnostics.protocol import Diagnostics
from pyirt.errors import ModelError, check_option, listing
from pyirt.mml.abilities import given_factors
from pyirt.mml.rotations import chosen_rotation
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

_Table = TypeVar("_Table", "pd.DataFrame", "pd.Series[float]")
_USE_ERRORS = "Use the standard errors of fscores, or fit each scale on its own."


def noted(result: _Table, notes: Iterable[str]) -> _Table:
    result.attrs["notes"] = tuple(dict.fromkeys(notes))
    return result


def _abilities(theta: Any) -> Floats:
    try:
        values = np.array(theta, float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if not values.size or values.shape[1:] not in ((), (1,)):
        raise ModelError("theta must be a number, or one column of numbers such as scores['F1'].")
    values = values.ravel()
    if not np.isfinite(values).all():
        place = int(np.isfinite(values).argmin())
        raise ModelError(f"theta is {values[place]} at position {place}. Leave such values out.")
    return values


class ModelDiagnostics:
    """Curves have a row for each `theta`, and with several groups for each group and `theta`.

    `group` picks one group, and `which_items` some items by name. An item without estimates is NaN,
    and is no part of a sum.
    """

    codebook: Codebook
    table: ParameterTable
    calculator: Diagnostics

    if TYPE_CHECKING:

        def _by_item(self, columns: Mapping[str, Floats]) -> "pd.DataFrame": ...
        def _by_group(self, index: "pd.Index[Any]") -> "pd.Index[Any]": ...

    def _places_of(self, which_items: Any) -> Ints:
        """In the codebook."""
        items = self.codebook.items
        if which_items is None:
            return np.arange(len(items))
        place_of = {name: place for place, name in enumerate(items)}
        is_one = isinstance(which_items, str) or not np.iterable(which_items)
        is_one |= isinstance(which_items, tuple) and which_items in items
        names = [which_items] if is_one else list(which_items)
        is_plain = all(
            isinstance(n, Hashable) and not isinstance(n, bool | np.bool_) for n in names
        )
        if not is_plain or len(set(names)) < len(names):
            raise ModelError(
                "which_items takes item names, each once. For a mask, pass columns[mask]."
            )
        if (unknown := [name for name in names if name not in place_of]) or not names:
            raise ModelError(
                f"The model has no item {listing(unknown) or 'in an empty list'}. Give which_items "
                f"names among {listing(items)}."
            )
        return np.array([place_of[name] for name in names])

    def _estimated(self, group: int, places: Ints) -> tuple[Bools, Ints]:
        """Which of these items have estimates in the group, and their numbers in the table."""
        table, kept = self.table, self.codebook.kept
        numbers, known = (np.cumsum(kept) - 1)[places], kept[places]
        if table.inestimable:
            rows = table.item_rows[table.slots_of(group)][numbers]
            known &= ~np.isin(rows, table.inestimable).any(axis=1)
        return known, numbers[known]

    def _nominal_notes(self) -> list[str]:
        pairs = zip(self.table.items, self.table.families, strict=True)
        items = [item for item, family in pairs if "ak1" in family.names]
        note = (
            f"This takes the codes of the nominal items {listing(items)} as ordered, so it changes "
            "with their order. Only information and the X² of LD do not."
        )
        return [note] * bool(items)

    def _lacking(self, places: Ints, known: Bools) -> list[str]:
        names = [self.codebook.items[place] for place in places[~known]]
        return [f"Left out, for lack of estimates: {listing(names)}."] if names else []

    def _curves(
        self,
        theta: Any,
        places: Ints,
        group: Hashable,
        compute: Callable[[Floats, int, Ints], Floats],
        widths: Ints | None,
    ) -> tuple[Floats, "pd.Index[Any]", list[str]]:
        """Each item has its `widths` of columns. Without them there is one column in all."""
        import pandas as pd

        groups = list(range(len(self.table.groups)))
        if self.table.n_factors == 1:
            index = pd.Index(theta := _abilities(theta), name="theta")
        else:
            theta = given_factors(theta, self.table)
            index = pd.MultiIndex.from_arrays(list(theta.T), names=self.table.factors)
        if group is None:
            index = self._by_group(index)
        else:
            check_option("group", group, self.table.groups)
            groups = [self.table.groups.index(group)]
        parts, notes = [], []
        for number in groups:
            known, items = self._estimated(number, places)
            notes += self._lacking(places, known)
            filled = known.any(keepdims=True) if widths is None else known.repeat(widths)
            if filled.all():
                parts.append(compute(theta, number, items).reshape(len(theta), -1))
                continue
            parts.append(np.full((len(theta), filled.size), np.nan))
            if items.size:
                parts[-1][:, filled] = compute(theta, number, items)
        return parts[0] if len(parts) == 1 else np.vstack(parts), index, notes

    def _item_curves(self, kind: str, theta: Any, which: Any, group: Hashable) -> "pd.DataFrame":
        import pandas as pd

        places = self._places_of(which)
        values, index, notes = self._curves(
            theta, places, group, partial(self.calculator.item_curves, kind), np.ones_like(places)
        )
        columns = item_index(self.codebook.items)[places]
        return noted(pd.DataFrame(values, index, columns, copy=False), notes)

    def _test_curve(
        self, kind: str, theta: Any, which: Any, group: Hashable, mins: bool = False
    ) -> "pd.Series[float]":
        import pandas as pd

        def compute(theta: Floats, group: int, items: Ints) -> Floats:
            curve = self.calculator.test_curve(kind, theta, group, items)
            if mins:
                places = np.flatnonzero(self.codebook.kept)[items].tolist()
                curve = curve + sum(self.codebook.categories[place][0] for place in places)
            return curve[:, None]

        values, index, notes = self._curves(theta, self._places_of(which), group, compute, None)
        return noted(pd.Series(values[:, 0], index, name=kind), notes)

    def probtrace(
        self, theta: Any, which_items: Any = None, *, group: Hashable = None
    ) -> "pd.DataFrame":
        """The probability of each item's categories: `P.0` and `P.1`, or with more `P.1` onward."""
        import pandas as pd

        places = self._places_of(which_items)
        sizes = np.full(self.codebook.kept.size, 2)
        sizes[self.codebook.kept] = [family.n_categories for family in self.table.families]
        sizes = sizes[places]
        values, index, notes = self._curves(theta, places, group, self.calculator.probtrace, sizes)
        numbers = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes - (sizes > 2)).repeat(sizes)
        labels = [f"P.{number}" for number in range(numbers.max() + 1)]
        levels: Any = [item_index(self.codebook.items), labels]
        columns = pd.MultiIndex(
            levels,
            [places.repeat(sizes), numbers],  # type: ignore[list-item]
            names=["item", "category"],
            verify_integrity=False,
        )
        return noted(pd.DataFrame(values, index, columns, copy=False), notes)

    def iteminfo(
        self, theta: Any, which_items: Any = None, *, group: Hashable = None
    ) -> "pd.DataFrame":
        """Each item's Fisher information."""
        self.table.require_one_factor("iteminfo", _USE_ERRORS)
        return self._item_curves("information", theta, which_items, group)

    def testinfo(
        self, theta: Any, which_items: Any = None, *, group: Hashable = None
    ) -> "pd.Series[float]":
        """The sum of the items' information."""
        self.table.require_one_factor("testinfo", _USE_ERRORS)
        return self._test_curve("information", theta, which_items, group)

    def expected_item(
        self, theta: Any, which_items: Any = None, *, group: Hashable = None
    ) -> "pd.DataFrame":
        """Each item's expected category, counted from 0."""
        return self._item_curves("score", theta, which_items, group)

    def expected_test(
        self, theta: Any, which_items: Any = None, *, group: Hashable = None, mins: bool = True
    ) -> "pd.Series[float]":
        """The expected sum score. Categories count from each item's lowest code, or else from 0."""
        return self._test_curve("score", theta, which_items, group, mins)

    def marginal_rxx(self) -> "pd.Series[float]":
        """The mean of I / (I + 1/v) in each group: I is the test information, v the variance."""
        import pandas as pd

        self.table.require_one_factor("marginal_rxx", "Use empirical_rxx.")
        table, places = self.table, np.flatnonzero(self.codebook.kept)
        values, notes = [], []
        for group in range(len(table.groups)):
            known, items = self._estimated(group, places)
            values.append(self.calculator.marginal_rxx(group, items))
            notes += self._lacking(places, known)
        if (table.value[table.latent_rows] != (0, 1)).any():
            notes.append(
                "This is mirt's formula, which holds only for an ability of N(0, 1)."
                if self.calculator.follows_mirt
                else "mirt's value differs: it assumes N(0, 1). compat=True gives it."
            )
        return noted(pd.Series(values, self._by_group(pd.Index(["F1"])), name="rxx"), notes)

    def _rotated(self, rotate: str | None) -> Diagnostics:
        method = chosen_rotation(self.table, rotate)
        return self.calculator if method == "none" else self.calculator.rotated(method)

    def summary(self, rotate: str | None = None) -> "pd.DataFrame":
        """Each item's standardised loading on each factor, and its communality `h2`.

        Exploratory factors are rotated: by ``"oblimin"``, unless `rotate` is ``"varimax"``,
        ``"promax"``, ``"geominQ"``, ``"geominT"`` or ``"none"``.
        """
        table, notes = self.table, self._nominal_notes()
        loadings = joined(map(self._rotated(rotate).loadings, range(len(table.groups))))
        has_several = np.count_nonzero(table.value[table.slope_rows], axis=1).max() > 1
        if has_several and np.triu(table.value[table.cov_rows], 1).any():
            notes.append(
                "As in mirt, these take the factors for uncorrelated."
                if self.calculator.follows_mirt
                else "These allow for the factors' correlations. compat=True gives mirt's."
            )
        return noted(self._by_item(loadings), notes)

    def factor_correlations(self, rotate: str | None = None) -> "pd.DataFrame":
        """Those of the factors that `summary` shows, with the same `rotate`."""
        import pandas as pd

        matrices = map(self._rotated(rotate).correlations, range(len(self.table.groups)))
        factors = pd.Index(self.table.factors)
        return pd.DataFrame(np.vstack(list(matrices)), self._by_group(factors), factors)


def joined(of_groups: Iterable[Mapping[str, Floats]]) -> dict[str, Floats]:
    parts = list(of_groups)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
