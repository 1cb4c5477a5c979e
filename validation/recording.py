"""Rebuild the recorded answers from live R."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from r_bridge import routing
from validation.reference import RECORDINGS, Reference
from validation.report import Report
from validation.suite import built_in_studies, check


def _plain(value: Any) -> Any:
    return np.asarray(value, float).tolist()


def record(package: str) -> Report:
    """Check the built-in studies of one package live, and keep R's answers if they pass."""
    versions = routing.session_of(routing.package(package).environment).versions
    report, cases = Report(()), {}
    for study in built_in_studies():
        if study.package == package:
            reference = Reference.from_r(package)
            report += check(study, reference)
            cases[study.name] = reference.answers
    if not report.ok:
        return report + Report((), (f"The recording of {package} was left as it was.",))
    origin = json.dumps({name: versions[name] for name in ("R", "rpy2", package)})
    lines = (
        f"{json.dumps(name)}: {json.dumps(case, default=_plain)}" for name, case in cases.items()
    )
    path = Path(str(RECORDINGS)) / f"{package}.json"
    path.write_text(
        f'{{"versions": {origin}, "cases": {{\n' + ",\n".join(lines) + "\n}}\n", "utf-8"
    )
    return report + Report((), (f"Wrote {path}.",))
