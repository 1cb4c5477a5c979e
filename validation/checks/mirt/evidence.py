"""The evidence on which a difference from mirt counts as known."""

from collections.abc import Callable
from typing import Any

import numpy as np

import pyirt
from pyirt.mml.grid import MIRT_FIT_NODES, MIRT_LIMITS
from pyirt.numerics.arrays import Floats
from validation.checks.mirt.fits import NOT_CONVERGED, Fits, Nodes, observe
from validation.known import Known
from validation.reference import Answer, Reference, UnansweredError
from validation.studies import MirtStudy
from validation.tolerances import TIGHT_TOL, Tolerance

Question = Callable[[pyirt.MirtFit], Answer]
_PROBE, _PROBE_IN_ERRORS = 1e-3, 0.004  # steps at which to evaluate mirt's objective
_ROUNDINGS = 8  # in mirt's probability of a category: up to 7 eps were seen
_LEVEL = 0.02  # difference between the falls on the two sides, as a share of their sum
DEFAULTS = {
    "log-likelihood": Tolerance.MIRT_LOGLIK,
    "estimates": Tolerance.MIRT_ESTIMATES,
    "EAP scores": Tolerance.MIRT_ESTIMATES,
}


def _groups(fit: pyirt.MirtFit) -> Any:
    """The group of each person in the sample."""
    group_of, persons = fit.problem.group_of, fit.problem.sample.persons
    return np.zeros(persons.size, np.int64) if group_of is None else group_of[persons]


def lost_digits(fit: pyirt.MirtFit, gap: float) -> Known | None:
    """A probability P found by subtraction has a relative error of about eps / P."""
    table, sample = fit.table, fit.problem.sample
    scores, errors = fit.fscores().to_numpy()[sample.persons].T
    answers, least = sample.answers, 1.0
    person_of = np.repeat(np.arange(answers.n_persons), answers.counts)
    slots = _groups(fit)[person_of] * len(table.items) + answers.items
    for theta in (scores - errors, scores + errors):
        curves = table.bank.curves(table.value[table.item_rows], theta[None]).probabilities
        least = min(least, curves[slots, answers.codes, person_of].min())
    error = np.finfo(float).eps / max(least, 1e-300)
    if Tolerance.R_ITERATES.absolute < gap <= _ROUNDINGS * sample.weights.max() * error:
        raise UnansweredError("mirt's probability of a very unlikely answer has lost its digits")
    return Known.MIRT_SUBTRACTS if gap <= min(error, Tolerance.R_ITERATES.absolute) else None


def may_weight_by_answers(fits: Fits) -> bool:
    answers = fits.problem.sample.answers
    return (
        fits.reference.is_old_mirt
        and bool(fits.table.free[fits.table.latent_rows].any())
        and bool(answers.counts.min() < answers.n_items)
    )


def fixing_latent(fits: Fits, values: Floats) -> Any:
    pars = fits.pars(values)
    pars.loc[fits.table.latent_rows.ravel(), ["free", "tie"]] = False, 0
    return pars


def _solves_its_update(
    fits: Fits, values: Floats, weights: Floats, nodes: Nodes, tolerance: Tolerance
) -> bool:
    """Whether the free latent parameters are the posterior moments under these weights."""
    table, fit = fits.table, fits.at(values)
    nodes = nodes or {"quadpts": MIRT_FIT_NODES, "theta_lim": MIRT_LIMITS}
    scores, errors = fit.fscores(**nodes).to_numpy()[fits.problem.sample.persons].T
    groups, latent = _groups(fit), values[table.latent_rows]
    moments = scores, (scores - latent[groups, 0]) ** 2 + errors**2
    updated = np.array([np.bincount(groups, weights * moment) for moment in moments])
    updated = np.maximum((updated / np.bincount(groups, weights)).T, table.lower[table.latent_rows])
    free = table.free[table.latent_rows]
    return tolerance.holds(updated[free], latent[free])


