"""mirt's models, read from the slots of its objects."""

import json
import math
import re
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import pyirt
from pyirt.data.documents import label_from_json
from pyirt.data.missing import Missing
from pyirt.data.serialized import RValue
from pyirt.errors import ModelError, listing
from pyirt.items import ITEM_TYPES
from pyirt.items.family import is_slope, numbered
from pyirt.mml.defaults import default_table
from pyirt.mml.free import FreeParameters
from pyirt.mml.notes import NOTABLE_LOGLIK_GAP
from pyirt.mml.specification import specify
from pyirt.mml.table import BETA, LATENT, SAME_VALUE, ParameterTable, rows_apart
from pyirt.models.calculator import NativeCalculator
from pyirt.models.fit import fit_problem
from pyirt.numerics.arrays import Floats
from r_bridge.unlike import score_notes

CLASSES = ("SingleGroupClass", "MultipleGroupClass")
LABELS = "pyirt"  # the attribute in which `save_rds` keeps what mirt would lose
_RENAMED = {"grsmIRT": "grsm", "3PLu": "4PL"}
_SHARES = {"g": 0.0, "u": 1.0}  # which mirt holds as logits

Key = tuple[int, Any, str]  # the group's number; the item's, or LATENT or BETA; the name


class _Parameter(NamedTuple):
    value: float
    free: bool
    number: int


def _of_part(part: RValue) -> Iterator[tuple[str, _Parameter]]:
    columns = (part[slot].numbers for slot in ("par", "est", "parnum"))
    for name, value, free, number in zip(part["parnames"].texts, *columns, strict=True):
        yield name, _Parameter(expit(value) if name in _SHARES else value, bool(free), int(number))


def _regression(saved: RValue) -> RValue | None:
    part = saved["ParObjects"].get("lrPars")
    return part if part and part.get("par") else None


def _parameters(saved: RValue) -> dict[Key, _Parameter]:
    objects, found = saved["ParObjects"], dict[Key, _Parameter]()
    groups = objects["pars"].elements if saved.texts_of("class") == [CLASSES[1]] else [saved]
    for group, own in enumerate(groups):
        *items, latent = own["ParObjects"]["pars"].elements
        if latent.texts_of("class") != ["GroupPars"] or "MEAN_1" not in latent["parnames"].texts:
            raise ModelError("Its ability distribution is of a kind that pyirt lacks.")
        for item, part in [*enumerate(items), (LATENT, latent)]:
            found |= {(group, item, name): each for name, each in _of_part(part)}
    if regression := _regression(saved):
        found |= {(0, BETA, str(n)): each for n, (_, each) in enumerate(_of_part(regression))}
    return found


def _itemtypes(saved: RValue, parameters: dict[Key, _Parameter]) -> list[str]:
    """What was freed or fixed by hand can make an item one of a wider type."""
    types = [_RENAMED.get(name, name) for name in saved["Model"]["itemtype"].texts]
    if unknown := sorted(set(types) - set(ITEM_TYPES)):
        raise ModelError(f"pyirt has no items of the type {listing(unknown)}.")
    sizes = saved["Data"]["K"].numbers
    for (_, item, name), (value, free, _) in parameters.items():
        if name in _SHARES and (free or value != _SHARES[name]) and types[item] != "4PL":
            types[item] = "4PL" if name == "u" else "3PL"
        elif is_slope(name) and free and types[item] in ("Rasch", "rsm"):
            types[item] = (
                "gpcmIRT" if types[item] == "rsm" else "gpcm" if sizes[item] > 2 else "2PL"
            )
    return types


def _spread_out(rows: Floats, saved: RValue, fill: float) -> Floats:
    """With the rows that mirt dropped for having no answers."""
    dropped = saved["Data"].get("completely_missing")
    places = dropped.numbers.astype(int) - 1 if dropped else np.empty(0, int)
    return np.insert(rows, places - np.arange(places.size), fill, axis=0)


def _responses(saved: RValue, labels: dict[str, Any], codes: Mapping[Any, Any]) -> pyirt.Responses:
    data = saved["Data"]
    lowest, sizes = (data[name].numbers.astype(int) for name in ("mins", "K"))
    answers = _spread_out(data["data"].numbers - lowest, saved, np.nan)
    known: dict[Hashable, tuple[int, ...]] = {
        name: tuple(range(low, low + size))
        for name, low, size in zip(data["data"].column_names, lowest.tolist(), sizes, strict=True)
    }
    kept = list(known)
    if labels:
        known = {label_from_json(item["name"]): tuple(item["codes"]) for item in labels["items"]}
        kept = [name for name, item in zip(known, labels["items"], strict=True) if item["kept"]]
    for name, own in codes.items():
        if name not in known or len(own) != len(known[name]) or list(own) != sorted(set(own)):
            raise ModelError(
                f"codes must give an item's categories, rising. Those of {name!r} do not."
            )
        known[name] = tuple(own)
    columns = {name: np.full(len(answers), np.nan) for name in known}
    for name, column in zip(kept, answers.T, strict=True):
        columns[name] = np.append(known[name], np.nan)[np.nan_to_num(column, nan=-1).astype(int)]
    frame = pd.DataFrame(
        np.column_stack(list(columns.values())), columns=pd.Index(known, tupleize_cols=False)
    )
    missing = Missing.from_json(labels) if labels else Missing()
    return pyirt.Responses.unchecked(frame, missing).with_codes(known)


