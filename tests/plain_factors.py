"""Graded items on several factors, simulated and integrated in the slow, obvious way."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp


def related(n_factors, correlation):
    return np.full((n_factors, n_factors), correlation) + (1 - correlation) * np.eye(n_factors)


def simple_slopes(n_factors, per_factor, slope=1.5, spread=0.3):
    return np.kron(np.eye(n_factors), slope + spread * np.cos(np.arange(per_factor))[:, None])


def simple_syntax(n_factors, per_factor):
    lines = [f"F{n + 1} = {n * per_factor + 1}-{(n + 1) * per_factor}" for n in range(n_factors)]
    return "\n".join([*lines, "COV = " + "*".join(f"F{n + 1}" for n in range(n_factors))])


def simulated(slopes, covariance, n, categories=2, seed=0, means=0.0):
    random = np.random.default_rng(seed)
    theta = random.multivariate_normal(np.zeros(len(covariance)), covariance, n) + means
    cuts = (
        np.sin(np.arange(len(slopes)))[:, None] + (categories - 2) / 2 - np.arange(categories - 1)
    )
    noise = random.logistic(size=(n, len(slopes), 1))
    return pd.DataFrame((noise < (theta @ slopes.T)[..., None] + cuts).sum(axis=2)).add_prefix("q")


def parts_of(fit):
    """Slopes, intercepts, means and covariance of a 2PL or graded model in one group."""
    table = fit.coef()
    slopes, intercepts = (table.filter(regex=x).to_numpy() for x in (r"^a\d", r"^d"))
    return slopes, intercepts, fit.latent.means.to_numpy(), fit.latent.cov.to_numpy()


def log_joint(data, slopes, intercepts, theta):
    """(persons, points)"""
    codes, total = np.asarray(data, float), 0.0
    for item, (own, cuts) in enumerate(zip(slopes, intercepts, strict=True)):
        at_least = expit(theta @ own + np.r_[np.inf, cuts, -np.inf][:, None])
        logs = np.log(np.maximum(-np.diff(at_least, axis=0), 1e-300))
        total = total + (codes[:, item, None] == np.arange(len(logs))) @ logs
    return total


def integrated(data, slopes, intercepts, means, covariance, n_nodes=41, reach=7.0):
    """Each person's log-likelihood, and their posterior means and SDs."""
    z = np.array(list(itertools.product(np.linspace(-reach, reach, n_nodes), repeat=len(means))))
    z = z[(z**2).sum(axis=1) <= reach**2]
    theta, prior = means + z @ np.linalg.cholesky(covariance).T, -(z**2).sum(axis=1) / 2
    joint = log_joint(data, slopes, intercepts, theta) + prior - logsumexp(prior)
    logliks = logsumexp(joint, axis=1)
    shares = np.exp(joint - logliks[:, None])
    centres = shares @ theta
    return logliks, np.hstack([centres, np.sqrt(shares @ theta**2 - centres**2)])
