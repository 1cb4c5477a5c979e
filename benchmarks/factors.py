"""Many factors: time, bias, and mirt's MHRM on the same data. Then the calls after a fit."""

import argparse
import time
import warnings
from functools import partial

import numpy as np

import pyirt
import r_bridge

from run import duration, in_r, ratio
from timing import median_seconds
from workloads import factor_responses, factor_syntax


def recovery(factors, replications):
    """The median time, and the means and standard errors of the slopes' and correlations' bias."""
    rows = []
    for seed in range(replications):
        data, slopes, theta = factor_responses(5000, factors, 10, categories=5, seed=seed)
        start = time.perf_counter()
        fit = pyirt.mirt(data, factor_syntax(factors, 10))
        seconds, found = time.perf_counter() - start, fit.coef().to_numpy()[:, :factors]
        assert fit.converged
        correlations = (fit.latent.cov.to_numpy() - np.corrcoef(theta.T))[
            np.triu_indices(factors, 1)
        ]
        rows.append((seconds, (found[slopes > 0] / slopes[slopes > 0]).mean(), correlations.mean()))
    seconds, *means = np.transpose(rows)
    cells = [f"{each.mean():.4f} ± {each.std(ddof=1) / replications**0.5:.4f}" for each in means]
    print(
        f"| {factors} | {replications} | {duration(np.median(seconds))} | {' | '.join(cells)} |",
        flush=True,
    )


def against_mhrm():
    data, syntax = factor_responses(5000, 5, 10, categories=5)[0], factor_syntax(5, 10)
    fit, ours = pyirt.mirt(data, syntax), median_seconds(partial(pyirt.mirt, data, syntax))
    r, pars = in_r("mirt", "time_factors", codes=data, model=syntax, method="MHRM"), fit.parameters
    pars.loc[pars.free, "value"] = r["estimates"]
    lead = fit.loglik - pyirt.mirt(data, syntax, pars=pars, max_iter=0).loglik
    theirs = r["seconds"].item()
    print(
        f"\nMHRM {duration(theirs)}, pyirt {duration(ours)}: {ratio(theirs, ours, 10)}",
        f"with a log-likelihood lead of {lead:.1f}",
    )


def later_calls():
    data, syntax = factor_responses(2000, 3, 6)[0], factor_syntax(3, 6)
    fit = pyirt.mirt(data, syntax)
    calls = {
        "fit": lambda backend, _: backend.mirt(data, syntax),
        "standard errors": lambda b, _: b.mirt(
            data, syntax, pars=fit.parameters, max_iter=0, se=True
        ),
        "EAP scores": lambda _, model: model.fscores(),
        "MAP scores": lambda _, model: model.fscores("MAP"),
        "5 plausible values": lambda _, model: model.fscores(plausible_draws=5),
        "M2": lambda _, model: model.m2(),
        "LD": lambda _, model: model.residuals(),
    }
    sides = (pyirt, fit), (r_bridge, r_bridge.mirt(data, syntax, pars=fit.parameters, max_iter=0))
    print("\n| Call | pyirt | Bridge | Ratio (target) |\n|---|--:|--:|--:|")
    for name, call in calls.items():
        ours, theirs = (median_seconds(partial(call, *side), side[0] is pyirt, 1) for side in sides)
        print(
            f"| {name} | {duration(ours)} | {duration(theirs)} | {ratio(theirs, ours, 10)} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["recovery", "mhrm", "calls"])
    parts = parser.parse_args().parts
    warnings.simplefilter("ignore", r_bridge.RWarning)
    if "recovery" in parts:
        print(
            "| Factors | Samples | Time | Slope ÷ truth | Correlation − truth |\n"
            + "|--:" * 5
            + "|"
        )
        recovery(5, 20)
        recovery(10, 8)
    if "mhrm" in parts:
        against_mhrm()
    if "calls" in parts:
        later_calls()
