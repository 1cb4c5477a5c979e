"""Ranks, groups, raking and the other methods, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import pyirt
from pyirt import ConvergenceWarning, DataError, ModelError
from pyirt.norming.parametric.families import _log_rising
from validation.recipes import NormRecipe
from validation.strategies import raking_studies

close = np.testing.assert_allclose
STUDY = NormRecipe(5, 120, 30, exact_ages=True, weights="survey").study()
RAW, GROUP, AGE, WEIGHTS = STUDY.raw, STUDY.group, STUDY.options["age"], STUDY.options["weights"]


@given(st.floats(0.4, 6), st.booleans())
def test_window_ranks_are_those_among_the_neighbours(width, descend):
    merit, expected = -RAW if descend else RAW, []
    for score, age in zip(merit, AGE, strict=True):
        start = max(min(age - width / 2, AGE.max() - width), AGE.min())
        near = (start - 1e-12 <= AGE) & (start + width + 1e-12 >= AGE)
        below = np.average((np.sign(score - merit[near]) + 1) / 2, weights=WEIGHTS[near])
        expected.append(stats.norm.ppf(below))
    options = {"weights": WEIGHTS, "descend": descend, "scale": "z", "terms": 2, "compat": True}
    close(pyirt.cnorm(RAW, age=AGE, width=width, **options).sample_norms, expected, atol=1e-9)


def test_automatic_groups_have_equal_sizes_or_widths():
    assert pyirt.get_groups([*range(1, 11), None], 3)[:-1].tolist() == [2] * 3 + [5] * 3 + [8.5] * 4
    assert pyirt.get_groups([*range(10), 30], 3, equidistant=True).tolist() == [4.5] * 10 + [30]
    assert np.unique(pyirt.get_groups(AGE)).size == 6


def test_the_papers_selection_takes_four_terms_if_they_are_monotone():
    norms = pyirt.cnorm(RAW, GROUP, AGE, selection="paper")
    assert norms.degrees == (4, 4)
    assert (
        norms.terms
        == pyirt.cnorm(RAW, GROUP, AGE, k=4, terms=4, extensive=False, compat=True).terms
    )


def test_r2_gives_the_fewest_terms_that_pass_it():
    norms = pyirt.cnorm(RAW, GROUP, r2=0.985, extensive=False, compat=True)
    fewer = pyirt.cnorm(RAW, GROUP, terms=len(norms.terms) - 1, extensive=False, compat=True)
    assert fewer.adjusted_r2 < 0.985 < norms.adjusted_r2
    unexplained = norms.rmse**2 / RAW.var() * 599 / (599 - len(norms.terms))
    close(norms.adjusted_r2, 1 - unexplained)


def test_the_consistency_check_finds_where_a_model_falls():
    floored = (RAW - 14).clip(0) ** 2
    norms = pyirt.cnorm(floored, GROUP, predictors=["L1", "L2", "A1"])
    for age, low, high, fall in norms.check_consistency().to_numpy():
        close(np.subtract(*norms.predict_raw([low, high], age).clip(0)), fall)
    assert len(norms.check_consistency()) > 0
    assert pyirt.cnorm(RAW, GROUP).check_consistency().empty


def test_cross_validation_shows_underfit_and_overfit():
    table = pyirt.cnorm_cv(RAW, GROUP, max=6, repetitions=3, extensive=False, compat=True)
    assert table["RMSE.raw.train"].is_monotonic_decreasing
    assert (table["RMSE.raw.test"] > table["RMSE.raw.train"])[2:].all()
    assert table["RMSE.norm.test"][1] > 1.3 * table["RMSE.norm.test"][4]
    assert table["fitted"].tolist() == [3] * 6


def z_of(age):
    return (age - AGE.mean()) / AGE.std(ddof=1)


def beta_binomial(b, age):
    return stats.betabinom(30, np.exp(b[0] + b[1] * z_of(age)), np.exp(b[2] + b[3] * z_of(age)))


def test_the_beta_binomial_is_scipys_at_its_peak():
    norms = pyirt.cnorm_betabinomial(RAW, age=AGE, n=30, alpha=1, beta=1, weights=WEIGHTS)
    peak = optimize.minimize(lambda b: -WEIGHTS @ beta_binomial(b, AGE).logpmf(RAW), np.ones(4))
    close([norms.loglik, *norms.estimates], [-peak.fun, *peak.x], atol=1e-4)
    fitted, scores = beta_binomial(norms.estimates, 4), np.arange(31)
    close(
        norms.raw_table(4, None, None, 0, 100)["percentile"] / 100,
        fitted.cdf(scores) - fitted.pmf(scores) / 2,
    )


def test_the_sinh_arcsinh_model_recovers_its_parameters():
    random = np.random.default_rng(0)
    age = random.normal(size=20_000)
    raw = (
        100
        + 9 * age
        + np.exp(2 + 0.1 * age) * np.sinh((np.arcsinh(random.normal(size=age.size)) + 0.3) / 0.8)
    )
    norms = pyirt.cnorm_shash(
        raw, age=age, mu_degree=1, sigma_degree=1, epsilon_degree=0, delta_degree=0
    )
    assert np.abs((norms.estimates - [100, 9, 2, 0.1, -0.3, np.log(0.8)]) / norms.errors).max() < 3
    assert norms.errors[2:].max() < 0.03


def test_rising_factorials_keep_their_digits():
    for a in (0.01, 999.0, 1001.0, 1e14):
        value, slope = _log_rising(np.array([a]), 50)
        close(
            [value[0], slope[0]],
            [np.log(a + np.arange(50)).sum(), (1 / (a + np.arange(50))).sum()],
            rtol=1e-11,
        )


def test_scores_that_vary_too_little_for_a_beta_binomial_are_named():
    with pytest.warns(ConvergenceWarning, match="no finite peak"):
        assert not pyirt.cnorm_betabinomial(14 + RAW % 3, age=AGE, n=30).converged


def test_conventional_norms_are_ranks_in_brackets_and_unseen_scores_have_none():
    raw, age = [*range(0, 60, 2), *range(30)], [6.0] * 15 + [6.49] * 15 + [6.5] * 30
    norms = pyirt.conventional_norms(raw, age=age, width=0.5, scale="percentile")
    close(
        norms.predict_norm([4, 4, 5, 5], [6.4, 6.5, 6.4, 6.9]),
        np.array([2.5, 4.5, np.nan, 5.5]) / 0.3,
    )
    assert norms.age_range == (6, 7)
    with pytest.raises(DataError, match="none of the groups"):
        pyirt.conventional_norms(RAW, GROUP).predict_norm(10, 2.7)


@pytest.mark.filterwarnings("ignore:One weight")
@given(raking_studies())
def test_raking_meets_every_margin_with_weights_that_multiply(study):
    data, weights = pd.DataFrame(study.data), pyirt.compute_weights(study.data, study.margins)
    for variable, level, share in study.margins:
        close(np.average(data[variable] == level, weights=weights), share)
    dummies = pd.get_dummies(data, dtype=float).to_numpy()
    close(dummies @ np.linalg.lstsq(dummies, np.log(weights), None)[0], np.log(weights), atol=1e-9)
    assert weights.min() == 1


@pytest.mark.parametrize(
    ("margins", "message"),
    [
        ([("a", 1, 1.0)], "levels '2' in the data, but not in the margins"),
        ([("a", 1, 0.4), ("a", "2", 0.4), ("a", 3, 0.2)], "nobody at the levels '3'"),
        ([("a", 1, 40), ("a", 2, 60)], "sum to 100"),
        ([("c", 1, 1)], "margins name 'c'"),
        ([("a", 1, 0.3), ("a", 2, 0.7), ("b", "x", 0.6), ("b", "y", 0.4)], "No weights meet"),
    ],
)
def test_margins_that_cannot_be_met_are_refused(margins, message):
    with pytest.raises(DataError, match=message):
        pyirt.compute_weights({"a": [1, 1, 2], "b": list("xxy")}, margins)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pyirt.cnorm(RAW, GROUP, width=1), "give them as age="),
        (lambda: pyirt.cnorm(RAW, age=AGE, width=0.01), "Raise width"),
        (lambda: pyirt.cnorm(RAW, GROUP, terms=3, r2=0.9), "terms and r2 each"),
        (lambda: pyirt.cnorm_cv(RAW[:100], GROUP[:100]), "needs 50 in each"),
        (lambda: pyirt.cnorm_betabinomial(RAW + 0.5, age=AGE), "in row 0 .* for counts"),
        (lambda: pyirt.cnorm_shash(RAW, age=AGE, delta=2), "delta_degree=None"),
        (lambda: pyirt.conventional_norms(RAW, age=AGE), "with the width="),
    ],
)
def test_senseless_calls_are_refused(call, message):
    with pytest.raises((DataError, ModelError), match=message):
        call()
