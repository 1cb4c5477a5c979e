import numpy as np
import pandas as pd
import pytest
from scipy.special import log_expit, logsumexp

import pyirt

import plain


def sample(n=400, items=6, seed=0):
    random = np.random.default_rng(seed)
    people = pd.DataFrame({"x": random.normal(size=n), "g": random.choice(list("abc"), n)})
    theta = 0.5 * people.x + 0.4 * (people.g == "b") + random.normal(size=n)
    data = pyirt.simdata(1.3, np.linspace(-1, 1, items), theta=theta, seed=random).astype(float)
    return data.mask(random.random(data.shape) < 0.1), people


DATA, PEOPLE = sample()
DESIGN = np.column_stack([PEOPLE.x, PEOPLE.g == "b", PEOPLE.g == "c"])
WEIGHTS = np.random.default_rng(1).integers(1, 4, len(DATA))


def log_posterior(values):
    slopes, intercepts, mean, variance = plain.model_of(values[:-3])
    theta = np.linspace(-10, 10, 201)
    logits = np.outer(slopes, theta) + intercepts[:, None]
    prior = -((theta - mean - (DESIGN @ values[-3:])[:, None]) ** 2) / (2 * variance)
    prior -= logsumexp(prior, axis=1, keepdims=True)
    codes = DATA.to_numpy()
    return theta, (codes == 1) @ log_expit(logits) + (codes == 0) @ log_expit(-logits) + prior


def fitted(**options):
    return pyirt.mirt(DATA, **{"covdata": PEOPLE, "formula": "~ x + g", "tol": 1e-9} | options)


FIXED_ITEM = "F = 1-6\nSTART = (1, a1, 1.3), (1, d, -1)\nFIXED = (1, a1, d)\nMEAN = F\nCOV = F*F"


@pytest.mark.parametrize(
    "options",
    [{}, {"itemtype": "Rasch"}, {"model": FIXED_ITEM}, {"itemtype": "Rasch", "theta_lim": (-9, 9)}],
    ids=["2PL", "Rasch", "free moments", "fixed grid"],
)
def test_the_fit_is_the_optimum_of_the_formula_and_vcov_its_curvature(options):
    fit = fitted(freq_weights=WEIGHTS, se=True, **options)
    values, free = fit.table.value, fit.table.free

    def logliks(x):
        moved = values.copy()
        moved[free] = x
        return logsumexp(log_posterior(moved)[1], axis=1)

    assert fit.loglik == pytest.approx(WEIGHTS @ logliks(values[free]), abs=1e-5)
    scores = plain.jacobian(logliks, values[free])
    assert np.abs(scores @ WEIGHTS).max() < 1e-4
    inverse = np.linalg.inv(-plain.hessian(lambda x: WEIGHTS @ logliks(x), values[free]))
    np.testing.assert_allclose(fit.vcov, inverse, atol=1e-6)
    sandwich = inverse @ (scores * WEIGHTS**2) @ scores.T @ inverse
    np.testing.assert_allclose(
        fitted(survey_weights=WEIGHTS, se=True, **options).vcov, sandwich, atol=1e-5
    )


def test_each_person_is_scored_with_their_own_prior():
    fit = fitted(itemtype="Rasch")
    theta, logs = log_posterior(fit.table.value)
    posterior = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    np.testing.assert_allclose(fit.fscores().F1, posterior @ theta, atol=1e-8)
    np.testing.assert_allclose(fit.fscores("MAP").F1, theta[logs.argmax(axis=1)], atol=0.051)
    draws = fit.fscores(data=DATA[:3], covdata=PEOPLE[:3], plausible_draws=40_000, seed=1)
    np.testing.assert_allclose(draws.mean(axis=1), posterior[:3] @ theta, atol=0.015)
    for method in ("EAP", "MAP"):
        new = fit.fscores(method, DATA.iloc[[7, 2]], covdata=PEOPLE)
        np.testing.assert_allclose(new, fit.fscores(method).iloc[[7, 2]], atol=1e-7)


@pytest.mark.parametrize("itemtype", ["2PL", "Rasch", "gpcmIRT"])
@pytest.mark.parametrize(("origin", "unit"), [(10, 1), (1990, 10), (0, 1e6), (0, 1e-6)])
def test_a_covariates_origin_and_unit_do_not_matter(itemtype, origin, unit):
    plainly = fitted(itemtype=itemtype, se=True, tol=None)
    moved = PEOPLE.assign(x=origin + unit * PEOPLE.x)
    fit = fitted(itemtype=itemtype, covdata=moved, se=True, tol=None)
    assert fit.converged
    assert fit.loglik == pytest.approx(plainly.loglik, abs=1e-4)
    np.testing.assert_allclose(fit.betas * [unit, 1, 1], plainly.betas, atol=1e-5)
    errors = fit.parameters.se.tail(3) * [unit, 1, 1]
    np.testing.assert_allclose(errors, plainly.parameters.se.tail(3), rtol=1e-3)
    for method in ("EAP", "EAPsum"):
        gaps = fit.fscores(method).F1 - plainly.fscores(method).F1
        np.testing.assert_allclose(gaps, origin * fit.betas.x, atol=1e-3)


