"""Data and options to be cross-checked."""

from dataclasses import dataclass, field
from typing import Any, ClassVar


@dataclass(frozen=True, eq=False)
class MirtStudy:
    """`options` are arguments of `mirt`. With ``max_iter=0`` only layer 1 is checked."""

    package: ClassVar[str] = "mirt"
    name: str
    data: Any = field(repr=False)
    options: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class RaschStudy:
    """A conditional fit, and Andersen's test unless `split` is None."""

    package: ClassVar[str] = "psychotools"
    name: str
    data: Any = field(repr=False)
    weights: Any = field(default=None, repr=False)
    split: Any = field(default="median", repr=False)
    model: str = "Rasch"  # or "pcm" or "rsm"


@dataclass(frozen=True, eq=False)
class NormStudy:
    """`options` are arguments of the method. With `predictors` only layer 1 is checked."""

    package: ClassVar[str] = "cNORM"
    name: str
    raw: Any = field(repr=False)
    group: Any = field(repr=False)
    options: dict[str, Any] = field(default_factory=dict, repr=False)
    method: str = "cnorm"  # or "betabinomial", "shash", "conventional" or "cv"


@dataclass(frozen=True, eq=False)
class RakingStudy:
    """The arguments of `compute_weights`."""

    package: ClassVar[str] = "cNORM"
    name: str
    data: Any = field(repr=False)
    margins: Any = field(repr=False)


@dataclass(frozen=True, eq=False)
class ScalingStudy:
    """The arguments of `compare_scalings`."""

    package: ClassVar[str] = "mirt"
    name: str
    data: Any = field(repr=False)
    group: Any = field(repr=False)
    weights: Any = field(default=None, repr=False)
    options: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class MixedStudy:
    """The arguments of `mixed_model`."""

    name: str
    formula: str = field(repr=False)
    data: Any = field(repr=False)
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def package(self) -> str:
        return "lme4" if self.options.get("survey_weights") is None else "WeMix"


Study = MirtStudy | RaschStudy | NormStudy | RakingStudy | ScalingStudy | MixedStudy
