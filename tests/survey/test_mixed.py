import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import pyirt
from pyirt import DataError, DataWarning, ModelError
from pyirt.survey.mixed.deviance import Deviance
from pyirt.survey.mixed.formula import columns_of
from validation.strategies import mixed_studies
from validation.survey_recipes import SchoolRecipe

close = np.testing.assert_allclose
DATA = SchoolRecipe(30, 14, correlation=0.5).study().data
SLOPES = "y ~ x + u + (1 + x | school)"


def dense_loglik(fit, g, sigma2):
    """By the multivariate normal density of each school."""
    problem, total, information = fit.problem, 0.0, 0.0
    for school in range(len(problem.clusters)):
        rows = problem.cluster_of == school
        x, z = problem.fixed.values[rows], problem.random.values[rows]
        variance = z @ g @ z.T + np.diag(sigma2 / problem.weights[rows])
        total += stats.multivariate_normal.logpdf(
            problem.outcome[rows], x @ fit.estimates, variance
        )
        information = information + x.T @ np.linalg.solve(variance, x)
    if problem.reml:
        total -= (np.linalg.slogdet(information)[1] - len(information) * np.log(2 * np.pi)) / 2
    return total, np.linalg.inv(information)


@given(mixed_studies(False))
def test_the_likelihood_is_the_normal_density_at_its_peak(study):
    fit = pyirt.mixed_model(study.formula, study.data, **study.options)
    loglik, covariance = dense_loglik(fit, fit.g, fit.sigma2)
    assert fit.converged
    close(fit.loglik, loglik, atol=1e-7)
    close(fit.vcov, covariance, rtol=1e-7, atol=1e-12 * np.abs(covariance).max())
    for g, sigma2 in (
        (fit.g + 0.01 * fit.sigma2 * np.eye(len(fit.g)), fit.sigma2),
        (fit.g, 1.01 * fit.sigma2),
    ):
        assert dense_loglik(fit, g, sigma2)[0] < loglik


@pytest.mark.parametrize("options", [{}, {"reml": False}, {"survey_weights": 1 + DATA["w"] ** 2}])
def test_derivatives_match_differences(options):
    deviance = Deviance(pyirt.mixed_model("y ~ x + (x + w | school)", DATA, **options).problem)
    factor, free = np.tril(np.random.default_rng(0).normal(0, 0.4, (3, 3))), deviance.problem.free
    gradient, hessian = deviance.derivatives(deviance.at(factor))
    for number, place in enumerate(zip(*free, strict=True)):
        nudge = np.zeros((3, 3))
        nudge[place] = 1e-5
        up, down = deviance.at(factor + nudge), deviance.at(factor - nudge)
        close(gradient[number], (up.deviance - down.deviance) / 2e-5, rtol=1e-6)
        close(
            hessian[number],
            (deviance.derivatives(up)[0] - deviance.derivatives(down)[0]) / 2e-5,
            atol=1e-5,
        )


def test_survey_weights_count_pupils_and_schools():
    counts, copies = 1 + np.arange(len(DATA)) % 2, 1 + DATA["school"] % 3
    weighted = pyirt.mixed_model(SLOPES, DATA, survey_weights=(counts, copies), c_weights=True)
    pupils = DATA.loc[DATA.index.repeat(counts)]
    everyone = pd.concat(pupils[pupils["school"] % 3 >= n].assign(copy=n) for n in range(3))
    expanded = pyirt.mixed_model("y ~ x + u + (1 + x | copy:school)", everyone, reml=False)
    for name in ("loglik", "estimates", "g", "sigma2"):
        close(getattr(weighted, name), getattr(expanded, name), rtol=1e-7)
    overall = pyirt.mixed_model(SLOPES, DATA, survey_weights=(50 * counts * copies, 50 * copies))
    close(overall.fixed, weighted.fixed, rtol=1e-7)


def test_robust_errors_are_the_dense_sandwich():
    upper = 1 + DATA["u"] ** 2
    fit = pyirt.mixed_model(SLOPES, DATA, survey_weights=(upper * (1 + DATA["w"] ** 2), upper))
    information, scores = 0, []
    for _, rows in DATA.groupby("school"):
        x, weight = np.column_stack([np.ones(len(rows)), rows[["x", "u"]]]), upper[rows.index[0]]
        variance = x[:, :2] @ fit.g @ x[:, :2].T + np.diag(fit.sigma2 / (1 + rows["w"] ** 2))
        weighted = weight * np.linalg.solve(variance, x).T
        information = information + weighted @ x
        scores.append(weighted @ (rows["y"] - x @ fit.estimates))
    bread = np.linalg.inv(information)
    close(fit.vcov, 30 * bread @ np.cov(np.transpose(scores)) @ bread, rtol=1e-11)


def test_units_origins_and_row_order_cost_no_digits():
    fit = pyirt.mixed_model(SLOPES, DATA)
    moved = pyirt.mixed_model(SLOPES, DATA.assign(x=1e4 * DATA["x"] + 1e7, y=DATA["y"] + 1e6)[::-1])
    close(moved.fixed["t"][1:], fit.fixed["t"][1:], rtol=1e-6)
    close([moved.sigma2, 1e8 * moved.g[1, 1]], [fit.sigma2, fit.g[1, 1]], rtol=1e-6)


