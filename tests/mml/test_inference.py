"""Kinds of standard error, sampling designs, intervals and Wald tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyirt
from validation.recipes import ItemRecipe

import plain
from support import responses

DATA = responses(400, 5, missing="random")
WEIGHTS = np.random.default_rng(0).lognormal(0, 0.5, 400)
STRATA, CLUSTER = np.arange(400) % 4, np.arange(400) // 80


def bread_and_scores(fit, weights):
    def logliks(x):
        return plain.person_logliks(DATA, x[::2], x[1::2], n_nodes=121, reach=8)

    x = fit.table.value[:-2]
    bread = np.linalg.inv(-plain.hessian(lambda at: weights @ logliks(at), x))
    return bread, plain.jacobian(logliks, x).T


def test_cross_products_and_the_sandwich_are_those_of_the_formula():
    counts = 1 + STRATA
    crossprod, sandwich = (
        pyirt.mirt(DATA, freq_weights=counts, se_type=kind) for kind in ("crossprod", "sandwich")
    )
    bread, scores = bread_and_scores(crossprod, counts)
    products = (scores.T * counts) @ scores
    np.testing.assert_allclose(crossprod.vcov, np.linalg.inv(products), atol=1e-7)
    np.testing.assert_allclose(sandwich.vcov, bread @ products @ bread, atol=1e-7)


@pytest.mark.parametrize(
    ("strata", "cluster"), [(STRATA, CLUSTER), (None, CLUSTER), (STRATA, None)]
)
def test_a_design_gives_the_linearised_variance_whatever_the_weights_scale(strata, cluster):
    fit = pyirt.mirt(DATA, survey_weights=1000 * WEIGHTS, strata=strata, cluster=cluster)
    bread, scores = bread_and_scores(fit, WEIGHTS)
    keys = [
        np.zeros(400) if strata is None else strata,
        np.arange(400) if cluster is None else cluster,
    ]
    totals = pd.DataFrame(scores * WEIGHTS[:, None]).groupby(keys).sum()
    meat = sum(len(units) * units.cov() for _, units in totals.groupby(level=0))
    np.testing.assert_allclose(fit.vcov, bread @ meat.to_numpy() @ bread, atol=1e-6)

    df, first = len(totals) - len(set(keys[0])), fit.confint().iloc[0]
    assert first["CI_97.5"] == pytest.approx(first.estimate + stats.t.ppf(0.975, df) * first.se)
    p = fit.wald({("item 0", "a1"): 1}, 1.0).p
    assert p == pytest.approx(2 * stats.t.sf(abs(first.estimate - 1) / first.se, df))


def test_frequency_weights_are_repeated_rows_under_a_design():
    counts = 1 + np.arange(400) % 3
    rows = np.arange(400).repeat(counts)
    for design in ({"strata": STRATA}, {"cluster": CLUSTER}):
        design |= {"survey_weights": WEIGHTS, "group": np.arange(400) % 7 > 2}
        options = {"invariance": ["slopes", "intercepts", "free_means", "free_var"], "tol": 1e-9}
        weighted = pyirt.multiple_group(DATA, freq_weights=counts, **design, **options)
        repeated = {name: values[rows] for name, values in design.items()}
        expected = pyirt.multiple_group(DATA.to_numpy()[rows], **repeated, **options).vcov
        np.testing.assert_allclose(weighted.vcov, expected, atol=1e-8)


def test_a_cluster_without_answers_was_still_sampled():
    emptied = DATA.mask(pd.Series(CLUSTER == 0))
    with_it = pyirt.mirt(emptied, cluster=CLUSTER).vcov
    without = pyirt.mirt(DATA[80:], cluster=CLUSTER[80:]).vcov
    np.testing.assert_allclose(with_it / without, (5 / 4) / (4 / 3), rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": CLUSTER, "cluster": CLUSTER}, "only one cluster"),
        ({"cluster": np.where(STRATA == 1, np.nan, CLUSTER)}, "cluster is missing in rows 1, 5"),
        ({"survey_weights": WEIGHTS, "se_type": "crossprod"}, "ignores how the sample was drawn"),
        ({"se_type": "SEM"}, "not known"),
    ],
)
def test_a_design_that_gives_no_errors_is_refused(options, message):
    with pytest.raises(pyirt.PyirtError, match=message):
        pyirt.mirt(DATA, **options)


@pytest.mark.parametrize("itemtype", ["2PL", "3PL", "graded", "gpcm", "nominal", "Rasch"])
def test_difficulties_get_their_errors_by_the_delta_method(itemtype):
    study = ItemRecipe(500, 5, categories=2 if "PL" in itemtype else 3).for_mirt(itemtype)
    fit = pyirt.mirt(study.data, se=True, **study.options)
    found = fit.confint(irt_pars=True).query("item != 'GROUP'")

    def coefficients(x):
        table = fit.parameters
        table.loc[table.free, "value"] = x
        at = pyirt.mirt(study.data, itemtype=itemtype, pars=table, max_iter=0)
        return at.coef(irt_pars=True).stack()[found.index].to_numpy()

    x = fit.table.value[fit.table.free]
    slopes = plain.jacobian(coefficients, x)
    np.testing.assert_allclose(found.estimate, coefficients(x))
    np.testing.assert_allclose(found.se**2, np.diag(slopes.T @ fit.vcov @ slopes), rtol=1e-6)
    assert len(found) >= fit.npar - 1


def test_the_interval_of_a_probability_stays_inside_zero_and_one():
    fit = pyirt.mirt(DATA, "F = 1-5\nPRIOR = (1-5, g, norm, -3, 2)", "3PL", se=True)
    guessing = fit.confint(0.99).xs("g", level="name")
    assert (guessing.estimate < 2.5 * guessing.se).all()
    assert (guessing["CI_0.5"] > 0).all()


def test_a_wald_test_is_the_quadratic_form_however_it_is_written():
    fit = pyirt.mirt(DATA, se=True)
    matrix = np.zeros((2, 10))
    matrix[:, 0], matrix[0, 2], matrix[1, 4] = 1, -1, -1
    gaps = matrix @ fit.table.value[:-2] - [0, 0.5]
    statistic = gaps @ np.linalg.solve(matrix @ fit.vcov.to_numpy() @ matrix.T, gaps)
    named = [{("item 0", "a1"): 1, (other, "a1"): -1} for other in ("item 1", "item 2")]
    for hypotheses in (matrix, named, pd.DataFrame(matrix, columns=fit.vcov.index).iloc[:, ::-1]):
        test = fit.wald(hypotheses, [0, 0.5])
        assert test.tolist() == pytest.approx([statistic, 2, stats.chi2.sf(statistic, 2)])


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [
        ({("item 0", "g"): 1}, "not a free parameter"),
        ({("item 0", "a1"): 1, ("item 1", "a1"): -1}, "model's own ties"),
        ([[1, 0]], "a row of 9 numbers"),
        ("a1.1 = a1.5", "maps parameters to weights"),
    ],
)
def test_a_hypothesis_that_cannot_be_tested_is_refused(hypotheses, message):
    with pytest.raises(pyirt.ModelError, match=message):
        pyirt.mirt(DATA, "F = 1-5\nCONSTRAIN = (1-2, a1)", se=True).wald(hypotheses)


def test_tests_for_simple_random_samples_give_no_p_under_clusters():
    small, large = (pyirt.mirt(DATA, itemtype=t, cluster=CLUSTER) for t in ("Rasch", "2PL"))
    assert pyirt.anova(small, large).p.isna().all()
    assert large.m2().p.isna().all()


def test_a_subgroup_has_the_degrees_of_freedom_of_its_own_clusters():
    fit = pyirt.mirt(DATA, cluster=CLUSTER, survey_weights=CLUSTER < 3)
    with pytest.raises(pyirt.ModelError, match="has 2 degrees of freedom"):
        fit.wald(np.eye(10)[:3])
    with pytest.raises(pyirt.DataError, match="single cluster"):
        pyirt.mirt(DATA, cluster=CLUSTER, survey_weights=CLUSTER == 0)
    with pytest.raises(pyirt.DataError, match="Group True lies in a single cluster"):
        pyirt.multiple_group(DATA, group=CLUSTER == 0, cluster=CLUSTER)


def test_priors_do_not_fade_with_the_scale_of_survey_weights():
    model = "F = 1-5\nPRIOR = (1-5, g, norm, -1.4, 0.5)"
    plainly = pyirt.mirt(DATA, model, "3PL", se=True)
    ones, large = (
        pyirt.mirt(DATA, model, "3PL", se=True, survey_weights=[w] * 400) for w in (1, 3e4)
    )
    np.testing.assert_allclose(
        large.parameters[["value", "se"]], ones.parameters[["value", "se"]], atol=1e-4
    )
    np.testing.assert_allclose(large.parameters.se, plainly.parameters.se, rtol=0.25)


def test_a_sandwich_variance_of_zero_is_missing_and_named():
    data = ItemRecipe(persons=400, items=5, categories=3).for_mirt("rsm").data
    data = pd.DataFrame(data).set_axis(list("abcde"), axis=1).astype(float)
    data["a"] = data["e"] = [0, 1, 2] + [np.nan] * 397  # c of e is their difference
    with pytest.warns(pyirt.ConvergenceWarning, match="No standard error for 'c of e'"):
        fit = pyirt.mirt(data, 1, "rsm", se_type="sandwich")
    assert np.isnan(np.diag(fit.vcov)).sum() == 1
