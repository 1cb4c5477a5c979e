"""The covariates of a latent regression: ability is normal around their linear predictor."""

import math
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.sample import Sample
from pyirt.data.tables import Persons, is_frame
from pyirt.data.variables import aligned
from pyirt.errors import DataError, ModelError, PyirtError, listing
from pyirt.numerics.arrays import Bools, Floats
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


def _sources(formula: Any, covdata: "pd.DataFrame") -> "pd.DataFrame":
    """The columns that the formula reads, with text as plain objects."""
    from formulaic import Formula

    if isinstance(formula, str) and re.search(r"(^|[\s~+(])\.($|[\s+*:)-])", formula):
        used = covdata  # the dot stands for every column
    else:
        names = (Formula(formula) if isinstance(formula, str) else formula).required_variables
        # Transforms that keep state, such as center(x), hide their arguments until they have run.
        names = {
            *map(str, names),
            *re.findall(r"[\w.]+(?![\w.]*\s*\()", formula if isinstance(formula, str) else ""),
        }
        used = covdata[[name for name in covdata.columns if str(name) in names]]
    texts = used.select_dtypes(exclude=["number", "bool", "boolean", "category"]).columns
    return used.astype(dict.fromkeys(texts, object))


def _refuse_labels(sources: "pd.DataFrame") -> None:
    """A column of ids, or of numbers stored as text, would become a dummy for each person."""
    for name, column in sources.select_dtypes(exclude=["number", "bool"]).items():
        if column.nunique() > min(MOST_TERMS, max(len(column) / 2, math.sqrt(MOST_TERMS))):
            raise DataError(
                f"Column {name!r} of covdata is text with {column.nunique():,} different values. "
                "Make it numeric, or leave it out of the formula."
            )


def _design(formula: Any, rows: "pd.DataFrame") -> "pd.DataFrame":
    from formulaic import model_matrix
    from formulaic.errors import DataMismatchWarning
    from formulaic.transforms import TRANSFORMS

    sources = _sources(formula, rows).dropna()
    if isinstance(formula, str):
        _refuse_labels(sources)
    names_in_r = {"factor": TRANSFORMS["C"], "sqrt": np.sqrt}
    with (
        warnings.catch_warnings(action="error", category=DataMismatchWarning),
        np.errstate(all="ignore"),
    ):
        design = model_matrix(formula, sources, context=names_in_r)
    if not is_frame(design):
        raise ModelError("The formula takes only a right-hand side, such as '~ age + sex'.")
    return design


def _evaluate(
    formula: Any, covdata: Any, persons: Persons, needed: Bools
) -> tuple[Floats, "pd.DataFrame"]:
    """(persons, terms), NaN for those who lack a covariate; and formulaic's own table."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    if not is_frame(covdata):
        raise DataError("covdata must be a DataFrame with a row for each person.")
    rows = aligned(covdata, persons, "covdata", ndim=2).reset_index(drop=True)
    try:
        design = _design(formula, rows)
        terms = design.drop(columns="Intercept", errors="ignore")
        matrix = terms.reindex(rows.index).to_numpy(float, copy=True, na_value=np.nan)
    except PyirtError:
        raise
    except (FormulaicError, DataMismatchWarning, SyntaxError, TypeError, ValueError) as error:
        raise ModelError(
            f"The formula does not fit covdata, whose columns are {listing(covdata.columns)}: "
            f"{str(error).splitlines()[0]}"
        ) from None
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
    # In Python, R's I(x^2) would be an exclusive or.
    matrix, design = _evaluate(formula.replace("^", "**"), covdata, persons, needed)
    terms = tuple(str(term) for term in design.columns if term != "Intercept")
    if not 1 <= len(terms) <= MOST_TERMS:
        raise ModelError(f"The formula must have 1 to {MOST_TERMS:,} terms, not {len(terms):,}.")
    return Regression(terms, design.model_spec, matrix[sample.persons], sample.weights), matrix