def test_a_variance_at_the_boundary_is_reported():
    flat = DATA.assign(y=pyirt.center_within(DATA["y"], DATA["school"]))
    fit = pyirt.mixed_model("y ~ 1 + (1 | school)", flat)
    assert fit.singular
    assert "the variance of (Intercept) is 0" in fit.notes[0]
    close([fit.g.item(), fit.sigma2], [0, flat["y"].var()], atol=1e-12)
    assert not pyirt.mixed_model(SLOPES, DATA).singular


@pytest.mark.parametrize("terms", ["x * u + w", "0 + x:w", "x + u - 1", "1", "`a b` + x"])
def test_plain_products_equal_formulaics_columns(terms):
    data = DATA.assign(**{"a b": DATA["w"].astype("Float64")})
    quick, general = columns_of(terms, data), columns_of(f"{terms} + I(u) - I(u)", data)
    assert quick.names == general.names
    close(quick.values, general.values)


def test_missing_rows_are_named_and_transformed_outcomes_work():
    holes = DATA.assign(
        x=DATA["x"].mask(DATA.index == 3), school=DATA["school"].mask(DATA.index == 9)
    )
    with pytest.warns(DataWarning, match="rows 3, 9"):
        fit = pyirt.mixed_model("exp(y / 5) ~ x + I(x^2) + (1 | school)", holes)
    kept = DATA.drop([3, 9]).eval("e = exp(y / 5)\ns = x**2")
    close(fit.fixed, pyirt.mixed_model("e ~ x + s + (1 | school)", kept).fixed)


def test_centring_splits_a_column_into_two_parts():
    values, school = pd.Series([1, 3, np.nan, 10], list("abcd")), ["p", "p", "p", "q"]
    close(pyirt.cluster_means(values, school, [3, 1, 1, 1]), [1.5, 1.5, 1.5, 10])
    close(pyirt.center_within(values, school), [-1, 1, np.nan, 0])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {}, "a random part in brackets"),
        ("y ~ x + (1 | school) + (1 | kind)", {}, "two levels"),
        ("y ~ x + (1 | kind/school)", {}, "country:school"),
        ("y ~ x + (1 | class)", {}, "no column 'class'"),
        ("y ~ z + (1 | school)", {}, "does not fit the data"),
        ("kind ~ x + (1 | school)", {}, "one numeric column"),
        ("y ~ x + I(2 * x) + (1 | school)", {}, r"'I\(2 \* x\)' is constant, or follows"),
        ("y ~ x + (1 | w)", {}, "too few"),
        ("y ~ (1 | school) + (x | school)", {}, "repeat"),
        (SLOPES, {"weights": ["u", "u"]}, "survey_weights= for one level or two"),
        ("y ~ x + w + u + (1 | kind)", {"survey_weights": DATA["u"] ** 2}, "need more clusters"),
        (SLOPES, {"weights": "x"}, "not negative"),
        (SLOPES, {"survey_weights": (DATA["u"] ** 2, DATA["x"] ** 2)}, "varies within cluster 1"),
        (SLOPES, {"survey_weights": DATA["u"] ** 2, "reml": True}, "no REML"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, message):
    with pytest.raises((DataError, ModelError), match=message):
        pyirt.mixed_model(formula, DATA, **options)


def test_levels_come_from_the_rows_that_count_and_r_spellings_work():
    kinds = pd.Categorical(DATA["kind"], list("zabc"))
    options = {"weights": (DATA["kind"] != "a") * 1.0}
    fit = pyirt.mixed_model(
        "y ~ as.factor(kind) + I(x - mean(x)) + (1 | factor(school))",
        DATA.assign(kind=kinds),
        **options,
    )
    kept = DATA[DATA["kind"] != "a"].eval("x = x - x.mean()")
    close(fit.fixed, pyirt.mixed_model("y ~ kind + x + (1 | school)", kept).fixed)


def test_slips_in_the_data_do_not_pass_in_silence():
    with pytest.warns(DataWarning, match="9999"):
        pyirt.mixed_model(SLOPES, DATA.assign(y=DATA["y"].mask(DATA.index < 3, 9999)))
    with pytest.raises(DataError, match=r"'u' holds numbers, and also '\.'"):
        pyirt.mixed_model(
            SLOPES, DATA.assign(u=DATA["u"].round().astype(str).mask(DATA.index < 3, "."))
        )


def test_a_tiny_first_variance_with_perfect_correlation_is_reached():
    study = SchoolRecipe(
        schools=31,
        size=35,
        formula=1,
        intercept_sd=0.1,
        correlation=-0.9,
        weights="precision",
        reml=False,
        seed=3941,
    ).study()
    fit = pyirt.mixed_model(study.formula, study.data, **study.options)
    assert fit.converged
    assert fit.loglik == pytest.approx(-1124.82005885, abs=1e-7)  # lme4's, tightly converged
