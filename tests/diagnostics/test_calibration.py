"""Under the true model, tests reject at their level and standardised statistics are standard."""

import numpy as np
import pytest

import pyirt
from validation.recipes import ItemRecipe

from support import responses

DESIGNS = {
    "complete": ("2PL", {"slope_spread": 0.3}),
    "15% missing": ("2PL", {"slope_spread": 0.3, "missing": "random"}),
    "booklets": ("2PL", {"slope_spread": 0.3, "missing": "booklets"}),
    "Rasch": ("Rasch", {}),
    "graded, 15% missing": ("graded", {"categories": 3, "missing": "random"}),
    "two groups, equal items": ("2PL", {"groups": 2}),
}


def rejection_rates(design, replications, compat=False):
    """Of S_X2, C2, infit and outfit at the 5% level, on 1,000 persons and 12 items."""
    itemtype, recipe = DESIGNS[design]
    call, rejected = pyirt.multiple_group if "groups" in recipe else pyirt.mirt, []
    for seed in range(replications):
        study = ItemRecipe(1000, 12, seed=seed, **recipe).for_mirt(itemtype, True, "scalar")
        fit = call(study.data, compat=compat, **study.options)
        items = fit.itemfit(["S_X2", "infit"])
        tests = items["p.S_X2"] < 0.05, fit.m2("C2").p < 0.05
        sizes = (items[name].abs() > 1.96 for name in ("z.infit", "z.outfit"))
        rejected.append([flags.mean() for flags in (*tests, *sizes)])
    return np.mean(rejected, axis=0)


@pytest.mark.parametrize("design", DESIGNS)
def test_rejection_rates(design):
    s_x2, m2, infit, outfit = rejection_rates(design, 100)
    assert 0.025 < s_x2 < 0.08
    assert 0 < m2 < 0.13
    assert max(infit, outfit) < 0.06


def test_mirts_conventions_reject_true_models():
    s_x2, _, infit, _ = rejection_rates("two groups, equal items", 30, compat=True)
    assert s_x2 > 0.1
    assert infit > 0.2


def test_eight_items_have_no_overfit():
    data = responses(5000, 8, slope=1.5, slope_spread=0.3)
    fit, mirts = pyirt.mirt(data), pyirt.mirt(data, compat=True)
    np.testing.assert_allclose(fit.itemfit("infit").infit, 1, atol=0.02)
    assert mirts.itemfit("infit").infit.max() < 0.95
    persons = fit.personfit()
    assert (persons.Zh.mean(), persons.Zh.std()) == pytest.approx((0, 1), abs=0.1)
    assert (persons.infit.mean(), persons.outfit.mean()) == pytest.approx((1, 1), abs=0.08)
    assert (persons.Zh < -1.645).mean() == pytest.approx(0.05, abs=0.02)
    assert mirts.personfit().Zh.mean() > 0.25
    assert "too good" in mirts.personfit().attrs["notes"][0]


@pytest.mark.parametrize("missing", [None, "random", "booklets"])
def test_an_item_of_pure_noise_is_found(missing):
    data = responses(1500, 12, missing=missing)
    data["item 3"] = 0 * data["item 3"] + np.random.default_rng(0).integers(0, 2, 1500)
    items = pyirt.mirt(data, itemtype="Rasch").itemfit(["S_X2", "infit"])
    assert items["p.S_X2"].idxmin() == items["z.infit"].idxmax() == "item 3"
    assert items.loc["item 3", "p.S_X2"] < 1e-10
    assert items.N.tolist() == data.count().tolist()