def _weights_by_answers(fits: Fits, topic: str, ours: Answer, theirs: Answer, nodes: Nodes) -> bool:
    """Each side's latent parameters solve its own equations, and the items follow from ours."""
    weights, counts = fits.problem.sample.weights, fits.problem.sample.answers.counts
    tolerance = Tolerance.MIRT_ESTIMATES if fits.is_noisy else Tolerance.TIGHT_ESTIMATES
    if not (
        may_weight_by_answers(fits)
        and _solves_its_update(fits, theirs["estimates"], weights * counts, nodes, tolerance)
        and _solves_its_update(fits, ours["estimates"], weights, nodes, Tolerance.TIGHT_ESTIMATES)
    ):
        return False
    given = fits.ask(
        f"{topic}, given our latent",
        pars=fixing_latent(fits, ours["estimates"]),
        **fits.r_tight,
        **nodes,
    )
    return tolerance.holds(ours["estimates"], given["estimates"])


def _agrees_on_a_fine_grid(fits: Fits) -> bool:
    return Tolerance.TIGHT_ESTIMATES.holds(
        fits.our_accurate["estimates"], fits.their_accurate()["estimates"]
    )


def _stops_beside_the_peak(fits: Fits) -> bool:
    """Started at our optimum, mirt stays, or moves to where its own likelihood is lower."""
    if _agrees_on_a_fine_grid(fits):
        return True
    pars = fits.pars(fits.our_accurate["estimates"])
    at_ours = fits.ask("accurate, at our estimates", pars=pars, max_iter=0, **fits.fine_grid)
    return bool(at_ours["log-likelihood"] > fits.their_accurate()["log-likelihood"])


def _bend(fits: Fits, topic: str, values: Floats, step: Floats, nodes: Nodes) -> Floats:
    """How far mirt's own objective falls one `step` to either side of `values`."""
    heights = [
        fits.height(
            fits.ask(f"{topic}, {side}", pars=fits.pars(values + side * step), max_iter=0, **nodes)
        )
        for side in (-1, 0, 1)
    ]
    return np.array([heights[1] - heights[0], heights[1] - heights[2]])


def _peaks_at_ours(fits: Fits) -> bool:
    """On the line to its own estimates, mirt's objective is level and highest at ours."""
    ours, theirs = fits.our_accurate["estimates"], fits.their_accurate()["estimates"]
    step = (theirs - ours) * _PROBE / np.abs(theirs - ours).max()
    falls = _bend(fits, "accurate, towards its estimates", ours, step, fits.fine_grid)
    return bool(falls.min() > 0 and np.ptp(falls) < _LEVEL * falls.sum())


def ignores_weights(
    study: MirtStudy, reference: Reference
) -> tuple[tuple[float, float], Known | None]:
    """The gap in log-likelihood of a weighted regression. mirt's must be the unweighted one."""
    options: dict[str, Any] = study.options | {"compat": True, "cluster": None, "strata": None}

    def question(r: pyirt.Backend) -> Answer:
        fit = r.mirt(study.data, **options)
        return {"estimates": fit.table.value, "log-likelihood": fit.loglik}

    theirs = reference.ask("weighted", question)
    options["max_iter"] = 0
    table = pyirt.mirt(study.data, **options).table
    options["pars"] = table.with_values(theirs["estimates"]).to_frame()
    weighted = pyirt.mirt(study.data, **options)
    counted = np.isin(
        np.arange(weighted.problem.responses.shape[0]), weighted.problem.sample.persons
    )
    options.update(survey_weights=None, freq_weights=counted)
    plain = pyirt.mirt(study.data, **options)
    is_so = Tolerance.RATIOS.holds(plain.loglik, theirs["log-likelihood"])
    gap = Tolerance.RATIOS.worst(weighted.loglik, theirs["log-likelihood"])
    return gap, Known.MIRT_REGRESSION_WEIGHTS if is_so else None


