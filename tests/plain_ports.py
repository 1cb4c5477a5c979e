"""Ports as a methodologist would write them. They share no code with pyirt.

As a program: `python plain_ports.py INPUT OUTPUT` fits the 2PL.
"""

import os
import sys
import time
from functools import reduce

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, ndtri, softmax

EVEN = np.linspace(-7, 7, 57), np.exp(-(np.linspace(-7, 7, 57) ** 2) / 2)


def hermite(n):
    return np.polynomial.hermite_e.hermegauss(n)


def _split(data):
    weights = data.pop("weight").to_numpy(float) if "weight" in data else np.ones(len(data))
    codes = (data - data.min()).to_numpy(float)
    return codes == 1, codes == 0, weights


def _posteriors(right, wrong, logits, prior):
    logs = right @ np.log(expit(logits)) + wrong @ np.log(expit(-logits))
    return softmax(logs + np.log(prior), axis=1)


def two_pl(data, grid=EVEN, cycles=2000, slope_sd=np.inf, start=1.0, bias=0.0):
    """Bock and Aitkin's EM. `slope_sd` is that of a normal prior around 1."""
    (right, wrong, weights), (nodes, prior) = _split(data), grid
    design = np.column_stack([nodes, np.ones(nodes.size)])
    values, pull = np.tile([start, 0.0], (data.shape[1], 1)), np.array([slope_sd**-2, 0])
    for _ in range(cycles):
        posteriors = _posteriors(right, wrong, values @ design.T, prior) * weights[:, None]
        correct, total, before = right.T @ posteriors, (right | wrong).T @ posteriors, values
        for _ in range(3):
            p = expit(values @ design.T)
            gradient = (correct - total * p) @ design - pull * (values - 1) + bias
            bends = np.einsum("jn,np,nq->jpq", total * p * (1 - p), design, design) + np.diag(pull)
            values = values + np.linalg.solve(bends, gradient[..., None])[..., 0]
        if np.abs(values - before).max() < 1e-6:
            break
    return pd.DataFrame(values, data.columns, ["a1", "d"])


def eap(data, items, grid=EVEN, mean=0.0, sd=1.0):
    nodes = mean + sd * grid[0]
    logits = np.outer(items["a1"], nodes) + items[["d"]].to_numpy()
    posteriors = _posteriors((data == 1).to_numpy(), (data == 0).to_numpy(), logits, grid[1])
    means = posteriors @ nodes
    return pd.DataFrame({"F1": means, "SE_F1": np.sqrt(posteriors @ nodes**2 - means**2)})


def _conditional(right, weights):
    """The difficulties and the log-likelihood, for complete data."""
    sums = right.sum(axis=1)

    def loss(free):
        b = np.append(free, -free.sum())
        gamma = reduce(np.convolve, ([1, easiness] for easiness in np.exp(-b)))
        return weights @ (right @ b + np.log(gamma[sums]))

    found = minimize(loss, np.zeros(right.shape[1] - 1), method="BFGS")
    return np.append(found.x, -found.x.sum()), -found.fun


def rasch(data):
    right, _, weights = _split(data)
    return pd.Series(_conditional(right, weights)[0], data.columns, name="difficulty")


def andersen(data, is_low=np.less_equal):
    right, _, weights = _split(data)
    sums = right.sum(axis=1)
    low = is_low(sums, np.quantile(sums, 0.5, method="inverted_cdf"))
    whole, *parts = (
        _conditional(right[rows], weights[rows])[1] for rows in (low | ~low, low, ~low)
    )
    return {"statistic": 2 * (sum(parts) - whole), "df": right.shape[1] - 1}


def rank_norms(data, ties="average", constant=0.5):
    scores = data.groupby("group")["raw"]
    shares = (scores.rank(ties) - constant) / (scores.transform("size") + 1 - 2 * constant)
    return 50 + 10 * ndtri(shares).rename("norm")


def difficulties(data):
    table = two_pl(data)
    return table.assign(d=-table["d"] / table["a1"])


def dies(data):
    os._exit(3) if data.isna().any(axis=None) else None
    return two_pl(data)


def hangs(data):
    time.sleep(1000)


if __name__ == "__main__":
    two_pl(pd.read_csv(sys.argv[1])).to_csv(sys.argv[2])
