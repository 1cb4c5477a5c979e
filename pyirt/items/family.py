"""What an item family supplies, and how items of several families are evaluated together.

Axes: `items`, `categories` and `nodes` (values of theta). `values` is (items, parameters), and
`theta` is (items, nodes), or (1, nodes) if all items share it.
"""

import copy
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from pyirt.numerics.arrays import Bools, Floats, Ints
from pyirt.numerics.threads import run_blocks

TINY = 1e-250  # keeps a score finite where its probability underflows
PROBIT_SCALE = 1.702
_CELLS_AT_ONCE = 200_000
_ANSWERS_AT_ONCE, _LONGEST_ROW = 8192, 128
_LARGEST_LOGIT = 500.0


class Curves(NamedTuple):
    probabilities: Floats  # (items, categories, nodes)
    # (items, 1 + parameters, categories, nodes): d log P by theta, then by each parameter
    scores: Floats


class Limit(NamedTuple):
    """The likelihood peaks where unseen categories have no probability. Lists name parameters."""

    held: list[str]  # at values that give them next to none
    lost: list[str]  # without an estimate
    merged: list[list[str]]  # equal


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

    @property
    def falling(self) -> tuple[str, ...]:
        """The parameters that must each be below the one before."""
        return ()

    @property
    def is_ordered(self) -> bool:
        """Whether higher categories go with more of a1·theta, so that a key can be wrong."""
        return "ak1" not in self.names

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
    def shifted(self, values: Floats, shift: float) -> Floats:
        """The same items on a scale on which every ability is higher by `shift`."""

    def straightened(self) -> "tuple[Family, range] | None":
        """If the slope multiplies some parameters, it cannot pass through 0 unless they pass
        through infinity. Then this is the family with those products in their place, and where.
        """
        return None

    def stretched(self, values: Floats, factor: float) -> Floats:
        """Items whose slopes are larger by `factor`, at the same difficulties."""
        scaled = [is_slope(name) or name[0] == "d" for name in self.names]
        return values * np.where(scaled, factor, 1.0)

    def in_unit(self, values: Floats, factor: float) -> Floats:
        """The same items on a scale on which every ability is `factor` times as large."""
        factors = [1 / factor if n == "a1" else factor if n[0] == "b" else 1 for n in self.names]
        return np.asarray(values * factors)

    def difficulties(self, values: Floats) -> Floats:
        """(items, categories - 1): where on the scale each step lies; NaN if there is no order."""
        columns = self.columns(values, irt_pars=True)
        steps = [column for name, column in columns.items() if name[0] == "b"]
        return np.column_stack(steps) if steps else values[:, 1 : self.n_categories] * np.nan

    def limit(self, seen: Bools) -> Limit | None:
        """What becomes of an item that shows two or more categories, but not all.

        None if that cannot be expressed in these parameters.
        """
        return None

    @abstractmethod
    def from_irt_pars(self, columns: Mapping[str, Floats]) -> Floats:
        """The values for which `columns(values, irt_pars=True)` would give these."""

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

    @property
    def can_turn(self) -> bool:
        """Whether an item that is keyed the wrong way gets a negative slope."""
        return "a1" not in self.fixed and not self.is_rating_scale

    def family(self, n_categories: int) -> Family | None:
        kind = self.binary if n_categories == 2 else self.polytomous
        return kind(n_categories) if kind else None


def numbered(prefix: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(first, last + 1))


def is_slope(name: object) -> bool:
    return bool(re.fullmatch("a[0-9]+", str(name)))


def named(names: Sequence[str], values: Floats) -> dict[str, Floats]:
    return dict(zip(names, values.T, strict=True))


def stacked(columns: Mapping[str, Floats], names: Sequence[str]) -> Floats:
    return np.column_stack([columns[name] for name in names])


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

    def parts(self, n_nodes: int) -> "list[tuple[slice, ItemBank]]":
        """A few items each, so that their curves on this many nodes stay small."""
        n_cells = self.n_items * self.n_categories * self.n_parameters * n_nodes
        if n_cells <= _CELLS_AT_ONCE:
            return [(slice(0, self.n_items), self)]
        n_parts, parts = min(self.n_items, -(-n_cells // _CELLS_AT_ONCE)), []
        for first, last in itertools.pairwise(self.n_items * np.arange(n_parts + 1) // n_parts):
            some = copy.copy(self)
            some.n_items = int(last - first)
            some.batches = {
                family: slots[slice(*np.searchsorted(slots, (first, last)))] - first
                for family, slots in self.batches.items()
            }
            parts.append((slice(first, last), some))
        return parts

    def mapped(self, function: Callable[[Curves], Floats], values: Floats, theta: Floats) -> Floats:
        """Join `function` of the curves of a few items at a time, which keeps memory small."""

        def of_part(part: tuple[slice, ItemBank]) -> Floats:
            items, some = part
            return function(some.curves(values[items], theta[items] if len(theta) > 1 else theta))

        results = run_blocks(of_part, self.parts(theta.shape[1]))
        return results[0] if len(results) == 1 else np.concatenate(results)

    def at_answers(self, values: Floats, items: Ints, theta: Floats) -> tuple[Floats, Floats]:
        """(answers, categories) probabilities and slopes of their logs, each at its own `theta`."""
        # Each item's answers fill rows of one length, along which numpy is quick.
        counts, order = np.bincount(items, minlength=self.n_items), np.argsort(items, kind="stable")
        length = min(max(items.size // (4 * self.n_items), 1), _LONGEST_ROW)
        n_rows = -(-counts // length)
        places = np.empty(items.size, np.int64)
        places[order] = np.arange(items.size) + (
            (n_rows.cumsum() - n_rows) * length - (counts.cumsum() - counts)
        ).repeat(counts)
        abilities = np.zeros((n_rows.sum(), length), theta.dtype)
        abilities.ravel()[places] = theta
        item_of = np.arange(self.n_items).repeat(n_rows)
        found = np.zeros((2, item_of.size, length, self.n_categories), theta.dtype)
        for family, members in self.batches.items():
            rows = np.flatnonzero(np.isin(item_of, members))
            for some in np.array_split(rows, 1 + rows.size * length // _ANSWERS_AT_ONCE):
                curves = family.curves(values[item_of[some], : len(family.names)], abilities[some])
                found[0, some, :, : family.n_categories] = curves.probabilities.swapaxes(1, 2)
                found[1, some, :, : family.n_categories] = curves.scores[:, 0].swapaxes(1, 2)
        probabilities, slopes = found.reshape(2, -1, self.n_categories).take(places, axis=1)
        return probabilities, slopes

    def probabilities(self, values: Floats, theta: Floats) -> Floats:
        return self.mapped(lambda curves: curves.probabilities, values, theta)

    def steepness(self, values: Floats, theta: Floats) -> float:
        """The fastest change with theta in the log odds of any two categories of an item."""
        return float(self.mapped(lambda c: np.ptp(c.scores[:, 0], axis=1), values, theta).max())
