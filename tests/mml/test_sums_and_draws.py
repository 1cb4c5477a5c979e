"""Scores from sums, and plausible values."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import pyirt

import plain

SLOPES, INTERCEPTS = np.array([0.6, 2.5, 1.2, -0.8, 1.7]), np.array([1.0, -2, 0, 0.5, 3])


def model_of(slopes, intercepts, **options):
    return pyirt.from_coef({"a1": slopes, "d": intercepts}, "2PL", **options)


def by_enumeration(given):
    patterns = np.array(list(itertools.product((0, 1), repeat=given.sum())))
    theta, logs = plain.log_posterior(patterns, SLOPES[given], INTERCEPTS[given], 0.5, 2.0)
    joint = pd.DataFrame(np.exp(logs)).groupby(patterns.sum(axis=1)).sum().to_numpy()
    shares = joint.sum(axis=1)
    means = joint @ theta / shares
    return np.column_stack([means, np.sqrt(joint @ theta**2 / shares - means**2), shares])


def test_the_table_of_sums_is_that_of_all_patterns():
    table = model_of(SLOPES, INTERCEPTS, mean=0.5, variance=2.0, first_code=1).sum_score_table()
    assert table.index.tolist() == [5, 6, 7, 8, 9, 10]
    np.testing.assert_allclose(table, by_enumeration(np.ones(5, bool)), atol=1e-9)


def test_a_sum_counts_over_the_items_that_were_answered():
    model = model_of(SLOPES, INTERCEPTS, mean=0.5, variance=2.0)
    data = model.simulate(60, seed=0).mask(np.random.default_rng(0).random((60, 5)) < 0.25)
    expected = [by_enumeration(~np.isnan(row))[int(np.nansum(row)), :2] for row in data.to_numpy()]
    np.testing.assert_allclose(model.fscores("EAPsum", data), expected, atol=1e-9)
    as_mirt = model_of(SLOPES, INTERCEPTS, compat=True).fscores("EAPsum", data)
    assert as_mirt.F1.isna().equals(data.isna().any(axis=1))


@pytest.mark.parametrize("n_items", [4, 400])
def test_in_a_rasch_model_the_sum_loses_nothing(n_items):
    steps = np.linspace(-2, 8, n_items)
    model = pyirt.from_coef({"b1": steps, "b2": steps + 1, "b3": steps - 1}, "Rasch", variance=3.0)
    data = model.simulate(theta=np.linspace(-12, 20, 50), seed=0)
    np.testing.assert_allclose(model.fscores("EAPsum", data), model.fscores("EAP", data), atol=1e-7)


@pytest.mark.parametrize("n_items", [3, 60, 3000])
def test_plausible_values_follow_the_true_posterior(n_items):
    slopes, intercepts = np.full(n_items, 2.5), np.linspace(-1, 1, n_items)
    model = model_of(slopes, intercepts, mean=0.3, variance=1.5)
    data = np.vstack([np.ones(n_items), model.simulate(theta=[0.2], seed=0)])
    draws = model.fscores(data=data, plausible_draws=100_000, seed=0).to_numpy()
    theta, logs = plain.log_posterior(data, slopes, intercepts, 0.3, 1.5, n_nodes=16_001, reach=8)
    for drawn, weights in zip(draws, softmax(logs, axis=1), strict=True):
        shares = np.interp(drawn, theta, weights.cumsum() - weights / 2)
        assert stats.kstest(shares, "uniform").pvalue > 0.01


def test_compat_draws_are_normal_as_mirts_are():
    draws = (
        model_of([2.5] * 3, [0] * 3, compat=compat).fscores(
            data=[[1, 1, 1]], plausible_draws=50_000, seed=0
        )
        for compat in (False, True)
    )
    true, normal = (stats.skew(frame.iloc[0]) for frame in draws)
    assert abs(normal) < 0.04 < 0.4 < true


def test_draws_follow_the_seed_and_keep_empty_rows():
    model, data = model_of(SLOPES, INTERCEPTS), [[1, 0, 1, 1, 0], [None] * 5]
    first, again, other = (model.fscores("plausible", data, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert first.PV1.isna().tolist() == [False, True]
    with pytest.raises(pyirt.ModelError, match="Leave out 'WLE'"):
        model.fscores("WLE", data, plausible_draws=2)
    with pytest.raises(pyirt.ModelError, match="draws at most"):
        model.fscores(data=data, plausible_draws=10**12)


def test_a_constant_item_counts_in_the_sum():
    data = pyirt.example_data("LSAT7").assign(easy=1)
    with pytest.warns(pyirt.DataWarning):
        fit = pyirt.mirt(data)
    by_table = fit.sum_score_table().F1[data.sum(axis=1)]
    np.testing.assert_allclose(by_table, fit.fscores("EAPsum").F1)
