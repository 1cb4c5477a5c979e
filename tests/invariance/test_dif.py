import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pyirt
import r_bridge
from pyirt.invariance.adjustment import adjusted
from r_bridge import routing
from validation.tolerances import Tolerance

close = np.testing.assert_allclose
INTERCEPTS = np.linspace(-1, 1, 7)
PARTS = [
    pyirt.simdata(1.3, INTERCEPTS, 700, seed=1),
    pyirt.simdata(1.3, INTERCEPTS + 0.9 * (np.arange(7) == 5), 700, mu=0.3, seed=2),
]
DATA, GROUP = pd.concat(PARTS, ignore_index=True), np.repeat(["a", "b"], 700)
FREE, ANCHORS = ["free_means", "free_var"], ["Item_1", "Item_2"]


def fit(anchors, backend=pyirt, data=DATA, group=GROUP, **options):
    return backend.multiple_group(data, group=group, invariance=[*anchors, *FREE], **options)


def test_each_likelihood_ratio_is_that_of_two_fits():
    added = pyirt.dif(fit(ANCHORS))
    assert added.index.tolist() == DATA.columns[2:].tolist()
    for item, row in added.iterrows():
        expected = pyirt.anova(fit([*ANCHORS, item]), fit(ANCHORS))
        close(row[["X2", "df", "p"]].astype(float), expected.iloc[1][["X2", "df", "p"]], atol=1e-3)
        close(row.BIC, expected.BIC.diff().iloc[1], atol=1e-3)
    dropped = pyirt.dif(fit(DATA.columns), scheme="drop", items2test="Item_6")
    freed = fit(DATA.columns.drop("Item_6")).loglik - fit(DATA.columns).loglik
    assert dropped.X2.item() == pytest.approx(2 * freed, abs=1e-3)


@pytest.mark.parametrize(
    ("scheme", "anchors"), [("add_sequential", ANCHORS), ("drop_sequential", DATA.columns)]
)
def test_a_sequential_scheme_finds_the_planted_item_as_mirt_does(new_mirt, scheme, anchors):
    ours, theirs = (pyirt.dif(fit(anchors, b), scheme=scheme) for b in (pyirt, r_bridge))
    assert ours.index.tolist() == theirs.index.tolist() == ["Item_6"]
    final = fit(DATA.columns.drop("Item_6")).loglik - fit(DATA.columns).loglik
    assert ours.X2.item() == pytest.approx(2 * final, abs=1e-3)
    strict = pyirt.dif(fit(anchors), scheme=scheme, seq_stat=1e-30)
    assert strict.empty


def test_frequency_weights_are_repeated_rows():
    counts = 1 + np.arange(1400) % 3
    rows = np.arange(1400).repeat(counts)
    fits = fit(ANCHORS, freq_weights=counts), fit(ANCHORS, data=DATA.iloc[rows], group=GROUP[rows])
    close(*(pyirt.dif(each).X2 for each in fits), atol=1e-3)
    close(*map(pyirt.empirical_es, fits), atol=1e-5)
    weighted = pyirt.mantel_haenszel(DATA, GROUP, freq_weights=counts)
    pd.testing.assert_frame_equal(weighted, pyirt.mantel_haenszel(DATA.iloc[rows], GROUP[rows]))


def test_survey_weights_get_wald_tests_that_ignore_their_scale():
    small, large = (
        fit(ANCHORS, survey_weights=w * (1 + np.arange(1400) % 3), se=True) for w in (1, 900)
    )
    close(pyirt.dif(small, wald=True), pyirt.dif(large, wald=True), rtol=1e-3)
    with pytest.raises(pyirt.ModelError, match="use wald=True"):
        pyirt.dif(small)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items2test": ["Item_1"]}, "not for 'Item_1'. Use scheme='drop'"),
        ({"which_par": "b"}, "which_par has 'b'"),
        ({"scheme": "drop", "items2test": "Item_3"}, "Use scheme='add'"),
        ({"scheme": "drop", "wald": True}, "Use one of 'add'"),
        ({"wald": True}, "se=True"),
    ],
)
def test_a_test_that_the_model_does_not_allow_is_refused(arguments, message):
    with pytest.raises(pyirt.ModelError, match=message):
        pyirt.dif(fit(ANCHORS), **arguments)


