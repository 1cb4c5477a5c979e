"""The beta-binomial and sinh-arcsinh models against cNORM."""

from typing import Any

import numpy as np

import pyirt
from pyirt.norming.parametric import fit as native
from pyirt.norming.parametric.families import BetaBinomial
from pyirt.norming.parametric.problem import ParametricProblem, specify_betabinomial, specify_shash
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.numerics.arrays import Floats
from r_bridge.adapters import cnorm_parametric as in_r
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, UnansweredError
from validation.report import Verdict
from validation.studies import NormStudy
from validation.tolerances import Tolerance

_MOST_CASES, _TABLE_ROWS = 60, 12
_RELIABILITY = 0.85
_NO_PEAK = "the likelihood has no finite peak, and cNORM's density fails on the way up"


def _cases(norms: ParametricNorms) -> tuple[Floats, Floats]:
    """Some of the sample, then both ends of the scale at both ends of the ages."""
    sample = norms.sample
    chosen = np.unique(np.linspace(0, sample.raw.size - 1, _MOST_CASES).astype(int))
    raw, ages = np.meshgrid(norms.raw_range, norms.age_range)
    return np.append(sample.raw[chosen], raw), np.append(sample.ages[chosen], ages)


def observe(norms: ParametricNorms) -> Answer:
    """Norm scores are in standard deviations."""
    scale, age = norms.sample.scale, float(np.median(norms.sample.ages))
    low, high = np.quantile(norms.sample.raw, [0.1, 0.9]).round() + np.array([0, 1])
    high, step = min(high, norms.possible[1]), float(max(1, (high - low) // _TABLE_ROWS))
    table = norms.raw_table(age, low, high, *scale.around_mean(20), step, reliability=_RELIABILITY)
    answer = {
        "log-likelihood": norms.loglik,
        "estimates": norms.estimates,
        "standard errors": norms.errors,
        "norm scores": (norms.predict_norm(*_cases(norms)) - scale.mean) / scale.sd,
        # Beyond this, cNORM's 1 − p has lost the digits to be compared.
        "raw table": table.where((table["norm"] - scale.mean).abs() < 4 * scale.sd).to_numpy(),
    }
    if not isinstance(norms.problem.family, BetaBinomial):
        answer["raw scores"] = norms.predict_raw(np.linspace(*norms.limits(), 7), age)
    return answer


class ParametricCheck:
    def __init__(self, problem: ParametricProblem, judge: Judge) -> None:
        self._problem, self._judge = problem, judge

    @classmethod
    def of(cls, study: NormStudy, judge: Judge) -> "ParametricCheck":
        specify: Any = specify_shash if study.method == "shash" else specify_betabinomial
        options = {"age": study.group, **study.options}
        return cls(specify(study.raw, **options), judge)

    def _ask(self, topic: str, given: Floats | None = None) -> Answer:
        def question(_: pyirt.Backend) -> Answer:
            return observe(in_r.fit_problem(self._problem, given))

        return self._judge.reference.ask(topic, question)

    def run(self) -> None:
        with self._judge.layer(1):
            theirs = self._ask("defaults")
            if self._is_clipped(theirs):
                return
            self._compare_at(theirs)
        with self._judge.layer(3):
            self.compare_defaults(native.fit_problem(self._problem), self._ask("defaults"))

    def _is_clipped(self, theirs: Answer) -> bool:
        """Whether cNORM's likelihood is not that of its coefficients, by R's formula and ours."""
        ours, reported = (
            native.fit_problem(self._problem, theirs["estimates"]).loglik,
            theirs["log-likelihood"],
        )
        if Tolerance.RATIOS.holds(ours, reported):
            return False
        by_formula = self._ask("its estimates", theirs["estimates"])["log-likelihood"]
        if is_clipped := Tolerance.RATIOS.holds(ours, by_formula):
            self._judge.record("log-likelihood", Verdict.KNOWN_DIFFERENCE, str(Known.CNORM_CLIPS))
        elif not (
            Tolerance.RATIOS.holds(by_formula, reported)
            or native.fit_problem(self._problem).converged
        ):
            raise UnansweredError(_NO_PEAK)
        return is_clipped

    def _compare_scores(self, ours: Floats, theirs: Floats, tolerance: Tolerance) -> None:
        def explain() -> Known | None:
            """Far out, cNORM's probability rounds to 0 or 1, and it gives the mean or NaN."""
            is_lost = (np.abs(ours) > 2.999) & (np.isnan(theirs) | (theirs == 0))
            return (
                Known.CNORM_FAR_TAIL if tolerance.holds(ours[~is_lost], theirs[~is_lost]) else None
            )

        self._judge.compare("norm scores", ours, theirs, tolerance, explain)

    def _compare_at(self, theirs: Answer) -> None:
        """With the same coefficients on both sides."""
        ours = observe(native.fit_problem(self._problem, theirs["estimates"]))
        quantities = [name for name in ("log-likelihood", "raw scores") if name in ours]
        self._judge.compare_all(ours, theirs, dict.fromkeys(quantities, Tolerance.RATIOS))
        own, other = ours["raw table"], theirs["raw table"]

        def explain() -> Known | None:
            """Only rows differ that are too far out to be compared, and there it has the mean."""
            is_lost = np.isnan(own[:, 1]) & (other[:, 1] == self._problem.sample.scale.mean)
            return (
                Known.CNORM_FAR_TAIL
                if Tolerance.RATIOS.holds(own[~is_lost], other[~is_lost])
                else None
            )

        self._judge.compare("raw table", own, other, Tolerance.RATIOS, explain)
        self._compare_scores(ours["norm scores"], theirs["norm scores"], Tolerance.RATIOS)

    def compare_defaults(self, norms: ParametricNorms, theirs: Answer) -> None:
        judge, ours = self._judge, observe(norms)

        def explain() -> Known | None:
            """R's own formula must find our estimates better than its own."""
            if ours["log-likelihood"] < theirs["log-likelihood"]:
                return None
            at_ours = self._ask("our estimates", norms.estimates)["log-likelihood"]
            if np.isnan(at_ours) and not norms.converged:
                raise UnansweredError(_NO_PEAK)
            return Known.CNORM_STOPS_SHORT if at_ours > theirs["log-likelihood"] else None

        def why_errors_differ() -> Known | None:
            """In a flat valley they change on the way from its estimates to ours."""
            there = native.fit_problem(self._problem, theirs["estimates"]).errors
            return explain() if Tolerance.MIRT_SE.holds(there, theirs["standard errors"]) else None

        logliks = ours["log-likelihood"], theirs["log-likelihood"]
        if (
            judge.compare("log-likelihood", *logliks, Tolerance.CNORM_LOGLIK, explain)
            and norms.converged
        ):
            self._compare_scores(ours["norm scores"], theirs["norm scores"], Tolerance.CNORM_NORMS)
            if norms.sample.weights is None:  # cNORM reads weights as counts of cases
                errors = {"standard errors": Tolerance.MIRT_SE}
                judge.compare_all(ours, theirs, errors, why_errors_differ)
