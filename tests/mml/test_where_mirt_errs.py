"""Cases in which mirt's default is wrong, each against a formula. Others are with their topics."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, logsumexp

import pyirt

import plain
from support import responses


def test_the_variance_is_the_maximum_of_the_likelihood():
    data = responses(1000, 15, slope=3.0)
    fit, as_mirt = (pyirt.mirt(data, itemtype="Rasch", compat=flag) for flag in (False, True))
    slopes, intercepts, _, variance = plain.model_of(fit.table.value)
    best = optimize.minimize_scalar(
        lambda v: -plain.person_logliks(data, slopes, intercepts, 0, v).sum(), (5, 12)
    )
    assert variance == pytest.approx(best.x, abs=1e-3)
    assert as_mirt.latent.cov.iat[0, 0] < 0.9 * variance


def test_many_sharp_graded_items_are_integrated_accurately():
    intercepts = np.linspace(-4, 4, 60)[:, None] + [4.5, 1.5, -1.5, -4.5]
    data = pyirt.simdata(4.0, intercepts, 400, seed=0)
    fit, theta = pyirt.mirt(data), np.linspace(-7, 7, 1401)
    logs = np.tile(-(theta**2) / 2 - logsumexp(-(theta**2) / 2), (400, 1))
    for (_, codes), (slope, *cuts) in zip(data.items(), fit.coef().to_numpy(), strict=True):
        above = expit(slope * theta + np.array([np.inf, *cuts, -np.inf])[:, None])
        logs += np.log(np.maximum(-np.diff(above, axis=0), 1e-300))[codes]
    assert fit.loglik == pytest.approx(logsumexp(logs, axis=1).sum(), abs=1e-3)
    assert "mirt's fixed grid is too coarse" in fit.notes[-1]


def test_a_3pl_without_priors_reaches_its_optimum():
    data, theta = responses(1000, 10, guessing=0.2, seed=3), np.linspace(-8, 8, 161)
    fit, codes = pyirt.mirt(data, itemtype="3PL"), data.to_numpy()

    def loglik(x):
        slopes, intercepts, guessing = x.reshape(10, 3).T[:, :, None]
        right = guessing + (1 - guessing) * expit(slopes * theta + intercepts)
        logs = codes @ np.log(right) + (1 - codes) @ np.log1p(-right) - theta**2 / 2
        return logsumexp(logs, axis=1).sum()

    x = fit.table.value[fit.table.free]
    bounds = [(None, None), (None, None), (0, 0.99)] * 10
    assert fit.converged
    assert -optimize.minimize(lambda at: -loglik(at), x, bounds=bounds).fun < loglik(x) + 1e-5


def test_a_given_group_mean_is_evaluated_as_given():
    data, group = responses(600, 6, groups=2), np.arange(600) % 2
    options = {"group": group, "invariance": ["slopes", "intercepts", "free_means"]}
    table = pyirt.multiple_group(data, **options).parameters
    table.loc[len(table) - 2, "value"] = 1.07
    fit = pyirt.multiple_group(data, **options, pars=table, max_iter=0)
    models = (plain.model_of(part.value) for _, part in table.groupby("group"))
    expected = sum(plain.person_logliks(data[group == g], *m).sum() for g, m in enumerate(models))
    assert (fit.latent.means.iloc[1], fit.loglik) == pytest.approx((1.07, expected))


def test_a_gap_in_the_codes_is_remembered_when_scoring():
    data = responses(categories=3).replace({0: 1, 1: 3, 2: 4})
    fit = pyirt.mirt(data)
    for row in range(5):
        np.testing.assert_allclose(fit.fscores(data=data.iloc[[row]]), fit.fscores().iloc[[row]])


def test_a_wle_in_groups_uses_the_persons_own_missing_answers():
    data, group = responses(600, 8, groups=2, missing="random"), np.arange(600) % 2
    fit = pyirt.multiple_group(data, group=group)
    for row, score in enumerate(fit.fscores("WLE").F1[:40]):
        given = data.iloc[row].dropna()
        slopes, intercepts = fit.coef().loc[group[row]].loc[given.index].to_numpy().T[:2]
        p = expit(slopes * score + intercepts)
        bias = (slopes**3 * p * (1 - p) * (1 - 2 * p)).sum() / (2 * (slopes**2 * p * (1 - p)).sum())
        assert slopes @ (given - p) + bias == pytest.approx(0, abs=1e-7)