def _model(saved: RValue, n_items: int) -> int | str:
    factors = saved["Model"]["factorNames"].texts
    if len(factors) == 1 or saved["Options"]["exploratory"].number:
        return len(factors)
    if not all(re.fullmatch(r"[A-Za-z][\w.]*", name) for name in factors):
        factors = [f"F{n + 1}" for n in range(len(factors))]
    return "\n".join(f"{name} = 1-{n_items}" for name in factors)


def _options(saved: RValue, labels: dict[str, Any]) -> dict[str, Any]:
    data, internals, options = saved["Data"], saved["Internals"], dict[str, Any]()
    regression = _regression(saved)
    # In a regression of its own, mirt keeps the weights but does not use them.
    if (weights := internals.get("survey.weights")) and (labels or not regression):
        kind = "freq_weights" if labels.get("weights_are_counts") else "survey_weights"
        is_short = weights.numbers.size == len(data["data"].numbers)
        options[kind] = _spread_out(weights.numbers, saved, 0) if is_short else weights.numbers
    if len(names := data["groupNames"].texts) > 1:
        numbers = np.array([names.index(level) for level in data["group"].texts_of("levels")])
        group_of = _spread_out(numbers[data["group"].numbers.astype(int) - 1], saved, 0)
        groups = pd.Index(
            list(map(label_from_json, labels.get("groups", names))), tupleize_cols=False
        )
        options["group"] = pd.Categorical.from_codes(group_of.astype(int), groups)
    if regression:
        columns = regression["X"].column_names
        if columns[0] != "(Intercept)":
            raise ModelError("Its latent regression has no intercept, which pyirt's always has.")
        terms = [re.sub(r"\W|^(?=\d)", "_", name) for name in columns[1:]]
        covdata = pd.DataFrame(_spread_out(regression["X"].numbers[:, 1:], saved, 0), columns=terms)
        options |= {"covdata": covdata, "formula": "~ " + " + ".join(f"`{term}`" for term in terms)}
    settings = saved["Options"]
    is_custom = settings["technical"].get("customPriorFun")
    if is_custom or settings["dentype"].texts[0] not in ("Gaussian", "bfactor"):
        nodes, prior = saved["Model"]["Theta"].numbers, internals["Prior"].elements[0].numbers
        if nodes.shape[1] > 1 or len(names) > 1:
            raise ModelError("pyirt has a histogram only for one factor and one group.")
        options["dentype"] = pd.Series(prior.ravel(), nodes.ravel())
    return options


def _keys(table: ParameterTable) -> list[Key]:
    groups, items = (
        {label: n for n, label in enumerate(own)} for own in (table.groups, table.items)
    )
    return [(groups[group], items.get(item, item), name) for group, item, name in table.labels]


def _ties(saved: RValue) -> dict[int, int]:
    """By a parameter's number. Constraints that overlap are one."""
    ties: dict[int, int] = {}
    for number, constraint in enumerate(saved["Model"]["constrain"].elements, 1):
        members = constraint.numbers.astype(int).tolist()
        joined = {ties[member] for member in members if member in ties}
        ties |= dict.fromkeys([*members, *(m for m, tie in ties.items() if tie in joined)], number)
    return ties


def _require_nothing_lost(fit: pyirt.MirtFit, parameters: dict[Key, _Parameter]) -> None:
    """Whatever else mirt holds, such as g = 0 or d0, must be what pyirt's items imply."""
    table, implied = fit.table, fit.calculator.coef(False)
    for key in parameters:
        group, item, name = key
        wanted = 0.0 if item == BETA else np.nan
        if name in implied and isinstance(item, int):
            wanted = implied[name][group * len(table.items) + item]
        if not abs(parameters[key].value - wanted) < SAME_VALUE:
            place = f"item {table.items[item]!r}" if isinstance(item, int) else "the ability"
            raise ModelError(
                f"pyirt's model has no place for {name} = {parameters[key].value:g} of {place}."
            )


def _covariance(saved: RValue, table: ParameterTable, numbers: list[int]) -> Floats | None:
    if not (names := saved["vcov"].column_names):
        return None
    free, row_of = FreeParameters(table), {number: row for row, number in enumerate(numbers)}
    # A name such as "a1.1.27" ends in the numbers of the parameters that it stands for.
    rows = np.array([row_of[int(re.findall(r"\.(\d+)", name)[0])] for name in names])
    slopes = table.slopes_by_logits[rows]
    matrix, places = np.full((free.n, free.n), np.nan), free.place_of_row[rows]
    matrix[np.ix_(places, places)] = saved["vcov"].numbers * np.outer(slopes, slopes)
    return matrix


