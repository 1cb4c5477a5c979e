"""Whether the choice of scaling changes a two-level prediction of achievement."""

from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from pyirt.data.formulas import refuse_labels
from pyirt.data.missing import declared
from pyirt.data.responses import Responses, as_responses
from pyirt.data.strays import check_strays
from pyirt.data.tables import Persons
from pyirt.data.variables import (
    categorical,
    person_groups,
    person_table,
    table_numbers,
    weights_or_ones,
)
from pyirt.errors import DataError, DataWarning, ModelError, check_option, listing, warn
from pyirt.numerics.arrays import Bools
from pyirt.survey.codes import require_rising_codes
from pyirt.survey.imputation import MOST_LEVELS, impute
from pyirt.survey.prediction import INDEX, Completed
from pyirt.survey.scalings import ScalingOptions
from pyirt.survey.sensitivity_result import Sensitivity

if TYPE_CHECKING:
    from concurrent.futures import Executor


def _numeric(covariates: pd.DataFrame) -> pd.DataFrame:
    """Text becomes a dummy for each level but the first."""
    text = covariates.select_dtypes(exclude=["number", "bool", "boolean"])
    refuse_labels(text, MOST_LEVELS)
    parts = [
        pd.get_dummies(column, prefix=str(name), drop_first=True, dtype=float).mask(
            column.isna(), axis=0
        )
        if name in text
        else column.astype(float).to_frame(str(name))
        for name, column in covariates.items()
    ]
    table = pd.concat([covariates[[]], *parts], axis="columns")
    names = [f"{name}{part}" for name in (INDEX, *table.columns) for part in ("", "_mean")]
    if len(set(names)) < len(names):
        raise ModelError(f"The terms {listing(names, 20)} repeat. Rename a covariate.")
    return table


def _kept(persons: Persons, has_outcome: Bools, has_weight: Bools) -> tuple[Bools, list[str]]:
    if not (kept := has_outcome & has_weight).any():
        raise DataError("Nobody has both an outcome and a weight.")
    if has_outcome.all():
        return kept, []
    rows = listing(persons[row] for row in np.flatnonzero(~has_outcome))
    warn(note := f"Left out, because the outcome is missing: rows {rows}.", DataWarning)
    return kept, [note]


def scaling_sensitivity(
    data: Any,
    group: Any,
    school: Any,
    outcome: Any,
    *,
    covariates: Any = None,
    survey_weights: Any = None,
    real: Any = (),
    m: int | None = None,
    iterations: int = 10,
    method: str = "MAP",
    weighting: str = "reml",
    seed: Any = 0,
    executor: "Executor | None" = None,
    **options: Unpack[ScalingOptions],
) -> Sensitivity:
    """Impute the items, scale them in each way, predict `outcome` in each group, and pool.

    Each model has the index and the covariates centred within schools, their school means, and a
    random intercept and index slope.

    Parameters
    ----------
    data, group, school
        The items, each pupil's country (or None), and school, which counts within its country.
    outcome, covariates
        A column, or a table of plausible values; and a table of other predictors.
    real
        Values of those that are true although they look like codes for missing.
    m, iterations, seed, executor
        As for `impute`.
    method
        Of the scores: ``"MAP"``, ``"WLE"`` or ``"EAP"``.
    weighting
        ``"reml"`` is the paper's weighted REML; ``"survey"`` is pseudo-likelihood.
    options
        Those of `compare_scalings`.
    """
    check_option("method", method, ("MAP", "WLE", "EAP"))
    check_option("weighting", weighting, ("reml", "survey"))
    responses = as_responses(data)
    persons = responses.persons
    outcomes = table_numbers(person_table(outcome, persons, "outcome"))
    if not len(outcomes):
        raise ModelError("outcome must be a column, or a table of plausible values.")
    weights = weights_or_ones(survey_weights, persons, "survey_weights")
    kept, notes = _kept(persons, ~np.isnan(outcomes.sum(axis=0)), weights > 0)
    groups = categorical(
        *person_groups(["all"] * len(persons) if group is None else group, persons, "group")
    )
    group_of, labels = person_groups(groups[kept], range(kept.sum()), "group")
    schools = person_groups(school, persons, "school")[0][kept]
    school_of = np.unique(group_of * (schools.max() + 1) + schools, return_inverse=True)[1]
    predictors = _numeric(person_table(covariates, persons, "covariates"))[kept].reset_index(
        drop=True
    )

    def of_kept(table: pd.DataFrame) -> Responses:
        return Responses.unchecked(table.reset_index(drop=True))  # the codes were checked above

    items, outcomes, weights = responses.to_frame()[kept], outcomes[:, kept], weights[kept]
    if lost := [label for label in groups.categories if label not in labels]:
        notes.append(f"Nobody in the groups {listing(lost)} has both an outcome and a weight.")
        warn(notes[-1], DataWarning)
    columns = {
        "the outcome": outcomes.ravel(),
        **{repr(n): c.to_numpy() for n, c in predictors.items()},
    }
    for name, column in columns.items():
        notes += check_strays(column, f"values of {name}", declared(real, "real"))
    if options.get("check_codes", True):
        require_rising_codes(items, group_of)
    options["check_codes"] = False
    imputed = impute(
        of_kept(items),
        m,
        covariates=predictors,
        plausible_values=outcomes.T,
        group=groups[kept],
        cluster=school_of,
        survey_weights=weights,
        iterations=iterations,
        seed=seed,
        executor=executor,
    )
    imputations = tuple(
        Completed(
            responses=of_kept(table),
            outcome=outcomes[number % len(outcomes)],
            covariates={str(name): column.to_numpy() for name, column in others.items()},
            group_of=group_of,
            groups=labels,
            school_of=school_of,
            weights=weights,
            method=method,
            is_survey=weighting == "survey",
            options=options,
        )
        for number, (table, others) in enumerate(
            zip(imputed.items, imputed.covariates, strict=True)
        )
    )
    return Sensitivity.of(imputations, imputed.n_missing, (*notes, *imputed.notes), executor)
