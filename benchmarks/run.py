"""Time pyirt beside R and the Python peers, and print the speed table as Markdown.

Needs `pyirt r install`. The peers go into a virtual environment of their own, `.venv-peers`.
The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import pyirt
import r_bridge
from r_bridge import routing

from timing import compile_bytecode, median_seconds
from workloads import factor_responses, factor_syntax, item_responses, norm_sample

HERE = Path(__file__).parent
PEERS = {"mirt": "1.2.0", "theta-irt": "0.1.1"}


class Timing(NamedTuple):
    ours: float
    r: float
    peer: tuple[float, str] | None = None
    loglik_lead: float | None = None  # over the best of the others, on one accurate grid


def in_r(package, function, **arguments):
    found = routing.package(package)
    found.call("source", file=str(HERE / "in_r.R"))
    return found.call(function, **arguments)


def peer_python():
    folder = Path(os.environ.get("PYIRT_PEERS", HERE.parent / ".venv-peers"))
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    pins = [f"{name}=={version}" for name, version in PEERS.items()]
    subprocess.run([python, "-m", "pip", "install", "-q", *pins], check=True, capture_output=True)
    return python


def in_peers(matrix, itemtype, task):
    python, results = peer_python(), {}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "data.npy"), matrix)
        for name in PEERS:
            command = [python, HERE / "peers.py", name, itemtype, task, Path(folder, "data.npy")]
            results[name] = json.loads(
                subprocess.run(command, check=True, capture_output=True).stdout
            )
    return {name: result for name, result in results.items() if result}


def loglik_lead(refit, fit, others):
    """Ours less the best of the others' estimates, all integrated on one fine grid."""

    def loglik(estimates):
        pars = fit.parameters
        pars.loc[pars.free, "value"] = np.ravel(estimates)
        return refit(pars=pars, max_iter=0, quadpts=241, theta_lim=(-9, 9)).loglik

    theirs = (loglik(result["estimates"]) for result in others if "estimates" in result)
    return loglik(fit.table.value[fit.table.free]) - max(theirs)


def marginal(itemtype, task, *shape, **design):
    """`task` is "fit", "se", "S_X2", "M2", or a scoring method."""

    def measure(options):
        matrix = item_responses(*shape, **design, seed=options.seed)
        refit = partial(pyirt.mirt, pd.DataFrame(matrix), 1, itemtype)
        fit, is_fit = refit(), task in ("fit", "se")
        tasks = {"fit": refit, "se": partial(refit, se=True), "S_X2": fit.itemfit, "M2": fit.m2}
        ours = median_seconds(tasks.get(task, partial(fit.fscores, task)))
        r = in_r("mirt", "time_mirt", codes=matrix, itemtype=itemtype, task=task)
        peers = {} if options.no_peers else in_peers(matrix, itemtype, task)
        fastest = min(((result["seconds"], name) for name, result in peers.items()), default=None)
        lead = loglik_lead(refit, fit, [r, *peers.values()]) if is_fit else None
        return Timing(ours, r["seconds"].item(), fastest, lead)

    return measure


def several_factors(kind):
    def measure(options):
        shape = (2, 15) if kind == "exploratory" else (3, 10)
        matrix = factor_responses(5000, *shape, general=kind == "bifactor", seed=options.seed)[0]
        model = {"confirmatory": factor_syntax(3, 10), "bifactor": np.arange(30) // 10 + 1}.get(
            kind, 2
        )
        refit = partial(
            pyirt.bfactor if kind == "bifactor" else pyirt.mirt, pd.DataFrame(matrix), model
        )
        fit, ours, r = (
            refit(),
            median_seconds(refit),
            in_r("mirt", "time_factors", codes=matrix, model=model),
        )
        peer = (
            None
            if options.no_peers
            else (in_peers(matrix, "factors", kind)["mirt"]["seconds"], "mirt")
        )
        pars = fit.parameters
        pars.loc[pars.free, "value"] = r["estimates"]
        logliks = [refit(pars=each, max_iter=0, tol=1e-8).loglik for each in (fit.parameters, pars)]
        return Timing(ours, r["seconds"].item(), peer, logliks[0] - logliks[1])

    return measure


def countries(options):
    """Five items of 3 to 5 categories, invariant over 37 groups whose weights each sum to 500."""
    codes = np.minimum(item_responses(166_709, 5, categories=5, seed=options.seed), [4, 4, 2, 4, 3])
    random = np.random.default_rng(options.seed)
    groups, weights = random.integers(0, 37, len(codes)), random.lognormal(0, 0.4, len(codes))
    weights *= 500 / np.bincount(groups, weights)[groups]
    options = {"invariance": ["slopes", "intercepts"], "survey_weights": weights}
    fit = partial(pyirt.multiple_group, pd.DataFrame(codes), 1, groups, "gpcm", **options)
    ours = median_seconds(fit)
    r = in_r("mirt", "time_groups", codes=codes, groups=groups, weights=weights)
    return Timing(ours, r["seconds"].item(), None, fit(compat=True).loglik - r["loglik"].item())


def dif(options):
    """Each of 40 items is freed in turn, between two groups of 1,000."""
    codes, groups = item_responses(2000, 40, seed=options.seed), np.arange(2000) % 2
    fit = pyirt.multiple_group(
        codes, 1, groups, invariance=["slopes", "intercepts", "free_means", "free_var"]
    )
    ours = median_seconds(partial(pyirt.dif, fit, scheme="drop"))
    return Timing(ours, in_r("mirt", "time_dif", codes=codes, groups=groups).item())


