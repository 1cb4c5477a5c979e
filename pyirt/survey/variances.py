"""Sample variances of estimates, with the published tests, which take the estimates as known."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri, fdtr

from pyirt.errors import DataError, ModelError, check_level


def variance_table(variances: "pd.Series[float]", dfs: Any, t: float, level: float) -> pd.DataFrame:
    check_level(level)
    if not (isinstance(t, int | float) and 0 < t < np.inf):
        raise ModelError(
            f"t={t!r} is the variance under the null hypothesis, and must be positive."
        )
    dfs = np.broadcast_to(dfs, variances.shape)
    sums = dfs * variances.to_numpy()
    limits = {
        f"CI_{50 + 50 * side * level:g}": sums / chdtri(dfs, (1 + side * level) / 2)
        for side in (-1, 1)
    }
    return variances.to_frame("variance").assign(
        df=dfs, X2=sums / t, p=chdtrc(dfs, sums / t), **limits
    )


def variance_test(values: Any, t: float, level: float = 0.95) -> pd.DataFrame:
    """The variance of each column, its χ² test against the small variance `t`, and its interval."""
    table = pd.DataFrame(values, dtype=float)
    if table.empty or table.count().min() < 2:
        raise DataError("A variance needs two or more values in each column.")
    return variance_table(table.var(), table.count().to_numpy() - 1, t, level)


def variance_ratios(variances: pd.DataFrame) -> pd.DataFrame:
    """For each pair of rows with a `variance` and `df`: their ratio F, and its two-sided p."""
    first, second = np.triu_indices(len(variances), 1)
    values, dfs = variances["variance"].to_numpy(), variances["df"].to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = values[first] / values[second]
    lower = fdtr(dfs[first], dfs[second], ratios)
    labels = variances.index.to_flat_index()
    index = pd.MultiIndex.from_arrays([labels[first], labels[second]], names=["first", "second"])
    columns = {
        "F": ratios,
        "df1": dfs[first],
        "df2": dfs[second],
        "p": 2 * np.minimum(lower, 1 - lower),
    }
    return pd.DataFrame(columns, index)
