"""A distribution whose parameters are polynomials in the standardised age."""

from dataclasses import dataclass

import numpy as np

from pyirt.norming.distribution import Distribution, DistributionModel
from pyirt.norming.outline import Outline
from pyirt.norming.parametric.families import Family
from pyirt.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Polynomials:
    family: Family
    degrees: tuple[int, ...]  # of each part
    age_mean: float
    age_sd: float

    @property
    def names(self) -> list[tuple[str, int]]:
        pairs = zip(self.family.parts, self.degrees, strict=True)
        return [(part, power) for part, degree in pairs for power in range(degree + 1)]

    def powers(self, ages: Floats) -> list[Floats]:
        """For each part, (ages, degree + 1) powers of the standardised age."""
        powers = np.vander((ages - self.age_mean) / self.age_sd, max(self.degrees) + 1, True)
        return [powers[:, : degree + 1] for degree in self.degrees]

    def predictors(self, coefficients: Floats, powers: list[Floats]) -> Floats:
        blocks = np.split(coefficients, np.cumsum(np.add(self.degrees, 1))[:-1])
        return np.array([np.einsum("aj,j->a", *pair) for pair in zip(powers, blocks, strict=True)])

    def __call__(self, coefficients: Floats, raw: Floats, ages: Floats) -> Floats:
        """The normal deviates of these raw scores."""
        return self.family.deviates(raw, self.predictors(coefficients, self.powers(ages)))


def parametric_model(
    curves: Polynomials, coefficients: Floats, covariance: Floats | None, outline: Outline
) -> DistributionModel:
    covariance = np.full((coefficients.size,) * 2, np.nan) if covariance is None else covariance
    distributions = (Distribution(1.0, curves, coefficients, covariance),)
    return DistributionModel(
        outline.scale, outline.sign, distributions, outline.raw_range, curves.family.possible
    )
