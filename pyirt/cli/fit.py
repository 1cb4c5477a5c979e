"""Fit an item response model to a file and print its item parameters.

examples:
  pyirt fit answers.csv
  pyirt fit answers.csv --items Q1:Q20 --itemtype Rasch --se
  pyirt fit answers.csv --missing 7,9 --format csv > items.csv
  pyirt fit answers.xlsx --report fit.html --save model.json --output items.xlsx
  pyirt fit answers.sav --group country --invariance slopes,intercepts,free_means,free_var
  pyirt fit answers.csv --model 2 --rotate varimax
  pyirt fit answers.csv --model "F1 = 1-10; F2 = 11-20; COV = F1*F2" --save model.json
  pyirt fit answers.csv --specific 1,1,1,2,2,2,3,3,3,NA
"""

import argparse
from typing import Any

import pyirt
from pyirt.cli.options import add_file_options, names
from pyirt.cli.output import add_output_options, check_outputs, emit
from pyirt.cli.reading import read_item_file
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
    add("--group", metavar="COLUMN", help="fit several groups")
    add("--invariance", type=names, default=(), help="keywords as in mirt, and anchor items")
    add("--save", metavar="FILE.json", help="write the model, for `pyirt score` and pyirt.load")
    add("--report", metavar="FILE.html", help="write estimates, fit statistics and plots")
    add_file_options(parser)
    add_output_options(parser)


def _fit(arguments: argparse.Namespace) -> "pyirt.MirtFit":
    responses, weights, groups = read_item_file(arguments, arguments.group)
    options: dict[str, Any] = {
        name: getattr(arguments, name) for name in ("itemtype", "se", "compat")
    }
    if arguments.group:
        options |= {"group": groups, "invariance": arguments.invariance}
    model = arguments.model and arguments.model.replace(";", "\n")
    if arguments.specific is None:
        model = int(model) if model and model.isdecimal() else model or 1
        call: Any = pyirt.multiple_group if arguments.group else pyirt.mirt
        fit: pyirt.MirtFit = call(responses, model, survey_weights=weights, **options)
        return fit
    specific = [
        int(name) if name.isdecimal() else None if name in ("", "NA") else name
        for name in arguments.specific
    ]
    return pyirt.bfactor(responses, specific, model, survey_weights=weights, **options)


def run(arguments: argparse.Namespace) -> int:
    check_outputs(arguments, arguments.file, save=(".json",), report=(".html",))
    is_for_people = arguments.format == "table" and not arguments.output
    if arguments.rotate and arguments.se and not is_for_people:
        raise ModelError("Loadings have no standard errors. Leave out --rotate or --se.")
    if arguments.invariance and not arguments.group:
        raise ModelError("--invariance is across groups, so name their column with --group.")
    fit = _fit(arguments)
    has_loadings = arguments.rotate or (fit.table.is_exploratory and is_for_people)
    loadings = fit.summary(arguments.rotate) if has_loadings else None
    if arguments.save:
        fit.save(arguments.save)
    if arguments.report:
        fit.to_html(arguments.report)

    def text() -> str:
        if loadings is None:
            return fit.to_text()
        tables = {
            f"Loadings, rotation {arguments.rotate or 'oblimin'}": loadings,
            "Factor correlations": fit.factor_correlations(arguments.rotate),
        }
        shown = (
            f"{name}\n{t.to_string(float_format='{:.3f}'.format)}" for name, t in tables.items()
        )
        return "\n\n".join([fit.to_text(), *shown])

    emit(arguments, text, fit.main_table() if loadings is None else loadings, fit.notes)
    return 0
