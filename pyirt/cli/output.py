"""How a command gives its table: on standard output, or in files."""

import argparse
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from pyirt.data.atomic import check_output, replacing

if TYPE_CHECKING:
    import pandas as pd

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=("table", "csv", "json"), default="table", help="of standard output")
    add(
        "--output",
        metavar="FILE",
        action="append",
        default=[],
        help="write the table as .csv, .json or .xlsx instead (repeatable)",
    )


def check_outputs(
    arguments: argparse.Namespace, *sources: str | None, **others: tuple[str, ...]
) -> None:
    """Before the work is done. `others` are more options that name a file, with their suffixes."""
    from pyirt.data.writing import SUFFIXES

    wanted: list[tuple[str, Any]] = [(path, SUFFIXES) for path in arguments.output]
    wanted += [(path, ends) for name, ends in others.items() if (path := getattr(arguments, name))]
    for place, (path, suffixes) in enumerate(wanted):
        for other in (*sources, *(earlier for earlier, _ in wanted[:place])):
            check_output(path, suffixes, other)


def emit(
    arguments: argparse.Namespace,
    text: Callable[[], str],
    table: "pd.DataFrame",
    notes: Iterable[str],
    write: Callable[[str], None] | None = None,
) -> None:
    """`text` is for people, and has the notes in it. `write` replaces the plain writer."""
    from pyirt.data import writing

    for path in arguments.output:
        write(path) if write else writing.write_table(table, path)
    if arguments.format == "table" and not arguments.output:
        print(text())
        return
    if arguments.format != "table":
        sys.stdout.write((writing.as_csv if arguments.format == "csv" else writing.as_json)(table))
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def save_plot(result: Any, path: str, size: tuple[float, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=size, layout="constrained")
    result.plot(ax=figure.add_subplot())
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
