"""Score persons with a saved model, or look up their norms.

examples:
  pyirt score model.json answers.csv
  pyirt score model.json answers.sav --method WLE --person student --output scores.xlsx
  pyirt score norms.json children.csv --raw score --age age --reliability 0.9 --format csv
"""

import argparse
import contextlib
import warnings
from typing import TYPE_CHECKING, Any

import pyirt
from pyirt.cli.options import add_file_options
from pyirt.cli.output import add_output_options, check_outputs, emit
from pyirt.cli.reading import read_item_file, read_norm_file
from pyirt.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd

_FOR_ITEMS = ("method", "group", "draws", "items")
_FOR_NORMS = ("raw", "age", "min_norm", "max_norm", "reliability", "extrapolate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="from `pyirt fit --save` or `pyirt norm --save`")
    parser.add_argument("file", help="a row for each person, or the columns id, item and resp")
    add = parser.add_argument_group("with an item response model").add_argument
    add("--method", choices=("EAP", "MAP", "ML", "WLE", "EAPsum"), help="default: EAP")
    add("--group", metavar="COLUMN", help="each person's group, if the model has several")
    add("--draws", type=int, metavar="N", help="give N plausible values instead")
    add("--seed", type=int, default=0, help="of those draws (default: 0)")
    add = parser.add_argument_group("with norms").add_argument
    add("--raw", metavar="COLUMN", help="the raw score (default: raw)")
    add("--age", metavar="COLUMN", help="the age, or age group (default: age)")
    add("--min-norm", type=float)
    add("--max-norm", type=float)
    add("--reliability", type=float, help="add 90%% confidence intervals")
    add("--extrapolate", action="store_true", help="accept ages outside those modelled")
    add_file_options(parser, weights=False)
    add_output_options(parser)


def _as_known(labels: list[Any], known: tuple[Any, ...]) -> list[Any]:
    """A file does not tell the number 1 from the text, so the model's groups decide."""

    def match(label: Any) -> Any:
        text = str(label).removesuffix(".0") if isinstance(label, float) else str(label)
        readings = [label, text]
        with contextlib.suppress(ValueError):
            readings.append(float(text))
        return next((each for each in readings if each in known), label)

    matches = {label: match(label) for label in set(labels)}
    return [matches[label] for label in labels]


def _abilities(model: "pyirt.ItemModel", arguments: argparse.Namespace) -> "pd.DataFrame":
    responses, _, groups = read_item_file(arguments, arguments.group, model.codebook)
    if groups is not None:
        groups = _as_known(groups.tolist(), model.table.groups)
    options = {"group": groups, "plausible_draws": arguments.draws or 0, "seed": arguments.seed}
    with warnings.catch_warnings(action="ignore", category=pyirt.DataWarning):  # they are notes too
        return model.fscores(arguments.method or "EAP", responses, **options)


def _norms(norms: "pyirt.Norms", arguments: argparse.Namespace) -> "pd.DataFrame":
    arguments.raw = arguments.raw or "raw"
    arguments.age = arguments.age or ("age" if norms.outline.has_age else None)
    columns = read_norm_file(arguments, norms)
    options: Any = {name: getattr(arguments, name) for name in _FOR_NORMS[2:]}
    table = norms.intervals(columns["raw"], columns.get("age"), **options, norming=False)
    if "age" in columns:
        table.insert(0, "age", columns["age"].to_numpy())
    return table


def run(arguments: argparse.Namespace) -> int:
    if arguments.file.lower().endswith(".json"):
        raise ModelError(
            f"Name the model first and then the data: pyirt score {arguments.file} FILE."
        )
    check_outputs(arguments, arguments.model, arguments.file)
    is_of_items = isinstance(model := pyirt.load(arguments.model), pyirt.ItemModel)
    for name in _FOR_NORMS if is_of_items else _FOR_ITEMS:
        if (given := getattr(arguments, name)) is not None and given is not False:
            held = "an item response model" if is_of_items else "norms"
            raise ModelError(
                f"{arguments.model} holds {held}, so leave out --{name.replace('_', '-')}."
            )
    table = (_abilities if is_of_items else _norms)(model, arguments)
    notes = table.attrs.get("notes", ())

    def text() -> str:
        shown = table.to_string(float_format="{:.3f}".format, na_rep="")
        return "\n".join([shown, *(f"Note: {note}" for note in notes)])

    emit(arguments, text, table, notes)
    return 0
