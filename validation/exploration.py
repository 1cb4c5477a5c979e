"""Check studies that Hypothesis draws, against live R."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pyirt.errors import ModelError, PyirtError, check_option
from r_bridge import routing
from r_bridge.environments import PACKAGES
from validation.report import Report, Verdict
from validation.studies import Study
from validation.suite import check

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_LAYER_ONE_PER_FULL = 2  # layer 1 alone is cheap, so it gets this many more examples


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


def explore(
    package: str,
    examples: int = 50,
    seed: int = 0,
    progress: Callable[[Report], None] = lambda report: None,
    itemtypes: Sequence[str] = (),
    one_group: bool = False,
) -> Report:
    """Check `examples` random studies in all layers, and for mirt and cNORM more in layer 1.

    The first disagreement ends a run. It is shrunk, and reported under the recipe that makes it.
    `itemtypes` (which may hold "mixed") and `one_group` narrow the studies for mirt.
    """
    check_option("package", package, PACKAGES)
    if not isinstance(examples, int) or examples < 1:
        raise ModelError(f"examples={examples!r} must be a whole number from 1 up.")
    routing.package(package)
    try:
        from validation import strategies
    except ModuleNotFoundError as error:
        raise PyirtError(f"Random studies need Hypothesis: `pip install {error.name}`.") from None
    for itemtype in itemtypes:
        check_option("itemtypes", itemtype, strategies.ITEMTYPES)
    types = tuple(itemtypes) or strategies.ITEMTYPES
    for_mirt = partial(strategies.mirt_studies, itemtypes=types, one_group=one_group)
    many = _LAYER_ONE_PER_FULL * examples
    plans: dict[str, list[tuple[SearchStrategy[Study], int]]] = {
        "mirt": [
            (for_mirt(True), examples),
            (for_mirt(False), many),
        ],
        "psychotools": [(strategies.rasch_studies(), examples)],
        "cNORM": [(strategies.norm_studies(), examples), (strategies.norm_studies(False), many)],
    }
    runs = (_run(strategy, n, seed, progress) for strategy, n in plans[package])
    return sum(runs, Report(()))
