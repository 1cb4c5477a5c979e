"""Item response models as JSON files. docs/saving.md describes the format."""

import itertools
import os
from dataclasses import replace
from typing import Any

import numpy as np

from pyirt import BACKEND
from pyirt.data import documents
from pyirt.data.documents import label_as_json, label_from_json, listed, require
from pyirt.data.missing import Missing
from pyirt.data.responses import Codebook
from pyirt.errors import ModelError
from pyirt.mml.defaults import default_table
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import MOST_NODES, Grid
from pyirt.mml.histogram import Histogram
from pyirt.mml.structure import MOST_FACTORS
from pyirt.mml.table import BLANK_ROW, ParameterTable
from pyirt.models.calculator import NativeCalculator
from pyirt.models.model import ItemModel
from pyirt.models.result import Calibration

KIND = "item response model"
_STATISTICS = {
    "loglik": float,
    "npar": int,
    "aic": float,
    "bic": float,
    "converged": bool,
    "iterations": int,
}


def _rows(table: ParameterTable) -> list[dict[str, Any]]:
    """A cell is left out where it is infinite, empty, or that of a blank row."""
    rows, lost = [], set(table.inestimable)
    columns = {name: getattr(table, name).tolist() for name in BLANK_ROW}
    for row, (group, item, name) in enumerate(table.labels):
        cells = {
            column: cells[row]
            for column, cells in columns.items()
            if column in ("value", "free") or cells[row] == cells[row] != BLANK_ROW[column]
        }
        label = {"group": label_as_json(group), "item": label_as_json(item), "name": name}
        rows.append(label | cells | ({"estimable": False} if row in lost else {}))
    return rows


def _document(model: ItemModel) -> dict[str, Any]:
    table, codebook = model.table, model.codebook
    if table.regression:
        raise ModelError(
            "A latent regression cannot be saved, because its formula is code. Save "
            "pyirt.from_coef(fit.coef(), ...) for the items, and fit.betas as a table."
        )
    types = dict(zip(table.items, model.itemtypes, strict=True))
    document = {
        "compat": bool(model.compat),
        "factors": list(table.factors),
        "exploratory": table.is_exploratory,
        "groups": list(map(label_as_json, table.groups)),
        **codebook.missing.as_json(),
        "items": [
            {
                "name": label_as_json(item),
                "itemtype": types.get(item),
                "codes": list(map(int, codes)),
                **codebook.missing.own_as_json(item),
            }
            for item, codes in zip(codebook.items, codebook.categories, strict=True)
        ],
        "parameters": _rows(table),
    }
    if table.unseen is not None:
        document["unseen"] = np.argwhere(table.unseen).tolist()
    if table.histogram:
        grid, weights = table.histogram
        document["histogram"] = {
            "low": grid.low,
            "high": grid.high,
            "weights": weights[: grid.n].tolist(),
        }
    if isinstance(model, Calibration):
        matrix = model.covariance
        document["fit"] = {
            name: kind(getattr(model, name)) for name, kind in _STATISTICS.items()
        } | {
            "design_df": model.design_df,
            "covariance": None if matrix is None else listed(matrix),
        }
    return document


def save(model: ItemModel, path: str | os.PathLike[str]) -> None:
    documents.write(path, KIND, model, _document(model))


def _codebook(document: dict[str, Any]) -> Codebook:
    items = tuple(label_from_json(item["name"]) for item in document["items"])
    categories = tuple(tuple(item["codes"]) for item in document["items"])
    kept = np.array([item["itemtype"] is not None for item in document["items"]])
    require(len(set(items)) == len(items), "an item is repeated")
    for codes, is_kept in zip(categories, kept, strict=True):
        is_rising = list(codes) == sorted({int(code) for code in codes})
        require(is_rising and len(codes) >= 2 * is_kept, f"{list(codes)} are no item's codes")
    return Codebook(items, categories, Missing.from_json(document), kept)


def _table(
    document: dict[str, Any], codebook: Codebook, itemtypes: tuple[str, ...]
) -> ParameterTable:
    groups, factors = (
        tuple(map(label_from_json, document["groups"])),
        tuple(map(str, document["factors"])),
    )
    sizes, rows = (
        np.array([len(codes) for codes in codebook.categories])[codebook.kept],
        document["parameters"],
    )
    require(0 < len(set(factors)) == len(factors) <= MOST_FACTORS, "the factors are wrong")
    require(0 < len(set(groups)) == len(groups), "the groups are wrong")
    require(len(groups) * (sizes - 1 + len(factors)).sum() <= len(rows), "parameters are lacking")
    items = tuple(itertools.compress(codebook.items, codebook.kept))
    table = default_table(
        groups, items, itemtypes, np.array(np.arange(sizes.max()) < sizes[:, None], float), factors
    )
    labels = [
        (label_from_json(row["group"]), label_from_json(row["item"]), row["name"]) for row in rows
    ]
    require(all(isinstance(row["free"], bool) for row in rows), "free must be true or false")
    require(labels == table.labels, "the parameters are not those of its items")
    columns: dict[str, Any] = {
        name: np.array(
            [row[name] if name in ("value", "free") else row.get(name, blank) for row in rows],
            getattr(table, name).dtype,
        )
        for name, blank in BLANK_ROW.items()
    }
    columns["inestimable"] = tuple(n for n, row in enumerate(rows) if row.get("estimable") is False)
    if "unseen" in document:
        columns["unseen"] = np.zeros((len(table.item_rows), sizes.max()), bool)
        columns["unseen"][*np.array(document["unseen"], int).reshape(-1, 2).T] = True
    if histogram := document.get("histogram"):
        weights = np.array(histogram["weights"], float)
        grid = Grid(weights.size, float(histogram["low"]), float(histogram["high"]), False)
        is_whole = weights.min() >= 0 and np.isclose(weights.sum(), 1) and grid.low < grid.high
        require(
            is_whole and 3 <= grid.n <= MOST_NODES and len(factors) == 1, "the histogram is wrong"
        )
        columns["histogram"] = Histogram(grid, np.pad(weights, (0, grid.points.size - grid.n)))
    is_exploratory = document["exploratory"] is True and len(factors) > 1
    return replace(table, is_exploratory=is_exploratory, **columns).checked()


def from_document(document: dict[str, Any]) -> ItemModel:
    codebook, compat = _codebook(document), document["compat"] is True
    itemtypes = tuple(
        item["itemtype"] for item in document["items"] if item["itemtype"] is not None
    )
    table = _table(document, codebook, itemtypes)
    calculator = NativeCalculator(replace(table, histogram=None) if compat else table, compat)
    parts = documents.notes_of(document), BACKEND, codebook, itemtypes, table, compat, calculator
    if (fit := document.get("fit")) is None:
        return ItemModel(*parts)
    statistics: dict[str, Any] = {name: kind(fit[name]) for name, kind in _STATISTICS.items()}
    matrix = None if fit["covariance"] is None else np.array(fit["covariance"], float)
    if matrix is not None:
        matrix = matrix.reshape((FreeParameters(table).n,) * 2)
    df = None if fit["design_df"] is None else float(fit["design_df"])
    return Calibration(*parts, covariance=matrix, design_df=df, **statistics)
