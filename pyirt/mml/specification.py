"""Turn the arguments of `mirt` and `multiple_group` into a checked `Problem`."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.responses import Responses, as_responses
from pyirt.data.sample import Sample, usable_sample
from pyirt.data.variables import person_groups, person_weights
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
from pyirt.mml.grid import chosen_grid
from pyirt.mml.groups import with_invariance, without_unseen
from pyirt.mml.identification import count_free, require_identified
from pyirt.mml.problem import MIRT_FIT_NODES, MirtOptions, Problem
from pyirt.mml.syntax import with_syntax
from pyirt.mml.table import given_items
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MOST_GROUPS = 1000
MOST_PARAMETERS_WITH_SE = 10_000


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
    if not isinstance(model, str) and not (isinstance(model, int | np.integer) and model == 1):
        raise ModelError(f"model={model!r} is not supported. Use 1, or mirt syntax for one factor.")
    check_tolerance(tol)
    if max_iter is not None and not (isinstance(max_iter, int | np.integer) and max_iter >= 0):
        raise ModelError(f"max_iter={max_iter!r} must be a whole number from 0 up.")


def _answers_seen(sample: Sample, group_of: Ints | None, n_groups: int) -> Bools:
    """(slots, categories)"""
    if group_of is None:
        return sample.tally > 0
    parts = sample.answers.by_group(group_of[sample.persons], n_groups)
    return np.vstack([answers.tally(sample.tally.shape[1]) for _, answers in parts]) > 0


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
    model: int | str,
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
    if isinstance(model, str):
        table = with_syntax(table, model, responses.items)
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
        model=model,
        has_pars=pars is not None or isinstance(model, str),
        se=se,
        grid=grid,
        tol=tol,
        max_iter=max_iter,
        compat=compat,
    )
    if problem.estimates:
        require_identified(problem)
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
    model: int | str,
    group: Any,
    itemtype: str | Sequence[str] | None,
    invariance: Sequence[Hashable],
    options: MirtOptions,
) -> Problem:
    if group is None:
        raise ModelError("multiple_group needs each person's group, as group=.")
    return specify(data, model, itemtype, group=group, invariance=invariance, **options)
