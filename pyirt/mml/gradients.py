"""The derivatives of each person's log-likelihood, from the point last evaluated."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml.estep import Posteriors
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import encode
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Floats, Ints

_CELLS_AT_ONCE = 500_000


class Gradients(NamedTuple):
    """A few persons of one group. e is their deviation from their prior mean, in its SDs."""

    likelihood: MarginalLikelihood
    group: int
    members: Ints  # their places in the sample
    moments: Floats  # (4, persons): the posterior means of e, e², e³ and e⁴
    posteriors: Posteriors
    persons: slice  # their places in its block
    answers: Answers  # of its block

    def item_scores(self, factor: Floats | float = 1.0) -> Floats:
        """(persons, free): the posterior mean of the items' scores, times a factor by node."""
        likelihood, slots = self.likelihood, self.likelihood.slots[self.group]
        free, scores = likelihood.free, likelihood.curves.scores[slots, 1:] * factor
        places = free.item_places[slots]
        return self.posteriors.scores(self.persons, self.answers, scores, places, free.n)

    @property
    def by_mean(self) -> tuple[Ints, Floats]:
        """The places of the parameters that move the prior mean, and each person's factors."""
        free, ones = self.likelihood.free, np.ones((self.members.size, 1))
        places = np.append(free.latent_places[self.group, 0], free.beta_places)
        regression = free.table.regression
        return places, np.hstack([ones, regression.matrix[self.members]]) if regression else ones

    def scores(self) -> Floats:
        """(persons, free), on the scale of the parameter table."""
        likelihood, (places, factors) = self.likelihood, self.by_mean
        sd, (first, second) = likelihood.latent[self.group, 1], self.moments[:2]
        places = np.append(places, likelihood.free.latent_places[self.group, 1])
        latent = np.column_stack([factors * first[:, None] / sd, (second - 1) / (2 * sd**2)])
        scores = self.item_scores()
        np.add.at(scores.T, places[places >= 0], latent.T[places >= 0])
        return scores


def batches(problem: Problem, likelihood: MarginalLikelihood) -> Iterator[Gradients]:
    size = max(1, _CELLS_AT_ONCE // max(likelihood.free.n, 1))
    everyone = np.arange(problem.sample.persons.size)
    for group, (members, answers) in enumerate(problem.groups):
        probabilities = likelihood.curves.probabilities[likelihood.slots[group]]
        prior, z = likelihood.priors[group], likelihood.grid.deviates(likelihood.latent)[group]
        for block in encode(answers, probabilities.shape[1], problem.sample.weights[members]):
            posteriors = Posteriors(block, z.size).update(probabilities, prior)
            moments = posteriors.means(z ** np.arange(1, 5)[:, None]).T
            if prior.shifts is not None:
                t, (z1, z2, z3, z4) = prior.shifts[block.persons], moments
                third = z3 - 3 * t * z2 + 3 * t**2 * z1 - t**3
                fourth = z4 - 4 * t * z3 + 6 * t**2 * z2 - 4 * t**3 * z1 + t**4
                moments = np.array([z1 - t, z2 - 2 * t * z1 + t**2, third, fourth])
            places, theirs = everyone[members][block.persons], answers.of_block(block.persons)
            for start in range(0, places.size, size):
                some = slice(start, min(start + size, places.size))
                yield Gradients(
                    likelihood, group, places[some], moments[:, some], posteriors, some, theirs
                )
