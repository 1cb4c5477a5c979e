"""The covariates of a latent regression: ability is normal around their linear predictor."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.formulas import MOST_TERMS, design_of
from pyirt.data.sample import Sample
from pyirt.data.tables import Persons, as_pandas, is_frame
from pyirt.data.variables import aligned
from pyirt.errors import DataError, ModelError, listing
from pyirt.numerics.arrays import Bools, Floats
from pyirt.numerics.linear import invert_information

if TYPE_CHECKING:
    import pandas as pd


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

    def covariates(self, covdata: Any, persons: Persons, needed: Bools) -> Floats:
        """(persons, terms) for new people."""
        if covdata is None:
            raise DataError(
                f"The model predicts ability from {listing(self.terms)}. Pass the persons' "
                "covariates as covdata=, or use method='WLE', which needs none."
            )
        return _evaluate(self.spec, covdata, persons, needed)[0]

    @cached_property
    def magnification(self) -> float:
        """How much collinearity and a distant origin blow up a small change in the fit."""
        inverse, centre = np.linalg.pinv(self.correlations), self.means / self.scales
        return math.sqrt(max(inverse.diagonal().max(), centre @ inverse @ centre))

    def require_overlap(self, lowest: Bools, highest: Bools) -> None:
        """Takes who gave only the lowest answers, and only the highest."""
        for term, column in zip(self.terms, self.matrix.T, strict=True):
            sides = column == column[0], column != column[0]
            is_dummy = sides[1].any() and not np.ptp(column[sides[1]])
            if is_dummy and any(end[side].all() for side in sides for end in (lowest, highest)):
                raise ModelError(
                    f"The term {term!r} has no finite estimate: at one of its two values, everyone "
                    "has the same extreme score. Merge that level with another."
                )

    def require_independent(self) -> None:
        is_constant = np.ptp(self.matrix, axis=0) == 0
        if (flat := invert_information(self.correlations * ~is_constant)[1]).size:
            raise ModelError(
                f"The terms {listing(self.terms[term] for term in flat)} are constant or "
                "collinear, and the items already hold an intercept. Drop one from the formula."
            )


def _evaluate(
    formula: Any, covdata: Any, persons: Persons, needed: Bools
) -> tuple[Floats, "pd.DataFrame"]:
    """(persons, terms), NaN for those who lack a covariate; and formulaic's own table."""
    if not is_frame(covdata := as_pandas(covdata, persons)):
        raise DataError("covdata must be a DataFrame with a row for each person.")
    rows = aligned(covdata, persons, "covdata", ndim=2).reset_index(drop=True)
    design = design_of(formula, rows, "covdata")
    terms = design.drop(columns="Intercept", errors="ignore")
    matrix = terms.reindex(rows.index).to_numpy(float, copy=True, na_value=np.nan)
    matrix[~np.isfinite(matrix).all(axis=1)] = np.nan
    if (lacking := np.flatnonzero(np.isnan(matrix).any(axis=1) & needed)).size:
        raise DataError(
            f"A covariate is missing or infinite in rows {listing(persons[r] for r in lacking)}. "
            "Fill it in, or drop those persons."
        )
    return matrix, design


def regression_of(
    formula: Any, covdata: Any, persons: Persons, sample: Sample
) -> tuple[Regression, Floats]:
    """The regression, and the (all persons, terms) covariates."""
    if not isinstance(formula, str) or covdata is None:
        raise ModelError("A latent regression needs both covdata and a formula, such as '~ age'.")
    needed = np.zeros(len(persons), bool)
    needed[sample.persons] = True
    matrix, design = _evaluate(formula, covdata, persons, needed)
    terms = tuple(str(term) for term in design.columns if term != "Intercept")
    if not 1 <= len(terms) <= MOST_TERMS:
        raise ModelError(f"The formula must have 1 to {MOST_TERMS:,} terms, not {len(terms):,}.")
    return Regression(terms, design.model_spec, matrix[sample.persons], sample.weights), matrix
