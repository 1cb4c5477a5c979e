"""Calibrate two halves of a sample apart, and name the items that moved.

examples:
  pyirt invariance answers.csv --seed 1
  pyirt invariance answers.csv --split sum
  pyirt invariance long.csv --split cov_gender --plot items.png
"""

import argparse

import pyirt
from pyirt.cli.options import add_file_options
from pyirt.cli.output import PLOT_SUFFIXES, add_output_options, check_outputs, emit, save_plot
from pyirt.cli.reading import read_item_file

_RULES = ("random", "sum", "other")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a row for each person, or the columns id, item and resp")
    add("--split", default="random", help="random (default), sum, other, or a column")
    add("--itemtype", help="Rasch, 2PL, graded, gpcm, ... (default: 2PL or graded)")
    add("--marginal", action="store_true", help="marginal fits after --split sum, which is invalid")
    add("--seed", type=int, help="of a random split")
    add("--plot", metavar="FILE", help="write the plot of difficulties, as .png, .svg or .pdf")
    add_file_options(parser, weights=False)
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_outputs(arguments, arguments.file, plot=PLOT_SUFFIXES)
    column = None if arguments.split in _RULES else arguments.split
    responses, _, values = read_item_file(arguments, column, is_group=False)
    found = pyirt.check_invariance(
        responses,
        values if column else arguments.split,
        arguments.itemtype,
        marginal=arguments.marginal,
        seed=arguments.seed,
    )
    if arguments.plot:
        save_plot(found, arguments.plot, (5.5, 5.5))
    emit(arguments, found.to_text, found.items, found.notes)
    return 0
