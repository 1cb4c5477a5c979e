"""Compare two results that a user already has."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

import pyirt
from pyirt.data.sample import Sample
from pyirt.data.tables import is_frame, is_series
from pyirt.errors import ModelError
from pyirt.norming.conventional import ConventionalNorms
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.norming.result import FittedNorms
from pyirt.norming.taylor.result import TaylorNorms
from r_bridge.routing import Package
from validation.checks import mixed, rasch
from validation.checks.mirt.factors import mirt_check
from validation.checks.mirt.fits import observe
from validation.checks.norms import parametric, taylor
from validation.diagnosis.causes import Expectation, FaultError
from validation.diagnosis.conditional import Thresholds
from validation.diagnosis.items import ItemEstimates
from validation.diagnosis.tables import Table
from validation.judge import Judge, quietly
from validation.reference import Reference, UnansweredError
from validation.report import Report, Verdict
from validation.studies import MirtStudy, NormStudy
from validation.tolerances import Profile, Tolerance, allowance_of

Result = pyirt.MirtFit | pyirt.RaschFit | pyirt.AndersenTest | FittedNorms | pyirt.MixedFit
_CASE = "given results"


def _require(same: bool, what: str) -> None:
    if not same:
        raise UnansweredError(f"the two results are of different {what}")


def _require_same_sample(first: Sample, second: Sample) -> None:
    _require(first.equals(second), "data, weights or order")


def _compare_mirt(ours: pyirt.MirtFit, theirs: pyirt.MirtFit, judge: Judge) -> None:
    problem, sample = ours.problem, ours.problem.sample
    _require_same_sample(sample, theirs.problem.sample)
    _require(np.array_equal(problem.group_of, theirs.problem.group_of), "groups")  # type: ignore[arg-type]
    same_model = ours.table.labels == theirs.table.labels and ours.npar == theirs.npar
    _require(same_model and np.array_equal(ours.table.free, theirs.table.free), "models")
    if problem.table.regression and problem.is_survey:
        raise UnansweredError("mirt's latent regression ignores survey weights")
    if problem.estimates_histogram:
        raise UnansweredError("two histograms have different scales; use validation.check")
    if problem.free.priors and not np.isclose(problem.prior_weight, 1):
        raise UnansweredError("mirt's priors depend on the weights' scale; give them a mean of 1")
    check = mirt_check(MirtStudy(_CASE, problem.responses, problem.options()), judge)
    check.compare_defaults(observe(ours), observe(theirs), judge.reference.is_live)


def _compare_norms(ours: FittedNorms, theirs: Any, judge: Judge) -> None:
    columns = {
        name: getattr(ours.sample, name)
        for name in ("raw", "group", "age", "weights", "scale", "descend")
    }
    for name, column in columns.items():
        _require(np.array_equal(column, getattr(theirs.sample, name)), f"data or options ({name})")
    if isinstance(ours, ParametricNorms):
        first, second = ((each.problem.family, each.problem.degrees) for each in (ours, theirs))
        _require(first == second, "models")
        parametric.ParametricCheck(ours.problem, judge).compare_defaults(
            ours, parametric.observe(theirs)
        )
    elif isinstance(ours, ConventionalNorms):
        judge.compare("ranks", ours.sample_norms, theirs.sample_norms, Tolerance.ARITHMETIC)
    elif isinstance(ours, TaylorNorms):
        names = ("width", "method", "k", "t", "terms", "predictors", "r2", "extensive", "selection")
        options = {name: getattr(ours.problem, name) for name in names}
        for name, option in options.items():
            _require(option == getattr(theirs.problem, name), f"data or options ({name})")
        raw, group = columns.pop("raw"), columns.pop("group")
        options |= columns | {"t": ours.problem.t or None, "real": np.append(raw, ours.sample.ages)}
        same_design = (ours.degrees, ours.age_origin) == (theirs.degrees, theirs.age_origin)
        taylor.TaylorCheck(NormStudy(_CASE, raw, group, options), judge).compare_defaults(
            taylor.observe(ours),
            taylor.observe(theirs) if same_design else None,
            judge.reference.is_live,
        )
    else:
        raise UnansweredError("fit_norms has no counterpart in R")


def _compare(ours: Result, theirs: Any, judge: Judge) -> None:
    if isinstance(ours, pyirt.MirtFit):
        _compare_mirt(ours, theirs, judge)
    elif isinstance(ours, FittedNorms):
        _compare_norms(ours, theirs, judge)
    elif isinstance(ours, pyirt.MixedFit):
        first, second = (
            (
                p.outcome,
                p.fixed.values,
                p.random.values,
                p.blocks,
                p.cluster_of,
                p.weights,
                p.cluster_weights,
                p.reml,
                p.is_survey,
            )
            for p in (ours.problem, theirs.problem)
        )
        _require(all(map(np.array_equal, first, second)), "data, weights or models")
        mixed.MixedCheck(ours.problem, judge).compare_defaults(*map(mixed.observe, (ours, theirs)))
    elif isinstance(ours, pyirt.RaschFit):
        _require_same_sample(ours.problem.sample, theirs.problem.sample)
        judge.compare_all(rasch.observe_fit(ours), rasch.observe_fit(theirs), rasch.FIT_DEFAULTS)
    else:
        _require_same_sample(ours.problem.sample, theirs.problem.sample)
        _require(np.array_equal(ours.split.group_of, theirs.split.group_of), "splits")
        judge.compare_all(rasch.observe_test(ours), rasch.observe_test(theirs), rasch.TEST_DEFAULTS)


def _is_table(given: Any) -> bool:
    return is_frame(given) or is_series(given) or isinstance(given, np.ndarray | list | dict)


def _expectation(result: Any) -> Expectation:
    if isinstance(result, pyirt.ItemModel):
        return ItemEstimates(result)
    if isinstance(result, pyirt.RaschFit):
        return Thresholds(result)
    if not _is_table(result):
        raise ModelError(
            f"A table cannot be compared with a {type(result).__name__}. Pass an item response "
            "model, a conditional fit, or a second table."
        )
    return Table.of(result)


def _compare_with_table(reference: Any, table: Any, allowed: float) -> Report:
    expectation, label = _expectation(reference), getattr(reference, "backend", "the first table")
    name = "tables" if _is_table(reference) else type(reference).__name__
    judge = Judge(name, _CASE, Reference(str(label), None, "given"))
    with quietly(), judge.layer(0):
        try:
            judge.examine(expectation, expectation.read(table), allowed)
        except FaultError as error:
            judge.fault(expectation.quantity, error.finding)
    report = judge.report()
    if isinstance(reference, pyirt.Calibration) and is_frame(table):
        errors = reference.main_table().filter(like="SE_")
        if names := [name for name in errors if name in table]:
            checked = _compare_with_table(errors[names], table[names], allowed)
            rows = (
                row._replace(family=name, reference=str(label), quantity="standard errors")
                for row in checked.rows
            )
            return replace(report, rows=(*report.rows, *rows), notes=())
    return report


def _diagnosed(report: Report, ours: Any, theirs: Any) -> Report:
    """With the cause on the row of the estimates, if they disagree."""
    rows = list(report.rows)
    for place, row in enumerate(rows):
        if row.verdict == Verdict.DISAGREE and row.quantity in ("estimates", "contrasts"):
            with contextlib.suppress(ModelError):  # such as for several groups
                found = _compare_with_table(ours, theirs.main_table(), row.allowed).rows[0]
                rows[place] = row._replace(note=found.note, cause=found.cause)
    return replace(report, rows=tuple(rows))


def compare(first: Any, second: Any, profile: Profile | None = None) -> Report:
    """Compare two results of one kind and the same data, or a result and a table of estimates.

    Two results are held to R's default stopping error. If one is native and one from the bridge, R
    is asked for more where they differ, to tell a known difference from a disagreement. A table,
    or a model without data, is held to the `profile`, as in `check_port`.
    """
    if _is_table(first) and not _is_table(second):
        first, second = second, first
    are_fits = isinstance(first, pyirt.MirtFit) and isinstance(second, pyirt.MirtFit)
    if isinstance(first, pyirt.ItemModel) and isinstance(second, pyirt.ItemModel) and not are_fits:
        first, second = (second, first) if isinstance(second, pyirt.MirtFit) else (first, second)
        second = second.coef()
    if _is_table(second):
        return _compare_with_table(
            first, second, allowance_of("default" if profile is None else profile)
        )
    if not isinstance(first, Result) or type(first) is not type(second):
        raise ModelError(
            f"Cannot compare {type(first).__name__} with {type(second).__name__}. Pass two results "
            "of the same call, such as pyirt.mirt(data) and r_bridge.mirt(data)."
        )
    if profile is not None:
        raise ModelError("Two results have tolerances of their own. Compare their coef() tables.")
    ours, theirs = (second, first) if isinstance(first.backend, Package) else (first, second)
    label = theirs.backend
    live = label if isinstance(label, Package) and not isinstance(ours.backend, Package) else None
    judge = Judge(type(ours).__name__, _CASE, Reference(str(label), live, "given"))
    with quietly(), judge.layer(3):
        _compare(ours, theirs, judge)
    return _diagnosed(judge.report(), ours, theirs)


def assert_agrees(first: Any, second: Any = None, profile: Profile | None = None) -> None:
    """Assert that a report passes, or that `compare` passes on these arguments."""
    __tracebackhide__ = True
    is_report = isinstance(first, Report) and second is None
    if not (report := first if is_report else compare(first, second, profile)).ok:
        raise AssertionError("\n".join([*report.headline(), report.diagnosis, *report.notes]))
