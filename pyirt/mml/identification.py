"""Whether the data can determine a model."""

import math

import numpy as np

from pyirt.data.sample import require_connected, require_enough
from pyirt.errors import (
    ModelError,
)
from pyirt.mml.groups import require_anchored
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable


def require_identified(problem: Problem) -> None:
    table, sample = problem.table, problem.sample
    require_enough(problem.n_persons)
    is_free = np.append(table.free, False)[table.item_rows[: len(table.items)]]
    require_connected(sample, anchored=np.count_nonzero(is_free, axis=1) == 0)
    n_patterns = math.prod(family.n_categories for family in table.families[:40])
    n_free = problem.free.n + problem.n_histogram_weights - table.free[table.beta_rows].sum()
    if table.regression:
        table.regression.require_independent()
        points = np.arange(table.bank.n_categories, dtype=float)
        tops = np.array([[family.n_categories - 1] for family in table.families])
        ends = (sample.answers.sum_by_person(p) == 0 for p in (points + 0 * tops, tops - points))
        table.regression.require_overlap(*ends)
    if n_free > len(table.groups) * (n_patterns - 1):
        raise ModelError(
            f"The model is not identified: it has {n_free} free parameters, but {len(table.items)} "
            f"items give only {n_patterns} response patterns. Add items or fix parameters."
        )
    if (len(table.items), table.n_factors) == (2, 1) and table.free[
        (slopes := table.item_rows[:2, 0])
    ].all():
        is_held = (
            table.tie[slopes[0]] == table.tie[slopes[1]] > 0
            or (table.prior[slopes] != "none").any()
        )
        if not is_held:
            raise ModelError(
                "The model is not identified: two items show only the product of their slopes. "
                "Add an item, or tie the slopes."
            )
    require_settled(problem, table)


def require_settled(problem: Problem, table: ParameterTable) -> None:
    """On the problem's data, the factors of `table` need an origin, a unit and a direction."""
    if table.n_factors == 1:
        require_anchored(table, problem.answered)
    else:
        from pyirt.mml.multi.identification import require_determined

        require_determined(problem, table)
