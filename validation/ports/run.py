"""`check_port`: draw cases, judge a port's answers, and shrink its failures."""

import contextlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pyirt
import r_bridge
from pyirt.data.tables import is_frame
from pyirt.errors import ModelError, PyirtError, check_count, check_option, listing
from pyirt.numerics.arrays import Floats
from r_bridge import routing
from validation.diagnosis import scores
from validation.diagnosis.causes import Cause, Expectation, FaultError, Given
from validation.judge import Judge, quietly
from validation.known import Known
from validation.ports import conditional, marginal, norms
from validation.ports.counterexamples import Counterexample
from validation.ports.questions import KINDS, TYPICAL, Case, Question
from validation.ports.running import Port, port_of
from validation.ports.shrinking import shrunk
from validation.recipes import Random
from validation.reference import Reference, UnansweredError
from validation.report import Report, Verdict
from validation.tolerances import Profile, allowance_of

_QUESTIONS: dict[str, type[Question]] = {
    **dict.fromkeys(marginal.ITEMTYPES, marginal.Estimates),
    marginal.TWO_FACTORS: marginal.TwoFactors,
    **dict.fromkeys(scores.METHODS, marginal.Scoring),
    **dict.fromkeys(conditional.MODELS, conditional.Conditional),
    conditional.ANDERSEN: conditional.Andersen,
    **dict.fromkeys(norms.METHODS, norms.Norming),
}
CHECKS = tuple(_QUESTIONS)
REFERENCES = ("auto", "R", "pyirt")
MOST_EXAMPLES = 100_000
_MOST_DRAWS = 200  # for one case
_MOST_SHRUNK = 3  # failures, each with other causes
_SHRINKING_RUNS, _RUNS_PER_HANG = 60, 20


def question_of(check: str, itemtype: str | None = None) -> Question:
    check_option("check", check, CHECKS)
    if itemtype is None:
        return _QUESTIONS[check](check)
    if check not in scores.METHODS:
        raise ModelError(f"itemtype is for checks of scores. check={check!r} names its own model.")
    check_option("itemtype", itemtype, marginal.ITEMTYPES)
    return marginal.Scoring(check, itemtype)


def _kinds_named(kinds: str | Collection[str]) -> set[str]:
    names = [kinds] if isinstance(kinds, str) else list(kinds)
    for name in names:
        check_option("kinds", name, (*KINDS, "all"))
    return set(names)


def chosen_kinds(question: Question, kinds: str | Collection[str]) -> tuple[str, ...]:
    names = _kinds_named(kinds)
    return tuple(kind for kind in question.kinds if kind in names or "all" in names)


def _is_well_posed(question: Question, case: Case) -> bool:
    try:
        return question.is_well_posed(case)
    except (PyirtError, UnansweredError):
        return False


def drawn_case(question: Question, random: Random, kinds: Collection[str]) -> Case:
    """Whether a case is kept is settled before any port sees it."""
    with quietly():
        for _ in range(_MOST_DRAWS):
            if _is_well_posed(question, case := question.draw(random, kinds)):
                return case
    raise ModelError(f"No case of {question.name} with {listing(kinds)} has firm estimates.")


def _cases(
    question: Question, kinds: tuple[str, ...], examples: int, seed: int
) -> Iterator[tuple[str, Case]]:
    """A plain one, then one of each kind, then any of them together."""
    for number in range(examples):
        random = Random([seed, number])
        own = [kind for kind in kinds if random.random_sample() < 0.4]
        own = list(kinds[number - 1 : number] if number else ()) if number <= len(kinds) else own
        own = [kind for kind in own if not (kind == "empty" and "missing" in own)]
        case = drawn_case(question, random, [*own, *[TYPICAL] * (number <= len(kinds))])
        yield ", ".join([f"{question}, seed {seed}, case {number + 1}: {case}", *own]), case


