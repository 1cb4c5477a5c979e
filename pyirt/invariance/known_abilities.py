"""Item curves where abilities are known: a logistic regression for each item."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pyirt.data.responses import as_responses, item_index
from pyirt.data.sample import require_binary
from pyirt.data.variables import person_numbers
from pyirt.diagnostics.of_model import noted
from pyirt.errors import DataError, DataWarning, listing, warn
from pyirt.numerics.arrays import Floats

_MOST_STEPS, _LONGEST_STEP, _TOL = 200, 2.0, 1e-10


def item_curves(data: Any, theta: Any) -> pd.DataFrame:
    """Each binary item's slope `a1` and intercept `d` on `theta`, with standard errors.

    An item whose right and wrong answers do not overlap in `theta` has no finite curve, and NaN.
    """
    responses = as_responses(data)
    require_binary(responses, "a logistic regression")
    abilities, answers = person_numbers(theta, responses.persons, "theta"), responses.answers
    if (bad := ~np.isfinite(abilities) & (answers.counts > 0)).any():
        raise DataError(
            f"theta is {abilities[bad.argmax()]} in row {responses.persons[bad.argmax()]}. Drop it."
        )
    x, items, n_items = (
        abilities.repeat(answers.counts),
        answers.items.astype(np.int64),
        answers.n_items,
    )
    lowest, highest = np.full((2, n_items, 2), [[[np.inf]], [[-np.inf]]])
    np.minimum.at(lowest, (items, answers.codes), x)
    np.maximum.at(highest, (items, answers.codes), x)
    overlaps = (lowest < highest[:, ::-1]).all(axis=1)
    mean, sd = x.mean(), x.std() or 1.0
    z = (x - mean) / sd

    def sums(amounts: Floats, powers: list[int]) -> Floats:
        return np.stack([np.bincount(items, amounts * z**k, n_items)[overlaps] for k in powers], -1)

    lines = np.zeros((n_items, 2))
    for _ in range(_MOST_STEPS):
        p = expit(lines[items, 0] * z + lines[items, 1])
        covariance = np.linalg.inv(sums(p * (1 - p), [2, 1, 1, 0]).reshape(-1, 2, 2))
        step = np.einsum("jab,jb->ja", covariance, sums(answers.codes - p, [1, 0]))
        lines[overlaps] += step / np.maximum(
            np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1
        )
        if np.abs(step).max(initial=0) < _TOL:
            break
    back = np.array([[1 / sd, 0], [-mean / sd, 1]])
    values = np.full((n_items, 4), np.nan)
    errors = np.sqrt(np.einsum("ab,jbc,ac->ja", back, covariance, back))
    values[overlaps] = np.hstack([lines[overlaps] @ back.T, errors])
    values[np.flatnonzero(overlaps)[np.abs(step).max(axis=1) >= _TOL]] = np.nan
    table = pd.DataFrame(values, item_index(responses.items), ["a1", "d", "SE_a1", "SE_d"])
    notes = []
    if (lost := table.index[table["a1"].isna()]).size:
        notes.append(
            f"No finite curve, because right and wrong answers do not overlap: {listing(lost)}."
        )
        warn(notes[0], DataWarning)
    return noted(table, notes)