def test_without_anchors_a_difference_in_ability_is_noted():
    found = pyirt.dif(pyirt.multiple_group(DATA, group=GROUP), items2test="Item_1")
    assert "counts as DIF" in found.attrs["notes"][0]


@pytest.mark.parametrize("anchors", [None, ANCHORS])
def test_mantel_haenszel_is_rs(old_mirt, anchors):
    found = pyirt.mantel_haenszel(DATA, GROUP, anchors=anchors)
    for item, row in found.iterrows():
        scores = DATA[DATA.columns if anchors is None else list({*anchors, item})].sum(axis=1)
        counts = pd.crosstab([GROUP, 1 - DATA[item]], scores).to_numpy().reshape(2, 2, -1)
        theirs = routing.package("mirt").call(
            "mantelhaen.test", x=counts[..., counts.sum((0, 1)) > 1]
        )
        close(
            [row.X2, row.p, row.odds_ratio],
            [theirs[k].item() for k in ("statistic", "p.value", "estimate")],
        )
        close(row.se, 2.35 * np.diff(np.log(theirs["conf.int"])) / (2 * stats.norm.ppf(0.975)))
    assert found.ETS["Item_6"] == "C"


def test_mantel_haenszel_matches_within_booklets():
    gaps = DATA.mask((np.arange(1400) % 2 == 0)[:, None] & (np.arange(7) < 3))
    one_booklet = pyirt.mantel_haenszel(DATA[1::2], GROUP[1::2])
    close(pyirt.mantel_haenszel(gaps, GROUP).X2[:3], one_booklet.X2[:3])


@pytest.mark.parametrize("method", ["holm", "bonferroni", "BH"])
def test_adjusted_p_values_are_rs(old_mirt, method):
    p = np.array([0.04, np.nan, 0.001, 0.3, 0.011, 0.012, 0.9])
    close(adjusted(p, method), routing.package("mirt").call("p.adjust", p=p, method=method))


@given(
    seed=st.integers(0, 10_000),
    items=st.integers(4, 12),
    anchors=st.none() | st.sets(st.sampled_from(DATA.columns[:4].tolist()), min_size=1).map(sorted),
)
def test_anchors_and_their_tests_are_psychotools(live_psychotools, seed, items, anchors):
    random = np.random.default_rng(seed)
    intercepts = random.normal(np.linspace(-1, 1, items), 0.3, (2, items))
    parts = [pyirt.simdata(1.0, d, 300, seed=random) for d in intercepts]
    ours, theirs = (
        b.anchortest(*(b.raschmodel(part, tol=1e-9) for part in parts), anchors)
        for b in (pyirt, r_bridge)
    )
    assert ours.anchor.tolist() == theirs.anchor.tolist()
    assert Tolerance.TIGHT_ESTIMATES.holds(ours["shift"].to_numpy(), theirs["shift"].to_numpy())
    assert Tolerance.TIGHT_SE.holds(ours.se.to_numpy(), theirs.se.to_numpy())


def test_anchortest_compares_differences_from_the_anchor():
    first, second = map(pyirt.raschmodel, PARTS)
    found = pyirt.anchortest(first, second, "Item_1")
    errors = np.sqrt(np.diag(first.vcov + second.vcov))
    close(found.z[1:], (second.coef() - first.coef()) / errors)
    assert np.isnan(found.p["Item_1"])
    chosen = pyirt.anchortest(first, second)
    assert chosen.index[chosen.adj_p < 0.05].tolist() == ["Item_6"]
