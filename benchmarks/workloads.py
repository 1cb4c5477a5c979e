"""The inputs of the speed table. Only numpy is needed, because the peers import this too."""

import numpy as np


def item_responses(persons, items, missing=0.0, categories=2, guessing=0.0, seed=0):
    """A graded model with a = exp(N(0, 0.3)), and standard normal locations and abilities."""
    random = np.random.default_rng([seed, persons, items])
    slopes, difficulties = np.exp(random.normal(0, 0.3, items)), random.normal(size=items)
    logits = slopes * (random.normal(size=(persons, 1)) - difficulties)
    cuts = np.arange(categories - 1) - (categories - 2) / 2
    data = (random.logistic(size=logits.shape)[..., None] < logits[..., None] - cuts).sum(axis=2)
    data = np.where(random.random(data.shape) < missing, np.nan, data)
    return np.where(random.random(data.shape) < guessing, 1, data)


def norm_sample(cases, seed=0):
    """Raw scores, groups and ages, on the pattern of a vocabulary test for ages 2.5 to 17."""
    random = np.random.default_rng([seed, cases])
    age = np.round(random.uniform(2.5, 17, cases), 3)
    theta = 3.2 * np.log(age / 7) + 0.8 * random.normal(size=cases)
    solved = random.logistic(size=(cases, 228)) < theta[:, None] - np.linspace(-6, 5, 228)
    bracket = ((age - 2.5) / 14.501 * 15).astype(int)
    means = np.bincount(bracket, age) / np.bincount(bracket)
    return solved.sum(axis=1).astype(float), means[bracket], age


def factor_responses(persons, factors, per_factor, categories=2, general=False, seed=0):
    """Graded items on one factor each, correlated 0.5; or with a `general` one, uncorrelated.

    Returns the responses, the (items, factors) slopes, which are exp(N(0.3, 0.3)), and theta.
    """
    random, items = np.random.default_rng([seed, persons, factors]), factors * per_factor
    slopes = np.kron(np.eye(factors), np.ones((per_factor, 1))) * random.lognormal(
        0.3, 0.3, (items, 1)
    )
    theta = random.normal(size=(persons, 1 + factors))
    if general:
        slopes = np.column_stack([random.lognormal(0.3, 0.3, items), 0.7 * slopes])
    else:
        theta = (theta[:, :1] + theta[:, 1:]) / np.sqrt(2)
    cuts = random.normal(size=(items, 1)) + np.arange(categories - 1) - (categories - 2) / 2
    noise = random.logistic(size=(persons, items, 1))
    return (noise < (theta @ slopes.T)[..., None] - cuts).sum(axis=2).astype(float), slopes, theta


def factor_syntax(factors, per_factor):
    lines = [f"F{n + 1} = {n * per_factor + 1}-{(n + 1) * per_factor}" for n in range(factors)]
    pairs = [f"F{first + 1}*F{second + 1}" for second in range(factors) for first in range(second)]
    return "\n".join([*lines, "COV = " + ", ".join(pairs)])
