"""An item response model without the data behind it, from either backend."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyirt.data.responses import Codebook, item_index
from pyirt.data.tables import is_frame, is_series
from pyirt.data.variables import as_numbers
from pyirt.diagnostics.of_fit import FitDiagnostics
from pyirt.diagnostics.of_model import ModelDiagnostics
from pyirt.display import Displayed
from pyirt.errors import DataError, ModelError
from pyirt.mml.abilities import given_factors
from pyirt.mml.population import draw_abilities
from pyirt.mml.rotations import chosen_rotation
from pyirt.mml.table import ParameterTable
from pyirt.models.protocol import Calculator
from pyirt.models.scoring import Scoring, checked_count
from pyirt.numerics.arrays import Floats
from pyirt.numerics.seeds import generator
from pyirt.scoring.matching import match_groups

if TYPE_CHECKING:
    import pandas as pd

_MOST_MOMENTS = 12  # printed for a group


class Latent(NamedTuple):
    """Both are indexed by factor, or with several groups by group and factor."""

    means: "pd.Series[float]"
    cov: "pd.DataFrame"


@dataclass(frozen=True, eq=False, repr=False)
class ItemModel(Scoring, ModelDiagnostics, Displayed):
    """Items and an ability distribution: what `from_coef` returns, and part of every fit.

    Attributes
    ----------
    notes
        What you should know before using the numbers.
    backend
        What computes them, with its version.
    """

    notes: tuple[str, ...]
    backend: str
    codebook: Codebook
    itemtypes: tuple[str, ...]  # of the kept items
    table: ParameterTable
    compat: bool
    calculator: Calculator

    def coef(self, irt_pars: bool = False, *, rotate: str = "none") -> "pd.DataFrame":
        """A row for each item: slopes and intercepts, or with `irt_pars` slopes and difficulties.

        The slopes of an exploratory model can be rotated, as in `summary`.
        """
        method = chosen_rotation(self.table, rotate)
        calculator = self.calculator if method == "none" else self.calculator.rotated(method)
        return self._by_item(calculator.coef(irt_pars))

    def _by_item(self, columns: Mapping[str, Floats]) -> "pd.DataFrame":
        """Label columns that have a value for each slot. Items left out keep their places."""
        import pandas as pd

        kept = np.tile(self.codebook.kept, len(self.table.groups))
        values = np.full((kept.size, len(columns)), np.nan)
        values[kept] = np.column_stack(list(columns.values()))
        return pd.DataFrame(values, self._by_group(item_index(self.codebook.items)), list(columns))

    def _by_group(self, index: "pd.Index[Any]") -> "pd.Index[Any]":
        import pandas as pd

        if len(self.table.groups) == 1:
            return index
        if index.nlevels > 1:
            rows = [(group, *row) for group in self.table.groups for row in index]
            return pd.MultiIndex.from_tuples(rows, names=["group", *index.names])
        return pd.MultiIndex.from_product([self.table.groups, index], names=["group", index.name])

    @property
    def parameters(self) -> "pd.DataFrame":
        """The parameter table. Edit it and pass it as `pars`."""
        return self.table.to_frame()

    @property
    def latent(self) -> Latent:
        """The `means` and `cov` of the ability distribution."""
        import pandas as pd

        table, index = self.table, self._by_group(pd.Index(self.table.factors))
        covariances = pd.DataFrame(
            np.vstack(list(table.value[table.cov_rows])), index, list(table.factors)
        )
        return Latent(pd.Series(table.value[table.mean_rows].ravel(), index), covariances)

    @property
    def betas(self) -> "pd.Series[float]":
        """The coefficients of the latent regression."""
        import pandas as pd

        if not self.table.regression:
            raise ModelError(
                "This model has no latent regression. Fit it with covdata and formula."
            )
        terms = pd.Index(self.table.regression.terms, name="term")
        return pd.Series(self.table.value[self.table.beta_rows], terms, name="F1")

    @property
    def histogram(self) -> "pd.Series[float]":
        """The weight at each ability. Pass it as `dentype` to fit with this distribution."""
        import pandas as pd

        if not self.table.histogram:
            raise ModelError(
                "This model has a normal ability. Fit it with dentype='empiricalhist'."
            )
        grid, weights = self.table.histogram
        return pd.Series(weights[: grid.n].copy(), pd.Index(grid.points[: grid.n], name="theta"))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and hasattr(FitDiagnostics, name):
                raise AttributeError(
                    f"{name} needs responses, and this model holds none. Evaluate it on some with "
                    "pyirt.mirt(data, ..., pars=model.parameters, max_iter=0)."
                )
            return object.__getattribute__(self, name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `pyirt.load`. It holds no responses."""
        from pyirt.models.saving import save

        save(self, path)

    def plot(
        self,
        type: str = "score",
        which_items: Any = None,
        *,
        group: Any = None,
        theta_lim: tuple[float, float] | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the test, with a line for each group, or a panel for each item.

        The test has the types ``"score"``, ``"info"``, ``"SE"`` and ``"wright"``. Items have
        ``"trace"``, ``"itemscore"``, ``"infotrace"`` and ``"empirical"``. Returns the Axes, or for
        several items an array of them.
        """
        from pyirt.models.plots import plot

        axes = plot(self, type, which_items, group, theta_lim, ax)
        return axes[0] if len(axes) == 1 else np.array(axes)

    def _given_abilities(self, theta: Any) -> Floats:
        if self.table.n_factors > 1:
            return given_factors(theta, self.table)
        abilities = as_numbers(theta["F1"] if is_frame(theta) and "F1" in theta else theta, "theta")
        if abilities.size != len(abilities := np.atleast_1d(abilities)):
            raise DataError(f"theta needs one number for each person, not shape {abilities.shape}.")
        if not np.isfinite(abilities).all():
            raise DataError("theta must be finite for everyone.")
        return abilities.ravel()

    def simulate(
        self, n: int | None = None, *, theta: Any = None, group: Any = None, seed: Any = None
    ) -> "pd.DataFrame":
        """Responses in your codes, of `n` persons from the ability distribution or at `theta`."""
        import pandas as pd

        if (n is None) == (theta is None):
            raise ModelError("Give either n, the number of persons, or theta, their abilities.")
        table, random = self.table, generator(seed)
        self._require_every_estimate()
        abilities = None if theta is None else self._given_abilities(theta)
        n = checked_count("n", n if abilities is None else len(abilities), len(table.items))
        persons = theta.index if is_series(theta) or is_frame(theta) else pd.RangeIndex(n)
        group_of = match_groups(group, persons if theta is not None else range(n), table.groups)
        group_of = np.zeros(n, np.int64) if group_of is None else group_of
        if abilities is None:
            abilities = draw_abilities(table, group_of, random)
        categories = np.empty((n, len(table.items)), np.int64)
        for number in np.unique(group_of).tolist():
            rows = group_of == number
            categories[rows] = self.calculator.simulate(abilities[rows], number, random)
        for item, codes in enumerate(
            itertools.compress(self.codebook.categories, self.codebook.kept)
        ):
            if codes[-1] != len(codes) - 1 or codes[0]:
                categories[:, item] = np.array(codes)[categories[:, item]]
        return pd.DataFrame(categories, persons, list(table.items))

    def _factor_lines(self) -> list[str]:
        table = self.table
        if table.is_exploratory:
            return [f"{table.n_factors} exploratory factors, unrotated; summary() rotates them"]
        names = ", ".join(f"{name} (a{n})" for n, name in enumerate(table.factors, 1))
        usual = np.append(
            np.zeros(table.n_factors), np.eye(table.n_factors)[np.triu_indices(table.n_factors)]
        )
        lines = [f"Factors: {names}"]
        for group, rows in zip(table.groups, table.latent_rows, strict=True):
            shown = rows[table.value[rows] != usual][:_MOST_MOMENTS]
            moments = ", ".join(f"{table.labels[row][2]} {table.value[row]:.3f}" for row in shown)
            place, more = (
                f" in {group}" * (len(table.groups) > 1),
                ", ..." * (shown.size == _MOST_MOMENTS),
            )
            lines += [f"Latent{place}: {moments}{more}"] * bool(moments)
        return lines

    def _ability_lines(self) -> list[str]:
        if self.table.n_factors > 1:
            return self._factor_lines()
        groups, moments = self.table.groups, self.table.value[self.table.latent_rows]
        if self.table.regression:
            terms = ", ".join(f"{term} {beta:.3f}" for term, beta in self.betas.head(20).items())
            mean, variance = moments[0]
            return [f"Ability: intercept {mean:.3f}, {terms}; residual variance {variance:.3f}"]
        places = [""] if len(groups) == 1 else [f" in {group}" for group in groups]
        return [
            f"Ability{place}: mean {mean:.3f}, variance {variance:.3f}"
            for place, (mean, variance) in zip(places, moments, strict=True)
        ]

    def _headline(self) -> list[str]:
        return [
            f"Model of {len(self.table.items):,} items, by {self.backend}",
            *self._ability_lines(),
        ]

    def main_table(self) -> "pd.DataFrame":
        return self.coef()
