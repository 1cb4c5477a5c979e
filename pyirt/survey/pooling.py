"""Rubin's rules (1987), with the degrees of freedom of Barnard and Rubin (1999)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from pyirt.data.tables import is_frame, is_series
from pyirt.errors import DataError, ModelError, check_level, listing
from pyirt.numerics.arrays import Floats


class Pooled(NamedTuple):
    estimate: Floats
    se: Floats
    df: Floats
    riv: Floats  # the relative increase in variance
    fmi: Floats  # the fraction of missing information


def t_table(estimates: Floats, errors: Floats, dfs: Floats, index: Any) -> pd.DataFrame:
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / errors
    columns = {
        "estimate": estimates,
        "se": errors,
        "t": t,
        "df": dfs,
        "p": 2 * stdtr(dfs, -np.abs(t)),
    }
    return pd.DataFrame(columns, index)


def rubin(estimates: Floats, variances: Floats, complete_df: Floats | float) -> Pooled:
    """Imputations run along the first axis. With one, there is nothing between them."""
    m, within = len(estimates), variances.mean(axis=0)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=min(m - 1, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        share, riv = np.where(between > 0, [between / (within + between), between / within], 0)
        observed = (1 - 2 / (complete_df + 3)) * complete_df * (1 - share) if m > 1 else complete_df
        df = 1 / (share**2 / max(m - 1, 1) + 1 / np.nan_to_num(observed, nan=np.inf, posinf=np.inf))
    fmi = share + (1 - share) * 2 / (df + 3)
    return Pooled(estimates.mean(axis=0), np.sqrt(within + between), df, riv, fmi)


def _estimates_of(fit: Any) -> pd.DataFrame:
    """`estimate`, `se` and, where it is known, `df`."""
    if hasattr(fit, "fixed"):
        fit = fit.fixed
    elif hasattr(fit, "confint"):
        fit = fit.confint()
    elif hasattr(fit, "params") and hasattr(fit, "bse"):  # statsmodels
        fit = pd.DataFrame(
            {"estimate": fit.params, "se": fit.bse, "df": getattr(fit, "df_resid", np.inf)}
        )
    elif isinstance(fit, tuple) and len(fit) == 2:
        parts = (part if is_series(part) else np.atleast_1d(part) for part in fit)
        fit = pd.DataFrame(dict(zip(("estimate", "se"), parts, strict=True)))
    if not (is_frame(fit) and {"estimate", "se"} <= set(fit.columns)):
        raise ModelError(
            "pool takes a list of fits, of tables with the columns estimate and se, or of tuples "
            "(estimate, se)."
        )
    return pd.DataFrame(
        fit.reindex(columns=["estimate", "se", "df"], fill_value=np.inf), dtype=float
    )


def pool(fits: Iterable[Any], df: float | None = None, level: float = 0.95) -> pd.DataFrame:
    """Combine the results from several imputations or plausible values.

    Parameters
    ----------
    fits
        Fitted models; tables with the columns ``estimate`` and ``se``; or tuples of the two.
    df
        The degrees of freedom with complete data. By default the fits' own, or else infinite.
    level
        Of the intervals.
    """
    check_level(level)
    if df is not None and not (isinstance(df, int | float | np.number) and df > 0):
        raise ModelError(f"df={df!r} must be a positive number.")
    tables = [_estimates_of(fit) for fit in fits]
    if len(tables) < 2:
        raise ModelError(f"pool needs results from two or more imputations, not {len(tables)}.")
    index = tables[0].index
    for number, table in enumerate(tables):
        if not table.index.equals(index):
            if len(odd := index.symmetric_difference(table.index)) or not index.is_unique:
                raise DataError(
                    f"Result {number + 1} and the first differ in the terms {listing(odd)}."
                )
            tables[number] = table.reindex(index)
    estimates, errors, dfs = np.transpose([table.to_numpy() for table in tables], (2, 0, 1))
    if (errors < 0).any():
        raise DataError("A standard error is negative. Give each pair as (estimate, se).")
    pooled = rubin(estimates, errors**2, dfs.min(axis=0) if df is None else float(df))
    margin = pooled.se * stdtrit(pooled.df, (1 + level) / 2)
    limits = {f"CI_{50 + 50 * side * level:g}": pooled.estimate + side * margin for side in (-1, 1)}
    return t_table(*pooled[:3], index).assign(**limits, riv=pooled.riv, fmi=pooled.fmi)