def test_frequency_weights_are_repeated_rows():
    rows = np.arange(len(DATA)).repeat(WEIGHTS)
    data, people = (table.iloc[rows].reset_index(drop=True) for table in (DATA, PEOPLE))
    repeated = pyirt.mirt(data, covdata=people, formula="~ x + g", tol=1e-9)
    np.testing.assert_allclose(fitted(freq_weights=WEIGHTS).betas, repeated.betas, atol=1e-7)


def test_the_formula_is_read_as_in_r():
    people = PEOPLE.assign(n=np.arange(len(PEOPLE)) % 4)
    squared = fitted(covdata=people, formula="~ I(n^2) + factor(g)").betas
    by_hand = fitted(covdata=people.assign(square=people.n**2), formula="~ square + g").betas
    np.testing.assert_allclose(squared, by_hand)


def test_covdata_follows_the_persons_labels():
    np.testing.assert_allclose(fitted(covdata=PEOPLE[::-1]).betas, fitted().betas)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": None}, "needs both covdata and a formula"),
        ({"formula": "~ age"}, "columns are 'x', 'g'"),
        ({"formula": "x ~ g"}, "only a right-hand side"),
        ({"formula": "~ 1"}, "must have 1 to"),
        ({"formula": "~ x + I(2 * x)"}, "constant or collinear"),
        ({"formula": "~ 0 + g"}, "constant or collinear"),
        ({"covdata": PEOPLE.assign(x=3.0)}, "'x' are constant"),
        ({"covdata": PEOPLE.mask(PEOPLE.index.to_series() == 5)}, "missing or infinite in rows 5"),
        ({"covdata": PEOPLE.astype(str)}, "'x' is text"),
        ({"covdata": PEOPLE[:50]}, "does not hold each person's label"),
        ({"dentype": "empiricalhist"}, "only one of them"),
    ],
)
def test_a_bad_regression_is_refused(options, message):
    with pytest.raises(pyirt.PyirtError, match=message):
        fitted(**options)


def test_new_people_need_known_covariates():
    fit = fitted()
    with pytest.raises(pyirt.DataError, match="as covdata="):
        fit.fscores(data=DATA)
    with pytest.raises(pyirt.ModelError, match="does not fit covdata"):
        fit.fscores(data=DATA, covdata=PEOPLE.assign(g="z"))
    np.testing.assert_allclose(fit.fscores("WLE", DATA), fit.fscores("WLE"))


@pytest.mark.parametrize("formula", ["~ I(x > 0)", "~ center(x)", "~ `x` + g", "~ ."])
def test_only_those_who_count_need_their_covariates(formula):
    people = PEOPLE.assign(x=PEOPLE.x.mask(PEOPLE.index == 5)).convert_dtypes()
    with pytest.raises(pyirt.DataError, match=r"in rows 5\."):
        fitted(covdata=people, formula=formula)
    fit = fitted(covdata=people, formula=formula, freq_weights=PEOPLE.index != 5)
    assert fit.fscores().F1.isna().tolist() == list(PEOPLE.index == 5)
    new = fit.fscores(data=DATA[:3], covdata=people)
    np.testing.assert_allclose(new, fit.fscores()[:3], atol=1e-7)


def test_columns_that_the_formula_does_not_use_do_not_matter():
    people = pd.DataFrame({"video": PEOPLE.x, "id": PEOPLE.index.astype(str), "blank": np.nan})
    assert fitted(covdata=people, formula="~ video").betas.size == 1


def test_a_level_with_only_perfect_scores_is_named():
    with pytest.raises(pyirt.ModelError, match="'top' has no finite estimate"):
        fitted(covdata=PEOPLE.assign(top=(DATA.min(axis=1) == 1) * 1), formula="~ top")


def test_nearly_collinear_powers_converge():
    people = PEOPLE.assign(year=1990 + 10 * PEOPLE.x)
    raw = fitted(covdata=people, formula="~ year + I(year^2)", tol=None)
    assert raw.loglik == pytest.approx(fitted(formula="~ x + I(x^2)").loglik, abs=1e-3)
