import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_expit

import pyirt

RANDOM = np.random.default_rng(0)
THETA = RANDOM.normal(np.where(RANDOM.random(3000) < 0.3, -1.3, 0.56), 0.5)  # two humps, N(0, 1)
DATA = pyirt.simdata(1.8, np.linspace(-2.5, 2.5, 25), theta=THETA, seed=RANDOM)


@pytest.fixture(scope="module")
def fit():
    return pyirt.mirt(DATA, dentype="empiricalhist")


def joint(fit):
    slopes, intercepts = fit.coef().to_numpy().T[:2]
    logits = np.outer(slopes, fit.histogram.index) + intercepts[:, None]
    codes = DATA.to_numpy()
    return (
        np.exp(codes @ log_expit(logits) + (1 - codes) @ log_expit(-logits)) * fit.histogram.values
    )


def test_the_shape_is_recovered_and_counted(fit):
    normal = pyirt.mirt(DATA)
    assert fit.converged
    assert fit.npar == normal.npar + 120
    assert fit.loglik > normal.loglik + 50
    theta, weights = fit.histogram.index.to_numpy(), fit.histogram.to_numpy()
    mean, variance = fit.latent.means.item(), fit.latent.cov.iat[0, 0]
    assert (mean, variance) == pytest.approx((weights @ theta, weights @ (theta - mean) ** 2))
    assert weights @ (theta - mean) ** 3 / variance**1.5 == pytest.approx(
        stats.skew(THETA), abs=0.1
    )


def test_the_likelihood_and_scores_are_those_of_the_formula(fit):
    posterior = joint(fit) / joint(fit).sum(axis=1, keepdims=True)
    assert fit.loglik == pytest.approx(np.log(joint(fit).sum(axis=1)).sum(), abs=1e-7)
    np.testing.assert_allclose(posterior.mean(axis=0), fit.histogram, atol=5e-5)
    np.testing.assert_allclose(fit.fscores().F1, posterior @ fit.histogram.index, atol=1e-10)
    draws = fit.fscores(data=DATA[:1], plausible_draws=50_000, seed=0).to_numpy().ravel()
    counts = np.bincount(np.rint((draws + 6) * 10).astype(int), minlength=121)
    np.testing.assert_allclose(counts / draws.size, posterior[0], atol=0.007)


def test_a_given_histogram_is_kept(fit):
    again = pyirt.mirt(DATA, dentype=7 * fit.histogram)
    assert again.npar == 50
    np.testing.assert_allclose(again.coef(), fit.coef(), atol=1e-5)


def test_compat_scores_with_the_normal_prior_as_mirt_does(fit):
    as_mirt = pyirt.mirt(DATA, dentype=fit.histogram, compat=True)
    normal = pyirt.from_coef(as_mirt.coef(), "2PL", compat=True)
    np.testing.assert_allclose(as_mirt.fscores(), normal.fscores(data=DATA))
    assert "histogram" in fit.fscores().attrs["notes"][0]


def test_an_unfinished_histogram_warns():
    with pytest.warns(pyirt.ConvergenceWarning, match="the histogram"):
        assert not pyirt.mirt(DATA, dentype="EH", max_iter=30).converged


@pytest.mark.parametrize(
    ("dentype", "message"),
    [
        ("Davidian", "not known"),
        ([0.5, 0.5], "a Series of weights"),
        (pd.Series(1.0, [0, 1, 3]), "equally spaced"),
        (pd.Series([1, -1, 1.0]), "none negative"),
    ],
)
def test_a_bad_distribution_is_refused(dentype, message):
    with pytest.raises(pyirt.ModelError, match=message):
        pyirt.mirt(DATA, dentype=dentype)


def test_a_short_test_cannot_determine_a_histogram():
    with pytest.raises(pyirt.ModelError, match="not identified"):
        pyirt.mirt(pyirt.example_data("LSAT7"), dentype="empiricalhist")


def test_the_nodes_follow_a_distant_population():
    old = pyirt.from_coef({"a": 1.5, "b": np.linspace(3, 7, 20)}, "2PL")
    fit = pyirt.fixed_calib(old.simulate(theta=THETA + 5, seed=0), old, dentype="EH")
    assert fit.latent.cov.iat[0, 0] == pytest.approx(THETA.var(), abs=0.06)
