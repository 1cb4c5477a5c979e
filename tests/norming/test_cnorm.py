import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyirt
from pyirt import DataError, DataWarning, ModelError
from pyirt.norming.taylor.subsets import N_BEST, SubsetSearch
from validation.strategies import norm_studies

import plain
from support import norm_sample

close = np.testing.assert_allclose
RAW, GROUP = norm_sample()


@pytest.fixture(scope="module")
def norms():
    return pyirt.cnorm(RAW, GROUP)


def fit(study, **changes):
    arguments = {"raw": study.raw, "group": study.group, **study.options, "terms": None}
    return pyirt.cnorm(**arguments | changes)


@given(st.integers(0, 10**6), st.integers(2, 9), st.sampled_from([1.0, 0.01]))
def test_the_search_finds_the_best_subsets_in_order(seed, n, independence):
    random = np.random.default_rng(seed)
    predictors = random.normal(size=(30, 1)) + independence * random.normal(size=(30, n))
    response = predictors @ random.normal(size=n) + random.normal(size=30)
    search = SubsetSearch(np.linalg.qr(np.column_stack([predictors, response]), mode="r"))
    everything = search.best(1, n)
    for size in range(1, n + 1):
        expected = plain.best_subsets(predictors, response, size, N_BEST)
        assert everything[size] == search.best(size, size)[size] == expected


@pytest.mark.parametrize(("method", "constant"), [(1, 3 / 8), (3, 0), (4, 0.5)])
def test_ranks_are_mid_ranks_within_groups(method, constant):
    ranks = pd.Series(RAW).groupby(GROUP).rank()
    expected = 100 + 15 * stats.norm.ppf((ranks - constant) / (121 - 2 * constant))
    close(pyirt.cnorm(RAW, GROUP, method=method, scale="IQ").sample_norms, expected, atol=1e-10)


@pytest.mark.filterwarnings("ignore:The raw score -")
@given(norm_studies())
def test_a_better_raw_score_never_gets_a_lower_norm(study):
    norms = fit(study)
    raw = np.linspace(norms.raw_range[0] - 3, norms.raw_range[1] + 3, 200)[:, None]
    scale = norms.sample.scale
    limits = scale.mean - 4 * scale.sd, scale.mean + 4 * scale.sd
    scores = norms.predict_norm(raw, np.linspace(*norms.age_range, 23), *limits)
    rises = np.diff(scores, axis=0) * (-1 if study.options["descend"] else 1)
    assert rises.min() >= 0
    assert rises.sum(axis=0).min() > scale.sd


@given(norm_studies())
def test_row_order_is_irrelevant_and_descend_mirrors(study):
    first = fit(study)
    given = study.options | {"group": study.group}
    per_case = {name: v[::-1] for name, v in given.items() if isinstance(v, np.ndarray)}
    flipped = not study.options["descend"]
    second = fit(study, raw=-study.raw[::-1], descend=flipped, **per_case)
    ages = first.sample.ages
    raw = first.sample.raw
    assert first.terms == second.terms
    close(first.predict_norm(raw, ages), second.predict_norm(-raw, ages), atol=1e-6)


def test_weights_are_repeated_rows():
    counts, terms = 1 + np.arange(RAW.size) % 3, ["L1", "L2", "A1", "L1A1"]
    weighted = pyirt.cnorm(RAW, GROUP, weights=counts, predictors=terms)
    repeated = pyirt.cnorm(RAW.repeat(counts), GROUP.repeat(counts), predictors=terms)
    close(weighted.coef(), repeated.coef(), rtol=1e-9)


def test_norms_and_raw_scores_invert_each_other(norms):
    levels = np.linspace(30, 70, 9)
    close(norms.predict_norm(norms.predict_raw(levels, 3.3), 3.3), levels, atol=1e-9)


def test_tables_agree_with_single_scores(norms):
    by_raw, by_norm = norms.raw_table(4), norms.norm_table(4, reliability=0.84)
    close(by_raw.norm, norms.predict_norm(by_raw.raw, 4))
    close(by_norm.raw, np.clip(norms.predict_raw(by_norm.norm, 4), *norms.raw_range))
    sixty = by_norm.set_index("norm").loc[60]
    margin = 10 * stats.norm.ppf(0.95) * np.sqrt(0.84 * 0.16)
    close(sixty[["percentile", "lowerCI"]], [100 * stats.norm.cdf(1), 58.4 - margin])


