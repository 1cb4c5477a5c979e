"""Other ways to handle missing answers and weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from pyirt.data.responses import Responses
from pyirt.numerics.arrays import Floats
from validation.diagnosis.causes import Cause, Expectation, Finding, Variant

AS_WRONG = Finding(Cause.MISSING, "Missing answers were scored as wrong, the lowest category.")
UNWEIGHTED = Finding(Cause.WEIGHTS, "The weights were ignored.")
_DROPPED = Finding(Cause.DELETION, "Persons with any missing answer were left out.")


def mishandled(
    responses: Responses,
    weights: Floats | None,
    solve: Callable[[pd.DataFrame, Floats | None], Expectation],
) -> list[Variant]:
    data, found = responses.to_frame(), list[Variant]()
    if not (is_complete := data.notna().all(axis="columns").to_numpy()).all():
        counted = np.where(is_complete, 1.0 if weights is None else weights, 0.0)
        found += [
            (AS_WRONG, partial(solve, data.fillna(data.min()), weights)),
            (_DROPPED, partial(solve, data, counted)),
        ]
    if weights is not None and np.ptp(weights):
        found.append((UNWEIGHTED, partial(solve, data, None)))
    return found


def likelihoods(given: float, expected: float) -> str:
    if abs(given - expected) < 1e-6:
        return "Both have the same log-likelihood."
    side = "the given values" if given > expected else "the reference"
    return f"The log-likelihood is higher for {side}, by {abs(given - expected):.3g}."


def movement(given: Floats, expected: Floats, scores: str) -> str:
    moves = np.abs(given - expected)[np.isfinite(given + expected)]
    if not moves.size:
        return ""
    return f"{scores} move by {moves.mean():.2g} on average, and by up to {moves.max():.2g}."
