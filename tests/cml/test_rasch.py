import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import pyirt
from pyirt import DataWarning, ModelError
from validation.strategies import rasch_studies

import plain
from support import responses

close = np.testing.assert_allclose
quiet = pytest.mark.filterwarnings("ignore::pyirt.DataWarning")


@quiet
@given(rasch_studies(("Rasch",)))
def test_the_optimum_and_its_curvature_are_those_of_the_formula(study):
    fit = pyirt.raschmodel(study.data, study.weights)
    data = (study.data - study.data.min())[fit.itempar().dropna().index]

    def loglik(contrasts):
        return plain.conditional_loglik(data, np.append(0, contrasts), study.weights)

    x = fit.coef().to_numpy()
    assert fit.loglik == pytest.approx(loglik(x), abs=1e-9)
    assert fit.itempar().sum() == pytest.approx(0, abs=1e-12)
    close(plain.jacobian(loglik, x), 0, atol=1e-5)
    directions = np.random.default_rng(0).normal(size=(2, x.size))
    numeric = plain.hessian(lambda step: loglik(x + step @ directions), np.zeros(2))
    close(directions @ np.linalg.inv(fit.vcov) @ directions.T, -numeric, atol=1e-3)


@quiet
@given(rasch_studies(("Rasch",)), st.randoms(use_true_random=True))
def test_order_is_irrelevant_and_reversed_coding_negates(study, random):
    rows, columns = (random.sample(range(n), n) for n in study.data.shape)
    expected = pyirt.raschmodel(study.data).itempar()
    shuffled = pyirt.raschmodel(study.data.iloc[rows, columns]).itempar()
    close(shuffled[expected.index], expected, atol=1e-7)
    close(pyirt.raschmodel(3 - study.data).itempar(), -expected, atol=1e-7)


def test_weights_are_repeated_rows():
    data, counts = responses(missing="random"), np.arange(300) % 4
    repeated = data.loc[data.index.repeat(counts)]
    first, second = pyirt.raschmodel(data, counts), pyirt.raschmodel(repeated)
    close([first.bic, *first.itempar()], [second.bic, *second.itempar()], atol=1e-7)
    close(first.vcov, second.vcov, atol=1e-8)
    for split in ("median", "mean"):
        weighted, expanded = (
            pyirt.andersen_test(data, split, counts),
            pyirt.andersen_test(repeated, split),
        )
        assert weighted.statistic == pytest.approx(expanded.statistic)


def test_a_test_too_long_for_plain_symmetric_functions():
    theta = np.random.default_rng(0).normal(0, 2.5, 400)
    data = pyirt.simdata(1.0, np.linspace(-3, 3, 1500), theta=theta, seed=1)
    fit = pyirt.raschmodel(data)
    x = fit.itempar().to_numpy()
    assert plain.log_gammas(x).max() > np.log(np.finfo(float).max)
    assert fit.loglik == pytest.approx(plain.conditional_loglik(data, x), rel=1e-12)
    directions = np.eye(1500)[::300]
    slopes = plain.jacobian(
        lambda s: plain.conditional_loglik(data, x + s @ directions), np.zeros(5), 1e-3
    )
    close(slopes, 0, atol=1e-4)


def test_a_constant_item_does_not_overwrite_the_next():
    data = responses(items=5).assign(**{"item 1": 0})
    with pytest.warns(DataWarning, match="'item 1'"):
        difficulties = pyirt.raschmodel(data).itempar()
    assert np.isnan(difficulties["item 1"])
    close(difficulties.dropna(), pyirt.raschmodel(data.drop(columns="item 1")).itempar())


@pytest.mark.parametrize("position", [0, 5])
def test_an_item_that_only_perfect_persons_solve_is_named(position):
    data = responses(items=5)
    data.insert(position, "hard", data.min(axis=1))
    with pytest.raises(ModelError, match="nobody solved one of 'hard' while failing"):
        pyirt.raschmodel(data)


def test_andersen_gives_the_lessons_statistic(lesson):
    test = pyirt.andersen_test(lesson.iloc[:, :20])
    assert (round(test.statistic, 4), test.df) == (196.2971, 19)


def test_andersen_sends_ties_down_and_adds_up_the_groups():
    data = responses(500, 7, slope_spread=0.5)
    high = data.sum(axis=1) > data.sum(axis=1).median()
    parts = sum(pyirt.raschmodel(data[rows]).loglik for rows in (high, ~high))
    for split in ("median", high, high.map({True: "b", False: "a"}).to_numpy()):
        test = pyirt.andersen_test(data, split)
        assert test.statistic == pytest.approx(2 * (parts - pyirt.raschmodel(data).loglik))
        assert test.df == 6


def test_an_item_constant_in_one_group_costs_a_degree_of_freedom():
    data, group = responses(items=6), np.arange(300) % 2
    data.loc[group == 1, "item 3"] = 1
    test = pyirt.andersen_test(data, group)
    assert test.df == 4
    assert np.isnan(test.itempar().loc["item 3", 1])
    assert "group 1 only" in test.notes[0]
    assert "LR = " in repr(test)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("middle", "Use one of 'median', 'mean'"),
        (responses()["item 1"], "split decides the answers to 'item 1'"),
        ([1] * 300, "one value only"),
        ([1] * 299 + [2], r"Group 2 \(1 persons\) cannot be fitted"),
        ([1, 2] * 149 + [1, None], "missing in rows 299"),
    ],
)
def test_a_useless_split_is_refused(split, message):
    with pytest.raises(pyirt.PyirtError, match=message):
        pyirt.andersen_test(responses(), split)


def test_as_a_model_it_has_the_likeliest_normal_ability():
    data = pyirt.simdata(1, np.linspace(-1.5, 1.5, 8), 500, mu=1.2, sigma=2.2, seed=3)
    weights = 1 + data.sum(axis=1).to_numpy() % 3
    fit = pyirt.raschmodel(data, weights)
    items = np.ones(8), -fit.itempar().to_numpy()
    best = minimize(
        lambda x: -weights @ plain.person_logliks(data, *items, *x, n_nodes=201) / 500,
        [1, 2],
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-13},
    )
    scores = fit.as_model().fscores(data=data)
    np.testing.assert_allclose(scores, plain.eap(data, *items, *best.x), atol=1e-5)
