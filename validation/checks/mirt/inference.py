"""Other kinds of standard error, intervals and Wald tests, at the same parameters."""

import itertools
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.mml.free import FreeParameters
from pyirt.numerics.arrays import Bools
from validation.checks.mirt import evidence
from validation.checks.mirt.fits import Fits, has_irt_form
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer
from validation.tolerances import Tolerance


def _errors(fit: pyirt.MirtFit) -> Answer:
    return {"standard errors": fit.parameters["se"].to_numpy()}


def _sandwich_errors(fit: pyirt.MirtFit) -> Answer:
    """A variance of exactly 0 comes out of R as rounding noise, and out of pyirt as missing."""
    errors = fit.parameters["se"]
    return {"standard errors": errors.mask(errors < 1e-5 * errors.median()).to_numpy()}


def _suspect(fit: pyirt.MirtFit, labels: "pd.Index[Any]") -> Bools:
    """Partial credit items' first steps, and items with parameters out of order in `vcov`."""
    table, skip = fit.table, int(len(fit.table.groups) == 1)
    slots = itertools.product(table.groups, zip(table.items, fit.itemtypes, strict=True))
    shuffled, first_steps = set(), set()
    for (group, (item, kind)), places in zip(slots, FreeParameters(table).item_places, strict=True):
        if (np.diff(places[places >= 0]) <= 0).any():
            shuffled.add((group, item)[skip:])
        if kind in ("gpcm", "Rasch"):
            first_steps.add((group, item, "b1")[skip:])
    return np.array([label in first_steps or label[:-1] in shuffled for label in labels], bool)


def _tests(fit: pyirt.MirtFit) -> Answer:
    """Limits are given as distances from the estimate, which scale with its standard error."""
    answer = _errors(fit)
    for name, irt_pars in {"intervals": False, "intervals of difficulties": True}.items():
        if has_irt_form(fit) or not irt_pars:
            table = fit.confint(0.9, irt_pars).dropna().sort_index(key=lambda level: level.map(str))
            answer[name] = table.iloc[:, 2:].sub(table["estimate"], axis=0).to_numpy()
            answer["suspect"] = _suspect(fit, table.index) if irt_pars else np.empty(0)
    rows = FreeParameters(fit.table).rows
    places = np.flatnonzero(
        ~fit.table.is_probability[rows] & np.isfinite(answer["standard errors"][rows])
    )
    if places.size > 2:
        weights = np.zeros((2, rows.size))
        weights[0, places[0]], weights[1, places[1]], weights[1, places[-1]] = 1, 1, -1
        answer["Wald statistic"] = fit.wald(weights, weights @ fit.table.value[rows] + [0.3, -0.2])[
            "W"
        ]
    return answer


def _why_difficulties_differ(fits: Fits, ours: Answer, theirs: Answer) -> Known | None:
    """Only suspect rows differ, while the covariance that they follow from agrees."""
    name = "intervals of difficulties"
    others = ~ours["suspect"]
    is_narrow = (
        not fits.reference.is_old_mirt
        and np.shape(ours[name]) == np.shape(theirs[name])
        and Tolerance.TIGHT_SE.holds(ours[name][others], theirs[name][others])
    )
    return Known.MIRT_DELTA_METHOD if is_narrow else None


def check_inference(fits: Fits, judge: Judge) -> None:
    """At our optimum on mirt's grid, where the information is positive definite."""
    values, problem = fits.our_tight["estimates"], fits.problem
    options = {"pars": fits.pars(values), "max_iter": 0, "compat": True}
    # With missing answers, mirt's scores of a mean or variance count each person by their answers.
    answers, held = problem.sample.answers, {}
    if problem.free.has_latent and answers.counts.min() < answers.n_items:
        held["pars"] = evidence.fixing_latent(fits, values)

    def both(topic: str, question: evidence.Question, **more: Any) -> tuple[Answer, Answer]:
        theirs = fits.reference.ask(topic, lambda r: question(fits.fit(r, **options | more)))
        return question(fits.fit(pyirt, **options | more)), theirs

    has_scores = "grsm" not in problem.itemtypes and not problem.structure.n_specific  # by person
    if fits.design and has_scores:
        ours, theirs = both("design", _sandwich_errors, **fits.design, **held)
        judge.compare(
            "design-based errors",
            ours["standard errors"],
            theirs["standard errors"],
            Tolerance.TIGHT_SE,
        )
    ours, theirs = both("tests", _tests, se=True)
    explain = partial(evidence.why_errors_differ_at, fits, "tests", values, ours, theirs, {})
    if not judge.compare(
        "errors", ours["standard errors"], theirs["standard errors"], Tolerance.TIGHT_SE, explain
    ):
        return  # the rest follows from these
    for name in ("intervals", "intervals of difficulties", "Wald statistic"):
        if name in ours:
            why = partial(_why_difficulties_differ, fits, ours, theirs) if "diff" in name else None
            judge.compare(name, ours[name], theirs[name], Tolerance.TIGHT_SE, why)
    if has_scores and not problem.table.regression and not problem.free.priors:
        kind = ("crossprod", "sandwich")[problem.sample.answers.codes.sum() % 2]  # one saves time
        ours, theirs = both(kind, _sandwich_errors, se_type=kind, **held)
        judge.compare(
            f"{kind} errors", ours["standard errors"], theirs["standard errors"], Tolerance.TIGHT_SE
        )
