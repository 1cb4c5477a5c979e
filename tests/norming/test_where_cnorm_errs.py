"""Cases in which cNORM 3.6.0 is wrong by default. `test_cnorm.py` has the others."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import pyirt
from validation.published.norming.cycles import Cell, drawn
from validation.published.norming.populations import papers_scale
from validation.recipes import NormRecipe

close = np.testing.assert_allclose
STUDY = NormRecipe(7, 200, 28, exact_ages=True).study()
RAW, GROUP, AGE = STUDY.raw, STUDY.group, STUDY.options["age"]


@pytest.mark.parametrize("seed", range(20))
def test_norms_rise_at_the_inner_ages_too(seed):
    _, raw, age = drawn(Cell("probit", 21, 0, 700), 0, seed)
    norms = pyirt.cnorm(raw, age.round())
    assert (
        np.diff(norms.predict_norm(np.arange(22)[:, None], np.linspace(1, 7, 61)), axis=0).min()
        >= 0
    )
    assert norms.check_consistency().empty or "No monotone model fits" in norms.notes[-1]


def test_the_best_descending_score_gets_the_upper_limit():
    assert pyirt.cnorm(28 - RAW, GROUP, descend=True).predict_norm([0, 28], 2).tolist() == [75, 25]


@pytest.mark.parametrize(("shift", "scale"), [(5, "T"), (10, "z"), (40, "IQ")])
def test_fit_norms_does_not_depend_on_the_origin_of_age_or_the_scale(shift, scale):
    expected = pyirt.fit_norms(RAW, GROUP).raw_table(4)["percentile"]
    moved = pyirt.fit_norms(RAW, GROUP + shift, scale=scale).raw_table(4 + shift)
    close(moved["percentile"], expected, atol=1e-7)


def test_exact_ages_are_kept_when_they_are_grouped():
    assert pyirt.cnorm(RAW, age=AGE).age_range == (AGE.min(), AGE.max())
    assert pyirt.cnorm(RAW, age=AGE, compat=True).age_range[0] == pyirt.get_groups(AGE).min()


def test_weights_lose_no_case_in_a_sliding_window():
    plain, weighted = (pyirt.cnorm(RAW, age=AGE, width=1, weights=w) for w in (None, np.ones(1400)))
    close(weighted.sample_norms, plain.sample_norms)
    assert plain.sample_norms.size == 1400


def test_cross_validation_is_complete_and_keeps_the_fifth_power():
    table = pyirt.cnorm_cv(RAW, GROUP, min=8, max=8, repetitions=1, compat=True)
    assert table.notna().all(axis=None)
    # Ranks among 40 held-out cases are off by about 1.3 raw points here.
    assert table["RMSE.raw.test"].item() < 1.5


def test_a_shortened_beta_binomial_table_is_not_renormalised():
    norms = pyirt.cnorm_betabinomial(RAW, age=GROUP, n=28)
    close(norms.raw_table(4, max_raw=20), norms.raw_table(4)[:21])


def test_scores_above_n_are_refused():
    with pytest.raises(pyirt.DataError, match="above n=20"):
        pyirt.cnorm_betabinomial(RAW, age=GROUP, n=20)


def test_the_far_upper_tail_gets_the_upper_limit():
    assert pyirt.cnorm_betabinomial(RAW, age=GROUP, n=400).predict_norm(70, 2) == 80
    assert pyirt.cnorm_shash(RAW, age=GROUP).predict_norm(70, 2) == 80


def test_a_poor_fit_does_not_fall_back_to_one_term():
    times = np.exp(stats.norm.ppf(np.linspace(0.002, 0.998, 300)) * 1.2)
    ours, cnorms = (pyirt.cnorm(times, k=3, compat=compat) for compat in (False, True))
    assert len(cnorms.terms) == 1
    assert ours.rmse < cnorms.rmse


def test_the_simulated_truth_counts_every_item():
    scale = papers_scale(21, 0, "logistic", np.random.default_rng(0))
    expected = expit(0.3 - scale.thresholds).sum()
    close(scale.chances(np.array([0.3])) @ np.arange(22), expected)
