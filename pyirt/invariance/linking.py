"""Put one calibration on the scale of another, through their common items."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pyirt import BACKEND
from pyirt.data.responses import item_index
from pyirt.data.selection import chosen_items
from pyirt.display import Displayed
from pyirt.errors import ModelError, check_option, listing
from pyirt.invariance.adjustment import adjusted
from pyirt.invariance.constants import METHODS, Common, find_constants
from pyirt.items import ITEM_TYPES
from pyirt.items.family import ItemBank
from pyirt.mml.free import FreeParameters
from pyirt.models.calculator import NativeCalculator
from pyirt.models.model import ItemModel
from pyirt.models.result import Calibration
from pyirt.numerics.arrays import COMPLEX_STEP, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_COMMON = 1000
_TESTS = ["se_b_base", "se_b_new", "W", "df", "p"]


@dataclass(frozen=True, eq=False, repr=False)
class Link(Displayed):
    """The result of `link`.

    Attributes
    ----------
    A, B, se_A, se_B
        An ability θ of the new calibration is A·θ + B on the base's scale.
    model
        The new calibration on that scale, with all its items.
    items
        For each common item both slopes and mean difficulties on that scale, and the Wald test
        that all its parameters agree.
    """

    A: float
    B: float
    se_A: float
    se_B: float
    method: str
    model: ItemModel
    items: pd.DataFrame
    notes: tuple[str, ...]

    def plot(self, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """The common items' difficulties in the two calibrations, after linking."""
        from pyirt.plots.agreement import agreement_plot

        values, errors = (self.items[[f"{x}_base", f"{x}_new"]].to_numpy() for x in ("b", "se_b"))
        titles = ["Difficulty in the base", "Difficulty in the new calibration, linked"]
        return agreement_plot(values, errors, list(self.items.index), titles, level, ax)

    def _headline(self) -> list[str]:
        return [
            f"{self.method} link on {len(self.items):,} common items",
            f"A = {self.A:.4f} (SE {self.se_A:.4f}), B = {self.B:.4f} (SE {self.se_B:.4f})",
        ]

    def main_table(self) -> pd.DataFrame:
        return self.items


def on_scale(bank: ItemBank, values: Floats, a: Any, b: Any) -> Floats:
    moved = np.zeros(values.shape, np.result_type(values, a, b))
    for family, items in bank.batches.items():
        own = values[items, : len(family.names)].astype(moved.dtype)
        moved[items, : len(family.names)] = family.shifted(family.in_unit(own, a), b)
    return moved


def _moved_model(model: ItemModel, a: float, b: float) -> ItemModel:
    table = model.table
    value = np.append(table.value, 0.0)
    value[table.item_rows] = on_scale(table.bank, value[table.item_rows], a, b)
    value[table.latent_rows[0]] = value[table.latent_rows[0]] * (a, a * a) + (b, 0)
    value[table.beta_rows] *= a
    histogram = table.histogram
    if histogram:
        grid = histogram.grid
        histogram = histogram._replace(
            grid=replace(grid, low=a * grid.low + b, high=a * grid.high + b)
        )
    table = replace(table.all_fixed(), value=value[:-1], histogram=histogram)
    calculator = NativeCalculator(table, False)
    return ItemModel((), BACKEND, model.codebook, model.itemtypes, table, False, calculator)


def _covariance(model: ItemModel, slots: Ints, width: int) -> Floats | None:
    """Of these items' parameters, flat. Given ones are exact; those at a bound have NaN."""
    if not isinstance(model, Calibration):
        return np.zeros((slots.size * width,) * 2)
    if model.covariance is None or np.isnan(model.covariance).all():
        return None
    places = FreeParameters(model.table).item_places[slots, :width].ravel()
    return np.asarray(np.pad(model.covariance, (0, 1))[np.ix_(places, places)])


