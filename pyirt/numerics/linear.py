"""Linear algebra that several estimators share."""

import numpy as np

from pyirt.numerics.arrays import Floats, Ints

_SINGULAR_BELOW = 1e-10  # with the diagonal scaled to 1
_DEPENDENT_BELOW = 1e-9  # with the columns scaled to length 1
_INVOLVED_FROM = 0.1
_BLOCK = 64


def triangular_factor(matrix: Floats) -> Floats:
    """R of the QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def whiten(covariance: Floats, columns: Floats) -> Floats:
    """L⁻¹·columns, for the Cholesky factor L of `covariance`, which is overwritten.

    scipy has both steps, but its threads and numpy's then wait for each other's cores, which
    triples the time. numpy has no triangular solver, so this goes by blocks.
    """
    whitened = np.empty(columns.shape)
    for start in range(0, len(covariance), _BLOCK):
        block, below = slice(start, start + _BLOCK), slice(start + _BLOCK, None)
        done = covariance[block, :start]
        covariance[start:, block] -= covariance[start:, :start] @ done.T
        inverse = np.linalg.inv(np.linalg.cholesky(covariance[block, block]))
        covariance[below, block] = covariance[below, block] @ inverse.T
        whitened[block] = inverse @ (columns[block] - done @ whitened[:start])
    return whitened


def invert_information(information: Floats) -> tuple[Floats, Ints]:
    """The inverse; or NaN, and the parameters along which the likelihood is not at a peak."""
    diagonal = np.diagonal(information)
    failed = np.full(information.shape, np.nan)
    if not (diagonal > 0).all():
        return failed, np.flatnonzero(~(diagonal > 0))
    scales = np.outer(diagonal**-0.5, diagonal**-0.5)
    scaled = information * scales
    try:
        if np.diagonal(np.linalg.cholesky(scaled)).min(initial=1.0) ** 2 > _SINGULAR_BELOW:
            return np.linalg.inv(scaled) * scales, np.empty(0, np.int64)
    except np.linalg.LinAlgError:
        pass
    eigenvalues, eigenvectors = np.linalg.eigh(scaled)
    shares = np.abs(eigenvectors[:, eigenvalues <= max(_SINGULAR_BELOW, eigenvalues[0])]).max(
        axis=1
    )
    return failed, np.flatnonzero(shares >= _INVOLVED_FROM * shares.max())


def uphill_step(gradient: Floats, information: Floats) -> Floats:
    """Newton's step with every curvature made positive, so that it also leaves a saddle."""
    curvatures, axes = np.linalg.eigh(information)
    sizes = np.abs(curvatures)
    return np.asarray(axes @ (gradient @ axes / sizes.clip(_SINGULAR_BELOW * sizes.max() + 1e-300)))


def flat_places(jacobian: Floats) -> Ints:
    """The columns that take part in a linear dependence."""
    lengths = np.linalg.norm(jacobian, axis=0)
    scaled = jacobian / np.where(lengths > _SINGULAR_BELOW * lengths.max(), lengths, np.inf)
    sizes = np.abs(triangular_factor(scaled).diagonal())
    if sizes.min() > _DEPENDENT_BELOW:
        return np.empty(0, np.int64)
    _, sizes, axes = np.linalg.svd(scaled, full_matrices=False)
    shares = np.linalg.norm(axes[sizes <= _DEPENDENT_BELOW], axis=0)
    return np.flatnonzero(shares > _DEPENDENT_BELOW**0.5)
