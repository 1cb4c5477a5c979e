"""Repeated cross-validation of the number of terms."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from pyirt.errors import DataError, ModelError, check_count
from pyirt.norming.ages import group_means
from pyirt.norming.sample import FEWEST_IN_GROUP
from pyirt.norming.taylor.fit import fit_problem
from pyirt.norming.taylor.problem import TaylorOptions, TaylorProblem, specify, term_powers
from pyirt.norming.taylor.result import TaylorNorms
from pyirt.numerics.arrays import Floats
from pyirt.numerics.jobs import run_jobs
from pyirt.numerics.seeds import generator

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from numpy.random import Generator

Fit = Callable[[TaylorProblem], TaylorNorms]
MOST_REPETITIONS = 10_000
_FOLDS = 5  # one part in so many is held out
_MEASURES = [
    f"{m}.{part}" for m in ("RMSE.raw", "RMSE.norm", "R2.norm") for part in ("train", "test")
]


class CrossValidationOptions(TaylorOptions, total=False):
    repetitions: int
    min: int
    max: int
    seed: Any
    executor: "Executor | None"


def _measures(norms: TaylorNorms, raw: Floats, ranked: Floats, ages: Floats) -> list[float]:
    limits = norms.limits()
    scored, wanted = norms.model.predict_norm(raw, ages, limits), ranked.clip(*limits)
    errors = norms.model.predict_raw(ranked, ages) - raw, scored - wanted
    explained = 1 - np.mean(errors[1] ** 2) / wanted.var()
    return [*(float(np.sqrt(np.mean(each**2))) for each in errors), float(explained)]


def _repetition(fit: Fit, problem: TaylorProblem, sizes: range, random: "Generator") -> Floats:
    """(sizes, measures). Each part is ranked on its own, so nothing passes between them."""
    sample = problem.sample
    strata = group_means(sample.ages) if sample.group is None else sample.group
    is_test = np.zeros(strata.size, bool)
    is_test[np.lexsort((random.random(strata.size), strata))[::_FOLDS]] = True
    train, test = (
        replace(problem, sample=sample.of_cases(np.flatnonzero(part)), grouped_ages=None)
        for part in (~is_test, is_test)
    )
    held_out, rows = fit(replace(test, terms=1, compat=True)), []
    for size in sizes:
        try:
            norms = fit(replace(train, terms=size))
        except ModelError:  # no model of this size is monotone, or determined
            rows.append(np.full(len(_MEASURES), np.nan))
            continue
        parts = [_measures(norms, p.sample.raw, p.ranked, p.sample.ages) for p in (norms, held_out)]
        rows.append(np.transpose(parts).ravel())
    return np.array(rows)


def cross_validate(
    fit: Fit,
    raw: Any,
    group: Any,
    age: Any,
    *,
    repetitions: int = 5,
    min: int = 1,
    max: int = 12,
    seed: Any = 0,
    executor: "Executor | None" = None,
    **options: Unpack[TaylorOptions],
) -> "pd.DataFrame":
    import pandas as pd

    problem = specify(raw, group, age, **options)
    if problem.terms or problem.predictors or problem.r2 or problem.selection == "paper":
        raise ModelError("Cross-validation tries each number of terms. Give min= and max= only.")
    check_count("repetitions", repetitions, 1, MOST_REPETITIONS)
    n_terms = len(term_powers(problem.k, problem.t))
    check_count("min", min, 1, n_terms)
    check_count("max", max, min, 1000)
    group, fewest = problem.sample.group, _FOLDS * FEWEST_IN_GROUP
    smallest = (
        problem.sample.raw.size if group is None else np.unique(group, return_counts=True)[1].min()
    )
    if smallest < fewest:
        raise DataError(
            f"A group has {smallest} cases, and cross-validation needs {fewest} in each."
        )
    sizes = range(n_terms + 1)[min : max + 1]
    work = partial(_repetition, fit, problem, sizes)
    runs = np.concatenate(run_jobs(work, generator(seed).spawn(repetitions), executor))
    index = pd.Index(list(sizes) * repetitions, name="terms")
    by_size = pd.DataFrame(runs, index, _MEASURES).groupby("terms")
    table = by_size.mean()
    return table.assign(
        Crossfit=table["R2.norm.train"] / table["R2.norm.test"], fitted=by_size.count().iloc[:, 0]
    )


def cnorm_cv(
    raw: Any, group: Any = None, age: Any = None, **options: Unpack[CrossValidationOptions]
) -> "pd.DataFrame":
    """For each number of terms, the fit to four fifths of each group and to the other fifth.

    The table holds means over the repetitions; `fitted` counts those that had a monotone model.

    Parameters
    ----------
    repetitions, min, max
        The number of random splits, 5, and the fewest and most terms, 1 and 12.
    seed, executor
        Of the splits; and where to run them, if not in this process.
    options
        The others are those of `cnorm`.
    """
    return cross_validate(fit_problem, raw, group, age, **options)
