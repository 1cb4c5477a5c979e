"""Run a published study again.

examples:
  pyirt study invariance --seed 1
  pyirt study invariance lesson_simulation.csv
  pyirt study norming --journal norming.jsonl
  pyirt study norming --repetitions 20 --methods fit_norms,betabinomial
  pyirt study norming --cluster tcp://scheduler:8786
  pyirt study scaling --report scaling.html
"""

import argparse

import pyirt
from pyirt.cli.options import add_worker_options, executor_of, names, numbers
from pyirt.data.atomic import check_output


def _number(value: float) -> str:
    return f"{round(value, 3):g}"


def _invariance(arguments: argparse.Namespace) -> None:
    from validation.published import invariance

    file = arguments.file
    sample = invariance.read_sample(file) if file else invariance.simulated(arguments.seed)
    print(invariance.study(sample).to_string(na_rep="", float_format=_number))


def _norming(arguments: argparse.Namespace) -> None:
    from pyirt.data.writing import write_table
    from validation.published.norming import study

    if arguments.output:
        check_output(arguments.output, (".csv",), arguments.journal)
    with pyirt.workers(arguments.workers, arguments.cluster) as executor:
        cycles = study.run_cycles(
            arguments.repetitions,
            arguments.methods or study.PAPERS_METHODS,
            arguments.design,
            arguments.sizes or study.SIZES,
            arguments.seed,
            executor,
            arguments.journal,
        )
    print(f"{len(cycles) // cycles['method'].nunique():,} cycles; design: {arguments.design}")
    for title, table in study.summaries(cycles).items():
        print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")
    if arguments.output:
        write_table(cycles.set_index("population"), arguments.output)


def _scaling(arguments: argparse.Namespace) -> None:
    import pandas as pd

    from validation.published import scaling

    if arguments.report:
        check_output(arguments.report, (".html",))
    columns = {}
    with executor_of(arguments) as executor:
        for name, true in (("invariant", 1), ("not invariant", 4)):
            design = scaling.Design(true, arguments.countries, arguments.pupils)
            found = scaling.analysed(
                scaling.simulated(design, arguments.seed), arguments.seed, executor
            )
            columns[name] = scaling.summary(found)
    print(found._headline()[0], pd.DataFrame(columns).to_string(float_format=_number), sep="\n\n")
    if arguments.report:
        found.to_html(arguments.report)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="of the simulation")
    studies = parser.add_subparsers(required=True, metavar="STUDY")
    invariance = studies.add_parser("invariance", help="item parameters in two halves of a sample")
    invariance.add_argument(
        "file",
        nargs="?",
        help="a sample with the items, theta and random_upper (default: simulate)",
    )
    norming = studies.add_parser("norming", help="continuous against conventional norms")
    add = norming.add_argument
    add("--repetitions", type=int, default=1000, help="in each cell (default: 1000)")
    add(
        "--methods",
        type=names,
        help="SPCN, CN1, CN3, CN6, CN12 (the default), fit_norms, cnorm, betabinomial, shash",
    )
    add(
        "--design",
        choices=("logistic", "probit", "others"),
        default="logistic",
        help="the paper's, with these item curves, or eleven harder populations",
    )
    add("--sizes", type=numbers(int), metavar="700,1400", help="of the samples (default: the six)")
    add("--output", metavar="FILE", help="write every cycle's measures as .csv")
    add_worker_options(norming)
    scaling = studies.add_parser("scaling", help="an index across countries, in four scalings")
    scaling.add_argument("--countries", type=int, default=37)
    scaling.add_argument("--pupils", type=int, default=166_709)
    scaling.add_argument("--report", metavar="FILE", help="of the sample that is not invariant")
    add_worker_options(scaling, journal=False)
    for each, study in ((invariance, _invariance), (norming, _norming), (scaling, _scaling)):
        each.add_argument("--seed", type=int, default=argparse.SUPPRESS, help="of the simulation")
        each.set_defaults(study=study)


def run(arguments: argparse.Namespace) -> int:
    arguments.study(arguments)
    return 0
