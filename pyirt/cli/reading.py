"""Read the file that a command's options describe. pandas loads late, so that --help is quick."""

import argparse
from typing import TYPE_CHECKING, Any, NamedTuple

from pyirt.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from pyirt.data.responses import Codebook, Responses
    from pyirt.norming.result import Norms


class ItemFile(NamedTuple):
    responses: "Responses"
    weights: Any
    variable: Any


def without_codes(values: Any, missing: tuple[float, ...]) -> Any:
    """A code such as 9 may be a true age, so it counts only outside its column's other values."""
    if values.ndim == 2:
        return values.apply(without_codes, missing=missing)
    is_code = values.isin(missing)
    if values.dtype.kind in "fiu":
        is_code &= ~values.between(values[~is_code].min(), values[~is_code].max())
    return values.mask(is_code)


def read_norm_file(arguments: argparse.Namespace, norms: "Norms | None" = None) -> dict[str, Any]:
    """The arguments of a norming function, or the persons whom `norms` are to score."""
    import pandas as pd

    from pyirt.data.columns import column_named, find
    from pyirt.data.files import read_table
    from pyirt.data.responses import declared
    from pyirt.data.tables import numbers_of

    person = (arguments.person or "id") if norms else None
    table = read_table(
        arguments.file, arguments.encoding, [person] if person else [], arguments.sheet
    )
    if person and (arguments.person or find(person, list(table.columns))):
        table = table.set_index(column_named(table, person))
    missing = declared(arguments.missing, "missing") + (norms.missing if norms else ())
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
    from pyirt.data.columns import column_named, find, labels_of
    from pyirt.data.files import is_long, read_table, responses_of
    from pyirt.data.tables import covariates, numbers_of

    labels = [variable, f"cov_{variable}"] if variable and is_group else []
    as_written = [arguments.person or "id", "item", *labels]
    table = read_table(arguments.file, arguments.encoding, as_written, arguments.sheet)

    def by_person(column: "pd.Series[Any]", what: str) -> Any:
        if is_long(table):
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
        values = by_person(labels_of(table[name]) if labels else table[name], variable)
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
