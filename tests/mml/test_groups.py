import numpy as np
import pandas as pd
import pytest

import pyirt
from pyirt import DataError, ModelError

import plain
from support import responses

close = np.testing.assert_allclose
SCALAR = ["slopes", "intercepts", "free_means", "free_var"]
DATA, GROUP = responses(600, 6, groups=2), np.array(["a", "b"] * 300)


def fit(data=DATA, group=GROUP, **options):
    return pyirt.multiple_group(data, group=group, **options)


def test_without_invariance_the_groups_are_fitted_apart():
    data = responses(600, 6, groups=2, categories=3)
    together = fit(data, se=True, tol=1e-9)
    apart = {label: pyirt.mirt(data[label == GROUP], se=True, tol=1e-9) for label in "ab"}
    assert together.loglik == pytest.approx(sum(part.loglik for part in apart.values()))
    for label, part in apart.items():
        close(together.coef().loc[label], part.coef(), atol=1e-7)
        close(together.vcov.loc[label, label], part.vcov, atol=1e-7)
        close(together.fscores()[label == GROUP], part.fscores(), atol=1e-7)


def test_a_distant_group_is_at_the_optimum_of_the_formula():
    random, group = np.random.default_rng(0), np.repeat([0, 1], 1000)
    theta = np.append(random.normal(size=1000), random.normal(4, 1.5, 1000))
    data = pyirt.simdata(1.2, np.linspace(-6, 1, 12), theta=theta, seed=1)
    found = fit(data, group, invariance=SCALAR, tol=1e-9)
    items, latent = found.table.value[:24], found.table.value[-2:]

    def loglik(x):
        models = ((0, 1), x[-2:])
        return sum(
            plain.person_logliks(data[group == g], x[:24:2], x[1:24:2], *models[g]).sum()
            for g in (0, 1)
        )

    close(plain.jacobian(loglik, np.append(items, latent)), 0, atol=1e-4)
    close(latent, [4, 2.25], rtol=0.15)
    assert fit(data, group, invariance=SCALAR, compat=True).latent.cov.loc[1].F1.item() < 1.7


@pytest.mark.parametrize(
    ("itemtype", "invariance", "npar"),
    [
        ("graded", [], 36),
        ("graded", "slopes", 30),
        ("graded", SCALAR, 20),
        ("graded", ["item 0", "item 1", "free_means", "free_var"], 32),
        ("Rasch", ["intercepts", "free_means"], 15),
        ("rsm", [], 16),
        ("rsm", SCALAR, 10),
        ("grsm", SCALAR, 15),
    ],
)
def test_keywords_and_anchors_leave_the_right_parameters(itemtype, invariance, npar):
    data = responses(600, 6, groups=2, categories=3)
    assert fit(data, itemtype=itemtype, invariance=invariance).npar == npar


def test_the_reference_is_the_first_category():
    reordered = fit(group=pd.Categorical(GROUP, ["b", "a"]), invariance=SCALAR)
    assert reordered.latent.means["b", "F1"] == 0 < reordered.latent.means["a", "F1"]
    assert reordered.loglik == pytest.approx(fit(invariance=SCALAR).loglik, abs=1e-4)
    assert "Ability in a: mean" in repr(reordered)


def test_new_people_are_scored_with_their_groups_prior():
    found = fit(invariance=SCALAR)
    close(found.fscores(data=DATA.head(4), group=GROUP[:4]), found.fscores().head(4), atol=1e-9)
    close(found.fscores(data=DATA[1::2], group="b"), found.fscores()[1::2], atol=1e-9)
    for group, message in ((None, "Say which of the groups"), ("c", "no group 'c'")):
        with pytest.raises(DataError, match=message):
            found.fscores(data=DATA, group=group)


def test_an_item_that_a_group_never_saw_has_no_number_there():
    data = DATA.copy()
    data.loc[GROUP == "b", "item 5"] = np.nan
    found = fit(data, se=True)
    assert found.coef().a1.isna().tolist() == [False] * 11 + [True]
    assert (found.npar, found.converged) == (22, True)
    assert "Not estimable, for lack of answers: 'a1 of item 5 in group b'" in found.notes[0]
    with pytest.raises(DataError, match="no estimate for code 0 of item 'item 5'"):
        found.fscores(data=DATA, group="b")
    assert fit(data, invariance=SCALAR).coef().notna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"invariance": ["slope"]}, "'slope', which is neither an item nor"),
        ({"invariance": ["free_means"]}, "latent mean of group 'b' is free"),
        ({"invariance": ["slopes", "free_means"]}, "Add 'intercepts' or anchor items"),
        ({"invariance": ["intercepts", "free_var"]}, "latent variance of group 'b'"),
        ({"group": None}, "group="),
        ({"group": ["a"] * 600}, "2 to 1,000 values"),
        ({"group": ["a"] * 599 + ["b"]}, "Group 'b' has 1 persons"),
    ],
)
def test_a_misspelt_or_unidentified_model_is_refused(options, message):
    with pytest.raises((ModelError, DataError), match=message):
        fit(**options)


def test_a_table_from_another_fit_cannot_undo_invariance():
    table = fit().parameters
    with pytest.raises(ModelError, match="against the other arguments"):
        fit(pars=table, invariance=SCALAR)
    assert fit(pars=table[["group", "item", "name", "value"]], invariance=SCALAR).npar == 14


def test_anova_takes_either_order_but_only_the_same_data():
    small, large = fit(invariance=SCALAR), fit()
    table = pyirt.anova(large, small)
    assert list(table.index) == ["second", "first"]
    close(table.iloc[1][["X2", "df"]], [2 * (large.loglik - small.loglik), 10])
    assert 0 < table.p.iloc[1] < 1
    with pytest.raises(ModelError, match="different data"):
        pyirt.anova(small, fit(DATA[:400], GROUP[:400]))
    with pytest.raises(ModelError, match="different groups"):
        pyirt.anova(small, fit(group=np.sort(GROUP)))


def test_survey_weights_get_no_p_value_because_it_would_depend_on_their_scale():
    fits = (fit(invariance=words, survey_weights=[50] * 600) for words in (SCALAR, []))
    assert pyirt.anova(*fits).p.isna().all()
