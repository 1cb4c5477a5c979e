"""Conditional maximum likelihood and Andersen's test against psychotools."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

import pyirt
from pyirt.cml.fit import estimate
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import MODELS, Part, RaschProblem
from pyirt.cml.scale import NativeScale
from pyirt.data.responses import as_responses
from pyirt.errors import check_option
from pyirt.numerics.arrays import Floats
from r_bridge.adapters import psychotools
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, Reference, UnansweredError
from validation.studies import RaschStudy
from validation.tolerances import TIGHT_TOL, Tolerance

_MOST_PERSONS = 40

_FIT_TIGHT = {
    "log-likelihood": Tolerance.TIGHT_LOGLIK,
    "parameter count": Tolerance.EXACT,
    "AIC": Tolerance.TIGHT_LOGLIK,
    "contrasts": Tolerance.TIGHT_ESTIMATES,
    "standard errors": Tolerance.TIGHT_SE,
}
FIT_DEFAULTS = {
    "log-likelihood": Tolerance.PSYCHOTOOLS_LOGLIK,
    "contrasts": Tolerance.PSYCHOTOOLS_ESTIMATES,
}
_TEST_TIGHT = {
    "Andersen's LR": Tolerance.TIGHT_LOGLIK,
    "df": Tolerance.EXACT,
    "p-value": Tolerance.TIGHT_LOGLIK,
}
_BY_GROUP = {"difficulties by group": Tolerance.TIGHT_ESTIMATES, "Wald errors": Tolerance.TIGHT_SE}
_ACCESSORS = {
    "difficulties": Tolerance.ARITHMETIC,
    "thresholds": Tolerance.ARITHMETIC,
    "their errors": Tolerance.TIGHT_SE,
    "abilities": Tolerance.R_ITERATES,
    "errors of abilities": Tolerance.TIGHT_SE,
    "score contributions": Tolerance.RATIOS,
}
TEST_DEFAULTS = {"Andersen's LR": Tolerance.PSYCHOTOOLS_LOGLIK, "df": Tolerance.EXACT}


def observe_fit(fit: pyirt.RaschFit) -> Answer:
    return {
        "log-likelihood": fit.loglik,
        "parameter count": fit.npar,
        "AIC": fit.aic,
        "BIC": fit.bic,
        "contrasts": fit.coef().to_numpy(),
        "standard errors": np.sqrt(np.diagonal(fit.vcov.to_numpy())),
        "converged": fit.converged,
    }


def _has_nulls(part: Part) -> bool:
    """psychotools' accessors are wrong then, and the bridge refuses them."""
    return bool(part.design.has_gap.any())


def _observe_accessors(fit: pyirt.RaschFit) -> Answer:
    """About the origin of the last two items."""
    rows, ref = fit.estfun().to_numpy(), fit.problem.sample.items[-2:]
    answer = {"score contributions": rows[:_MOST_PERSONS], "gradient": rows.sum(axis=0)}
    if _has_nulls(fit.problem.whole):
        return answer
    items, thresholds, abilities = (
        fit.itempar(ref, se=True),
        fit.threshpar(ref, se=True),
        fit.personpar(ref),
    )
    errors = thresholds.filter(like="SE_")
    return answer | {
        "difficulties": items["difficulty"].to_numpy(),
        "thresholds": thresholds.drop(columns=errors.columns).to_numpy(),
        "their errors": np.column_stack([items["se"], errors]),
        "abilities": abilities["theta"].to_numpy(),
        "errors of abilities": abilities["se"].to_numpy(),
    }


def observe_test(test: pyirt.AndersenTest) -> Answer:
    answer: Answer = {"Andersen's LR": test.statistic, "df": test.df, "p-value": test.pvalue}
    answer["converged"] = not any("converge" in note for note in test.notes)
    if not any(map(_has_nulls, test.split.parts.values())):
        answer["difficulties by group"] = test.itempar().to_numpy()
        if len(test.scales) == 2:
            answer["Wald errors"] = test.wald()["se"].to_numpy()
    return answer


def why_likelihoods_differ(
    problem: RaschProblem, parts: Iterable[Part], reference: Reference
) -> Known | None:
    """Where they differ, its own symmetric functions refute its figure, and confirm our peak."""
    known = None
    for part in parts if reference.is_live else ():
        loglik, scale, _ = estimate(part, TIGHT_TOL)

        def question(
            _: pyirt.Backend, part: Part = part, ours: Floats = scale.coefficients
        ) -> Answer:
            fit = psychotools.fit_problem(replace(problem, whole=part, tol=TIGHT_TOL))
            assert isinstance(fit.scale, psychotools.RScale)
            points = ours, fit.scale.coefficients
            return {"reported": fit.loglik, "true": np.array([*map(fit.scale.loglik_at, points)])}

        theirs = reference.ask(f"by the definition, at {loglik:.4f}", question)
        if not Tolerance.TIGHT_LOGLIK.holds(loglik, theirs["reported"]):
            at_ours, at_theirs = theirs["true"]
            is_refuted = not Tolerance.TIGHT_LOGLIK.holds(at_theirs, theirs["reported"])
            is_peak = Tolerance.TIGHT_LOGLIK.holds([loglik] * 2, [at_ours, max(theirs["true"])])
            if not (is_refuted and is_peak):
                return None
            known = Known.PSYCHOTOOLS_BOOKLETS
    return known


