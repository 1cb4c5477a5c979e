"""Make norm tables from raw scores and ages.

examples:
  pyirt norm sample.csv --raw score --age age --max-score 40
  pyirt norm sample.csv --reliability 0.9 --output norms.xlsx --plot curves.png
  pyirt norm sample.csv --method cnorm --group age_group --scale IQ --format csv
"""

import argparse
import sys
import warnings
from typing import TYPE_CHECKING, Any

import pyirt
from pyirt.cli.options import add_code_options, numbers
from pyirt.cli.output import PLOT_SUFFIXES, add_output_options, check_outputs, emit, save_plot
from pyirt.cli.reading import missing_of, read_norm_file
from pyirt.errors import ModelError

if TYPE_CHECKING:
    from pyirt.norming.result import Norms

# The options that each method takes, of those that not all do.
_METHODS = {
    "fit_norms": ("max_score", "min_score"),
    "cnorm": ("width", "terms"),
    "betabinomial": ("max_score",),
    "shash": (),
    "conventional": ("width",),
}


def _scale(text: str) -> Any:
    names = {"t": "T", "iq": "IQ", "z": "z", "percentile": "percentile"}
    return names.get(text.lower()) or (text.split(",") if "," in text else text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a row for each person")
    add = parser.add_argument_group("columns").add_argument
    add("--raw", metavar="COLUMN", default="raw", help="the raw score (default: raw)")
    add("--age", metavar="COLUMN", help="the exact age (default: age)")
    add("--group", metavar="COLUMN", help="the age group, as a number")
    add("--no-age", action="store_true", help="one table for everyone")
    add("--weights", metavar="COLUMN", help="sampling weights")
    add_code_options(add, has_items=False)
    add = parser.add_argument_group("the model").add_argument
    add("--method", choices=_METHODS, default="fit_norms")
    add("--scale", type=_scale, default="T", help="T (default), IQ, z, percentile, or MEAN,SD")
    add("--descend", action="store_true", help="a lower raw score is better")
    add("--max-score", type=float, help="the highest possible raw score")
    add("--min-score", type=float, help="the lowest possible raw score")
    add("--width", type=float, help="of cnorm's sliding window, or of conventional brackets")
    add("--terms", type=int, help="of cnorm's polynomial")
    add = parser.add_argument_group("the tables").add_argument
    add("--ages", type=numbers(float), metavar="6,6.5,7", help="a table at each of these")
    add("--band", type=float, help="a table for each band of ages this wide")
    add("--step", type=float, help="between raw scores")
    add("--decimals", type=int, help="of the norms")
    add("--min-norm", type=float)
    add("--max-norm", type=float)
    add("--reliability", type=float, help="add confidence intervals")
    add("--norming", action="store_true", help="add the norm sample's own error")
    add("--ci", type=float, default=0.9, help="the level of intervals (default: 0.9)")
    add("--save", metavar="FILE.json", help="write the norms, for `pyirt score` and pyirt.load")
    add("--plot", metavar="FILE", help="write the percentile curves, as .png, .svg or .pdf")
    add_output_options(parser)


def _fitted(arguments: argparse.Namespace) -> "Norms":
    method = arguments.method
    own = {name: getattr(arguments, name) for names in _METHODS.values() for name in names}
    options = {name: value for name, value in own.items() if value is not None}
    if foreign := sorted(set(options) - set(_METHODS[method])):
        raise ModelError(f"--method {method} has no --{foreign[0].replace('_', '-')}.")
    if arguments.no_age == bool(arguments.age or arguments.group):
        if arguments.no_age:
            raise ModelError("--no-age excludes --age and --group.")
        arguments.age = "age"
    options |= read_norm_file(arguments) | {"scale": arguments.scale}
    if method in ("cnorm", "conventional"):
        return (pyirt.cnorm if method == "cnorm" else pyirt.conventional_norms)(**options)
    raw, group = options.pop("raw"), options.pop("group", None)
    options.setdefault("age", group)
    if (n := options.get("max_score")) is not None and method == "betabinomial":
        options["n"] = int(options.pop("max_score")) if n.is_integer() else options.pop("max_score")
    fit: Any = getattr(pyirt, method if method == "fit_norms" else f"cnorm_{method}")
    norms: Norms = fit(raw, **options)
    return norms


def run(arguments: argparse.Namespace) -> int:
    check_outputs(arguments, arguments.file, plot=PLOT_SUFFIXES, save=(".json",))
    with warnings.catch_warnings(action="ignore", category=pyirt.DataWarning):  # they are notes too
        norms = _fitted(arguments)
    shared = (
        "ages",
        "min_norm",
        "max_norm",
        "band",
        "step",
        "decimals",
        "reliability",
        "ci",
        "norming",
    )
    tables = norms.tables(**{name: getattr(arguments, name) for name in shared})
    if arguments.save:
        limits = {name: getattr(arguments, name) for name in ("min_norm", "max_norm")}
        norms.save(arguments.save, **limits, missing=missing_of(arguments).everywhere)
    if arguments.plot:
        save_plot(norms, arguments.plot, (8, 5.5))
    if arguments.format != "table" or arguments.output:
        print(*tables.headline, sep="\n", file=sys.stderr)
    emit(arguments, tables.to_text, tables.long, tables.notes, tables.write)
    return 0
