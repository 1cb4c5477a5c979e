"""Andersen's (1973) likelihood-ratio test of Rasch models."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pyirt import BACKEND
from pyirt.cml.fit import RaschEstimate, estimate
from pyirt.cml.problem import Part, RaschProblem, estimable_part, specify
from pyirt.cml.splits import Split, parts_of, split_persons
from pyirt.data.responses import item_index
from pyirt.display import Displayed
from pyirt.errors import ModelError, PyirtError, check_count
from pyirt.numerics.arrays import Bools, Floats
from pyirt.numerics.jobs import run_jobs
from pyirt.numerics.seeds import generator

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd
    from matplotlib.axes import Axes
    from numpy.random import Generator

_REPLICATES_IN_A_JOB = 100
MOST_REPLICATES = 1_000_000


class GroupScale(Protocol):
    def itempar(self, ref: Bools, se: bool) -> Floats: ...


@dataclass(frozen=True, eq=False, repr=False)
class AndersenTest(Displayed):
    """The result of `andersen_test`.

    Attributes
    ----------
    statistic, df, pvalue
        The likelihood ratio, and its test against a chi-square.
    bootstrap_pvalue
        NaN unless a bootstrap was asked for.
    """

    statistic: float
    df: int
    pvalue: float
    bootstrap_pvalue: float
    notes: tuple[str, ...]
    backend: str
    problem: RaschProblem
    split: Split
    scales: tuple[GroupScale, ...]

    def _by_group(self, refs: Iterable[Bools], se: bool) -> Floats:
        """(all items, groups, 1 or 2); `refs` are over all items too."""
        values = np.full((len(self.problem.responses.items), len(self.scales), 1 + se), np.nan)
        groups = zip(self.split.parts.values(), self.scales, refs, strict=False)
        for group, (part, scale, ref) in enumerate(groups):
            values[part.sample.kept_items, group] = scale.itempar(ref[part.sample.kept_items], se)
        return values

    def itempar(self) -> "pd.DataFrame":
        """Each group's difficulties, centred on the items that it was fitted with."""
        import pandas as pd

        values = self._by_group(
            (part.sample.kept_items for part in self.split.parts.values()), False
        )
        groups = pd.Index(list(self.split.parts), name="group")
        return pd.DataFrame(values[..., 0], item_index(self.problem.responses.items), groups)

    def _comparable(self) -> Floats:
        """(all items, groups, 2) for the items that span the same categories in every group."""
        ends = np.full((len(self.scales), 2, len(self.problem.responses.items)), np.nan)
        for own, (sample, design, _) in zip(ends, self.split.parts.values(), strict=True):
            own[:, sample.kept_items] = design.low, design.top
        common = np.count_nonzero(ends != ends[0], axis=(0, 1)) == 0
        if common.sum() < 2:  # there is nothing to centre on
            return np.full((common.size, len(self.scales), 2), np.nan)
        values = self._by_group(itertools.repeat(common), True)
        values[~common] = np.nan
        return values

    def wald(self) -> "pd.DataFrame":
        """For each item, the test that its difficulty is the same in all groups.

        Groups are centred on the items that span the same categories in all of them; the others
        have NaN. With two groups, `shift` is the second's difficulty less the first's.
        """
        import pandas as pd
        from scipy.special import chdtrc

        difficulties, errors = self._comparable().transpose(2, 0, 1)
        pooled = (difficulties / errors**2).sum(axis=1) / (errors**-2).sum(axis=1)
        statistic = (((difficulties - pooled[:, None]) / errors) ** 2).sum(axis=1)
        columns: dict[str, Any] = {}
        if len(self.scales) == 2:
            columns["shift"], columns["se"] = np.diff(difficulties)[:, 0], np.hypot(*errors.T)
            columns["z"] = columns["shift"] / columns["se"]
        df = len(self.scales) - 1
        columns |= {"W": statistic, "df": df, "p": chdtrc(df, statistic)}
        return pd.DataFrame(columns, item_index(self.problem.responses.items))

    def plot(self, groups: Any = None, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """The graphical check: two `groups`' difficulties, by default the first's and last's.

        An item whose ellipse misses the diagonal differs at the two-sided `level`.
        """
        from pyirt.plots.agreement import agreement_plot

        labels = list(self.split.parts)
        pair = [labels[0], labels[-1]] if groups is None else list(groups)
        if len(pair) != 2 or not set(pair) <= set(labels):
            raise ModelError(f"groups must be two of {labels}.")
        values = self._comparable()[:, [labels.index(label) for label in pair]]
        if np.isnan(values).all():
            raise ModelError(
                "Fewer than two items span the same categories in every group. Merge rare "
                "categories, or split by a variable."
            )
        titles = [f"Difficulty in group {label}" for label in pair]
        return agreement_plot(
            values[..., 0], values[..., 1], self.problem.responses.items, titles, level, ax
        )

    def _headline(self) -> list[str]:
        sizes = (
            f"{label} {part.sample.persons.size:,}" for label, part in self.split.parts.items()
        )
        resampled = f", bootstrap p = {self.bootstrap_pvalue:.3g}" * math.isfinite(
            self.bootstrap_pvalue
        )
        return [
            f"Andersen's test, split by {self.split.rule or 'a variable'}, by {self.backend}",
            f"LR = {self.statistic:.4f}, df = {self.df}, p = {self.pvalue:.3g}{resampled}",
            f"Persons: {', '.join(sizes)}",
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.itempar()


def _ratio(
    whole: Part, parts: Iterable[Part], tol: float | None
) -> tuple[float, list[RaschEstimate]]:
    first, *rest = fits = [estimate(part, tol) for part in (whole, *parts)]
    return max(2 * (sum(fit.loglik for fit in rest) - first.loglik), 0.0), fits


def _resampled(
    problem: RaschProblem, split: Split, whole: RaschEstimate, job: "tuple[int, Generator]"
) -> Floats:
    """The statistic in samples from the model with the same sum scores; NaN if it has none."""
    from pyirt.cml.resampling import replicates

    sample, (n, random) = problem.sample, job
    if (sample.weights != np.rint(sample.weights)).any():
        raise ModelError("A bootstrap needs weights that count persons. Use whole numbers.")
    persons = np.arange(sample.persons.size).repeat(sample.weights.astype(np.int64))
    group_of, statistics = split.group_of[sample.persons[persons]], np.full(n, np.nan)
    drawn = replicates(whole.scale, persons, random)
    for number, answers in enumerate(itertools.islice(drawn, n)):
        responses = problem.responses.holding(answers, sample.items)
        try:
            parts = parts_of(problem.model, responses, None, group_of, list(split.parts))
            pooled = estimable_part(problem.model, responses, None)
            statistics[number] = _ratio(pooled, parts.values(), 1e-5)[0]
        except PyirtError:
            continue
    return statistics


def andersen_test(
    data: Any,
    split: Any = "median",
    weights: Any = None,
    *,
    model: str | None = None,
    n_groups: int = 4,
    bootstrap: int = 0,
    seed: Any = None,
    executor: "Executor | None" = None,
    tol: float | None = None,
) -> AndersenTest:
    """Test whether groups of persons share their item parameters.

    LR is twice the gain in log-likelihood from fitting the groups apart. An item that does not
    vary in a group, or a category that nobody there chose, is left out of that group's fit only.

    Parameters
    ----------
    data, weights, tol
        As for `raschmodel`.
    split
        A group for each person; or by the sum score ``"median"``, ``"mean"``, ``"quantiles"``
        (`n_groups` of them), or ``"score"`` for every one. Ties go to the lower group.
    model
        ``"Rasch"``, ``"pcm"`` or ``"rsm"``. By default the first or second, as the data need.
    bootstrap, seed, executor
        How many samples to draw from the fitted model, for a p-value that suits small samples; and
        where to fit them, if not in this process.
    """
    from scipy.special import chdtrc

    check_count("bootstrap", bootstrap, 0, MOST_REPLICATES)
    problem = specify(model, data, weights, tol)
    groups = split_persons(problem, split, n_groups)
    statistic, (whole, *fits) = _ratio(problem.whole, groups.parts.values(), tol)
    df = sum(fit.scale.coefficients.size for fit in fits) - whole.scale.coefficients.size
    notes = [fault for fit in (whole, *fits) for fault in fit.faults] + groups.notes(problem)

    resampled = math.nan
    if bootstrap:
        sizes = np.diff([*range(0, bootstrap, _REPLICATES_IN_A_JOB), bootstrap]).tolist()
        jobs = list(zip(sizes, generator(seed).spawn(len(sizes)), strict=True))
        drawn = np.concatenate(
            run_jobs(partial(_resampled, problem, groups, whole), jobs, executor)
        )
        # The data had estimates too, so they are compared with the samples that have.
        drawn = drawn[np.isfinite(drawn)]
        resampled = (1 + np.count_nonzero(drawn >= statistic - 1e-8)) / (1 + drawn.size)
        if drawn.size < bootstrap:
            notes.append(
                f"{bootstrap - drawn.size:,} bootstrap samples had no estimates, and do not count."
            )
    return AndersenTest(
        statistic=statistic,
        df=df,
        pvalue=float(chdtrc(df, statistic)),
        bootstrap_pvalue=resampled,
        notes=tuple(notes),
        backend=BACKEND,
        problem=problem,
        split=groups,
        scales=tuple(fit.scale for fit in fits),
    )
