"""A fit with an empirical histogram, whose scale each side settles in its own way."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import softmax

import pyirt
from pyirt.numerics.arrays import Floats
from validation.checks.mirt.fits import Fits, finite, new_persons
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer
from validation.tolerances import TIGHT_TOL, Tolerance

_PERSONS = 30
_MUCH_NEARER = 0.25  # mirt's never settles, so it solves neither exactly
_TINY = 1e-300


def _observe(fit: pyirt.MirtFit) -> Answer:
    persons = new_persons(fit, _PERSONS)
    return {
        "log-likelihood": fit.loglik / fit.problem.sample.weights.sum(),
        "estimates": fit.table.value,
        "standard errors": fit.parameters.get("se", pd.Series([np.nan])).to_numpy(),
        "histogram": fit.histogram.to_numpy(),
        "nodes": fit.histogram.index.to_numpy(),
        "parameter count": fit.npar,
        "EAP scores": fit.fscores(**persons).to_numpy(),
    }


def _given(fits: Fits, backend: pyirt.Backend, start: Answer, **options: Any) -> Answer:
    histogram = pd.Series(start["histogram"], start["nodes"])
    pars = fits.pars(start["estimates"])
    return _observe(fits.fit(backend, dentype=histogram, pars=pars, **options))


def _posteriors(fits: Fits, answer: Answer) -> Floats:
    """(persons, nodes)"""
    table, answers = fits.table, fits.problem.sample.answers
    curves = table.bank.curves(answer["estimates"][table.item_rows], answer["nodes"][None])
    logs = np.log(curves.probabilities.clip(_TINY))
    columns = np.ravel_multi_index((answers.items, answers.codes), logs.shape[:2])
    logs = logs.reshape(-1, logs.shape[2])
    chosen = csr_array(
        (np.ones(columns.size), columns, answers.offsets.astype(int)),
        (answers.n_persons, len(logs)),
    )
    joint: Floats = chosen @ logs + np.log(answer["histogram"].clip(_TINY))
    return softmax(joint, axis=1)


def _weights_by_answers(fits: Fits, theirs: Answer) -> bool:
    """At an optimum the histogram is the mean posterior, with no weight for more answers."""
    sample, posteriors = fits.problem.sample, _posteriors(fits, theirs)
    right, by_answers = (
        np.abs(np.average(posteriors, 0, weights) - theirs["histogram"]).sum()
        for weights in (sample.weights, sample.weights * sample.answers.counts)
    )
    return bool(by_answers < _MUCH_NEARER * right)


def _why_logliks_differ(fits: Fits, ours: Answer, theirs: Answer) -> Known | None:
    """mirt's histogram solves the wrong equations, and mirt itself finds pyirt's more likely."""
    if not (
        fits.reference.is_old_mirt
        and ours["log-likelihood"] > theirs["log-likelihood"]
        and _weights_by_answers(fits, theirs)
    ):
        return None
    at_ours = fits.reference.ask("at our histogram", lambda r: _given(fits, r, ours, max_iter=0))
    is_confirmed = Tolerance.RATIOS.holds(ours["log-likelihood"], at_ours["log-likelihood"])
    return Known.MIRT_HISTOGRAM_WEIGHTS if is_confirmed else None


def check_histogram(fits: Fits, judge: Judge) -> None:
    with judge.layer(1):
        theirs = fits.reference.ask("defaults", lambda r: _observe(fits.fit(r)))
        ours = _given(fits, pyirt, theirs, max_iter=0)
        judge.compare_all(
            ours, theirs, dict.fromkeys(("log-likelihood", "EAP scores"), Tolerance.RATIOS)
        )
    with judge.layer(2, "given our histogram"):
        start = _observe(finite(fits.default))
        ours = _given(fits, pyirt, start, se=True, compat=True, tol=TIGHT_TOL)
        options = {"se": True, "compat": True, **fits.r_tight}
        theirs = fits.reference.ask("tight", lambda r: _given(fits, r, start, **options))
        tolerances = {"estimates": Tolerance.TIGHT_ESTIMATES, "standard errors": Tolerance.TIGHT_SE}
        judge.compare_all(ours, theirs, tolerances)
    with judge.layer(3):
        theirs = fits.reference.ask("defaults", lambda r: _observe(fits.fit(r)))
        ours = _observe(finite(fits.fit(pyirt, compat=True)))
        judge.compare_all(ours, theirs, {"parameter count": Tolerance.EXACT})
        why = partial(_why_logliks_differ, fits, ours, theirs)
        judge.compare_all(ours, theirs, {"log-likelihood": Tolerance.HISTOGRAM_LOGLIK}, why)
