"""Run the cycles, and set their means beside the published ones."""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
import pandas as pd

import pyirt
from pyirt.errors import ModelError, check_count, check_option
from pyirt.numerics.jobs import Journal, run_jobs
from validation.published.norming.cycles import MEASURES, METHODS, Cell, cycle
from validation.published.norming.populations import CURVES, OTHERS

SIZES = 700, 1400, 2800, 5600, 11200, 22400
PAPERS_METHODS = "SPCN", "CN1", "CN3", "CN6", "CN12"
MOST_REPETITIONS = 10_000
_ITEMS, _DIFFICULTIES = (10, 20, 30, 40, 50), {-1: "easy", 0: "medium", 1: "difficult"}
_CYCLES_IN_A_JOB = 20

# As printed in the paper, with percentages as such.
_BY_METHOD = {
    "Mean RMSE": (0.862, 2.293, 1.445, 1.305, 1.665),
    "Fall in RMSE over N": (0.613, 3.392, 2.021, 1.198, 0.572),
}
_BY_SIZE = {
    "PEV_Norm %, SPCN": (1.36, 0.93, 0.62, 0.52, 0.42, 0.35),
    "PEV_Norm %, best CN": (5.93, 3.82, 2.46, 1.45, 0.94, 0.59),
    "REL_Norm, SPCN": (0.981, 0.987, 0.992, 0.993, 0.994, 0.995),
    "REL_Norm, best CN": (0.921, 0.949, 0.967, 0.981, 0.988, 0.992),
}
PUBLISHED = {
    **{
        (name, m): v
        for name, row in _BY_METHOD.items()
        for m, v in zip(PAPERS_METHODS, row, strict=True)
    },
    **{
        (name, f"N = {n}"): v
        for name, row in _BY_SIZE.items()
        for n, v in zip(SIZES, row, strict=True)
    },
    ("RMSE at N = 700", "SPCN"): 1.25,
    ("Missings %", "SPCN"): 0.258,
    ("At most 6 terms %", "SPCN"): 70.0,
    ("Skew", "easy"): -0.506,
    ("Skew", "medium"): 0.145,
    ("Skew", "difficult"): 0.859,
}


def _cells(design: str, sizes: Sequence[int]) -> list[Cell]:
    if design == "others":
        return [Cell(name, 0, 0, n) for name in OTHERS for n in sizes]
    return [Cell(design, *rest) for rest in itertools.product(_ITEMS, _DIFFICULTIES, sizes)]


def _cycles(seed: int, methods: Sequence[str], job: tuple[Cell, range]) -> list[list[list[float]]]:
    return [cycle(job[0], seed, repetition, methods) for repetition in job[1]]


def run_cycles(
    repetitions: int = 1000,
    methods: Sequence[str] = PAPERS_METHODS,
    design: str = "logistic",
    sizes: Sequence[int] = SIZES,
    seed: int = 0,
    executor: Executor | None = None,
    journal: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """A row for each cycle and method. `journal` names a file from which a stopped run resumes."""
    check_count("repetitions", repetitions, 1, MOST_REPETITIONS)
    check_count("seed", seed, 0, 2**63)
    check_option("design", design, (*CURVES, "others"))
    methods, sizes = list(dict.fromkeys(methods)), sorted(set(sizes))
    if not (methods and sizes):
        raise ModelError("The study needs at least one method and one sample size.")
    for method in methods:
        check_option("methods", method, METHODS)
    for size in sizes:
        check_count("sizes", size, 300, 100_000)
    jobs = [
        (cell, range(start, min(start + _CYCLES_IN_A_JOB, repetitions)))
        for start in range(0, repetitions, _CYCLES_IN_A_JOB)
        for cell in _cells(design, sizes)
    ]
    settings = {
        "study": "norming",
        "by": pyirt.BACKEND,
        "repetitions": repetitions,
        "methods": methods,
    }
    settings |= {"design": design, "sizes": sizes, "seed": seed}
    results = run_jobs(
        partial(_cycles, seed, methods),
        jobs,
        executor,
        Journal(journal, settings) if journal else None,
    )
    labels = [(*cell, r, method) for cell, part in jobs for r in part for method in methods]
    table = pd.DataFrame(labels, columns=[*Cell._fields, "repetition", "method"])
    table[list(MEASURES)] = np.concatenate(results).reshape(-1, len(MEASURES))
    return table


def beside_published(cycles: pd.DataFrame) -> pd.DataFrame:
    """Each published figure that these cycles give too."""
    by_size = cycles.groupby(["method", "n"])[list(MEASURES)].mean()
    ours: dict[tuple[str, str], float] = {}
    for method in cycles["method"].unique():
        means = by_size.loc[method]
        ours["RMSE at N = 700", method] = means["RMSE"].get(700, np.nan)
        if tuple(means.index) == SIZES:
            ours["Mean RMSE", method] = means["RMSE"].mean()
            ours["Fall in RMSE over N", method] = means["RMSE"].iloc[0] - means["RMSE"].iloc[-1]
            ours["Missings %", method] = 100 * means["Missings"].mean()
    for name, methods in (("SPCN", PAPERS_METHODS[:1]), ("best CN", PAPERS_METHODS[1:])):
        if set(methods) <= set(cycles["method"]):
            for n, rows in by_size.loc[list(methods)].groupby("n"):
                ours[f"PEV_Norm %, {name}", f"N = {n}"] = 100 * rows["PEV_Norm"].min()
                ours[f"REL_Norm, {name}", f"N = {n}"] = rows["REL_Norm"].max()
    ours["At most 6 terms %", "SPCN"] = (
        100 * (cycles["terms"][cycles["method"] == "SPCN"] <= 6).mean()
    )
    skews = cycles.groupby("difficulty")["skew"].mean()
    ours |= {("Skew", name): skews[difficulty] for difficulty, name in _DIFFICULTIES.items()}
    table = pd.DataFrame({"published": PUBLISHED}).assign(pyirt=pd.Series(ours)).dropna()
    return table.rename_axis(["measure", "for"])


def summaries(cycles: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables of the report, by title."""
    is_papers = cycles["population"].iloc[0] in CURVES
    by_method = cycles.groupby("method", sort=False)
    means = by_method[list(MEASURES[:6])].mean()
    means["refused"] = by_method["RMSE"].size() - by_method["RMSE"].count()
    rows = ["n"] if is_papers else ["population", "n"]
    tables = {
        "Means over all cycles": means,
        "RMSE in T points": cycles.pivot_table("RMSE", rows, "method", sort=False),
    }
    return tables | ({"Beside the paper": beside_published(cycles)} if is_papers else {})
