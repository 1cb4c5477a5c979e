"""The marginal log-likelihood of several factors, and its gradient."""

from collections.abc import Sequence

import numpy as np

from pyirt.mml.grid import Grid
from pyirt.mml.multi import rules
from pyirt.mml.multi.adaptive import OwnPoints
from pyirt.mml.multi.coordinates import Coordinates, Moments
from pyirt.mml.multi.curvature import ExpectedCurvature
from pyirt.mml.multi.group import Design, GroupModel, Integrator, Patterns
from pyirt.numerics.arrays import Floats
from pyirt.numerics.optimiser import Curvature


class Groups:
    """The model of each group at any point of a climb, and its persons."""

    def __init__(self, coordinates: Coordinates, patterns: Sequence[Patterns]) -> None:
        self.coordinates, self.patterns, self.free = coordinates, patterns, coordinates.free
        self.designs = [Design.of(self.free.table, group) for group in range(len(patterns))]
        self.curvature = ExpectedCurvature(self.free, patterns)

    def at(self, x: Floats) -> list[tuple[GroupModel, Moments]]:
        table, values, found = self.free.table, self.free.expand(x), []
        for group, design in enumerate(self.designs):
            moments = self.coordinates.moments(values, group)
            of_items = values[table.item_rows[table.slots_of(group)]]
            found.append((GroupModel(design, of_items, moments.means, moments.root), moments))
        return found

    def on_grid(self, grid: Grid, exact: bool = False) -> "FactorLikelihood":
        pairs = zip(self.designs, self.patterns, strict=True)
        return FactorLikelihood(self, [rules.on_grid(*pair, grid, exact) for pair in pairs])

    def models(self, x: Floats) -> list[GroupModel]:
        return [model for model, _ in self.at(x)]


class FactorLikelihood:
    """The objective of a fit, priors included. Public attributes describe the last point.

    On a fixed grid it follows mirt's convention, as `MarginalLikelihood` does.
    """

    def __init__(self, groups: Groups, integrators: Sequence[Integrator]) -> None:
        self.groups, self.integrators, self.free = groups, integrators, groups.free
        self.prior_information: Floats = np.zeros(self.free.n)
        self.logliks: list[Floats] = []  # of each group's patterns
        self.size = sum(integrator.size for integrator in integrators)
        self.is_random = any(isinstance(each, OwnPoints) for each in integrators)

    def evaluate(self, x: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        free, gradient, points = self.free, np.zeros(self.free.n), self.groups.at(x)
        if any(np.isnan(model.root).any() for model, _ in points):
            return -np.inf, gradient
        self._points, self.logliks, self.loglik, objective = points, [], 0.0, 0.0
        for group, (integrator, (model, moments)) in enumerate(
            zip(self.integrators, points, strict=True)
        ):
            logliks, slopes, log_mass = integrator.integrate(model, with_gradient)
            weights = integrator.patterns.weights
            self.logliks.append(logliks)
            self.loglik += float((weights * logliks).sum())
            objective += float(weights.sum()) * log_mass
            if slopes:
                by_latent = moments.of_means @ slopes.by_means
                by_latent += (moments.of_root * slopes.by_root).sum(axis=(1, 2))
                gradient += free.collect(moments.places, by_latent)
                places = free.item_places[free.table.slots_of(group)]
                gradient += free.collect(places, slopes.by_values)
        if free.priors:
            density = free.priors.at(x)
            gradient += density.slope
            objective += float(density.log.sum())
            self.prior_information = -density.curvature
        return self.loglik + objective, gradient

    def curvature(self) -> Curvature:
        return self.groups.curvature.at(self._points, self.prior_information)

    def standard_error(self, other: "FactorLikelihood") -> float:
        """Of `loglik`, from the same on a quarter as many points. Patterns err independently."""
        squares = sum(
            ((patterns.weights * (own - others)) ** 2).sum()
            for patterns, own, others in zip(
                self.groups.patterns, self.logliks, other.logliks, strict=True
            )
        )
        return float(np.sqrt(squares / 5))
