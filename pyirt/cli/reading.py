"""Read the file that a command's options describe. pandas loads late, so that --help is quick."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pyirt.cli.options import names
from pyirt.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.data.missing import Missing
    from pyirt.data.responses import Codebook, Responses
    from pyirt.data.source import Source
    from pyirt.norming.result import Norms


class ItemFile(NamedTuple):
    responses: "Responses"
    weights: Any
    variable: Any


def source_of(arguments: argparse.Namespace, path: str, **columns: Any) -> "Source":
    from pyirt.data.source import Source

    return Source(Path(path), arguments.encoding, arguments.sheet, arguments.header, **columns)


def missing_of(arguments: argparse.Namespace) -> "Missing":
    """From 7,9 or A,C:F=7,9."""
    from pyirt.data.missing import Declaration, Missing, declared

    return Missing(
        tuple(
            Declaration(declared(names(codes), "missing"), tuple(names(items)) if sign else None)
            for items, sign, codes in (text.rpartition("=") for text in arguments.missing)
        )
    )


def without_codes(values: Any, missing: tuple[float, ...]) -> Any:
    """A code such as 9 may be a true age, so it counts only outside its column's other values."""
    is_code = values.isin(missing)
    if values.dtype.kind in "fiu":
        is_code &= ~values.between(values[~is_code].min(), values[~is_code].max())
    return values.mask(is_code)


def read_norm_file(arguments: argparse.Namespace, norms: "Norms | None" = None) -> dict[str, Any]:
    """The arguments of a norming function, or the persons whom `norms` are to score."""
    import pandas as pd

    from pyirt.data.columns import column_named
    from pyirt.data.files import by_person, read_table
    from pyirt.data.source import id_columns
    from pyirt.data.tables import numbers_of

    source = source_of(arguments, arguments.file, ids=id_columns(arguments.person) if norms else ())
    table = by_person(read_table(source), source) if norms else read_table(source)
    if (given := missing_of(arguments)).by_item:
        raise DataError("Norms have no items. Give only the codes, as in --missing 999.")
    missing = given.everywhere + (norms.missing if norms else ())
    columns = {}
    for option in ("raw", "group", "age", "weights"):
        if name := getattr(arguments, option):
            column = table[column_named(table, name)]
            columns[option] = pd.Series(
                numbers_of(column, f"--{option} needs numbers."), table.index
            )
    columns["raw"] = columns["raw"].mask(columns["raw"].isin(missing))
    for option in {"group", "age"} & set(columns):
        ages = columns[option]
        columns[option] = (
            ages.mask(ages.isin(missing) & ~ages.between(*norms.age_range))
            if norms
            else without_codes(ages, missing)
        )
    return columns | {"descend": getattr(arguments, "descend", False), "real": arguments.real}


def read_item_file(
    arguments: argparse.Namespace,
    variable: str | None = None,
    codebook: "Codebook | None" = None,
    is_group: bool = True,
) -> ItemFile:
    """`variable` names one more column, with each person's group or else a measure.

    With the `codebook` of a model, its items are read, and their codes are left for it to judge.
    """
    import pandas as pd

    from pyirt.data.columns import column_named, columns_named, covariates, find, labels_of
    from pyirt.data.files import read_table, responses_of
    from pyirt.data.source import id_columns, long_columns
    from pyirt.data.tables import numbers_of

    labels = [variable, f"cov_{variable}"] if variable and is_group else []
    ids, long = id_columns(arguments.person), long_columns(arguments.long)
    source = source_of(arguments, arguments.file, labels=labels, ids=ids, long=long)
    table = read_table(source)
    columns, others = list(table.columns), list[str]()
    person = source.id_column(columns) or "id"

    def of_each_person(column: "pd.Series[Any]", what: str) -> Any:
        if source.is_long(columns):
            distinct = table[[column_named(table, person)]].assign(value=column).drop_duplicates()
            if (varies := distinct.iloc[:, 0].duplicated()).any():
                raise DataError(
                    f"The {what} on line {varies.idxmax()} differs from that person's first."
                )
            column = distinct["value"]
        return column.to_numpy()

    weights = values = None
    if arguments.weights:
        others.append(name := column_named(table, arguments.weights))
        numbers = numbers_of(table[name], "Weights are numbers.")
        weights = of_each_person(pd.Series(numbers, table.index), "weight")
    if variable:
        is_prefixed = not find(variable, columns) and find(f"cov_{variable}", columns)
        name = column_named(table, f"cov_{variable}" if is_prefixed else variable)
        values = of_each_person(labels_of(table[name]) if labels else table[name], variable)
        others += [name] if arguments.items else covariates(columns, name)
    items = arguments.items
    if items and not source.is_long(columns):  # a range may take in the other columns
        items = [n for n in columns_named(table, items) if n not in [*others, person]]
    responses = responses_of(
        table.drop(columns=others),
        source,
        items,
        missing_of(arguments),
        arguments.real,
        arguments.duplicates,
        codebook,
    )
    return ItemFile(responses, weights, values)
