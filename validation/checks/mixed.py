"""Two-level models against lme4 and WeMix."""

import numpy as np

import pyirt
from pyirt.numerics.arrays import Floats
from pyirt.survey.mixed import fit as native
from pyirt.survey.mixed.problem import MixedProblem
from r_bridge.adapters import mixed as in_r
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer
from validation.tolerances import Tolerance

_MOST_CLUSTERS = 30


def observe(fit: pyirt.MixedFit) -> Answer:
    """Effects are in SDs of the outcome for a typical value of their term."""
    problem, unit = fit.problem, fit.problem.outcome.std()
    fixed, random = (
        np.sqrt((c.values**2).mean(axis=0)) / unit for c in (problem.fixed, problem.random)
    )
    return {
        "ratio": fit.g / fit.sigma2,
        # Weights that count a population would otherwise scale the differences.
        "log-likelihood": fit.loglik * fit.nobs / problem.size,
        "fixed effects": fit.estimates * fixed,
        "standard errors": np.sqrt(np.diagonal(fit.covariance)),
        "variances": np.append(fit.g * np.outer(random, random), fit.sigma2 / unit**2),
        "cluster effects": fit.effects[:_MOST_CLUSTERS] * random,
    }


_QUANTITIES = "fixed effects", "standard errors", "variances", "cluster effects"


class MixedCheck:
    def __init__(self, problem: MixedProblem, judge: Judge) -> None:
        self._problem, self._judge = problem, judge

    def _ask(self, topic: str, given: Floats | None = None, tight: bool = False) -> Answer:
        return self._judge.reference.ask(
            topic, lambda _: observe(in_r.fit_problem(self._problem, given, tight))
        )

    def _at(self, theirs: Answer) -> Answer:
        return observe(native.fit_problem(self._problem, theirs["ratio"]))

    def run(self) -> None:
        judge, ours = self._judge, observe(native.fit_problem(self._problem))
        with judge.layer(1):
            theirs = self._ask("defaults")
            tolerances = dict.fromkeys(("log-likelihood", *_QUANTITIES), Tolerance.REGRESSION)
            if self._problem.is_survey:
                tolerances["standard errors"] = Tolerance.WEMIX_SE
            judge.compare_all(self._at(theirs), theirs, tolerances)
        if not self._problem.is_survey:  # WeMix has no setting for its tolerance
            with judge.layer(2):
                theirs = self._ask("tight", tight=True)
                self._compare(
                    ours,
                    theirs,
                    Tolerance.TIGHT_LOGLIK,
                    Tolerance.TIGHT_ESTIMATES,
                    Tolerance.TIGHT_SE,
                )
        with judge.layer(3):
            self.compare_defaults(ours, self._ask("defaults"))

    def compare_defaults(self, ours: Answer, theirs: Answer) -> None:
        self._compare(
            ours, theirs, Tolerance.LME4_LOGLIK, Tolerance.LME4_ESTIMATES, Tolerance.MIRT_SE
        )

    def _compare(
        self,
        ours: Answer,
        theirs: Answer,
        loglik: Tolerance,
        estimates: Tolerance,
        errors: Tolerance,
    ) -> None:
        def explain() -> Known | None:
            """Both compute one likelihood at R's estimates, and pyirt's are higher on it."""
            heights = [answer["log-likelihood"] for answer in (ours, theirs, self._at(theirs))]
            if heights[0] <= heights[1] or not Tolerance.REGRESSION.holds(*heights[1:]):
                return None
            if self._problem.is_survey:
                return Known.MIXED_STOPS_SHORT
            at_ours = self._ask("our estimates", ours["ratio"])["log-likelihood"]
            return Known.MIXED_STOPS_SHORT if at_ours > heights[1] else None

        if self._judge.compare(
            "log-likelihood", ours["log-likelihood"], theirs["log-likelihood"], loglik, explain
        ):
            self._judge.compare_all(
                ours, theirs, dict.fromkeys(_QUANTITIES, estimates) | {"standard errors": errors}
            )
