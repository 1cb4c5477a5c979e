"""Continuous norms against cNORM."""

from typing import Any

import numpy as np

import pyirt
from pyirt.norming.problem import HIGHEST_DEGREE, term_powers
from pyirt.norming.scale import DEFAULT_REACH
from pyirt.numerics.arrays import Floats
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, UnansweredError
from validation.report import Verdict
from validation.studies import NormStudy
from validation.tolerances import Tolerance

_ALL_TERMS = list(term_powers(HIGHEST_DEGREE, HIGHEST_DEGREE))
_MOST_RANKS = 200  # cases, evenly spread over the rows
_RELIABILITY = 0.85

_SCORES = ("norm scores", "raw table")
_CURVES = {
    "raw scores": Tolerance.REGRESSION,
    "RMSE": Tolerance.REGRESSION,
    "norm table": Tolerance.REGRESSION,
}


def _ages(norms: pyirt.Norms, n: int) -> Floats:
    return np.linspace(*norms.age_range, n)


def observe(norms: pyirt.Norms) -> Answer:
    """Norm scores are in standard deviations, so that one tolerance suits every scale."""
    scale, middle = norms.problem.scale, _ages(norms, 4)[1]
    limits = scale.limits(None, None)
    raw = np.linspace(*norms.raw_range, 15)[:, None]
    levels = np.linspace(*limits, 11)[:, None]
    step = np.ptp(raw) / 32
    raw_table = norms.raw_table(middle, None, None, *limits, step, reliability=_RELIABILITY)
    ranked = np.unique(np.linspace(0, norms.sample_norms.size - 1, _MOST_RANKS).astype(int))
    return {
        "terms": list(norms.terms),
        "ranks": norms.sample_norms[ranked],
        "RMSE": norms.rmse,
        "raw scores": norms.predict_raw(levels, _ages(norms, 5)),
        "norm scores": (norms.predict_norm(raw, _ages(norms, 5)) - scale.mean) / scale.sd,
        "norm table": norms.norm_table(
            middle, step=scale.sd / 2, reliability=_RELIABILITY
        ).to_numpy(),
        "raw table": ((raw_table["norm"] - scale.mean) / scale.sd).to_numpy(),
        "raw table rows": raw_table["raw"].to_numpy(),
    }


def _largest_fall(norms: pyirt.Norms) -> Answer:
    """The most that the expected raw score moves the wrong way, at any age."""
    levels = np.linspace(norms.sample_norms.min(), norms.sample_norms.max(), 197)[:, None]
    sign = -1 if norms.problem.descend else 1
    curves = sign * norms.predict_raw(levels, _ages(norms, 49))
    within = np.clip(curves, *sorted(sign * np.array(norms.raw_range)))
    return {"fall": max(-np.diff(within, axis=0).min(), float((curves[0] >= curves[-1]).any()))}


def _score_gap(ours: Floats, theirs: Floats) -> tuple[float, float]:
    """cNORM solves for a norm score exactly, but searches for one that lies at a limit."""
    if np.shape(ours) != np.shape(theirs):
        return Tolerance.REGRESSION.worst(ours, theirs)
    at_limit = np.isclose(np.abs(ours), DEFAULT_REACH, rtol=0, atol=1e-12)
    parts = (Tolerance.REGRESSION, ~at_limit), (Tolerance.R_ITERATES, at_limit)
    gaps = (
        tolerance.worst(ours[cells], theirs[cells]) for tolerance, cells in parts if cells.any()
    )
    return max(gaps, key=lambda gap: gap[0] / gap[1])


def _term_flags(terms: list[str]) -> list[bool]:
    return [term in terms for term in _ALL_TERMS]


class NormCheck:
    def __init__(self, study: NormStudy, judge: Judge) -> None:
        self._judge = judge
        options: dict[str, Any] = {**study.options, "compat": True}
        asked = pyirt.cnorm(study.raw, study.group, **options)
        problem, origin, (k, t) = asked.problem, asked.age_origin, asked.degrees
        self._was_collinear = bool(origin) or (k, t) != (problem.k, problem.t)
        self._arguments: dict[str, Any] = study.options | {
            "raw": problem.raw,
            "group": problem.group - origin,
            "age": None if problem.age is None else problem.age - origin,
            "weights": problem.weights,
            "k": k,
            "t": t,
        }
        self._compat = asked

    def _fit(self, backend: pyirt.Backend, **options: Any) -> pyirt.Norms:
        return backend.cnorm(**(self._arguments | options))

    def _theirs(self) -> Answer:
        answer = self._judge.reference.ask("defaults", lambda r: observe(self._fit(r)))
        if np.isnan(answer["raw scores"]).any():
            raise UnansweredError("cNORM's model has undefined coefficients")
        return answer

    def run(self) -> None:
        judge = self._judge
        with judge.layer(1):
            theirs = self._theirs()
            ours = observe(self._fit(pyirt, predictors=theirs["terms"], terms=None))
            judge.compare("ranks", ours["ranks"], theirs["ranks"], Tolerance.ARITHMETIC)
            self._compare_scores(ours, theirs)
        if self._arguments.get("predictors"):
            return
        with judge.layer(2):
            flags = _term_flags(list(self._compat.terms)), _term_flags(self._theirs()["terms"])
            judge.compare("selected terms", *flags, Tolerance.EXACT)
        with judge.layer(3):
            self.check_defaults()

    def check_defaults(self) -> None:
        if self._was_collinear:
            note = str(Known.CNORM_COLLINEAR)
            self._judge.record("degrees and ages", Verdict.KNOWN_DIFFERENCE, note)
        try:
            ours = observe(self._fit(pyirt))
        except pyirt.ModelError:  # no model of the size asked for is monotone
            ours = {"terms": []}
        self.compare_defaults(ours, self._theirs())

    def compare_defaults(self, ours: Answer, theirs: Answer, explained: bool = True) -> None:
        flags = _term_flags(ours["terms"]), _term_flags(theirs["terms"])
        explain = self._why_terms_differ if explained else None
        if self._judge.compare("selected terms", *flags, Tolerance.EXACT, explain):
            self._compare_scores(ours, theirs)

    def _why_terms_differ(self) -> Known | None:
        fall = self._judge.reference.ask("largest fall", lambda r: _largest_fall(self._fit(r)))
        return Known.CNORM_TWO_AGES if fall["fall"] > Tolerance.REGRESSION.absolute else None

    def _compare_scores(self, ours: Answer, theirs: Answer) -> None:
        judge = self._judge
        judge.compare_all(ours, theirs, _CURVES | {"raw table rows": Tolerance.ARITHMETIC})
        for quantity in _SCORES:
            gap = _score_gap(ours[quantity], theirs[quantity])
            judge.decide(quantity, gap, lambda: self._why_scores_differ(ours))

    def _why_scores_differ(self, ours: Answer) -> Known | None:
        if not self._compat.problem.descend:
            return None

        def mirrored(r: pyirt.Backend) -> Answer:
            answer = observe(self._fit(r, raw=-self._arguments["raw"], descend=False))
            return answer | {"norm scores": answer["norm scores"][::-1]}

        theirs = self._judge.reference.ask("negated scores", mirrored)
        gaps = (_score_gap(ours[quantity], theirs[quantity]) for quantity in _SCORES)
        return Known.CNORM_DESCEND if all(gap <= allowed for gap, allowed in gaps) else None
