"""Check studies that Hypothesis draws, against live R."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import pyirt
from pyirt.errors import PyirtError, check_count, check_option
from pyirt.numerics.jobs import Journal, run_jobs
from r_bridge import routing
from r_bridge.environments import PACKAGES
from validation.reference import Reference
from validation.report import Report, Row, Verdict
from validation.studies import Study
from validation.suite import check

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from hypothesis.strategies import SearchStrategy

_LAYER_ONE_PER_FULL = 2  # layer 1 alone is cheap, so it gets this many more examples
_OTHER_NORMS_PER_FULL, _SCALINGS_PER_FULL = 0.25, 0.1
_FACTORS_PER_FULL = {True: 0.125, False: 0.25}  # fitted, and in layer 1 only
_BATCH = 50
MOST_EXAMPLES = 1_000_000


class _DisagreementError(Exception):
    """Makes Hypothesis shrink the study."""


def _run(
    strategy: "SearchStrategy[Study]", n: int, seed: int, progress: Callable[[Report], None]
) -> Report:
    import hypothesis

    reports: dict[str, Report] = {}
    failures: list[Report] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=n,
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def agrees(study: Study) -> None:
        hypothesis.assume(study.name not in reports)  # so that n different studies are checked
        report = check(study)
        progress(report)
        if report.counts[Verdict.DISAGREE]:
            failures.append(report)
            raise _DisagreementError
        if not failures:
            reports[study.name] = report

    try:
        agrees()
    except _DisagreementError:
        reports["smallest"] = failures[-1]
    return Report(tuple(row for report in reports.values() for row in report.rows))


class _Batch(NamedTuple):
    package: str
    kind: int  # which of the package's strategies
    n: int
    seed: int


def _strategies(
    package: str, itemtypes: Sequence[str], one_group: bool
) -> "list[tuple[SearchStrategy[Study], float]]":
    """Each with the number of its studies for one example."""
    try:
        from validation import strategies
    except ModuleNotFoundError as error:
        raise PyirtError(f"Random studies need Hypothesis: `pip install {error.name}`.") from None
    for itemtype in itemtypes:
        check_option("itemtypes", itemtype, strategies.ITEMTYPES)
    if package == "mirt":
        types = tuple(itemtypes) or strategies.ITEMTYPES
        for_mirt = partial(strategies.mirt_studies, itemtypes=types, one_group=one_group)
        scalings = (
            [] if itemtypes or one_group else [(strategies.scaling_studies(), _SCALINGS_PER_FULL)]
        )
        several = tuple(name for name in strategies.FACTOR_TYPES if name in types)
        factors = [
            (strategies.factor_studies(fitted, several, one_group), share)
            for fitted, share in _FACTORS_PER_FULL.items()
            if several
        ]
        return [(for_mirt(True), 1), (for_mirt(False), _LAYER_ONE_PER_FULL), *scalings, *factors]
    if package in ("lme4", "WeMix"):
        return [(strategies.mixed_studies(package == "WeMix"), 1)]
    if package == "psychotools":
        return [(strategies.rasch_studies(), 1)]
    others: list[SearchStrategy[Study]] = [
        strategies.norm_studies(method=m) for m in ("betabinomial", "shash", "conventional", "cv")
    ]
    others.append(strategies.raking_studies())
    return [
        (strategies.norm_studies(), 1),
        (strategies.norm_studies(False), _LAYER_ONE_PER_FULL),
        *((strategy, _OTHER_NORMS_PER_FULL) for strategy in others),
    ]


def _rows_of(
    options: tuple[Sequence[str], bool],
    where: tuple[str, float | None],
    progress: Callable[[Report], None],
    batch: _Batch,
) -> list[Row]:
    strategy = _strategies(batch.package, *options)[batch.kind][0]
    with routing.using(where[0], timeout=where[1]):
        return list(_run(strategy, batch.n, batch.seed, progress).rows)


def _silent(report: Report) -> None:
    """No sign of progress."""


def explore(
    package: str,
    examples: int = 50,
    seed: int = 0,
    progress: Callable[[Report], None] = _silent,
    itemtypes: Sequence[str] = (),
    one_group: bool = False,
    executor: "Executor | None" = None,
    journal: str | os.PathLike[str] | None = None,
) -> Report:
    """Check `examples` random studies in all layers, and for mirt and cNORM more in layer 1.

    They are drawn in batches, for an `executor` to share and a `journal` to keep. A disagreement
    ends its batch. It is shrunk, and reported under the recipe that makes it. `itemtypes` (which
    may hold "mixed") and `one_group` narrow the studies for mirt.
    """
    check_option("package", package, PACKAGES)
    check_count("examples", examples, 1, MOST_EXAMPLES)
    found, options = routing.package(package), (list(itemtypes), one_group)
    batches = [
        _Batch(
            package, kind, math.ceil(share * min(_BATCH, examples - start)), seed + start * 2**32
        )
        for start in range(0, examples, _BATCH)
        for kind, (_, share) in enumerate(_strategies(package, *options))
    ]
    settings = {
        "by": pyirt.BACKEND,
        "against": found,
        "examples": examples,
        "seed": seed,
        "narrowed": options,
    }
    work = partial(_rows_of, options, (found.environment.name, routing.timeout()), progress)
    cases: dict[tuple[str, int], list[Row]] = {}
    results = run_jobs(work, batches, executor, Journal(journal, settings) if journal else None)
    for batch, rows in zip(batches, results, strict=True):
        by_case = itertools.groupby(map(Row.revived, rows), lambda row: row.case)
        cases |= {
            (case, batch.kind): list(own) for case, own in by_case
        }  # batches may repeat a study
    shown = Reference.from_r(package).versions | {"seed": str(seed)}
    return Report(tuple(row for rows in cases.values() for row in rows), (), shown)
