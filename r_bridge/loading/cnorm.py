"""cNORM's Taylor, beta-binomial and sinh-arcsinh models."""

import re
from collections.abc import Callable

import numpy as np

from pyirt.data.serialized import RValue
from pyirt.errors import ModelError, listing
from pyirt.norming.outline import Outline, TableRows
from pyirt.norming.parametric.families import BetaBinomial, Family, SinhArcsinh
from pyirt.norming.parametric.model import Polynomials, parametric_model
from pyirt.norming.scale import Scale
from pyirt.norming.stored import StoredNorms
from pyirt.norming.taylor.model import TaylorModel
from pyirt.norming.taylor.result import TaylorNorms

_NOTES = ("Fitted by cNORM.",)
_WRONG_END = "For a raw score beyond the limits, cNORM can give the opposite limit. pyirt does not."


def taylor(model: RValue) -> StoredNorms:
    def ends(name: str) -> tuple[float, float]:
        return model[f"min{name}"].number, model[f"max{name}"].number

    terms = model["coefficients"].texts_of("names")[1:]
    if others := [term for term in terms if not re.fullmatch(r"(L\d+)?(A\d+)?", term)]:
        raise ModelError(f"pyirt's norms depend on age alone, and these also on {listing(others)}.")
    estimates = np.nan_to_num(model["coefficients"].numbers)  # lm marks a redundant term as NA
    has_age, rows = bool(model["useAge"].number), TableRows(*ends("Raw"), 1.0)
    outline = Outline(
        n_cases=model["residuals"].numbers.size,
        scale=Scale.of((model["scaleM"].number, model["scaleSD"].number)),
        descend=bool(model["descend"].number),
        has_age=has_age,
        age_range=ends("A1") if has_age else (0.0, 0.0),
        raw_range=ends("Raw"),
        table_rows=rows,
    )
    return StoredNorms(
        notes=_NOTES + (_WRONG_END,) * outline.descend,
        outline=outline,
        model=TaylorModel.of_terms(outline.scale, outline.sign, terms, estimates, 0.0),
        title=TaylorNorms.title,
        reach=TaylorNorms.reach,
        raw_rows=rows,
    )


def _parametric(saved: RValue, family: Family) -> StoredNorms:
    result = saved["result"]
    blocks = [saved[f"{part}_est"].numbers for part in family.parts]
    degrees = tuple(block.size - 1 for block in blocks)
    curves = Polynomials(family, degrees, result["age_mean"].number, result["age_sd"].number)
    low, high = lowest.number if (lowest := result.get("min")) else 0.0, result["max"].number
    scale = result["scaleMean"].number, result["scaleSD"].number
    outline = Outline(
        n_cases=int(result["N"].number),
        scale=Scale.of("percentile" if np.isnan(scale).all() else scale),
        descend=False,
        has_age=True,
        age_range=(result["ageMin"].number, result["ageMax"].number),
        raw_range=(low, high),
        table_rows=TableRows.spanning(low, high),
    )
    return StoredNorms(
        notes=_NOTES,
        outline=outline,
        model=parametric_model(curves, np.concatenate(blocks), None, outline),
        title=f"{family.title} norms",
        possible=family.possible,
    )


CLASSES: dict[str, Callable[[RValue], StoredNorms]] = {
    "cnorm": lambda saved: taylor(saved["model"]),
    "cnormModel": taylor,
    "cnormBetaBinomial2": lambda saved: _parametric(
        saved, BetaBinomial(int(saved["result"]["max"].number))
    ),
    "cnormShash": lambda saved: _parametric(
        saved, SinhArcsinh(None if saved.get("delta_est") else saved["delta"].number)
    ),
}
