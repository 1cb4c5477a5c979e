"""A bootstrap of schools for the differences between scalings.

Each replicate scales the index anew, and fits every scaling to the same schools. So unlike the
published tests, it takes neither the slopes for known nor the fits for independent.
"""

import itertools
from collections.abc import Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from pyirt.errors import ModelError, PyirtError, check_count
from pyirt.numerics.arrays import Floats
from pyirt.numerics.jobs import run_jobs
from pyirt.numerics.seeds import generator
from pyirt.survey.pooling import rubin
from pyirt.survey.prediction import Completed, Models

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from numpy.random import Generator

G_TERMS = "G intercept", "G covariance", "G index"
REPLICATES = 10, 100_000  # fewest and most
_REPLICATES_IN_A_JOB = 5
_Key = tuple[Hashable, Hashable, Hashable, str]


def _differences(models: Models) -> dict[_Key, float]:
    values = {
        key: dict(zip((*m.terms, *G_TERMS), (*m.estimates, *m.g[np.triu_indices(2)]), strict=True))
        for key, m in models.items()
    }
    found: dict[_Key, float] = {}
    for group, keys in itertools.groupby(models, lambda key: key[0]):
        for first, second in itertools.combinations(keys, 2):
            for term, value in values[first].items():
                found[group, first[1], second[1], term] = value - values[second].get(term, np.nan)
    return found


def _replicates(keys: list[_Key], job: "tuple[Completed, list[Generator]]") -> Floats:
    completed, generators = job
    group_of = np.zeros(completed.school_of.max() + 1, np.int64)
    group_of[completed.school_of] = completed.group_of
    rows = np.full((len(generators), len(keys)), np.nan)
    for row, random in zip(rows, generators, strict=True):
        counts = np.zeros(group_of.size)
        for group, n in enumerate(np.bincount(group_of)):
            counts[group_of == group] = random.multinomial(n, np.full(n, 1 / n))
        try:
            found = _differences(completed.fitted(counts)[1])
        except PyirtError:
            continue
        row[:] = [found.get(key, np.nan) for key in keys]
    return rows


def bootstrap_table(
    imputations: Sequence[Completed],
    models: Sequence[Models],
    replicates: int,
    seed: Any,
    executor: "Executor | None",
) -> pd.DataFrame:
    check_count("replicates", replicates, *REPLICATES)
    keys, generators = list(_differences(models[0])), generator(seed).spawn(replicates)
    starts = range(0, replicates, _REPLICATES_IN_A_JOB)
    turns = [number % len(models) for number in range(len(starts))]
    jobs = [
        (imputations[m], generators[s : s + _REPLICATES_IN_A_JOB])
        for m, s in zip(turns, starts, strict=True)
    ]
    points = np.array([list(_differences(each).values()) for each in models])
    parts = run_jobs(partial(_replicates, keys), jobs, executor)
    deviations = np.vstack([part - points[m] for m, part in zip(turns, parts, strict=True)])
    counts = np.count_nonzero(~np.isnan(deviations), axis=0)
    if counts.min() < replicates / 2:
        raise ModelError(
            f"In group {keys[counts.argmin()][0]}, only {counts.min()} of {replicates} replicates "
            "could be fitted. It has too few schools, or a covariate that only one of them has."
        )
    variances = np.nanmean(deviations**2, axis=0)
    pooled = rubin(points, np.broadcast_to(variances, points.shape), counts.astype(float))
    index = pd.MultiIndex.from_tuples(keys, names=["group", "first", "second", "term"])
    with np.errstate(divide="ignore", invalid="ignore"):
        t, resampled = (
            np.nan_to_num(np.abs(pooled.estimate / pooled.se)),
            np.nan_to_num(np.abs(deviations / np.sqrt(variances))),
        )
    table = pd.DataFrame(
        {"difference": pooled.estimate, "se": pooled.se, "p": 2 * stdtr(pooled.df, -t)}, index
    )
    joint, is_g = np.empty(len(keys)), index.get_level_values("term").isin(G_TERMS)
    families = (
        table.reset_index()
        .assign(is_g=is_g)
        .groupby(["group", "first", "second", "is_g"], sort=False)
    )
    for members in families.indices.values():
        beyond = resampled[:, members].max(axis=1) >= t[members].max()
        joint[members] = (1 + np.count_nonzero(beyond)) / (1 + counts[members].min())
    return table.assign(p_joint=joint)
