"""The mode of each person's posterior, by Fisher scoring."""

from typing import Any, NamedTuple

import numpy as np

from pyirt.data.answers import Answers
from pyirt.items.family import TINY
from pyirt.mml.multi.group import GroupModel
from pyirt.numerics.arrays import COMPLEX_STEP, Floats
from pyirt.numerics.threads import run_blocks

_CELLS_AT_ONCE = 400_000
_MOST_STEPS = 500
_LONGEST_STEP = 2.0
_ROUNDING = 1e-13


class Normals(NamedTuple):
    """A normal distribution of z for each person."""

    means: Floats  # (persons, factors)
    covariances: Floats  # (persons, factors, factors)


def _shape_at(
    model: GroupModel, answers: Answers, z: Floats, is_observed: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The log posterior, its gradient, and its expected or observed precision."""
    from scipy.sparse import csr_array

    items, loadings, each = (
        answers.items.astype(np.int64),
        model.loadings,
        np.arange(answers.codes.size),
    )
    sums: Any = model.offsets[items] + np.einsum(
        "ad,ad->a", loadings[items], z.repeat(answers.counts, 0)
    )
    chances, slopes = model.design.bank.at_answers(
        model.unit_values, items, sums + COMPLEX_STEP * 1j if is_observed else sums
    )
    own = slopes[each, answers.codes]
    bends = (
        -own.imag / COMPLEX_STEP
        if is_observed
        else np.einsum("ak,ak,ak->a", chances, slopes, slopes)
    )

    def by_person(terms: Floats, of_items: Floats) -> Floats:
        layout = terms, items, answers.offsets.astype(np.int64)
        return np.asarray(csr_array(layout, shape=(len(z), len(loadings))) @ of_items)

    heights = by_person(np.log(chances[each, answers.codes].real + TINY), np.ones(len(loadings)))
    squares = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
    precisions = by_person(bends, squares).reshape(*z.shape, -1) + np.eye(z.shape[1])
    return heights - (z * z).sum(axis=1) / 2, by_person(own.real, loadings) - z, precisions


def _climb(model: GroupModel, answers: Answers, z: Floats, tol: float) -> tuple[Floats, Floats]:
    heights, gradients, precisions = _shape_at(model, answers, z)
    moving, scales = np.arange(len(z)), np.ones(len(z))
    for _ in range(_MOST_STEPS):
        steps = np.linalg.solve(precisions[moving], gradients[moving, :, None])[..., 0]
        lengths = np.abs(steps).max(axis=1)
        steps *= (scales[moving] * _LONGEST_STEP / np.maximum(lengths, _LONGEST_STEP))[:, None]
        is_done = lengths * scales[moving] < tol
        z[moving[is_done]] += steps[is_done]
        if not (moving := moving[~is_done]).size:
            break
        steps = steps[~is_done]
        shape = _shape_at(model, answers.of_persons(moving), z[moving] + steps)
        rises = shape[0] >= heights[moving] - _ROUNDING * np.abs(shape[0])
        # The expected precision may be too low or too high. The secant along the step says which.
        before, after = ((steps * each).sum(axis=1) for each in (gradients[moving], shape[1]))
        secant = before / np.maximum(before - after, before / 2)
        scales[moving] *= np.where(rises, secant, 0.3)
        scales[moving[rises]] = scales[moving[rises]].clip(0.1, 1.5)
        better = moving[rises]
        z[better] += steps[rises]
        heights[better], gradients[better], precisions[better] = (part[rises] for part in shape)
    return z, precisions


def modes(
    model: GroupModel,
    answers: Answers,
    tol: float,
    start: Floats | None = None,
    is_observed: bool = False,
) -> Normals:
    """With the inverse of the expected precision there, or of the observed one."""
    n_factors = model.means.size
    per_person = answers.codes.size // answers.n_persons * (n_factors + 8) + n_factors**2
    size = max(_CELLS_AT_ONCE // per_person, 1)

    starts = np.zeros((answers.n_persons, n_factors)) if start is None else start.copy()

    def of_block(first: int) -> Normals:
        persons = slice(first, min(first + size, answers.n_persons))
        some = answers.of_block(persons)
        z, precisions = _climb(model, some, starts[persons], tol)
        if is_observed:
            precisions = _shape_at(model, some, z, True)[2]
        return Normals(z, np.asarray(np.linalg.inv(precisions)))

    parts = run_blocks(of_block, range(0, answers.n_persons, size))
    return Normals(*map(np.concatenate, zip(*parts, strict=True)))
