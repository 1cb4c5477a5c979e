"""A report as JSON, JUnit XML or HTML."""

import json
import math
import os
import platform
import re
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from xml.etree import ElementTree

import pyirt
from pyirt.data.atomic import check_output, replacing
from validation.report import Report, Verdict, worst

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def versions() -> dict[str, str]:
    own = {"pyirt": pyirt.__version__, "Python": platform.python_version()}
    return own | {name: version(name) for name in ("numpy", "scipy", "pandas", "numba")}


def provenance(report: Report) -> dict[str, str]:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return {"date": date, **versions(), **report.settings}


def as_json(report: Report) -> str:
    def plain(cell: object) -> object:
        return None if isinstance(cell, float) and not math.isfinite(cell) else cell

    document = {
        "format": "pyirt report",
        "version": 1,
        "ok": report.ok,
        "counts": report.counts,
        "causes": report.causes,
        "diagnosis": report.diagnosis.splitlines(),
        "notes": report.notes,
        "provenance": provenance(report),
        "rows": [
            {name: plain(cell) for name, cell in row._asdict().items()} for row in report.rows
        ],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def as_junit(report: Report) -> str:
    """A case that is not comparable is skipped. The test "run" fails if the run as a whole does."""
    suite = ElementTree.Element("testsuite", name="pyirt validate")
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in provenance(report).items():
        ElementTree.SubElement(properties, "property", name=name, value=value)
    tags = {Verdict.DISAGREE: "failure", Verdict.NOT_COMPARABLE: "skipped"}
    for rows in report.by_case():
        first, verdict = rows[0], worst(row.verdict for row in rows)
        group = f"{first.family} ({first.reference}, {first.source})"
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=first.case)
        lines = [f"{row.verdict}: {row}" for row in rows if row.verdict == verdict != Verdict.AGREE]
        if verdict in tags:
            ElementTree.SubElement(case, tags[verdict], message=lines[0]).text = "\n".join(lines)
        elif lines:
            ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
    if not report.ok and not report.counts[Verdict.DISAGREE]:
        case = ElementTree.SubElement(suite, "testcase", classname="pyirt", name="run")
        ElementTree.SubElement(case, "failure", message="Too few cases could be compared.")
    for name, path in {
        "tests": "testcase",
        "failures": "*/failure",
        "skipped": "*/skipped",
    }.items():
        suite.set(name, str(len(suite.findall(path))))
    suite.set("errors", "0")
    (root := ElementTree.Element("testsuites")).append(suite)
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, "unicode")) + "\n"


def as_html(report: Report) -> str:
    from validation.page import page_of

    return page_of(report, provenance(report))


FORMATS: dict[str, Callable[[Report], str]] = {".html": as_html, ".json": as_json, ".xml": as_junit}


def written(
    form: Callable[[Report], str], report: Report, path: str | os.PathLike[str] | None
) -> str:
    if path is not None:
        check_output(path, [suffix for suffix, known in FORMATS.items() if known is form])
    text = form(report)
    if path is not None:
        with replacing(path) as draft:
            draft.write_text(text, "utf-8", "backslashreplace")
    return text