def _shape(
    responses: pyirt.Responses, types: list[str], n_factors: int, options: dict[str, Any]
) -> ParameterTable:
    """The rows of the model, of the items that mirt has."""
    sizes = {
        i: len(own)
        for i, own in zip(responses.items, responses.categories, strict=True)
        if len(own) > 1
    }
    tally = np.array([np.arange(max(sizes.values())) < size for size in sizes.values()], float)
    groups = tuple(options["group"].categories) if "group" in options else ("all",)
    return default_table(groups, tuple(sizes), types, tally, numbered("F", 1, n_factors))


def _require_equal_ties(shape: ParameterTable, pars: pd.DataFrame) -> None:
    values = pars["value"].to_numpy()
    if (apart := rows_apart(values, pars["tie"].to_numpy())).size:
        raise ModelError(
            f"pyirt has no constraint that makes {listing(pars['name'].iloc[apart].unique())} "
            "opposite, as mirt's nconstrain does. Pass the estimates to pyirt.from_coef."
        )
    if rows_apart(values[: shape.tie.size], shape.tie).size:
        raise ModelError(
            "pyirt's rating scales have no blocks: all their items share one set of thresholds. "
            "Fit the items as 'graded' or 'gpcmIRT'."
        )


def _evaluated(saved: RValue, labels: dict[str, Any], codes: Any, compat: bool) -> pyirt.MirtFit:
    parameters, responses = _parameters(saved), _responses(saved, labels, codes or {})
    types, options = _itemtypes(saved, parameters), _options(saved, labels)
    shape = _shape(responses, types, len(saved["Model"]["factorNames"].texts), options)
    terms = list(options.get("covdata", ()))
    names = [*shape.labels, *(("all", BETA, f"F1_{term}") for term in terms)]
    keys = [*_keys(shape), *((0, BETA, str(n + 1)) for n in range(len(terms)))]
    rows, ties = [parameters[key] for key in keys], _ties(saved)
    pars = pd.DataFrame(names, columns=["group", "item", "name"]).assign(
        value=[row.value for row in rows],
        free=[row.free for row in rows],
        tie=[ties.get(row.number, 0) * row.free for row in rows],
    )
    _require_equal_ties(shape, pars)
    itemtypes: Any = dict(zip(shape.items, types, strict=True))
    model = _model(saved, len(responses.items))
    fit = fit_problem(
        specify(responses, model, itemtypes, **options, pars=pars, max_iter=0, compat=compat)
    )
    _require_nothing_lost(fit, {key: parameters[key] for key in parameters.keys() - keys})
    table = replace(fit.table, histogram=None) if compat else fit.table
    covariance = _covariance(saved, fit.table, [row.number for row in rows])
    return replace(fit, calculator=NativeCalculator(table, compat), covariance=covariance)


def _with_r_counts(fit: pyirt.MirtFit, saved: RValue) -> pyirt.MirtFit:
    """A histogram is evaluated as given, but its weights may have been estimated."""
    if not fit.table.histogram:
        return fit
    more = round(saved["Fit"]["AIC"].number / 2 + saved["Fit"]["logLik"].number) - fit.npar
    penalty = math.log(fit.problem.sample.weights.sum())
    return replace(fit, npar=fit.npar + more, aic=fit.aic + 2 * more, bic=fit.bic + penalty * more)


def _loglik_notes(fit: pyirt.MirtFit, saved: RValue) -> list[str]:
    gap = abs(fit.loglik - (theirs := saved["Fit"]["logLik"].number))
    note = f"mirt's log-likelihood, on the nodes of its fit, is {theirs:.3f}."
    return [note] * (gap > NOTABLE_LOGLIK_GAP)


def loaded(
    saved: RValue, codes: Mapping[Hashable, Sequence[int]] | None, compat: bool | None
) -> pyirt.ItemModel:
    if (products := saved["Model"].get("prodlist")) and products.elements:
        raise ModelError("pyirt has no products of factors.")
    labels = json.loads(next(iter(saved.texts_of(LABELS)), "{}"))
    compat = bool(labels.get("compat") if compat is None else compat)
    with warnings.catch_warnings(action="ignore"):  # of the data, and they are in the notes
        fit = _evaluated(saved, labels, codes, compat)
    notes = (
        tuple(map(str, labels["notes"]))
        if labels
        else ("Fitted by mirt.", *fit.problem.notes, *_loglik_notes(fit, saved), *score_notes(fit))
    )
    if labels.get("has_responses") is False:
        parts = fit.codebook, fit.itemtypes, fit.table, compat, fit.calculator
        return pyirt.ItemModel(notes, fit.backend, *parts)
    state = saved["OptimInfo"]
    return replace(
        _with_r_counts(fit, saved),
        notes=notes,
        converged=bool(state["converged"].number),
        iterations=int(state["iter"].number),
    )
