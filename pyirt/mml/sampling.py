"""How the persons were sampled: clusters within strata, drawn with replacement."""

from typing import Any, NamedTuple

import numpy as np

from pyirt.data.tables import Persons
from pyirt.data.variables import person_groups
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints


class Sampling(NamedTuple):
    """Persons who gave no answer still count here: they were sampled too."""

    stratum_of: Ints  # (all persons,)
    cluster_of: Ints | None  # (all persons,), numbered across strata; None if each is their own
    sizes: Floats  # (strata,): the clusters, or else the persons, in each
    degrees_of_freedom: float  # from those that hold someone who counts


def sampling_of(
    cluster: Any, strata: Any, persons: Persons, frequencies: Floats | None, counted: Ints
) -> Sampling | None:
    if cluster is None and strata is None:
        return None
    stratum_of, labels = person_groups(
        np.ones(len(persons), int) if strata is None else strata, persons, "strata"
    )
    counts, cluster_of = np.ones(len(persons)) if frequencies is None else frequencies, None
    sizes = np.bincount(stratum_of, counts)
    if cluster is not None:
        numbers, names = person_groups(cluster, persons, "cluster")
        pairs, cluster_of = np.unique(stratum_of * len(names) + numbers, return_inverse=True)
        sizes = np.bincount(pairs // len(names), np.bincount(cluster_of, counts) > 0)
    if (lonely := np.flatnonzero(sizes == 1)).size:
        raise DataError(
            f"Stratum {listing(labels[number] for number in lonely)} has only one "
            f"{'person' if cluster is None else 'cluster'}, which shows no sampling variance. "
            "Merge it with a similar stratum, or sample more."
        )
    n_units = counts[counted].sum() if cluster_of is None else np.unique(cluster_of[counted]).size
    if (df := float(n_units - np.unique(stratum_of[counted]).size)) < 1:
        raise DataError(
            "In each stratum, those with answers and a weight lie in a single cluster, which shows "
            "no sampling variance. Use a larger subgroup, or fewer strata."
        )
    return Sampling(stratum_of, cluster_of, sizes.astype(float), df)
