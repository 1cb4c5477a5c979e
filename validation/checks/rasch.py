"""Conditional maximum likelihood and Andersen's test against psychotools."""

import math

import numpy as np

import pyirt
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.statistics import sufficient_statistics
from pyirt.data.responses import as_responses
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, UnansweredError
from validation.studies import RaschStudy
from validation.tolerances import Tolerance

_TIGHT_TOL = 1e-9

_FIT_TIGHT = {
    "log-likelihood": Tolerance.TIGHT_LOGLIK,
    "parameter count": Tolerance.EXACT,
    "AIC": Tolerance.TIGHT_LOGLIK,
    "difficulties": Tolerance.TIGHT_ESTIMATES,
    "contrasts": Tolerance.TIGHT_ESTIMATES,
    "standard errors": Tolerance.TIGHT_SE,
}
FIT_DEFAULTS = {
    "log-likelihood": Tolerance.PSYCHOTOOLS_LOGLIK,
    "difficulties": Tolerance.PSYCHOTOOLS_ESTIMATES,
}
_TEST_TIGHT = {
    "Andersen's LR": Tolerance.TIGHT_LOGLIK,
    "df": Tolerance.EXACT,
    "p-value": Tolerance.TIGHT_LOGLIK,
    "difficulties by group": Tolerance.TIGHT_ESTIMATES,
}
TEST_DEFAULTS = {"Andersen's LR": Tolerance.PSYCHOTOOLS_LOGLIK, "df": Tolerance.EXACT}


def observe_fit(fit: pyirt.RaschFit) -> Answer:
    return {
        "log-likelihood": fit.loglik,
        "parameter count": fit.npar,
        "AIC": fit.aic,
        "BIC": fit.bic,
        "difficulties": fit.itempar().to_numpy(),
        "contrasts": fit.coef().to_numpy(),
        "standard errors": np.sqrt(np.diagonal(fit.vcov.to_numpy())),
        "converged": fit.converged,
    }


def observe_test(test: pyirt.AndersenTest) -> Answer:
    return {
        "Andersen's LR": test.statistic,
        "df": test.df,
        "p-value": test.pvalue,
        "difficulties by group": test.itempar().to_numpy(),
    }


class RaschCheck:
    def __init__(self, study: RaschStudy, judge: Judge) -> None:
        self._study, self._judge = study, judge
        self._data = as_responses(study.data)
        self._ours = pyirt.raschmodel(self._data, study.weights)

    def run(self) -> None:
        judge, sample = self._judge, self._ours.problem.sample
        with judge.layer(1):
            theirs = self._fits(None)[1]
            likelihood = RaschLikelihood(sufficient_statistics(sample))
            loglik = likelihood.evaluate(theirs["difficulties"][sample.kept_items])[0]
            judge.compare("log-likelihood", loglik, theirs["log-likelihood"], Tolerance.ARITHMETIC)
        with judge.layer(2):
            ours, theirs = self._fits(_TIGHT_TOL)
            judge.compare_all(ours, theirs, _FIT_TIGHT)
            bic = {"BIC": Tolerance.TIGHT_LOGLIK}
            judge.compare_all(ours, theirs, bic, lambda: self._why_bic_differs(ours, theirs))
            if self._study.split is not None:
                judge.compare_all(*self._tests(_TIGHT_TOL), _TEST_TIGHT)
        with judge.layer(3):
            judge.compare_all(*self._fits(None), FIT_DEFAULTS)
            if self._study.split is not None:
                judge.compare_all(*self._tests(None), TEST_DEFAULTS)

    def _fits(self, tol: float | None) -> tuple[Answer, Answer]:
        def question(backend: pyirt.Backend) -> Answer:
            return observe_fit(backend.raschmodel(self._data, self._study.weights, tol=tol))

        theirs = self._judge.reference.ask("tight fit" if tol else "default fit", question)
        if not theirs["converged"]:
            raise UnansweredError("psychotools did not converge")
        return question(pyirt), theirs

    def _tests(self, tol: float | None) -> tuple[Answer, Answer]:
        def question(backend: pyirt.Backend) -> Answer:
            study = self._study
            return observe_test(
                backend.andersen_test(self._data, study.split, study.weights, tol=tol)
            )

        try:
            ours = question(pyirt)
        except pyirt.ModelError:
            raise UnansweredError("a group of Andersen's test has no finite estimates") from None
        return ours, self._judge.reference.ask("tight test" if tol else "default test", question)

    def _why_bic_differs(self, ours: Answer, theirs: Answer) -> Known | None:
        weights = self._ours.problem.sample.weights
        counting_rows = ours["BIC"] - self._ours.npar * math.log(weights.mean())
        explained = Tolerance.TIGHT_LOGLIK.holds(counting_rows, theirs["BIC"])
        return Known.PSYCHOTOOLS_BIC if explained else None
