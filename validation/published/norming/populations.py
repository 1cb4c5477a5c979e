"""Populations whose true norms are known exactly."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, gammaln, ndtr, ndtri

from pyirt.numerics.arrays import Floats

YOUNGEST, OLDEST = 0.5, 7.5
MONTHS = YOUNGEST + (np.arange(84) + 0.5) / 12
_POPULATION_MEAN, _POPULATION_SD = 5.063635, 3.092911
CURVES: dict[str, Callable[[Floats], Floats]] = {"logistic": expit, "probit": ndtr}
_Z = np.linspace(-6, 6, 481)

# Ability in the whole population, from the age and the standard score within the age.
Growth = Callable[[Floats, Floats], Floats]


def published_growth(age: Floats, z: Floats) -> Floats:
    mean = 1.5 * age - 0.05 * age**2 + 0.0001 * age**4
    return np.asarray((mean + (1 + 0.2 * mean) * z - _POPULATION_MEAN) / _POPULATION_SD)


class Truth(NamedTuple):
    """Everyone at the middle of each month, by raw score. Arrays are (months, scores)."""

    raw: Floats
    shares: Floats  # sum to 1
    norms: Floats  # T scores of the mid-rank percentiles
    moments: Floats  # (2, months, scores): shares times the mean of θ_Age, and of its square

    @property
    def ages(self) -> Floats:
        return np.broadcast_to(MONTHS[:, None], self.shares.shape)


@dataclass(frozen=True)
class Population(ABC):
    growth: Growth

    @property
    def max_score(self) -> int | None:
        return None

    @abstractmethod
    def scores(self, abilities: Floats, random: Generator) -> Floats: ...

    @abstractmethod
    def truth(self) -> Truth: ...

    def sample(self, n: int, random: Generator) -> tuple[Floats, Floats]:
        """Raw scores and ages."""
        ages = random.uniform(YOUNGEST, OLDEST, n)
        return self.scores(self.growth(ages, random.standard_normal(n)), random), ages


@functools.cache
def _quadrature(growth: Growth, max_score: int) -> tuple[Floats, Floats]:
    """Even nodes of ability, and (3, months, nodes) weights times powers of the standard score."""
    abilities = growth(MONTHS[:, None], _Z)
    slopes = np.gradient(abilities, _Z, axis=1)
    spacing = min(0.4 * slopes[:, _Z.size // 3].min(), max_score**-0.5)
    nodes = np.arange(abilities.min(), abilities.max() + spacing, spacing)
    standard = np.array([np.interp(nodes, row, _Z, -40, 40) for row in abilities])
    stretch = np.array([np.interp(nodes, *rows) for rows in zip(abilities, slopes, strict=True)])
    weights = np.exp(-(standard**2) / 2) / stretch
    return nodes, weights / weights.sum(axis=1, keepdims=True) * standard ** np.arange(3)[
        :, None, None
    ]


@dataclass(frozen=True)
class _Discrete(Population):
    @abstractmethod
    def chances(self, abilities: Floats) -> Floats:
        """(abilities, scores from 0)"""

    def truth(self) -> Truth:
        nodes, weights = _quadrature(self.growth, self.max_score or 400)
        sums = weights @ self.chances(nodes)
        percentiles = (np.cumsum(sums[0], axis=1) - sums[0] / 2).clip(1e-15, 1 - 1e-15)
        raw = np.broadcast_to(np.arange(sums.shape[2], dtype=float), percentiles.shape)
        return Truth(
            raw, sums[0] / MONTHS.size, 50 + 10 * ndtri(percentiles), sums[1:] / MONTHS.size
        )


@dataclass(frozen=True)
class ItemSums(_Discrete):
    """Graded items, of which binary ones are a case. `thresholds` is (items, categories - 1)."""

    thresholds: Floats
    slopes: Floats | float = 1.0
    guessing: float = 0.0
    curve: Callable[[Floats], Floats] = expit

    @property
    def max_score(self) -> int:
        return self.thresholds.size

    def _reaching(self, abilities: Floats) -> Floats:
        """(abilities, items, categories - 1): the chance of each category or a higher one."""
        logits = np.reshape(self.slopes, (-1, 1)) * (abilities[:, None, None] - self.thresholds)
        return np.asarray(self.guessing + (1 - self.guessing) * self.curve(logits))

    def scores(self, abilities: Floats, random: Generator) -> Floats:
        draws = random.random((abilities.size, len(self.thresholds), 1))
        return np.asarray((draws < self._reaching(abilities)).sum(axis=(1, 2)), float)

    def chances(self, abilities: Floats) -> Floats:
        """The recursion of Lord and Wingersky."""
        categories = -np.diff(self._reaching(abilities), prepend=1, append=0).transpose(1, 2, 0)
        sums = np.ones((1, abilities.size))
        for item in categories:
            longer = np.zeros((len(sums) + len(item) - 1, abilities.size))
            for score, chance in enumerate(item):
                longer[score : score + len(sums)] += sums * chance
            sums = longer
        return sums.T


@dataclass(frozen=True)
class Counts(_Discrete):
    """Poisson, with this log rate at ability 0 and this slope."""

    level: float
    slope: float

    def scores(self, abilities: Floats, random: Generator) -> Floats:
        return np.asarray(random.poisson(np.exp(self.level + self.slope * abilities)), float)

    def chances(self, abilities: Floats) -> Floats:
        log_rates = self.level + self.slope * abilities[:, None]
        counts = np.arange(np.exp(log_rates.max()) + 30)
        return np.asarray(np.exp(counts * log_rates - np.exp(log_rates) - gammaln(counts + 1)))


@dataclass(frozen=True)
class Measures(Population):
    """A rising function of ability, without error."""

    function: Callable[[Floats], Floats]

    def scores(self, abilities: Floats, random: Generator) -> Floats:
        return self.function(abilities)

    def truth(self) -> Truth:
        z = np.broadcast_to(np.linspace(-4.5, 4.5, 91), (MONTHS.size, 91))
        shares = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
        raw = self.function(self.growth(MONTHS[:, None], z))
        return Truth(raw, shares, 50 + 10 * z, np.array([shares * z, shares * z**2]))


def papers_scale(n_items: int, difficulty: float, curve: str, random: Generator) -> ItemSums:
    return ItemSums(
        published_growth, random.normal(difficulty, 1, (n_items, 1)), curve=CURVES[curve]
    )


def _skewed(age: Floats, z: Floats) -> Floats:
    """A long lower tail, as where a minority has a disorder."""
    return published_growth(age, 1.1 * np.sinh(np.arcsinh(z) - 0.4) + 0.5)


def _levelling(age: Floats, z: Floats) -> Floats:
    return np.asarray(1 - 3.5 * np.exp(-(age - YOUNGEST) / 1.2) + 0.7 * z)


def _turning(age: Floats, z: Floats) -> Floats:
    rise = 3.2 * (1 - np.exp(-(age - YOUNGEST) / 1.1))
    return np.asarray(rise - 0.055 * (age - YOUNGEST) ** 2 - 1.8 + (0.6 + 0.04 * age) * z)


def _items(n: int, random: Generator, mean: float = 0.0, sd: float = 1.0) -> Floats:
    return random.normal(mean, sd, (n, 1))


def _slopes(n: int, random: Generator) -> Floats:
    return random.lognormal(0.3, 0.35, n)


def _likert(random: Generator) -> ItemSums:
    steps = np.cumsum(random.uniform(0.5, 1.2, (12, 4)), axis=1)
    return ItemSums(published_growth, steps - 2.3 + _items(12, random, 0, 0.5), _slopes(12, random))


OTHERS: dict[str, Callable[[Generator], Population]] = {
    "2PL items": lambda r: ItemSums(published_growth, _items(30, r), _slopes(30, r)),
    "guessing": lambda r: ItemSums(published_growth, _items(30, r), _slopes(30, r), 0.25),
    "Likert sums": _likert,
    "counts": lambda r: Counts(published_growth, r.uniform(1.5, 3), 0.45),
    "times": lambda r: Measures(published_growth, lambda ability: 5 + 20 * np.exp(0.5 * ability)),
    "floor": lambda r: ItemSums(published_growth, _items(20, r, 1.5, 0.6), 2.0),
    "ceiling": lambda r: ItemSums(published_growth, _items(20, r, -1.0, 0.6), 2.0),
    "skewed ability": lambda r: ItemSums(_skewed, _items(40, r), 1.5),
    "levelling growth": lambda r: ItemSums(_levelling, _items(30, r), 1.3),
    "turning growth": lambda r: ItemSums(_turning, _items(30, r), 1.3),
    "400 items": lambda r: ItemSums(published_growth, _items(400, r, 0, 1.5), _slopes(400, r)),
}
