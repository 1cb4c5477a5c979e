"""Models from given parameters: `from_coef`, `simdata` and `fixed_calib`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import pyirt
from pyirt.items import ITEM_TYPES
from validation.recipes import ItemRecipe

import plain


def fitted(itemtype, **recipe):
    categories = 2 if itemtype.endswith("PL") else 4
    study = ItemRecipe(600, 6, categories=categories, **recipe).for_mirt(itemtype)
    return study.data, pyirt.mirt(study.data, **study.options)


@pytest.mark.parametrize("irt_pars", [False, True])
@pytest.mark.parametrize("itemtype", [*ITEM_TYPES, "mixed"])
def test_a_fits_own_coefficients_give_its_scores(itemtype, irt_pars):
    data, fit = fitted(itemtype, first_code=1, missing="random")
    model = pyirt.from_coef(
        fit.coef(irt_pars), fit.itemtypes, variance=fit.latent.cov, first_code=1
    )
    np.testing.assert_allclose(model.coef(), fit.coef(), atol=1e-12)
    np.testing.assert_allclose(model.fscores(data=data), fit.fscores(), atol=1e-10)


@pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
def test_an_item_without_values_keeps_its_place():
    data, fit = fitted("2PL", missing="empty")
    model = pyirt.from_coef(fit.coef(), "2PL")
    pd.testing.assert_frame_equal(model.coef(), fit.coef())
    pd.testing.assert_frame_equal(model.fscores(data=data), fit.fscores())


def test_one_candidate_is_scored_from_three_published_difficulties():
    model = pyirt.from_coef({"b": [-1.0, 0.0, 1.5]}, "Rasch")
    table = np.array([[1, 1, 0], [0, 1, 0], [1, 1, 1]])
    np.testing.assert_allclose(model.fscores(data=table), plain.eap(table, [1] * 3, [1, 0, -1.5]))
    for method in ("EAP", "MAP", "ML", "WLE", "EAPsum"):
        whole = model.fscores(method, table)
        np.testing.assert_allclose(model.fscores(method, [[1, 1, 0]]), whole[:1])
        np.testing.assert_allclose(model.fscores(method, table[2:]), whole[2:])


def test_other_programs_names_and_constant_are_understood():
    table = pd.DataFrame({"Item": ["x", "y"], "A": [1.0, 0.5], "B": [0.5, -1], "C": [0.2, 0.1]})
    expected = [[1.7, -0.85, 0.2, 1], [0.85, 0.85, 0.1, 1]]
    coef = pyirt.from_coef(table, "3PL", scaling=1.7).coef()
    np.testing.assert_allclose(coef.loc[["x", "y"]], expected)


@pytest.mark.parametrize(
    ("table", "itemtype", "message"),
    [
        ({"a": [1], "b": [0], "g": [0.2]}, "2PL", "g = 0.2 does not belong to the 2PL"),
        ({"a": [1], "b": [0], "c": [0.2]}, "2PL", "c = 0.2 does not belong"),
        ({"a": [1.3], "b": [0]}, "Rasch", "a = 1.3 does not belong"),
        ({"a1": [1], "d": [1], "b": [1]}, "2PL", "b = 1 does not belong"),
        ({"a": [1], "b": [0]}, "3PL", "no value for 'g'"),
        ({"a": [1, np.nan], "b": [0, 1]}, "2PL", "'Item_2' has no value for 'a'"),
        ({"a": [1], "b1": [1], "b2": [0]}, "graded", "impossible at"),
        ({"a": [1], "b1": [0], "b2": [1]}, "2PL", "3 categories"),
        ({"a": [1], "b": [0], "g": [20]}, "3PL", "impossible at 'g of"),
        ({"b1": [0, 0.5], "b2": [1, 1], "c": [0, 1]}, "rsm", "share their thresholds"),
        ({"a": ["1,2"], "b": [0]}, "2PL", "has the text"),
        ({"a": [1], "b": [0]}, "2pl", "not known"),
        ({}, "2PL", "one row for each item"),
    ],
)
def test_parameters_that_do_not_fit_the_type_are_refused(table, itemtype, message):
    with pytest.raises(pyirt.PyirtError, match=message):
        pyirt.from_coef(table, itemtype)


def test_simulated_shares_are_those_of_the_formulas():
    d = [[0.3, np.nan, np.nan], [1.0, -0.5, np.nan], [0, 0.5, -1], [0, 0.5, -1]]
    data = pyirt.simdata(
        1.5,
        d,
        itemtype=["dich", "graded", "gpcm", "nominal"],
        guess=0.2,
        upper=0.9,
        nominal=[[], [], [], [0, -1, 2]],
        theta=np.full(100_000, 0.4),
        seed=0,
    )
    right = 0.2 + 0.7 * expit(0.9)
    expected = [
        [1 - right, right, 0],
        -np.diff([1, expit(1.6), expit(0.1), 0]),
        softmax([0, 1.1, 0.2]),
        softmax([0, -0.1, 0.2]),
    ]
    shares = [np.bincount(data[item], minlength=3) / len(data) for item in data]
    np.testing.assert_allclose(shares, expected, atol=0.005)


def test_a_fit_simulates_its_own_groups_in_the_users_codes():
    options = {"itemtype": "gpcm", "invariance": ["slopes", "intercepts", "free_means", "free_var"]}
    data = ItemRecipe(1000, 8, categories=3, groups=2, first_code=1).for_mirt("gpcm").data
    fit, group = pyirt.multiple_group(data, group=[0, 1] * 500, **options), [0, 1] * 30_000
    simulated = fit.simulate(60_000, group=group, seed=0)
    assert set(simulated.to_numpy().ravel()) == {1, 2, 3}
    again = pyirt.multiple_group(simulated, group=group, **options)
    np.testing.assert_allclose(again.table.value, fit.table.value, atol=0.12)


@pytest.mark.parametrize("itemtype", ["2PL", "Rasch", "graded", "rsm", "grsm"])
def test_fixed_items_carry_their_scale_to_new_items_and_persons(itemtype):
    _, truth = fitted(itemtype, first_code=1)
    old = pyirt.from_coef(truth.coef()[2:], itemtype, first_code=1)
    data = truth.simulate(theta=np.random.default_rng(0).normal(0.7, 1.3, 40_000), seed=1)
    fit = pyirt.fixed_calib(data, old)
    pd.testing.assert_frame_equal(fit.coef()[2:], old.coef())
    np.testing.assert_allclose(fit.coef(), truth.coef(), atol=0.08)
    assert (fit.latent.means.item(), fit.latent.cov.iat[0, 0]) == pytest.approx(
        (0.7, 1.69), abs=0.07
    )


def test_a_fixed_item_keeps_the_categories_that_the_new_data_lack():
    data, old = fitted("graded")
    able = data[data["item 0"] > 0]
    fit = pyirt.fixed_calib(able, old)
    pd.testing.assert_frame_equal(fit.coef(), old.coef())
    assert fit.npar == 2
    assert fit.latent.means.item() > 0.1
    with pytest.raises(pyirt.DataError, match="'item 0' has the code 4"):
        pyirt.fixed_calib(data + 1, old)
    with pytest.raises(pyirt.ModelError, match="No column of the data"):
        pyirt.fixed_calib(data.add_prefix("new "), old)


def test_five_groups_in_a_chain_recover_their_means():
    random, sizes, means = (
        np.random.default_rng(0),
        [300, 20_000, 1000, 5000, 700],
        [0.3, 0, -0.6, 0.8, 1.4],
    )
    items = pd.DataFrame({"a": random.lognormal(0.1, 0.25, 100), "b": random.normal(0.4, 1, 100)})
    truth, group = pyirt.from_coef(items, "2PL"), np.repeat(range(5), sizes)
    data = truth.simulate(theta=random.normal(np.take(means, group)), seed=random)
    first = 18 * group[:, None]  # 28 items each, of which neighbours share 10
    data = data.where((first <= np.arange(100)) & (np.arange(100) < first + 28))
    fit = pyirt.fixed_calib(data, pyirt.from_coef(truth.coef()[:20], "2PL"), group=group, se=True)
    found = fit.parameters.query("name == 'MEAN_1'")
    assert fit.npar == 170
    assert (np.abs(found.value - means) < 2.6 * found.se).all()
    assert found.se.max() < 0.15


def test_new_rasch_items_share_the_old_ones_slope():
    truth = pyirt.from_coef({"b": [-1, -0.5, 0, 0.5, 1.5]}, "Rasch", scaling=1.7)
    old = pyirt.from_coef(truth.coef(irt_pars=True)[["b"]][:3], "Rasch", scaling=1.7)
    fit = pyirt.fixed_calib(truth.simulate(20_000, seed=0), old)
    np.testing.assert_allclose(fit.coef(irt_pars=True), truth.coef(irt_pars=True), atol=0.06)
    assert "Linked by 3 of the old model's 3 items" in fit.notes[0]


def test_syntax_refines_a_fixed_calibration():
    data, old = fitted("2PL")
    syntax = "F = 1-6\nFIXED = (GROUP, COV_11)\nSTART = (GROUP, COV_11, 2)"
    assert pyirt.fixed_calib(data, old, syntax).latent.cov.iat[0, 0] == 2


def test_a_bank_on_a_reporting_scale_keeps_it():
    items = {"a": [0.012] * 6, "b": np.linspace(400, 600, 6)}
    old = pyirt.from_coef(items, "2PL", mean=500, variance=100**2)
    fit = pyirt.fixed_calib(old.simulate(5000, seed=0), old)
    assert fit.latent.cov.iat[0, 0] ** 0.5 == pytest.approx(100, abs=6)


def test_simulated_persons_keep_their_labels():
    _, fit = fitted("2PL")
    scores = fit.fscores().sort_values("F1")
    assert fit.simulate(theta=scores, seed=0).index.equals(scores.index)
    with pytest.raises(pyirt.DataError, match="one number for each person"):
        fit.simulate(theta=scores.to_numpy())
    for arguments in ([[[[1, 1]]] * 2, 0, 3], [1, [1, 0], 3, "graded"], [1, [[1, -1], [0]], 3]):
        with pytest.raises(pyirt.ModelError):
            pyirt.simdata(*arguments)