def test_a_fractional_step_keeps_the_last_row(norms):
    assert norms.raw_table(3, 0, 3, step=0.1).raw.iloc[-1] == pytest.approx(3)


@pytest.mark.parametrize(
    ("rows", "shift", "note"),
    [(GROUP < 4, 0, "degrees k=5 and t=1"), (GROUP > 0, 60, "far from zero")],
)
def test_few_groups_and_high_ages_give_sensible_norms(rows, shift, note):
    norms = pyirt.cnorm(RAW[rows], GROUP[rows] + shift)
    young, between, old = norms.predict_norm(14, np.array([2, 2.5, 3]) + shift)
    assert young > between > old
    assert abs(old - norms.sample_norms[(RAW[rows] == 14) & (GROUP[rows] == 3)][0]) < 2
    assert any(note in text for text in norms.notes)


def test_an_age_outside_the_sample_needs_permission(norms):
    for call in (norms.predict_norm, norms.predict_raw):
        with pytest.raises(DataError, match=r"Age 6\.5 is outside the ages modelled, 2 to 6"):
            call(20, [3, 6.5])
    for table in (norms.norm_table, norms.raw_table):
        with pytest.raises(DataError, match="extrapolate=True"):
            table(1)
    assert 25 < norms.predict_norm(20, 6.1, extrapolate=True) < 75


def test_missing_values_are_left_out_of_the_fit_and_score_missing(norms):
    with pytest.warns(DataWarning, match="rows 600, 601"):
        with_gaps = pyirt.cnorm([*RAW, None, 3], [*GROUP, 2, np.nan])
    close(with_gaps.coef(), norms.coef())
    assert np.isnan(norms.predict_norm([np.nan, 10, 10], [3, np.nan, 3])).tolist() == [1, 1, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"group": np.full(600, 2)}, "two or more age groups"),
        ({"group": np.linspace(2, 6, 600)}, "too few to rank"),
        ({"group": ["a", "b"] * 300}, "'group' has the text 'a'"),
        ({"raw": np.ones(600)}, "nothing to norm"),
        ({"raw": RAW[:10]}, "each of 10 persons"),
        ({"scale": "stanine"}, "Use one of 'T', 'IQ', 'z'"),
        ({"raw": [*RAW[:-3], 999, 999, 999]}, r"999 lie far from the rest.*real=\[999\]"),
        ({"raw": [*RAW[:-1], -9]}, "-9 lie far"),
        ({"descend": "no"}, "descend='no'"),
        ({"predictors": ["A1"]}, "such as 'L1'"),
        ({"k": 9}, "k=9"),
        ({"terms": 24}, "terms=24"),
        ({"predictors": ["L1", "B2"]}, "'B2'"),
    ],
)
def test_what_cannot_be_normed_is_refused(changes, message):
    with pytest.raises((DataError, ModelError), match=message):
        pyirt.cnorm(**{"raw": RAW, "group": GROUP} | changes)


@pytest.mark.parametrize(
    "options", [{"step": 0}, {"step": 1e-9}, {"reliability": 85}, {"min_norm": 80}, {"min_raw": 99}]
)
def test_a_senseless_table_is_refused(norms, options):
    with pytest.raises(ModelError, match=next(iter(options))):
        norms.raw_table(3, **options)


@pytest.mark.parametrize("seed", range(5))
def test_norms_stay_sensible_across_a_wide_gap_between_groups(seed):
    group = np.repeat([20, 25, 30, 70], 150)
    norms = pyirt.cnorm(np.random.default_rng(seed).normal(50, 10, 600), group)
    close(norms.predict_norm(50, [20, 45, 55, 70]), 50, atol=2.5)
    assert "wide gaps" in norms.notes[0]


def test_a_far_score_can_be_declared_real():
    assert pyirt.cnorm([*RAW[:-1], 99], GROUP, real=[99]).raw_range[1] == 99


def test_two_series_are_matched_by_index(norms):
    raw, age = pd.Series([10, 20], ["a", "b"]), pd.Series([5, 3], ["b", "a"])
    close(norms.predict_norm(raw, age), norms.predict_norm([10, 20], [3, 5]))
