"""Cross-check pyirt against R, on built-in studies, random ones, or your own file.

examples:
  pyirt validate                          the built-in suite; recorded answers where R is absent
  pyirt validate --examples 50            random studies against live R
  pyirt validate answers.csv --items V1:V20
  pyirt validate norms.csv --raw score --group age_group
"""

import argparse
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pyirt
from pyirt.cli.options import add_file_options, as_csv, read_item_file
from pyirt.errors import ModelError, PyirtError
from r_bridge.environments import PACKAGES

if TYPE_CHECKING:
    from pyirt.data.responses import Responses
    from validation.report import Report
    from validation.studies import Study

DISAGREES = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group().add_argument
    what("file", nargs="?", help="your own responses, or raw scores and age groups")
    what("--examples", type=int, metavar="N", help="N random studies for each package")
    what("--live", action="store_true", help="fail if R lacks a package")
    what("--recorded", action="store_true", help="use the recorded answers even if R is there")
    what("--record", action="store_true", help="rebuild the recorded answers from live R")
    add = parser.add_argument
    add("--package", choices=PACKAGES, action="append", help="check only this one (repeatable)")
    add("--itemtype", action="append", help="for a file or --examples: this type (repeatable)")
    add("--one-group", action="store_true", help="for --examples: no multiple-group studies")
    add("--env", metavar="NAME", help="the R environment, as `pyirt r status` lists it")
    add("--timeout", type=float, metavar="SECONDS", help="the longest that one R call may take")
    add("--seed", type=int, default=0, help="for --examples (default: 0)")
    add("--format", choices=("table", "csv"), default="table", help="csv lists every comparison")
    add_file_options(parser)
    add = parser.add_argument_group("a file of raw scores").add_argument
    add("--raw", metavar="COLUMN", help="the raw score")
    add("--group", metavar="COLUMN", help="the age group, as a number")
    add("--age", metavar="COLUMN", help="the exact age (optional)")
    add("--descend", action="store_true", help="a lower raw score is better")


def _usable_split(responses: "Responses", weights: Any) -> str | None:
    """On a short, easy test only perfect scores lie above the median."""
    for split in ("median", "mean"):
        with contextlib.suppress(PyirtError), warnings.catch_warnings(action="ignore"):
            pyirt.andersen_test(responses, split, weights)
            return split
    return None


def _studies_in_file(arguments: argparse.Namespace) -> Iterator["Study"]:
    from pyirt.data.files import column_named, read_table
    from pyirt.data.responses import declared
    from validation.studies import MirtStudy, NormStudy, RaschStudy

    if not (arguments.raw or arguments.group or arguments.age):
        responses, weights, _ = read_item_file(arguments)
        is_binary = max(map(len, responses.categories)) <= 2
        usual = ("2PL", "Rasch") if is_binary else ("graded", "gpcm", "Rasch")
        for itemtype in arguments.itemtype or usual:
            yield MirtStudy(itemtype, responses, {"itemtype": itemtype, "survey_weights": weights})
        if not is_binary:
            return
        split = _usable_split(responses, weights)
        name = (
            f"conditional Rasch, {split} split" if split else "conditional Rasch, no usable split"
        )
        yield RaschStudy(name, responses, weights, split)
        return
    if not (arguments.raw and arguments.group):
        raise ModelError("Norms need both --raw and --group.")
    table = read_table(arguments.file, arguments.encoding)
    names = {option: getattr(arguments, option) for option in ("raw", "group", "age", "weights")}
    columns = {option: table[column_named(table, name)] for option, name in names.items() if name}
    raw = columns.pop("raw")
    raw = raw.mask(raw.isin(declared(arguments.missing, "missing")))
    yield NormStudy(
        "norms",
        raw,
        columns.pop("group"),
        {**columns, "descend": arguments.descend, "real": arguments.real},
    )


def _live_reports(arguments: argparse.Namespace, packages: list[str]) -> Iterator["Report"]:
    """A package that R lacks is passed over with a note, unless it was asked for or is the last."""
    import r_bridge
    from validation import Report, check, explore

    jobs: list[tuple[str, Callable[[], Report]]]
    if arguments.file:
        studies = (study for study in _studies_in_file(arguments) if study.package in packages)
        jobs = [(study.package, partial(check, study)) for study in studies]
    else:
        jobs = [
            (
                p,
                partial(
                    explore,
                    p,
                    arguments.examples,
                    arguments.seed,
                    _tick,
                    arguments.itemtype or (),
                    arguments.one_group,
                ),
            )
            for p in packages
        ]
    if not jobs:
        raise ModelError(f"This file has nothing for {' or '.join(packages)} to check.")
    lacking = []
    for package, job in jobs:
        try:
            yield job()
        except r_bridge.RUnavailableError:
            lacking.append(package)
            if arguments.package or len(lacking) == len(jobs):
                raise
            yield Report((), (f"{package} is not installed in R, so it was not checked.",))


def _tick(report: "Report") -> None:
    if sys.stderr.isatty():
        print("." if report.counts["disagree"] == 0 else "x", end="", file=sys.stderr, flush=True)


def run(arguments: argparse.Namespace) -> int:
    import r_bridge
    from validation import Report, run_suite
    from validation.recording import record

    if not arguments.file and (arguments.raw or arguments.group or arguments.items):
        raise ModelError("--raw, --group and --items name columns, so they need a file.")
    packages = list(dict.fromkeys(arguments.package or PACKAGES))
    with r_bridge.using(arguments.env, timeout=arguments.timeout):
        if arguments.record:
            report = sum(map(record, packages), Report(()))
        elif arguments.file or arguments.examples is not None:
            report = sum(_live_reports(arguments, packages), Report(()))
        else:
            source = "live" if arguments.live else "recorded" if arguments.recorded else "auto"
            report = run_suite(source, tuple(packages))
    if arguments.format == "csv":
        sys.stdout.write(as_csv(report.table.set_index("family")))
    else:
        print(report.to_text())
    return 0 if report.ok else DISAGREES
