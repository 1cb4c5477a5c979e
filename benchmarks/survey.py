"""Time two-level models and scalings beside R, and the whole study. Prints a Markdown table."""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import pyirt
import r_bridge
from validation.published.scaling import ITEMS, Design, simulated

from run import duration, in_r, ratio
from timing import median_seconds

TARGET = 10
FORMULA = "pv1 ~ x + sex + x_mean + (1 + x | school)"


def two_level_rows():
    for pupils in (600, 4500, 100_000):
        data = simulated(Design(1, 2, pupils, missing=0), 3)
        index = data[ITEMS].sum(axis=1)
        data = data.assign(x=pyirt.center_within(index, data["school"]))
        data["x_mean"] = index - data["x"]
        data["upper"] = pyirt.cluster_means(data["weight"], data["school"])
        columns = {name: column.to_numpy() for name, column in data.items()}
        ways = {"lme4": {"weights": "weight"}, "WeMix": {"survey_weights": ("weight", "upper")}}
        for package, options in list(ways.items())[: 1 + (pupils < 10_000)]:
            ours, bridge = (
                median_seconds(partial(backend.mixed_model, FORMULA, data, **options), budget=1)
                for backend in (pyirt, r_bridge)
            )
            r = in_r(
                package, "time_mixed", formula=FORMULA, columns=columns, survey=package == "WeMix"
            ).item()
            yield f"{package}'s model, {pupils:,} pupils", ours, bridge, r


def scaling_row():
    data = simulated(Design(4, 4, 8000), 3)
    arguments = data[ITEMS], data["country"], data["weight"]
    ours = median_seconds(partial(pyirt.compare_scalings, *arguments), budget=1)
    bridge = median_seconds(partial(r_bridge.compare_scalings, *arguments), False, 0.1)
    return "four scalings, 8,000 pupils, 4 groups", ours, bridge, None


def whole_study():
    with tempfile.TemporaryDirectory() as folder:
        simulated(Design(), 3).to_csv(file := Path(folder, "pupils.csv"), index=False)
        options = "--items books:occupation --group country --school school --outcome pv1:pv5"
        options += " --covariates sex --weights weight --report"
        command = [sys.executable, "-m", "pyirt", "scalings", file, *options.split()]
        start = time.perf_counter()
        subprocess.run([*command, Path(folder, "report.html")], capture_output=True, check=True)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6


def main():
    warnings.simplefilter("ignore")
    seconds, gigabytes = whole_study()
    print(f"The whole study, from file to report: {seconds:.1f} s and {gigabytes:.2f} GB\n")
    lines = ["| Call | pyirt | Bridge | R | Ratio (target) |", "|---|--:|--:|--:|--:|"]
    for name, ours, bridge, r in (*two_level_rows(), scaling_row()):
        cells = (
            duration(ours),
            duration(bridge),
            duration(r) if r else "",
            ratio(r or bridge, ours, TARGET),
        )
        lines.append(f"| {name} | {' | '.join(cells)} |")
    print(*lines, sep="\n")
    return int("MISSED" in str(lines) or seconds > 60 or gigabytes > 2)


if __name__ == "__main__":
    sys.exit(main())
