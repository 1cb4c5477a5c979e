"""lme4's formulas, such as ``y ~ x + (1 + x | school)``, and their matrices."""

import functools
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pyirt.data.formulas import design_of
from pyirt.errors import ModelError, listing
from pyirt.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

INTERCEPT = "(Intercept)"
_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_INSIDE = r"(?:`[^`]*`|[^()|`]|\((?:[^()]|\([^()]*\))*\))+"
_BAR = re.compile(rf"(?:^|\+)\s*\(({_INSIDE})(\|\|?)([^|]+?)\)\s*(?=[+-]|$)")


class Bar(NamedTuple):
    terms: str
    is_correlated: bool


class Parts(NamedTuple):
    outcome: str
    fixed: str
    bars: tuple[Bar, ...]
    cluster: tuple[str, ...]  # several columns, for a:b


class Columns(NamedTuple):
    names: tuple[str, ...]
    values: Floats  # (rows, names), with NaN in a row that lacks a variable


@functools.lru_cache(256)
def parts_of(formula: str) -> Parts:
    outcome, _, right = formula.partition("~")
    found, fixed = _BAR.findall(right.strip()), _BAR.sub("", right.strip()).strip().lstrip("+")
    if not outcome.strip() or not found or "|" in re.sub("`[^`]*`", "", fixed):
        raise ModelError(
            f"{formula!r} must have an outcome, and a random part in brackets, such as "
            "'y ~ x + (1 + x | school)'."
        )
    bare = (re.sub(r"(?:as\.)?factor\((.*?)\)", r"\1", cluster) for _, _, cluster in found)
    clusters = {re.sub(r"\s*:\s*", ":", cluster.strip()) for cluster in bare}
    if len(clusters) > 1 or not re.fullmatch(rf"({_NAME})(:({_NAME}))*", cluster := min(clusters)):
        raise ModelError(
            f"Models have two levels, so all random parts need the same cluster, not "
            f"{listing(sorted(clusters))}. Write a school within a country as country:school."
        )
    bars = tuple(Bar(terms.strip(), bar == "|") for terms, bar, _ in found)
    names = tuple(name.strip("`") for name in re.findall(_NAME, cluster))
    return Parts(
        f"0 + {outcome.strip()}" if re.fullmatch(_NAME, outcome.strip()) else f"0 + I({outcome})",
        fixed or "1",
        bars,
        names,
    )


@functools.lru_cache(256)
def _products(terms: str) -> tuple[tuple[str, ...], ...] | None:
    """The columns in each term, if the terms do nothing but multiply columns."""
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if re.search(r"[(^]|(?<!\w)\.(?!\w)", terms):
        return None
    try:
        factors = [term.factors for term in Formula(terms)]
    except (FormulaicError, AttributeError):
        return None
    return tuple(tuple(f.expr for f in term if f.expr != "1") for term in factors)


def columns_of(terms: str, data: "pd.DataFrame") -> Columns:
    """Products of numeric columns skip formulaic's matrices, which take longer than a fit."""
    products = _products(terms)
    used = {name: data[name] for term in products or () for name in term if name in data.columns}
    if products is None or not all(
        n in used and used[n].dtype.kind in "fiu" for t in products for n in t
    ):
        design = design_of(terms, data.reset_index(drop=True), "the data")
        names = tuple(INTERCEPT if name == "Intercept" else str(name) for name in design.columns)
        return Columns(names, design.reindex(range(len(data))).to_numpy(float, na_value=np.nan))
    values = np.ones((len(products), len(data)))
    for row, term in zip(values, products, strict=True):
        for name in term:
            row *= used[name].to_numpy(float, na_value=np.nan)
    return Columns(tuple(":".join(term) or INTERCEPT for term in products), values.T)
