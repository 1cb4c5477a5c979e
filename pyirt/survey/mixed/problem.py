"""A call to `mixed_model` after checking."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from pyirt.data.strays import strays_in
from pyirt.data.tables import as_pandas, is_frame
from pyirt.data.variables import column_or_values, person_weights
from pyirt.errors import DataError, DataWarning, ModelError, check_option, listing, warn
from pyirt.numerics.arrays import Floats, Ints
from pyirt.survey.mixed.formula import Columns, Parts, columns_of, parts_of

if TYPE_CHECKING:
    import pandas as pd

MOST_FIXED, MOST_RANDOM = 500, 10
_WEIGHT_SCALES = (None, "size", "effective")
_UNSCALED_FROM = 1.5


class MixedOptions(TypedDict, total=False):
    reml: bool | None
    weights: Any
    survey_weights: Any
    c_weights: bool
    scale_weights: str | None


@dataclass(frozen=True, eq=False)
class MixedProblem:
    """The arrays hold the complete rows."""

    outcome: Floats
    fixed: Columns
    random: Columns
    blocks: Ints  # (random terms,): effects in one block are correlated
    cluster_of: Ints
    clusters: "pd.Index[Any]"
    weights: Floats  # of each row, within its cluster
    cluster_weights: Floats
    is_survey: bool  # whether the weights count persons and clusters; if not, they are precisions
    reml: bool
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> float:
        """The number of persons that the likelihood counts."""
        counted = self.weights if self.is_survey else None
        return float(self.cluster_weights @ np.bincount(self.cluster_of, counted))

    @property
    def free(self) -> tuple[Ints, Ints]:
        """The rows and columns of the covariance's Cholesky factor that are estimated."""
        rows, columns = np.nonzero(np.tril(self.blocks == self.blocks[:, None]))
        return rows, columns


def _random_columns(parts: Parts, data: "pd.DataFrame") -> tuple[Columns, Ints]:
    each = [columns_of(bar.terms, data) for bar in parts.bars]
    blocks: list[int] = []
    for bar, columns in zip(parts.bars, each, strict=True):
        steps = np.arange(len(columns.names)) * (not bar.is_correlated)
        blocks += (len(blocks) + steps).tolist()
    names = tuple(name for columns in each for name in columns.names)
    if len(set(names)) < len(names):
        raise ModelError(f"The random terms {listing(names)} repeat. Start a second part with 0 +.")
    return Columns(names, np.hstack([columns.values for columns in each])), np.array(blocks)


def _cluster_codes(parts: Parts, data: "pd.DataFrame") -> tuple[Ints, "pd.Index[Any]"]:
    """-1 where the cluster is missing."""
    import pandas as pd

    columns = [column_or_values(name, data) for name in parts.cluster]
    if len(parts.cluster) == 1:
        codes, labels = pd.factorize(columns[0], sort=True)
        return codes, pd.Index(labels, name=parts.cluster[0])
    groups = data.groupby(list(parts.cluster), observed=True)
    return groups.ngroup().fillna(-1).to_numpy(np.int64), groups.size().index


def _given_weights(data: "pd.DataFrame", weights: Any, survey_weights: Any) -> list[Floats]:
    def is_pair(value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) == 2

    if is_pair(weights) or (weights is not None and survey_weights is not None):
        raise ModelError("Give weights= for precisions, or survey_weights= for one level or two.")
    name, given = (
        ("weights", weights) if survey_weights is None else ("survey_weights", survey_weights)
    )
    levels = [] if given is None else given if is_pair(given) else [given]
    return [person_weights(column_or_values(each, data), data.index, name) for each in levels]


def with_survey_weights(
    problem: MixedProblem, given: list[Floats], c_weights: bool, scale: str | None
) -> MixedProblem:
    cluster_of, notes = problem.cluster_of, list(problem.notes)
    sizes = np.bincount(cluster_of)
    if sizes.size <= len(problem.fixed.names):
        raise DataError(
            f"Robust errors for {len(problem.fixed.names)} fixed terms need more clusters than "
            f"that, in practice 30, and there are {sizes.size}. Drop terms, or use weights=."
        )
    upper = np.bincount(cluster_of, given[-1]) / sizes
    if len(given) == 1:
        notes.append("Each cluster's weight is taken to be the mean of its members' weights.")
    elif (varies := ~np.isclose(given[1], upper[cluster_of], 1e-6, 0)).any():
        cluster = problem.clusters[cluster_of[varies.argmax()]]
        raise DataError(
            f"The second weight varies within cluster {cluster}. "
            "Give the persons' weight first, then the clusters'."
        )
    lower = given[0] if c_weights and len(given) == 2 else given[0] / upper[cluster_of]
    totals = np.bincount(cluster_of, lower)
    if scale:
        lower = (
            lower
            * (sizes / totals if scale == "size" else totals / np.bincount(cluster_of, lower**2))[
                cluster_of
            ]
        )
    elif not 1 / _UNSCALED_FROM < (mean := float(lower.mean())) < _UNSCALED_FROM:
        notes.append(
            f"Within clusters the weights average {mean:.3g}, which biases the variances unless "
            "clusters are large. Check c_weights, and consider scale_weights='size'."
        )
    return replace(
        problem, weights=lower, cluster_weights=upper, is_survey=True, notes=tuple(notes)
    )


