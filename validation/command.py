"""Cross-check pyirt, or your own program, against R.

examples:
  pyirt validate                          the built-in suite; recorded answers where R is absent
  pyirt validate --examples 50            random studies against live R
  pyirt validate answers.csv --items V1:V20
  pyirt validate norms.csv --raw score --group age_group
  pyirt validate --port "Rscript my_fit.R" --check 2PL --kinds missing --report port.html
  pyirt validate answers.csv --env default --against mirt-1.46.1     what an upgrade changes
"""

import argparse
import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyirt
from pyirt.cli.options import add_file_options, add_worker_options, executor_of
from pyirt.cli.reading import read_item_file, read_norm_file
from pyirt.data.atomic import check_output
from pyirt.errors import ModelError, PyirtError
from r_bridge.environments import PACKAGES
from validation.ports import command as ports

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from pyirt.data.responses import Responses
    from validation.report import Report
    from validation.studies import Study

DISAGREES = 1
_FORMATS: dict[str, Callable[["Report"], str]] = {
    "table": lambda report: report.to_text() + "\n",
    "csv": lambda report: report.to_csv(),
    "json": lambda report: report.to_json(),
    "junit": lambda report: report.to_junit(),
}


def _profile(text: str) -> str | float:
    return text if text.isalpha() else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group().add_argument
    what("file", nargs="?", help="your own responses, or raw scores and age groups")
    what(
        "--examples",
        type=int,
        metavar="N",
        help="N random studies for each package, or cases for a port",
    )
    what("--live", action="store_true", help="fail if R lacks a package")
    what("--recorded", action="store_true", help="use the recorded answers even if R is there")
    what("--record", action="store_true", help="rebuild the recorded answers from live R")
    add = parser.add_argument
    add("--package", choices=PACKAGES, action="append", help="check only this one (repeatable)")
    add("--itemtype", action="append", help="for a file, --examples or scores (repeatable)")
    add("--one-group", action="store_true", help="for --examples: no multiple-group studies")
    add("--env", metavar="NAME", help="the R environment, as `pyirt r status` lists it")
    add("--against", metavar="NAME", help="a second R environment, to compare with that of --env")
    add(
        "--profile",
        type=_profile,
        help="for --port and --against: tight, default, loose or a number",
    )
    add("--timeout", type=float, metavar="SECONDS", help="for one call of R, or of the port")
    add("--seed", type=int, default=0, help="for --examples and --port (default: 0)")
    add("--format", choices=_FORMATS, default="table", help="all but table list every comparison")
    add("--report", metavar="FILE", action="append", help="also write a .html, .json or JUnit .xml")
    ports.add_arguments(parser)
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


def _refuse_idle_options(arguments: argparse.Namespace) -> None:
    """One that is ignored would make a run look like a check that it is not."""
    is_port, is_pair = arguments.port is not None, bool(arguments.against)
    needs: dict[tuple[str, ...], tuple[bool, str]] = {
        ("raw", "group", "items"): (bool(arguments.file), "names columns, so it needs a file"),
        ("workers", "cluster", "journal"): (
            arguments.examples is not None and not is_port,
            "is for --examples, without --port",
        ),
        ports.ONLY_FOR_PORTS: (is_port, "is for --port"),
        ("profile",): (is_port or is_pair, "is for --port or --against"),
        ("against",): (bool(arguments.env), "needs the other environment as --env"),
        ("live", "recorded", "record", "one_group"): (
            not (is_port or is_pair),
            "does not go with --port or --against",
        ),
        ("against", "package"): (not is_port, "does not go with --port"),
        ("examples",): (not is_pair, "does not go with --against"),
    }
    for options, (is_met, fault) in needs.items():
        for name in options:
            given = getattr(arguments, name)
            if given is not None and given is not False and not is_met:
                raise ModelError(f"--{name.replace('_', '-')} {fault}.")


def _report(arguments: argparse.Namespace) -> "Report":
    from validation import Report, compare_environments, run_suite
    from validation.recording import record
    from validation.suite import built_in_studies

    packages = list(dict.fromkeys(arguments.package or PACKAGES))
    if arguments.port is not None:
        return ports.run(arguments)
    if arguments.against:
        studies = _studies_in_file(arguments) if arguments.file else built_in_studies()
        chosen = (study for study in studies if study.package in packages)
        profile = "tight" if arguments.profile is None else arguments.profile
        return compare_environments(arguments.env, arguments.against, chosen, profile)
    if arguments.record:
        return Report.joined(map(record, packages))
    if arguments.file or arguments.examples is not None:
        with executor_of(arguments) as executor:
            return Report.joined(_live_reports(arguments, packages, executor))
    source = "live" if arguments.live else "recorded" if arguments.recorded else "auto"
    return run_suite(source, tuple(packages))


def run(arguments: argparse.Namespace) -> int:
    import r_bridge
    from validation.formats import FORMATS, written

    _refuse_idle_options(arguments)
    for path in arguments.report or ():
        check_output(path, tuple(FORMATS), arguments.file)
    with r_bridge.using(
        arguments.env, timeout=arguments.timeout if arguments.port is None else None
    ):
        report = _report(arguments)
    sys.stdout.write(_FORMATS[arguments.format](report))
    for path in arguments.report or ():
        written(FORMATS[Path(path).suffix.lower()], report, path)
    return 0 if report.ok else DISAGREES
