"""Each way of integrating, against the plain one and against the others."""

import numpy as np
import pytest
from scipy import optimize

import pyirt
from pyirt.mml.grid import Grid
from pyirt.mml.multi import rules
from pyirt.mml.multi.climb import USUAL, likelihood_of
from pyirt.mml.multi.group import GroupModel, Patterns
from pyirt.mml.specification import specify
from validation.factor_recipes import FactorRecipe

import plain
from plain_factors import (
    integrated,
    log_joint,
    parts_of,
    related,
    simple_slopes,
    simple_syntax,
    simulated,
)

close = np.testing.assert_allclose
SYNTAX = "A = 1-5\nB = 4-8\nCOV = A*B"
DATA = simulated(simple_slopes(2, 4), related(2, 0.5), 500, 3).mask(lambda x: x.cumsum() % 11 == 3)


@pytest.fixture
def own_points(monkeypatch):
    """Makes any model take the method of many factors."""
    return lambda: monkeypatch.setattr(rules, "suits_a_lattice", lambda *_: False)


def test_three_close_factors_are_integrated_where_mirts_grid_fails():
    data = simulated(simple_slopes(3, 10, 2.0, 0.0), related(3, 0.85), 300)
    fit = pyirt.mirt(data, simple_syntax(3, 10))
    logliks, scores = integrated(data, *parts_of(fit), n_nodes=57)
    assert fit.loglik == pytest.approx(logliks.sum(), abs=1e-3)
    close(fit.fscores(), scores, atol=1e-6)
    assert "mirt's grid of 15 nodes per factor is too coarse" in fit.notes[-1]
    with pytest.warns(pyirt.ConvergenceWarning, match="collapsed onto a diagonal"):
        pyirt.mirt(data, simple_syntax(3, 10), compat=True)


def test_specific_factors_share_an_axis_without_changing_the_integral():
    slopes = np.column_stack(
        [np.full(9, 1.3), np.eye(2)[[0, 1] * 4 + [0]] * (np.arange(9) > 0)[:, None]]
    )
    data = simulated(slopes * np.linspace(0.7, 1.4, 9)[:, None], np.eye(3), 300, 3)
    pars = pyirt.bfactor(data, [None] + [2, 1] * 4, max_iter=0).parameters
    pars.loc[pars["item"] == "GROUP", "value"] = [0.2, -0.3, 0.4, 1.2, 0, 0, 0.7, 0, 1.5]
    fit = pyirt.bfactor(data, [None] + [2, 1] * 4, pars=pars, max_iter=0, tol=1e-8)
    logliks, scores = integrated(data, *parts_of(fit))
    assert fit.loglik == pytest.approx(logliks.sum(), abs=1e-5)
    close(fit.fscores(), scores, atol=1e-6)


def test_uncorrelated_scales_are_so_many_fits_of_one_factor():
    data = simulated(simple_slopes(12, 4), np.eye(12), 400)
    fit = pyirt.mirt(data, simple_syntax(12, 4).rpartition("\n")[0])
    apart = [pyirt.mirt(data.iloc[:, 4 * n : 4 * n + 4]) for n in range(12)]
    assert fit.loglik == pytest.approx(sum(each.loglik for each in apart), abs=1e-3)
    close(fit.fscores()[["F7", "SE_F7"]], apart[6].fscores(), atol=1e-3)


@pytest.mark.parametrize("method", ["lattice", "grid", "own points"])
@pytest.mark.parametrize(
    ("kind", "itemtype"),
    [
        ("cross-loading", "mixed"),
        ("constrained", "4PL"),
        ("two-tier", "graded"),
        ("simple", "Rasch"),
    ],
)
def test_the_gradient_is_that_of_the_likelihood(method, kind, itemtype, own_points):
    categories = 2 if itemtype == "4PL" else 3
    recipe = FactorRecipe(60, 6, missing="random", categories=categories, groups=2, kind=kind)
    study = recipe.study(itemtype, False, "scalar")
    problem = (pyirt.bfactor if kind == "two-tier" else pyirt.multiple_group)(
        study.data, **study.options
    ).problem
    patterns = [Patterns.of(a, categories, problem.sample.weights[m]) for m, a in problem.groups]
    if method == "own points":
        own_points()
    rule = Grid(7, -4.0, 4.0, False) if method == "grid" else USUAL._replace(level=5.0, n_points=32)
    likelihood = likelihood_of(problem.free, patterns, rule)
    x = likelihood.groups.coordinates.start
    gradient = likelihood.evaluate(x)[1]

    def loglik(x):
        likelihood.evaluate(x, False)
        return likelihood.loglik

    close(gradient, plain.jacobian(loglik, x).ravel(), rtol=1e-5, atol=1e-5)


def test_own_points_agree_with_the_lattice(own_points):
    exact = pyirt.mirt(DATA, SYNTAX, se=True)
    scores = exact.fscores()
    own_points()
    fit = pyirt.mirt(DATA, SYNTAX, se=True)
    errors = exact.parameters["se"]
    assert ((fit.parameters["value"] - exact.parameters["value"]) / errors).abs().max() < 0.03
    close(fit.parameters["se"], errors, rtol=0.02)
    stated = float(fit.notes[0].split("standard error of ")[1].split()[0])
    assert abs(fit.loglik - exact.loglik) < 4 * stated < 0.1
    gaps = (exact.fscores() - scores).to_numpy()
    assert gaps.std() < 0.001
    assert np.abs(gaps).max() < 0.01


