"""Whether a table pins its factors down.

The likelihood sees the factors only through the means and covariances of the items' sums. A change
of parameters that leaves those alone cannot be told from the data. It shows as a loss of rank in
the derivatives of random combinations of them, at random values.
"""

import numpy as np

from pyirt.errors import ModelError
from pyirt.mml.free import FreeParameters
from pyirt.mml.table import ParameterTable
from pyirt.numerics.arrays import Bools, Ints
from pyirt.numerics.linear import flat_places

_MOST_CHECKED = 2500  # parameters


def _undetermined(table: ParameterTable, answered: Bools, with_variances: bool) -> Ints:
    """Rows. Without `with_variances`, only the covariances between different items count."""
    free, random = FreeParameters(table), np.random.RandomState(0)
    is_involved = np.zeros(table.value.size + 1, bool)
    is_involved[table.slope_rows] = is_involved[table.latent_rows] = True
    has_means = table.is_open[table.mean_rows].any()
    locations = np.where(table.is_location[table.item_rows] & has_means, table.item_rows, -1)
    is_involved[locations] = True
    has_prior = free.collect(free.place_of_row[:-1], (table.prior != "none") * 1.0) > 0
    places = np.flatnonzero(is_involved[free.rows] & ~has_prior)
    if not 0 < places.size <= _MOST_CHECKED:
        return places[:0]
    column_of = np.full(free.n + 1, places.size)
    column_of[places] = np.arange(places.size)
    values, n = free.expand(random.uniform(0.5, 1.5, free.n)), places.size + 20
    jacobian = np.zeros((places.size + 1, n))

    def add(rows: Ints, derivatives: np.ndarray) -> None:
        columns = column_of[free.place_of_row[rows]]
        np.add.at(jacobian, columns[columns < places.size], derivatives[columns < places.size])

    for group, (means, covariances) in enumerate(zip(table.mean_rows, table.cov_rows, strict=True)):
        slots = table.slots_of(group)
        rows, own = table.slope_rows[slots][answered[slots]], locations[slots][answered[slots]]
        slopes = values[rows]
        u, v = random.standard_normal((2, len(rows), n))
        by_u, by_v, both = slopes.T @ u, slopes.T @ v, u * v * (not with_variances)
        items, factors = np.nonzero(table.free[rows])
        spread = slopes @ values[covariances]
        by_slopes = u[items] * (spread.T @ v)[factors] + v[items] * (spread.T @ u)[factors]
        add(rows[items, factors], by_slopes - 2 * both[items] * spread[items, factors, None])
        first, second = np.nonzero(table.free[covariances])
        by_pairs = by_u[first] * by_v[second] - (slopes[:, first] * slopes[:, second]).T @ both
        add(covariances[first, second], by_pairs)
        if has_means:
            weights = random.standard_normal((*own.shape, n)) * (own >= 0)[..., None]
            add(own, weights)
            add(rows[items, factors], weights.sum(axis=1)[items] * values[means][factors, None])
            add(means, slopes.T @ weights.sum(axis=1))
    return free.rows[places[flat_places(jacobian[:-1].T)]]


def require_determined(table: ParameterTable, answered: Bools) -> None:
    """`answered` says which slots have answers."""
    if (rows := _undetermined(table, answered, True)).size:
        latent_first = rows[np.argsort(~np.isin(rows, table.latent_rows), kind="stable")]
        raise ModelError(
            f"The model is not identified: {table.describe(latent_first)} can change together "
            "without changing the fit. Each factor needs items that set it apart from the others, "
            "and a free mean or variance needs items that are fixed, or equal across groups."
        )


def weak_spots(table: ParameterTable, answered: Bools) -> list[str]:
    """Says so if only the logistic shape of the curves tells some parameters apart."""
    if not (rows := _undetermined(table, answered, False)).size:
        return []
    return [
        f"Barely identified: the items' correlations do not determine {table.describe(rows)}. "
        "Give each factor three items or more, tie those slopes, or use fewer factors."
    ]
