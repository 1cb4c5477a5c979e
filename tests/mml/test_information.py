import numpy as np
import pytest

import pyirt

import plain
from support import pars, responses

close = np.testing.assert_allclose


def logliks_by_free_parameters(data, fit):
    def logliks(x):
        values = fit.table.value.copy()
        values[fit.table.free] = x
        return plain.person_logliks(data, *plain.model_of(values), n_nodes=161, reach=8)

    return logliks, fit.table.value[fit.table.free]


@pytest.mark.parametrize("missing", [None, "random"])
@pytest.mark.parametrize("itemtype", ["2PL", "Rasch", ["Rasch", "2PL"] * 3])
def test_vcov_is_the_inverse_hessian(itemtype, missing):
    data = responses(300, 6, missing=missing)
    fit = pyirt.mirt(data, itemtype=itemtype, se=True, tol=1e-9)
    logliks, x = logliks_by_free_parameters(data, fit)
    close(np.linalg.inv(fit.vcov), -plain.hessian(lambda x: logliks(x).sum(), x), atol=1e-4)


def test_a_free_mean_and_variance_have_their_errors():
    data = responses(300, 5)
    edits = [("item 0", "a1", False), ("item 0", "d", False)]
    edits += [("GROUP", "MEAN_1", True), ("GROUP", "COV_11", True)]
    fit = pyirt.mirt(data, pars=pars(*edits, columns=("item", "name", "free")), se=True, tol=1e-9)
    logliks, x = logliks_by_free_parameters(data, fit)
    close(np.linalg.inv(fit.vcov), -plain.hessian(lambda x: logliks(x).sum(), x), atol=1e-4)


def test_survey_weights_give_a_sandwich_that_ignores_their_scale():
    data, weights = responses(300, 5), np.random.default_rng(0).lognormal(0, 0.5, 300)
    fit = pyirt.mirt(data, survey_weights=weights, se=True, tol=1e-9)
    logliks, x = logliks_by_free_parameters(data, fit)
    bread = np.linalg.inv(plain.hessian(lambda x: weights @ logliks(x), x))
    scores = plain.jacobian(logliks, x) * weights
    close(fit.vcov, bread @ scores @ scores.T @ bread, atol=1e-6)
    close(pyirt.mirt(data, survey_weights=1e4 * weights, se=True).vcov, fit.vcov, atol=1e-5)


def test_sparse_answers_give_the_information_of_the_formula():
    random = np.random.default_rng(0)
    data = responses(1500, 70).to_numpy().copy()
    data[random.permuted(np.tile(np.arange(70) >= 3, (1500, 1)), axis=1)] = np.nan
    fit = pyirt.mirt(data, itemtype="Rasch", se=True, tol=1e-9)
    logliks, x = logliks_by_free_parameters(data, fit)
    directions = random.normal(size=(3, x.size))
    numeric = plain.hessian(lambda step: logliks(x + step @ directions).sum(), np.zeros(3))
    close(directions @ np.linalg.inv(fit.vcov) @ directions.T, -numeric, rtol=1e-5)


def test_a_singular_information_matrix_names_its_parameters():
    flat = [(f"item {n}", "a1", 0.0, False) for n in range(4)]
    edits = pars(*flat, columns=("item", "name", "value", "free"))
    with pytest.warns(pyirt.ConvergenceWarning, match="singular in 'a1 of item 4'"):
        fit = pyirt.mirt(responses(300, 5), pars=edits, se=True, tol=1e-10)
    assert fit.vcov.isna().all(axis=None)


def test_vcov_needs_se():
    with pytest.raises(pyirt.ModelError, match="se=True"):
        _ = pyirt.mirt(responses()).vcov
