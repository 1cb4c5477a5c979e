"""Observed information by Louis's (1982) identity, and covariances of the estimates.

With s the complete-data score of a person, and expectations over that person's posterior,

    information = Σ weight · (−E[∂s] − E[s s'] + E[s] E[s]').

Matrices are first built over a group's *columns*: each item's parameters, padded to the widest
item, then the latent mean and variance.
"""

from typing import Any, NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.mml.estep import Posteriors
from pyirt.mml.estimate import groups_of
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.patterns import Block, encode
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import invert_information
from pyirt.numerics.threads import run_blocks

_COMPLEX_STEP = 1e-30
_DENSE_FROM = 0.05  # share of cells answered


class Covariance(NamedTuple):
    matrix: Floats  # (free, free), NaN where it is undefined
    undetermined: Ints  # places along which the likelihood is flat


class _Group:
    """One group's complete-data scores at the point where the likelihood was last evaluated."""

    def __init__(self, likelihood: MarginalLikelihood, group: int) -> None:
        slots = likelihood.slots[group]
        self.probabilities = likelihood.curves.probabilities[slots]
        self.scores = likelihood.curves.scores[slots, 1:]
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


class _BlockTerms:
    """The terms that need each person's own answers."""

    def __init__(self, group: _Group, block: Block, answers: Answers) -> None:
        self._group, self._block = group, block
        self._posteriors = Posteriors(block, group.prior.size)
        self._posteriors.update(group.probabilities, group.prior)
        offsets = answers.offsets[block.persons.start : block.persons.stop + 1].astype(np.int64)
        given = slice(offsets[0], offsets[-1])
        self._offsets, self._items = offsets - offsets[0], answers.items[given]
        self._answers = self._items * np.int64(group.counts.shape[1]) + answers.codes[given]

    def item_products(self) -> Floats:
        """The items' part of Σ weight · E[s s']: an E-step over those who gave each answer."""
        scores = self._group.scores
        n_items, width, n_categories, n_nodes = scores.shape
        n_persons = self._block.weights.size
        key = self._answers.astype(np.min_scalar_type(n_items * n_categories))  # for a radix sort
        person_of = np.repeat(np.arange(n_persons), np.diff(self._offsets))
        sizes = np.bincount(self._answers, minlength=n_items * n_categories)
        givers = np.split(person_of[np.argsort(key, kind="stable")], np.cumsum(sizes)[:-1])
        sizes = sizes.reshape(n_items, n_categories)

        everyone = self._posteriors.expected().counts
        products = np.zeros((n_items, width, n_items * width))
        for item in range(n_items):
            # If all answered the item, its commonest answer follows by subtraction.
            implied = sizes[item].argmax() if sizes[item].sum() == n_persons else -1
            joint = np.zeros((n_categories, *everyone.shape))
            for category in np.flatnonzero(sizes[item]):
                if category != implied:
                    persons = givers[item * n_categories + category]
                    joint[category] = self._posteriors.expected(persons).counts
            if implied >= 0:
                joint[implied] = everyone - joint.sum(axis=0)
            others = np.einsum("cjkq,jpkq->jpcq", joint, scores).reshape(-1, n_categories * n_nodes)
            products[item] = scores[item].reshape(width, -1) @ others.T
        return products.reshape(n_items * width, -1)

    def person_scores(self) -> Any:
        """(persons, columns) E[s], as a sparse array if few cells are answered."""
        n_items, width = self._group.scores.shape[:2]
        by_answer = self._group.scores.transpose(0, 2, 1, 3).reshape(-1, width, self._group.z.size)
        means = self._posteriors.answer_scores(self._offsets, self._answers, by_answer.copy())
        latent = self._posteriors.means(self._group.latent_scores)
        n_persons = len(latent)
        if len(means) == n_persons * n_items:
            return np.hstack([means.reshape(n_persons, -1), latent])
        from scipy import sparse

        layout = (means[:, None], self._items, self._offsets)
        items = sparse.bsr_array(layout, shape=(n_persons, n_items * width))
        both = sparse.hstack([items, sparse.csr_array(latent)], format="csr")
        return both.toarray() if len(means) >= _DENSE_FROM * n_persons * n_items else both


def _outer_sum(scores: Any, weights: Floats) -> Floats:
    product = scores.T @ (scores * weights[:, None])
    return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())


def _information(problem: Problem, likelihood: MarginalLikelihood) -> tuple[Floats, Floats]:
    """The observed information, and the sampling variance of the weighted score."""
    n_free = likelihood.free.n
    sums = np.zeros((2, n_free + 1, n_free + 1))  # place -1 collects the fixed parameters
    hessians = _item_hessians(likelihood)
    frequencies = problem.frequencies
    squared_weights = problem.sample.weights**2 / (1 if frequencies is None else frequencies)

    for number, (members, answers) in enumerate(groups_of(problem)):
        group = _Group(likelihood, number)

        def block_terms(
            block: Block,
            group: _Group = group,
            answers: Answers = answers,
            squared: Floats = squared_weights[members],
        ) -> Floats:
            of_block = _BlockTerms(group, block, answers)
            scores = of_block.person_scores()
            terms = np.zeros((2, group.places.size, group.places.size))
            terms[0] = _outer_sum(scores, block.weights)
            terms[0, :-2, :-2] -= of_block.item_products()
            if problem.is_survey:
                terms[1] = _outer_sum(scores, squared[block.persons])
            return terms

        weights = problem.sample.weights[members]
        blocks = encode(answers, group.counts.shape[1], weights, may_merge=False)
        terms = np.sum(run_blocks(block_terms, blocks), axis=0)
        terms[0] -= group.marginal_terms(hessians[likelihood.slots[number]])
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total, np.ix_(group.places, group.places), term)
    return sums[0, :-1, :-1], sums[1, :-1, :-1]


def covariance(problem: Problem, likelihood: MarginalLikelihood, x: Floats) -> Covariance:
    """The inverse information; with survey weights a sandwich, which ignores their scale.

    A parameter at a bound is treated as fixed there, and has no standard error.
    """
    information, score_variance = _information(problem, likelihood)
    lower, upper = likelihood.free.bounds
    inside = np.flatnonzero((lower < x) & (x < upper))
    square = np.ix_(inside, inside)
    inverse, flat = invert_information(information[square])
    if problem.is_survey and not problem.compat:
        inverse = inverse @ score_variance[square] @ inverse
    matrix = np.full(information.shape, np.nan)
    matrix[square] = (inverse + inverse.T) / 2
    return Covariance(matrix, inside[flat])
