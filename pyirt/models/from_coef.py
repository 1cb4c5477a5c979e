"""A model from published parameters, and data simulated from it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pyirt import BACKEND
from pyirt.data.tables import is_frame
from pyirt.errors import ModelError
from pyirt.items.family import numbered
from pyirt.mml.published import assumptions, read_published
from pyirt.models.calculator import NativeCalculator
from pyirt.models.model import ItemModel

if TYPE_CHECKING:
    import pandas as pd

_BINARY = ("dich", "2PL", "3PL", "4PL")


def from_coef(
    table: Any,
    itemtype: str | Sequence[str],
    *,
    mean: ArrayLike = 0.0,
    variance: ArrayLike = 1.0,
    scaling: float = 1.0,
    first_code: int = 0,
    compat: bool = False,
) -> ItemModel:
    """A model that scores and simulates, from item parameters in either parameterisation.

    Parameters
    ----------
    table
        A row for each item, with the columns of `coef()` or of `coef(irt_pars=True)`.
    itemtype
        For all items or for each, as in `mirt`.
    mean, variance
        Of the normal ability distribution. With slopes a1, a2, ... they may be a vector and a
        covariance matrix; a single variance makes the factors uncorrelated.
    scaling
        The constant that multiplies the slopes in the source's formula, such as 1.7.
    first_code
        The code of each item's lowest category. The others follow it without gaps.
    """
    found, itemtypes, responses = read_published(
        table, itemtype, (mean, variance), scaling, first_code
    )
    codebook = responses.codebook(np.array([len(codes) > 1 for codes in responses.categories]))
    return ItemModel(
        assumptions(found, variance),
        BACKEND,
        codebook,
        itemtypes,
        found,
        compat,
        NativeCalculator(found, compat),
    )


def coefficients(
    a: ArrayLike, d: ArrayLike, itemtype: str | Sequence[str] | None, extras: dict[str, Any]
) -> tuple["pd.DataFrame", list[str]]:
    """The arguments of `simdata` as those of `from_coef`."""
    import pandas as pd

    try:
        slopes, intercepts = np.atleast_1d(np.asarray(a, float)), np.asarray(d, float)
    except (TypeError, ValueError):
        raise ModelError("a and d must be numbers. Pad the shorter rows of d with NaN.") from None
    if slopes.ndim > 2:
        raise ModelError(
            f"a has shape {slopes.shape}. Give a slope, or a row of them, for each item."
        )
    if intercepts.ndim < 2 and isinstance(itemtype, str) and itemtype not in _BINARY:
        raise ModelError(f"For {itemtype} items d needs a row of intercepts for each item.")
    slopes, intercepts = (
        slopes.reshape(len(slopes), -1),
        intercepts if intercepts.ndim == 2 else intercepts.reshape(-1, 1),
    )
    if len(slopes) != len(intercepts) and 1 not in (len(slopes), len(intercepts)):
        raise ModelError(
            f"a has {len(slopes)} values and d {len(intercepts)}. Give one for each item."
        )
    n_items, width = max(len(slopes), len(intercepts)), intercepts.shape[1]
    intercepts = np.broadcast_to(intercepts, (n_items, width))
    if itemtype is None:
        itemtype = ["graded" if n > 1 else "dich" for n in np.isfinite(intercepts).sum(axis=1)]
    types = [itemtype] * n_items if isinstance(itemtype, str) else list(itemtype)
    if len(types) != n_items or not set(types) <= {*_BINARY, "graded", "gpcm", "nominal"}:
        raise ModelError(
            f"itemtype needs one value or {n_items}, of 'dich', 'graded', 'gpcm' and 'nominal'. "
            "For other types use from_coef(...).simulate(n)."
        )
    if any(np.size(extras[key]) not in (1, n_items) for key in "gu"):
        raise ModelError(f"guess and upper need one value, or {n_items}.")
    scoring = extras["nominal"].to_numpy() if is_frame(extras["nominal"]) else extras["nominal"]
    if scoring is not None and len(scoring) != n_items:
        raise ModelError(f"nominal needs a row for each of {n_items} items, not {len(scoring)}.")
    rows = []
    for item, name in enumerate(types):
        given = intercepts[item][~np.isnan(intercepts[item])]
        row = dict(zip(numbered("a", 1, slopes.shape[1]), slopes[item % len(slopes)], strict=True))
        row |= zip(numbered("d", int(name not in ("gpcm", "nominal")), width), given, strict=False)
        if name == "nominal" and scoring is not None:
            row |= zip(numbered("ak", 0, given.size - 1), scoring[item], strict=False)
        if name in _BINARY:
            row |= {key: np.broadcast_to(extras[key], n_items)[item] for key in "gu"}
        rows.append(row)
    binary = "4PL" if np.any(extras["g"]) or np.any(np.not_equal(extras["u"], 1)) else "2PL"
    return pd.DataFrame(rows), [binary if name in _BINARY else name for name in types]


def simdata(
    a: ArrayLike,
    d: ArrayLike,
    n: int | None = None,
    itemtype: str | Sequence[str] | None = None,
    *,
    guess: ArrayLike = 0.0,
    upper: ArrayLike = 1.0,
    nominal: ArrayLike | None = None,
    mu: ArrayLike = 0.0,
    sigma: ArrayLike = 1.0,
    theta: ArrayLike | None = None,
    seed: Any = None,
) -> "pd.DataFrame":
    """Draw responses, with mirt's arguments.

    Parameters
    ----------
    a, d
        Slopes and intercepts. For several factors `a` has a row for each item. For more than two
        categories `d` has one too, padded with NaN: d1, d2, ... for ``"graded"``, and d0 = 0, d1,
        ... for the other types.
    n, mu, sigma
        The number of persons, and their abilities' mean, and their variance or covariance matrix.
    itemtype
        ``"dich"``, ``"graded"``, ``"gpcm"`` or ``"nominal"``. By default one of the first two.
    guess, upper, nominal
        g and u of binary items, and a row ak0 = 0, ak1, ... for each nominal one.
    theta
        The abilities, in place of `n`.
    seed
        Anything that `numpy.random.default_rng` takes.
    """
    table, itemtypes = coefficients(a, d, itemtype, {"g": guess, "u": upper, "nominal": nominal})
    return from_coef(table, itemtypes, mean=mu, variance=sigma).simulate(n, theta=theta, seed=seed)
