"""Divide the persons for Andersen's test."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyirt.cml.problem import RaschProblem, estimable_sample
from pyirt.data.sample import Sample
from pyirt.data.variables import person_groups
from pyirt.errors import ModelError, PyirtError, check_option, listing
from pyirt.numerics.arrays import Ints


@dataclass(frozen=True, eq=False)
class Split:
    rule: str | None  # "median" or "mean"; None for a variable
    group_of: Ints  # (all persons,); -1 for those whom a rule has no use for
    samples: dict[Hashable, Sample]

    def notes(self, whole: Sample) -> list[str]:
        lost = {
            label: [item for item in sample.left_out if item not in whole.left_out]
            for label, sample in self.samples.items()
        }
        return whole.notes + [
            f"Left out of group {label!r} only, where the answers do not vary: {listing(items)}."
            for label, items in lost.items()
            if items
        ]


def _by_sum_score(problem: RaschProblem, rule: str) -> Ints:
    sample = problem.sample
    scores = sample.answers.sum_by_person(np.broadcast_to([0.0, 1.0], sample.tally.shape))
    if rule == "mean":
        cut = np.average(scores, weights=sample.weights)
    else:
        up_to = np.cumsum(np.bincount(scores.astype(np.int64), sample.weights))
        cut = np.searchsorted(up_to, up_to[-1] / 2 * (1 - 1e-12))
    group_of = np.full(problem.responses.answers.n_persons, -1)
    group_of[sample.persons] = scores > cut * (1 + 1e-12)
    return group_of


def split_persons(problem: RaschProblem, split: Any) -> Split:
    """Scores equal to the median or mean go to the low group."""
    labels: tuple[Hashable, ...] = ("low", "high")
    if isinstance(split, str):
        check_option("split", split, ("median", "mean"))
        group_of = _by_sum_score(problem, split)
    else:
        group_of, labels = person_groups(split, problem.responses.persons, "split")
    if len(labels) < 2:
        raise ModelError("split has one value only. It must divide the persons into groups.")
    samples = {}
    for number, label in enumerate(labels):
        weights = (group_of == number) * (1.0 if problem.weights is None else problem.weights)
        try:
            samples[label] = estimable_sample(problem.responses, weights)
        except PyirtError as error:
            raise ModelError(
                f"Group {label!r} ({np.count_nonzero(weights):,} persons) cannot be fitted, so "
                f"use another split: 'median', 'mean' or a variable. {error}"
            ) from None
    in_no_group = set(problem.sample.items).difference(*(part.items for part in samples.values()))
    if in_no_group:
        raise ModelError(
            f"The split decides the answers to {listing(sorted(in_no_group, key=str))}, which "
            "would reject the model whatever the data. Leave that column out of the data."
        )
    if sum(len(sample.items) - 1 for sample in samples.values()) < len(problem.sample.items):
        raise ModelError(
            "The groups share too few items whose answers vary, so there is nothing to compare. "
            "Split the persons another way."
        )
    return Split(split if isinstance(split, str) else None, group_of, samples)
