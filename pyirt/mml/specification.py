"""Turn the arguments of `mirt` and `multiple_group` into a checked `Problem`."""

import itertools
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.responses import Responses, as_responses
from pyirt.data.sample import Sample, usable_sample
from pyirt.data.variables import person_groups, person_weights
from pyirt.errors import (
    DataError,
    DataWarning,
    ModelError,
    check_tolerance,
    warn,
)
from pyirt.mml.defaults import default_table, with_reversed_steps, with_tied_starts
from pyirt.mml.error_options import kind_of_errors, require_possible
from pyirt.mml.groups import with_invariance
from pyirt.mml.histogram import distribution_of
from pyirt.mml.identification import require_identified
from pyirt.mml.itemtypes import each_itemtype, require_common_codes, usual_types
from pyirt.mml.problem import MirtOptions, Problem, check_keywords
from pyirt.mml.regression import regression_of
from pyirt.mml.sampling import sampling_of
from pyirt.mml.structure import Model, TwoTier, structure_of
from pyirt.mml.syntax import with_syntax
from pyirt.mml.table import given_items
from pyirt.mml.unseen import with_known_limits, without_unseen
from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MOST_GROUPS = 1000


def _tally_for_starts(responses: Responses, sample: Sample) -> Floats:
    """A category that nobody with a weight chose counts a little."""
    if sample.tally.all():
        return sample.tally
    sizes = np.array([len(codes) for codes in responses.categories])[sample.kept_items]
    exists = np.arange(sample.tally.shape[1]) < sizes[:, None]
    return np.where(exists & (sample.tally == 0), sample.weights.mean() / 2, sample.tally)


def _check_settings(tol: float | None, max_iter: int | None) -> None:
    check_tolerance(tol)
    if max_iter is not None and not (isinstance(max_iter, int | np.integer) and max_iter >= 0):
        raise ModelError(f"max_iter={max_iter!r} must be a whole number from 0 up.")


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
    model: Model,
    itemtype: str | Sequence[str] | None,
    *,
    group: Any = None,
    invariance: Sequence[Hashable] = (),
    anchors: "pd.DataFrame | None" = None,
    se: bool = False,
    se_type: str | None = None,
    survey_weights: Any = None,
    freq_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    covdata: "pd.DataFrame | None" = None,
    formula: str | None = None,
    dentype: "str | pd.Series[float]" = "Gaussian",
    pars: "pd.DataFrame | None" = None,
    quadpts: int | None = None,
    theta_lim: tuple[float, float] | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    compat: bool = False,
) -> Problem:
    """`anchors` is like `pars`, but comes before the syntax, which may then refine it."""
    _check_settings(tol, max_iter)
    responses = as_responses(data)
    structure = structure_of(model, responses.items)
    has_regression, is_several = (
        formula is not None or covdata is not None,
        len(structure.factors) > 1,
    )
    if is_several:
        from pyirt.mml.multi import specification as factors

        factors.check_options(
            structure, has_regression, dentype, group is not None, anchors is not None
        )
    nodes = {"quadpts": quadpts, "theta_lim": theta_lim, "compat": compat}
    grid, histogram, estimates_histogram = distribution_of(
        dentype, has_regression, group is not None, nodes, structure.n_axes
    )

    weights = frequencies = None
    if freq_weights is not None:
        weights = frequencies = person_weights(
            freq_weights, responses.persons, "freq_weights", True
        )
    if survey_weights is not None:
        survey = person_weights(survey_weights, responses.persons, "survey_weights")
        weights = survey if weights is None else survey * weights
    edits = [frame for frame in (anchors, pars) if frame is not None]
    given = None
    if edits:
        given = np.any([given_items(frame, responses.items, max_iter == 0) for frame in edits], 0)
        responses = responses.with_usual_codes(given)
    sample = usable_sample(responses, weights, given)

    group_of, groups = (None, ("all",)) if group is None else _groups(group, responses, weights)
    invariance = (invariance,) if isinstance(invariance, str) else tuple(invariance)

    itemtypes = tuple(
        itertools.compress(
            each_itemtype(itemtype, responses.items, usual_types(responses)), sample.kept_items
        )
    )
    require_common_codes(responses, sample, itemtypes)
    names = structure.factors if is_several else ("F1",)
    table = default_table(
        groups, sample.items, itemtypes, _tally_for_starts(responses, sample), names
    )
    if is_several:
        table = factors.with_structure(table, structure, sample)
    if "gpcmIRT" in itemtypes:
        table = with_reversed_steps(table, itemtypes, sample)
    covariates = None
    if has_regression:
        regression, covariates = regression_of(formula, covdata, responses.persons, sample)
        table = table.with_regression(regression)
    if invariance:
        table = with_invariance(table, invariance, sample.left_out, structure.n_specific)
    if anchors is not None:
        table = table.edited(anchors, ignored=sample.left_out)
    if structure.syntax:
        table = with_syntax(table, structure, responses.items)
    if pars is not None:
        table = table.edited(pars, ignored=sample.left_out)
    if histogram:
        table = table.with_histogram(histogram, compat)

    parts: list[tuple[Ints | slice, Answers]] = [(slice(None), sample.answers)]
    tally = sample.tally
    if group_of is not None:
        parts = sample.answers.by_group(group_of[sample.persons], len(groups))
        tally = np.vstack([answers.tally(tally.shape[1]) for _, answers in parts])
    table = with_known_limits(table, tally)
    if max_iter != 0:
        table = without_unseen(
            with_tied_starts(table) if edits or structure.syntax else table, tally
        )
    sampling = sampling_of(cluster, strata, responses.persons, frequencies, sample.persons)
    problem = Problem(
        responses=responses,
        sample=sample,
        frequencies=None if frequencies is None else frequencies[sample.persons],
        is_survey=survey_weights is not None,
        group_of=group_of,
        invariance=invariance,
        itemtypes=itemtypes,
        table=table,
        groups=parts,
        seen=tally > 0,
        model=model,
        structure=structure,
        has_starts=any("value" in frame for frame in edits) or "START" in (structure.syntax or ""),
        has_pars=bool(edits)
        or isinstance(model.general if isinstance(model, TwoTier) else model, str),
        covariates=covariates,
        estimates_histogram=estimates_histogram,
        has_limits=compat or theta_lim is not None,
        se_type=kind_of_errors(
            se, se_type, survey_weights is not None, sampling is not None, compat
        ),
        sampling=sampling,
        given={"covdata": covdata, "formula": formula, "dentype": dentype},
        grid=grid,
        tol=tol,
        max_iter=max_iter,
        compat=compat,
        notes=tuple(sample.notes),
    )
    if problem.estimates:
        require_identified(problem)
    if problem.se_type:
        require_possible(problem)
    if is_several:
        problem = factors.checked(problem)
    for note in problem.notes:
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
    check_keywords(options)
    if group is None:
        raise ModelError("multiple_group needs each person's group, as group=.")
    return specify(data, model, itemtype, group=group, invariance=invariance, **options)


def specify_tiers(
    data: Any,
    specific: Any,
    model2: str | None,
    itemtype: str | Sequence[str] | None,
    group: Any,
    invariance: Sequence[Hashable],
    options: MirtOptions,
) -> Problem:
    check_keywords(options)
    if group is None and len(invariance):
        raise ModelError("invariance needs each person's group, as group=.")
    model = TwoTier(specific, model2)
    return specify(data, model, itemtype, group=group, invariance=invariance, **options)
