"""A call to `mirt` after checking: the data, the model and the settings that a backend fits."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from pyirt.data.responses import Responses, as_responses
from pyirt.data.sample import Sample, require_connected, usable_sample
from pyirt.data.variables import categorical, person_groups, person_weights
from pyirt.errors import (
    DataError,
    DataWarning,
    ModelError,
    check_option,
    check_tolerance,
    listing,
    warn,
)
from pyirt.items import ITEM_TYPES
from pyirt.mml.defaults import default_table, with_reversed_steps
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.groups import require_anchored, with_invariance, without_unseen
from pyirt.mml.table import ParameterTable, given_items
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MIRT_FIT_NODES = 61
FEWEST_PERSONS = 10
MOST_GROUPS = 1000
MOST_PARAMETERS_WITH_SE = 10_000


@dataclass(frozen=True, eq=False)
class Problem:
    responses: Responses
    sample: Sample  # its weights are the product of both kinds
    frequencies: Floats | None  # (kept persons,)
    is_survey: bool
    group_of: Ints | None  # (all persons,); None for a single group
    invariance: tuple[Hashable, ...]
    itemtypes: tuple[str, ...]  # of the kept items
    table: ParameterTable
    seen: Bools  # (slots, categories): whether anyone gave that answer
    has_pars: bool
    se: bool
    grid: Grid | None  # None lets the fit choose
    tol: float | None
    max_iter: int | None
    compat: bool

    def options(self) -> dict[str, Any]:
        """The arguments that would specify this model again, on `responses`."""
        sample, table = self.sample, self.table
        frequencies = 1.0 if self.frequencies is None else self.frequencies
        weights = np.zeros((2, self.responses.shape[0]))
        weights[0, sample.persons], weights[1, sample.persons] = (
            frequencies,
            sample.weights / frequencies,
        )
        itemtypes = np.full(sample.kept_items.size, "graded", object)
        itemtypes[sample.kept_items] = self.itemtypes
        options = {
            "itemtype": list(itemtypes),
            "freq_weights": weights[0],
            "survey_weights": weights[1] if self.is_survey else None,
            "pars": table.to_frame() if self.has_pars else None,
        }
        if self.group_of is None:
            return options
        return options | {
            "group": categorical(self.group_of, table.groups),
            "invariance": self.invariance,
        }

    @property
    def estimates(self) -> bool:
        return self.max_iter != 0 and bool(self.table.free.any())


class MirtOptions(TypedDict, total=False):
    """The keyword arguments of `mirt`."""

    se: bool
    survey_weights: Any
    freq_weights: Any
    pars: "pd.DataFrame | None"
    quadpts: int | None
    theta_lim: tuple[float, float] | None
    tol: float | None
    max_iter: int | None
    compat: bool


def _itemtypes(
    itemtype: str | Sequence[str] | None, responses: Responses, sample: Sample
) -> tuple[str, ...]:
    n_items = sample.kept_items.size
    if itemtype is None:
        itemtype = ["graded" if len(codes) > 2 else "2PL" for codes in responses.categories]
    elif isinstance(itemtype, str) or not np.iterable(itemtype):
        itemtype = [itemtype] * n_items
    if len(itemtype) != n_items:
        raise ModelError(f"itemtype needs one value, or {n_items}, not {len(itemtype)}.")
    for name in set(itemtype):
        check_option("itemtype", name, ITEM_TYPES)
    return tuple(name for name, kept in zip(itemtype, sample.kept_items, strict=True) if kept)


def _require_common_codes(responses: Responses, sample: Sample, itemtypes: Sequence[str]) -> None:
    for itemtype in {name for name in set(itemtypes) if ITEM_TYPES[name].is_rating_scale}:
        columns = np.flatnonzero(sample.kept_items)[np.array(itemtypes) == itemtype]
        shown = {responses.categories[column]: responses.items[column] for column in columns}
        if len(shown) > 1:
            raise ModelError(
                f"The {itemtype} needs items with the same codes, but {listing(shown.values())} "
                f"show {listing(shown)}. Recode them, or use 'gpcm' or 'graded'."
            )


def _tally_for_starts(responses: Responses, sample: Sample) -> Floats:
    """A category that nobody with a weight chose counts a little."""
    if sample.tally.all():
        return sample.tally
    sizes = np.array([len(codes) for codes in responses.categories])[sample.kept_items]
    exists = np.arange(sample.tally.shape[1]) < sizes[:, None]
    return np.where(exists & (sample.tally == 0), sample.weights.mean() / 2, sample.tally)


def _check_settings(model: object, tol: float | None, max_iter: int | None) -> None:
    if not isinstance(model, int | np.integer) or model != 1:
        raise ModelError(f"model={model!r} is not supported. Use model=1, a single factor.")
    check_tolerance(tol)
    if max_iter is not None and not (isinstance(max_iter, int | np.integer) and max_iter >= 0):
        raise ModelError(f"max_iter={max_iter!r} must be a whole number from 0 up.")


def count_free(table: ParameterTable) -> int:
    tied = table.tie > 0
    return int(np.count_nonzero(table.free & ~tied)) + len(set(table.tie[tied].tolist()))


def _answers_seen(sample: Sample, group_of: Ints | None, n_groups: int) -> Bools:
    """(slots, categories)"""
    if group_of is None:
        return sample.tally > 0
    parts = sample.answers.by_group(group_of[sample.persons], n_groups)
    return np.vstack([answers.tally(sample.tally.shape[1]) for _, answers in parts]) > 0


def _require_identified(problem: Problem) -> None:
    table, sample = problem.table, problem.sample
    n_persons = sample.persons.size if problem.frequencies is None else problem.frequencies.sum()
    if n_persons < FEWEST_PERSONS:
        raise DataError(
            f"Too little data: {n_persons:.0f} persons gave usable answers, and estimating items "
            f"needs at least {FEWEST_PERSONS}, in practice hundreds. Add persons."
        )
    is_free = np.append(table.free, False)[table.item_rows[: len(table.items)]]
    require_connected(sample, anchored=np.count_nonzero(is_free, axis=1) == 0)
    n_patterns = math.prod(family.n_categories for family in table.families[:40])
    if (n_free := count_free(table)) > len(table.groups) * (n_patterns - 1):
        raise ModelError(
            f"The model is not identified: it has {n_free} free parameters, but {len(table.items)} "
            f"items give only {n_patterns} response patterns. Add items or fix parameters."
        )
    if len(table.items) == 2 and table.free[(slopes := table.item_rows[:2, 0])].all():
        is_held = (
            table.tie[slopes[0]] == table.tie[slopes[1]] > 0
            or (table.prior[slopes] != "none").any()
        )
        if not is_held:
            raise ModelError(
                "The model is not identified: two items show only the product of their slopes. "
                "Add an item, or tie the slopes."
            )
    require_anchored(table, problem.seen.sum(axis=1) > 0)


def _groups(
    group: Any, responses: Responses, weights: Floats | None
) -> tuple[Ints, tuple[Hashable, ...]]:
    group_of, labels = person_groups(group, responses.persons, "group")
    if not 2 <= len(labels) <= MOST_GROUPS:
        raise ModelError(f"group must have 2 to {MOST_GROUPS:,} values, not {len(labels):,}.")
    counted = responses.answers.counts * (1 if weights is None else weights) > 0
    if (sizes := np.bincount(group_of[counted], minlength=len(labels))).min() < 2:
        raise DataError(
            f"Group {labels[sizes.argmin()]!r} has {sizes.min()} persons with answers and a "
            "weight. Drop it, or merge it with another."
        )
    return group_of, labels


def specify(
    data: Any,
    model: int,
    itemtype: str | Sequence[str] | None,
    *,
    group: Any = None,
    invariance: Sequence[Hashable] = (),
    se: bool = False,
    survey_weights: Any = None,
    freq_weights: Any = None,
    pars: "pd.DataFrame | None" = None,
    quadpts: int | None = None,
    theta_lim: tuple[float, float] | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    compat: bool = False,
) -> Problem:
    _check_settings(model, tol, max_iter)
    grid = chosen_grid(quadpts, theta_lim, compat, MIRT_FIT_NODES)
    responses = as_responses(data)

    weights = frequencies = None
    if freq_weights is not None:
        weights = frequencies = person_weights(
            freq_weights, responses.persons, "freq_weights", True
        )
    if survey_weights is not None:
        survey = person_weights(survey_weights, responses.persons, "survey_weights")
        weights = survey if weights is None else survey * weights
    given = None if pars is None else given_items(pars, responses.items, max_iter == 0)
    if given is not None:
        responses = responses.with_usual_codes(given)
    sample = usable_sample(responses, weights, given)

    group_of, groups = (None, ("all",)) if group is None else _groups(group, responses, weights)
    invariance = (invariance,) if isinstance(invariance, str) else tuple(invariance)

    itemtypes = _itemtypes(itemtype, responses, sample)
    _require_common_codes(responses, sample, itemtypes)
    table = default_table(groups, sample.items, itemtypes, _tally_for_starts(responses, sample))
    if "gpcmIRT" in itemtypes:
        table = with_reversed_steps(table, itemtypes, sample)
    if invariance:
        table = with_invariance(table, invariance, sample.left_out)
    if pars is not None:
        table = table.edited(pars, ignored=sample.left_out)
    seen = _answers_seen(sample, group_of, len(groups))
    if max_iter != 0:
        table = without_unseen(table, seen)
    problem = Problem(
        responses=responses,
        sample=sample,
        frequencies=None if frequencies is None else frequencies[sample.persons],
        is_survey=survey_weights is not None,
        group_of=group_of,
        invariance=invariance,
        itemtypes=itemtypes,
        table=table,
        seen=seen,
        has_pars=pars is not None,
        se=se,
        grid=grid,
        tol=tol,
        max_iter=max_iter,
        compat=compat,
    )
    if problem.estimates:
        _require_identified(problem)
    if se and count_free(table) > MOST_PARAMETERS_WITH_SE:
        raise ModelError(
            f"Standard errors are limited to {MOST_PARAMETERS_WITH_SE:,} free parameters, and "
            f"this model has {count_free(table):,}. Use se=False."
        )
    for note in sample.notes:
        warn(note, DataWarning)
    return problem


def specify_groups(
    data: Any,
    model: int,
    group: Any,
    itemtype: str | Sequence[str] | None,
    invariance: Sequence[Hashable],
    options: MirtOptions,
) -> Problem:
    if group is None:
        raise ModelError("multiple_group needs each person's group, as group=.")
    return specify(data, model, itemtype, group=group, invariance=invariance, **options)
