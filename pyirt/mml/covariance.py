"""The covariance of the estimates: model-based, or a sandwich that follows the sampling design."""

from typing import NamedTuple

import numpy as np

from pyirt.mml.gradients import batches
from pyirt.mml.information import observed_information
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import invert_information

_NO_SPREAD = 1e-10


class Covariance(NamedTuple):
    matrix: Floats  # (free, free), NaN where it is undefined
    undetermined: Ints  # places along which the likelihood is flat
    unspread: Ints  # places whose sandwich variance is 0


def _score_products(problem: Problem, likelihood: MarginalLikelihood, weights: Floats) -> Floats:
    """Σ weight · s s', over the persons' scores s."""
    products = np.zeros((likelihood.free.n,) * 2)
    for batch in batches(problem, likelihood):
        scaled = batch.scores() * np.sqrt(weights[batch.members, None])
        products += scaled.T @ scaled
    return products


def _score_sums(problem: Problem, likelihood: MarginalLikelihood, cell_of: Ints) -> Floats:
    """(cells, free): the weighted scores, summed over the persons in each cell."""
    from scipy.sparse import csr_array

    sample, sums = problem.sample, np.zeros((cell_of.max() + 1, likelihood.free.n))
    for batch in batches(problem, likelihood):
        cells, rows = np.unique(cell_of[sample.persons[batch.members]], return_inverse=True)
        adding = csr_array((sample.weights[batch.members], (rows, np.arange(rows.size))))
        sums[cells] += adding @ batch.scores()
    return sums


def _sampling_variance(problem: Problem, likelihood: MarginalLikelihood) -> Floats:
    """The variance of the total weighted score, by linearisation (Binder, 1983)."""
    sample, sampling = problem.sample, problem.sampling
    squares = sample.weights**2 / (1 if problem.frequencies is None else problem.frequencies)
    if sampling is None:
        return _score_products(problem, likelihood, squares)
    stratum_of, cluster_of, sizes, _ = sampling
    corrections = sizes / np.maximum(sizes - 1, 1)
    if cluster_of is None:
        totals = _score_sums(problem, likelihood, stratum_of)
        squares *= corrections[stratum_of[sample.persons]]
        products = _score_products(problem, likelihood, squares)
    else:
        sums = _score_sums(problem, likelihood, cluster_of)
        strata = np.zeros(len(sums), np.int64)
        strata[cluster_of] = stratum_of
        totals = np.zeros((sizes.size, sums.shape[1]))
        np.add.at(totals, strata, sums)
        products = (sums.T * corrections[strata]) @ sums
    return np.asarray(products - (totals.T / np.maximum(sizes - 1, 1)) @ totals)


def covariance(problem: Problem, likelihood: MarginalLikelihood, x: Floats) -> Covariance:
    """A parameter at a bound is treated as fixed there, and has no standard error."""
    kind, weights = problem.se_type, problem.sample.weights
    if kind == "crossprod":
        information = _score_products(problem, likelihood, weights)
    else:
        information = observed_information(problem, likelihood)
    information += np.diag(likelihood.prior_information)
    lower, upper = likelihood.free.bounds
    inside = np.flatnonzero((lower < x) & (x < upper))
    square = np.ix_(inside, inside)
    inverse, flat = invert_information(information[square])
    blind = flat[:0]
    if kind in ("sandwich", "design"):
        meat = (
            _sampling_variance(problem, likelihood)
            if kind == "design"
            else _score_products(problem, likelihood, weights)
        )
        # A prior counts as data here too, or its parameter would look better known than it is.
        meat += np.diag(np.maximum(likelihood.prior_information, 0) * problem.prior_weight)
        model_based, inverse = np.diag(inverse), inverse @ meat[square] @ inverse
        # If the few persons behind a parameter all agree, their spread is 0 but its error is not.
        ratios = np.diag(inverse) / model_based
        blind = np.flatnonzero(ratios < _NO_SPREAD * np.nanmax(ratios, initial=0))
        inverse[blind] = inverse[:, blind] = np.nan
    matrix = np.full(information.shape, np.nan)
    matrix[square] = (inverse + inverse.T) / 2
    return Covariance(matrix, inside[flat], inside[blind])
