"""Observed information by Louis's (1982) identity, and covariances of the estimates.

With s the complete-data score of a person, and expectations over that person's posterior,

    information = Σ weight · (−E[∂s] − E[s s'] + E[s] E[s]').

Matrices are first built over a group's *columns*: each item's parameters, padded to the widest
item, then the latent mean and variance.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml import kernels
from pyirt.mml.estep import Posteriors
from pyirt.mml.estimate import groups_of
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import Block, encode
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import invert_information
from pyirt.numerics.threads import run_blocks

_COMPLEX_STEP = 1e-30


class Covariance(NamedTuple):
    matrix: Floats  # (free, free), NaN where it is undefined
    undetermined: Ints  # places along which the likelihood is flat


class _Group:
    """One group's complete-data scores at the point where the likelihood was last evaluated."""

    def __init__(self, likelihood: MarginalLikelihood, group: int) -> None:
        slots = likelihood.slots[group]
        self.probabilities = likelihood.curves.probabilities[slots]
        self.scores = likelihood.curves.scores[slots, 1:].copy()
        self.counts, self.totals = likelihood.counts[slots], likelihood.totals[group]
        self.prior = likelihood.prior[group]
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
        n_persons, drift = self.totals.sum(), self.latent_scores @ self.prior
        terms[-2:, -2:] = products @ (self.totals - n_persons * self.prior)
        terms[-2:, -2:] += n_persons * np.outer(drift, drift)
        return terms


def _item_hessians(likelihood: MarginalLikelihood) -> Floats:
    """(slots, parameters, parameters): Σ counts × ∂² log P, exact to rounding by complex steps."""
    bank = likelihood.free.table.bank
    hessians = np.empty((bank.n_items, bank.n_parameters, bank.n_parameters))
    for parameter, step in enumerate(np.eye(bank.n_parameters) * _COMPLEX_STEP * 1j):
        stepped = bank.curves(likelihood.item_values + step, likelihood.theta).scores[:, 1:]
        hessians[:, parameter] = np.einsum("jkq,jpkq->jp", likelihood.counts, stepped.imag)
    return hessians / _COMPLEX_STEP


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


def _person_terms(group: _Group, answers: Answers, weights: Floats, block: Block) -> Floats:
    """Σ weight · E[s] E[s]' for each kind of weight; the first, less the items' E[s s']."""
    posteriors = Posteriors(block, group.prior.size)
    posteriors.update(group.probabilities, group.prior)
    answers, weights = answers.of_block(block.persons), weights[:, block.persons].copy()
    terms = posteriors.score_products(answers, group.scores, group.latent_scores, weights)
    terms[0, :-2, :-2] -= _item_products(posteriors, answers, group.scores)
    return terms


def _information(problem: Problem, likelihood: MarginalLikelihood) -> tuple[Floats, Floats]:
    """The observed information, and the sampling variance of the weighted score."""
    n_free = likelihood.free.n
    hessians, weights = _item_hessians(likelihood), problem.sample.weights[None]
    if problem.is_survey:
        frequencies = 1 if problem.frequencies is None else problem.frequencies
        weights = np.vstack([weights, weights**2 / frequencies])
    sums = np.zeros((len(weights), n_free + 1, n_free + 1))  # place -1 takes the fixed parameters
    for number, (members, answers) in enumerate(groups_of(problem)):
        group, of_group = _Group(likelihood, number), weights[:, members]
        blocks = encode(answers, group.counts.shape[1], of_group[0])
        terms = sum(
            run_blocks(partial(_person_terms, group, answers, of_group), blocks), np.zeros(1)
        )
        terms[0] -= group.marginal_terms(hessians[likelihood.slots[number]])
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total, np.ix_(group.places, group.places), term)
    return sums[0, :-1, :-1].copy(), sums[-1, :-1, :-1]


def covariance(problem: Problem, likelihood: MarginalLikelihood, x: Floats) -> Covariance:
    """The inverse information; with survey weights a sandwich, which ignores their scale.

    A parameter at a bound is treated as fixed there, and has no standard error.
    """
    information, score_variance = _information(problem, likelihood)
    information += np.diag(likelihood.prior_information)
    lower, upper = likelihood.free.bounds
    inside = np.flatnonzero((lower < x) & (x < upper))
    square = np.ix_(inside, inside)
    inverse, flat = invert_information(information[square])
    if problem.is_survey and not problem.compat:
        inverse = inverse @ score_variance[square] @ inverse
    matrix = np.full(information.shape, np.nan)
    matrix[square] = (inverse + inverse.T) / 2
    return Covariance(matrix, inside[flat])
