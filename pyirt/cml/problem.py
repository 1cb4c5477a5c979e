"""A call to `raschmodel` after checking."""

from dataclasses import dataclass
from typing import Any

from pyirt.cml.statistics import require_finite_estimates
from pyirt.data.responses import Responses, as_responses
from pyirt.data.sample import Sample, require_binary, require_connected, usable_sample
from pyirt.data.variables import person_weights
from pyirt.errors import DataWarning, ModelError, check_tolerance, warn
from pyirt.numerics.arrays import Floats

MOST_ITEMS = 3000


@dataclass(frozen=True, eq=False)
class RaschProblem:
    responses: Responses
    weights: Floats | None  # (all persons,)
    sample: Sample
    tol: float | None


def estimable_sample(responses: Responses, weights: Floats | None) -> Sample:
    sample = usable_sample(responses, weights)
    require_connected(sample)
    require_finite_estimates(sample)
    return sample


def specify(data: Any, weights: Any, tol: float | None) -> RaschProblem:
    check_tolerance(tol)
    responses = as_responses(data)
    if len(responses.items) > MOST_ITEMS:
        raise ModelError(
            f"Conditional fits are limited to {MOST_ITEMS:,} items, not {len(responses.items):,}. "
            "Use mirt(data, itemtype='Rasch')."
        )
    require_binary(responses, "the Rasch model")
    if weights is not None:
        weights = person_weights(weights, responses.persons, "weights")
    sample = estimable_sample(responses, weights)
    for note in sample.notes:
        warn(note, DataWarning)
    return RaschProblem(responses, weights, sample, tol)
