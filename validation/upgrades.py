"""What changes from one R environment to another."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import r_bridge
from pyirt.errors import ModelError
from r_bridge import routing
from validation.judge import Judge
from validation.reference import Reference
from validation.report import Report, Verdict
from validation.studies import Study
from validation.suite import built_in_studies, check
from validation.tolerances import Profile, allowance_of, largest_gap


def _is_text(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, str) for each in value)


def _notes(report: Report, verdict: Verdict) -> dict[str, None]:
    return dict.fromkeys(row.note for row in report.rows if row.verdict == verdict)


def _changes(study: Study, old: Reference, new: Reference, allowed: float) -> Report:
    """Both are asked whatever a full check asks."""
    reports = {side: check(study, side) for side in (old, new)}
    both = Reference(f"{new.label} against {old.label}", None, "live")
    judge, notes = Judge(study.package, study.name, both), []
    for topic in filter(new.answers.__contains__, old.answers):
        with judge.layer(0, topic):
            for name in filter(new.answers[topic].__contains__, old.answers[topic]):
                before, now = old.answers[topic][name], new.answers[topic][name]
                if _is_text(before) or _is_text(now):
                    note = f"It was {before}, and is {now}."
                    judge.decide(name, (float(before != now), 0.0), None, note)
                elif np.size(before) or np.size(now):
                    judge.decide(name, largest_gap(now, before, allowed, allowed), None)
                    judge.keep(now, before)
    for side, other in ((old, new), (new, old)):
        with judge.layer(0):
            for note in _notes(reports[side], Verdict.NOT_COMPARABLE):
                if note not in _notes(reports[other], Verdict.NOT_COMPARABLE):
                    judge.record("answer", Verdict.DISAGREE, f"Only in {side.label}: {note}")
        known, elsewhere = (_notes(reports[s], Verdict.KNOWN_DIFFERENCE) for s in (side, other))
        notes += [
            f"Known fault seen only in {side.label}: {note.partition(': ')[2]}."
            for note in known
            if note not in elsewhere
        ]
    return Report.joined(
        [judge.report(), *(Report((), tuple(notes), s.versions) for s in (old, new))]
    )


def compare_environments(
    old: str, new: str, studies: Iterable[Study] | None = None, profile: Profile = "tight"
) -> Report:
    """Put the same questions to two R environments. Whatever changes is a disagreement.

    `studies` are by default the built-in ones. A package that either lacks is passed over, with a
    note. The `profile` counts both as an absolute and as a relative tolerance.
    """
    allowed, reports = allowance_of(profile), []
    for study in built_in_studies() if studies is None else studies:
        references = []
        for name in (old, new):
            with r_bridge.using(name):
                routing.candidates()  # a misspelt name is an error
                try:
                    references.append(Reference.from_r(study.package))
                except r_bridge.RUnavailableError:
                    reports.append(Report((), (f"{name} lacks {study.package}.",)))
        if len(references) == 2:
            reports.append(_changes(study, references[0], references[1], allowed))
    if not (report := Report.joined(reports)).rows:
        raise ModelError(f"There is nothing to compare. {' '.join(report.notes)}")
    return report
