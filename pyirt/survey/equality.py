"""The published tests of whether two-level models differ.

They take fits to the same pupils for independent, and the index for known.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from pyirt.errors import ModelError, check_option, listing
from pyirt.numerics.arrays import Floats


class Estimated(Protocol):
    @property
    def terms(self) -> tuple[str, ...]: ...
    @property
    def random_terms(self) -> tuple[str, ...]: ...
    @property
    def estimates(self) -> Floats: ...
    @property
    def covariance(self) -> Floats: ...
    @property
    def g(self) -> Floats: ...
    @property
    def sigma2(self) -> float: ...
    @property
    def nobs(self) -> int: ...
    @property
    def singular(self) -> bool: ...


def _places(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Terms are matched by name. Those with other names, such as two indexes, match in order."""
    if len(names) != len(wanted):
        raise ModelError(
            f"The models must have as many terms, not {listing(wanted)} and {listing(names)}."
        )
    others = (place for place, name in enumerate(names) if name not in wanted)
    return [names.index(name) if name in names else next(others) for name in wanted]


def fixed_effects_test(
    first: Estimated, second: Estimated, L: Any = None, m: Any = 0.0
) -> "pd.Series[float]":
    """`F`, `df1`, `df2` and `p` for the hypothesis L(β₁ − β₂) = m.

    L is a matrix over the first model's terms, or a list of terms; by default all of them.
    """
    size, order = first.estimates.size, _places(second.terms, first.terms)
    if L is not None and np.asarray(L).dtype.kind == "U":
        for term in np.ravel(L).tolist():
            check_option("L", term, first.terms)
        L = np.ravel(L)[:, None] == np.array(first.terms)
    contrasts = np.eye(size) if L is None else np.atleast_2d(np.asarray(L, float))
    if (
        contrasts.shape[1:] != (size,)
        or np.size(m) not in (1, len(contrasts))
        or not contrasts.any()
    ):
        raise ModelError(
            f"L needs a column for each of {size} terms, and m a value for each row of L."
        )
    gaps = contrasts @ (first.estimates - second.estimates[order]) - m
    unscaled = (
        contrasts
        @ (
            first.covariance / first.sigma2
            + second.covariance[np.ix_(order, order)] / second.sigma2
        )
        @ contrasts.T
    )
    units = np.sqrt(np.diagonal(unscaled)).clip(1e-300)
    solution, _, rank, _ = np.linalg.lstsq(unscaled / np.outer(units, units), gaps / units, 1e-12)
    f = (gaps / units) @ solution / (rank * (first.sigma2 + second.sigma2) / 2)
    return pd.Series({"F": f, "df1": rank, "df2": first.nobs, "p": fdtrc(rank, first.nobs, f)})


def random_cov_test(fits: Sequence[Estimated], n: int | None = None) -> "pd.Series[float]":
    """Whether the models share one G: the least discrepancy `F`, `X2`, `df` and `p`.

    X2 is F times the sum of n − 1 over the models, where `n` is by default the number of rows.
    A singular G gives NaN.
    """
    if len(fits) < 2:
        raise ModelError("The test needs two or more models.")
    orders = [_places(fit.random_terms, fits[0].random_terms) for fit in fits]
    matrices = [fit.g[np.ix_(order, order)] for fit, order in zip(fits, orders, strict=True)]
    q, f = len(fits[0].g), np.nan
    if not any(fit.singular for fit in fits):
        root = np.linalg.inv(np.linalg.cholesky(fits[0].g))  # the units do not matter
        inverses = [np.linalg.inv(root @ g @ root.T) for g in matrices]
        normal = np.sum([np.kron(w, w) for w in inverses], axis=0)
        common = np.linalg.solve(normal, np.sum(inverses, axis=0).ravel()).reshape(q, q)
        gaps = [np.eye(q) - w @ common for w in inverses]
        f = float(np.mean([np.trace(gap @ gap) for gap in gaps]) / 2)
    x2, df = f * len(fits) * ((n or fits[0].nobs) - 1), (len(fits) - 1) * q * (q + 1) // 2
    return pd.Series({"F": f, "X2": x2, "df": df, "p": chdtrc(df, x2)})
