"""The options by which commands read a file, and the way they write a table."""

import argparse
from typing import TYPE_CHECKING, Any, NamedTuple

from pyirt.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.data.responses import Responses

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class ItemFile(NamedTuple):
    responses: "Responses"
    weights: Any
    variable: Any


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def add_file_options(parser: argparse.ArgumentParser, weights: bool = True) -> None:
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--items", type=_names, metavar="A,B,C:F", help="item columns or ranges (default: all)")
    add("--person", metavar="COLUMN", help="column of person ids (default: id, if present)")
    if weights:
        add("--weights", metavar="COLUMN", help="column of sampling weights")
    parser.set_defaults(weights=None)
    add("--missing", type=_names, default=(), metavar="7,9", help="codes that mean missing")
    add("--real", type=_names, default=(), metavar="CODES", help="odd codes that are responses")
    add(
        "--duplicates",
        choices=("error", "first", "last"),
        default="error",
        help="which of two answers to an item counts, in a long file",
    )
    add("--encoding", default="utf-8-sig", help="the file's encoding (default: UTF-8)")


def read_item_file(arguments: argparse.Namespace, variable: str | None = None) -> ItemFile:
    """`variable` names one more column that has a value for each person."""
    from pyirt.data.files import column_named, find, read_table, responses_of
    from pyirt.data.tables import covariates, numbers_of

    table = read_table(arguments.file, arguments.encoding, [arguments.person or "id", "item"])

    def by_person(column: "pd.Series[Any]", what: str) -> Any:
        if find("resp", list(table.columns)):
            ids = table[column_named(table, arguments.person or "id")]
            distinct = ids.to_frame().assign(value=column).drop_duplicates()
            if (varies := distinct.iloc[:, 0].duplicated()).any():
                raise DataError(
                    f"The {what} on line {varies.idxmax()} differs from that person's first."
                )
            column = distinct["value"]
        return column.to_numpy()

    weights = values = None
    if arguments.weights:
        column = table.pop(column_named(table, arguments.weights))
        numbers = numbers_of(column, "Weights are numbers.")
        weights = by_person(column.to_frame().assign(number=numbers)["number"], "weight")
    if variable:
        columns = list(table.columns)
        is_prefixed = not find(variable, columns) and find(f"cov_{variable}", columns)
        name = column_named(table, f"cov_{variable}" if is_prefixed else variable)
        values = by_person(table[name], variable)
        table = table.drop(columns=covariates(columns, name) if not arguments.items else name)
    responses = responses_of(
        table,
        arguments.items,
        arguments.person,
        arguments.missing,
        arguments.real,
        arguments.duplicates,
    )
    return ItemFile(responses, weights, values)


def as_csv(table: "pd.DataFrame") -> str:
    """CSV in which a spreadsheet will not take a row label for a formula."""

    def as_text(label: object) -> object:
        return (
            f"'{label}" if isinstance(label, str) and label.startswith(_FORMULA_STARTS) else label
        )

    return table.rename(index=as_text).to_csv(lineterminator="\n")
