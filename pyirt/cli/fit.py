"""Fit an item response model to a CSV file and print its item parameters.

examples:
  pyirt fit answers.csv
  pyirt fit answers.csv --items Q1:Q20 --itemtype Rasch --se
  pyirt fit answers.csv --missing 7,9 --format csv > items.csv
  pyirt fit answers.csv --model 2 --rotate varimax
  pyirt fit answers.csv --model "F1 = 1-10; F2 = 11-20; COV = F1*F2" --save model.json
  pyirt fit answers.csv --specific 1,1,1,2,2,2,3,3,3,NA
"""

import argparse
import sys
from typing import Any

import pyirt
from pyirt.cli.options import add_file_options, as_csv, names, read_item_file
from pyirt.data.output import check_output
from pyirt.errors import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="a row for each person, or the columns id, item and resp")
    add("--itemtype", help="Rasch, 2PL, 3PL, graded, gpcm, ... (default: 2PL or graded)")
    add("--model", help="a number of exploratory factors, or mirt syntax with ; between lines")
    add("--specific", type=names, metavar="1,1,2,NA", help="each item's specific factor or NA")
    add("--rotate", help="print loadings: oblimin, varimax, promax, geominQ, geominT or none")
    add("--se", action="store_true", help="add standard errors")
    add("--compat", action="store_true", help="follow mirt's conventions")
    add("--save", metavar="FILE.json", help="write the model, for pyirt.load")
    add("--format", choices=("table", "csv"), default="table")
    add_file_options(parser)


def _fit(arguments: argparse.Namespace) -> "pyirt.MirtFit":
    responses, weights, _ = read_item_file(arguments)
    options: dict[str, Any] = {
        name: getattr(arguments, name) for name in ("itemtype", "se", "compat")
    }
    model = arguments.model and arguments.model.replace(";", "\n")
    if arguments.specific is None:
        model = int(model) if model and model.isdecimal() else model or 1
        return pyirt.mirt(responses, model, survey_weights=weights, **options)
    specific = [
        int(name) if name.isdecimal() else None if name in ("", "NA") else name
        for name in arguments.specific
    ]
    return pyirt.bfactor(responses, specific, model, survey_weights=weights, **options)


def run(arguments: argparse.Namespace) -> int:
    if arguments.save:
        check_output(arguments.save, (".json",), arguments.file)
    if arguments.rotate and arguments.se and arguments.format == "csv":
        raise ModelError("Loadings have no standard errors. Leave out --rotate or --se.")
    fit = _fit(arguments)
    has_loadings = arguments.rotate or (fit.table.is_exploratory and arguments.format == "table")
    loadings = fit.summary(arguments.rotate) if has_loadings else None
    if arguments.save:
        fit.save(arguments.save)
    if arguments.format == "csv":
        sys.stdout.write(as_csv(fit.main_table() if loadings is None else loadings))
        for note in fit.notes:
            print(f"Note: {note}", file=sys.stderr)
        return 0
    print(fit.to_text())
    if loadings is not None:
        tables = {
            f"Loadings, rotation {arguments.rotate or 'oblimin'}": loadings,
            "Factor correlations": fit.factor_correlations(arguments.rotate),
        }
        for title, table in tables.items():
            print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}")
    return 0
