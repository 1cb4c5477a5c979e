"""Means of clusters, and what is left within them."""

from typing import Any

import numpy as np
import pandas as pd

from pyirt.data.tables import as_pandas, is_frame, is_series
from pyirt.data.variables import as_numbers, person_groups, weights_or_ones
from pyirt.errors import DataError
from pyirt.numerics.arrays import Floats, Ints


def means_by_row(values: Floats, cluster_of: Ints, weights: Floats) -> Floats:
    """Of the values that are not missing."""
    counted = weights * ~np.isnan(values)
    totals, sums = (
        np.bincount(cluster_of, each) for each in (counted, counted * np.nan_to_num(values))
    )
    return np.asarray((sums / np.where(totals > 0, totals, np.nan))[cluster_of])


def cluster_means(values: Any, cluster: Any, weights: Any = None) -> "pd.Series[float]":
    """For each person, the mean in that person's cluster. Missing values do not count.

    `cluster` may be a DataFrame, such as that of country and school.
    """
    if np.ndim(values) != 1:
        raise DataError("values must be one column, such as data['x'].")
    persons = values.index if is_series(values) else range(len(values))
    if is_frame(cluster := as_pandas(cluster, persons)):
        cluster = cluster.groupby(list(cluster.columns), observed=True).ngroup()
    cluster_of = person_groups(cluster, persons, "cluster")[0]
    counted = weights_or_ones(weights, persons, "weights")
    means = means_by_row(as_numbers(values, "values"), cluster_of, counted)
    return pd.Series(means, persons, name=getattr(values, "name", None))


def center_within(values: Any, cluster: Any, weights: Any = None) -> "pd.Series[float]":
    """Each value less the mean in its cluster."""
    means = cluster_means(values, cluster, weights)
    return means.rsub(as_numbers(values, "values"))
