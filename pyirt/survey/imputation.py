"""Multiple imputation of item responses."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pyirt.data.formulas import refuse_labels
from pyirt.data.responses import as_responses
from pyirt.data.variables import person_groups, person_table, person_weights, table_numbers
from pyirt.display import Displayed
from pyirt.errors import DataWarning, ModelError, check_count, listing, warn
from pyirt.numerics.arrays import Floats, Ints
from pyirt.numerics.jobs import run_jobs
from pyirt.numerics.seeds import generator
from pyirt.survey.matching import Chain

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from numpy.random import Generator

MOST_IMPUTATIONS, MOST_VARIABLES, MOST_CELLS = 1000, 500, 200_000_000
_FEWEST_DONORS = 10
MOST_LEVELS = 50


@dataclass(frozen=True, eq=False, repr=False)
class Imputations(Displayed):
    """The result of `impute`: a sequence of completed tables of the items.

    `covariates` holds the completed covariates that go with each.
    """

    items: tuple[pd.DataFrame, ...]
    covariates: tuple[pd.DataFrame, ...]
    n_missing: "pd.Series[int]"
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, number: int) -> pd.DataFrame:
        return self.items[number].copy()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return (table.copy() for table in self.items)

    def _headline(self) -> list[str]:
        return [f"{len(self)} imputations of {len(self.items[0]):,} persons"]

    def main_table(self) -> pd.DataFrame:
        return self.n_missing.to_frame("missing")


class _Job(NamedTuple):
    table: Floats  # (variables, a group's persons)
    cluster_of: Ints | None
    random: "Generator"


def _completed(iterations: int, job: _Job) -> Floats:
    """A variable that too few have is neither imputed nor used."""
    is_usable = np.count_nonzero(~np.isnan(job.table), axis=1) >= min(
        _FEWEST_DONORS, job.table.shape[1]
    )
    table = job.table.copy()
    if np.isnan(table[is_usable]).any():
        chain = Chain(table[is_usable], job.cluster_of, job.random)
        for _ in range(iterations):
            chain.sweep()
        table[is_usable] = chain.table
    return table


def _dummies(covariates: pd.DataFrame) -> Floats:
    """(dummies, persons) for the columns of text, in which missing is a level of its own."""
    refuse_labels(covariates, MOST_LEVELS)
    rows = [
        codes == level
        for _, c in covariates.items()
        for codes in [pd.factorize(c)[0]]
        for level in np.unique(codes)[1:]
    ]
    return np.reshape(rows, (-1, len(covariates))).astype(float)


def _left_notes(table: Floats, names: Sequence[Hashable], parts: dict[Hashable, Ints]) -> list[str]:
    return [
        f"Fewer than {_FEWEST_DONORS} persons{f' in group {label}' * (len(parts) > 1)} have "
        f"{listing(names[v] for v in left.tolist())}, which stays missing there."
        for label, rows in parts.items()
        if (left := np.flatnonzero(np.isnan(table[:, rows]).any(axis=1))).size
    ]


def impute(
    data: Any,
    m: int | None = None,
    *,
    covariates: Any = None,
    plausible_values: Any = None,
    group: Any = None,
    cluster: Any = None,
    survey_weights: Any = None,
    iterations: int = 10,
    seed: Any = None,
    executor: "Executor | None" = None,
) -> Imputations:
    """Fill in missing responses `m` times, by chained equations and predictive mean matching.

    Parameters
    ----------
    m
        By default one for each of several plausible values, or else 5.
    covariates
        A table of further predictors. Missing numbers in it are imputed too.
    plausible_values
        A table with a column for each. Imputation 1 uses the first, and so on in turn.
    group
        Each group, such as a country, is imputed on its own.
    cluster, survey_weights
        The model gets cluster means and random intercepts, and the log of the weight.
    iterations, seed, executor
        Sweeps over the variables; the seed of the draws; and where to work, if not in this process.
    """
    responses = as_responses(data)
    persons, n_items = responses.persons, len(responses.items)
    known, values = (
        person_table(covariates, persons, "covariates"),
        person_table(plausible_values, persons, "plausible_values"),
    )
    m = (values.shape[1] if values.shape[1] > 1 else 5) if m is None else m
    check_count("m", m, 1, MOST_IMPUTATIONS)
    check_count("iterations", iterations, 1, 10_000)
    if m % max(values.shape[1], 1):
        raise ModelError(f"m={m} must be a multiple of the {values.shape[1]} plausible values.")
    numeric = known.select_dtypes(["number", "bool", "boolean"])
    auxiliary = [_dummies(known.drop(columns=numeric.columns))]
    size = n_items + numeric.shape[1] + len(auxiliary[0])
    if size > MOST_VARIABLES or size * len(persons) * m > MOST_CELLS:
        raise ModelError(
            f"impute takes up to {MOST_VARIABLES} variables, and {MOST_CELLS:,} cells in all "
            "imputations. Item response models need no imputation for missing answers."
        )
    if survey_weights is not None:
        weights = person_weights(survey_weights, persons, "survey_weights")
        auxiliary.append(np.log(np.maximum(weights, weights[weights > 0].min()))[None])
    items, outcomes = responses.to_frame(), table_numbers(values)
    wanted = np.vstack([table_numbers(items), table_numbers(numeric)])
    names = [*items.columns, *numeric.columns]
    # In an order that the data decide, so that no draw depends on the columns' names or places.
    places = np.arange(1.0, len(persons) + 1)
    order = np.lexsort((np.nan_to_num(wanted) @ places, np.isnan(wanted) @ places))
    table = np.vstack([wanted[order], *auxiliary])
    group_of, labels = person_groups(
        np.zeros(len(persons)) if group is None else group, persons, "group"
    )
    parts: dict[Hashable, Ints] = {
        label: np.flatnonzero(group_of == number) for number, label in enumerate(labels)
    }
    cluster_of = None if cluster is None else person_groups(cluster, persons, "cluster")[0]

    completed = []
    for number, random in enumerate(generator(seed).spawn(m)):
        whole = (
            np.vstack([table, outcomes[number % len(outcomes)]]) if len(outcomes) else table.copy()
        )
        jobs = [
            _Job(whole[:, rows], None if cluster_of is None else cluster_of[rows], own)
            for rows, own in zip(parts.values(), random.spawn(len(parts)), strict=True)
        ]
        for rows, filled in zip(
            parts.values(), run_jobs(partial(_completed, iterations), jobs, executor), strict=True
        ):
            whole[:, rows] = filled
        completed.append(whole[np.argsort(order)])
    notes = _left_notes(completed[0], names, parts)
    shares = {label: np.isnan(wanted[:n_items, rows]).mean() for label, rows in parts.items()}
    if heavy := [label for label, share in shares.items() if share > 0.5]:
        where = f" in the groups {listing(heavy)}" * (len(parts) > 1)
        notes.append(f"Most answers{where} are missing, so results rest on the imputation model.")
    for note in notes:
        warn(note, DataWarning)

    def with_numbers(rows: Floats) -> pd.DataFrame:
        filled: pd.DataFrame = known.copy()
        filled[numeric.columns] = rows.T
        return filled

    return Imputations(
        items=tuple(
            pd.DataFrame(each[:n_items].T, items.index, items.columns) for each in completed
        ),
        covariates=tuple(with_numbers(each[n_items:]) for each in completed),
        n_missing=pd.Series(np.isnan(wanted).sum(axis=1), names),
        notes=tuple(notes),
    )
