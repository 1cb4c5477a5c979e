"""The covariates of a latent regression: ability is normal around their linear predictor."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.sample import Sample
from pyirt.data.tables import Persons, is_frame
from pyirt.data.variables import aligned
from pyirt.errors import DataError, ModelError, listing
from pyirt.numerics.arrays import Floats
from pyirt.numerics.linear import invert_information

if TYPE_CHECKING:
    import pandas as pd

MOST_TERMS = 2000


@dataclass(frozen=True, eq=False)
class Regression:
    terms: tuple[str, ...]
    spec: Any  # formulaic's record of the terms, levels and transformations
    matrix: Floats  # (the sample's persons, terms)
    weights: Floats  # (the sample's persons,)

    @cached_property
    def means(self) -> Floats:
        return np.asarray(np.average(self.matrix, 0, self.weights))

    @cached_property
    def scales(self) -> Floats:
        """Standard deviations, which make the fit blind to the covariates' units."""
        variances = np.average((self.matrix - self.means) ** 2, 0, self.weights)
        return np.sqrt(np.where(variances > 0, variances, 1.0))

    @cached_property
    def standardised(self) -> Floats:
        return (self.matrix - self.means) / self.scales

    @cached_property
    def correlations(self) -> Floats:
        shares = self.weights / self.weights.sum()
        return np.asarray((self.standardised.T * shares) @ self.standardised)

    def covariates(self, covdata: Any, persons: Persons, answers: Answers) -> Floats:
        """(persons, terms) for new people."""
        if covdata is None:
            raise DataError(
                f"The model predicts ability from {listing(self.terms)}. Pass the persons' "
                "covariates as covdata=, or use method='WLE', which needs none."
            )
        return _evaluate(self.spec, covdata, persons, answers.counts > 0)[0]

    def require_independent(self) -> None:
        is_constant = np.ptp(self.matrix, axis=0) == 0
        if (flat := invert_information(self.correlations * ~is_constant)[1]).size:
            raise ModelError(
                f"The terms {listing(self.terms[term] for term in flat)} are constant or "
                "collinear, and the items already hold an intercept. Drop one from the formula."
            )


def _evaluate(
    formula: Any, covdata: Any, persons: Persons, needed: Any
) -> tuple[Floats, "pd.DataFrame"]:
    import formulaic
    from formulaic.errors import DataMismatchWarning, FormulaicError
    from formulaic.transforms import TRANSFORMS

    if not is_frame(covdata):
        raise DataError("covdata must be a DataFrame with a row for each person.")
    rows = aligned(covdata, persons, "covdata", ndim=2).reset_index(drop=True)
    names_in_r = {"factor": TRANSFORMS["C"], "sqrt": np.sqrt}
    try:
        with (
            warnings.catch_warnings(action="error", category=DataMismatchWarning),
            np.errstate(all="ignore"),
        ):
            design = formulaic.model_matrix(formula, rows, context=names_in_r)
    except (FormulaicError, DataMismatchWarning, SyntaxError, TypeError, ValueError) as error:
        raise ModelError(
            f"The formula does not fit covdata, whose columns are {listing(covdata.columns)}: "
            f"{str(error).splitlines()[0]}"
        ) from None
    if not is_frame(design):
        raise ModelError("The formula takes only a right-hand side, such as '~ age + sex'.")
    matrix = design.drop(columns="Intercept", errors="ignore").reindex(rows.index).to_numpy(float)
    if (lacking := np.flatnonzero(~np.isfinite(matrix).all(axis=1) & needed)).size:
        raise DataError(
            f"A covariate is missing or infinite in rows {listing(persons[r] for r in lacking)}. "
            "Fill it in, or drop those persons."
        )
    return matrix, design


def regression_of(
    formula: Any, covdata: Any, persons: Persons, answers: Answers, sample: Sample
) -> tuple[Regression, Floats]:
    """The regression, and the (all persons, terms) covariates."""
    if not isinstance(formula, str) or covdata is None:
        raise ModelError("A latent regression needs both covdata and a formula, such as '~ age'.")
    if is_frame(covdata):
        _refuse_labels(formula, covdata)
    # In Python, R's I(x^2) would be an exclusive or.
    matrix, design = _evaluate(formula.replace("^", "**"), covdata, persons, answers.counts > 0)
    terms = tuple(str(term) for term in design.columns if term != "Intercept")
    if not 1 <= len(terms) <= MOST_TERMS:
        raise ModelError(f"The formula must have 1 to {MOST_TERMS:,} terms, not {len(terms):,}.")
    return Regression(terms, design.model_spec, matrix[sample.persons], sample.weights), matrix


def _refuse_labels(formula: str, covdata: "pd.DataFrame") -> None:
    """A column of ids, or of numbers stored as text, would become a dummy for each person."""
    for name, column in covdata.select_dtypes(exclude=["number", "bool"]).items():
        is_used = str(name) in formula or formula.strip("~ ") == "."
        most = min(MOST_TERMS, max(len(column) / 2, math.sqrt(MOST_TERMS)))
        if is_used and column.nunique() > most:
            raise DataError(
                f"Column {name!r} of covdata is text with {column.nunique():,} different values. "
                "Make it numeric, or leave it out of the formula."
            )
