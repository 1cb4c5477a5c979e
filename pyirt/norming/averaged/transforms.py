"""Raw scores as a rising function of ability.

The logarithm of the inverse function's slope is a sum of smooth terms, so it always rises. Two of
them give the Box-Cox transformations from either end.
"""

import functools
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtri

from pyirt.data.documents import Document, ends_of, finite, listed, require
from pyirt.norming.averaged.cells import Cells, Scores
from pyirt.norming.averaged.links import Deviates, Stretch, bounded, stretch_of_steps
from pyirt.norming.averaged.priors import PriorSet, decaying, prior_set
from pyirt.numerics.arrays import Floats

_POLYNOMIALS = 8
_TIES_AT_BOUND = 4  # so many at the lowest or highest score make it a floor or a ceiling
_MARGIN = 0.03  # of the range, between the scores and the poles of the logarithms


@functools.cache
def _priors() -> PriorSet:
    shapes = decaying(_POLYNOMIALS, {0.01: 3, 0.15: 1, 0.6: 1}, {0.3: 1, 0.55: 1, 0.8: 0.5})
    ends = {(0.0, 0.0): 1, (0.7, 0.0): 1, (0.0, 0.7): 0.5, (0.7, 0.7): 1.5}
    return prior_set(
        (
            (weight * other, np.diag(np.append(powers, sds)))
            for weight, sds in shapes
            for powers, other in ends.items()
        ),
        np.diag(np.append((0.7, 0.7), 0.2 * 0.5 ** np.arange(_POLYNOMIALS))),
    )


