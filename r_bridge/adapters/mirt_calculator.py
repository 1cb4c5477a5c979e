"""What mirt computes from a fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import Grid
from pyirt.mml.histogram import Histogram
from pyirt.mml.table import BETA, LATENT
from pyirt.models.protocol import Intervals, Request, Tested
from pyirt.models.result import Calibration, MirtFit
from pyirt.numerics.arrays import Floats, Ints
from pyirt.scoring.matching import Batch
from r_bridge.adapters.mirt_diagnostics import RDiagnostics
from r_bridge.errors import RError
from r_bridge.routing import Package

if TYPE_CHECKING:
    from numpy.random import Generator


def grid_arguments(grid: Grid | None) -> dict[str, Any]:
    if grid is None:
        return {"quadpts": None, "theta_lim": None}
    return {"quadpts": grid.n, "theta_lim": np.array([grid.low, grid.high])}


def _seed(random: "Generator") -> int:
    return int(random.integers(2**31 - 1))


def _require_unweighted(fit: MirtFit) -> None:
    if (fit.problem.sample.weights != 1).any():
        raise RError("mirt's DIF and effect sizes ignore weights. Use a fit of pyirt.")


def _require_model_based(fit: Calibration) -> None:
    if fit.design_df:
        raise RError("mirt has no intervals or tests for clusters and strata. Use vcov, or pyirt.")


@dataclass(frozen=True)
class RCalculator(RDiagnostics):
    package: Package
    model: bytes
    factors: tuple[str, ...]
    coefficients: Mapping[bool, Mapping[str, Floats] | None]
    histogram: Histogram | None  # the prior of scores, if it is not the normal one
    covariance_places: Ints | None  # of each row of mirt's matrix, among the free parameters
    rotate: str = "none"

    def rotated(self, method: str) -> Self:
        return replace(self, rotate=method)

    def coef(self, irt_pars: bool) -> Mapping[str, Floats]:
        if len(self.factors) > 1:
            arguments = {"rotate": self.rotate, "irt_pars": bool(irt_pars)}
            return dict(self.package.call("mirt_coef", model=self.model, **arguments))
        if (columns := self.coefficients[bool(irt_pars)]) is None:
            raise RError("mirt has no IRT parameters for the grsm. Use irt_pars=False.")
        return columns

    def _on_nodes(self, function: str, group: int, grid: Grid | None, **arguments: Any) -> Floats:
        histogram = self.histogram if arguments.get("method", "EAP").startswith("EAP") else None
        arguments |= grid_arguments(histogram.grid if histogram else grid)
        arguments["mean"], arguments["variance"] = (
            self.histogram.moments if self.histogram else (None, None)
        )
        weights = histogram and histogram.weights[: histogram.grid.n]
        return np.asarray(
            self.package.call(
                function,
                model=self.model,
                group=group + 1,
                histogram=weights,
                rotate=self.rotate,
                **arguments,
            )
        )

    def scores(self, batch: Batch, method: str, grid: Grid | None) -> Floats:
        persons = {"codes": batch.answers.to_matrix(), "covariates": batch.covariates}
        return self._on_nodes("mirt_scores", batch.group, grid, method=method, **persons)

    def draws(self, batch: Batch, n: int, grid: Grid | None, random: "Generator") -> Floats:
        persons = {"codes": batch.answers.to_matrix(), "covariates": batch.covariates}
        return self._on_nodes("mirt_draws", batch.group, grid, n=n, seed=_seed(random), **persons)

    def sum_scores(self, group: int, grid: Grid | None) -> Floats:
        return self._on_nodes("mirt_sum_scores", group, grid)

    def simulate(self, theta: Floats, group: int, random: "Generator") -> Ints:
        arguments = {"group": group + 1, "theta": theta, "seed": _seed(random)}
        return np.asarray(
            self.package.call("mirt_simulate", model=self.model, **arguments), np.int64
        )

    def score_notes(self, method: str) -> list[str]:
        return []

    def intervals(self, fit: Calibration, irt_pars: bool, level: float) -> Intervals:
        _require_model_based(fit)
        self.coef(irt_pars)
        rows = self.package.call(
            "mirt_intervals", model=self.model, irt_pars=bool(irt_pars), level=level
        )
        if not rows:
            return Intervals([], np.empty((0, 4)))
        groups, items = fit.table.groups, (LATENT, *fit.table.items, BETA)
        terms = {f"x{n + 1}": fit.table.labels[row][2] for n, row in enumerate(fit.table.beta_rows)}
        labels = [
            (groups[int(group) - 1], items[int(item)], terms.get(name, name))
            for group, item, name in zip(rows["group"], rows["item"], rows["name"], strict=True)
        ]
        return Intervals(
            labels, np.column_stack([rows[c] for c in ("estimate", "se", "lower", "upper")])
        )

    def wald(self, fit: Calibration, weights: Floats, values: Floats) -> tuple[float, float]:
        _require_model_based(fit)
        if weights[:, fit.table.is_probability[FreeParameters(fit.table).rows]].any():
            raise RError("mirt tests the logits of g and u, not the probabilities. Use pyirt.")
        assert self.covariance_places is not None
        arguments = {"weights": weights, "values": values, "rows": self.covariance_places + 1}
        statistic, p = self.package.call("mirt_wald", model=self.model, **arguments)
        return statistic, p

    def dif(self, fit: MirtFit, request: Request) -> Tested:
        _require_unweighted(fit)
        _require_model_based(fit)
        rows = np.hstack([own[0] for own in request.rows.values()])
        reply = self.package.call(
            "mirt_dif",
            model=self.model,
            parameters=list(dict.fromkeys(fit.table.labels[row][2] for row in rows)),
            items=np.array(list(request.rows)) + 1,
            scheme=request.scheme,
            wald=request.wald,
            seq_stat=request.seq_stat,
        )
        items = (reply.pop("item").astype(int) - 1).tolist()
        if "converged" in reply:
            reply["converged"] = reply["converged"] == 1
        return Tested(items, reply)

    def effect_sizes(self, fit: MirtFit) -> Mapping[str, Floats]:
        _require_unweighted(fit)
        return dict(self.package.call("mirt_effect_sizes", model=self.model))

    def anova(self, smaller: MirtFit, larger: MirtFit) -> Mapping[str, Floats]:
        assert isinstance(larger.calculator, RCalculator)
        models = {"smaller": self.model, "larger": larger.calculator.model}
        return dict(self.package.call("mirt_anova", **models))
