"""Continuous norms against cNORM."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import pyirt
from pyirt.norming.taylor.fit import fit_problem
from pyirt.norming.taylor.problem import HIGHEST_DEGREE, specify, term_powers
from pyirt.norming.taylor.result import TaylorNorms
from pyirt.numerics.arrays import Floats
from r_bridge.adapters.cnorm_taylor import RTaylorModel
from validation.checks.norms.samples import some_cases
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, UnansweredError
from validation.report import Verdict
from validation.studies import NormStudy
from validation.tolerances import Tolerance

_ALL_TERMS = term_powers(HIGHEST_DEGREE, HIGHEST_DEGREE)
_RELIABILITY = 0.85
_TABLE_ROWS = 33
_NO_RULE: dict[str, Any] = {"terms": None, "r2": None, "selection": "cnorm"}

_CURVES = {
    "raw scores": Tolerance.REGRESSION,
    "RMSE": Tolerance.REGRESSION,
    "adjusted R²": Tolerance.REGRESSION,
    "norm table": Tolerance.REGRESSION,
}


def _ages(norms: TaylorNorms, n: int) -> Floats:
    return np.linspace(*norms.age_range, n)


def _cells(norms: TaylorNorms) -> tuple[Floats, Floats]:
    """The raw scores and ages to be scored: a grid, then the rows of a raw table."""
    raw, ages = np.meshgrid(np.linspace(*norms.raw_range, 15), _ages(norms, 5))
    rows = np.linspace(*norms.raw_range, _TABLE_ROWS)
    return np.append(raw, rows), np.append(ages, np.full(rows.size, _ages(norms, 4)[1]))


def observe(norms: TaylorNorms) -> Answer:
    """Norm scores are in standard deviations, so that one tolerance suits every scale."""
    scale, (raw, ages) = norms.sample.scale, _cells(norms)
    limits, step = norms.limits(), np.ptp(raw) / (_TABLE_ROWS - 1)
    top = raw.max() + step / 2  # cNORM can lose a last row to rounding
    raw_table = norms.raw_table(ages[-1], None, top, *limits, step, reliability=_RELIABILITY)
    norm_table = norms.norm_table(ages[-1], step=scale.sd / 2, reliability=_RELIABILITY)
    return {
        "terms": list(norms.terms),
        "ranks": some_cases(norms.sample_norms),
        "RMSE": norms.rmse,
        "adjusted R²": norms.adjusted_r2,
        "raw scores": norms.predict_raw(np.linspace(*limits, 11)[:, None], _ages(norms, 5)),
        "norm scores": (norms.predict_norm(raw, ages) - scale.mean) / scale.sd,
        "norm table": norm_table.to_numpy(),
        "raw table": ((raw_table["norm"] - scale.mean) / scale.sd).to_numpy(),
        "raw table rows": raw_table["raw"].to_numpy(),
    }


def _observe_in_r(norms: TaylorNorms) -> Answer:
    assert isinstance(norms.model, RTaylorModel)
    return observe(norms) | {"inconsistent": norms.model.violates()}


def _condition(norms: TaylorNorms, terms: list[str]) -> float:
    """Of the regression, with its columns scaled to unit length."""
    powers = np.array([(0, 0), *(_ALL_TERMS[term] for term in terms)]).T
    ages = norms.sample.ages - norms.age_origin
    columns = norms.sample_norms[:, None] ** powers[0] * ages[:, None] ** powers[1]
    return float(np.linalg.cond(columns / np.linalg.norm(columns, axis=0)))


def _largest_fall(norms: TaylorNorms) -> Answer:
    """The most that the expected raw score moves the wrong way, at any age."""
    levels = np.linspace(norms.sample_norms.min(), norms.sample_norms.max(), 197)[:, None]
    sign = norms.sample.sign
    curves = sign * norms.predict_raw(levels, _ages(norms, 49))
    within = np.clip(curves, *sorted(sign * np.array(norms.raw_range)))
    return {
        "fall": max(-np.diff(within, axis=0).min(), float((curves[0] >= curves[-1]).any())),
        "fall at the end ages": -np.diff(curves[::4, [0, -1]], axis=0).min(),
        "terms": list(norms.terms),
    }


def _score_gap(ours: Floats, theirs: Floats) -> tuple[float, float]:
    """cNORM solves for a norm score exactly, but searches for one that lies at a limit."""
    if np.shape(ours) != np.shape(theirs):
        return Tolerance.REGRESSION.worst(ours, theirs)
    at_limit = np.isclose(np.abs(ours), TaylorNorms.reach, rtol=0, atol=1e-12)
    parts = (Tolerance.REGRESSION, ~at_limit), (Tolerance.R_ITERATES, at_limit)
    gaps = (
        tolerance.worst(ours[cells], theirs[cells]) for tolerance, cells in parts if cells.any()
    )
    return max(gaps, key=lambda gap: gap[0] / gap[1])


def _term_flags(terms: list[str]) -> list[bool]:
    return [term in terms for term in _ALL_TERMS]


class TaylorCheck:
    def __init__(self, study: NormStudy, judge: Judge) -> None:
        self._judge = judge
        problem = specify(study.raw, study.group, **{**study.options, "compat": False})
        # The simplest model shows which degrees and origin the default would use.
        simplest = replace(problem, predictors=("L1",), terms=None, r2=None, selection="cnorm")
        asked = fit_problem(simplest)
        sample, origin, (k, t) = asked.sample, asked.age_origin, asked.degrees
        self._was_collinear = bool(origin) or (k, t) != (problem.k, problem.t)
        self._arguments: dict[str, Any] = study.options | {
            "raw": sample.raw,
            "group": None if sample.group is None else sample.group - origin,
            "age": None if sample.age is None else sample.age - origin,
            "weights": sample.weights,
            "k": k,
            "t": t or None,
        }
        self._arguments.pop("compat", None)
        self._plain, self._problem = asked, problem

    def _fit(self, backend: pyirt.Backend, **options: Any) -> TaylorNorms:
        return backend.cnorm(**(self._arguments | options))

    def _theirs(self) -> Answer:
        answer = self._judge.reference.ask("defaults", lambda r: _observe_in_r(self._fit(r)))
        if np.isnan(answer["raw scores"]).any():
            raise UnansweredError("cNORM's model has undefined coefficients")
        return answer

    def run(self) -> None:
        judge = self._judge
        with judge.layer(1):
            theirs = self._theirs()
            fixed = _NO_RULE | {"predictors": theirs["terms"]}
            ours = observe(self._fit(pyirt, **fixed))
            judge.compare("ranks", ours["ranks"], theirs["ranks"], Tolerance.ARITHMETIC)
            self._compare_scores(ours, theirs, {})
            violations = self._fit(pyirt, **fixed, compat=True).check_consistency()
            judge.compare(
                "consistency", len(violations) > 0, theirs["inconsistent"], Tolerance.EXACT
            )
            if self._problem.grouped_ages is not None:
                self._compare_automatic_groups()
        if self._arguments.get("predictors"):
            return
        with judge.layer(2):
            flags = (
                _term_flags(list(self._fit(pyirt, compat=True).terms)),
                _term_flags(self._theirs()["terms"]),
            )
            judge.compare("selected terms", *flags, Tolerance.EXACT)
        with judge.layer(3):
            try:
                ours = observe(self._fit(pyirt))
            except pyirt.ModelError:  # no model of the size asked for is monotone
                ours = {"terms": []}
            self.compare_defaults(ours)

    def _compare_automatic_groups(self) -> None:
        def grouped(backend: pyirt.Backend) -> Answer:
            options = _NO_RULE | {"group": None, "k": 1, "t": 1, "predictors": ["L1", "A1"]}
            fits = [self._fit(backend, **options, compat=compat) for compat in (True, False)]
            return {"automatic groups": [[norms.rmse, *norms.estimates] for norms in fits]}

        theirs = self._judge.reference.ask("automatic groups", grouped)
        self._judge.compare_all(grouped(pyirt), theirs, {"automatic groups": Tolerance.REGRESSION})

    def compare_defaults(
        self, ours: Answer, theirs: Answer | None = None, explained: bool = True
    ) -> None:
        """Without `theirs`, R fits with the degrees and the origin that pyirt uses."""
        if theirs is None and self._was_collinear:
            note = str(Known.CNORM_COLLINEAR)
            self._judge.record("degrees and ages", Verdict.KNOWN_DIFFERENCE, note)
        theirs = theirs or self._theirs()
        flags = _term_flags(ours["terms"]), _term_flags(theirs["terms"])
        explain = (
            partial(self._why_terms_differ, ours["terms"], theirs["terms"]) if explained else None
        )
        if self._judge.compare("selected terms", *flags, Tolerance.EXACT, explain):
            self._compare_scores(ours, theirs, {})
        elif explained and ours["terms"]:
            options = self._fixing(ours["terms"])
            topic = " ".join(ours["terms"])
            on_our_terms = self._judge.reference.ask(
                topic, lambda r: observe(self._fit(r, **options))
            )
            self._compare_scores(ours, on_our_terms, options)

    @staticmethod
    def _fixing(terms: list[str]) -> dict[str, Any]:
        """cNORM takes a single term only by way of its search."""
        return _NO_RULE | ({"predictors": terms} if len(terms) > 1 else {"terms": 1})

    def _fall(self, topic: str, **options: Any) -> Answer:
        return self._judge.reference.ask(
            f"largest fall, {topic}", lambda r: _largest_fall(self._fit(r, **options))
        )

    def _why_terms_differ(self, ours: list[str], theirs: list[str]) -> Known | None:
        """In R: its model falls, ours does not, and it has no monotone one that we passed over."""
        slack = Tolerance.REGRESSION.absolute
        problem = self._problem
        is_largest = problem.extensive and not problem.r2 and problem.selection == "cnorm"
        is_usual_r2 = not (
            is_largest or problem.r2 or problem.terms or problem.selection == "paper"
        )
        if is_usual_r2 and len(theirs) == 1 and self._theirs()["adjusted R²"] <= 0.99:
            return Known.CNORM_ONE_TERM
        if self._fall("defaults")["fall"] <= slack:
            return None
        if not ours:
            return Known.CNORM_TWO_AGES
        if self._fall(" ".join(ours), **self._fixing(ours))["fall"] > slack:
            return None
        if is_largest and len(ours) > len(theirs):
            return None
        for size in range(len(ours), len(theirs)) if is_largest else ():
            other = self._fall(f"{size} terms", terms=size)
            if (
                other["terms"] != ours
                and max(other["fall"], other["fall at the end ages"]) <= slack
            ):
                return None
        return Known.CNORM_TWO_AGES

    def _compare_scores(self, ours: Answer, theirs: Answer, options: dict[str, Any]) -> None:
        judge = self._judge
        curves = ours["raw scores"], theirs["raw scores"]
        if not Tolerance.REGRESSION.holds(*curves):
            condition = _condition(self._plain, theirs["terms"])
            rounding = condition * np.finfo(float).eps * np.abs(curves[1]).max()
            if Tolerance.REGRESSION.worst(*curves)[0] <= rounding:
                raise UnansweredError("the regression is too ill-conditioned to hold eight digits")
        judge.compare_all(ours, theirs, _CURVES | {"raw table rows": Tolerance.ARITHMETIC})
        for quantity in ("norm scores", "raw table"):
            gap = _score_gap(ours[quantity], theirs[quantity])
            judge.decide(quantity, gap, lambda: self._why_scores_differ(ours, options))

    def _why_scores_differ(self, ours: Answer, options: dict[str, Any]) -> Known | None:
        """Scores the same cells in cNORM with higher meaning better, where it is mostly right."""
        sample, (raw, ages) = self._plain.sample, _cells(self._plain)
        sign, scale, ages = int(sample.sign), sample.scale, ages - self._plain.age_origin

        def ascending(r: pyirt.Backend) -> Answer:
            norms = self._fit(
                r, raw=sign * sample.raw, descend=False, real=sign * sample.raw, **options
            )
            found = norms.predict_norm(sign * raw, ages, extrapolate=True)
            scores = (found - scale.mean) / scale.sd
            middle, back = (
                norms.predict_raw(level, ages, extrapolate=True) - sign * raw
                for level in (scale.mean, found)
            )
            inside = np.abs(scores) < TaylorNorms.reach - Tolerance.R_ITERATES.absolute
            misses = inside & (np.abs(back) > Tolerance.R_ITERATES.absolute)
            return {"scores": scores, "unsound": misses | (scores * middle > 0)}

        theirs = self._judge.reference.ask(f"ascending, {' '.join(ours['terms'])}", ascending)
        sound = theirs["unsound"] == 0
        with_table = np.append(ours["norm scores"][:-_TABLE_ROWS], ours["raw table"][::sign])
        gaps = (
            _score_gap(s[sound], theirs["scores"][sound]) for s in (ours["norm scores"], with_table)
        )
        if any(gap > allowed for gap, allowed in gaps):
            return None
        if sample.descend:
            return Known.CNORM_DESCEND
        return None if sound.all() else Known.CNORM_WRONG_BRANCH
