"""MAP, ML and WLE scores at the same parameters."""

from functools import partial

import numpy as np

import pyirt
from pyirt.numerics.arrays import Floats, Ints
from validation.checks.mirt.fits import Fits, new_persons, places_of
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer
from validation.tolerances import Tolerance

_METHODS = ("MAP", "ML", "WLE")
_MOST_SCORED = 6  # mirt takes about 10 ms for each
_FAR = 40.0  # stands in for an infinite score
_STEP = 1e-3


def _scores(fit: pyirt.MirtFit) -> Answer:
    persons = new_persons(fit, _MOST_SCORED)
    return {method: fit.fscores(method, **persons).to_numpy() for method in _METHODS}


def _objective(fit: pyirt.MirtFit, method: str, place: int, theta: Floats) -> Floats:
    """What mirt's method maximises for one person, straight from the item curves."""
    problem, table = fit.problem, fit.table
    group = 0 if problem.group_of is None else problem.group_of[problem.sample.persons[place]]
    answers = problem.sample.answers.of_persons(np.array([place]))
    slots = group * len(table.items) + answers.items
    theta = np.clip(theta, -_FAR, _FAR)
    probabilities, scores = table.bank.curves(table.value[table.item_rows], theta[None])
    heights: Floats = np.log(probabilities[slots, answers.codes] + 1e-300).sum(axis=0)
    mean, variance = table.value[table.latent_rows[group]]
    if table.regression:
        mean += table.regression.matrix[place] @ table.value[table.beta_rows]
    if method == "MAP":
        heights -= (theta - mean) ** 2 / (2 * variance)
    if method == "WLE":
        heights += np.log((probabilities * scores[:, 0] ** 2)[slots].sum(axis=(0, 1)) + 1e-300) / 2
    return heights


def why_scores_differ(
    fit: pyirt.MirtFit, method: str, places: Ints, ours: Floats, theirs: Floats
) -> Known | None:
    """Wherever they differ, ours is the higher point and, if finite, has the right curvature."""
    for place, own, other in zip(places, ours, theirs, strict=True):
        if Tolerance.R_ITERATES.holds(own[0], other[0]) and Tolerance.TIGHT_SE.holds(
            own[1], other[1]
        ):
            continue
        points = np.append(own[0] + _STEP * np.array([-1, 0, 1]), np.nan_to_num(other[0]))
        before, at_ours, after, at_theirs = _objective(fit, method, place, points)
        if at_ours < at_theirs - 1e-12 * abs(at_theirs):
            return None
        precision = (2 * at_ours - before - after) / _STEP**2
        if np.isfinite(own[0]) and not np.isclose(precision, own[1] ** -2, rtol=1e-3, atol=1e-6):
            return None
    return Known.MIRT_SCORE_SEARCH


def check_scores(fits: Fits, judge: Judge) -> None:
    fit = fits.ours_at_their_estimates
    ours = _scores(fit)
    theirs = fits.reference.ask("scores", lambda r: _scores(fits.theirs_at_their_estimates(r)))
    for method in _METHODS:
        own, other = ours[method], theirs[method]
        explain = partial(why_scores_differ, fit, method, places_of(fit, _MOST_SCORED), own, other)
        judge.compare(f"{method} scores", own[:, 0], other[:, 0], Tolerance.R_ITERATES, explain)
        judge.compare(f"{method} errors", own[:, 1], other[:, 1], Tolerance.TIGHT_SE, explain)
