"""For one imputation: scale the index, then predict achievement from it in each group."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyirt.data.responses import Responses
from pyirt.data.variables import categorical
from pyirt.errors import DataError, PyirtError
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import triangular_factor
from pyirt.survey.centring import means_by_row
from pyirt.survey.mixed.fit import fit_problem
from pyirt.survey.mixed.formula import INTERCEPT, Columns
from pyirt.survey.mixed.problem import MixedProblem, require_enough, with_survey_weights
from pyirt.survey.scalings import Scaling, ScalingOptions, Scalings, compare_scalings

INDEX = "index"
_DEPENDENT_BELOW = 1e-9


class Estimates(NamedTuple):
    """A two-level model without its data."""

    terms: tuple[str, ...]
    random_terms: tuple[str, ...]
    estimates: Floats
    covariance: Floats
    dfs: Floats
    g: Floats
    sigma2: float
    nobs: int
    singular: bool
    converged: bool


Models = dict[tuple[Hashable, Scaling], Estimates]  # by group and scaling


def _independent(columns: dict[str, Floats]) -> dict[str, Floats]:
    """Without terms that follow from earlier ones, as where each school is for one sex."""
    while True:
        names, triangle = list(columns), triangular_factor(np.array(list(columns.values())).T)
        sizes = np.linalg.norm(triangle, axis=0)
        # What centring leaves of a constant is rounding, on the scale of its mean.
        scales = [
            max(size, sizes[names.index(f"{n}_mean")]) if f"{n}_mean" in names else size
            for n, size in zip(names, sizes, strict=True)
        ]
        lost = np.flatnonzero(
            np.abs(np.diagonal(triangle))[2:]
            <= _DEPENDENT_BELOW * np.array(scales)[2 : len(triangle)]
        )
        if not lost.size:
            return columns
        del columns[names[2 + lost[0]]]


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
        rows = rows[np.isfinite(index[rows])]
        if not rows.size:
            raise DataError("Nobody has a score on the index.")
        predictors = {INDEX: index, **self.covariates}
        schools, school_of = np.unique(self.school_of[rows], return_inverse=True)
        weights, within, between = self.weights[rows] / self.weights[rows].mean(), {}, {}
        for name, values in predictors.items():
            if not np.isnan(own := values[rows]).any():  # or the group was not asked
                between[f"{name}_mean"] = means = means_by_row(own, school_of, weights)
                within[name] = own - means
        columns = _independent({INTERCEPT: np.ones(rows.size), **within, **between})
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
                    if counts is not None:  # the other groups' replicates still count
                        continue
                    raise type(error)(f"In group {label}, under scaling {name}: {error}") from None
        return scalings, models
