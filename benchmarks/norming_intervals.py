"""How often the 95% norming intervals hold the true norm. Exits with 1 if `fit_norms` misses.

usage: python benchmarks/norming_intervals.py [--repetitions 100] [--method fit_norms]
"""

import argparse
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import pyirt
from pyirt.numerics.jobs import run_jobs
from validation.published.norming.cycles import METHODS, Cell, drawn
from validation.published.norming.populations import OTHERS

BAND = 92, 97
PERSONS = 300
SEED = 6


def coverage(method: str, job: tuple[str, int, int]) -> list[float]:
    """Over persons drawn from the population: all, and those below T 35 or above 65."""
    name, n, repetition = job
    cell = Cell(name, 10 * (1 + repetition % 5), repetition % 3 - 1, n)
    population, raw, ages = drawn(cell, SEED, repetition)
    truth = population.truth()
    shares = (truth.shares * (np.abs(truth.norms - 50) < 30)).ravel()
    chosen = np.random.default_rng(repetition).choice(shares.size, PERSONS, p=shares / shares.sum())
    scores, months, true = (each.ravel()[chosen] for each in (truth.raw, truth.ages, truth.norms))
    with warnings.catch_warnings(action="ignore"):
        norms = METHODS[method](pyirt, raw, ages, population.max_score)
        table = norms.intervals(scores, months, 20, 80, ci=0.95, extrapolate=True).assign(true=true)
    table = table.dropna()
    holds = table["true"].between(table["lowerNorming"], table["upperNorming"])
    return [100 * holds.mean(), 100 * holds[(table["true"] - 50).abs() > 15].mean()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=100)
    parser.add_argument("--method", choices=METHODS, default="fit_norms")
    arguments = parser.parse_args()
    names = ["logistic", *OTHERS] if arguments.method == "fit_norms" else ["logistic"]
    jobs = [
        (name, n, r) for name in names for n in (700, 5600) for r in range(arguments.repetitions)
    ]
    with pyirt.workers() as executor:
        found = run_jobs(partial(coverage, arguments.method), jobs, executor)
    index = pd.MultiIndex.from_tuples(jobs, names=["population", "n", "repetition"])
    table = (
        pd.DataFrame(found, index, ["all", "tails"]).groupby(["population", "n"], sort=False).mean()
    )
    print(table.unstack(sort=False).round(1), table.mean().round(1).to_string(), sep="\n")
    by_population = table["all"].groupby("population").mean()
    return int(arguments.method == "fit_norms" and not by_population.between(*BAND).all())


if __name__ == "__main__":
    sys.exit(main())