class _Outcome(NamedTuple):
    judge: Judge
    case: Case
    expectation: Expectation | None = None
    answer: pd.DataFrame | None = None
    given: Given | None = None

    @property
    def failure(self) -> str | None:
        """Its causes, which may be none."""
        row = self.judge.rows[-1]
        return row.cause if row.verdict == Verdict.DISAGREE else None


@dataclass(frozen=True)
class _Trial:
    port: Port
    question: Question
    allowed: float
    reference: Reference

    def _in_r(self, case: Case) -> Floats:
        with self.reference.in_r():
            return self.question.in_r(case)

    def _excuse(self, case: Case, ours: Expectation, given: Given) -> Known | str | None:
        """The port has R's convention where pyirt does not, or pyirt's answer where R errs."""

        def agree(first: Floats, second: Floats) -> bool:
            return bool(ours.holding(first).gaps(second, given.stated).max() <= self.allowed)

        question = self.question
        if self.reference.is_live and agree(ours.values, given.values):
            with self.reference.in_r():
                return question.why_r_differs(case)
        if question.convention:
            by_convention = question.solve(pyirt, case, compat=True).values
            return question.convention if agree(by_convention, given.values) else None
        return None

    def run(self, name: str, case: Case) -> _Outcome:
        outcome = _Outcome(judge := Judge(self.question.name, name, self.reference), case)
        with judge.layer(0):
            ours = self.question.solve(pyirt, case)
            outcome = outcome._replace(expectation=ours)
            try:
                outcome = outcome._replace(answer=self.port(case))
                given = ours.read(outcome.answer)
            except FaultError as error:
                judge.fault(ours.quantity, error.finding)
                return outcome
            theirs = self._in_r(case) if self.reference.is_live else ours.values
            judge.examine(
                ours, given, self.allowed, theirs, lambda: self._excuse(case, ours, given)
            )
            return outcome._replace(given=given)
        return outcome

    def shrink(self, outcome: _Outcome) -> _Outcome:
        """pyirt guides the search, because it is quick. The reference confirms where it ends."""
        quick, runs = replace(self, reference=Reference.from_pyirt()), 0

        def fails(case: Case) -> bool | None:
            nonlocal runs
            if runs >= _SHRINKING_RUNS:
                return None
            if not _is_well_posed(self.question, case):
                return False
            failure = quick.run("", case).failure
            runs += _RUNS_PER_HANG if failure == Cause.HANG else 1
            return failure == outcome.failure

        case = shrunk(outcome.case, fails, self.question.has_loose_items)
        smaller = outcome if case is outcome.case else self.run(str(case), case)
        return smaller if smaller.failure == outcome.failure else outcome

    def counterexample(self, outcome: _Outcome, options: dict[str, Any]) -> Counterexample:
        _, case, expectation, answer, given = outcome
        assert expectation
        low, high = (
            np.broadcast_to(end, expectation.values.shape)[:, 0] for end in expectation.beyond
        )
        limits = pd.DataFrame({"low": low, "high": high}).rename_axis("row")
        return Counterexample(
            cause=outcome.judge.rows[-1].cause,
            diagnosis=outcome.judge.rows[-1].note,
            expected=expectation.frame(expectation.values),
            answer=answer,
            case=case,
            question=self.question,
            as_read=given and expectation.frame(given.values),
            limits=limits if np.isfinite([low, high]).any() else None,
            allowed=self.allowed * expectation.unit,
            port_source=self.port.source(),
            options=options,
        )


def _reference(package: str, choice: str) -> Reference:
    check_option("reference", choice, REFERENCES)
    if choice != "pyirt":
        routing.candidates()  # a misspelt environment is an error, not a reason to do without R
        with contextlib.suppress(*[r_bridge.RUnavailableError] * (choice == "auto")):
            return Reference.from_r(package)
    return Reference.from_pyirt()


