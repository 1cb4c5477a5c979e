"""The options by which commands read a file."""

import argparse
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import pyirt
from pyirt.errors import DataError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pandas as pd

    from pyirt.data.responses import Codebook, Responses


class ItemFile(NamedTuple):
    responses: "Responses"
    weights: Any
    variable: Any


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def numbers(kind: Callable[[str], float]) -> Callable[[str], list[float]]:
    def comma_separated(text: str) -> list[float]:
        return [kind(name) for name in names(text)]

    return comma_separated


def add_worker_options(parser: argparse.ArgumentParser, journal: bool = True) -> None:
    add = parser.add_argument_group("long runs").add_argument
    add("--workers", type=int, metavar="N", help="local processes to work in")
    add("--cluster", metavar="ADDRESS", help="work on the Dask cluster with this scheduler")
    if journal:
        add("--journal", metavar="FILE", help="keep finished work here, and resume from it")


def executor_of(
    arguments: argparse.Namespace,
) -> "contextlib.AbstractContextManager[Executor | None]":
    """None unless workers or a cluster were asked for."""
    if arguments.workers is None and arguments.cluster is None:
        return contextlib.nullcontext()
    return pyirt.workers(arguments.workers, arguments.cluster)


def add_file_options(parser: argparse.ArgumentParser, weights: bool = True) -> None:
    group = parser.add_argument_group("reading the file")
    add = group.add_argument
    add("--items", type=names, metavar="A,B,C:F", help="item columns or ranges (default: all)")
    add("--person", metavar="COLUMN", help="column of person ids (default: id, if present)")
    if weights:
        add("--weights", metavar="COLUMN", help="column of sampling weights")
    parser.set_defaults(weights=None)
    add(
        "--duplicates",
        choices=("error", "first", "last"),
        default="error",
        help="which of two answers to an item counts, in a long file",
    )
    add_code_options(add)


def add_code_options(add: Callable[..., object]) -> None:
    add("--missing", type=names, default=(), metavar="7,9", help="codes that mean missing")
    add("--real", type=names, default=(), metavar="CODES", help="odd codes that are true values")
    add("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook that has several, or a table of an R file")


def without_codes(values: Any, missing: tuple[float, ...]) -> Any:
    """A code such as 9 may be a true age, so it counts only outside its column's other values."""
    if values.ndim == 2:
        return values.apply(without_codes, missing=missing)
    is_code = values.isin(missing)
    if values.dtype.kind in "fiu":
        is_code &= ~values.between(values[~is_code].min(), values[~is_code].max())
    return values.mask(is_code)


def read_norm_file(arguments: argparse.Namespace, person: str | None = None) -> dict[str, Any]:
    """The arguments of a norming function, from the columns that the options name."""
    import pandas as pd

    from pyirt.data.columns import column_named, find
    from pyirt.data.files import read_table
    from pyirt.data.responses import declared
    from pyirt.data.tables import numbers_of

    table = read_table(
        arguments.file, arguments.encoding, [person] if person else [], arguments.sheet
    )
    if person and (arguments.person or find(person, list(table.columns))):
        table = table.set_index(column_named(table, person))
    missing = declared(arguments.missing, "missing")
    columns = {}
    for option in ("raw", "group", "age", "weights"):
        if name := getattr(arguments, option):
            column = table[column_named(table, name)]
            columns[option] = pd.Series(
                numbers_of(column, f"--{option} needs numbers."), table.index
            )
    columns["raw"] = columns["raw"].mask(columns["raw"].isin(missing))
    for option in {"group", "age"} & set(columns):
        columns[option] = without_codes(columns[option], missing)
    return columns | {"descend": getattr(arguments, "descend", False), "real": arguments.real}


def read_item_file(
    arguments: argparse.Namespace, variable: str | None = None, codebook: "Codebook | None" = None
) -> ItemFile:
    """`variable` names one more column that has a value for each person.

    With the `codebook` of a model, its items are read, and their codes are left for it to judge.
    """
    from pyirt.data.columns import column_named, find
    from pyirt.data.files import read_table, responses_of
    from pyirt.data.tables import covariates, numbers_of

    table = read_table(
        arguments.file, arguments.encoding, [arguments.person or "id", "item"], arguments.sheet
    )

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
        codebook,
    )
    return ItemFile(responses, weights, values)
