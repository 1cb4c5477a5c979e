"""Divide the persons for Andersen's test."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyirt.cml.problem import Part, RaschProblem, estimable_part
from pyirt.data.responses import Responses
from pyirt.data.variables import person_groups
from pyirt.errors import ModelError, PyirtError, check_option, listing
from pyirt.numerics.arrays import Floats, Ints

RULES = ("median", "mean", "quantiles", "score")
MOST_GROUPS = 1000


@dataclass(frozen=True, eq=False)
class Split:
    rule: str | None  # one of RULES; None for a variable
    shares: Floats  # below each cut, for the median and quantiles
    group_of: Ints  # (all persons,); -1 for those whom a rule has no use for
    parts: dict[Hashable, Part]

    def notes(self, problem: RaschProblem) -> list[str]:
        whole, notes = problem.whole, problem.notes
        sizes = dict(zip(whole.sample.items, whole.design.possible.sum(axis=1), strict=True))
        if (whole.sample.weights % 1).any():
            notes.append("Weights count as frequencies. With survey weights this test is invalid.")
        for label, (sample, design, _) in self.parts.items():
            if lost := [item for item in sample.left_out if item in sizes]:
                notes.append(
                    f"Left out of group {label!r} only, where the answers do not vary: "
                    f"{listing(lost)}."
                )
            own = zip(sample.items, design.possible.sum(axis=1), strict=True)
            if fewer := [item for item, size in own if size < sizes[item]]:
                notes.append(f"Nobody in group {label!r} chose some category of {listing(fewer)}.")
        return notes


def by_score(
    scores: Ints, weights: Floats, rule: str, shares: Floats
) -> tuple[Ints, list[Hashable]]:
    """Each person's group, and the labels. A score equal to a cut goes to the lower group."""
    cuts: Ints
    if rule == "mean":
        cuts = np.floor(np.array([np.average(scores, weights=weights)]) * (1 + 1e-12)).astype(
            np.int64
        )
    elif rule == "score":
        cuts = np.unique(scores)[:-1]
    else:
        up_to = np.cumsum(np.bincount(scores, weights))
        cuts = np.unique(np.searchsorted(up_to, up_to[-1] * shares * (1 - 1e-12)))
    if rule in ("median", "mean"):
        return np.searchsorted(cuts, scores), ["low", "high"]
    cuts = cuts[cuts < scores.max()]
    group_of = np.searchsorted(cuts, scores)
    spans = (
        (part.min(), part.max()) for part in (scores[group_of == g] for g in range(cuts.size + 1))
    )
    return group_of, [f"{low}" if low == high else f"{low}-{high}" for low, high in spans]


def _by_sum_score(problem: RaschProblem, rule: str, shares: Floats) -> tuple[Ints, list[Hashable]]:
    sample, _, statistics = problem.whole
    counted = statistics.informs if rule == "score" else slice(None)
    group_of = np.full(problem.responses.answers.n_persons, -1)
    group_of[sample.persons[counted]], labels = by_score(
        statistics.scores[counted], sample.weights[counted], rule, shares
    )
    return group_of, labels


def parts_of(
    model: str,
    responses: Responses,
    weights: Floats | None,
    group_of: Ints,
    labels: Sequence[Hashable],
) -> dict[Hashable, Part]:
    parts = {}
    for number, label in enumerate(labels):
        own = (group_of == number) * (1.0 if weights is None else weights)
        try:
            parts[label] = estimable_part(model, responses, own)
        except PyirtError as error:
            raise ModelError(
                f"Group {label!r} ({np.count_nonzero(own):,} persons) cannot be fitted, so "
                f"use another split: 'median', 'mean' or a variable. {error}"
            ) from None
    return parts


def split_persons(problem: RaschProblem, split: Any, n_groups: int) -> Split:
    if not (isinstance(n_groups, int | np.integer) and 2 <= n_groups <= MOST_GROUPS):
        raise ModelError(f"n_groups={n_groups!r} must be a whole number from 2 to {MOST_GROUPS:,}.")
    rule, shares = split if isinstance(split, str) else None, np.array([0.5])
    labels: Sequence[Hashable]
    if rule is not None:
        check_option("split", rule, RULES)
        shares = np.arange(1, n_groups) / n_groups if rule == "quantiles" else shares
        group_of, labels = _by_sum_score(problem, rule, shares)
    else:
        group_of, labels = person_groups(split, problem.responses.persons, "split")
    if len(labels) < 2:
        raise ModelError("split has one value only. It must divide the persons into groups.")
    parts = parts_of(problem.model, problem.responses, problem.weights, group_of, labels)
    items = problem.sample.items
    if in_no_group := set(items).difference(*(part.sample.items for part in parts.values())):
        raise ModelError(
            f"The split decides the answers to {listing(sorted(in_no_group, key=str))}, which "
            "would reject the model whatever the data. Leave that column out of the data."
        )
    if sum(part.design.n - 1 for part in parts.values()) < problem.whole.design.n:
        raise ModelError(
            "The groups share too few items whose answers vary, so there is nothing to compare. "
            "Split the persons another way."
        )
    return Split(rule, shares, group_of, parts)
