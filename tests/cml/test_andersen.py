"""Andersen's test beyond the binary median split."""

import collections
import itertools

import matplotlib
import numpy as np
import pytest
from scipy import stats

import pyirt
from pyirt.cml.resampling import replicates

from support import responses

DATA = responses(1500, 6, categories=3, slope=0.9)


@pytest.mark.parametrize(("name", "model"), [("pcm", pyirt.pcmodel), ("rsm", pyirt.rsmodel)])
def test_quantiles_send_ties_down_and_add_up_the_groups(name, model):
    scores = DATA.sum(axis=1)
    cuts = np.quantile(scores, [1 / 3, 2 / 3], method="inverted_cdf")
    parts = [model(part) for _, part in DATA.groupby(np.searchsorted(cuts, scores))]
    test = pyirt.andersen_test(DATA, "quantiles", model=name, n_groups=3)
    assert test.statistic == pytest.approx(2 * (sum(p.loglik for p in parts) - model(DATA).loglik))
    assert test.df == 2 * model(DATA).npar
    assert test.itempar().columns[0] == f"0-{cuts[0]:.0f}"


def test_every_score_but_the_extremes_can_be_a_group():
    data = responses(4000, 5)
    test = pyirt.andersen_test(data, "score")
    parts = (pyirt.raschmodel(data[data.sum(axis=1) == score]).loglik for score in range(1, 5))
    assert test.statistic == pytest.approx(2 * (sum(parts) - pyirt.raschmodel(data).loglik))
    assert (test.df, test.itempar().columns.tolist()) == (12, ["1", "2", "3", "4"])


@pytest.mark.parametrize("lost", [0, 1, 2])
def test_a_category_lost_in_one_group_costs_a_degree_of_freedom(lost):
    group, data = np.arange(1500) % 2, DATA.copy()
    data.loc[(group == 1) & (data["item 2"] == lost), "item 2"] = abs(lost - 1)
    test = pyirt.andersen_test(data, group)
    assert test.df == 10
    assert test.notes == ("Nobody in group 1 chose some category of 'item 2'.",)
    assert test.wald().p.isna().tolist() == [False, False, lost != 1, False, False, False]


def test_wald_finds_the_item_that_moved():
    first, second = (
        pyirt.simdata(1.0, np.linspace(-1, 1, 12) + shift * (np.arange(12) == 3), 1500, seed=n)
        for n, shift in enumerate([0, 0.7])
    )
    test = pyirt.andersen_test(np.vstack([first, second]), np.repeat(["a", "b"], 1500))
    found, fits = test.wald(), [pyirt.raschmodel(d).itempar(se=True) for d in (first, second)]
    np.testing.assert_allclose(
        found.z, (fits[1] - fits[0]).difficulty / np.hypot(fits[0].se, fits[1].se)
    )
    np.testing.assert_allclose(found.p, 2 * stats.norm.sf(found.z.abs()))
    assert found.index[found.p < 0.001].tolist() == ["Item_4"]

    matplotlib.use("agg")
    axes = test.plot()
    assert len(axes.patches) == 12
    assert "Item_4" in [label.get_text() for label in axes.texts]
    matplotlib.pyplot.close(axes.figure)


def test_resampled_patterns_have_their_conditional_probabilities():
    fit = pyirt.pcmodel(DATA.iloc[:, :3])
    person = int(np.flatnonzero(DATA.iloc[:, :3].sum(axis=1) == 3)[0])
    drawn = next(replicates(fit.scale, np.full(20_000, person), np.random.default_rng(0)))
    counts = collections.Counter(map(tuple, drawn.to_matrix()))
    patterns = [p for p in itertools.product(range(3), repeat=3) if sum(p) == 3]
    eta = np.column_stack([np.zeros(3), np.append(0, fit.coef()).reshape(3, 2)])
    chances = np.exp([-eta[range(3), pattern].sum() for pattern in patterns])
    observed = [counts[pattern] for pattern in patterns]
    assert stats.chisquare(observed, 20_000 * chances / chances.sum()).pvalue > 0.01


def test_the_bootstrap_follows_its_seed_and_in_a_large_sample_the_chi_square():
    data = responses(600, 6, missing="booklets", seed=3)
    first, again = (pyirt.andersen_test(data, bootstrap=300, seed=1) for _ in range(2))
    assert first.bootstrap_pvalue == again.bootstrap_pvalue
    assert first.bootstrap_pvalue == pytest.approx(first.pvalue, abs=0.08)
    assert "bootstrap p" in repr(first)
    with pytest.raises(pyirt.ModelError, match="whole numbers"):
        pyirt.andersen_test(data, weights=[1.5] * 600, bootstrap=9)
