"""The profiled deviance of a two-level model (Bates et al., 2015), with two exact derivatives.

With random effects of covariance σ²D, a cluster enters only through A = Z'WZ and B = Z'W[X y].
All columns are first made orthonormal, so that no unit or origin costs digits.
"""

import math
from typing import NamedTuple

import numpy as np

from pyirt.errors import ModelError
from pyirt.numerics.arrays import Floats
from pyirt.numerics.linear import triangular_factor
from pyirt.survey.mixed.problem import MixedProblem

_COLLINEAR_BELOW = 1e-10


class Point(NamedTuple):
    deviance: float
    factor: Floats  # (q, q), whose square is D
    z_z: Floats  # (clusters, q, q): Z'V⁻¹Z
    z_xy: Floats  # (clusters, q, p + 1): Z'V⁻¹[X y]
    xy_xy: Floats  # (p + 1, p + 1): [X y]'V⁻¹[X y], summed


def _triangle(columns: Floats, root: Floats, names: tuple[str, ...]) -> Floats:
    triangle = triangular_factor((columns * root).T)
    lengths = np.sqrt((triangle * triangle).sum(axis=0))
    if (is_lost := np.abs(np.diagonal(triangle)) <= _COLLINEAR_BELOW * lengths).any():
        if (place := int(is_lost.argmax())) == len(names):
            raise ModelError("The fixed terms explain the outcome exactly, or it is constant.")
        raise ModelError(
            f"The term {names[place]!r} is constant, or follows from those before it. Drop it."
        )
    return triangle


def sums_by_cluster(problem: MixedProblem, left: Floats, right: Floats) -> Floats:
    """(clusters, left, right) weighted sums of products. The arguments are (columns, rows)."""
    sums = [[np.bincount(problem.cluster_of, a * b) for b in right] for a in left * problem.weights]
    return np.ascontiguousarray(np.transpose(sums, (2, 0, 1)), float)


class Deviance:
    def __init__(self, problem: MixedProblem) -> None:
        self.problem, self._free = problem, problem.free
        self._v = problem.cluster_weights[:, None, None]
        weights = problem.weights * problem.cluster_weights[problem.cluster_of]
        root, xy = np.sqrt(weights), np.vstack([problem.fixed.values.T, problem.outcome])
        self.triangle = _triangle(xy, root, problem.fixed.names)
        self.xy = np.linalg.inv(self.triangle).T @ xy
        z, q = problem.random.values.T, problem.blocks.size
        self.to_z = np.zeros((q, q))  # from the orthonormal effects to the formula's
        for block in set(problem.blocks.tolist()):
            own = np.flatnonzero(problem.blocks == block)
            names = tuple(problem.random.names[term] for term in own)
            self.to_z[own[:, None], own] = np.linalg.inv(_triangle(z[own], root, names))
        self.to_z *= math.sqrt(weights.sum() / problem.weights.mean())
        z = self.to_z.T @ z
        self._a_b = sums_by_cluster(problem, z, np.vstack([z, self.xy]))
        self.a, self.b = self._a_b[:, :, :q].copy(), self._a_b[:, :, q:].copy()
        self._weighted_b = (self._v * self.b).reshape(-1, len(xy)).T
        self.residual_df = problem.size - (len(xy) - 1) * problem.reml
        logs = 2 * np.log(np.abs(np.diagonal(self.triangle)))
        self._constant = self.residual_df * (
            1 + math.log(2 * math.pi / self.residual_df) + logs[-1]
        )
        self._constant += logs[:-1].sum() * problem.reml
        if not problem.is_survey:
            self._constant -= np.log(problem.weights) @ problem.cluster_weights[problem.cluster_of]

    def at(self, factor: Floats) -> Point:
        q, d = len(factor), factor @ factor.T
        inner = (self.a.reshape(-1, q) @ d).reshape(self.a.shape) + np.eye(q)
        solved = np.linalg.inv(inner) @ self._a_b
        z_xy = np.ascontiguousarray(solved[:, :, q:])
        xy_xy = np.eye(len(self.xy)) - self._weighted_b @ (d @ z_xy).reshape(-1, len(self.xy))
        try:
            logs = 2 * np.log(np.diagonal(np.linalg.cholesky(xy_xy)))
        except np.linalg.LinAlgError:  # so far out that rounding has taken over
            logs = np.full(len(xy_xy), np.inf)
        deviance = self.problem.cluster_weights @ np.log(np.linalg.det(inner)) + self._constant
        deviance += self.residual_df * logs[-1] + (logs[:-1].sum() if self.problem.reml else 0)
        return Point(float(deviance), factor, solved[:, :, :q], z_xy, xy_xy)

    def derivatives(self, point: Point) -> tuple[Floats, Floats]:
        """In the free elements of the factor.

        But for Σ log|I + AD|, the deviance is a sum of two log determinants of `xy_xy`: of all of
        it, and of its part for X.
        """
        _, factor, z_z, z_xy, xy_xy = point
        (n_clusters, q, m), (rows, columns) = z_xy.shape, self._free
        inverses = np.zeros((2, m, m))
        inverses[0], inverses[1, :-1, :-1] = np.linalg.inv(xy_xy), np.linalg.inv(xy_xy[:-1, :-1])
        powers = np.array([self.residual_df, self.problem.reml - self.residual_df])
        mixed = powers[0] * inverses[0] + powers[1] * inverses[1]
        outer = (z_xy.reshape(-1, m) @ mixed).reshape(z_xy.shape) @ z_xy.transpose(0, 2, 1)
        by_d = (self._v * (z_z - outer)).sum(axis=0)

        moves = np.zeros((rows.size, q, q))  # of D, with each free element
        moves[np.arange(rows.size), rows] = factor.T[columns]
        moves = moves + moves.transpose(0, 2, 1)
        pairs = (self._v * z_z).reshape(n_clusters, -1).T @ (2 * outer - z_z).reshape(
            n_clusters, -1
        )
        flat = moves.reshape(rows.size, -1)
        hessian = flat @ pairs.reshape(q, q, q, q).transpose(0, 2, 1, 3).reshape(q * q, -1) @ flat.T
        products = (self._v * z_xy).reshape(n_clusters, -1).T @ z_xy.reshape(n_clusters, -1)
        changes = flat @ products.reshape(q, m, q, m).transpose(0, 2, 1, 3).reshape(q * q, -1)
        relative = inverses[:, None] @ changes.reshape(-1, m, m)
        hessian -= np.einsum("k,kaij,kbji->ab", powers, relative, relative)
        hessian += 2 * by_d[rows[:, None], rows] * (columns[:, None] == columns)
        return flat @ by_d.ravel(), (hessian + hessian.T) / 2
