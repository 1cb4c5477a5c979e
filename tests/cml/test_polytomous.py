"""Partial credit and rating scale models, and what is read from any conditional fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import softmax

import pyirt

import plain
from support import responses

close = np.testing.assert_allclose
DATA = responses(120, 4, categories=3, missing="random")
WEIGHTS = 1 + np.arange(120) % 3
POINTS = np.arange(3)


def pcm_eta(x):
    return np.column_stack([np.zeros(4), np.append(0, x).reshape(4, 2)])


def rsm_eta(x):
    return np.outer(np.append(0, x[:3]), POINTS) + np.array([0, 0, x[3]])


MODELS = [(pyirt.pcmodel, pcm_eta), (pyirt.rsmodel, rsm_eta)]


@pytest.mark.parametrize(("model", "eta"), MODELS, ids=["pcm", "rsm"])
def test_the_optimum_scores_and_curvature_are_those_of_the_formula(model, eta):
    fit = model(DATA, WEIGHTS)
    x = fit.coef().to_numpy()

    def logliks(at):
        return WEIGHTS * plain.polytomous_conditional_logliks(DATA, eta(at))

    assert fit.loglik == pytest.approx(logliks(x).sum(), abs=1e-9)
    close(fit.estfun(), plain.jacobian(logliks, x).T, atol=1e-7)
    close(fit.estfun().sum(), 0, atol=1e-5)
    directions = np.random.default_rng(0).normal(size=(2, x.size))
    numeric = plain.hessian(lambda step: logliks(x + step @ directions).sum(), np.zeros(2))
    close(directions @ np.linalg.inv(fit.vcov) @ directions.T, -numeric, atol=1e-3)


@pytest.mark.parametrize(("model", "eta"), MODELS, ids=["pcm", "rsm"])
@pytest.mark.parametrize("ref", [None, "item 1", ["item 0", "item 3"]])
def test_difficulties_thresholds_and_abilities_share_the_chosen_origin(model, eta, ref):
    fit = model(DATA)
    chosen = DATA.columns.isin(np.ravel(ref)) | (ref is None)

    def thresholds(x):
        steps = np.diff(eta(x))
        return (steps - steps[chosen].mean()).ravel()

    x, found = fit.coef().to_numpy(), fit.threshpar(ref, se=True)
    steps, slopes = thresholds(x).reshape(4, 2), plain.jacobian(thresholds, x)
    close(found[["C1", "C2"]], steps, atol=1e-12)
    close(found[["SE_C1", "SE_C2"]].stack() ** 2, np.diag(slopes.T @ fit.vcov @ slopes), atol=1e-9)
    close(fit.itempar(ref), steps.mean(axis=1), atol=1e-12)

    def moments(theta, items):
        p = softmax(np.cumsum(np.column_stack([np.zeros(4), theta - steps]), axis=1), axis=1)[items]
        return (p @ POINTS).sum(), (p @ POINTS**2 - (p @ POINTS) ** 2).sum()

    for score, (theta, se) in fit.personpar(ref).iterrows():
        close(moments(theta, slice(None)), [score, se**-2], atol=1e-6)
    for (_, row), (theta, se) in zip(
        DATA.iterrows(), fit.personpar(ref, personwise=True).to_numpy(), strict=True
    ):
        if 0 < row.sum() < 2 * row.count():
            close(moments(theta, row.notna()), [row.sum(), se**-2], atol=1e-6)
        else:
            assert np.isnan(theta)


def test_a_null_category_keeps_its_points_or_is_closed():
    data = responses(400, 4, categories=3).replace({"item 1": {1: 0}})
    with pytest.warns(pyirt.DataWarning, match="probability 0: 'item 1'"):
        fit = pyirt.pcmodel(data)
    assert "item 1-C2" in fit.coef()

    def loglik(x):
        return plain.polytomous_conditional_logliks(data[:], pcm_eta(np.insert(x, 1, np.inf))).sum()

    assert fit.loglik == pytest.approx(loglik(fit.coef().to_numpy()))
    others = fit.itempar().iloc[[0, 2, 3]].mean()
    steps = np.append(0, fit.coef()).take([1, 4, 6]) / 2
    assert fit.itempar()["item 1"] - others == pytest.approx(
        fit.coef()["item 1-C2"] / 2 - steps.mean()
    )
    assert fit.threshpar().loc["item 1"].isna().all()
    assert fit.personpar().index.tolist() == list(range(1, 8))
    closed = pyirt.pcmodel(data.replace({"item 1": {2: 1}}))
    assert pyirt.pcmodel(data, nullcats="downcode").loglik == pytest.approx(closed.loglik)


def test_a_rating_scale_item_without_its_lowest_category_is_not_shifted():
    data = responses(400, 5, categories=3).replace({"item 1": {0: 1}})
    close(pyirt.rsmodel(data + 1).coef(), pyirt.rsmodel(data).coef())
    assert pyirt.rsmodel(data + 1).itempar().idxmin() == "item 1"


@pytest.mark.parametrize("model", [pyirt.pcmodel, pyirt.rsmodel])
def test_a_constant_item_and_an_empty_row_change_nothing_else(model):
    data = responses(300, 5, categories=3)
    awkward = pd.concat([data.assign(**{"item 1": 2}), pd.DataFrame(index=[300])])
    with pytest.warns(pyirt.DataWarning, match="'item 1'"):
        fit = model(awkward)
    pd.testing.assert_series_equal(fit.coef(), model(data.drop(columns="item 1")).coef())
    assert np.isnan(fit.itempar()["item 1"])


def test_binary_items_are_the_rasch_model_in_any_codes():
    data = responses(300, 3, missing="random")
    expected = pyirt.raschmodel(data.assign(**{"item 1": data["item 1"] + 1}))
    for model in (pyirt.pcmodel, pyirt.rsmodel):
        close(model(data).coef(), expected.coef(), atol=1e-7)
        close(model(data).vcov, expected.vcov, atol=1e-8)


def test_two_hundred_items_with_five_categories_are_at_their_optimum():
    steps = np.linspace(0, 4, 200)[:, None] + [0, 0.7, 1.4, 2.1]
    truth = pyirt.from_coef(pd.DataFrame(steps, columns=["b1", "b2", "b3", "b4"]), "Rasch")
    data = truth.simulate(theta=np.random.default_rng(0).normal(3, 1.5, 1500), seed=0)
    fit = pyirt.pcmodel(data)
    found = fit.threshpar(se=True).to_numpy()
    assert fit.converged
    assert ((found[:, :4] - steps + steps.mean()) / found[:, 4:]).std() == pytest.approx(
        1, abs=0.08
    )
    few = pyirt.pcmodel(data[:400].iloc[:, 60:140])
    eta = np.column_stack([np.zeros(80), np.append(0, few.coef()).reshape(80, 4)])
    expected = plain.polytomous_conditional_logliks(data[:400].iloc[:, 60:140], eta).sum()
    assert few.loglik == pytest.approx(expected, rel=1e-12)


def test_nearly_everyone_may_have_a_missing_pattern_of_their_own():
    data = responses(150, 24, categories=3).mask(np.random.default_rng(0).random((150, 24)) < 0.4)
    fit = pyirt.rsmodel(data)
    x = fit.coef().to_numpy()

    def loss(step):
        moved = x + step * np.cos(np.arange(x.size))
        eta = np.outer(np.append(0, moved[:-1]), POINTS) + np.array([0, 0, moved[-1]])
        return -plain.polytomous_conditional_logliks(data, eta).sum()

    assert len(data.isna().drop_duplicates()) == 150
    assert fit.loglik == pytest.approx(-loss(0))
    assert optimize.minimize_scalar(loss, (-0.01, 0.01), tol=1e-3).x == pytest.approx(0, abs=1e-4)


def only_perfect_persons_reach_the_top():
    data = responses(400, 4, categories=3, easiness=1.0)
    return data.assign(**{"item 1": data["item 1"].clip(upper=1) + (data.min(axis=1) == 2)})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (only_perfect_persons_reach_the_top(), "category 2 of item 'item 1' was chosen only by"),
        (DATA.assign(hard=2 * (DATA.fillna(2).min(axis=1) == 2)), "nobody scored on one of 'hard'"),
        (DATA.where((np.arange(120) % 2 == 0)[:, None] == (np.arange(4) < 2)), "Link the booklets"),
        (
            pd.DataFrame([[0, 1], [1, 0], [1, 1], [2, 1], [1, 2]] * 9),
            "No finite thresholds exist for",
        ),
    ],
)
def test_a_design_without_finite_estimates_is_named(data, message):
    with pytest.raises(pyirt.ModelError, match=message):
        pyirt.pcmodel(data)


def test_an_unknown_reference_is_refused():
    with pytest.raises(pyirt.ModelError, match="ref must name items"):
        pyirt.pcmodel(DATA).itempar(["item 9"])


@pytest.mark.parametrize("method", [pyirt.raschmodel, pyirt.pcmodel, pyirt.rsmodel])
def test_a_saved_conditional_fit_scores_on_its_own_scale(method, tmp_path):
    data = responses(600, 6, categories=2 if method is pyirt.raschmodel else 3, first_code=1)
    (fit := method(data)).save(tmp_path / "model.json")
    scores = pyirt.load(tmp_path / "model.json").fscores("ML", data)["F1"]
    expected = fit.personpar(personwise=True)["theta"]
    np.testing.assert_allclose(scores.mask(np.isinf(scores)), expected, atol=1e-7)
