"""Run a published study again.

examples:
  pyirt study invariance --seed 1
  pyirt study invariance lesson_simulation.csv
"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", choices=("invariance",))
    add(
        "file",
        nargs="?",
        help="a sample with the items, theta and random_upper (default: simulate)",
    )
    add("--seed", type=int, default=0, help="of the simulation")


def run(arguments: argparse.Namespace) -> int:
    from validation.published import invariance

    file = arguments.file
    sample = invariance.read_sample(file) if file else invariance.simulated(arguments.seed)
    print(invariance.study(sample).to_string(na_rep="", float_format=lambda x: f"{round(x, 3):g}"))
    return 0
