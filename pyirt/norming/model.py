"""What a backend computes from fitted norms, and the parts that native models share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pyirt.norming.scale import Scale
from pyirt.numerics.arrays import Floats

Limits = tuple[float, float]


class TableRequest(NamedTuple):
    age: float
    rows: Floats  # rising, from the lower limit by `step`
    norm_limits: Limits
    raw_limits: Limits
    step: float
    reliability: float | None
    ci: float


class NormModel(Protocol):
    """Arrays are flat, of equal length and without NaN."""

    def predict_raw(self, norms: Floats, ages: Floats) -> Floats: ...

    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats: ...

    def norm_table(self, request: TableRequest) -> Mapping[str, Floats]: ...

    def raw_table(self, request: TableRequest) -> Mapping[str, Floats]: ...


def _outwards(values: Floats, sign: float) -> Floats:
    """Force a column to be monotone, from its middle row towards both ends."""
    signed, middle = values * sign, (values.size - 1) // 2
    signed[middle:] = np.maximum.accumulate(signed[middle:])
    signed[middle::-1] = np.minimum.accumulate(signed[middle::-1])
    return signed * sign


@dataclass(frozen=True, eq=False)
class Tabulated(ABC):
    """A model whose tables are made of its single scores."""

    scale: Scale
    sign: float  # -1 if a lower raw score is better

    @abstractmethod
    def predict_raw(self, norms: Floats, ages: Floats) -> Floats: ...

    @abstractmethod
    def predict_norm(self, raw: Floats, ages: Floats, limits: Limits) -> Floats: ...

    def norm_table(self, request: TableRequest) -> Mapping[str, Floats]:
        norms = request.rows
        raw = self.predict_raw(norms, np.full(norms.size, request.age)).clip(*request.raw_limits)
        derived = self.scale.columns(norms, request.reliability, request.ci)
        return {"norm": norms, "raw": _outwards(raw, self.sign), **derived}

    def raw_table(self, request: TableRequest) -> Mapping[str, Floats]:
        raw = request.rows[:: int(self.sign)]
        norms = self.predict_norm(raw, np.full(raw.size, request.age), request.norm_limits)
        derived = self.scale.columns(norms, request.reliability, request.ci)
        return {"raw": raw, "norm": norms, **derived}
