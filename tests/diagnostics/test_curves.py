"""Curves and reliability, against formulas written out here."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import pyirt
from validation.recipes import ItemRecipe
from validation.strategies import ITEMTYPES

from support import responses

THETA = np.array([-2.0, 0.3, 1.5])


@pytest.mark.parametrize("itemtype", ITEMTYPES)
def test_information_and_expected_scores_follow_from_the_probabilities(itemtype):
    categories = 2 if itemtype.endswith("PL") else 4
    study = ItemRecipe(100, 5, categories=categories, first_code=1).for_mirt(itemtype, False)
    fit = pyirt.mirt(study.data, **study.options)
    low, middle, high = (fit.probtrace(THETA + step) for step in (-1e-5, 0, 1e-5))
    slopes = (high.to_numpy() - low.to_numpy()) / 2e-5
    information = (slopes**2 / middle).T.groupby("item").sum().T
    points = middle.T.groupby("item").cumcount()
    scores = (middle * points).T.groupby("item").sum().T
    np.testing.assert_allclose(fit.iteminfo(THETA), information, rtol=1e-6)
    np.testing.assert_allclose(fit.testinfo(THETA), information.sum(axis=1), rtol=1e-6)
    np.testing.assert_allclose(fit.expected_item(THETA), scores)
    np.testing.assert_allclose(fit.expected_test(THETA), scores.sum(axis=1) + 5)
    np.testing.assert_allclose(fit.expected_test(THETA, "item 2", mins=False), scores["item 2"])


def test_each_group_has_its_own_curves_and_loadings():
    study = ItemRecipe(400, 5, groups=2).for_mirt("2PL", False, "anchors")
    fit = pyirt.multiple_group(study.data, **study.options)
    a, d = fit.coef().loc[1, ["a1", "d"]].to_numpy().T
    right = fit.probtrace(THETA, group=1).xs("P.1", axis=1, level="category")
    np.testing.assert_allclose(right, expit(np.outer(THETA, a) + d))
    pd.testing.assert_frame_equal(fit.iteminfo(THETA).loc[1], fit.iteminfo(THETA, group=1))
    explained = a**2 * fit.latent.cov.iloc[1, 0]
    np.testing.assert_allclose(fit.summary().loc[1].h2, explained / (explained + 1.702**2))


@pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
def test_items_without_estimates_keep_their_places_and_add_nothing():
    data, group = responses(400, 6), np.arange(400) % 2
    data["item 1"] = 1
    data.loc[group == 1, "item 4"] = np.nan
    fit = pyirt.multiple_group(data, group=group)
    information, total = fit.iteminfo(0), fit.testinfo(0)
    assert information.isna().to_numpy().nonzero()[1].tolist() == [1, 1, 4]
    np.testing.assert_allclose(total, information.sum(axis=1))
    assert "'item 4'" in total.attrs["notes"][1]
    table = fit.itemfit(["S_X2", "infit"])
    assert table.S_X2.isna().equals(fit.coef().a1.isna())
    assert table.loc[(1, "item 4"), "N"] == 0
    assert fit.m2().df.item() == (15 - 10) + (10 - 8)


def test_marginal_reliability_is_over_the_estimated_distribution():
    data = responses(1000, 15, slope=2.0)
    fit = pyirt.mirt(data, itemtype="Rasch")
    d, v = fit.coef().d.to_numpy(), fit.latent.cov.iloc[0, 0]

    def mean(precision, sd):
        def share(theta):
            information = (expit(theta + d) * expit(-theta - d)).sum()
            return information / (information + precision) * stats.norm.pdf(theta, 0, sd)

        return integrate.quad(share, -30, 30, epsabs=1e-12, points=[0])[0]

    mirts = pyirt.mirt(
        data, 1, "Rasch", pars=fit.parameters, max_iter=0, compat=True
    ).marginal_rxx()
    assert fit.marginal_rxx().item() == pytest.approx(mean(1 / v, v**0.5), abs=1e-8)
    assert mirts.item() == pytest.approx(mean(v, 1), abs=1e-8)
    assert fit.marginal_rxx().item() == pytest.approx(fit.empirical_rxx().item(), abs=0.02)
    assert mirts.item() < 0.5
    assert "compat=True" in fit.marginal_rxx().attrs["notes"][0]
    assert not pyirt.mirt(data).marginal_rxx().attrs["notes"]


def test_the_most_informative_of_many_items():
    random = np.random.default_rng(0)
    a, d = random.lognormal(0, 0.3, 40_000), random.normal(size=40_000)
    data = pd.DataFrame(np.arange(12)[:, None] % 2 + np.zeros(a.size))
    values = {"item": np.tile(data.columns, 2), "name": np.repeat(["a1", "d"], a.size)}
    fit = pyirt.mirt(
        data, pars=pd.DataFrame(values | {"value": [*a, *d]}), max_iter=0, compat=True, quadpts=11
    )
    expected = np.argsort(-(a**2) * expit(d) * expit(-d))[:100]
    assert fit.iteminfo(0).iloc[0].nlargest(100).index.tolist() == expected.tolist()
    for call in (fit.m2, fit.itemfit, fit.residuals):
        with pytest.raises(pyirt.ModelError, match=r"[Ff]it (a subset|fewer)"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.iteminfo([0, np.inf]), "inf at position 1"),
        (lambda fit: fit.iteminfo(fit.fscores()), "one column"),
        (lambda fit: fit.testinfo(0, ["item 9"]), "no item 'item 9'"),
        (lambda fit: fit.probtrace(0, group="b"), "group='b' is not known"),
        (lambda fit: fit.itemfit("X2"), "'S_X2', 'infit'"),
        (lambda fit: fit.residuals("q3"), "'LD', 'Q3'"),
        (lambda fit: fit.m2(ci=90), "such as 0.9"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(pyirt.ModelError, match=message):
        call(pyirt.mirt(responses()))
