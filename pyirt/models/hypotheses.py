"""Linear hypotheses about the free parameters, checked and written as a matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyirt.data.tables import is_frame, is_series
from pyirt.errors import ModelError, listing
from pyirt.mml.free import FreeParameters
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats


def _by_label(free: FreeParameters, hypotheses: list[Mapping[Any, Any]]) -> Floats:
    table = free.table
    skip = int(len(table.groups) == 1)
    place_of = {label[skip:]: free.place_of_row[row] for row, label in enumerate(table.labels)}
    weights = np.zeros((len(hypotheses), free.n))
    for row, hypothesis in zip(weights, hypotheses, strict=True):
        for label, weight in hypothesis.items():
            if place_of.get(label, -1) < 0:
                raise ModelError(
                    f"{label!r} is not a free parameter. Name them as fit.vcov does, such as "
                    f"{listing(table.labels[row][skip:] for row in free.rows[:2])}."
                )
            row[place_of[label]] += weight
    return weights


def read_hypotheses(
    table: ParameterTable, covariance: Floats, hypotheses: Any, values: Any
) -> tuple[Floats, Floats]:
    """(hypotheses, free) weights, and the value that each weighted sum is tested against."""
    free = FreeParameters(table)
    if is_frame(hypotheses):
        hypotheses = hypotheses.to_dict("records")
    elif isinstance(hypotheses, Mapping) or is_series(hypotheses):
        hypotheses = [dict(hypotheses)]
    try:
        if hypotheses is not None and all(isinstance(each, Mapping) for each in hypotheses):
            hypotheses = _by_label(free, hypotheses)
        weights = np.atleast_2d(np.array(hypotheses, float))
        targets = np.broadcast_to(np.array(values, float), len(weights))
    except (TypeError, ValueError) as error:
        if isinstance(error, ModelError):
            raise
        weights = targets = np.empty((0, 0))
    if (
        weights.shape[1:] != (free.n,)
        or not weights.size
        or not np.isfinite([*weights.flat, *targets]).all()
    ):
        raise ModelError(
            "A hypothesis maps parameters to weights, such as {('Item_1', 'a1'): 1}, or is a row "
            f"of {free.n} numbers. values has one number, or one for each hypothesis."
        )
    if np.linalg.matrix_rank(weights) < len(weights):
        raise ModelError(
            "A hypothesis follows from the others, or from the model's own ties. Leave it out."
        )
    if (lacking := np.flatnonzero(weights.any(axis=0) & np.isnan(np.diagonal(covariance)))).size:
        raise ModelError(
            f"{table.describe(free.rows[lacking])} has no standard error; the fit's notes say why."
        )
    return weights, targets
