"""One candidate model of the table: a link, and four curves over age."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pyirt.norming.averaged import curves as age
from pyirt.norming.averaged.cells import Cells
from pyirt.norming.averaged.curves import AgeBasis, curve_jacobians, curve_priors, curves_at
from pyirt.norming.averaged.links import Link
from pyirt.numerics.arrays import Floats

_STRAY_SHARE = 1e-5  # of cases from no age in particular, so that a slip cannot bend the curves
_FARTHEST = 30.0


class Evaluation(NamedTuple):
    loglik: float
    gradient: Floats
    information: Floats  # expected


def skewed(deviates: Floats, skew: Floats, tails: Floats) -> Floats:
    """The sinh-arcsinh transformation of Jones and Pewsey (2009)."""
    return np.asarray(np.sinh((tails * np.arcsinh(deviates) + skew).clip(-_FARTHEST, _FARTHEST)))


class Scorer:
    """Its coefficients are those of the curves, then the link's shape."""

    def __init__(self, link: Link, basis: AgeBasis) -> None:
        self.link, self.basis = link, basis
        edges = np.cumsum([0, *age.SIZES, link.priors.size]).tolist()
        self.blocks = [slice(*pair) for pair in itertools.pairwise(edges)]
        self._throughout = basis.at(np.linspace(*basis, 33))

    def split(self, coefficients: Floats) -> list[Floats]:
        return [coefficients[block] for block in self.blocks]

    def __call__(self, coefficients: Floats, raw: Floats, ages: Floats) -> Floats:
        """The normal deviates of the mid-rank percentiles."""
        blocks = self.split(coefficients)
        plain = self.link.deviates(blocks[-1], *curves_at(self._throughout, blocks).values[:2])
        centre, spread, skew, tails = curves_at(self.basis.at(ages), blocks).values
        places, share = self.link.stretch(raw)
        lower, upper = ndtr(skewed(plain(places, centre, spread), skew, tails))
        return np.asarray(ndtri(np.minimum(lower + share * (upper - lower), upper)))


class Candidate(Scorer):
    def __init__(self, link: Link, cells: Cells, basis: AgeBasis) -> None:
        super().__init__(link, basis)
        self.cells, self.priors = cells, (*curve_priors(), link.priors)
        self._at_bins = basis.at(cells.ages)
        self._totals = cells.counts.sum(axis=1)
        by_class = cells.counts.sum(axis=0) + 0.5
        self._strays = _STRAY_SHARE * by_class / by_class.sum()
        # The curve or shape coefficient through which each coefficient acts.
        self._acts_through = np.append(
            np.repeat(range(4), age.SIZES), 4 + np.arange(link.priors.size)
        )

    def start(self) -> Floats:
        """From a regression of rough abilities on age."""
        shape, at_cuts = self.link.start()
        abilities = (np.r_[at_cuts[0], at_cuts] + np.r_[at_cuts, at_cuts[-1]]) / 2
        abilities += np.r_[-0.3, np.zeros(at_cuts.size - 1), 0.3]
        counts, priors = self.cells.counts, self.priors[age.CENTRE]
        basis = self._at_bins[:, : priors.size]
        normal = (basis.T * self._totals) @ basis + priors.precisions[priors.first]
        centre = np.linalg.solve(normal, basis.T @ (counts @ abilities))
        squares = (abilities - (basis @ centre)[:, None]) ** 2
        coefficients = np.zeros(self.blocks[-1].stop)
        coefficients[self.blocks[age.CENTRE]], coefficients[self.blocks[-1]] = centre, shape
        variance = (counts * squares).sum() / counts.sum() + 1e-4
        coefficients[self.blocks[age.SPREAD].start] = math.log(variance) / 2
        return coefficients

    def shares_below(self, coefficients: Floats) -> Floats:
        """(bins, cuts)"""
        blocks = self.split(coefficients)
        centre, spread, skew, tails = curves_at(self._at_bins, blocks).values
        plain = self.link.at_cuts(blocks[-1], centre, spread)[0]
        return np.asarray(ndtr(skewed(plain, skew[:, None], tails[:, None])))

    def evaluate(self, coefficients: Floats) -> Evaluation:
        blocks = self.split(coefficients)
        curves = curves_at(self._at_bins, blocks)
        centre, spread, skew, tails = curves.values
        plain, plain_slopes = self.link.at_cuts(blocks[-1], centre, spread)
        deviates = skewed(plain, skew[:, None], tails[:, None])
        chances = np.diff(ndtr(deviates), prepend=0, append=1).clip(0) + self._strays

        plain = plain.clip(-1e9, 1e9)
        by_skew = np.exp(-0.5 * (deviates * deviates).clip(0, 400)) * np.hypot(1, deviates)
        by_skew /= math.sqrt(2 * math.pi)
        by_plain = (by_skew * tails[:, None] / np.hypot(1, plain))[:, None]
        slopes = np.zeros((len(plain), 2 + plain_slopes.shape[1], plain.shape[1] + 2))
        slopes[:, :2, 1:-1] = plain_slopes[:, :2] * by_plain
        slopes[:, 2, 1:-1], slopes[:, 3, 1:-1] = by_skew, by_skew * np.arcsinh(plain)
        slopes[:, 4:, 1:-1] = plain_slopes[:, 2:] * by_plain
        slopes = np.diff(slopes)

        counts, through = self.cells.counts, self._acts_through
        scores = np.einsum("bpc,bc->bp", slopes, counts / chances)
        local = (slopes * (self._totals[:, None] / chances)[:, None]) @ slopes.transpose(0, 2, 1)
        own = np.ones((len(plain), blocks[-1].size))
        chain = np.hstack([*curve_jacobians(self._at_bins, curves), own])
        half = local[:, through] * chain[:, :, None]  # (bins, coefficients, curves and shape)
        rows = [half[:, :, part].T @ chain[:, self.blocks[part]] for part in range(4)]
        return Evaluation(
            float((counts * np.log(chances)).sum()),
            (scores[:, through] * chain).sum(axis=0),
            np.hstack([*rows, half[:, :, 4:].sum(axis=0)]),
        )
