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
from pyirt.cli.options import (
    add_file_options,
    add_worker_options,
    as_csv,
    executor_of,
    read_item_file,
    read_norm_file,
)
from pyirt.errors import ModelError, PyirtError
from r_bridge.environments import PACKAGES

if TYPE_CHECKING:
    from concurrent.futures import Executor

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
    add_worker_options(parser)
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
    options = read_norm_file(arguments)
    yield NormStudy("norms", options.pop("raw"), options.pop("group"), options)


def _live_reports(
    arguments: argparse.Namespace, packages: list[str], executor: "Executor | None"
) -> Iterator["Report"]:
    """A package that R lacks is passed over with a note, unless it was asked for or is the last."""
    import r_bridge
    from validation import Report, check, explore

    jobs: list[tuple[str, Callable[[], Report]]]
    if arguments.file:
        studies = (study for study in _studies_in_file(arguments) if study.package in packages)
        jobs = [(study.package, partial(check, study)) for study in studies]
    else:
        options = {"itemtypes": arguments.itemtype or (), "one_group": arguments.one_group}
        options |= {"progress": _tick, "executor": executor}
        jobs = []
        for package in packages:
            journal = arguments.journal and f"{arguments.journal}.{package}"
            explored = partial(
                explore, package, arguments.examples, arguments.seed, journal=journal, **options
            )
            jobs.append((package, explored))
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
    is_shared = arguments.workers is not None or arguments.cluster
    if (is_shared or arguments.journal) and arguments.examples is None:
        raise ModelError("--workers, --cluster and --journal are for --examples.")
    with (
        r_bridge.using(arguments.env, timeout=arguments.timeout),
        executor_of(arguments) as executor,
    ):
        if arguments.record:
            report = sum(map(record, packages), Report(()))
        elif arguments.file or arguments.examples is not None:
            report = sum(_live_reports(arguments, packages, executor), Report(()))
        else:
            source = "live" if arguments.live else "recorded" if arguments.recorded else "auto"
            report = run_suite(source, tuple(packages))
    if arguments.format == "csv":
        sys.stdout.write(as_csv(report.table.set_index("family")))
    else:
        print(report.to_text())
    return 0 if report.ok else DISAGREES
