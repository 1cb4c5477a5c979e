"""Tests and effect sizes of differential item functioning, on unweighted data in groups."""

import numpy as np

import pyirt
from validation.checks.mirt.fits import Fits, finite
from validation.judge import Judge
from validation.reference import Answer
from validation.tolerances import Tolerance


def _observe(fit: pyirt.MirtFit) -> Answer:
    """Of the second item, which the recipes never take for an anchor."""
    answer = {
        "Wald statistic": pyirt.dif(fit, ["a1"], items2test=[fit.table.items[1]], wald=True)[
            ["W", "df"]
        ]
    }
    if len(fit.table.groups) == 2:
        answer["effect sizes"] = pyirt.empirical_es(fit)
    return {name: np.array(table, float) for name, table in answer.items()}


def _ratio(fit: pyirt.MirtFit) -> Answer:
    found = pyirt.dif(fit, items2test=[fit.table.items[1]])
    return {"DIF statistics": found[["AIC", "SABIC", "HQ", "BIC", "X2", "df"]].to_numpy(float)}


def applies(fits: Fits) -> bool:
    """Where mirt's fits are free of its known faults, so that only the tests can differ."""
    problem, answers = fits.problem, fits.problem.sample.answers
    is_plain = (problem.sample.weights == 1).all() and not problem.has_pars
    is_fair = not fits.reference.is_old_mirt or answers.counts.min() == answers.n_items
    is_anchored = (
        fits.table.items[0] in problem.invariance and fits.table.items[1] not in problem.invariance
    )
    return bool(
        is_plain and is_fair and is_anchored and set(problem.itemtypes) <= {"2PL", "graded", "gpcm"}
    )


def check_dif(fits: Fits, judge: Judge) -> None:
    def question(backend: pyirt.Backend) -> Answer:
        fit = finite(fits.fit(backend, se=True, compat=True, tol=1e-6))
        return _observe(fit) | _ratio(fit)

    ours = question(pyirt)
    judge.compare_all(
        ours, fits.reference.ask("DIF", question), dict.fromkeys(ours, Tolerance.MIRT_DIF)
    )
