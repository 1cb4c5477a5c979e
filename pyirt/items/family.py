"""What an item family supplies, and how items of several families are evaluated together.

Axes: `items`, `categories` and `nodes` (values of theta). `values` is (items, parameters), and
`theta` is (items, nodes), or (1, nodes) if all items share it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyirt.numerics.arrays import Floats


class Curves(NamedTuple):
    probabilities: Floats  # (items, categories, nodes)
    # (items, 1 + parameters, categories, nodes): d log P by theta, then by each parameter
    scores: Floats


@dataclass(frozen=True)
class Family(ABC):
    n_categories: int

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """mirt's names of the parameters. The slope comes first."""

    @abstractmethod
    def start(self, shares: Floats, slope: float) -> Floats:
        """Values near which items of this slope draw these (items, categories) shares."""

    @abstractmethod
    def curves(self, values: Floats, theta: Floats) -> Curves:
        """Must also work on complex `values`: that is how second derivatives are taken."""

    @abstractmethod
    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        """The columns of mirt's `coef` table."""


@dataclass(frozen=True)
class ItemType:
    """One of mirt's `itemtype` values: a family, and whether it frees the variance instead."""

    family: Callable[[int], Family]
    unit_slope: bool = field(default=False, kw_only=True)


class ItemBank:
    """Items of any families. Arrays are padded with zeros to the widest of them."""

    def __init__(self, families: Sequence[Family]) -> None:
        distinct = dict.fromkeys(families)
        self.n_items = len(families)
        self.n_categories = max(family.n_categories for family in distinct)
        self.n_parameters = max(len(family.names) for family in distinct)
        self.batches = {
            family: np.flatnonzero([other == family for other in families])
            if len(distinct) > 1
            else np.arange(self.n_items)
            for family in distinct
        }

    def curves(self, values: Floats, theta: Floats) -> Curves:
        if len(self.batches) == 1:
            return next(iter(self.batches)).curves(values, theta)
        shape = self.n_categories, theta.shape[1]
        probabilities = np.zeros((self.n_items, *shape), values.dtype)
        scores = np.zeros((self.n_items, 1 + self.n_parameters, *shape), values.dtype)
        for family, items in self.batches.items():
            width, depth = len(family.names), family.n_categories
            batch = family.curves(values[items, :width], theta[items] if len(theta) > 1 else theta)
            probabilities[items, :depth] = batch.probabilities
            scores[items, : 1 + width, :depth] = batch.scores
        return Curves(probabilities, scores)
