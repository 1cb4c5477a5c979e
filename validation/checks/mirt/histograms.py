"""A fit with an empirical histogram, whose scale each side settles in its own way."""

from typing import Any

import numpy as np
import pandas as pd

import pyirt
from validation.checks.mirt.fits import Fits, finite, new_persons
from validation.judge import Judge
from validation.reference import Answer
from validation.tolerances import TIGHT_TOL, Tolerance

_PERSONS = 30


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
        tolerances = {
            "parameter count": Tolerance.EXACT,
            "log-likelihood": Tolerance.HISTOGRAM_LOGLIK,
        }
        judge.compare_all(ours, theirs, tolerances)
