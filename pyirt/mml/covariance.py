"""The covariance of the estimates: model-based, or a sandwich that follows the sampling design."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Bools, Floats, Ints
from pyirt.numerics.linear import invert_information

_NO_SPREAD = 1e-10


class Covariance(NamedTuple):
    matrix: Floats  # (free, free), NaN where it is undefined
    undetermined: Ints  # places along which the likelihood is flat
    unspread: Ints  # places whose sandwich variance is 0


class Derivatives(Protocol):
    """Of the log-likelihood at an estimate, by the free parameters."""

    is_inside: Bools  # whether each is off its bounds
    prior_information: Floats

    def information(self) -> Floats:
        """The observed one, without the priors'."""

    def scores(self) -> Iterator[tuple[Ints, Floats]]:
        """A few persons at a time: their places in the sample, and their gradients."""


def _score_products(derivatives: Derivatives, weights: Floats) -> Floats:
    """Σ weight · s s', over the persons' scores s."""
    products = np.zeros((derivatives.is_inside.size,) * 2)
    for members, scores in derivatives.scores():
        scaled = scores * np.sqrt(weights[members, None])
        products += scaled.T @ scaled
    return products


def _score_sums(problem: Problem, derivatives: Derivatives, cell_of: Ints) -> Floats:
    """(cells, free): the weighted scores, summed over the persons in each cell."""
    from scipy.sparse import csr_array

    sample, sums = problem.sample, np.zeros((cell_of.max() + 1, derivatives.is_inside.size))
    for members, scores in derivatives.scores():
        cells, rows = np.unique(cell_of[sample.persons[members]], return_inverse=True)
        adding = csr_array((sample.weights[members], (rows, np.arange(rows.size))))
        sums[cells] += adding @ scores
    return sums


def _sampling_variance(problem: Problem, derivatives: Derivatives) -> Floats:
    """The variance of the total weighted score, by linearisation (Binder, 1983)."""
    sample, sampling = problem.sample, problem.sampling
    squares = sample.weights**2 / (1 if problem.frequencies is None else problem.frequencies)
    if sampling is None:
        return _score_products(derivatives, squares)
    stratum_of, cluster_of, sizes, _ = sampling
    corrections = sizes / np.maximum(sizes - 1, 1)
    if cluster_of is None:
        totals = _score_sums(problem, derivatives, stratum_of)
        squares *= corrections[stratum_of[sample.persons]]
        products = _score_products(derivatives, squares)
    else:
        sums = _score_sums(problem, derivatives, cluster_of)
        strata = np.zeros(len(sums), np.int64)
        strata[cluster_of] = stratum_of
        totals = np.zeros((sizes.size, sums.shape[1]))
        np.add.at(totals, strata, sums)
        products = (sums.T * corrections[strata]) @ sums
    return np.asarray(products - (totals.T / np.maximum(sizes - 1, 1)) @ totals)


def covariance(problem: Problem, derivatives: Derivatives) -> Covariance:
    """A parameter at a bound is treated as fixed there, and has no standard error."""
    kind, weights = problem.se_type, problem.sample.weights
    if kind == "crossprod":
        information = _score_products(derivatives, weights)
    else:
        information = derivatives.information()
    information += np.diag(derivatives.prior_information)
    inside = np.flatnonzero(derivatives.is_inside)
    square = np.ix_(inside, inside)
    inverse, flat = invert_information(information[square])
    blind = flat[:0]
    if kind in ("sandwich", "design"):
        meat = (
            _sampling_variance(problem, derivatives)
            if kind == "design"
            else _score_products(derivatives, weights)
        )
        # A prior counts as data here too, or its parameter would look better known than it is.
        meat += np.diag(np.maximum(derivatives.prior_information, 0) * problem.prior_weight)
        model_based, inverse = np.diag(inverse), inverse @ meat[square] @ inverse
        # If the few persons behind a parameter all agree, their spread is 0 but its error is not.
        ratios = np.diag(inverse) / model_based
        blind = np.flatnonzero(ratios < _NO_SPREAD * np.nanmax(ratios, initial=0))
        inverse[blind] = inverse[:, blind] = np.nan
    matrix = np.full(information.shape, np.nan)
    matrix[square] = (inverse + inverse.T) / 2
    return Covariance(matrix, inside[flat], inside[blind])
