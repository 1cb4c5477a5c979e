"""Observed information by Louis's (1982) identity.

With s the complete-data score of a person, and expectations over that person's posterior,

    information = Σ weight · (−E[∂s] − E[s s'] + E[s] E[s]').

Matrices are first built over a group's *columns*: each item's parameters, padded to the widest
item, then the latent mean and variance.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml import kernels
from pyirt.mml.estep import Posteriors
from pyirt.mml.gradients import Gradients, batches
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import Block, encode
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import COMPLEX_STEP, Floats, Ints
from pyirt.numerics.threads import run_blocks


class _Group:
    """One group's complete-data scores at the point where the likelihood was last evaluated."""

    def __init__(self, likelihood: MarginalLikelihood, group: int) -> None:
        slots = likelihood.slots[group]
        self.probabilities = likelihood.curves.probabilities[slots]
        self.scores = likelihood.curves.scores[slots, 1:].copy()
        self.counts, self.totals = likelihood.counts[slots], likelihood.totals[group]
        self.prior = likelihood.priors[group]
        self.z = likelihood.grid.deviates(likelihood.latent)[group]
        self.sd = float(likelihood.latent[group, 1])
        self.latent_scores = np.array([self.z / self.sd, (self.z**2 - 1) / (2 * self.sd**2)])
        free = likelihood.free
        self.places = np.concatenate([free.item_places[slots].ravel(), free.latent_places[group]])

    def marginal_terms(self, item_hessians: Floats) -> Floats:
        """E[∂s], and the parts of E[s s'] that need only each answer's expected counts."""
        n_items, width = self.scores.shape[:2]
        terms = np.zeros((self.places.size, self.places.size))
        columns = np.arange(n_items * width).reshape(n_items, width)
        terms[columns[:, :, None], columns[:, None]] = item_hessians
        by_node = np.einsum("jkq,jpkq->jpq", self.counts, self.scores).reshape(columns.size, -1)
        terms[:-2, -2:] = by_node @ self.latent_scores.T
        terms[-2:, :-2] = terms[:-2, -2:].T
        z, sd = self.z, self.sd
        second = np.array([[-np.ones(z.size), -z / sd], [-z / sd, (0.5 - z * z) / sd**2]]) / sd**2
        products = second + self.latent_scores[:, None] * self.latent_scores
        # The prior's own terms vanish unless a fixed grid cuts it off and rescales its weights.
        n_persons, drift = self.totals.sum(), self.latent_scores @ self.prior.weights
        terms[-2:, -2:] = products @ (self.totals - n_persons * self.prior.weights)
        terms[-2:, -2:] += n_persons * np.outer(drift, drift)
        return terms


def _item_hessians(likelihood: MarginalLikelihood) -> Floats:
    """(slots, parameters, parameters): Σ counts × ∂² log P, exact to rounding by complex steps."""
    bank = likelihood.free.table.bank
    hessians = np.empty((bank.n_items, bank.n_parameters, bank.n_parameters))
    for parameter, step in enumerate(np.eye(bank.n_parameters) * COMPLEX_STEP * 1j):
        stepped = bank.curves(likelihood.item_values + step, likelihood.theta).scores[:, 1:]
        hessians[:, parameter] = np.einsum("jkq,jpkq->jp", likelihood.counts, stepped.imag)
    return hessians / COMPLEX_STEP


def _item_products(posteriors: Posteriors, answers: Answers, scores: Floats) -> Floats:
    """The items' part of Σ weight · E[s s']: an E-step over those who gave each answer."""
    n_items, width, n_categories, _ = scores.shape
    everyone = posteriors.expected().counts
    products = np.zeros((n_items, width, n_items * width))
    for item, givers in enumerate(answers.givers(n_categories)):
        # If all answered the item, its commonest answer follows by subtraction.
        sizes = [persons.size for persons in givers]
        implied = sizes.index(max(sizes)) if sum(sizes) == answers.n_persons else None
        own = scores[item] if implied is None else scores[item] - scores[item, :, implied, None]
        terms = [] if implied is None else [(everyone, scores[item, :, implied])]
        terms += [
            (posteriors.expected(persons).counts, own[:, category])
            for category, persons in enumerate(givers)
            if persons.size and category != implied
        ]
        for counts, own_scores in terms:
            kernels.pair_products(counts, scores, own_scores.copy(), products[item])
    return products.reshape(n_items * width, -1)


