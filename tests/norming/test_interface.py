"""What every method's norms must do."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import pyirt
from pyirt import DataError, DataWarning, ModelError

close = np.testing.assert_allclose


def drawn(seed=0):
    random, group = np.random.default_rng(seed), np.repeat([6.0, 7, 8, 9], 250)
    return random.binomial(40, expit(random.normal(0.3 * (group - 7.5), 0.6))), group


RAW, GROUP = drawn()
METHODS = {
    "fit_norms": lambda raw, age, **o: pyirt.fit_norms(raw, age, 40, **o),
    "cnorm": lambda raw, age, **o: pyirt.cnorm(raw, age, k=3, **o),
    "betabinomial": lambda raw, age, **o: pyirt.cnorm_betabinomial(raw, age=age, n=40, **o),
    "shash": lambda raw, age, **o: pyirt.cnorm_shash(raw, age=age, delta_degree=None, **o),
    "conventional": lambda raw, age, **o: pyirt.conventional_norms(raw, age, interpolate=True, **o),
}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.mark.parametrize("descend", [False, True])
def test_norms_are_near_the_ranks_and_tables_hold_the_single_scores(method, descend):
    norms, sign = method(RAW, GROUP, descend=descend), -1 if descend else 1
    ranks = pd.Series(sign * RAW).groupby(GROUP).rank()
    by_rank = 50 + 10 * stats.norm.ppf((ranks - 0.5) / 250)
    assert np.sqrt(np.mean((norms.predict_norm(RAW, GROUP) - by_rank) ** 2)) < 1
    table = norms.raw_table(7)
    assert table["norm"].tolist() == [norms.predict_norm(raw, 7) for raw in table["raw"]]
    assert table["norm"].is_monotonic_increasing
    levels = norms.norm_table(7, 35, 65)
    close(norms.predict_norm(levels["raw"], 7), levels["norm"], atol=1e-8)


def test_the_percentile_scale_shows_the_same_norms(method):
    as_t, as_shares = (method(RAW, GROUP, scale=scale) for scale in ("T", "percentile"))
    expected = as_t.raw_table(8, reliability=0.9)
    table = as_shares.raw_table(8, reliability=0.9)
    close(table[["norm", "lowerCI"]], expected[["percentile", "lowerCI_PR"]])
    close(as_shares.predict_norm(expected["raw"], 8, 5, 95), expected["percentile"].clip(5, 95))
    close(as_shares.predict_raw(50, 8), as_t.predict_raw(50, 8))
    assert as_shares.norm_table(8)["norm"].tolist() == list(range(1, 100))


def test_norms_without_ages(method):
    norms = method(RAW, None)
    expected = 50 + 10 * stats.norm.ppf(stats.percentileofscore(RAW, [12, 20, 28], "mean") / 100)
    close(norms.predict_norm([12, 20, 28]), expected, atol=0.7)
    assert list(norms.tables().by_raw) == ["norm"]
    with pytest.raises(DataError, match="without ages"):
        norms.predict_norm(20, 7)


def test_an_age_is_needed_and_never_extrapolated_silently(method):
    norms = method(RAW, GROUP)
    with pytest.raises(DataError, match="give one"):
        norms.predict_norm(20)
    with pytest.raises(DataError, match="Age 10 is"):
        norms.predict_norm(20, 10)


def test_norming_errors_are_the_spread_between_samples(method):
    scores = [14, 20, 26]
    spread = np.std([method(*drawn(seed)).predict_norm(scores, 7) for seed in range(40)], axis=0)
    table = method(RAW, GROUP).intervals(scores, 7, reliability=0.84, ci=0.95)
    close(table["SE_norming"], spread, rtol=0.35)
    close(table["upperNorming"] - table["norm"], 1.959964 * table["SE_norming"], rtol=1e-6)
    total = 1.959964 * np.sqrt(100 * 0.84 * 0.16 + (0.84 * table["SE_norming"]) ** 2)
    close(table["upperTotal"], 50 + 0.84 * (table["norm"] - 50) + total, rtol=1e-6)


def test_the_bootstrap_agrees_with_the_delta_method_on_any_executor():
    norms = METHODS["betabinomial"](RAW, GROUP, weights=np.linspace(1, 9, 1000) % 2 + 0.2)
    here = norms.bootstrap(150, seed=3).intervals([14, 26], 7)
    close(here["SE_norming"], norms.intervals([14, 26], 7)["SE_norming"], rtol=0.15)
    with pyirt.workers(2) as executor:
        close(norms.bootstrap(150, 3, executor).intervals([14, 26], 7), here, rtol=1e-9)


def test_impossible_and_far_scores_do_not_pass_in_silence():
    with pytest.raises(DataError, match="41 is beyond the test's highest, 40"):
        METHODS["fit_norms"](RAW, GROUP).predict_norm([3, 41], 7)
    for code in (999, -9):
        with pytest.warns(DataWarning, match=f"{code} lies far"):
            pyirt.cnorm(RAW, GROUP).predict_norm(code, 7)


def test_the_plot_draws_each_percentile_over_the_observed_ones(method):
    from matplotlib.figure import Figure

    norms = method(RAW, GROUP)
    _, _, observed, high, median = norms.plot([50, 90], Figure().add_subplot()).lines
    close(high.get_ydata(), norms.predict_raw(62.815516, high.get_xdata()), atol=1e-4)
    close(observed.get_ydata(), pd.Series(RAW).groupby(GROUP).median(), atol=0.5)
    assert median.get_label() == "50"
    with pytest.raises(ModelError, match="between 0 and 100"):
        norms.plot([100], Figure().add_subplot())
