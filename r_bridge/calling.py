"""Call any function of the R packages, on models and plain data."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.data.atomic import check_output, replacing
from pyirt.data.tables import is_frame, is_series
from pyirt.errors import ModelError, check_option
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.norming.taylor.result import TaylorNorms
from r_bridge.adapters import cnorm_parametric, cnorm_taylor
from r_bridge.environments import PACKAGES
from r_bridge.exporting import mirt_object
from r_bridge.routing import Package, package


@dataclass(frozen=True, eq=False, repr=False)
class RObject:
    """A result that Python has no form for. It prints as in R, and can go into another `call`."""

    package: Package
    content: bytes
    text: str = ""

    def __repr__(self) -> str:
        return self.text


def _object(given: Any) -> RObject | None:
    """Native conditional fits and norms are fitted again, because R cannot be given them."""
    if isinstance(given, pyirt.ItemModel):
        return RObject(*mirt_object(given))
    if isinstance(given, pyirt.RaschFit):
        r_package = given.backend if isinstance(given.backend, Package) else package("psychotools")
        sample, design, _ = given.problem.whole
        rows = {
            "codes": sample.answers.to_matrix(),
            "weights": sample.weights,
            "npar": design.n - 1,
        }
        items, kind = list(map(str, sample.items)), given.problem.model
        return RObject(
            r_package, r_package.call("psychotools_object", kind=kind, items=items, **rows)
        )
    if isinstance(given, TaylorNorms) and not isinstance(given.backend, Package):
        if given.age_origin:
            raise ModelError("cNORM cannot count ages from an origin, as these norms do.")
        fixed = {"predictors": given.terms, "terms": None, "r2": None, "selection": "cnorm"}
        given = cnorm_taylor.fit_problem(replace(given.problem, **fixed))  # type: ignore[arg-type]
    if isinstance(given, ParametricNorms) and not isinstance(given.backend, Package):
        given = cnorm_parametric.fit_problem(given.problem, given.estimates)
    model = getattr(given, "model", None)
    if isinstance(model, cnorm_taylor.RTaylorModel | cnorm_parametric.RParametricModel):
        return RObject(model.package, model.model)
    return given if isinstance(given, RObject) else None


def _list(kind: str, parts: list[Any], names: list[str] | None) -> dict[str, Any]:
    return {"kind": kind, "parts": {str(n): part for n, part in enumerate(parts)}, "names": names}


def _sent(given: Any, packages: list[Package]) -> Any:
    """`packages` collects those of the models among the arguments."""
    if found := _object(given):
        packages.append(found.package)
        return {"kind": "object", "content": found.content}
    if is_frame(given) or isinstance(given, Mapping):
        parts = [_sent(part, packages) for _, part in given.items()]
        return _list("frame" if is_frame(given) else "list", parts, list(map(str, given)))
    if given is None or isinstance(given, str | bool):
        return given
    if is_series(given) and given.dtype == object and given.isna().any():
        given = given.convert_dtypes()
    if is_series(given) and pd.api.types.is_numeric_dtype(given) and given.dtype != bool:
        return given.to_numpy(float, na_value=np.nan)
    with contextlib.suppress(ValueError):  # of rows with several lengths
        array = np.asarray(given)
        if array.dtype.kind in "fiub":
            return {"kind": "logical", "content": array} if array.dtype == bool else array
        if array.ndim == 1 and all(isinstance(each, str) for each in given):
            return list(map(str, given))
    if isinstance(given, list | tuple):
        return _list("list", [_sent(part, packages) for part in given], None)
    raise ModelError(
        f"R cannot be given this {type(given).__name__}. Pass models of mirt, psychotools or "
        "cNORM, numbers, text without missing values, arrays, tables, lists or dicts."
    )


def _received(value: Any, r_package: Package) -> Any:
    if value is None:
        return None
    (kind,), names, rows = value["kind"], value.get("names"), value.get("rows")
    if kind == "object":
        return RObject(r_package, value["content"], value["text"][0])
    if kind in ("list", "frame"):
        parts = [_received(part, r_package) for part in value["parts"].values()]
        if kind == "frame":
            columns = {n: np.atleast_1d(part) for n, part in enumerate(parts)}
            return pd.DataFrame(columns, rows).set_axis(names, axis="columns")
        is_named = names and all(names) and len(set(names)) == len(names)
        return dict(zip(names, parts, strict=True)) if is_named else parts
    array = np.array(value["content"], object if kind == "character" else float)
    if kind in ("logical", "integer") and not np.isnan(array).any():
        array = array.astype(bool if kind == "logical" else int)
    if value["shape"] is not None:
        array = array.reshape(value["shape"].astype(int), order="F")
    if names or rows:
        return pd.DataFrame(array, rows, names) if array.ndim == 2 else pd.Series(array, rows)
    return array.item() if array.shape == (1,) else array


def call(
    function: str, /, *arguments: Any, figure: str | os.PathLike[str] | None = None, **named: Any
) -> Any:
    """Call a function of mirt, psychotools or cNORM, such as ``call("itemGAM", ...)``.

    The package is that of the first model among the arguments, or is named as in
    ``"mirt::expand.table"``. Tables, matrices, vectors and lists come back as their like in Python.
    What the function draws goes to `figure`, a .png or .pdf file.
    """
    packages: list[Package] = []
    if figure is not None:
        check_output(figure, (".png", ".pdf"))
    parts = [_sent(given, packages) for given in (*arguments, *named.values())]
    sent = _list("list", parts, [""] * len(arguments) + list(named) if named else None)
    owner, _, name = str(function).rpartition("::")
    if owner:
        check_option("the package", owner, PACKAGES)
        packages = [found for found in packages if found.split()[0] == owner] or [package(owner)]
    if not packages:
        raise ModelError(f"Without a model, name the function's package, as in 'mirt::{name}'.")
    with contextlib.nullcontext() if figure is None else replacing(figure) as draft:
        options = {"name": name, "arguments": sent, "figure": draft and str(draft)}
        value = packages[0].call("session_call", package=packages[0].split()[0], **options)
        if draft and not draft.stat().st_size:
            raise ModelError(f"{name} drew nothing. Leave out figure=.")
    return _received(value, packages[0])
