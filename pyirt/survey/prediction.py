"""For one imputation: scale the index, then predict achievement from it in each group."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyirt.data.responses import Responses
from pyirt.data.variables import categorical
from pyirt.errors import PyirtError
from pyirt.numerics.arrays import Floats, Ints
from pyirt.survey.centring import means_by_row
from pyirt.survey.mixed.fit import fit_problem
from pyirt.survey.mixed.formula import INTERCEPT, Columns
from pyirt.survey.mixed.problem import MixedProblem, require_enough, with_survey_weights
from pyirt.survey.scalings import Scaling, ScalingOptions, Scalings, compare_scalings

INDEX = "index"
_CONSTANT_BELOW = 1e-9  # of the variable's SD


class Estimates(NamedTuple):
    """A two-level model without its data."""

    terms: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    dfs: Floats
    g: Floats
    sigma2: float
    nobs: int
    singular: bool
    converged: bool


Models = dict[tuple[Hashable, Scaling], Estimates]  # by group and scaling


@dataclass(frozen=True, eq=False)
class Completed:
    """One imputation, with its plausible value."""

    responses: Responses
    outcome: Floats
    covariates: dict[str, Floats]
    group_of: Ints
    groups: tuple[Hashable, ...]
    school_of: Ints  # numbered through all groups
    weights: Floats
    method: str
    is_survey: bool
    options: ScalingOptions

    def _model(self, rows: Ints, index: Floats, counts: Floats | None) -> Estimates:
        predictors = {INDEX: index, **self.covariates}
        rows = rows[
            np.isfinite(sum(values[rows] for values in predictors.values()) * np.ones(rows.size))
        ]
        schools, school_of = np.unique(self.school_of[rows], return_inverse=True)
        weights, within, between = self.weights[rows] / self.weights[rows].mean(), {}, {}
        for name, values in predictors.items():
            own = values[rows]
            means, least = means_by_row(own, school_of, weights), _CONSTANT_BELOW * own.std()
            # As where all schools are for one sex.
            if (own - means).std() > least or name == INDEX:
                within[name] = own - means
            if means.std() > least:
                between[f"{name}_mean"] = means
        columns = {INTERCEPT: np.ones(rows.size), **within, **between}
        fixed = np.array(list(columns.values())).T
        problem = MixedProblem(
            outcome=self.outcome[rows],
            fixed=Columns(tuple(columns), fixed),
            random=Columns((INTERCEPT, INDEX), fixed[:, :2]),
            blocks=np.zeros(2, np.int64),
            cluster_of=school_of,
            clusters=pd.RangeIndex(schools.size),
            weights=weights,
            cluster_weights=np.ones(schools.size),
            is_survey=False,
            reml=not self.is_survey,
        )
        require_enough(problem)
        if self.is_survey:
            problem = with_survey_weights(problem, [weights], False, None)
        if counts is not None:
            problem = replace(problem, cluster_weights=problem.cluster_weights * counts[schools])
        fit = fit_problem(problem)
        return Estimates(*(getattr(fit, name) for name in Estimates._fields))

    def fitted(self, counts: Floats | None = None) -> tuple[Scalings, Models]:
        """`counts` says how often each school was drawn in a bootstrap."""
        weights = self.weights if counts is None else self.weights * counts[self.school_of]
        with warnings.catch_warnings(action="ignore"):  # they are notes too
            group = categorical(self.group_of, self.groups)
            scalings = compare_scalings(self.responses, group, weights, **self.options)
            scores = scalings.scores(self.method)
        indexes, models = {name: scores[name].to_numpy() for name in scalings.fits}, {}
        for number, label in enumerate(self.groups):
            rows = np.flatnonzero(self.group_of == number)
            for name, index in indexes.items():
                try:
                    models[label, name] = self._model(rows, index, counts)
                except PyirtError as error:
                    raise type(error)(f"In group {label}, under scaling {name}: {error}") from None
        return scalings, models
