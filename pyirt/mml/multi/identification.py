"""Whether a table pins its factors down.

The likelihood sees the factors only through the means of the items' sums, and the covariances of
those that someone answered together. A change of parameters that leaves these alone cannot be told
from the data. It shows as a loss of rank in the derivatives of random combinations of them, at
random values.
"""

from collections.abc import Iterator

import numpy as np

from pyirt.data.answers import Answers
from pyirt.data.pairs import answered_together
from pyirt.errors import ModelError
from pyirt.mml.free import FreeParameters
from pyirt.mml.problem import Problem
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.linear import flat_places

_MOST_CHECKED = 2500  # parameters, and items


def _of_covariances(
    table: ParameterTable, group: int, values: Floats, is_seen: Floats, u: Floats, v: Floats
) -> Iterator[tuple[Ints, Floats]]:
    """Rows, and the derivatives by them of each u'·(is_seen × the sums' covariance)·v."""
    rows, covariances = table.slope_rows[table.slots_of(group)], table.cov_rows[group]
    slopes = values[rows]

    def seen(weights: Floats, side: Floats) -> Floats:
        some = np.flatnonzero(weights)
        return is_seen[:, some] @ (side[some] * weights[some, None])

    for factor, spread in enumerate((slopes @ values[covariances]).T):
        yield rows[:, factor], u * seen(spread, v) + v * seen(spread, u)
        if table.free[covariances[factor]].any():
            yield covariances[factor], slopes.T @ (u * seen(slopes[:, factor], v))


def _pairs_seen(answers: Answers, with_variances: bool) -> Floats:
    together = answered_together(answers, np.ones(answers.n_persons)) > 0
    return np.array(together & (with_variances | ~np.eye(len(together), dtype=bool)), float)


def _undetermined(problem: Problem, table: ParameterTable, with_variances: bool) -> Ints:
    """Rows. Without `with_variances`, only the covariances between different items count."""
    free, random = FreeParameters(table), np.random.RandomState(0)
    has_means = table.is_open[table.mean_rows].any()
    is_used = table.is_location[table.item_rows] & has_means & problem.answered[:, None]
    locations = np.where(is_used, table.item_rows, -1)
    is_involved = np.zeros(table.value.size + 1, bool)
    is_involved[table.slope_rows] = is_involved[table.latent_rows] = is_involved[locations] = True
    has_prior = free.collect(free.place_of_row[:-1], np.array(table.prior != "none", float)) > 0
    places = np.flatnonzero(is_involved[free.rows] & ~has_prior)
    if not places.size or max(places.size, len(table.items)) > _MOST_CHECKED:
        return places[:0]
    column_of = np.full(free.n + 1, -1)
    column_of[places] = np.arange(places.size)
    values, n = free.expand(random.uniform(0.5, 1.5, free.n)), places.size + 20
    jacobian = np.zeros((places.size, n))

    def add(rows: Ints, derivatives: Floats) -> None:
        columns = column_of[free.place_of_row[rows]]
        np.add.at(jacobian, columns[columns >= 0], derivatives[columns >= 0])

    for group, (_, answers) in enumerate(problem.groups):
        u, v = random.standard_normal((2, len(table.items), n))
        for part in _of_covariances(
            table, group, values, _pairs_seen(answers, with_variances), u, v
        ):
            add(*part)
        if has_means:
            slots, means = table.slots_of(group), table.mean_rows[group]
            own, rows = locations[slots], table.slope_rows[slots]
            weights = random.standard_normal((*own.shape, n)) * (own >= 0)[..., None]
            add(own, weights)
            add(means, values[rows].T @ weights.sum(axis=1))
            for factor, mean in enumerate(values[means]):
                add(rows[:, factor], mean * weights.sum(axis=1))
    return free.rows[places[flat_places(jacobian.T)]]


def require_determined(problem: Problem, table: ParameterTable) -> None:
    if (rows := _undetermined(problem, table, True)).size:
        latent_first = rows[np.argsort(~np.isin(rows, table.latent_rows), kind="stable")]
        raise ModelError(
            f"The model is not identified: {table.describe(latent_first)} can change without "
            "changing the fit. Each factor needs items that set it apart from the others, a "
            "covariance needs persons who answered items of both factors, and a free mean or "
            "variance needs items that are fixed, or equal across groups."
        )


def weak_spots(problem: Problem) -> list[str]:
    """Says so if only the logistic shape of the curves tells some parameters apart."""
    if not (rows := _undetermined(problem, problem.table, False)).size:
        return []
    return [
        "Barely identified: the items' correlations do not determine "
        f"{problem.table.describe(rows)}. Give each factor three items or more, tie those slopes, "
        "or use fewer factors."
    ]
