"""Abilities that a user gives for a model of several factors."""

from typing import Any

import numpy as np

from pyirt.data.tables import is_frame
from pyirt.errors import DataError, listing
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats


def given_factors(theta: Any, table: ParameterTable) -> Floats:
    """(rows, factors). A DataFrame's columns are matched by name, unless they are just numbered."""
    if (rotate := getattr(theta, "attrs", {}).get("rotate", "none")) != "none":
        raise DataError(
            f"These scores are rotated by {rotate}, and the model's slopes are not. Use "
            "fscores(rotate='none')."
        )
    try:
        if is_frame(theta) and theta.columns.inferred_type != "integer":
            theta = theta[list(table.factors)]
        values = np.atleast_2d(np.array(theta, float))
    except (KeyError, TypeError, ValueError):
        values = np.empty(0)
    if values.shape[1:] != (table.n_factors,) or not values.size:
        raise DataError(f"theta needs a column of numbers for each of {listing(table.factors)}.")
    if not (is_finite := np.isfinite(values).all(axis=1)).all():
        raise DataError(
            f"theta is not finite at position {is_finite.argmin()}. Leave that row out."
        )
    return values
