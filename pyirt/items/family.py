"""What an item family supplies, and how items of several families are evaluated together.

Axes: `items`, `categories` and `nodes` (values of theta). `values` is (items, parameters), and
`theta` is (items, nodes), or (1, nodes) if all items share it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from pyirt.numerics.arrays import Bools, Floats

_LARGEST_LOGIT = 500.0


class Curves(NamedTuple):
    probabilities: Floats  # (items, categories, nodes)
    # (items, 1 + parameters, categories, nodes): d log P by theta, then by each parameter
    scores: Floats


@dataclass(frozen=True)
class Family(ABC):
    n_categories: int
    is_exponential: ClassVar[bool] = False  # whether the log odds are linear in theta

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """mirt's names of the parameters. The slope comes first."""

    @property
    def probabilities(self) -> tuple[str, ...]:
        """The parameters that lie between 0 and 1."""
        return ()

    def is_disordered(self, values: Floats) -> Bools:
        """For each item, whether these values would make a probability negative."""
        return np.zeros(len(values), bool)

    @abstractmethod
    def start(self, shares: Floats, slope: float) -> Floats:
        """Values near which items of this slope draw these (items, categories) shares."""

    @abstractmethod
    def curves(self, values: Floats, theta: Floats) -> Curves:
        """Must also work on complex numbers: that is how second derivatives are taken."""

    @abstractmethod
    def columns(self, values: Floats, irt_pars: bool) -> Mapping[str, Floats]:
        """The columns of mirt's `coef` table."""


@dataclass(frozen=True)
class ItemType:
    """One of mirt's `itemtype` values.

    Items of a rating scale share their parameters b1, b2, ... and differ by c, 0 for the first.
    """

    binary: type[Family]
    polytomous: type[Family] | None
    fixed: Mapping[str, float] = field(default_factory=dict)
    is_rating_scale: bool = False

    def family(self, n_categories: int) -> Family | None:
        kind = self.binary if n_categories == 2 else self.polytomous
        return kind(n_categories) if kind else None


def numbered(prefix: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(first, last + 1))


def named(names: Sequence[str], values: Floats) -> dict[str, Floats]:
    return dict(zip(names, values.T, strict=True))


def marginal_logit(shares: Floats, slope: float) -> Floats:
    """The intercept at which a logistic curve averages to this share over a normal ability."""
    return np.asarray(np.log(shares / (1 - shares)) * np.sqrt(1 + 0.38 * slope**2))


def logistic(logits: Floats) -> tuple[Floats, Floats]:
    """σ(x) and σ(−x), each accurate in its own tail."""
    odds = np.exp(np.minimum(logits, _LARGEST_LOGIT))
    complement = np.reciprocal(odds + 1)
    odds *= complement
    return odds, complement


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
        probabilities = np.zeros((self.n_items, *shape), np.result_type(values, theta))
        scores = np.zeros((self.n_items, 1 + self.n_parameters, *shape), probabilities.dtype)
        for family, items in self.batches.items():
            width, depth = len(family.names), family.n_categories
            batch = family.curves(values[items, :width], theta[items] if len(theta) > 1 else theta)
            probabilities[items, :depth] = batch.probabilities
            scores[items, : 1 + width, :depth] = batch.scores
        return Curves(probabilities, scores)

    def steepness(self, values: Floats, theta: Floats) -> float:
        """The fastest change with theta in the log odds of any two categories of an item."""
        return float(np.ptp(self.curves(values, theta).scores[:, 0], axis=1).max())
