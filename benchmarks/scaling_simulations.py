"""Coverage, the choice by BIC, and the tests' error rates in the scaling study's simulation.

usage: python benchmarks/scaling_simulations.py coverage|bic|rejections [--repetitions N]
"""

import argparse
import itertools
import warnings
from functools import partial

import pandas as pd
from scipy.special import stdtrit

import pyirt
from pyirt.numerics.jobs import run_jobs
from validation.published.scaling import ITEMS, VALUES, Design, analysed, simulated

SMALL = Design(scaling=1, countries=2, pupils=4000, school_size=20, missing=0.2, alike=True)
TERMS = ["index", "sex", "index_mean"]


def covers(truth, seed):
    # The simulated plausible values are drawn around the true regression, not an estimated one.
    # Rubin's rules over them would be too wide, so all five imputations have one outcome.
    found = analysed(simulated(SMALL, seed), seed, values=VALUES[:1])
    table = found.coefficients.xs(1, level="scaling")
    table = table[table.index.isin(TERMS, "term")].droplevel("group")
    gaps = table["estimate"] - truth[table.index].to_numpy()
    margins = table["se"] * stdtrit(table["df"], 0.975)
    return table[["fmi"]].assign(coverage=100 * (gaps.abs() < margins), bias=gaps / table["se"])


def coverage(repetitions, executor):
    """Of the coefficients that 2,000,000 pupils with complete answers give."""
    everyone = simulated(SMALL._replace(pupils=2_000_000, missing=0), 10**6)
    found = analysed(everyone, values=VALUES[:1], m=1).coefficients.xs(1, level="scaling")
    truth = found["estimate"].groupby("term").mean()
    return (
        pd.concat(run_jobs(partial(covers, truth), range(repetitions), executor))
        .groupby("term")
        .mean()
    )


def choices(job):
    true, spread, seed = job
    sample = simulated(Design(true, 8, 36_000, spread=spread), seed)
    arguments = sample[ITEMS], sample["country"], sample["weight"]
    return {
        total: pyirt.compare_scalings(*arguments, total=total).best == true
        for total in (500, "effective")
    }


def bic(repetitions, executor):
    """The share of samples in which it picks the true scaling, by the weights' total."""
    jobs = list(itertools.product((1, 2, 3, 4), (0.5, 0.25), range(repetitions)))
    index = pd.MultiIndex.from_tuples(jobs, names=["true", "spread", "seed"])
    return (
        100
        * pd.DataFrame(run_jobs(choices, jobs, executor), index).groupby(["true", "spread"]).mean()
    )


def rejected(job):
    true, seed = job
    found = analysed(
        simulated(SMALL._replace(scaling=true, missing=0), seed), values=VALUES[:1], m=1
    )
    resampled = found.bootstrap(59, seed)
    tests = {
        "published, fixed effects": found.fixed_tests()["p"],
        "published, G": found.cov_tests()["p"].dropna(),
        "bootstrap, index": resampled.xs("index", level="term")["p"],
        "bootstrap, fixed effects": resampled.xs("index", level="term")["p_joint"],
        "bootstrap, G": resampled.xs("G index", level="term")["p_joint"],
    }
    return {name: 100 * (p <= 0.05).mean() for name, p in tests.items()}


def rejections(repetitions, executor):
    """The share of p ≤ 0.05, where all scalings are right (1) and where only one is (4)."""
    jobs = [(1, seed) for seed in range(repetitions)] + [
        (4, seed) for seed in range(repetitions // 4)
    ]
    return (
        pd.DataFrame(run_jobs(rejected, jobs, executor), [true for true, _ in jobs])
        .groupby(level=0)
        .mean()
        .T
    )


def main():
    studies = {"coverage": (coverage, 400), "bic": (bic, 10), "rejections": (rejections, 80)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--repetitions", type=int)
    arguments = parser.parse_args()
    study, usual = studies[arguments.study]
    warnings.simplefilter("ignore")
    with pyirt.workers() as executor:
        print(study(arguments.repetitions or usual, executor).round(2))


if __name__ == "__main__":
    main()
