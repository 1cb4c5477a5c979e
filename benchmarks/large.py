"""Fits too large for R, each in a process of its own. Prints Markdown tables.

The exit status is 1 if one takes over 60 s or 2 GB, or if time grows faster than the persons.
"""

import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

import pyirt

from timing import median_seconds
from workloads import item_responses

MOST_SECONDS, MOST_GB, MOST_GROWTH = 60, 2, 11


def bank(n_items, guessing=0.0):
    random = np.random.default_rng(n_items)
    table = {
        "a1": random.lognormal(0, 0.3, n_items),
        "d": random.normal(size=n_items),
        "g": guessing,
    }
    return pyirt.from_coef(table, "3PL"), random


def learners(n_persons=1_000_000, n_items=10_000, each=50, parts=50):
    """A long table, made in parts so that making it takes less memory than fitting it."""
    model, random = bank(n_items)
    slopes, intercepts = model.coef().to_numpy().T[:2]
    items, solved = (np.empty((parts, n_persons // parts, each), t) for t in (np.int16, np.int8))
    for chosen, answers in zip(items, solved, strict=True):
        gaps = random.integers(1, n_items // each, chosen.shape).cumsum(axis=1)
        chosen[:] = (random.integers(0, n_items, (len(chosen), 1)) + gaps) % n_items
        logits = slopes[chosen] * random.normal(size=(len(chosen), 1)) + intercepts[chosen]
        answers[:] = random.logistic(size=chosen.shape) < logits
    ids = np.arange(n_persons, dtype=np.int32).repeat(each)
    table = pd.DataFrame({"id": ids, "item": items.ravel(), "resp": solved.ravel()}, copy=False)
    return lambda: pyirt.mirt(pyirt.Responses.from_long(table)).coef().a1.sort_index() / slopes


def language_models(n_persons, n_items, itemtype, priors=(), known=()):
    """The fit, then WLE scores and the 100 most informative items."""
    model, random = bank(n_items, 0.2 * (itemtype == "3PL"))
    theta = random.normal(size=n_persons)
    data = model.simulate(theta=(theta - theta.mean()) / theta.std(), seed=random).astype("int8")
    syntax = "\n".join([f"F = 1-{n_items}", *(f"PRIOR = (1-{n_items}, {p})" for p in priors)])
    for name, value in known:
        syntax += f"\nSTART = (1-{n_items}, {name}, {value})\nFIXED = (1-{n_items}, {name})"

    def work():
        fit = pyirt.mirt(data, syntax, itemtype)
        assert fit.converged
        scores = fit.fscores("WLE").F1
        fit.iteminfo(scores.quantile(np.linspace(0.05, 0.95, 10))).mean().nlargest(100)
        return fit.coef().a1 / model.coef().a1

    return work


CASES = {
    "2PL, 1,000,000 × 10,000, 50 answers each": learners,
    "3PL, 4,000 × 5,600": partial(language_models, 4000, 5600, "3PL"),
    "the same, with a prior on g": partial(
        language_models, 4000, 5600, "3PL", ["g, norm, -1.4, 0.5"]
    ),
    "the same, with g known": partial(language_models, 4000, 5600, "3PL", known=[("g", 0.2)]),
    "2PL, 15 × 40,000, with priors": partial(
        language_models, 15, 40_000, "2PL", ["a1, lnorm, 0, 0.3", "d, norm, 0, 1"]
    ),
}


def measure(name):
    warnings.simplefilter("ignore", pyirt.DataWarning)
    work = CASES[name]()
    started = time.perf_counter()
    slope_ratios = work()
    seconds = time.perf_counter() - started
    return (
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        slope_ratios.median(),
    )


def main():
    print("| Work | Time | Peak memory | Median slope ÷ truth |\n|---|--:|--:|--:|")
    missed = False
    for name in CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, gb, ratio = process.submit(measure, name).result()
        missed |= seconds > MOST_SECONDS or gb > MOST_GB
        print(f"| {name} | {seconds:.1f} s | {gb:.2f} GB | {ratio:.3f} |", flush=True)

    sizes = 10_000, 100_000, 1_000_000
    print("\n| 30 items | " + " | ".join(f"{n:,} persons" for n in sizes) + " |\n|---|--:|--:|--:|")
    for itemtype, categories in (("2PL", 2), ("graded", 5)):
        inputs = (item_responses(n, 30, categories=categories) for n in sizes)
        seconds = np.array([median_seconds(partial(pyirt.mirt, x, 1, itemtype)) for x in inputs])
        missed |= (seconds[1:] > MOST_GROWTH * seconds[:-1]).any()
        print(f"| {itemtype} | " + " | ".join(f"{1000 * s:,.0f} ms" for s in seconds) + " |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