class _Transform(ABC):
    """`places` and `shares` give the sample's distribution, and `cuts` the places of the cuts."""

    def __init__(self, places: Floats, shares: Floats, cuts: Floats, poles: Floats) -> None:
        self._cuts = cuts
        ends = places[[0, -1]]
        rough = np.unique(np.r_[cuts.clip(*ends), np.linspace(ends[0], ends[1], 24)])
        self._nodes = np.interp(np.arange(2 * rough.size - 1) / 2, np.arange(rough.size), rough)
        nearest = np.searchsorted((self._nodes[1:] + self._nodes[:-1]) / 2, places)
        self._shares = np.bincount(nearest, shares, self._nodes.size)
        middles = (self._nodes[1:] + self._nodes[:-1]) / 2
        logs = np.log(np.abs(middles - poles[:, None]))
        # Long tails are drawn in, or they would take up most of every polynomial.
        options = middles, logs[0], -logs[1]
        median = np.searchsorted(np.cumsum(self._shares[:-1]), 0.5).clip(0, middles.size - 1)
        spans = [2 * (each - each[0]) / (np.ptp(each) or 1.0) - 1 for each in options]
        evenest = int(np.argmin([abs(span[median]) for span in spans] + np.array([0, 0.2, 0.2])))
        terms = np.vstack([logs, legvander(spans[evenest], _POLYNOMIALS).T[1:]])
        self._terms = terms - terms.mean(axis=1, keepdims=True)
        self._start = np.append(-0.7 * (np.arange(1, 3) == evenest), np.zeros(_POLYNOMIALS))

    def as_json(self) -> Document:
        parts = {"nodes": self._nodes, "shares": self._shares, "terms": self._terms}
        return {name: part.tolist() for name, part in parts.items()}

    @classmethod
    def from_json(cls, part: Document) -> Self:
        """One that scores, but cannot be fitted."""
        link = cls.__new__(cls)
        link._nodes, link._shares = finite([part["nodes"], part["shares"]], 2, -1)
        link._terms = finite(part["terms"], _POLYNOMIALS + 2, link._nodes.size - 1)
        require(np.diff(link._nodes).min() > 0, "the nodes do not rise")
        return link

    @property
    def priors(self) -> PriorSet:
        return _priors()

    @abstractmethod
    def stretch(self, raw: Floats) -> Stretch: ...

    def _abilities(self, shape: Floats) -> Floats:
        """At the nodes, standardised over the sample; then their slopes in the shape."""
        rises = np.diff(self._nodes) * np.exp(shape @ self._terms)
        sums = np.cumsum(np.pad(np.vstack([rises, self._terms * rises]), ((0, 0), (1, 0))), axis=1)
        sums -= (sums @ self._shares)[:, None]
        sums /= np.sqrt(sums[0] ** 2 @ self._shares)
        sums[1:] -= np.outer(sums[1:] @ (sums[0] * self._shares), sums[0])
        return np.asarray(sums)

    def _between_nodes(self, at_nodes: Floats, places: Floats) -> Floats:
        """Linear, also beyond the ends. An infinite place counts as the end itself."""
        finite = np.where(np.isfinite(places), places, places.clip(*self._nodes[[0, -1]]))
        left = (np.searchsorted(self._nodes, finite) - 1).clip(0, self._nodes.size - 2)
        part = (finite - self._nodes[left]) / np.diff(self._nodes)[left]
        return np.asarray(at_nodes[..., left] + part * np.diff(at_nodes)[..., left])

    def start(self) -> tuple[Floats, Floats]:
        return self._start, self._between_nodes(self._abilities(self._start)[0], self._cuts)

    def at_cuts(self, shape: Floats, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        abilities = self._between_nodes(self._abilities(shape), self._cuts)
        deviates = (abilities[0] - centre[:, None]) / spread[:, None]
        slopes = np.empty((centre.size, 2 + shape.size, self._cuts.size))
        slopes[:, 0], slopes[:, 1], slopes[:, 2:] = -1.0, -deviates, abilities[1:]
        slopes /= spread[:, None, None]
        return np.where(np.isfinite(self._cuts), deviates, self._cuts), slopes

    def deviates(self, shape: Floats, centre: Floats, spread: Floats) -> Deviates:
        at_nodes = self._abilities(shape)[0]

        def at(places: Floats, centre: Floats, spread: Floats) -> Floats:
            deviates = (self._between_nodes(at_nodes, places) - centre) / spread
            return np.where(np.isfinite(places), deviates, places)

        return at


def _bounds(scores: Scores, possible: tuple[float, float]) -> tuple[float, float]:
    """The floor and the ceiling: a score with many ties at an end, or else what is possible."""
    (low, high), counts = scores.values[[0, -1]], scores.counts
    return (
        low if counts[0] >= _TIES_AT_BOUND else possible[0],
        high if counts[-1] >= _TIES_AT_BOUND else possible[1],
    )


class SmoothLink(_Transform):
    name, handicap = "smooth transformation", 0.0

    def __init__(self, cells: Cells, possible: tuple[float, float]) -> None:
        scores = cells.scores
        self._lowest, self._step = scores.values[0], scores.step
        self._unit = scores.step or float(np.ptp(scores.values))
        self.ends = _bounds(scores, possible)
        self._bounds = self._places(np.array(self.ends))
        places = self._places(scores.values)
        margin = 1.0 if scores.step else 0.0
        known = self._places(np.array(possible))
        poles = np.where(np.isfinite(known), known, places[[0, -1]])
        poles += np.array([-1, 1]) * np.where(
            poles == places[[0, -1]], max(margin, _MARGIN * np.ptp(places)), margin
        )
        cuts = bounded(self._places(cells.cuts), *self._bounds)
        super().__init__(places, scores.counts / scores.counts.sum(), cuts, poles)

    def as_json(self) -> Document:
        own = {"lowest": self._lowest, "unit": self._unit, "step": self._step}
        numbers = {name: float(number) for name, number in own.items()}
        return super().as_json() | numbers | {"ends": listed(self.ends)}

    @classmethod
    def from_json(cls, part: Document) -> Self:
        link, own = super().from_json(part), [part[name] for name in ("lowest", "unit", "step")]
        link._lowest, link._unit, link._step = finite(own, 3).tolist()
        require(link._unit > 0, "the scores have no unit")
        link.ends = ends_of(part["ends"])
        link._bounds = link._places(np.array(link.ends))
        return link

    def _places(self, raw: Floats) -> Floats:
        return np.asarray((raw - self._lowest) / self._unit)

    def stretch(self, raw: Floats) -> Stretch:
        places = self._places(raw)
        if self._step:
            return stretch_of_steps(places, *self._bounds)
        ends = bounded(np.array([places, places]), *self._bounds)
        ends[0, places == self._bounds[0]], ends[1, places == self._bounds[1]] = -np.inf, np.inf
        return Stretch(ends, np.full(raw.size, 0.5))


class RankLink(_Transform):
    """Works from the normal scores of the whole sample, which suits heaped or uneven scores."""

    name = "transformation of ranks"

    def __init__(self, cells: Cells) -> None:
        (values, counts, step), cumulative = cells.scores, cells.scores.cumulative
        self.ends = float(values[0]), float(values[-1])
        edges = ndtri(np.append(0, cumulative).clip(1e-15, 1 - 1e-15))
        at_cuts = edges[np.searchsorted(values, cells.cuts)]
        # Rising raw scores, and the lower and upper normal score that each covers.
        self._knots = np.array([values, edges[:-1], edges[1:]])
        if not step:  # the cuts stand in for single cases, which a saved model must not list
            is_kept = counts >= _TIES_AT_BOUND
            is_kept[[0, -1]] = True
            knots = np.hstack([self._knots[:, is_kept], [cells.cuts, at_cuts, at_cuts]])
            self._knots = knots[:, np.argsort(knots[0])] if not is_kept.all() else self._knots
        cuts = bounded(at_cuts, *edges[[1, -2]])
        self.handicap = float(np.isfinite(cuts).sum())  # Akaike's price for each cut
        shares = np.diff(cumulative, prepend=0)
        places = ndtri((cumulative - shares / 2).clip(1e-15, 1 - 1e-15))
        super().__init__(places, shares, cuts, places[[0, -1]] + np.array([-1, 1]))

    def as_json(self) -> Document:
        return super().as_json() | {"knots": self._knots.tolist()}

    @classmethod
    def from_json(cls, part: Document) -> Self:
        link = super().from_json(part)
        link._knots = finite(part["knots"], 3, -1)
        link.ends = ends_of(link._knots[0, [0, -1]])
        return link

    def stretch(self, raw: Floats) -> Stretch:
        scores, lower, upper = self._knots
        places = np.array([np.interp(raw, scores, e, -np.inf, np.inf) for e in (lower, upper)])
        inner = np.nextafter([lower[0], upper[-1]], 0)
        return Stretch(bounded(places, *inner), np.full(raw.size, 0.5))
