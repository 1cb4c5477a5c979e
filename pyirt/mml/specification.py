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
    check_option,
    check_tolerance,
    listing,
    warn,
)
from pyirt.items import ITEM_TYPES
from pyirt.mml.defaults import default_table, with_reversed_steps
from pyirt.mml.grid import Grid, chosen_grid
from pyirt.mml.groups import with_invariance
from pyirt.mml.histogram import MIRT_HISTOGRAM_NODES, Histogram, given_histogram
from pyirt.mml.identification import require_identified
from pyirt.mml.problem import MIRT_FIT_NODES, MirtOptions, Problem
from pyirt.mml.regression import regression_of
from pyirt.mml.sampling import sampling_of
from pyirt.mml.syntax import with_syntax
from pyirt.mml.table import given_items
from pyirt.mml.unseen import without_unseen
from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

MOST_GROUPS = 1000
MOST_PARAMETERS_WITH_SE = 10_000
MOST_CLUSTERS_BY_PARAMETERS = 200_000_000
# mirt has several ways to the observed information. Here it is always analytic.
SE_TYPES = dict.fromkeys(("Oakes", "Louis", "Richardson", "central"), "observed")
SE_TYPES |= {"crossprod": "crossprod", "sandwich": "sandwich", "sandwich.Louis": "sandwich"}


def each_itemtype(itemtype: str | Sequence[str] | None, responses: Responses) -> Sequence[str]:
    n_items = len(responses.items)
    if itemtype is None:
        itemtype = ["graded" if len(codes) > 2 else "2PL" for codes in responses.categories]
    elif isinstance(itemtype, str) or not np.iterable(itemtype):
        itemtype = [itemtype] * n_items
    if len(itemtype) != n_items:
        raise ModelError(f"itemtype needs one value, or {n_items}, not {len(itemtype)}.")
    for name in set(itemtype):
        check_option("itemtype", name, ITEM_TYPES)
    return itemtype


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


def _se_type(
    se: bool, se_type: str | None, is_survey: bool, is_design: bool, compat: bool
) -> str | None:
    """With survey weights, only errors that ignore their scale are right."""
    if se_type is not None:
        check_option("se_type", se_type, SE_TYPES)
    if not (se or se_type or is_design):
        return None
    if not (is_design or (is_survey and not compat)):
        return SE_TYPES[se_type or "Oakes"]
    if SE_TYPES[se_type or "sandwich"] != "sandwich":
        raise ModelError(
            f"se_type={se_type!r} ignores how the sample was drawn. Leave it out, or for counts of "
            "rows use freq_weights."
        )
    return "design"


def _limit_errors(problem: Problem) -> None:
    n_free, sampling = problem.free.n, problem.sampling
    if n_free > MOST_PARAMETERS_WITH_SE:
        raise ModelError(
            f"Standard errors are limited to {MOST_PARAMETERS_WITH_SE:,} free parameters, and "
            f"this model has {n_free:,}. Use se=False."
        )
    cells = sampling and (
        sampling.stratum_of if sampling.cluster_of is None else sampling.cluster_of
    )
    if cells is not None and cells.max() * n_free > MOST_CLUSTERS_BY_PARAMETERS:
        raise ModelError(
            f"Clusters × parameters is past the limit of {MOST_CLUSTERS_BY_PARAMETERS:,}. "
            "Use larger clusters."
        )


def _distribution(
    dentype: Any, has_regression: bool, has_groups: bool, nodes: dict[str, Any]
) -> tuple[Grid | None, Histogram | None, bool]:
    """The fixed grid if there is one, a given histogram, and whether one is to be estimated."""
    if isinstance(dentype, str):
        check_option("dentype", dentype, ("Gaussian", "empiricalhist", "EH"))
    is_normal = isinstance(dentype, str) and dentype == "Gaussian"
    if has_regression + has_groups + (not is_normal) > 1:
        raise ModelError(
            "A model can have groups, a latent regression or a histogram, but only one of them. "
            "In a regression, make the group a covariate."
        )
    if is_normal:
        return chosen_grid(**nodes, mirt_nodes=MIRT_FIT_NODES), None, False
    if isinstance(dentype, str):
        fixed: dict[str, Any] = nodes | {"compat": True}
        return chosen_grid(**fixed, mirt_nodes=MIRT_HISTOGRAM_NODES), None, True
    if nodes["quadpts"] is not None or nodes["theta_lim"] is not None:
        raise ModelError("A given histogram has its own nodes. Leave out quadpts and theta_lim.")
    histogram = given_histogram(dentype)
    return histogram.grid, histogram, False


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
    _check_settings(model, tol, max_iter)
    has_regression = formula is not None or covdata is not None
    nodes = {"quadpts": quadpts, "theta_lim": theta_lim, "compat": compat}
    grid, histogram, estimates_histogram = _distribution(
        dentype, has_regression, group is not None, nodes
    )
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

    itemtypes = tuple(itertools.compress(each_itemtype(itemtype, responses), sample.kept_items))
    _require_common_codes(responses, sample, itemtypes)
    table = default_table(groups, sample.items, itemtypes, _tally_for_starts(responses, sample))
    if "gpcmIRT" in itemtypes:
        table = with_reversed_steps(table, itemtypes, sample)
    covariates = None
    if has_regression:
        answers = responses.answers.of_items(sample.kept_items)
        regression, covariates = regression_of(formula, covdata, responses.persons, answers, sample)
        table = table.with_regression(regression)
    if invariance:
        table = with_invariance(table, invariance, sample.left_out)
    if isinstance(model, str):
        table = with_syntax(table, model, responses.items)
    if pars is not None:
        table = table.edited(pars, ignored=sample.left_out)
    if histogram:
        table = table.with_histogram(histogram, compat)

    parts: list[tuple[Ints | slice, Answers]] = [(slice(None), sample.answers)]
    tally = sample.tally
    if group_of is not None:
        parts = sample.answers.by_group(group_of[sample.persons], len(groups))
        tally = np.vstack([answers.tally(tally.shape[1]) for _, answers in parts])
    if max_iter != 0:
        table = without_unseen(table, tally)
    sampling = sampling_of(cluster, strata, responses.persons, frequencies)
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
        has_pars=pars is not None or isinstance(model, str),
        covariates=covariates,
        estimates_histogram=estimates_histogram,
        se_type=_se_type(se, se_type, survey_weights is not None, sampling is not None, compat),
        sampling=sampling,
        given={"covdata": covdata, "formula": formula, "dentype": dentype},
        grid=grid,
        tol=tol,
        max_iter=max_iter,
        compat=compat,
    )
    if problem.estimates:
        require_identified(problem)
    if problem.se_type:
        _limit_errors(problem)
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
