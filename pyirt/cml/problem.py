"""A call to `raschmodel`, `pcmodel` or `rsmodel` after checking."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyirt.cml.design import Design
from pyirt.cml.existence import require_finite_estimates
from pyirt.cml.statistics import Statistics, sufficient_statistics
from pyirt.data.coding import MOST_CATEGORIES
from pyirt.data.responses import Responses, as_responses
from pyirt.data.sample import (
    Sample,
    require_binary,
    require_connected,
    require_enough,
    usable_sample,
)
from pyirt.data.variables import person_weights
from pyirt.errors import DataWarning, ModelError, check_option, check_tolerance, listing, warn
from pyirt.numerics.arrays import Floats

MOST_STEPS = 3000  # items × their categories above the lowest
MODELS = {"Rasch": "Rasch", "pcm": "partial credit", "rsm": "rating scale"}


class Part(NamedTuple):
    """Persons who can be fitted on their own."""

    sample: Sample
    design: Design
    statistics: Statistics


@dataclass(frozen=True, eq=False)
class RaschProblem:
    model: str
    responses: Responses  # whose categories count as points
    weights: Floats | None  # (all persons,)
    whole: Part
    tol: float | None

    @property
    def sample(self) -> Sample:
        return self.whole.sample

    @property
    def notes(self) -> list[str]:
        has_gap = self.whole.design.has_gap
        items = listing(self.sample.items[item] for item in np.flatnonzero(has_gap))
        gaps = [f"Nobody chose a middle category, so it has probability 0: {items}."]
        return self.sample.notes + gaps * bool(has_gap.any())


def estimable_part(model: str, responses: Responses, weights: Floats | None) -> Part:
    given = None
    if model == "rsm":  # an item at one middle category still has a place on the common scale
        seen = responses.answers.tally(responses.tally.shape[1], weights) > 0
        used = np.flatnonzero(seen.any(axis=0))
        given = np.count_nonzero(seen[:, used[1:-1]], axis=1) > 0
    sample = usable_sample(responses, weights, given)
    require_connected(sample)
    design = Design(model, sample.tally > 0)
    statistics = sufficient_statistics(sample, design)
    require_finite_estimates(sample, design, statistics)
    return Part(sample, design, statistics)


def _with_points(responses: Responses, model: str, nullcats: str) -> Responses:
    """Codes count as they are, from an item's lowest or on a rating scale the lowest of all."""
    if model == "Rasch" or nullcats == "downcode":
        return responses
    pooled = sorted(set().union(*responses.categories))
    spans = {
        item: pooled if model == "rsm" else codes
        for item, codes in zip(responses.items, responses.categories, strict=True)
        if codes
    }
    for item, codes in spans.items():
        if codes[-1] - codes[0] >= MOST_CATEGORIES:
            raise ModelError(
                f"Codes count as points here, and those of item {item!r} run from {codes[0]} to "
                f"{codes[-1]}. Recode them as 0, 1, 2, ..."
            )
    return responses.with_codes({item: tuple(range(c[0], c[-1] + 1)) for item, c in spans.items()})


def specify(
    model: str | None, data: Any, weights: Any, tol: float | None, nullcats: str = "keep"
) -> RaschProblem:
    """Without a `model`, Rasch for binary items and partial credit for others."""
    check_tolerance(tol)
    check_option("nullcats", nullcats, ("keep", "downcode"))
    responses = as_responses(data)
    model = model or ("pcm" if responses.tally.shape[1] > 2 else "Rasch")
    check_option("model", model, MODELS)
    if model == "Rasch":
        require_binary(responses, "the Rasch model")
    responses = _with_points(responses, model, nullcats)
    if (n_steps := len(responses.items) * max(responses.tally.shape[1] - 1, 1)) > MOST_STEPS:
        raise ModelError(
            f"Conditional fits are limited to {MOST_STEPS:,} items × steps between categories, not "
            f"{n_steps:,}. Use mirt(data, itemtype='Rasch')."
        )
    if weights is not None:
        weights = person_weights(weights, responses.persons, "weights")
    problem = RaschProblem(
        model, responses, weights, estimable_part(model, responses, weights), tol
    )
    require_enough(max(problem.sample.persons.size, problem.sample.weights.sum()))
    for note in problem.notes:
        warn(note, DataWarning)
    return problem