def _common_items(base: ItemModel, new: ItemModel) -> tuple[list[Hashable], Ints, Ints]:
    for model in (base, new):
        if not isinstance(model, ItemModel) or len(model.table.groups) > 1:
            raise ModelError("link takes two results of mirt or from_coef, each with one group.")
    lost = {*base.table.inestimable_items, *new.table.inestimable_items}
    slot_of = [
        {item: n for n, item in enumerate(m.table.items) if item not in lost} for m in (base, new)
    ]
    items = [item for item in slot_of[0] if item in slot_of[1]]
    if not items:
        raise ModelError("The two models have no item in common. Give those the same names.")
    first, second = (np.array([slots[item] for item in items]) for slots in slot_of)
    codes = [dict(zip(m.codebook.items, m.codebook.categories, strict=True)) for m in (base, new)]
    have_codes = isinstance(base, Calibration) and isinstance(new, Calibration)
    for item, one, other in zip(items, first, second, strict=True):
        if base.table.families[one] != new.table.families[other]:
            raise ModelError(
                f"Item {item!r} differs in its type or number of categories. Refit one model, or "
                "rename the item in it."
            )
        if have_codes and codes[0][item] != codes[1][item]:
            raise ModelError(
                f"Item {item!r} has the codes {codes[0][item]} in the base and {codes[1][item]} in "
                "the new fit. Recode it alike in both, or leave it out of one."
            )
    return items, first, second


def _mean_difficulties(bank: ItemBank, values: Floats) -> Floats:
    found = np.empty(bank.n_items, values.dtype)
    for family, items in bank.batches.items():
        found[items] = family.difficulties(values[items, : len(family.names)]).mean(axis=1)
    return found


def _blocks(function: Any, values: Floats) -> Floats:
    """(items, ..., parameters): the derivatives of each item's result by its own values."""
    steps = np.eye(values.shape[1]) * COMPLEX_STEP * 1j
    return np.stack([function(values + step).imag / COMPLEX_STEP for step in steps], axis=-1)


def _item_tests(
    common: Common, constants: Floats, changes: Floats, covariances: Sequence[Floats]
) -> dict[str, Floats]:
    """The differences depend on the estimates directly, and through the constants."""
    (bank, base, new, _), (a, b) = common, constants
    n_items, width = base.shape
    linked, own = on_scale(bank, new, a, b), _blocks(lambda v: on_scale(bank, v, a, b), new)
    steps = np.eye(2) * COMPLEX_STEP * 1j
    by_constants = (
        np.stack([on_scale(bank, new, *(constants + s)).imag for s in steps], -1) / COMPLEX_STEP
    )
    derivatives = -np.einsum("jpc,csn->sjpn", by_constants, changes.reshape(2, 2, -1))
    direct = derivatives.reshape(2, n_items, width, n_items, width)
    direct[0, range(n_items), :, range(n_items)] += np.eye(width)
    direct[1, range(n_items), :, range(n_items)] -= own
    spreads = sum(
        np.einsum("jpn,jqn->jpq", d @ v, d) for d, v in zip(derivatives, covariances, strict=True)
    )
    gaps, precisions = base - linked, np.linalg.pinv(spreads, 1e-10, hermitian=True)
    statistic = np.einsum("jp,jpq,jq->j", gaps, precisions, gaps)
    df = np.rint(np.einsum("jpq,jqp->j", spreads, precisions))

    columns = {"a_base": base[:, 0], "a_new": linked[:, 0]}
    for side, values, scale, v in zip(
        ("base", "new"), (base, new), (1.0, a), covariances, strict=True
    ):
        slopes = _blocks(lambda x: _mean_difficulties(bank, x), values)
        blocks = v.reshape(n_items, width, n_items, width)[range(n_items), :, range(n_items)]
        columns[f"b_{side}"] = _mean_difficulties(bank, base if side == "base" else linked)
        columns[f"se_b_{side}"] = scale * np.sqrt(np.einsum("jp,jpq,jq->j", slopes, blocks, slopes))
    statistic, df = np.where(df > 0, (statistic, df), np.nan)
    return columns | {"W": statistic, "df": df, "p": chdtrc(df, statistic)}