def _own_case(question: Question, data: Any, items: Any) -> Case:
    if (items is None) == isinstance(question, marginal.Scoring):
        raise ModelError("With data=, a check of scores needs items=, and no other check takes it.")
    if not is_frame(data):
        data = (data if isinstance(data, pyirt.Responses) else pyirt.Responses(data)).to_frame()
    if items is not None:
        assert isinstance(question, marginal.Scoring)
        items = pyirt.from_coef(items, marginal.ITEMTYPES[question.itemtype]).coef()
        data = data.reindex(columns=items.index) if set(data) <= set(items.index) else data
    return Case(data.reset_index(drop=True).rename_axis(columns=None), items)


def check_port(
    port: Any,
    check: str = "2PL",
    *,
    kinds: str | Collection[str] = (),
    profile: Profile = "default",
    examples: int = 20,
    seed: int = 0,
    reference: str = "auto",
    itemtype: str | None = None,
    data: Any = None,
    items: Any = None,
    timeout: float | None = 60.0,
    shrink: bool = True,
    save_to: str | os.PathLike[str] | None = None,
) -> Report:
    """Check your own implementation against R, or against pyirt where there is no R.

    Parameters
    ----------
    port
        A function from a DataFrame to a DataFrame, or a command that reads and writes CSV files.
    check
        What it computes: one of `CHECKS`. docs/ports.md gives the columns of each.
    kinds
        The awkward kinds of data that it supports, or ``"all"``.
    profile
        The tolerance: ``"tight"``, ``"default"``, ``"loose"``, or a number.
    examples, seed
        How many cases are drawn, and which.
    reference
        ``"R"``, ``"pyirt"``, or ``"auto"``: R if it has the package.
    itemtype
        For a check of scores, the items' type. By default 2PL.
    data, items
        Your own case, in place of drawn ones. `items` are the parameters to score with.
    timeout
        Seconds for one case. With None, a function runs in this process.
    shrink, save_to
        Whether failures are cut down to small cases, and a folder to save those in.
    """
    question = question_of(check, itemtype)
    check_count("examples", examples, 1, MOST_EXAMPLES)
    check_count("seed", seed, 0, 2**32 - 1)
    chosen, judged_by = chosen_kinds(question, kinds), _reference(question.package, reference)
    trial = _Trial(port_of(port, timeout), question, allowance_of(profile), judged_by)
    options = {"check": check, "itemtype": itemtype, "profile": profile, "timeout": timeout}
    cases, notes = _cases(question, chosen, examples, seed), []
    if data is not None:
        cases = iter([(f"{question}, your data", _own_case(question, data, items))])
    elif untried := [kind for kind in question.kinds if kind not in chosen[: examples - 1]]:
        notes.append(f"Kinds of data that {check} was not tried on: {', '.join(untried)}.")
    if foreign := sorted(_kinds_named(kinds) - {*chosen, "all"}):
        notes.append(f"Kinds of data that do not apply to {question}: {', '.join(foreign)}.")

    reports, failures = [], dict[str, _Outcome]()
    with quietly(), contextlib.closing(trial.port):
        for name, case in cases:
            reports.append((outcome := trial.run(name, case)).judge.report())
            if outcome.failure is not None:
                failures.setdefault(outcome.failure, outcome)
            if outcome.failure == Cause.HANG:
                notes.append("The check ended at the first hang.")
                break
        found = tuple(
            trial.counterexample(trial.shrink(outcome) if shrink else outcome, options)
            for outcome in list(failures.values())[:_MOST_SHRUNK]
        )
    for example in found:
        saved = f" Saved in {example.save(save_to)}." if save_to is not None else ""
        notes += [
            f"Smallest case for {example.cause or 'no known cause'}: {example.case}.{saved}"
        ] * (shrink or bool(saved))
    settings = {"port": trial.port.name, "tolerance": f"{trial.allowed:g}"}
    settings |= {"seed": str(seed)} if data is None else {}
    return Report.joined([*reports, Report((), tuple(notes), settings, counterexamples=found)])
