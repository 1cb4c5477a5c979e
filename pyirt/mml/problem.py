"""A call to `mirt` after checking: the data, the model and the settings that a backend fits."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.responses import Responses
from pyirt.data.sample import Sample
from pyirt.data.variables import categorical
from pyirt.errors import listing
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.sampling import Sampling
from pyirt.mml.structure import Model, Structure
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Problem:
    responses: Responses
    sample: Sample  # its weights are the product of both kinds
    frequencies: Floats | None  # (kept persons,)
    is_survey: bool
    group_of: Ints | None  # (all persons,); None for a single group
    invariance: tuple[Hashable, ...]
    itemtypes: tuple[str, ...]  # of the kept items
    table: ParameterTable
    groups: list[tuple[Ints | slice, Answers]]  # each one's places in the sample, and its answers
    seen: Bools  # (slots, categories): whether anyone gave that answer
    model: Model
    structure: Structure
    has_starts: bool  # whether the user gave values, with pars or START
    has_pars: bool  # whether the user edited the table, with pars or syntax
    covariates: Floats | None  # (all persons, terms) of the table's regression
    estimates_histogram: bool
    has_limits: bool  # whether the user fixed the range of the grid
    se_type: str | None  # "observed", "crossprod", "sandwich" or "design"; None for no errors
    sampling: Sampling | None
    given: dict[str, Any]  # the arguments from which the regression or histogram came
    grid: Grid | None  # None lets the fit choose
    tol: float | None
    max_iter: int | None
    compat: bool
    notes: tuple[str, ...]

    def options(self) -> dict[str, Any]:
        """The arguments that would specify this model again, on `responses`."""
        sample, table = self.sample, self.table
        frequencies = 1.0 if self.frequencies is None else self.frequencies
        weights = np.zeros((2, self.responses.shape[0]))
        weights[0, sample.persons], weights[1, sample.persons] = (
            frequencies,
            sample.weights / frequencies,
        )
        itemtypes = np.full(sample.kept_items.size, "graded", object)
        itemtypes[sample.kept_items] = self.itemtypes
        options = {
            "model": self.model,
            "itemtype": list(itemtypes),
            "freq_weights": weights[0],
            "survey_weights": weights[1] if self.is_survey else None,
            "pars": table.to_frame() if self.has_pars else None,
        } | self.given
        if self.group_of is None:
            return options
        return options | {
            "group": categorical(self.group_of, table.groups),
            "invariance": self.invariance,
        }

    @property
    def answered(self) -> Bools:
        """For each slot, whether it has answers."""
        return np.asarray(self.seen.any(axis=1))

    @property
    def design_df(self) -> float | None:
        return self.sampling.degrees_of_freedom if self.sampling else None

    @property
    def is_complex(self) -> bool:
        """Whether tests that assume a simple random sample are void."""
        return self.is_survey or self.sampling is not None

    @property
    def n_persons(self) -> float:
        """In the sample, with repeated rows counted."""
        return self.sample.persons.size if self.frequencies is None else self.frequencies.sum()

    @property
    def prior_weight(self) -> float:
        """Priors count against persons, not against the scale of survey weights."""
        if self.compat or not self.is_survey:
            return 1.0
        return float(self.sample.weights.sum() / self.n_persons)

    @cached_property
    def free(self) -> FreeParameters:
        return FreeParameters(self.table, self.prior_weight)

    @property
    def n_histogram_weights(self) -> int:
        """Those that are estimated."""
        return self.grid.n - 1 if self.grid and self.estimates_histogram else 0

    @property
    def estimates(self) -> bool:
        return self.max_iter != 0 and bool(self.table.free.any() or self.estimates_histogram)


def check_keywords(options: "MirtOptions") -> None:
    if unknown := options.keys() - MirtOptions.__annotations__:
        raise TypeError(
            f"{listing(unknown)} is not one of {listing(MirtOptions.__annotations__, 20)}."
        )


class MirtOptions(TypedDict, total=False):
    """The keyword arguments of `mirt`."""

    se: bool
    se_type: str | None
    survey_weights: Any
    freq_weights: Any
    cluster: Any
    strata: Any
    covdata: "pd.DataFrame | None"
    formula: str | None
    dentype: "str | pd.Series[float]"
    pars: "pd.DataFrame | None"
    quadpts: int | None
    theta_lim: tuple[float, float] | None
    tol: float | None
    max_iter: int | None
    compat: bool