def link(
    base: ItemModel,
    new: ItemModel,
    method: str = "Stocking-Lord",
    *,
    anchors: Any = None,
    p_adjust: str = "holm",
) -> Link:
    """Put the `new` calibration on the scale of the `base`.

    Standard errors and tests need fits with ``se=True``, to independent samples. The parameters of
    a `from_coef` model count as exact.

    Parameters
    ----------
    method
        ``"Stocking-Lord"``, ``"Haebara"``, ``"mean-mean"`` or ``"mean-sigma"``. Between two
        models whose slopes are fixed, such as Rasch models, only B is estimated.
    anchors
        The common items that set the constants; by default all. All are tested.
    p_adjust
        ``"holm"``, ``"bonferroni"``, ``"BH"`` or ``"none"``.
    """
    check_option("method", method, METHODS)
    items, first, second = _common_items(base, new)
    for model in (base, new):
        model.table.require_one_factor("link", "Use multiple_group with anchor items.")
    if len(items) > MOST_COMMON:
        raise ModelError(f"link is limited to {MOST_COMMON:,} common items, not {len(items):,}.")
    used = np.flatnonzero(chosen_items(items, anchors, "anchors"))
    families = [base.table.families[slot] for slot in first]
    bank, sides = ItemBank(families), ((base, first), (new, second))
    values = [
        np.append(m.table.value, 0)[m.table.item_rows[s, : bank.n_parameters]] for m, s in sides
    ]
    common = Common(
        bank,
        values[0],
        values[1],
        base.table.value[base.table.latent_rows[0]] ** np.array([1, 0.5]),
    )
    if base.table.regression:
        common.latent[0] += base.table.regression.means @ base.betas.to_numpy()
    is_rasch = all(
        "a1" in ITEM_TYPES[m.itemtypes[slot]].fixed for m, slots in sides for slot in slots
    )
    unit = float(values[1][:, 0].mean() / values[0][:, 0].mean()) if is_rasch else None

    anchoring = ItemBank([families[item] for item in used])
    width = anchoring.n_parameters
    constants, found = find_constants(
        Common(anchoring, values[0][used, :width], values[1][used, :width], common.latent),
        method,
        unit,
    )
    changes = np.zeros((2, 2, *values[0].shape))
    changes[:, :, used, :width] = found

    known = [_covariance(model, slots, bank.n_parameters) for model, slots in sides]
    covariances = [
        np.zeros((values[0].size,) * 2) if v is None else np.nan_to_num(v) for v in known
    ]
    slopes = changes.reshape(2, 2, -1).transpose(1, 0, 2)
    errors = np.sqrt(
        sum(((d @ v) * d).sum(axis=1) for d, v in zip(slopes, covariances, strict=True))
    )
    with np.errstate(divide="ignore", invalid="ignore"):  # a slope of 0 has no difficulty
        table = pd.DataFrame(
            _item_tests(common, constants, changes, covariances), item_index(tuple(items))
        )
    notes = [
        f"The {side} fit has not converged."
        for side, m in {"base": base, "new": new}.items()
        if isinstance(m, Calibration) and m.iterations and not m.converged
    ]
    if known[0] is None or known[1] is None:
        errors, table[_TESTS] = errors * np.nan, np.nan
        notes.append("There are no standard errors or tests, because a fit has none. Use se=True.")
    elif np.isnan(variances := np.diag(known[0] + known[1])).any():
        void = table.index[np.isnan(variances.reshape(len(items), -1).sum(axis=1))]
        table.loc[table.index.isin(void), _TESTS] = np.nan
        notes.append(
            f"Not tested, because a parameter has no standard error: {listing(void)}. "
            "A prior keeps a guessing parameter off its bound."
        )
    unmatched = set(new.table.items) - set(items)
    if lost := [item for item in base.table.items if item in unmatched]:
        notes.append(f"Left out, because one sample lacks a category: {listing(lost)}.")
    table["adj_p"] = adjusted(table["p"].to_numpy(), p_adjust)
    if (moved := table.index[used][table["adj_p"].to_numpy()[used] < 0.05]).size:
        notes.append(
            f"These anchors moved beyond estimation error, and bias the link: {listing(moved)}."
        )
    a, b, se_a, se_b = map(float, [*constants, *errors])
    return Link(a, b, se_a, se_b, method, _moved_model(new, a, b), table, tuple(notes))
