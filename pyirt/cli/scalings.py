"""Scale an index across countries in four ways, and see whether a prediction changes.

examples:
  pyirt scalings pupils.csv --items books:occupation --group country
  pyirt scalings pupils.csv --items books:occupation --group country --school school \\
      --outcome pv1:pv5 --covariates sex --weights weight --report report.html
  pyirt scalings asg*.sav ash*.sav --items ASBG04,ASBH10,ASBH11 --group IDCNTRY --school IDSCHOOL \\
      --outcome ASMMAT01:ASMMAT05 --weights HOUWGT --report report.html --bootstrap 200
"""

import argparse
import warnings
from typing import TYPE_CHECKING, Any

import pyirt
from pyirt.cli.options import add_code_options, add_worker_options, executor_of, names
from pyirt.cli.output import add_output_options, check_outputs, emit
from pyirt.cli.reading import missing_of, source_of, without_codes
from pyirt.errors import ModelError, check_count

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.data.missing import Missing

_COLUMNS = ("outcome", "items", "covariates", "group", "school", "weights")
_IEA_PERSONS = ["IDCNTRY", "IDSTUD"]


def _total(text: str) -> float | str:
    return text if text == "effective" else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a row for each pupil")
    add = parser.add_argument_group("columns").add_argument
    add("--items", type=names, required=True, metavar="A,B,C:F", help="the items of the index")
    add(
        "--reverse", type=names, default=[], metavar="ITEMS", help="those whose codes run downwards"
    )
    add("--group", metavar="COLUMN", help="the country (default: one group)")
    add("--weights", metavar="COLUMN", help="sampling weights")
    add("--outcome", type=names, metavar="PV1:PV5", help="achievement, or its plausible values")
    add("--school", metavar="COLUMN", help="needed with --outcome")
    add("--covariates", type=names, metavar="COLUMNS", help="other predictors")
    add(
        "--person",
        type=names,
        default=_IEA_PERSONS,
        metavar="COLUMNS",
        help="to join files by (default: IDCNTRY,IDSTUD)",
    )
    add_code_options(add)
    add = parser.add_argument_group("the analysis").add_argument
    add("--free-items", type=names, default=[], metavar="ITEMS", help="add partial invariance")
    add("--keep-codes", action="store_true", help="accept items whose codes do not rise")
    add("--free-means", action="store_true", help="estimate the groups' means")
    add("--free-var", action="store_true", help="estimate the groups' variances")
    add("--total", type=_total, default=500, help="of each group's weights: 500, or effective")
    add("--method", choices=("MAP", "WLE", "EAP"), default="MAP", help="of the scores")
    add("--weighting", choices=("reml", "survey"), default="reml", help="of the two-level models")
    add("--imputations", type=int, metavar="M", help="default: one for each plausible value, or 5")
    add("--bootstrap", type=int, metavar="N", help="replicates of schools, from 10, for the report")
    add("--seed", type=int, default=0)
    add("--report", metavar="FILE", help="write everything as one .html page")
    add_output_options(parser)
    add_worker_options(parser, journal=False)


def _without_missing(values: Any, missing: "Missing") -> Any:
    """Codes that were declared for a column by name are taken as stated."""
    if values.ndim == 2:
        return values.apply(_without_missing, missing=missing)
    values = values.mask(values.isin(missing.by_item.get(values.name, ())))
    return without_codes(values, missing.everywhere)


def _read(arguments: argparse.Namespace) -> dict[str, Any]:
    """A table for each option that names columns, and the items as responses."""
    from pyirt.data.columns import columns_named, spelt_out
    from pyirt.data.merging import read_merged

    given = {option: getattr(arguments, option) or [] for option in _COLUMNS}
    asked = {
        option: [value] if isinstance(value, str) else value for option, value in given.items()
    }
    wanted = [name for each in asked.values() for name in each]
    table, meaning = read_merged(
        [source_of(arguments, path) for path in arguments.files],
        wanted,
        arguments.person,
        arguments.school,
        arguments.group,
    )
    columns = {
        option: [c for name in each for c in meaning[name]] for option, each in asked.items()
    }
    columns["outcome"].sort()  # each plausible value keeps its imputation in any file
    used = [column for each in columns.values() for column in each]
    if twice := [column for column in used if used.count(column) > 1]:
        raise ModelError(f"The column {twice[0]!r} is named more than once.")
    parts: dict[str, Any] = {
        option: table[each] if each else None for option, each in columns.items()
    }
    for option in ("group", "school", "weights"):
        if len(columns[option]) > 1:
            raise ModelError(f"--{option} takes one column.")
        if parts[option] is not None:
            parts[option] = parts[option].iloc[:, 0]
    if parts["group"] is not None:
        parts["group"] = parts["group"].convert_dtypes()  # SPSS stores 792 as 792.0
    missing = spelt_out(missing_of(arguments), used)
    for option in ("covariates", "outcome", "weights"):
        if parts[option] is not None:
            parts[option] = _without_missing(parts[option], missing)
    responses = pyirt.Responses(
        parts["items"], missing=missing.within(columns["items"]), real=arguments.real
    )
    if arguments.reverse:
        items: pd.DataFrame = responses.to_frame()
        turned = items[columns_named(items, arguments.reverse)]
        items[turned.columns] = turned.max() + turned.min() - turned
        responses = pyirt.Responses.unchecked(items)
    parts["free_items"] = columns_named(parts["items"], arguments.free_items)
    return parts | {"items": responses}


def run(arguments: argparse.Namespace) -> int:
    from pyirt.survey.resampling import REPLICATES

    needs_outcome = arguments.report or arguments.bootstrap or arguments.covariates
    if bool(arguments.outcome) != bool(arguments.school) or (
        needs_outcome and not arguments.outcome
    ):
        raise ModelError("A prediction, and so a report, needs both --outcome and --school.")
    if arguments.bootstrap is not None:
        check_count("--bootstrap", arguments.bootstrap, *REPLICATES)
        if not arguments.report:
            raise ModelError("The bootstrap's table goes into the report, so give --report.")
    check_outputs(arguments, *arguments.files, report=(".html",))
    parts = _read(arguments)
    options: Any = {name: getattr(arguments, name) for name in ("total", "free_means", "free_var")}
    options |= {"survey_weights": parts["weights"], "free_items": parts["free_items"]}
    options["check_codes"] = not arguments.keep_codes
    found: pyirt.Scalings | pyirt.Sensitivity
    with (
        warnings.catch_warnings(action="ignore"),
        executor_of(arguments) as executor,
    ):  # they are notes too
        if arguments.outcome:
            options |= {
                name: getattr(arguments, name) for name in ("method", "weighting", "seed", "real")
            }
            options |= {
                "covariates": parts["covariates"],
                "m": arguments.imputations,
                "executor": executor,
            }
            columns = (parts[name] for name in ("items", "group", "school", "outcome"))
            found = pyirt.scaling_sensitivity(*columns, **options)
            table = found.coefficients
            if arguments.report:
                n = arguments.bootstrap
                found.to_html(
                    arguments.report,
                    None if n is None else found.bootstrap(n, arguments.seed, executor),
                )
        else:
            found = pyirt.compare_scalings(parts["items"], parts["group"], **options)
            table = found.table
    emit(arguments, found.to_text, table, found.notes)
    return 0
