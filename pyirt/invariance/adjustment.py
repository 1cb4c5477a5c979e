"""p-values adjusted for testing many items."""

import numpy as np

from pyirt.errors import check_option
from pyirt.numerics.arrays import Floats

METHODS = ("holm", "bonferroni", "BH", "fdr", "none")


def adjusted(p: Floats, method: str) -> Floats:
    """NaN stands for no test, and does not count."""
    check_option("p_adjust", method, METHODS)
    n = np.count_nonzero(~np.isnan(p))
    order, result = np.argsort(p)[:n], np.array(p, float)
    ranks = np.arange(1, n + 1)
    if method == "holm":
        result[order] = np.maximum.accumulate(p[order] * ranks[::-1])
    elif method == "bonferroni":
        result *= n
    elif method != "none":
        result[order] = np.minimum.accumulate((p[order] * n / ranks)[::-1])[::-1]
    return np.asarray(np.minimum(result, 1.0))