def test_own_points_do_not_depend_on_order_repeats_or_threads(own_points, monkeypatch):
    own_points()
    counts = 1 + np.arange(500) % 3
    fit = pyirt.mirt(DATA, SYNTAX, freq_weights=counts)
    monkeypatch.setenv("PYIRT_NUM_THREADS", "1")
    assert pyirt.mirt(DATA, SYNTAX, freq_weights=counts).loglik == fit.loglik
    expanded = pyirt.mirt(DATA.loc[DATA.index.repeat(counts)[::-1]].reset_index(drop=True), SYNTAX)
    close(expanded.table.value, fit.table.value, atol=1e-7)
    close(fit.fscores(data=DATA[7:8]), fit.fscores()[7:8], atol=1e-5)


def test_a_common_pattern_does_not_multiply_one_error():
    table = specify(DATA, SYNTAX, None).table
    model = GroupModel.of(table, 0)
    answers = pyirt.Responses(DATA).answers.of_persons(np.zeros(3000, int))
    patterns = Patterns.of(answers, 3, np.ones(3000))
    found, exact = (
        integrator.integrate(model, False).logliks.item()
        for integrator in (
            rules.on_own_points(model, patterns, 256, 1),
            rules.on_lattice(model, patterns, 20),
        )
    )
    assert 3000 * abs(found - exact) < 0.2


def test_six_factors_are_recovered():
    slopes = simple_slopes(6, 4)
    fit = pyirt.mirt(simulated(slopes, related(6, 0.4), 1500, 4), simple_syntax(6, 4))
    found, _, _, covariance = parts_of(fit)
    assert fit.converged
    assert (found[slopes > 0] / slopes[slopes > 0]).mean() == pytest.approx(1, abs=0.03)
    assert covariance[np.triu_indices(6, 1)].mean() == pytest.approx(0.4, abs=0.03)
    assert 0.01 < fit.m2("C2")["p"].item() < 0.99


def test_a_very_long_test_has_finite_scores_with_the_errors_of_its_modes():
    slopes = simple_slopes(2, 900)
    data = simulated(slopes, related(2, 0.3), 5)
    table = {
        "a1": slopes[:, 0],
        "a2": slopes[:, 1],
        "d": np.sin(np.arange(1800)),
        "item": data.columns,
    }
    model = pyirt.from_coef(table, "2PL", variance=related(2, 0.3))
    close(model.fscores(data=data), model.fscores("MAP", data), atol=0.01)


def test_map_scores_are_the_modes_with_the_curvature_there():
    fit = pyirt.mirt(DATA, SYNTAX)
    slopes, intercepts, _, covariance = parts_of(fit)
    for row in (0, 3, 40):

        def depth(theta, row=row):
            height = log_joint(DATA[row : row + 1], slopes, intercepts, theta[None]).item()
            return theta @ np.linalg.solve(covariance, theta) / 2 - height

        mode = optimize.minimize(depth, np.zeros(2), method="Nelder-Mead", tol=1e-12).x
        errors = np.sqrt(np.linalg.inv(plain.hessian(depth, mode)).diagonal())
        close(fit.fscores("MAP").iloc[row], [*mode, *errors], atol=1e-5)


def test_plausible_values_have_the_posteriors_shape_and_covary():
    fit = pyirt.mirt(DATA, SYNTAX)
    lowest = DATA[:2].fillna(0) * 0
    draws = fit.fscores(data=lowest, plausible_draws=10_000, seed=1)
    assert list(draws)[:3] == ["PV1_A", "PV1_B", "PV2_A"]
    first, second = draws.to_numpy().reshape(2, -1, 2)
    close([*first.mean(axis=0), *first.std(axis=0)], fit.fscores(data=lowest).iloc[0], atol=0.02)
    assert ((first - first.mean(axis=0)) ** 3).mean(axis=0).max() < -0.02
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.04
    everyone = fit.fscores(plausible_draws=20, seed=2).to_numpy().reshape(-1, 2)
    close(np.cov(everyone.T), fit.latent.cov, atol=0.04)


def test_standard_errors_are_those_of_the_plain_likelihood():
    data = simulated(simple_slopes(2, 3), related(2, 0.5), 2000).iloc[:, :5]
    patterns, pattern_of = np.unique(data, axis=0, return_inverse=True)
    weights = np.exp(np.sin(np.arange(2000)) / 2)
    syntax = "A = 1-3\nB = 4-5\nCOV = A*B, B*B\nSTART = (4, a2, 1)\nFIXED = (4, a2)"
    fit = pyirt.mirt(data, syntax, survey_weights=weights, se=True)
    table = fit.table

    def logliks(x):
        value = table.value.copy()
        value[table.free] = x
        items = value[table.item_rows]
        model = items[:, :2], items[:, 2:], np.zeros(2), value[table.cov_rows[0]]
        return integrated(patterns, *model, 25, 6.0)[0][pattern_of.ravel()]

    x = table.value[table.free]
    scores = plain.jacobian(logliks, x).reshape(x.size, -1) * weights
    bread = np.linalg.inv(-plain.hessian(lambda x: logliks(x) @ weights, x))
    close(np.diag(fit.vcov), np.diag(bread @ scores @ scores.T @ bread), rtol=2e-3)