class RaschCheck:
    def __init__(self, study: RaschStudy, judge: Judge) -> None:
        self._study, self._judge = study, judge
        self._data = as_responses(study.data)

    def _fit(self, backend: pyirt.Backend, tol: float | None = None) -> pyirt.RaschFit:
        check_option("model", self._study.model, MODELS)
        calls = {"Rasch": backend.raschmodel, "pcm": backend.pcmodel, "rsm": backend.rsmodel}
        return calls[self._study.model](self._data, self._study.weights, tol=tol)

    @cached_property
    def _ours(self) -> pyirt.RaschFit:
        return self._fit(pyirt)

    def run(self) -> None:
        judge, whole = self._judge, self._ours.problem.whole
        with judge.layer(1):
            theirs = judge.reference.ask(
                "accessors",
                lambda r: observe_fit(fit := self._fit(r, TIGHT_TOL)) | _observe_accessors(fit),
            )
            likelihood = RaschLikelihood(whole.statistics, whole.design)
            loglik = likelihood.evaluate(np.append(0.0, theirs["contrasts"]))[0]
            logliks = loglik, theirs["log-likelihood"]
            why = partial(why_likelihoods_differ, self._ours.problem, [whole], judge.reference)
            if not judge.compare("log-likelihood", *logliks, Tolerance.ARITHMETIC, why):
                return
            ours = _observe_accessors(
                replace(self._ours, scale=NativeScale(whole, theirs["contrasts"]))
            )
            if "abilities" in ours:  # psychotools has errors only for scores that someone has
                ours["errors of abilities"] = (
                    ours["errors of abilities"] + 0 * theirs["errors of abilities"]
                )
            why = partial(self._why_contributions_differ, ours, theirs)
            for name in filter(ours.__contains__, _ACCESSORS):
                explain = why if name == "score contributions" else None
                judge.compare(name, ours[name], theirs[name], _ACCESSORS[name], explain)
        with judge.layer(2):
            ours, theirs = self._fits(TIGHT_TOL)
            judge.compare_all(ours, theirs, _FIT_TIGHT)
            bic = {"BIC": Tolerance.TIGHT_LOGLIK}
            judge.compare_all(ours, theirs, bic, lambda: self._why_bic_differs(ours, theirs))
            if self._study.split is not None:
                ours, theirs = self._tests(TIGHT_TOL)
                by_group = {q: t for q, t in _BY_GROUP.items() if q in ours}
                judge.compare_all(ours, theirs, _TEST_TIGHT | by_group, self._why_tests_differ)
        with judge.layer(3):
            ours, theirs = self._fits(None)
            judge.compare_all(
                ours,
                theirs,
                FIT_DEFAULTS,
                partial(self._why_defaults_differ, self._fits, ours, theirs),
            )
            if self._study.split is not None:
                ours, theirs = self._tests(None)
                judge.compare_all(
                    ours,
                    theirs,
                    TEST_DEFAULTS,
                    lambda: (
                        self._why_defaults_differ(self._tests, ours, theirs)
                        or self._why_tests_differ()
                    ),
                )

    def _why_contributions_differ(self, ours: Answer, theirs: Answer) -> Known | None:
        """At the optimum they must add up to 0, and ours do. Complete rows agree."""
        complete = self._data.answers.counts[:_MOST_PERSONS] >= len(self._ours.problem.sample.items)
        rows = (side["score contributions"] * complete[:, None] for side in (ours, theirs))
        level = [
            Tolerance.PSYCHOTOOLS_ESTIMATES.holds(s["gradient"], 0 * s["gradient"])
            for s in (ours, theirs)
        ]
        is_so = (
            self._study.model == "rsm" and level == [True, False] and Tolerance.RATIOS.holds(*rows)
        )
        return Known.PSYCHOTOOLS_CONTRIBUTIONS if is_so else None

    def _why_defaults_differ(
        self, ask: Callable[[float], tuple[Answer, Answer]], ours: Answer, theirs: Answer
    ) -> Known | None:
        """It ran out of iterations, and with more of them has our numbers."""
        tight = ask(TIGHT_TOL)[1]
        shared = [(q, t) for q, t in (FIT_DEFAULTS | TEST_DEFAULTS).items() if q in ours]
        agree = all(tolerance.holds(ours[q], tight[q]) for q, tolerance in shared)
        return Known.PSYCHOTOOLS_STOPS if agree and not theirs["converged"] else None

    def _fits(self, tol: float | None) -> tuple[Answer, Answer]:
        def question(backend: pyirt.Backend) -> Answer:
            return observe_fit(self._fit(backend, tol))

        theirs = self._judge.reference.ask("accessors" if tol else "default fit", question)
        if tol and not theirs["converged"]:
            raise UnansweredError("psychotools did not converge")
        return question(pyirt), theirs

    def _test(self, backend: pyirt.Backend, tol: float | None = None) -> pyirt.AndersenTest:
        study = self._study
        return backend.andersen_test(
            self._data, study.split, study.weights, model=study.model, n_groups=3, tol=tol
        )

    def _why_tests_differ(self) -> Known | None:
        test = self._test(pyirt)
        return why_likelihoods_differ(
            test.problem, test.split.parts.values(), self._judge.reference
        )

    def _tests(self, tol: float | None) -> tuple[Answer, Answer]:
        def question(backend: pyirt.Backend) -> Answer:
            return observe_test(self._test(backend, tol))

        try:
            ours = question(pyirt)
        except pyirt.ModelError:
            raise UnansweredError("a group of Andersen's test has no finite estimates") from None
        theirs = self._judge.reference.ask("tight test" if tol else "default test", question)
        if tol and not theirs["converged"]:
            raise UnansweredError("psychotools did not converge")
        return ours, theirs

    def _why_bic_differs(self, ours: Answer, theirs: Answer) -> Known | None:
        weights = self._ours.problem.sample.weights
        counting_rows = ours["BIC"] - self._ours.npar * math.log(weights.mean())
        explained = Tolerance.TIGHT_LOGLIK.holds(counting_rows, theirs["BIC"])
        return Known.PSYCHOTOOLS_BIC if explained else None