def require_enough(problem: MixedProblem) -> None:
    n, n_clusters = problem.outcome.size, len(problem.clusters)
    p, q = len(problem.fixed.names), len(problem.random.names)
    if not (1 <= p <= MOST_FIXED and 1 <= q <= MOST_RANDOM):
        raise ModelError(
            f"Use 1 to {MOST_FIXED} fixed and 1 to {MOST_RANDOM} random terms, not {p} and {q}."
        )
    if n_clusters < 2 or n <= max(n_clusters * np.bincount(problem.blocks).max(), p + 1):
        raise DataError(
            f"{n:,} complete rows in {n_clusters:,} clusters are too few for {p} fixed and {q} "
            "random terms. Drop terms, or check the cluster column."
        )


def specify(
    formula: str,
    data: Any,
    *,
    reml: bool | None = None,
    weights: Any = None,
    survey_weights: Any = None,
    c_weights: bool = False,
    scale_weights: str | None = None,
) -> MixedProblem:
    check_option("reml", reml, (None, False, True))
    check_option("c_weights", c_weights, (False, True))
    check_option("scale_weights", scale_weights, _WEIGHT_SCALES)
    data = as_pandas(data)
    if not isinstance(formula, str) or not is_frame(data) or not data.columns.is_unique:
        raise ModelError(
            "mixed_model takes a formula, then a DataFrame with distinct column names."
        )
    if survey_weights is None and (c_weights or scale_weights):
        raise ModelError("c_weights and scale_weights are for survey_weights.")
    if survey_weights is not None and reml:
        raise ModelError("With survey_weights there is no REML. Leave reml out, or use weights=.")
    parts = parts_of(formula)
    outcome, fixed = columns_of(parts.outcome, data), columns_of(parts.fixed, data)
    if len(outcome.names) != 1 or outcome.names[0].endswith("]"):
        raise DataError(
            f"The outcome {formula.partition('~')[0].strip()} must be one numeric column."
        )
    (random, blocks), (codes, labels) = _random_columns(parts, data), _cluster_codes(parts, data)
    given = _given_weights(data, weights, survey_weights)

    with np.errstate(invalid="ignore"):
        total = sum(each.values.sum(axis=1) for each in (outcome, fixed, random))
    if np.isinf(total).any():
        raise DataError(f"A variable is infinite in row {data.index[np.isinf(total).argmax()]}.")
    kept, notes = ~np.isnan(total) & (codes >= 0), []
    if not kept.all():
        notes.append(f"Left out, because a variable is missing: rows {listing(data.index[~kept])}.")
        warn(notes[0], DataWarning)
    kept &= np.all([each > 0 for each in given], axis=0)
    rows = slice(None) if kept.all() else kept
    if not kept.any():
        raise DataError("No row has every variable and a weight.")
    if not kept.all():  # levels and centring come from the rows that count
        outcome, fixed = (columns_of(part, data[kept]) for part in (parts.outcome, parts.fixed))
        random, blocks = _random_columns(parts, data[kept])
    if strays := strays_in(outcome.values[:, 0]).tolist():
        notes.append(
            f"The outcome's values {listing(strays)} lie far from the rest, like codes for missing."
        )
        warn(notes[-1], DataWarning)
    is_seen = np.bincount(codes[rows], minlength=len(labels)) > 0
    given = [each[rows] for each in given]
    problem = MixedProblem(
        outcome=outcome.values[:, 0],
        fixed=fixed,
        random=random,
        blocks=blocks,
        cluster_of=(np.cumsum(is_seen) - 1)[codes[rows]],
        clusters=labels[is_seen],
        weights=given[0] if given else np.ones(np.count_nonzero(kept)),
        cluster_weights=np.ones(np.count_nonzero(is_seen)),
        is_survey=False,
        reml=survey_weights is None if reml is None else bool(reml),
        notes=tuple(notes),
    )
    require_enough(problem)
    if survey_weights is None:
        return problem
    return with_survey_weights(problem, given, c_weights, scale_weights)
