"""Which standard errors the arguments ask for, and whether they can be had."""

import numpy as np

from pyirt.errors import DataError, ModelError, check_option
from pyirt.mml.problem import Problem

MOST_PARAMETERS_WITH_SE = 10_000
MOST_CLUSTERS_BY_PARAMETERS = 200_000_000
# mirt has several ways to the observed information. Here it is always analytic.
SE_TYPES = dict.fromkeys(("Oakes", "Louis", "Richardson", "central"), "observed")
SE_TYPES |= {"crossprod": "crossprod", "sandwich": "sandwich", "sandwich.Louis": "sandwich"}


def kind_of_errors(
    se: bool, se_type: str | None, is_survey: bool, is_design: bool, compat: bool
) -> str | None:
    """With survey weights, only errors that ignore their scale are right."""
    if se_type is not None:
        check_option("se_type", se_type, SE_TYPES)
    if not (se or se_type or is_design):
        return None
    if not (is_design or (is_survey and not compat)):
        return SE_TYPES[se_type or "Oakes"]
    if SE_TYPES[se_type or "sandwich"] != "sandwich":
        raise ModelError(
            f"se_type={se_type!r} ignores how the sample was drawn. Leave it out, or for counts of "
            "rows use freq_weights."
        )
    return "design"


def require_possible(problem: Problem) -> None:
    n_free, sampling = problem.free.n, problem.sampling
    if n_free > MOST_PARAMETERS_WITH_SE:
        raise ModelError(
            f"Standard errors are limited to {MOST_PARAMETERS_WITH_SE:,} free parameters, and "
            f"this model has {n_free:,}. Use se=False."
        )
    cells = sampling and (
        sampling.stratum_of if sampling.cluster_of is None else sampling.cluster_of
    )
    if cells is not None and cells.max() * n_free > MOST_CLUSTERS_BY_PARAMETERS:
        raise ModelError(
            f"Clusters × parameters is past the limit of {MOST_CLUSTERS_BY_PARAMETERS:,}. "
            "Use larger clusters."
        )
    if sampling and sampling.cluster_of is not None and problem.group_of is not None:
        clusters = sampling.cluster_of[problem.sample.persons]
        for label, (members, _) in zip(problem.table.groups, problem.groups, strict=True):
            if not np.ptp(clusters[members]):
                raise DataError(
                    f"Group {label!r} lies in a single cluster, which shows no sampling variance. "
                    "Use smaller clusters, or none."
                )
