"""`pyirt validate --port`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyirt.cli.options import names
from pyirt.cli.reading import read_item_file, read_norm_file
from pyirt.errors import ModelError

if TYPE_CHECKING:
    from validation.report import Report

ONLY_FOR_PORTS = ("check", "kinds", "reference", "parameters", "save_to")
_USUAL_FOLDER = "counterexamples"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("checking your own program").add_argument
    add("--port", metavar="COMMAND", help="it gets the paths of a CSV to read and one to write")
    add("--check", action="append", help="what it computes (default: 2PL; repeatable)")
    add("--kinds", type=names, metavar="missing,weights", help="awkward data it supports, or all")
    add("--reference", choices=("auto", "R", "pyirt"), help="default: R if it is there")
    add("--parameters", metavar="FILE", help="for scores of your own file: the items' parameters")
    add("--save-to", metavar="FOLDER", help=f"for failing cases (default: {_USUAL_FOLDER})")


def _own_case(arguments: argparse.Namespace) -> dict[str, Any]:
    import pandas as pd

    from pyirt.data.files import read_table
    from pyirt.data.source import Source
    from validation.ports.questions import WEIGHT

    if arguments.raw or arguments.group:
        if not (arguments.raw and arguments.group) or arguments.age or arguments.descend:
            raise ModelError("A port of norms takes --raw and --group, and no --age or --descend.")
        columns = read_norm_file(arguments)
        data, weights = (
            pd.DataFrame({n: columns[n] for n in ("raw", "group")}),
            columns.get("weights"),
        )
    else:
        responses, weights, _ = read_item_file(arguments)
        data = responses.to_frame()
    items = None
    if arguments.parameters:
        source = Source(Path(arguments.parameters), arguments.encoding, labels=["item"])
        items = read_table(source).reset_index(drop=True)
    return {"data": data if weights is None else data.assign(**{WEIGHT: weights}), "items": items}


def run(arguments: argparse.Namespace) -> "Report":
    """Rows of the user's own file are saved only on request."""
    from validation import Report, check_port

    if arguments.parameters and not arguments.file:
        raise ModelError("--parameters are for scoring a file of your own, so name one.")
    named = ("kinds", "reference", "profile", "examples", "timeout", "seed", "save_to")
    options = {name: getattr(arguments, name) for name in named}
    options = {name: value for name, value in options.items() if value is not None}
    options = (_own_case(arguments) if arguments.file else {"save_to": _USUAL_FOLDER}) | options
    return Report.joined(
        check_port(arguments.port, check, itemtype=itemtype, **options)
        for check in dict.fromkeys(arguments.check or ["2PL"])
        for itemtype in arguments.itemtype or [None]
    )
