"""Time the calls that have no row in the main table beside mirt's. Prints a Markdown table.

Each is to be 10 times as fast as mirt, on a small and on a large input.
"""

import argparse
import sys
import warnings

import numpy as np
import pandas as pd

import pyirt
import r_bridge

from run import duration, in_r, ratio
from timing import median_seconds
from workloads import item_responses

TARGET = 10
SIZES = {"1,000 × 12": (1000, 12), "10,000 × 30": (10_000, 30)}


def calls(data, people, fit):
    """By the names that `in_r.R` gives mirt's calls."""
    old = pyirt.from_coef(fit.coef()[:8], "2PL")
    theta, contrast = np.linspace(-4, 4, 201), np.eye(fit.npar)[0] - np.eye(fit.npar)[2]
    slopes, intercepts = fit.coef().to_numpy().T[:2]
    return {
        "latent regression": lambda: pyirt.mirt(data, covdata=people, formula="~ x1 + x2"),
        "empirical histogram": lambda: pyirt.mirt(data, dentype="empiricalhist"),
        "fixed-item calibration": lambda: pyirt.fixed_calib(data, old),
        "sandwich errors": lambda: pyirt.mirt(data, se_type="sandwich"),
        "intervals of difficulties": lambda: fit.confint(irt_pars=True),
        "Wald test": lambda: fit.wald(contrast),
        "EAPsum scores": lambda: fit.fscores("EAPsum"),
        "5 plausible values": lambda: fit.fscores(plausible_draws=5),
        "simdata": lambda: pyirt.simdata(slopes, intercepts, len(data)),
        "test information": lambda: fit.testinfo(theta),
        "infit and outfit": lambda: fit.itemfit("infit"),
        "person fit": fit.personfit,
        "Q3": lambda: fit.residuals("Q3"),
        "LD": lambda: fit.residuals("LD"),
        "itemstats": lambda: pyirt.itemstats(data),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="rows that contain one of these")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", r_bridge.RWarning)

    cells = {}
    for shape in SIZES.values():
        codes, random = (
            item_responses(*shape, seed=options.seed),
            np.random.default_rng(options.seed),
        )
        covariates = codes.mean(axis=1, keepdims=True) + random.normal(size=(len(codes), 2))
        data, people = pd.DataFrame(codes), pd.DataFrame(covariates, columns=["x1", "x2"])
        in_r("mirt", "prepare_calls", codes=codes, covariates=covariates)
        for name, call in calls(data, people, pyirt.mirt(data, se=True)).items():
            if any(part in name for part in options.only):
                ours, r = (
                    median_seconds(call, budget=1),
                    in_r("mirt", "time_call", name=name).item(),
                )
                cells.setdefault(name, []).extend(
                    [duration(ours), duration(r), ratio(r, ours, TARGET)]
                )
    print("| Call | " + " | ".join(f"{size} | R | Ratio (target)" for size in SIZES) + " |")
    print("|---|" + "--:|" * 3 * len(SIZES))
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |")
    return int("MISSED" in str(cells))


if __name__ == "__main__":
    sys.exit(main())
