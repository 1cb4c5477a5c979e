"""Compare two fits to the same data."""

import math
from typing import TYPE_CHECKING

import numpy as np

from pyirt.errors import DataWarning, ModelError, warn
from pyirt.models.result import MirtFit

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 0.01


def penalties(n: float) -> dict[str, float]:
    """What each information criterion charges for a parameter."""
    hq = 2 * math.log(math.log(n)) if n > 1 else math.nan
    return {"AIC": 2.0, "SABIC": math.log((n + 2) / 24), "HQ": hq, "BIC": math.log(n)}


def anova(first: MirtFit, second: MirtFit) -> "pd.DataFrame":
    """Information criteria, and the likelihood-ratio test, which is valid for nested models.

    The rows are ``first`` and ``second``, with the one that has fewer parameters on top.
    """
    import pandas as pd

    if not (isinstance(first, MirtFit) and isinstance(second, MirtFit)):
        raise ModelError(
            "anova compares two fits that hold their responses, which loaded ones do not."
        )
    if not first.problem.sample.equals(second.problem.sample):
        raise ModelError("The two models were fitted to different data or weights. Refit one.")
    if first.backend != second.backend:
        raise ModelError(f"One model is by {first.backend} and one by {second.backend}. Refit one.")
    groupings = [
        fit.problem.group_of for fit in (first, second) if fit.problem.group_of is not None
    ]
    # If one grouping only splits the other, there are as many pairs of labels as finer groups.
    if len(groupings) == 2 and np.unique(groupings, axis=1).shape[1] > max(
        len(f.table.groups) for f in (first, second)
    ):
        raise ModelError("The two models have different groups, so neither is nested in the other.")
    fits = sorted({"first": first, "second": second}.items(), key=lambda entry: entry[1].npar)
    (_, smaller), (_, larger) = fits
    table = pd.DataFrame(
        dict(smaller.calculator.anova(smaller, larger)), [name for name, _ in fits]
    )
    problem = smaller.problem
    if not problem.compat and (problem.is_complex or larger.problem.is_complex):
        # Under weights or clusters the statistic does not follow a chi-square.
        table["p"] = float("nan")
    if table["X2"].iloc[1] < -_ROUNDING:
        warn(
            "The larger model fits worse, so they are not nested or one is unfinished.", DataWarning
        )
        table["p"] = float("nan")
    return table
