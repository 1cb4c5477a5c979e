"""A model of either backend as an object of mirt, under the user's own names and codes."""

import json
import os
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.data.atomic import check_output, replacing
from pyirt.data.documents import label_as_json
from pyirt.errors import DataWarning, ModelError, listing, warn
from pyirt.mml.free import FreeParameters
from pyirt.mml.problem import Problem
from pyirt.mml.specification import specify
from r_bridge.adapters.mirt import fit_arguments
from r_bridge.routing import Package, package
from r_bridge.unlike import measured_gap, wrong_in_mirt

_RESERVED = {"GROUP", "BETA", ""}


def _stand_in(model: pyirt.ItemModel) -> Problem:
    """mirt builds a model on data, so one without any gets rows that show each code."""
    table, codebook = model.table, model.codebook
    n_rows, n_groups = max(map(len, codebook.categories)), len(table.groups)
    columns = [np.resize(codes or np.nan, n_rows) for codes in codebook.categories]
    items = pd.Index(codebook.items, tupleize_cols=False)
    data = pd.DataFrame(np.tile(np.column_stack(columns), (n_groups, 1)), columns=items)
    options: dict[str, Any] = {"max_iter": 0}
    if n_groups > 1:
        labels = pd.Index(table.groups, tupleize_cols=False)
        options["group"] = pd.Categorical.from_codes(np.arange(n_groups).repeat(n_rows), labels)
    if table.histogram:
        options["dentype"] = model.histogram
    factors: Any = "\n".join(f"F{n + 1} = 1-{len(items)}" for n in range(table.n_factors))
    factors = table.n_factors if table.is_exploratory else factors
    itemtypes: Any = dict(zip(table.items, model.itemtypes, strict=True))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return specify(pyirt.Responses.unchecked(data), factors, itemtypes, **options)


def _with_unweighted_rows(problem: Problem) -> Problem:
    """They do not count, but can be scored."""
    sample = problem.sample
    answers = problem.responses.answers.of_items(sample.kept_items)
    if (
        persons := np.flatnonzero(answers.counts)
    ).size == sample.persons.size or problem.table.regression:
        return problem
    weights = np.zeros(answers.n_persons)
    weights[sample.persons] = sample.weights
    rows = {"answers": answers.of_persons(persons), "weights": weights[persons], "persons": persons}
    return replace(problem, sample=replace(sample, **rows))  # type: ignore[arg-type]


def _names(labels: Any, what: str) -> list[str]:
    names = list(map(str, labels))
    is_bad = (lambda name: "-" in name) if what == "groups" else _RESERVED.__contains__
    if bad := [name for name in names if is_bad(name) or names.count(name) > 1]:
        raise ModelError(
            f"mirt cannot have {what} named {listing(bad)}. Rename them, and fit again."
        )
    return names


def _what_mirt_loses(model: pyirt.ItemModel, problem: Problem) -> str:
    codebook = model.codebook
    items = zip(codebook.items, codebook.categories, codebook.kept.tolist(), strict=True)
    return json.dumps(
        {
            "version": 1,
            "items": [
                {"name": label_as_json(name), "codes": list(map(int, codes)), "kept": kept}
                | codebook.missing.own_as_json(name)
                for name, codes, kept in items
            ],
            "groups": list(map(label_as_json, model.table.groups)),
            **codebook.missing.as_json(),
            "compat": bool(model.compat),
            "notes": model.notes,
            "has_responses": isinstance(model, pyirt.MirtFit),
            "weights_are_counts": not problem.is_survey,
        }
    )


def _covariance(model: pyirt.ItemModel) -> dict[str, Any]:
    if (covariance := getattr(model, "covariance", None)) is None:
        return {"covariance": None, "place_of": None}
    table, free = model.table, FreeParameters(model.table)
    with np.errstate(divide="ignore", invalid="ignore"):  # mirt's is that of the logits
        slopes = 1 / table.slopes_by_logits[free.rows]
        return {
            "covariance": covariance * np.outer(slopes, slopes),
            "place_of": free.place_of_row[:-1] + 1,
        }


def mirt_object(model: pyirt.ItemModel) -> tuple[Package, bytes]:
    table = model.table
    if table.inestimable:
        raise ModelError(
            f"mirt would take the limit of {table.describe(table.inestimable)} for an estimate. "
            "Merge the categories that a group lacks, or share those items."
        )
    problem = (
        _with_unweighted_rows(model.problem)
        if isinstance(model, pyirt.MirtFit)
        else _stand_in(model)
    )
    settled = {"se_type": None, "sampling": None, "estimates_histogram": False, "invariance": ()}
    problem = replace(problem, table=table, max_iter=0, has_pars=True, **settled)  # type: ignore[arg-type]
    codes = [
        own
        for own, kept in zip(model.codebook.categories, model.codebook.kept, strict=True)
        if kept
    ]
    if gaps := [
        item for item, own in zip(table.items, codes, strict=True) if own[-1] - own[0] >= len(own)
    ]:
        warn(
            f"In R the codes of {listing(gaps)} have no gaps. Recode new answers there.",
            DataWarning,
        )
    fit = fit_arguments(problem)
    is_native = not isinstance(model.backend, Package)
    for note in wrong_in_mirt(model) + (measured_gap(model) if is_native else []):
        warn(note, DataWarning)
    if table.regression and not problem.responses.shape[0] == problem.sample.persons.size == len(
        fit["codes"]
    ):
        warn(
            "mirt's latent regression holds no empty or unweighted rows, and repeats counted ones. "
            "So its scores are not in the order of your data.",
            DataWarning,
        )
    fit["codes"] = fit["codes"] + [own[0] for own in codes]
    fit["labels"] = {
        "items": _names(table.items, "items"),
        "groups": _names(table.groups, "groups"),
    }
    dropped = np.setdiff1d(np.arange(problem.responses.shape[0]), problem.sample.persons)
    r_package = model.backend if isinstance(model.backend, Package) else package("mirt")
    return r_package, r_package.call(
        "mirt_object",
        fit=fit,
        factors=list(table.factors),
        **_covariance(model),
        dropped=None if table.regression else dropped + 1,
        converged=bool(getattr(model, "converged", True)),
        iterations=getattr(model, "iterations", 0),
        npar=getattr(model, "npar", None),
        kept=_what_mirt_loses(model, problem),
    )


def save_rds(model: pyirt.ItemModel, path: str | os.PathLike[str]) -> None:
    """Write an item response model as mirt's own object, for R's `readRDS`.

    As in R, the object of a fit holds the responses. It holds no persons' ids.
    """
    if not isinstance(model, pyirt.ItemModel):
        raise ModelError(f"save_rds writes item response models, not a {type(model).__name__}.")
    check_output(path, (".rds",))
    r_package, packed = mirt_object(model)
    if not isinstance(model, pyirt.MirtFit):
        warn(
            "This model holds no responses, so in R it holds made-up rows. Score new ones with "
            "response.pattern=, and do not use its fit statistics.",
            DataWarning,
        )
    with replacing(path) as draft:
        r_package.call("session_save", object=packed, path=str(draft))
