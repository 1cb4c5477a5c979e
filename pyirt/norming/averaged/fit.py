"""pyirt's own norms."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt import BACKEND
from pyirt.data.missing import declared
from pyirt.errors import DataWarning, ModelError, warn
from pyirt.norming.averaged.candidates import Weighed, weighed_candidates
from pyirt.norming.averaged.cells import tabulate
from pyirt.norming.averaged.curves import AgeBasis
from pyirt.norming.averaged.misfit import misfit_notes
from pyirt.norming.distribution import Distribution, DistributionModel
from pyirt.norming.model import Limits
from pyirt.norming.result import FittedNorms
from pyirt.norming.sample import NormSample, norm_sample

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AveragedNorms(FittedNorms):
    """The result of `fit_norms`."""

    weighed: tuple[Weighed, ...]

    @property
    def method(self) -> str:
        return "Model-averaged norms"

    @property
    def candidates(self) -> "pd.DataFrame":
        """The models that count, with their weights and effective numbers of parameters."""
        import pandas as pd

        index = pd.Index([each.candidate.link.name for each in self.weighed], name="model")
        rows = [(each.weight, each.effective_parameters) for each in self.weighed]
        return pd.DataFrame(rows, index, ["weight", "parameters"])

    def _details(self) -> list[str]:
        return []

    def _format_number(self, number: float) -> str:
        return f"{number:.2f}"

    def main_table(self) -> "pd.DataFrame":
        return self.candidates


def _possible(sample: NormSample, min_score: float | None, max_score: float | None) -> Limits:
    for name, end in (("min_score", min_score), ("max_score", max_score)):
        if end is not None and not (
            isinstance(end, int | float | np.number) and math.isfinite(end)
        ):
            raise ModelError(f"{name}={end!r} must be a number.")
    low = -math.inf if min_score is None else float(min_score)
    high = math.inf if max_score is None else float(max_score)
    sample.refuse(sample.raw < low, f"below min_score={low:g}. Correct one of them.")
    sample.refuse(sample.raw > high, f"above max_score={high:g}. Correct one of them.")
    return low, high


def _weighed(possible: Limits, sample: NormSample) -> list[Weighed]:
    # Scores that are never negative probably cannot be.
    lowest = 0.0 if possible[0] == -math.inf and sample.raw_range[0] >= 0 else possible[0]
    basis = AgeBasis(float(sample.ages.min()), float(sample.ages.max()))
    return weighed_candidates(tabulate(sample), basis, (lowest, possible[1]))


def _model(
    possible: Limits, sample: NormSample, weighed: list[Weighed] | None = None
) -> DistributionModel:
    weighed = weighed or _weighed(possible, sample)
    distributions = tuple(
        Distribution(each.weight, each.candidate, each.mean, each.covariance) for each in weighed
    )
    lowest = min(each.candidate.link.ends[0] for each in weighed)
    highest = max(each.candidate.link.ends[1] for each in weighed)
    return DistributionModel(
        sample.scale, sample.sign, distributions, sample.raw_range, (lowest, highest)
    )


def fit_norms(
    raw: Any,
    age: Any = None,
    max_score: float | None = None,
    *,
    min_score: float | None = None,
    weights: Any = None,
    scale: str | tuple[float, float] = "T",
    descend: bool = False,
    real: Any = (),
) -> AveragedNorms:
    """Norms from raw scores and ages, by the most accurate method that pyirt has.

    It fits smooth models of the score's distribution over age, lets the data decide how smooth,
    and averages the models by their evidence.

    Parameters
    ----------
    raw, age
        Each person's score and exact age. Without ages, the norms are for one population.
    max_score, min_score
        The ends of the scale, where it has any. Scores beyond them are then refused.
    weights
        Sampling weights, such as those of `compute_weights`.
    scale, descend, real
        As for `cnorm`.
    """
    ends = [end for end in (min_score, max_score) if isinstance(end, int | float | np.number)]
    sample = norm_sample(raw, None, age, weights, scale, descend, [*declared(real, "real"), *ends])
    possible = _possible(sample, min_score, max_score)
    weighed = _weighed(possible, sample)
    model = _model(possible, sample, weighed)
    notes = misfit_notes(weighed, sample.has_age)
    for note in notes:
        warn(note, DataWarning)
    return AveragedNorms(
        notes=(*sample.notes, *notes),
        backend=BACKEND,
        sample=sample,
        model=model,
        possible=possible,
        refit=partial(_model, possible),
        weighed=tuple(weighed),
    )
