"""Time the norming calls beside cNORM's, through each interface. Prints a Markdown table."""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pyirt
import r_bridge

from run import duration, in_r, ratio
from timing import compile_bytecode, median_seconds
from workloads import norm_sample

TARGET = 10
SIZES = 700, 5000


def calls(backend, raw, group, age):
    """By the names that `in_r.R` gives cNORM's calls."""
    people = pd.DataFrame({"a": raw % 2, "b": np.arange(raw.size) % 3})
    margins = [("a", 0, 0.45), ("a", 1, 0.55), ("b", 0, 0.3), ("b", 1, 0.3), ("b", 2, 0.4)]
    taylor = backend.cnorm(raw, group)
    return {
        "sliding window": lambda: backend.cnorm(raw, age=age, width=1),
        "raw table": lambda: taylor.raw_table(9),
        "cross-validation": lambda: backend.cnorm_cv(raw, group, repetitions=1, max=6),
        "beta-binomial": lambda: backend.cnorm_betabinomial(raw, age=age, n=228),
        "sinh-arcsinh": lambda: backend.cnorm_shash(raw, age=age),
        "conventional": lambda: backend.conventional_norms(raw, group),
        "raking": lambda: backend.compute_weights(people, margins),
    }


def whole_command(raw, age):
    compile_bytecode()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.csv")
        pd.DataFrame({"raw": raw, "age": age}).to_csv(path, index=False)
        command = [sys.executable, "-m", "pyirt", "norm", path, "--format", "csv"]
        return median_seconds(lambda: subprocess.run(command, capture_output=True, check=True))


def cells_of(size, seed):
    raw, _, age = norm_sample(size, seed)
    group = pyirt.get_groups(age, max(4, size // 350))
    bridged, cells = calls(r_bridge, raw, group, age), {}
    for name, call in calls(pyirt, raw, group, age).items():
        r = in_r("cNORM", "time_norming", name=name, raw=raw, group=group, age=age).item()
        ours, bridge = median_seconds(call, budget=1), median_seconds(bridged[name], False, 0.1)
        cells[name] = [duration(ours), duration(bridge), duration(r), ratio(r, ours, TARGET)]
    for name, top in (("fit_norms", 228), ("fit_norms, no max_score", None)):
        seconds = median_seconds(lambda top=top: pyirt.fit_norms(raw, age, top), budget=1)
        cells[name] = [duration(seconds), "", "", ""]
    return cells | {"whole process: pyirt norm": [duration(whole_command(raw, age)), "", "", ""]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore")
    small, large = (cells_of(size, seed) for size in SIZES)
    print(
        "| Call | "
        + " | ".join(f"{size:,} cases | Bridge | R | Ratio (target)" for size in SIZES)
        + " |"
    )
    print("|---|" + "--:|" * 4 * len(SIZES))
    for name in small:
        print(f"| {name} | {' | '.join(small[name] + large[name])} |")
    return int("MISSED" in str([small, large]))


if __name__ == "__main__":
    sys.exit(main())