def _person_terms(group: _Group, answers: Answers, block: Block) -> Floats:
    """Σ weight · E[s] E[s]', less the items' E[s s']."""
    posteriors = Posteriors(block, group.z.size).update(group.probabilities, group.prior)
    answers = answers.of_block(block.persons)
    terms = posteriors.score_products(answers, group.scores, group.latent_scores)
    terms[:-2, :-2] -= _item_products(posteriors, answers, group.scores)
    return terms


def _regression_rows(batch: Gradients, weights: Floats) -> tuple[Ints, Floats]:
    """The places of the mean, coefficients and variance, and their rows of the information.

    Each person has a prior of their own here, so these are sums of posterior covariances.
    """
    likelihood, (e1, e2, e3, e4) = batch.likelihood, batch.moments
    sd, z = likelihood.latent[0, 1], likelihood.grid.deviates(likelihood.latent)[0]
    assert likelihood.shifts is not None
    t = likelihood.shifts[batch.members, None]
    plain, with_z, with_z2 = (batch.item_scores(z**power) for power in range(3))
    with_e, with_e2 = with_z - t * plain, with_z2 - 2 * t * with_z + t**2 * plain
    places, factors = batch.by_mean
    places, factors = np.append(places, likelihood.free.latent_places[0, 1]), factors / sd
    weighted, per_variance = factors.T * weights, 1 / (2 * sd**2)

    rows = np.zeros((places.size, likelihood.free.n + 1))
    rows[:-1, :-1] = weighted @ (plain * e1[:, None] - with_e)
    rows[-1, :-1] = per_variance * weights @ (plain * e2[:, None] - with_e2)
    own = np.empty((places.size, places.size))
    own[:-1, :-1] = (weighted * (1 - e2 + e1**2)) @ factors
    own[-1, :-1] = own[:-1, -1] = per_variance * weighted @ (2 * e1 - e3 + e1 * e2)
    own[-1, -1] = per_variance**2 * weights @ (4 * e2 - 2 - e4 + e2**2)
    np.add.at(rows.T, places, own / 2)  # halved, because the rows are added as columns too
    return places, rows


def observed_information(problem: Problem, likelihood: MarginalLikelihood) -> Floats:
    """(free, free), on the scale of the parameter table."""
    hessians, weights = _item_hessians(likelihood), problem.sample.weights
    total = np.zeros((likelihood.free.n + 1,) * 2)  # place -1 takes the fixed parameters
    for number, (members, answers) in enumerate(problem.groups):
        group = _Group(likelihood, number)
        blocks = encode(answers, group.counts.shape[1], weights[members])
        terms = -group.marginal_terms(hessians[likelihood.slots[number]])
        terms = sum(run_blocks(partial(_person_terms, group, answers), blocks), terms)
        if problem.table.regression:
            group.places[-2:] = -1
        np.add.at(total, np.ix_(group.places, group.places), terms)
    for batch in batches(problem, likelihood) if problem.table.regression else ():
        places, rows = _regression_rows(batch, weights[batch.members])
        np.add.at(total, places, rows)
        np.add.at(total.T, places, rows)
    return total[:-1, :-1].copy()


class Louis:
    """See `Derivatives`. The likelihood was last evaluated at `x`."""

    def __init__(self, problem: Problem, likelihood: MarginalLikelihood, x: Floats) -> None:
        self._problem, self._likelihood, (lower, upper) = (
            problem,
            likelihood,
            likelihood.free.bounds,
        )
        self.is_inside, self.prior_information = (
            (lower < x) & (x < upper),
            likelihood.prior_information,
        )

    def information(self) -> Floats:
        return observed_information(self._problem, self._likelihood)

    def scores(self) -> Iterator[tuple[Ints, Floats]]:
        return ((each.members, each.scores()) for each in batches(self._problem, self._likelihood))
