import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import special

import pyirt
from pyirt import DataError, DataWarning

import plain
from support import pars, responses

DATA = responses(missing="random", first_code=1)


@pytest.fixture(scope="module")
def fit():
    return pyirt.mirt(pyirt.Responses(DATA, missing=9))


def test_one_row_a_slice_and_the_whole_table_score_alike(fit):
    for rows in ([7], slice(20, 23), slice(None)):
        assert_frame_equal(fit.fscores(data=DATA.iloc[rows]), fit.fscores().iloc[rows], atol=1e-12)


def test_columns_are_matched_by_name_and_arrays_by_position(fit):
    assert_frame_equal(fit.fscores(data=DATA.iloc[:, ::-1]), fit.fscores(), atol=1e-12)
    assert_frame_equal(fit.fscores(data=DATA.to_numpy()), fit.fscores())


def test_a_code_declared_missing_stays_missing(fit):
    assert_frame_equal(fit.fscores(data=DATA.fillna(9)), fit.fscores())


def test_an_absent_item_counts_as_not_given(fit):
    with pytest.warns(DataWarning, match="not given.*'item 2'"):
        scores = fit.fscores(data=DATA.drop(columns="item 2"))
    assert_frame_equal(scores, fit.fscores(data=DATA.assign(**{"item 2": np.nan})))
    assert "'item 2'" in scores.attrs["notes"][0]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA - 1, "'item 0' has the code 0, but was calibrated with 1, 2"),
        (DATA.assign(other=1), "no item 'other'"),
        (DATA.to_numpy()[:, 1:], "7 columns and the model 8 items"),
    ],
)
def test_data_that_do_not_match_are_refused(fit, data, message):
    with pytest.raises(DataError, match=message):
        fit.fscores(data=data)


def test_posteriors_far_out_or_very_sharp_are_scored_accurately():
    data = responses(12, 3000, slope=0.3)
    data = data.loc[:, data.nunique() > 1]
    fit = pyirt.mirt(data, max_iter=0)
    sharp = fit.parameters
    sharp.loc[sharp.name == "a1", "value"] = np.where(np.arange(data.shape[1]) % 2, 3.0, 0.02)
    fit = pyirt.mirt(data, pars=sharp, max_iter=0)
    new = data.iloc[:3].copy()
    new.iloc[0], new.iloc[0, 1::2] = 1, np.nan  # only weak items, all solved
    expected = plain.eap(new, *plain.model_of(fit.table.value), n_nodes=8001, reach=24)
    assert expected[0, 0] > 10
    assert expected[1, 1] < 0.03
    np.testing.assert_allclose(fit.fscores(data=new), expected, atol=1e-7)


def test_a_nearly_vertical_item_is_scored_accurately():
    data = responses(items=5)
    fit = pyirt.mirt(data, pars=pars(("item 0", "a1", 24.0), ("item 0", "d", 40.0)), max_iter=0)
    expected = plain.eap(data, *plain.model_of(fit.table.value), n_nodes=4001)
    np.testing.assert_allclose(fit.fscores(), expected, atol=1e-8)


def test_a_wide_ability_distribution_keeps_its_tails():
    data = responses(200, 15, slope=3.0)
    fit = pyirt.mirt(data, itemtype="Rasch")
    expected = plain.eap(data, *plain.model_of(fit.table.value))
    for row in range(0, 200, 5):
        np.testing.assert_allclose(fit.fscores(data=data.iloc[[row]]), expected[[row]], atol=1e-8)


def direct_equation(method, fit, answers):
    """The estimating function of one person under the 4PL, from its formula."""
    a, d, g, u = fit.coef().to_numpy()[~np.isnan(answers)].T
    x = answers[~np.isnan(answers)]

    def equation(theta):
        knows = special.expit(a * theta + d)
        p = g + (u - g) * knows
        first = (u - g) * a * knows * (1 - knows)
        weights = first / (p * (1 - p))
        warm = (weights @ (first * a * (1 - 2 * knows))) / (2 * weights @ first)
        return weights @ (x - p) + {"ML": 0, "MAP": -theta, "WLE": warm}[method]

    return equation


@pytest.mark.parametrize("itemtype", ["2PL", "3PL"])
@pytest.mark.parametrize("method", ["MAP", "ML", "WLE"])
def test_modal_scores_solve_their_equations(method, itemtype):
    data = responses(2000, 12, slope=1.8, slope_spread=0.5, guessing=0.2, missing="random")
    fit = pyirt.mirt(data, itemtype=itemtype)
    scores = fit.fscores(method).head(60)
    for answers, (score, error) in zip(data.to_numpy(), scores.to_numpy(), strict=False):
        equation = direct_equation(method, fit, answers)
        if np.isinf(score):
            assert method == "ML"
            assert equation(np.clip(score, -6, 6)) * score > 0
        else:
            slope = (equation(score + 1e-5) - equation(score - 1e-5)) / 2e-5
            assert abs(equation(score) / slope) < 1e-7
            assert error == pytest.approx((-slope) ** -0.5, rel=1e-5)
    assert bool(scores.attrs["notes"]) == (method == "WLE" and itemtype == "3PL")


def test_an_ml_score_is_infinite_exactly_when_the_likelihood_has_no_peak():
    fit = pyirt.mirt(responses(2000, 5, reversed_items=1))
    patterns = [[0, 1, 1, 1, np.nan], [1, 0, 0, 0, 0], [1, 1, 1, 1, 1]]
    scores = fit.fscores("ML", np.array(patterns))
    assert scores.F1.tolist()[:2] == [np.inf, -np.inf]
    assert scores.SE_F1.isna().tolist() == [True, True, False]


def test_the_higher_of_two_peaks_is_found():
    rows = [
        (f"item {n}", name, value) for n in range(8) for name, value in (("a1", 3.0), ("g", 0.2))
    ]
    rows += [(f"item {n}", "d", 3.0 if n < 2 else -4.5) for n in range(8)]
    fit = pyirt.mirt(responses(), itemtype="3PL", pars=pars(*rows), max_iter=0)
    answers, theta = np.array([0, 1, 1, 1, 1, 1, 1, 1.0]), np.linspace(-4, 4, 801)
    values = np.array([direct_equation("MAP", fit, answers)(t) for t in theta])
    assert np.count_nonzero(np.diff(np.sign(values)) < 0) == 2
    found = fit.fscores("MAP", answers[None]).F1.item()
    assert found == pytest.approx(theta[np.cumsum(values).argmax()], abs=0.02)
