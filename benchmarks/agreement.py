"""The deep run over all checks, and docs/agreement.md, which is made from it.

    python benchmarks/agreement.py FOLDER [--workers N] [--only NAME ...]

FOLDER keeps a journal for each part, so a stopped run resumes. It needs both versions of mirt,
and every other package in some environment.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import pyirt
import r_bridge
import validation
from pyirt.cli.options import add_worker_options, executor_of
from pyirt.numerics.jobs import Journal, run_jobs
from r_bridge import environments, routing
from validation.ports.questions import Case
from validation.ports.run import question_of
from validation.report import Report, Row

from agreement_page import page_of

PAGE = Path(__file__).parents[1] / "docs" / "agreement.md"
# Examples and a seed for `explore`. R's speed decides the shares.
STUDIES = {
    "mirt 1.46.1": (50, 1),
    "mirt 1.41": (20, 2),
    "psychotools 0.7-4": (400, 1),
    "cNORM 3.6.0": (400, 1),
    "lme4 2.0-6": (2200, 1),
    "WeMix 4.0.3": (50, 1),
}
BATCH = 25
# Batches for `check_port`, with pyirt as the port.
ESTIMATES = {"2PL": 12, "graded": 8, "gpcm": 6, "nominal": 4, "Rasch": 4, "2 factors": 1, "4PL": 1}
ESTIMATES |= dict.fromkeys(("3PL", "gpcmIRT", "rsm", "grsm", "pcm"), 2)
SCORED = ("2PL", "Rasch", "3PL", "4PL", "graded", "gpcm", "gpcmIRT", "nominal", "rsm", "grsm")
OF_MIRT = {(check, None): n for check, n in ESTIMATES.items()}
OF_MIRT |= {("EAP", itemtype): 3 for itemtype in SCORED}
OF_MIRT |= {(m, t): 1 for m in ("MAP", "ML", "WLE") for t in ("2PL", "3PL", "graded", "gpcm")}
SLOW = (
    "2 factors",
    "4PL",
    "Rasch",
    "rsm",
    "pcm",
)  # on 1.41, whose fault in the variance needs evidence
PORTS = {
    "mirt 1.46.1": OF_MIRT,
    "mirt 1.41": {key: 1 + n // 4 for key, n in OF_MIRT.items() if key[0] not in SLOW},
    "psychotools 0.7-4": {(c, None): 20 for c in ("raschmodel", "pcmodel", "rsmodel", "andersen")},
    "cNORM 3.6.0": {("conventional", None): 16, ("cnorm", None): 4, ("betabinomial", None): 2},
}


def environment_with(label):
    package, version = label.split()
    for environment in environments.found():
        if routing.session_of(environment).versions.get(package) == version:
            return environment.name
    sys.exit(f"No R environment has {label}.")


def pyirt_as_a_port(question, data, items=None):
    found = question.solve(pyirt, Case(data, items))
    table = found.frame(found.values)
    return table.reset_index() if table.index.nlevels > 1 else table


def port_rows(environment, job):
    check, itemtype, seed = job
    question = question_of(check, itemtype)
    options = {"profile": "tight", "reference": "R", "timeout": None, "shrink": False}
    kinds = [kind for kind in question.kinds if kind != "long" or (itemtype, seed) == ("2PL", 0)]
    with r_bridge.using(environment, timeout=300):
        port = partial(pyirt_as_a_port, question)
        return validation.check_port(
            port, check, itemtype=itemtype, kinds=kinds, examples=BATCH, seed=seed, **options
        ).rows


def ports(label, folder, executor):
    first = 100 * list(PORTS).index(label)
    jobs = [(*key, first + seed) for key, n in PORTS[label].items() for seed in range(n)]
    journal = Journal(folder / f"ports, {label}", {"by": pyirt.BACKEND, "jobs": jobs})
    batches = run_jobs(partial(port_rows, environment_with(label)), jobs, executor, journal)
    return Report(tuple(Row.revived(row) for rows in batches for row in rows))


def studies(label, folder, executor):
    with r_bridge.using(environment_with(label), timeout=300):
        options = {"executor": executor, "journal": folder / label}
        return validation.explore(label.split()[0], *STUDIES[label], **options)


def main():
    parts = {label: partial(studies, label) for label in STUDIES}
    parts |= {f"ports, {label}": partial(ports, label) for label in PORTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, help="and write no page")
    add_worker_options(parser, journal=False)
    arguments, reports = parser.parse_args(), {}
    arguments.folder.mkdir(exist_ok=True)
    with executor_of(arguments) as executor:
        for name in arguments.only or parts:
            reports[name] = report = parts[name](arguments.folder, executor)
            print(name, report.counts, flush=True)
            if not report.ok:
                print(report.diagnosis, flush=True)
    if not arguments.only:
        PAGE.write_text(page_of(reports), "utf-8")
    return not Report.joined(reports.values()).ok


if __name__ == "__main__":
    sys.exit(main())