def conditional(model, *shape, **design):
    def measure(options):
        matrix = item_responses(*shape, **design, seed=options.seed)
        data, fit = pd.DataFrame(matrix), getattr(pyirt, model)
        ours = median_seconds(lambda: fit(data).vcov)
        r = in_r("psychotools", "time_conditional", model=model, codes=matrix)
        return Timing(ours, r["seconds"].item(), None, fit(data).loglik - r["loglik"].item())

    return measure


def norming(sample):
    def measure(options):
        raw, group, age = sample(options)
        ours = median_seconds(
            lambda: pyirt.cnorm(raw, group).predict_norm(raw, age, extrapolate=True)
        )
        return Timing(ours, in_r("cNORM", "time_cnorm", raw=raw, group=group, age=age).item())

    return measure


def ppvt(options):
    return r_bridge.dataset("cNORM", "ppvt")[["raw", "group", "age"]].to_numpy().T


def whole_process(interface):
    def measure(options):
        compile_bytecode()
        variables = routing.package("mirt").environment.variables()
        with tempfile.TemporaryDirectory() as folder:
            data = pd.DataFrame(item_responses(500, 10, seed=options.seed), dtype=int)
            data.add_prefix("q").to_csv(Path(folder, "x.csv"), index=False)
            script = "import pyirt; print(pyirt.mirt(pyirt.read_responses('x.csv')).coef())"
            ours = ["-c", script] if interface == "script" else ["-m", "pyirt", "fit", "x.csv"]
            theirs = "library(mirt); coef(mirt(read.csv('x.csv'), 1), simplify = TRUE)"

            def seconds(*command, env=None):
                settings = {"cwd": folder, "env": env, "check": True, "capture_output": True}
                return median_seconds(lambda: subprocess.run(command, **settings))

            return Timing(
                seconds(sys.executable, *ours), seconds("Rscript", "-e", theirs, env=variables)
            )

    return measure


# The work, how to measure it, and the target ratios against R and against the faster peer.
ROWS = [
    ("2PL, 500 × 10", marginal("2PL", "fit", 500, 10), 25, 2),
    ("2PL, 9,295 × 37", marginal("2PL", "fit", 9295, 37), 60, 10),
    ("2PL, 9,295 × 37, standard errors", marginal("2PL", "se", 9295, 37), 100, 10),
    ("2PL, 100,000 × 60", marginal("2PL", "fit", 100_000, 60), 150, 15),
    ("2PL, 50,000 × 300, 90% missing", marginal("2PL", "fit", 50_000, 300, 0.9), 150, 10),
    ("3PL, 10,000 × 40", marginal("3PL", "fit", 10_000, 40, guessing=0.2), 100, 2),
    (
        "graded, 10,000 × 25, 5 categories",
        marginal("graded", "fit", 10_000, 25, categories=5),
        50,
        30,
    ),
    ("weighted gpcm, 166,709 × 5, 37 groups", countries, 50, None),
    ("EAP scores, 9,295 × 37", marginal("2PL", "EAP", 9295, 37), 200, 2),
    ("MAP scores, 9,295 × 37", marginal("2PL", "MAP", 9295, 37), 1000, 5),
    ("WLE scores, 9,295 × 37", marginal("2PL", "WLE", 9295, 37), 5000, 10),
    ("S_X2, 9,295 × 37", marginal("2PL", "S_X2", 9295, 37), 20, 2),
    ("M2, 9,295 × 37", marginal("2PL", "M2", 9295, 37), 20, 2),
    ("3 correlated factors, 5,000 × 30", several_factors("confirmatory"), 30, 5),
    ("bifactor, 3 specific factors, 5,000 × 30", several_factors("bifactor"), 30, 5),
    ("2 exploratory factors, 5,000 × 30", several_factors("exploratory"), 30, 5),
    ("DIF, 2,000 × 40", dif, 100, None),
    ("conditional Rasch, 9,295 × 37", conditional("raschmodel", 9295, 37), 30, None),
    ("conditional PCM, 10,000 × 25", conditional("pcmodel", 10_000, 25, categories=5), 200, None),
    ("cnorm and scoring, ppvt, 4,542 cases", norming(ppvt), 30, None),
    (
        "cnorm and scoring, simulated, 4,542 cases",
        norming(lambda o: norm_sample(4542, o.seed)),
        30,
        None,
    ),
    ("whole process: Python script", whole_process("script"), 2, None),
    ("whole process: pyirt fit", whole_process("command"), 2, None),
]


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def ratio(theirs, ours, target):
    shown = f"{theirs / ours:.1f}" if theirs < 20 * ours else f"{theirs / ours:,.0f}"
    return f"{shown}× ({target}×{'' if theirs >= target * ours else ', MISSED'})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="rows whose name contains one of these"
    )
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other inputs")
    options = parser.parse_args()
    warnings.simplefilter("ignore", r_bridge.RWarning)

    print(
        "| Work | pyirt | R | Ratio (target) | Faster peer | Ratio (target) | Log-likelihood lead |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    missed = False
    for name, measure, r_target, peer_target in ROWS:
        if not any(part in name for part in options.only):
            continue
        try:
            ours, r, peer, lead = measure(options)
        except r_bridge.RUnavailableError as error:
            print(f"| {name} | not measured: {error} |")
            continue
        cells = [name, duration(ours), duration(r), ratio(r, ours, r_target)]
        cells += (
            [f"{duration(peer[0])}, {peer[1]}", ratio(peer[0], ours, peer_target)]
            if peer
            else ["", ""]
        )
        line = f"| {' | '.join(cells)} | {'' if lead is None else f'{lead:.1e}'} |"
        missed |= "MISSED" in line
        print(line, flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
