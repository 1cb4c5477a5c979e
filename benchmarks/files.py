"""Time the readers, saved models, whole commands and the bridge. Prints a Markdown table."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import pyreadstat

import pyirt
import r_bridge

from run import duration, in_r
from timing import compile_bytecode, median_seconds
from workloads import item_responses

SIZES = {"1,000 × 12": (1000, 12), "20,000 × 40": (20_000, 40)}
seconds = partial(median_seconds, budget=0.5)


def reading(data, folder):
    writers = {
        "csv": partial(data.to_csv, index=False),
        "xlsx": partial(data.to_excel, index=False),
        "parquet": data.to_parquet,
        "sav": partial(pyreadstat.write_sav, data),
        "dta": partial(data.to_stata, write_index=False),
        "rds": lambda path: in_r("mirt", "write_rds", codes=data.to_numpy(float), path=path),
    }
    for suffix, write in writers.items():
        write(path := str(folder / f"answers.{suffix}"))
        r = in_r("mirt", "time_reading", path=path).item() if suffix in ("csv", "rds") else None
        yield f"read and check .{suffix}", seconds(partial(pyirt.read_responses, path)), r


def other_work(data, folder):
    fit, model = pyirt.mirt(data), folder / "model.json"
    yield "save a model", seconds(partial(fit.save, model)), None
    yield "load it", seconds(partial(pyirt.load, model)), None
    for words in (
        ["--help"],
        ["fit", "answers.csv"],
        ["fit", "answers.csv", "--report", "fit.html"],
        ["score", "model.json", "answers.csv", "--output", "scores.csv"],
        ["invariance", "answers.csv"],
    ):
        command = [sys.executable, "-m", "pyirt", *words]
        run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        yield f"`pyirt {' '.join(words)}`", seconds(run), None
    r = in_r("mirt", "time_mirt", codes=data.to_numpy(float), itemtype="2PL", task="fit")
    yield "a 2PL fit by the bridge", seconds(partial(r_bridge.mirt, data)), r["seconds"].item()


def main():
    compile_bytecode()
    cells = {}
    for shape in SIZES.values():
        data = pd.DataFrame(item_responses(*shape, seed=0), dtype=int).add_prefix("q")
        with tempfile.TemporaryDirectory() as folder:
            for work in (reading, other_work):
                for name, ours, r in work(data, Path(folder)):
                    cells.setdefault(name, []).extend([duration(ours), duration(r) if r else ""])
    print("| Work | " + " | ".join(f"{size} | R" for size in SIZES) + " |")
    print("|---|" + "--:|" * 2 * len(SIZES))
    for name, row in cells.items():
        print(f"| {name} | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