def _on_another_peak(fits: Fits, topic: str, ours: Answer, theirs: Answer, nodes: Nodes) -> bool:
    """Ours is higher, and mirt stays there when it starts there."""
    has_peaks = {"3PL", "4PL", "nominal"}.intersection(fits.problem.itemtypes)
    if not has_peaks or fits.height(ours) <= fits.height(theirs):
        return False
    pars = fits.pars(ours["estimates"])
    again = fits.ask(f"{topic}, from our peak", pars=pars, **fits.r_tight, **nodes)
    return Tolerance.TIGHT_ESTIMATES.holds(ours["estimates"], again["estimates"])


def why_optima_differ(
    fits: Fits, topic: str, ours: Answer, theirs: Answer, nodes: Nodes
) -> Known | None:
    if _weights_by_answers(fits, topic, ours, theirs, nodes):
        return Known.MIRT_VARIANCE_WEIGHTS
    is_near = Tolerance.MIRT_ESTIMATES.holds(ours["estimates"], theirs["estimates"])
    if fits.is_noisy:
        # A threshold is an intercept over the slope, which magnifies a gap that is small in logits.
        logs = (np.log(fits.curves(side).clip(1e-300)) for side in (ours, theirs))
        is_near = is_near or Tolerance.MIRT_ESTIMATES.holds(*logs)
        if is_near and _stops_beside_the_peak(fits):
            return Known.MIRT_DIFFERENCES
    if (fits.table.prior == "expbeta").any() and _peaks_at_ours(fits):
        return Known.MIRT_EXPBETA
    if fits.table.regression and (_agrees_on_a_fine_grid(fits) or _peaks_at_ours(fits)):
        return Known.MIRT_REGRESSION_INTERCEPT
    if _on_another_peak(fits, topic, ours, theirs, nodes):
        return Known.MIRT_LOWER_PEAK
    return None


def why_heights_differ(fits: Fits, theirs: Answer, nodes: Nodes) -> Known | None:
    """The estimates agree. Where the grid cuts off, even that little moves the log-likelihood."""
    at_theirs = observe(fits.at(theirs["estimates"], compat=True, **nodes))
    is_same = Tolerance.ARITHMETIC.holds(at_theirs["log-likelihood"], theirs["log-likelihood"])
    return Known.MIRT_DIFFERENCES if fits.is_noisy and is_same else None


def _errors_agree_at_the_peak(fits: Fits, topic: str) -> bool:
    """Off the peak, curvature depends on the coordinates: mirt's are covariances, ours roots."""
    if not (fits.reference.is_live and fits.table.n_factors > 1 and fits.problem.free.has_latent):
        return False
    ours = observe(fits.fit(pyirt, compat=True, tol=TIGHT_TOL, se=True, **fits.fine_grid))
    options = {"pars": fits.pars(ours["estimates"]), "max_iter": 0, "se": True, **fits.fine_grid}
    theirs = fits.ask(f"{topic}, at the peak", **options)
    return Tolerance.TIGHT_SE.holds(ours["standard errors"], theirs["standard errors"])


def why_errors_differ_at(
    fits: Fits, topic: str, values: Floats, ours: Answer, theirs: Answer, nodes: Nodes
) -> Known | None:
    """Where they differ most, our variance is the one that mirt's own objective has."""
    table = fits.table
    priors = set(table.prior[table.free])
    known = Known.MIRT_REGRESSION_ERRORS if table.regression else None
    known = known or (Known.MIRT_PRIOR_ERRORS if priors & {"lnorm", "expbeta"} else None)
    if not known:
        known = why_errors_differ(fits, topic, {"estimates": values}, nodes)
        if not (known or nodes) and _errors_agree_at_the_peak(fits, topic):
            return Known.MIRT_OFF_THE_PEAK
        return known
    fit, free = fits.at(values, se=True, compat=True, **nodes), fits.problem.free
    errors = ours["standard errors"][free.rows]
    worst = int(
        np.nan_to_num(
            np.abs(theirs["standard errors"][free.rows] / errors - 1), nan=np.inf
        ).argmax()
    )
    # One standard error along this line costs half a unit of log-likelihood.
    line = np.append(fit.required_covariance()[worst] / errors[worst], 0)[free.place_of_row[:-1]]

    def bends_so(name: str, step: float) -> bool:
        falls = _bend(fits, f"{topic}, {name}", values, step * line, nodes)
        return Tolerance.TIGHT_SE.holds(1.0, falls.sum() * fits.unit / step**2)

    # Far from a parabola, the probe's own error needs a shorter step.
    if bends_so("along an error", _PROBE_IN_ERRORS) or (
        fits.reference.is_live and bends_so("closer", _PROBE_IN_ERRORS / 4)
    ):
        return known
    if nodes or not table.regression:
        return None
    # Where its grid cuts a person's prior off, mirt's log-likelihood is not what its EM climbs.
    wide = observe(fits.at(values, se=True, compat=True, **fits.fine_grid))
    known = why_errors_differ_at(fits, f"{topic}, wide", values, wide, theirs, fits.fine_grid)
    if known and not Tolerance.MIRT_SE.holds(ours["standard errors"], wide["standard errors"]):
        raise UnansweredError("mirt's grid cuts off so much of a regression that the errors change")
    return known


