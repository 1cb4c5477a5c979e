import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pyirt

import plain
from support import prior, responses

DENSITIES = {
    ("d", "norm", 0.5, 0.3): lambda x: stats.norm.logpdf(x, 0.5, 0.3),
    ("a1", "lnorm", 0.7, 0.2): lambda x: stats.lognorm.logpdf(x, 0.2, scale=np.exp(0.7)),
    ("g", "norm", -1.4, 0.5): lambda x: stats.norm.logpdf(special.logit(x), -1.4, 0.5),
    ("g", "expbeta", 5, 17): lambda x: stats.beta.logpdf(x, 5, 17),
}


@pytest.mark.parametrize("chosen", DENSITIES)
def test_the_estimate_is_the_posterior_mode_and_vcov_its_curvature(chosen):
    data, name = pyirt.example_data("LSAT7"), chosen[0]
    priors = pd.concat(prior(item, *chosen) for item in data)
    fit = pyirt.mirt(data, 1, "3PL" if name == "g" else "2PL", pars=priors, se=True, tol=1e-9)
    table = fit.parameters
    patterns, counts = np.unique(data, axis=0, return_counts=True)
    theta = np.linspace(-8, 8, 161)

    def log_posterior(x):
        values = table.assign(
            value=table.value.mask(table.free, pd.Series(x, table.index[table.free]))
        )
        a, d, g = (values.value[values.name == key].to_numpy()[:, None] for key in ("a1", "d", "g"))
        right = special.expit(a * theta + d)
        right = g + (1 - g) * right if g.size else right
        likelihood = np.exp(patterns @ np.log(right) + (1 - patterns) @ np.log1p(-right))
        loglik = counts @ np.log(likelihood @ stats.norm.pdf(theta) * 0.1)
        return loglik + DENSITIES[chosen](values.value[values.name == name]).sum()

    x = table.value[table.free].to_numpy()
    np.testing.assert_allclose(plain.jacobian(log_posterior, x, 1e-6), 0, atol=1e-4)
    directions = np.random.default_rng(0).normal(size=(3, x.size))
    numeric = plain.hessian(lambda step: log_posterior(x + step @ directions), np.zeros(3))
    np.testing.assert_allclose(
        directions @ np.linalg.inv(fit.vcov) @ directions.T, -numeric, rtol=1e-3
    )


def test_without_priors_a_3pl_reaches_its_bounds_and_beats_the_2pl():
    data = responses(2000, 10)
    fit = pyirt.mirt(data, itemtype="3PL")
    assert fit.converged
    assert (fit.coef().g == 0).any()
    assert fit.notes[0].startswith("At a bound: 'g of item")
    assert fit.loglik > pyirt.mirt(data).loglik


def test_a_3pl_recovers_its_asymptotes():
    fit = pyirt.mirt(responses(50_000, 15, slope=2.0, guessing=0.2, easiness=-1.0), itemtype="3PL")
    np.testing.assert_allclose(fit.coef().g, 0.2, atol=0.04)


def test_a_reversed_item_is_found_in_both_parameterisations():
    data = responses(500, 6, categories=4, reversed_items=1)
    steps, intercepts = (pyirt.mirt(data, itemtype=name) for name in ("gpcmIRT", "gpcm"))
    assert steps.coef().a1.iloc[0] < 0
    np.testing.assert_allclose(steps.coef().iloc[:, :4], intercepts.coef(irt_pars=True), atol=1e-4)
