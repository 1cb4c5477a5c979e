"""Norms as JSON files. docs/saving.md describes the format."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from pyirt.data import documents
from pyirt.data.documents import Document, ends_of, finite, listed, require
from pyirt.norming.averaged.curves import AgeBasis
from pyirt.norming.averaged.items import ItemLink
from pyirt.norming.averaged.likelihood import Scorer
from pyirt.norming.averaged.transforms import RankLink, SmoothLink
from pyirt.norming.conventional import Brackets, LookUp, StoredBrackets
from pyirt.norming.distribution import Distribution, DistributionModel
from pyirt.norming.model import Limits, NormModel
from pyirt.norming.outline import Outline, TableRows
from pyirt.norming.parametric.families import BetaBinomial, Family, SinhArcsinh
from pyirt.norming.parametric.model import Polynomials
from pyirt.norming.parametric.problem import HIGHEST_DEGREE, MOST_ITEMS
from pyirt.norming.ranks import Ties
from pyirt.norming.result import MOST_TABLE_ROWS, Norms
from pyirt.norming.scale import Scale
from pyirt.norming.stored import StoredNorms
from pyirt.norming.taylor.model import TaylorModel

KIND = "norms"
_LINKS: dict[str, Any] = {"items": ItemLink, "smooth": SmoothLink, "ranks": RankLink}


def _finite_ends(pair: Any) -> Limits:
    return ends_of(finite(pair, 2))


def _rows(numbers: Any) -> TableRows:
    rows = TableRows(*finite(numbers, 3).tolist())
    require(0 <= rows.high - rows.low < rows.step * MOST_TABLE_ROWS, "the table's rows are wrong")
    return rows


def _curves_as_json(curves: Any) -> Document:
    if isinstance(curves, Scorer):
        kind = next(name for name, known in _LINKS.items() if isinstance(curves.link, known))
        return {"kind": kind, "ages": list(curves.basis), **curves.link.as_json()}
    ages = {"age_mean": curves.age_mean, "age_sd": curves.age_sd, "degrees": list(curves.degrees)}
    if isinstance(curves.family, BetaBinomial):
        return {"kind": "beta-binomial", "n": curves.family.n, **ages}
    return {"kind": "sinh-arcsinh", "delta": curves.family.delta, **ages}


def _curves(part: Document) -> tuple[Any, int]:
    """And the number of their coefficients."""
    if part["kind"] in _LINKS:
        scorer = Scorer(_LINKS[part["kind"]].from_json(part), AgeBasis(*_finite_ends(part["ages"])))
        return scorer, scorer.blocks[-1].stop
    family: Family
    if part["kind"] == "beta-binomial":
        require(part["n"] in range(1, MOST_ITEMS + 1), "n is wrong")
        family = BetaBinomial(int(part["n"]))
    else:
        require(part["kind"] == "sinh-arcsinh", f"{part['kind']!r} is no distribution")
        family = SinhArcsinh(None if part["delta"] is None else finite(part["delta"]).item())
    degrees, (mean, sd) = part["degrees"], finite([part["age_mean"], part["age_sd"]], 2).tolist()
    is_sound = len(degrees) == len(family.parts) and set(degrees) <= set(range(HIGHEST_DEGREE + 1))
    require(is_sound and sd > 0, "the polynomials in age are wrong")
    curves = Polynomials(family, tuple(map(int, degrees)), mean, sd)
    return curves, len(curves.names)


def _model_as_json(model: NormModel) -> Document:
    if isinstance(model, TaylorModel):
        coefficients = model.coefficients.tolist()
        return {"kind": "polynomial", "age_origin": model.age_origin, "coefficients": coefficients}
    if isinstance(model, LookUp):
        columns = {"groups": model.ties.groups, "raw": model.ties.raw, "norms": model.norms}
        options = model.brackets._asdict() | {"interpolate": model.interpolate}
        return {"kind": "table", **options, **{name: c.tolist() for name, c in columns.items()}}
    assert isinstance(model, DistributionModel)
    parts = [
        {"weight": weight, **_curves_as_json(curves)}
        | {"coefficients": coefficients.tolist(), "covariance": listed(covariance)}
        for weight, curves, coefficients, covariance in model.distributions
    ]
    return {"kind": "distributions", "ends": listed(model.possible), "distributions": parts}


def _distribution(part: Document) -> Distribution:
    curves, n = _curves(part)
    covariance = np.array(part["covariance"], float).reshape(n, n)
    return Distribution(
        finite(part["weight"]).item(), curves, finite(part["coefficients"], n), covariance
    )


def _model(part: Document, outline: Outline) -> NormModel:
    scale, sign = outline.scale, outline.sign
    if part["kind"] == "polynomial":
        coefficients = finite(part["coefficients"], -1, -1)
        require(max(coefficients.shape) <= HIGHEST_DEGREE + 1, "the polynomial is too high")
        return TaylorModel(scale, sign, coefficients, finite(part["age_origin"]).item())
    if part["kind"] == "table":
        groups, raw, norms = finite([part[name] for name in ("groups", "raw", "norms")], 3, -1)
        require(
            (np.lexsort([raw, groups]) == np.arange(raw.size)).all(), "the table is out of order"
        )
        width = None if part["width"] is None else finite(part["width"]).item()
        require(width is None or width > 0, "the brackets have no width")
        brackets, ties = (
            Brackets(finite(part["start"]).item(), width),
            Ties(groups, raw, np.empty(0, int)),
        )
        return LookUp(scale, sign, brackets, part["interpolate"] is True, ties, norms)
    require(part["kind"] == "distributions", f"{part['kind']!r} is no kind of norms")
    distributions = tuple(map(_distribution, part["distributions"]))
    weights = [each.weight for each in distributions]
    require(math.isclose(sum(weights), 1) and min(weights) >= 0, "the weights do not sum to 1")
    return DistributionModel(scale, sign, distributions, outline.raw_range, ends_of(part["ends"]))


def save(
    norms: Norms, path: str | os.PathLike[str], held: Limits | None, missing: tuple[float, ...]
) -> None:
    outline = norms.outline
    content = {
        "method": norms.method,
        "sample": outline._asdict() | {"scale": outline.scale._asdict()},
        "possible": listed(norms.possible),
        "reach": norms.reach,
        "limits": held,
        "missing_codes": [code for code in missing if math.isfinite(code)],
        "raw_table": {"rows": norms.raw_table_rows(), "limits": held or norms.raw_table_limits()},
        "model": _model_as_json(norms.native_model()),
    }
    documents.write(path, KIND, norms, content)


def _outline(sample: Document) -> Outline:
    scale, ages = sample["scale"], sample["single_ages"]
    flags = {name: sample[name] for name in ("descend", "has_age", "has_exact_ages")}
    require(all(isinstance(flag, bool) for flag in flags.values()), "a flag is not true or false")
    return Outline(
        n_cases=int(sample["n_cases"]),
        scale=Scale.of((scale["mean"], scale["sd"]))._replace(
            in_percentiles=scale["in_percentiles"] is True
        ),
        age_range=_finite_ends(sample["age_range"]),
        raw_range=_finite_ends(sample["raw_range"]),
        table_rows=_rows(sample["table_rows"]),
        score_step=finite(sample["score_step"]).item(),
        single_ages=tuple(finite(ages, -1).tolist()) if ages else (),
        **flags,
    )


def from_document(document: Document) -> StoredNorms:
    outline, table = _outline(document["sample"]), document["raw_table"]
    model = _model(document["model"], outline)
    norms = (StoredBrackets if isinstance(model, LookUp) else StoredNorms)(
        notes=documents.notes_of(document),
        outline=outline,
        model=model,
        title=str(document["method"]),
        possible=ends_of(document["possible"]),
        reach=finite(document["reach"]).item(),
        held=None if document["limits"] is None else _finite_ends(document["limits"]),
        missing=tuple(finite(codes, -1).tolist()) if (codes := document["missing_codes"]) else (),
    )
    norms.limits()  # refuses a reach that makes no sense
    return replace(norms, raw_rows=_rows(table["rows"]), raw_limits=_finite_ends(table["limits"]))
