"""Second derivatives, and each person's first ones, by differences of the likelihood's own."""

from collections.abc import Iterator

import numpy as np

from pyirt.mml.multi.likelihood import FactorLikelihood
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.progress import Progress

_STEP = 1e-6
_PERSONS_AT_ONCE = 4096


class Differences:
    """See `Derivatives`. These are by the optimiser's coordinates, until `in_table`."""

    def __init__(self, problem: Problem, likelihood: FactorLikelihood, progress: Progress) -> None:
        self._problem, self._groups = problem, likelihood.groups
        x, (lower, upper) = self._groups.coordinates.start, self._groups.coordinates.bounds
        self.is_inside = (lower + _STEP < x) & (x + _STEP < upper)
        gradient = likelihood.evaluate(x)[1]
        logliks, self.prior_information = likelihood.logliks, likelihood.prior_information
        self._information = np.zeros((x.size, x.size))
        self._scores = [
            np.zeros((x.size, part.size)) for part in logliks if problem.se_type != "observed"
        ]
        for place in np.flatnonzero(self.is_inside):
            progress.step(0.0)
            moved = x + _STEP * (np.arange(x.size) == place)
            self._information[place] = (gradient - likelihood.evaluate(moved)[1]) / _STEP
            for scores, before, after in zip(
                self._scores, logliks, likelihood.logliks, strict=False
            ):
                scores[place] = (after - before) / _STEP

    def information(self) -> Floats:
        symmetric: Floats = (self._information + self._information.T) / 2
        return symmetric - np.diag(self.prior_information)

    def scores(self) -> Iterator[tuple[Ints, Floats]]:
        everyone = np.arange(self._problem.sample.persons.size)
        for (members, _), patterns, scores in zip(
            self._problem.groups, self._groups.patterns, self._scores, strict=True
        ):
            places = everyone[members]
            for start in range(0, places.size, _PERSONS_AT_ONCE):
                some = slice(start, start + _PERSONS_AT_ONCE)
                yield places[some], scores[:, patterns.of_person[some]].T

    def in_table(self, covariance: Floats) -> Floats:
        """By the delta method. A place without a variance gets none."""
        coordinates = self._groups.coordinates
        jacobian, is_known = (
            coordinates.to_table(coordinates.start),
            ~np.isnan(covariance.diagonal()),
        )
        result = jacobian @ np.nan_to_num(covariance) @ jacobian.T
        return np.where(np.outer(is_known, is_known), result, np.nan)
