"""A call to `mirt` after checking: the data, the model and the settings that a backend fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.responses import Responses, as_responses
from pyirt.data.sample import Sample, require_binary, require_connected, usable_sample
from pyirt.data.variables import person_weights
from pyirt.errors import DataError, DataWarning, ModelError, check_option, check_tolerance, warn
from pyirt.items import ITEM_TYPES
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.table import ParameterTable, default_table, given_items
from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MIRT_FIT_NODES = 61
FEWEST_PERSONS = 10
MOST_PARAMETERS_WITH_SE = 10_000


@dataclass(frozen=True, eq=False)
class Problem:
    responses: Responses
    sample: Sample  # its weights are the product of both kinds
    frequencies: Floats | None  # (kept persons,)
    is_survey: bool
    group_of: Ints | None  # (all persons,); None for a single group
    itemtypes: tuple[str, ...]  # of the kept items
    table: ParameterTable
    has_pars: bool
    se: bool
    grid: Grid | None  # None lets the fit choose
    tol: float | None
    max_iter: int | None
    compat: bool

    @property
    def estimates(self) -> bool:
        return self.max_iter != 0 and bool(self.table.free.any())


def _itemtypes(itemtype: str | Sequence[str] | None, sample: Sample) -> tuple[str, ...]:
    n_items = sample.kept_items.size
    if itemtype is None or isinstance(itemtype, str) or not np.iterable(itemtype):
        itemtype = [itemtype or "2PL"] * n_items
    if len(itemtype) != n_items:
        raise ModelError(f"itemtype needs one value, or {n_items}, not {len(itemtype)}.")
    for name in set(itemtype):
        check_option("itemtype", name, ITEM_TYPES)
    return tuple(name for name, kept in zip(itemtype, sample.kept_items, strict=True) if kept)


def _tally_for_starts(responses: Responses, sample: Sample) -> Floats:
    """A category that nobody chose, of an item whose parameters are given, counts a little."""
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
    slopes, others = table.item_rows[:, 0], table.item_rows[:, 1:]
    anchors = (("mean", "an intercept", others[others >= 0]), ("variance", "a slope", slopes))
    for latent, (moment, anchor, rows) in zip(table.latent_rows.T, anchors, strict=True):
        if table.free[latent].all() and table.free[rows].all():
            raise ModelError(
                f"The model is not identified: the latent {moment} is free. Fix it, or {anchor}."
            )


def specify(
    data: Any,
    model: int,
    itemtype: str | Sequence[str] | None,
    *,
    se: bool,
    survey_weights: Any,
    freq_weights: Any,
    pars: "pd.DataFrame | None",
    quadpts: int | None,
    theta_lim: tuple[float, float] | None,
    tol: float | None,
    max_iter: int | None,
    compat: bool,
) -> Problem:
    _check_settings(model, tol, max_iter)
    grid = chosen_grid(quadpts, theta_lim, compat, MIRT_FIT_NODES)
    responses = as_responses(data)
    require_binary(responses, "this model")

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

    itemtypes = _itemtypes(itemtype, sample)
    table = default_table(("all",), sample.items, itemtypes, _tally_for_starts(responses, sample))
    if pars is not None:
        table = table.edited(pars, ignored=sample.left_out)
    problem = Problem(
        responses=responses,
        sample=sample,
        frequencies=None if frequencies is None else frequencies[sample.persons],
        is_survey=survey_weights is not None,
        group_of=None,
        itemtypes=itemtypes,
        table=table,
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
