"""Simulated responses."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pyirt.data.tables import default_item_names
from pyirt.errors import ModelError

if TYPE_CHECKING:
    import pandas as pd


def simdata(
    a: ArrayLike,
    d: ArrayLike,
    n: int | None = None,
    *,
    theta: ArrayLike | None = None,
    seed: Any = None,
) -> "pd.DataFrame":
    """Draw responses to 2PL items with slopes `a` and intercepts `d`.

    Give the number of persons `n`, whose abilities are then standard normal, or their abilities
    `theta`. `seed` is anything that `numpy.random.default_rng` takes.
    """
    import pandas as pd

    if (n is None) == (theta is None):
        raise ModelError("Give either n, the number of persons, or theta, their abilities.")
    random = np.random.default_rng(seed)
    abilities = random.standard_normal(n) if theta is None else np.asarray(theta, float)
    if np.size(a) != np.size(d) and 1 not in (np.size(a), np.size(d)):
        raise ModelError(f"a has {np.size(a)} values and d {np.size(d)}. Give one for each item.")
    slopes, intercepts = np.broadcast_arrays(np.ravel(a), np.ravel(d))
    logits = np.outer(abilities, slopes) + intercepts
    solved = random.logistic(size=logits.shape) < logits
    return pd.DataFrame(solved.astype(int), columns=list(default_item_names(slopes.size)))
