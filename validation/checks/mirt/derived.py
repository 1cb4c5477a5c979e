"""Scores by sum, plausible values, simulated data and `from_coef`, at the same parameters."""

from typing import Any

import numpy as np

import pyirt
from validation.checks.mirt.fits import Fits, new_persons
from validation.judge import Judge
from validation.reference import Answer
from validation.report import Verdict
from validation.tolerances import Tolerance

_PERSONS, _DRAWS, _SIMULATED = 4, 400, 2000
_ABILITY = 0.3


def _by_sum(fit: pyirt.MirtFit, persons: dict[str, Any]) -> Answer:
    # The table is asked of the calculator, because the model's own refuses codes with gaps.
    tables = [
        fit.calculator.sum_scores(g, fit.scoring_grid()) for g in range(len(fit.table.groups))
    ]
    return {
        "EAPsum scores": fit.fscores("EAPsum", **persons).to_numpy(),
        "sum table": np.vstack(tables),
    }


def _drawn(fit: pyirt.MirtFit, persons: dict[str, Any]) -> Answer:
    table = fit.fscores(**persons, plausible_draws=_DRAWS, seed=0)
    draws = table.to_numpy().reshape(len(table), _DRAWS, -1)
    group = fit.table.groups[-1] if len(fit.table.groups) > 1 else None
    simulated = fit.simulate(
        theta=np.full((_SIMULATED, fit.table.n_factors), _ABILITY), group=group, seed=0
    ).to_numpy()
    codes = simulated.min() + np.arange(fit.table.bank.n_categories)
    return {
        "means": draws.mean(axis=1).ravel(),
        "SDs": draws.std(axis=1, ddof=1).ravel(),
        "shares": (simulated[..., None] == codes).mean(axis=0),
    }


def _published(backend: pyirt.Backend, fit: pyirt.MirtFit, persons: dict[str, Any]) -> Answer:
    """The fit's last group, from its difficulties if it has any. Categories count from 0 there."""
    table = fit.table
    mean, variance = table.value[table.mean_rows[-1]], table.value[table.cov_rows[-1]]
    coef = fit.coef(irt_pars=table.n_factors == 1).tail(fit.codebook.kept.size)[fit.codebook.kept]
    coef.index = coef.index.get_level_values("item")
    model = backend.from_coef(coef, fit.itemtypes, mean=mean, variance=variance, compat=True)
    codes = fit.problem.sample.answers.of_persons(np.arange(len(persons["data"]))).to_matrix()
    return {"from_coef": model.fscores(data=codes).to_numpy()}


def _both(fits: Fits, topic: str, question: Any) -> tuple[Answer, Answer]:
    persons = new_persons(fit := fits.ours_at_their_estimates, _PERSONS)
    theirs = fits.reference.ask(
        topic, lambda r: question(fits.theirs_at_their_estimates(r), persons)
    )
    return question(fit, persons), theirs


def check_derived(fits: Fits, judge: Judge) -> None:
    if not fits.table.regression:
        ours, theirs = _both(fits, "sums", _by_sum)
        judge.compare_all(ours, theirs, dict.fromkeys(ours, Tolerance.RATIOS))
        check_published(fits, judge)
    check_draws(fits, judge)


def check_published(fits: Fits, judge: Judge) -> None:
    persons = new_persons(fit := fits.ours_at_their_estimates, _PERSONS)
    theirs = fits.reference.ask("from_coef", lambda r: _published(r, fit, persons))
    try:
        ours = _published(pyirt, fit, persons)
    except pyirt.ModelError as error:
        judge.record("from_coef", Verdict.DISAGREE, f"pyirt refuses its own coef(): {error}")
    else:
        judge.compare_all(ours, theirs, {"from_coef": Tolerance.RATIOS})


def check_draws(fits: Fits, judge: Judge) -> None:
    """Both sides draw at random, so differences are taken in their standard errors."""
    (ours, theirs), fit = _both(fits, "draws", _drawn), fits.ours_at_their_estimates
    scores = fit.fscores(**new_persons(fit, _PERSONS)).to_numpy()
    errors = np.hsplit(scores, 2)[1].ravel() * np.sqrt(2 / _DRAWS)
    shares = (ours["shares"] + theirs["shares"]) / 2
    spreads = np.sqrt(2 * (shares * (1 - shares) + 1 / _SIMULATED) / _SIMULATED)
    for quantity, name, unit in (
        ("plausible values' means", "means", errors),
        ("plausible values' SDs", "SDs", errors / np.sqrt(2)),
        ("simulated shares", "shares", spreads),
    ):
        judge.compare(quantity, ours[name] / unit, theirs[name] / unit, Tolerance.RANDOM_DRAWS)
