"""Standard errors from replicate weights."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirt.data.tables import is_series
from pyirt.data.variables import aligned, person_groups, person_numbers, person_weights
from pyirt.errors import DataError, ModelError, check_option, listing
from pyirt.numerics.jobs import run_jobs

if TYPE_CHECKING:
    from concurrent.futures import Executor

MOST_REPLICATES = 2000
# What multiplies the sum of squared deviations, from the number of replicates and Fay's factor.
_FACTORS: dict[str, Callable[[int, float], float]] = {
    "JK2": lambda n, fay: 1 / 2,
    "JK2-half": lambda n, fay: 1.0,
    "JK1": lambda n, fay: (n - 1) / n,
    "BRR": lambda n, fay: 1 / n,
    "Fay": lambda n, fay: 1 / (n * (1 - fay) ** 2),
    "bootstrap": lambda n, fay: 1 / n,
}


def _persons(weights: Any) -> Any:
    if np.ndim(weights) != 1:
        raise DataError("weights must be one column, such as data['TOTWGT'].")
    return weights.index if is_series(weights) else range(len(weights))


def jackknife_weights(weights: Any, zone: Any, rep: Any, method: str = "JK2") -> pd.DataFrame:
    """IEA's replicate weights from ``JKZONE`` and ``JKREP``: a column for each replicate.

    In one zone at a time, one half is doubled and the other dropped. ``"JK2"`` does it both ways,
    as TIMSS has since 2015; ``"JK2-half"`` only doubles those whose `rep` is 1.
    """
    check_option("method", method, ("JK2", "JK2-half"))
    persons = _persons(weights)
    full, half = person_weights(weights, persons, "weights"), person_numbers(rep, persons, "rep")
    if (odd := ~np.isin(half, (0, 1))).any():
        raise DataError(
            f"rep is {half[odd.argmax()]:g} in row {persons[odd.argmax()]}. It must be 0 or 1."
        )
    zone_of, zones = person_groups(zone, persons, "zone")
    if len(zones) > MOST_REPLICATES // 2:
        raise DataError(
            f"zone has {len(zones):,} values, past the limit of {MOST_REPLICATES // 2:,}."
        )
    columns = {
        f"{label}{suffix}": np.where(zone_of == number, 2 * full * (half == doubled), full)
        for doubled, suffix in ((1, "a"), (0, "b"))[: 2 if method == "JK2" else 1]
        for number, label in enumerate(zones)
    }
    return pd.DataFrame(columns, persons)


def _as_series(result: Any) -> "pd.Series[float]":
    result = getattr(result, "fixed", result)
    if isinstance(result, pd.DataFrame):
        result = result["estimate"] if "estimate" in result.columns else result.stack()
    return pd.Series(np.ravel(result) if np.ndim(result) > 1 else result, dtype=float)


def replicate_errors(
    statistic: Callable[["pd.Series[float]"], Any],
    weights: Any,
    replicates: Any = None,
    *,
    zone: Any = None,
    rep: Any = None,
    method: str | None = None,
    fay: float = 0.5,
    executor: "Executor | None" = None,
) -> pd.DataFrame:
    """The `estimate` and `se` of any statistic, as a table that `pool` takes.

    Parameters
    ----------
    statistic
        A function of the weights that returns a number, a Series, a table or a mixed model.
    weights, replicates
        The full weights, and a table with a column for each replicate's.
    zone, rep
        In place of `replicates`, the columns for `jackknife_weights`.
    method, fay
        ``"JK2"`` (the default for zones), ``"JK2-half"``, ``"JK1"``, ``"BRR"``, ``"bootstrap"``, or
        ``"Fay"`` with its factor, as in PISA.
    """
    if (replicates is None) == (zone is None or rep is None):
        raise ModelError("Give either replicates, or both zone and rep.")
    if replicates is None:
        replicates = jackknife_weights(weights, zone, rep, method := method or "JK2")
    if method is None:
        raise ModelError(
            f"Say how the replicates were made, with method= one of {listing(_FACTORS)}."
        )
    check_option("method", method, _FACTORS)
    if not (isinstance(fay, int | float) and 0 <= fay < 1):
        raise ModelError(f"fay={fay!r} must lie between 0 and 1, such as 0.5.")
    persons = _persons(weights)
    table = pd.DataFrame(aligned(replicates, persons, "replicates", ndim=2))
    if not 2 <= table.shape[1] <= MOST_REPLICATES:
        raise DataError(
            f"replicates must have 2 to {MOST_REPLICATES:,} columns, not {table.shape[1]:,}."
        )
    columns = [
        ("weights", weights),
        *((f"replicate {n!r}", c.to_numpy()) for n, c in table.items()),
    ]
    jobs = [pd.Series(person_weights(column, persons, name), persons) for name, column in columns]
    full, *others = map(_as_series, run_jobs(statistic, jobs, executor))
    squares = sum((other.reindex(full.index) - full) ** 2 for other in others)
    errors = np.sqrt(_FACTORS[method](len(others), fay) * squares)
    return pd.DataFrame({"estimate": full, "se": errors})
