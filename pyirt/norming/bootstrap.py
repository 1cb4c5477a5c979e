"""Norming errors from refits to resampled cases."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyirt.errors import ModelError, PyirtError, check_count
from pyirt.norming.model import Limits, NormModel
from pyirt.norming.sample import NormSample
from pyirt.numerics.arrays import Floats
from pyirt.numerics.jobs import run_jobs
from pyirt.numerics.seeds import generator

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from numpy.random import Generator

Refit = Callable[[NormSample], NormModel]
MOST_REPLICATES = 10_000
_REPLICATES_IN_A_JOB = 20


class Replicates(NamedTuple):
    models: tuple[NormModel, ...]

    def norming_errors(self, raw: Floats, ages: Floats, limits: Limits) -> Floats:
        n, sums, squares = np.zeros((3, raw.size))
        for model in self.models:
            norms = model.predict_norm(raw, ages, limits) - sum(limits) / 2
            n += np.isfinite(norms)
            sums += np.nan_to_num(norms)
            squares += np.nan_to_num(norms) ** 2
        n[n < 2] = np.nan
        return np.asarray(np.sqrt(((squares - sums**2 / n) / (n - 1)).clip(0)))


def _refits(refit: Refit, sample: NormSample, generators: "list[Generator]") -> list[NormModel]:
    """Each group keeps its size."""
    group = np.zeros(sample.raw.size) if sample.group is None else sample.group
    sizes, order = np.unique(group, return_counts=True)[1], np.argsort(group, kind="stable")
    firsts, models = np.repeat(np.cumsum(sizes) - sizes, sizes), []
    for random in generators:
        try:
            models.append(
                refit(sample.of_cases(order[firsts + random.integers(sizes.repeat(sizes))]))
            )
        except PyirtError:
            continue
    return models


def resample(
    refit: Refit, sample: NormSample, n: int, seed: Any, executor: "Executor | None"
) -> Replicates:
    check_count("replicates", n, 2, MOST_REPLICATES)
    generators, size = generator(seed).spawn(n), _REPLICATES_IN_A_JOB
    jobs = [generators[start : start + size] for start in range(0, n, size)]
    models = [m for part in run_jobs(partial(_refits, refit, sample), jobs, executor) for m in part]
    if len(models) < 0.9 * n:
        raise ModelError(
            f"Only {len(models)} of {n} resamples could be fitted. Use fewer terms, or fit_norms."
        )
    return Replicates(tuple(models))