def why_errors_differ(fits: Fits, topic: str, ours: Answer, nodes: Nodes) -> Known | None:
    if not may_weight_by_answers(fits):
        return None
    options = {"pars": fixing_latent(fits, ours["estimates"]), "se": True, **nodes}
    given = observe(fits.fit(pyirt, compat=True, tol=TIGHT_TOL, **options))
    theirs = fits.ask(f"{topic}, errors given our latent", **options, **fits.r_tight)
    agree = Tolerance.TIGHT_SE.holds(given["standard errors"], theirs["standard errors"])
    return Known.MIRT_VARIANCE_WEIGHTS if agree else None


def stop_or_grid(default: Answer, tight: Answer, accurate: Answer) -> Known:
    """Which is the longer step from mirt's default to the right answer."""

    def excess(first: Answer, second: Answer) -> float:
        gaps = (t.worst(first[q], second[q]) for q, t in DEFAULTS.items() if q in first)
        return max(gap / allowed for gap, allowed in gaps)

    stops_early = excess(default, tight) > excess(tight, accurate)
    return Known.MIRT_STOPS_EARLY if stops_early else Known.MIRT_GRID


def why_defaults_differ(fits: Fits, ours: Answer, theirs: Answer) -> Known | None:
    def is_ours(answer: Answer) -> bool:
        return all(Tolerance.DEFAULT_TO_OPTIMUM.holds(ours[q], answer[q]) for q in DEFAULTS)

    if not is_ours(fits.our_accurate):
        return None
    accurate = fits.their_accurate()
    if not is_ours(accurate):
        known = why_optima_differ(fits, "accurate", fits.our_accurate, accurate, fits.fine_grid)
        if not known and not accurate["converged"]:
            raise UnansweredError(NOT_CONVERGED)
        if known != Known.MIRT_DIFFERENCES:
            return known
    if fits.height(observe(fits.at(theirs["estimates"]))) > fits.height(observe(fits.default)):
        return None  # mirt has found a higher peak
    tight = fits.facing(ours, fits.their_tight())
    is_apart = not Tolerance.MIRT_ESTIMATES.holds(fits.our_tight["estimates"], tight["estimates"])
    if is_apart and _on_another_peak(fits, "tight", fits.our_tight, tight, {}):
        return Known.MIRT_LOWER_PEAK
    return stop_or_grid(theirs, tight, accurate)


def why_default_errors_differ(fits: Fits, ours: Answer, theirs: Answer) -> Known | None:
    """Each side's errors must be what pyirt finds at its estimates, by its convention."""
    for side, compat in ((ours, False), (theirs, True)):
        again = fits.at(side["estimates"], se=True, compat=compat).parameters["se"]
        if not Tolerance.TIGHT_SE.holds(again, side["standard errors"]):
            return why_errors_differ(fits, "defaults", ours, {}) if compat else None
    if fits.problem.is_survey:
        return Known.MIRT_SURVEY_ERRORS
    return why_defaults_differ(fits, ours, theirs)
