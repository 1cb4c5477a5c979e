"""psychotools' conditional fits."""

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

import pyirt
from pyirt.cml.fit import RaschEstimate, result_of
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import specify
from pyirt.cml.scale import NativeScale
from pyirt.data.serialized import RValue
from pyirt.data.tables import default_item_names
from pyirt.errors import DataWarning, ModelError, warn

CLASSES = {"raschmodel": "Rasch", "pcmodel": "pcm", "rsmodel": "rsm"}
_FROM_ZERO = (
    "psychotools keeps no codes, so each item's lowest is taken as 0. To score answers that start "
    "elsewhere, pass codes=; or codes={} if all start at 0."
)


def loaded(
    saved: RValue, kind: str, codes: Mapping[Hashable, Sequence[int]] | None
) -> pyirt.RaschFit:
    data, weights = saved["data"], saved.get("weights")
    items = data.column_names or default_item_names(data.numbers.shape[1])
    frame = pd.DataFrame(data.numbers, columns=items)
    for name, own in (codes or {}).items():
        if name not in frame or len(own) <= frame[name].max() or (np.diff(own) != 1).any():
            raise ModelError(
                f"codes must give an item's categories, rising by 1. Those of {name!r} do not."
            )
        frame[name] += own[0]
    with warnings.catch_warnings(action="ignore"):  # of the data, and they are in the notes
        answers = frame if data.column_names else frame.to_numpy()
        problem = specify(CLASSES[kind], answers, weights and weights.numbers, None)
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
    if codes is None:
        warn(_FROM_ZERO, DataWarning)
    return result_of(problem, estimate, "Fitted by psychotools.", *[_FROM_ZERO] * (codes is None))
