"""psychotools' conditional fits."""

import math
import warnings

import numpy as np
import pandas as pd

import pyirt
from pyirt.cml.fit import RaschEstimate, result_of
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import specify
from pyirt.cml.scale import NativeScale
from pyirt.data.serialized import RValue
from pyirt.errors import ModelError

CLASSES = {"raschmodel": "Rasch", "pcmodel": "pcm", "rsmodel": "rsm"}


def loaded(saved: RValue, kind: str) -> pyirt.RaschFit:
    data, weights = saved["data"], saved.get("weights")
    with warnings.catch_warnings(action="ignore"):  # of the data, and they are in the notes
        frame = pd.DataFrame(data.numbers, columns=data.column_names or None)
        problem = specify(
            CLASSES[kind],
            frame if data.column_names else data.numbers,
            weights and weights.numbers,
            None,
        )
    part, coefficients, loglik = problem.whole, saved["coefficients"].numbers, math.nan
    if coefficients.size == part.design.n - 1:
        likelihood = RaschLikelihood(part.statistics, part.design)
        loglik = likelihood.evaluate(np.append(0.0, coefficients))[0]
    if not math.isclose(loglik, saved["loglik"].number, rel_tol=1e-8):
        raise ModelError(
            "Its log-likelihood is not that of its coefficients, as happens in psychotools with "
            f"constant items and some booklets. Fit the data with pyirt.{kind}."
        )
    faults = ["The fit by psychotools did not converge."] * bool(saved["code"].number)
    estimate = RaschEstimate(loglik, NativeScale(part, coefficients), faults)
    return result_of(problem, estimate, "Fitted by psychotools.")
