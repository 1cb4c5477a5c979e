"""Fit an item response model to a CSV file and print its item parameters.

examples:
  pyirt fit answers.csv
  pyirt fit answers.csv --items Q1:Q20 --itemtype Rasch --se
  pyirt fit answers.csv --missing 7,9 --format csv > items.csv
"""

import argparse
import sys

import pyirt
from pyirt.cli.options import add_file_options, as_csv, read_item_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a row for each person, or the columns id, item and resp")
    add("--itemtype", help="Rasch, 2PL, 3PL, graded, gpcm, ... (default: 2PL or graded)")
    add("--se", action="store_true", help="add standard errors")
    add("--compat", action="store_true", help="follow mirt's conventions")
    add("--format", choices=("table", "csv"), default="table")
    add_file_options(parser)


def run(arguments: argparse.Namespace) -> int:
    responses, weights, _ = read_item_file(arguments)
    fit = pyirt.mirt(
        responses,
        itemtype=arguments.itemtype,
        se=arguments.se,
        survey_weights=weights,
        compat=arguments.compat,
    )
    if arguments.format == "table":
        print(fit.to_text())
    else:
        sys.stdout.write(as_csv(fit.main_table()))
        for note in fit.notes:
            print(f"Note: {note}", file=sys.stderr)
    return 0
