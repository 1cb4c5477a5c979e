"""Every item type in every design and on real data, in all layers. R needs long for these."""

import itertools
import os

import numpy as np
import pandas as pd
import pytest

import pyirt
import r_bridge
import validation
from pyirt.items import ITEM_TYPES
from validation import MirtStudy
from validation.recipes import ItemRecipe

pytestmark = pytest.mark.skipif(
    os.environ.get("HYPOTHESIS_PROFILE") != "deep", reason="needs HYPOTHESIS_PROFILE=deep"
)
POLYTOMOUS = [name for name, kind in ITEM_TYPES.items() if kind.polytomous]
DESIGNS = [
    design
    for design in itertools.product(ITEM_TYPES, (1, 2), (None, "survey"), (None, "random"))
    if design[:2] != ("grsm", 2)  # mirt cannot fit it
]


def assert_passes(study):
    report = validation.check(study)
    assert report.ok, report.diagnosis
    assert {row.layer for row in report.rows} == {1, 2, 3}


@pytest.mark.parametrize(("itemtype", "groups", "weights", "missing"), DESIGNS)
def test_simulated(new_mirt, itemtype, groups, weights, missing):
    recipe = ItemRecipe(
        500 * groups,
        6,
        slope=1.5,
        missing=missing,
        weights=weights,
        categories=3 if itemtype in POLYTOMOUS else 2,
        groups=groups,
        guessing=0.2 * (itemtype in ("3PL", "4PL")),
    )
    assert_passes(recipe.for_mirt(itemtype, True, "scalar" * (groups > 1)))


@pytest.mark.parametrize("itemtype", POLYTOMOUS)
def test_science(new_mirt, itemtype):
    assert_passes(MirtStudy("Science", r_bridge.dataset("mirt", "Science"), {"itemtype": itemtype}))


@pytest.mark.parametrize("itemtype", ["Rasch", "2PL", "3PL", "4PL"])
def test_sat12(new_mirt, itemtype):
    scored = pyirt.key2binary(
        r_bridge.dataset("mirt", "SAT12"), list(map(int, "14523121312421534414334135131545"))
    )
    priors = {"3PL": ["g, norm, -1.4, 0.5"], "4PL": ["g, norm, -1.4, 0.5", "u, norm, 2.5, 0.5"]}
    lines = [f"PRIOR = (1-32, {prior})" for prior in priors.get(itemtype, [])]
    lines += ["PRIOR = (1-32, a1, norm, 1.2, 1), (1-32, d, norm, 0, 3)"] * bool(lines)
    assert_passes(
        MirtStudy("SAT12", scored, {"itemtype": itemtype, "model": "\n".join(["F = 1-32", *lines])})
    )


@pytest.mark.parametrize("itemtype", POLYTOMOUS)
def test_nhanes(new_mirt, shared_file, itemtype):
    table = pd.read_csv(shared_file("nhanes_phq9.csv"))
    data = table.filter(like="DPQ0").replace([7, 9], np.nan)
    design = {"survey_weights": table.WTMEC2YR, "cluster": table.SDMVPSU, "strata": table.SDMVSTRA}
    assert_passes(MirtStudy("PHQ-9", data, {"itemtype": itemtype, **design}))


# Its items differ in their numbers of categories, which a rating scale does not allow.
@pytest.mark.parametrize("itemtype", [t for t in POLYTOMOUS if not ITEM_TYPES[t].is_rating_scale])
def test_timss(new_mirt, shared_file, itemtype):
    table = pd.read_csv(shared_file("timss2019_turkiye.csv"))
    options = {"itemtype": itemtype, "survey_weights": table.HOUWGT}
    assert_passes(MirtStudy("TIMSS", table.iloc[:, -5:], options))
