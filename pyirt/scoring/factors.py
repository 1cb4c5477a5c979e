"""Scores and plausible values on several factors."""

from collections.abc import Iterator

import numpy as np

from pyirt.data.answers import Answers
from pyirt.errors import ModelError
from pyirt.mml.grid import Grid
from pyirt.mml.multi import rules
from pyirt.mml.multi.adaptive import in_theta
from pyirt.mml.multi.group import GroupModel, Patterns
from pyirt.mml.multi.modes import modes
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats
from pyirt.scoring.matching import Batch

_FIRST_LEVEL, _FINER = 13.0, 1.35
_AGREE_WITHIN = 1e-5  # two lattices; the finer is then good to about 1e-7
_POINTS, _POINTS_PER_DRAW = 4096, 512
_WIDENING = 0.6  # more than in a fit, because each person's own tails count
_MODE_TOL = 1e-9
_CELLS_AT_ONCE = 5_000_000


def _distinct(model: GroupModel, answers: Answers) -> Patterns:
    """Each counts once, and as if complete, so that the method does not depend on who is scored."""
    patterns = Patterns.of(answers, model.design.bank.n_categories, np.ones(answers.n_persons))
    return patterns._replace(sizes=np.ones(patterns.sizes.size), longest=answers.n_items)


def _batches(model: GroupModel, answers: Answers) -> Iterator[Patterns]:
    size = max(_CELLS_AT_ONCE // model.means.size**2, 1)
    for start in range(0, answers.n_persons, size):
        yield _distinct(model, answers.of_block(slice(start, min(start + size, answers.n_persons))))


def _on_lattices(model: GroupModel, patterns: Patterns) -> Floats | None:
    """None if no two of them agree."""
    level, before = _FIRST_LEVEL, np.full(1, np.inf)
    while lattice := rules.on_lattice(model, patterns, level):
        scores = lattice.scores(model)
        if np.isnan(scores).any():
            break
        if np.abs(scores - before).max() < _AGREE_WITHIN * model.root.diagonal().max():
            return scores
        level, before = level * _FINER, scores
    return None


def _eap_scores(model: GroupModel, answers: Answers, grid: Grid | None) -> Floats:
    patterns = _distinct(model, answers)
    if grid:
        scores = rules.on_grid(model.design, patterns, grid).scores(model)
        if np.isnan(scores).any():
            raise ModelError(
                "A likelihood underflows on this fixed grid. Leave out compat and quadpts."
            )
        return scores[patterns.of_person]
    if (
        rules.suits_a_lattice(model, patterns)
        and (found := _on_lattices(model, patterns)) is not None
    ):
        return found[patterns.of_person]
    return np.vstack(
        [
            rules.on_own_points(model, some, _POINTS, 0, widening=_WIDENING).scores(model)[
                some.of_person
            ]
            for some in _batches(model, answers)
        ]
    )


def factor_scores(table: ParameterTable, batch: Batch, method: str, grid: Grid | None) -> Floats:
    """(persons, 2 × factors): the EAP or MAP scores, then their standard errors."""
    model, answers = GroupModel.of(table, batch.group), batch.answers
    if method == "EAP":
        return _eap_scores(model, answers, grid)
    return np.vstack(
        [
            in_theta(model, modes(model, some.answers, _MODE_TOL, is_observed=True))[some.of_person]
            for some in _batches(model, answers)
        ]
    )


def factor_draws(
    table: ParameterTable, batch: Batch, n: int, random: "np.random.Generator"
) -> Floats:
    """(persons, n, factors)"""
    model, answers, parts = GroupModel.of(table, batch.group), batch.answers, []
    for some in _batches(model, answers):
        seed = int(random.integers(2**31))
        points = rules.on_own_points(model, some, _POINTS_PER_DRAW, seed, widening=_WIDENING)
        parts.append(points.draw(model, some.of_person.repeat(n), random))
    return np.vstack(parts).reshape(answers.n_persons, n, -1)
