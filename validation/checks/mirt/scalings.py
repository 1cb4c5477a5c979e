"""The four scalings against mirt."""

from typing import Any

import numpy as np

import pyirt
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer
from validation.studies import ScalingStudy
from validation.tolerances import Tolerance

_SCORED = 20  # persons, evenly spread over the rows


def _observe(fit: pyirt.MirtFit, scored: bool = True) -> Answer:
    answer = {
        "log-likelihood": fit.loglik,
        "parameters": fit.npar,
        "BIC": fit.bic,
        "estimates": fit.table.value,
    }
    if scored:
        problem = fit.problem
        rows = np.unique(np.linspace(0, problem.responses.shape[0] - 1, _SCORED).astype(int))
        groups = (
            None
            if problem.group_of is None
            else [fit.table.groups[g] for g in problem.group_of[rows]]
        )
        answer["MAP scores"] = fit.fscores("MAP", problem.responses.to_frame(rows), group=groups)[
            "F1"
        ].to_numpy()
    return answer


def _at(
    backend: pyirt.Backend, fit: pyirt.MirtFit, values: Answer, **options: object
) -> pyirt.MirtFit:
    """The same model, started at these estimates."""
    arguments: Any = (
        fit.problem.options() | {"pars": fit.parameters.assign(value=values["estimates"])} | options
    )
    call = backend.multiple_group if "group" in arguments else backend.mirt
    return call(fit.problem.responses, **arguments)


def check_scalings(study: ScalingStudy, judge: Judge) -> None:
    """All on mirt's grid."""
    arguments = study.data, study.group, study.weights
    options: Any = study.options | {"compat": True}

    def in_r(backend: pyirt.Backend) -> Answer:
        fits = backend.compare_scalings(*arguments, **options).fits
        return {
            f"{name}: {key}": value
            for name, fit in fits.items()
            for key, value in _observe(fit).items()
        }

    for name, fit in pyirt.compare_scalings(*arguments, **options).fits.items():
        with judge.layer(1, f"scaling {name}"):
            answers = judge.reference.ask("defaults", in_r).items()
            theirs = {
                key.partition(": ")[2]: value
                for key, value in answers
                if key.startswith(f"{name}: ")
            }
            _check_one(str(name), fit, theirs, judge)


def _check_one(name: str, fit: pyirt.MirtFit, theirs: Answer, judge: Judge) -> None:
    ours = _observe(fit)
    at_ours = judge.reference.ask(
        f"{name}, our estimates", lambda r: _observe(_at(r, fit, ours, max_iter=0))
    )
    judge.compare_all(
        ours, at_ours, {"log-likelihood": Tolerance.ARITHMETIC, "MAP scores": Tolerance.R_ITERATES}
    )

    def explain() -> Known | None:
        """mirt's own likelihood is lower at its estimates than at pyirt's."""
        at_theirs = judge.reference.ask(
            f"{name}, its estimates", lambda r: _observe(_at(r, fit, theirs, max_iter=0), False)
        )
        return (
            Known.MIRT_DIFFERENCES
            if at_theirs["log-likelihood"] < at_ours["log-likelihood"]
            else None
        )

    with judge.layer(3, f"scaling {name}"):
        judge.compare_all(ours, theirs, {"parameters": Tolerance.EXACT})
        tolerances = {
            "log-likelihood": Tolerance.MIRT_LOGLIK,
            "estimates": Tolerance.MIRT_ESTIMATES,
        }
        judge.compare_all(ours, theirs, tolerances, explain)
        penalties = (each["BIC"] + 2 * each["log-likelihood"] for each in (ours, theirs))
        judge.compare("BIC's penalty", next(penalties), next(penalties), Tolerance.ARITHMETIC)
