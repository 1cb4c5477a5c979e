"""Slow, obvious versions of the estimators' formulas. They share no code with pyirt."""

import itertools

import numpy as np
from scipy.special import log_expit, logsumexp


def log_posterior(data, slopes, intercepts, mean=0.0, variance=1.0, n_nodes=1201, reach=12):
    """The nodes, and log(prior × likelihood) for each person and node."""
    data = np.asarray(data, float)
    z = np.linspace(-reach, reach, n_nodes)
    theta = mean + np.sqrt(variance) * z
    logits = np.outer(slopes, theta) + np.asarray(intercepts)[:, None]
    prior = -(z**2) / 2 - logsumexp(-(z**2) / 2)
    return theta, (data == 1) @ log_expit(logits) + (data == 0) @ log_expit(-logits) + prior


def person_logliks(data, *model, **grid):
    return logsumexp(log_posterior(data, *model, **grid)[1], axis=1)


def eap(data, *model, **grid):
    theta, logs = log_posterior(data, *model, **grid)
    posterior = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    means = posterior @ theta
    return np.column_stack([means, np.sqrt((posterior * (theta - means[:, None]) ** 2).sum(1))])


def model_of(values):
    """Slopes, intercepts, mean and variance, from the value column of a parameter table."""
    values = np.asarray(values)
    return values[:-2:2], values[1:-2:2], values[-2], values[-1]


def jacobian(function, x, step=1e-5):
    shifts = step * np.eye(len(x))
    return np.array([(function(x + shift) - function(x - shift)) / (2 * step) for shift in shifts])


def hessian(function, x):
    """By Richardson extrapolation, which allows steps long enough to keep rounding small."""
    fine, coarse = (jacobian(lambda at, h=h: jacobian(function, at, h), x, h) for h in (2e-3, 4e-3))
    return (4 * fine - coarse) / 3


def log_gammas(difficulties):
    """Logs of the elementary symmetric functions, by summation in the log domain."""
    logs = np.array([0.0])
    for difficulty in difficulties:
        logs = np.logaddexp(np.append(logs, -np.inf), np.append(-np.inf, logs - difficulty))
    return logs


def conditional_loglik(data, difficulties, weights=None):
    data, total = np.asarray(data, float), 0.0
    weights = np.ones(len(data)) if weights is None else np.asarray(weights)
    booklets, booklet_of = np.unique(~np.isnan(data), axis=0, return_inverse=True)
    for number, given in enumerate(booklets):
        rows = booklet_of.ravel() == number
        answers = data[rows][:, given]
        gammas = log_gammas(difficulties[given])[answers.sum(axis=1).astype(int)]
        total += weights[rows] @ (-answers @ difficulties[given] - gammas)
    return total


def best_subsets(predictors, response, size, n_best):
    def rss(subset):
        columns = predictors[:, subset]
        return np.sum((response - columns @ np.linalg.lstsq(columns, response, None)[0]) ** 2)

    subsets = map(list, itertools.combinations(range(predictors.shape[1]), size))
    return sorted(subsets, key=rss)[:n_best]


def polytomous_conditional_logliks(data, eta):
    """For each person. `eta` is (items, categories), with inf for a category that cannot occur."""
    logliks = []
    for row in np.asarray(data, float):
        items = np.flatnonzero(~np.isnan(row))
        logs = np.array([0.0])
        for item in items:
            shifted = [
                np.pad(logs - e, (c, eta.shape[1] - 1 - c), constant_values=-np.inf)
                for c, e in enumerate(eta[item])
            ]
            logs = np.logaddexp.reduce(shifted)
        codes = row[items].astype(int)
        logliks.append(-eta[items, codes].sum() - logs[codes.sum()])
    return np.array(logliks)
