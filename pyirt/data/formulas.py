"""The right-hand side of an R formula as a matrix, by formulaic."""

import math
import re
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.tables import is_frame
from pyirt.errors import DataError, ModelError, PyirtError, listing

if TYPE_CHECKING:
    import pandas as pd

MOST_TERMS = 2000


def _sources(formula: Any, data: "pd.DataFrame") -> "pd.DataFrame":
    """The columns that the formula reads, with text as plain objects."""
    from formulaic import Formula

    if isinstance(formula, str) and re.search(r"(^|[\s~+(])\.($|[\s+*:)-])", formula):
        used = data  # the dot stands for every column
    else:
        names = (Formula(formula) if isinstance(formula, str) else formula).required_variables
        # Transforms that keep state, such as center(x), hide their arguments until they have run.
        names = {
            *map(str, names),
            *re.findall(r"[\w.]+(?![\w.]*\s*\()", formula if isinstance(formula, str) else ""),
        }
        used = data[[name for name in data.columns if str(name) in names]]
    texts = used.select_dtypes(exclude=["number", "bool", "boolean", "category"]).columns
    return used.astype(dict.fromkeys(texts, object))


def refuse_labels(sources: "pd.DataFrame", most: float) -> None:
    """A column of ids, or of numbers with a word among them, would become many dummies."""
    import pandas as pd

    for name, column in sources.select_dtypes(exclude=["number", "bool", "boolean"]).items():
        levels = pd.Series(column.dropna().unique(), dtype=object)
        if len(levels) > most:
            raise DataError(
                f"Column {name!r} is text with {len(levels):,} different values. Make it numeric, "
                "or leave it out."
            )
        words = levels[pd.to_numeric(levels, errors="coerce").isna()]
        if column.dtype != "category" and 0 < 2 * len(words) <= len(levels) - len(words):
            raise DataError(
                f"Column {name!r} holds numbers, and also {listing(words)}. Set those to NaN, or "
                "make the column a Categorical."
            )


def _design(formula: Any, rows: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd
    from formulaic import model_matrix
    from formulaic.errors import DataMismatchWarning
    from formulaic.transforms import TRANSFORMS

    sources = _sources(formula, rows).dropna()
    if isinstance(formula, str):
        refuse_labels(sources, min(MOST_TERMS, max(len(sources) / 2, math.sqrt(MOST_TERMS))))
        for name, column in sources.select_dtypes("category").items():
            sources[name] = column.cat.remove_unused_categories()
    names_in_r = {"factor": TRANSFORMS["C"], "sqrt": np.sqrt, "mean": np.mean, "sd": pd.Series.std}
    with (
        warnings.catch_warnings(action="error", category=DataMismatchWarning),
        np.errstate(all="ignore"),
    ):
        design = model_matrix(formula, sources, context=names_in_r)
    if not is_frame(design):
        raise ModelError("The formula takes only a right-hand side, such as '~ age + sex'.")
    return design


def design_of(formula: Any, rows: "pd.DataFrame", what: str) -> "pd.DataFrame":
    """The terms, for the rows that have all their variables. `what` names `rows` in messages."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        if isinstance(formula, str):  # in Python, R's I(x^2) would be an exclusive or
            formula = formula.replace("^", "**").replace("as.factor(", "factor(")
        return _design(formula, rows)
    except PyirtError:
        raise
    except (FormulaicError, DataMismatchWarning, SyntaxError, TypeError, ValueError) as error:
        raise ModelError(
            f"The formula does not fit {what}, whose columns are {listing(rows.columns)}: "
            f"{str(error).splitlines()[0]}"
        ) from None
