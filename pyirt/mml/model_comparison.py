"""Compare two fits to the same data."""

import pandas as pd

from pyirt.errors import ModelError
from pyirt.mml.result import MirtFit


def anova(first: MirtFit, second: MirtFit) -> pd.DataFrame:
    """Information criteria, and the likelihood-ratio test, which is valid for nested models.

    The rows are ``first`` and ``second``, with the one that has fewer parameters on top.
    """
    if not (isinstance(first, MirtFit) and isinstance(second, MirtFit)):
        raise ModelError("anova compares two results of mirt or multiple_group.")
    if not first.problem.sample.equals(second.problem.sample):
        raise ModelError("The two models were fitted to different data or weights. Refit one.")
    if first.backend != second.backend:
        raise ModelError(f"One model is by {first.backend} and one by {second.backend}. Refit one.")
    fits = sorted({"first": first, "second": second}.items(), key=lambda entry: entry[1].npar)
    (_, smaller), (_, larger) = fits
    table = pd.DataFrame(
        dict(smaller.calculator.anova(smaller, larger)), [name for name, _ in fits]
    )
    problem = smaller.problem
    if not problem.compat and (problem.is_survey or larger.problem.is_survey):
        # The statistic grows with the weights' scale, and does not follow a chi-square.
        table["p"] = float("nan")
    return table
