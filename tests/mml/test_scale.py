"""Long tests, sparse data and long fits."""

import io
import signal
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pyirt
from pyirt.mml.likelihood import MarginalLikelihood
from pyirt.numerics import progress

import plain
from support import responses


def bank(n_items, seed=0):
    random = np.random.default_rng(seed)
    return random.lognormal(0, 0.3, n_items), random.normal(size=n_items)


@pytest.mark.parametrize("n_items", [1400, 40_000])
def test_a_very_long_test_gives_the_scores_of_the_formula(n_items):
    slopes, intercepts = bank(n_items)
    model = pyirt.from_coef({"a1": slopes, "d": intercepts}, "2PL")
    data = model.simulate(theta=[-2.03, 0.31, 7.9], seed=0).to_numpy(float)
    for row, score in zip(data, model.fscores(data=data).to_numpy(), strict=True):
        # The same normal prior, on nodes that cover this posterior alone.
        theta = score[0] + score[1] * np.linspace(-12, 12, 61)
        logits = np.outer(slopes, theta) + intercepts[:, None]
        logs = -np.logaddexp(0, (1 - 2 * row[:, None]) * logits).sum(axis=0) - theta**2 / 2
        mean = np.average(theta, weights=(weights := np.exp(logs - logs.max())))
        sd = np.sqrt(np.average((theta - mean) ** 2, weights=weights))
        np.testing.assert_allclose(score, [mean, sd], atol=1e-7)


def test_posteriors_sharper_than_the_grid_give_the_optimum_and_errors_of_a_fine_one():
    slopes, intercepts = bank(400)
    data = pyirt.simdata(2 * slopes, intercepts, 150, seed=0).astype(float)
    data.iloc[:20, 10:] = np.nan  # short and long tests together
    known = pyirt.from_coef(
        {"a1": 2 * slopes[5:], "d": intercepts[5:], "item": data.columns[5:]}, "2PL"
    )
    fit = pyirt.fixed_calib(data, known, se=True)
    fine = pyirt.fixed_calib(data, known, se=True, quadpts=801, theta_lim=(-8, 8))
    formula = plain.person_logliks(data, *plain.model_of(fit.table.value), reach=8).sum()
    assert fit.loglik == pytest.approx(formula, abs=1e-4)
    np.testing.assert_allclose(fit.table.value, fine.table.value, atol=1e-5)
    np.testing.assert_allclose(fit.vcov, fine.vcov, atol=1e-6)


def test_few_persons_on_many_items_are_fitted_with_priors():
    slopes, intercepts = bank(3000)
    theta = np.linspace(-1.6, 1.6, 15)
    priors = "F = 1-3000\nPRIOR = (1-3000, a1, lnorm, 0, 0.3), (1-3000, d, norm, 0, 1)"
    with pytest.warns(pyirt.DataWarning, match="do not vary"):
        fit = pyirt.mirt(pyirt.simdata(slopes, intercepts, theta=theta, seed=0), priors)
    assert fit.converged
    assert np.corrcoef(fit.fscores("WLE").F1, theta)[0, 1] > 0.995


def test_sparse_data_stay_sparse():
    random, n_persons, n_items = np.random.default_rng(0), 40_000, 2000
    items = (
        random.integers(0, n_items, (n_persons, 1))
        + random.integers(1, 150, (n_persons, 12)).cumsum(1)
    ) % n_items
    logits = random.normal(size=(n_persons, 1)) + bank(n_items)[1][items] / 2
    solved = random.logistic(size=items.shape) < logits
    table = pd.DataFrame(
        {"id": np.arange(n_persons).repeat(12), "item": items.ravel(), "resp": solved.ravel()}
    )

    def work():
        fit = pyirt.mirt(pyirt.Responses.from_long(table), itemtype="Rasch")
        return [fit.fscores(method) for method in ("EAP", "WLE", "EAPsum", "plausible")]

    work()  # compiling takes memory too
    tracemalloc.start()
    try:
        work()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n_persons * n_items  # a dense table of single bytes


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_fit_shows_progress_on_a_terminal_only(is_terminal, monkeypatch):
    pyirt.mirt(responses())
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    pyirt.mirt(responses())
    assert not stream.getvalue()
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    pyirt.mirt(responses())
    assert ("pyirt: iteration" in stream.getvalue()) == is_terminal


def test_ctrl_c_stops_a_fit_and_the_next_one_works(monkeypatch, request):
    data, original, calls = responses(30_000, 30), MarginalLikelihood._expect, []
    expected = pyirt.mirt(data).loglik

    def interrupting(*arguments):
        calls.append(None)
        if len(calls) == 5:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with monkeypatch.context() as patch:
        patch.setattr(MarginalLikelihood, "_expect", interrupting)
        with pytest.raises(KeyboardInterrupt):
            pyirt.mirt(data)
    assert len(calls) < 10
    assert pyirt.mirt(data).loglik == expected


def test_the_same_4pl_fit_gives_the_same_bits_and_reports_its_bounds():
    with pytest.warns(pyirt.ConvergenceWarning, match="No finite estimate"):
        fits = [pyirt.mirt(responses(2000, 10, guessing=0.2), itemtype="4PL") for _ in range(5)]
    assert len({fit.table.value.tobytes() for fit in fits}) == 1
    assert any(note.startswith("At a bound") for note in fits[0].notes)


@pytest.mark.filterwarnings("ignore::pyirt.ConvergenceWarning")
def test_many_free_asymptotes_for_few_persons_are_noted():
    notes = pyirt.mirt(responses(200, 50, guessing=0.2), itemtype="3PL", max_iter=5).notes
    assert any("Give the asymptotes a prior" in note for note in notes)
