"""The three layers."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from validation.checks.mirt import dif, evidence
from validation.checks.mirt.derived import check_derived
from validation.checks.mirt.diagnostics import DiagnosticsCheck
from validation.checks.mirt.fits import (
    NOT_CONVERGED,
    Fits,
    Nodes,
    finite,
    observe,
)
from validation.checks.mirt.histograms import check_histogram
from validation.checks.mirt.inference import check_inference
from validation.checks.mirt.scores import check_scores
from validation.judge import Judge
from validation.reference import Answer, UnansweredError
from validation.report import Verdict
from validation.studies import MirtStudy
from validation.tolerances import Tolerance

_FROM_PARAMETERS = {"parameter count": Tolerance.EXACT, "coefficients": Tolerance.ARITHMETIC}
_FROM_PROBABILITIES = ("log-likelihood", "AIC and BIC", "EAP scores")


class MirtCheck:
    def __init__(self, study: MirtStudy, judge: Judge) -> None:
        self._weighted = None
        if study.options.get("formula") and study.options.get("survey_weights") is not None:
            # mirt ignores them there. That is shown first, and the rest is checked without them.
            self._weighted, study = (
                study,
                replace(study, options=study.options | {"survey_weights": None}),
            )
        self._fits, self._judge = Fits(study, judge.reference), judge

    def run(self) -> None:
        fits, judge = self._fits, self._judge
        if fits.problem.estimates_histogram:
            check_histogram(fits, judge)
            return
        if self._weighted:
            with judge.layer(1, "weighted"):
                gap, known = evidence.ignores_weights(self._weighted, judge.reference)
                judge.decide("log-likelihood", gap, lambda: known)
        with judge.layer(1):
            self._check_the_same_parameters()
        with judge.layer(1, "diagnostics"):
            DiagnosticsCheck(fits, fits.ask("defaults")["estimates"], judge).run()
        with judge.layer(1, "derived"):
            check_derived(fits, judge)
        if fits.problem.max_iter == 0:
            return
        if fits.has_errors or not fits.reference.is_old_mirt:
            with judge.layer(1, "inference"):
                check_inference(fits, judge)
        with judge.layer(2, "mirt's grid"):
            self._check_on_mirts_grid()
        with judge.layer(2, "accurate grid"):
            self._compare_optima(
                "accurate", fits.our_accurate, fits.their_accurate(), fits.fine_grid
            )
        with judge.layer(1, "accurate grid"):
            theirs = fits.their_accurate()
            if not theirs["converged"]:  # it may have wandered to where that grid is too small
                pars = fits.pars(fits.our_accurate["estimates"])
                theirs = fits.ask(
                    "accurate, at our estimates", pars=pars, max_iter=0, **fits.fine_grid
                )
            ours = observe(fits.at(theirs["estimates"]))
            judge.compare_all(ours, theirs, {"EAP scores": Tolerance.ADAPTIVE_GRID})
        with judge.layer(3):
            self.compare_defaults(observe(fits.default), fits.ask("defaults"))
        if dif.applies(fits):
            with judge.layer(3, "DIF"):
                dif.check_dif(fits, judge)

    def _check_the_same_parameters(self) -> None:
        theirs = self._fits.ask("defaults")
        fit = self._fits.ours_at_their_estimates
        ours = observe(fit)
        self._judge.compare_all(ours, theirs, _FROM_PARAMETERS)
        for quantity in _FROM_PROBABILITIES:
            gap = Tolerance.ARITHMETIC.worst(ours[quantity], theirs[quantity])
            self._judge.decide(quantity, gap, partial(evidence.lost_digits, fit, gap[0]))
        check_scores(self._fits, self._judge)

    def _check_on_mirts_grid(self) -> None:
        fits = self._fits
        ours = fits.our_tight
        theirs = fits.facing(ours, fits.their_tight())
        # From mirt's positive start, a gpcmIRT slope cannot cross 0: b passes through infinity.
        is_stuck = fits.is_noisy and ours["estimates"][fits.table.item_rows[:, 0]].min() < 0
        if not theirs["converged"] or (is_stuck and fits.height(theirs) < fits.height(ours)):
            # EM is still on its way, and on this grid its log-likelihood need not rise on the way.
            # See whether it stays at the point that we say it is bound for.
            pars = fits.pars(ours["estimates"])
            theirs = fits.ask(
                "tight, from our optimum", pars=pars, se=fits.has_errors, **fits.r_tight
            )
        self._compare_optima("tight", ours, theirs, {})

    def _compare_optima(self, topic: str, ours: Answer, theirs: Answer, nodes: Nodes) -> None:
        fits, judge = self._fits, self._judge
        loglik = fits.height(ours), fits.height(theirs)  # with priors, their sum is what peaks
        gap = Tolerance.TIGHT_ESTIMATES.worst(ours["estimates"], theirs["estimates"])
        if gap[0] > gap[1]:
            if known := evidence.why_optima_differ(fits, topic, ours, theirs, nodes):
                judge.record("estimates", Verdict.KNOWN_DIFFERENCE, str(known), gap)
                return
            if (
                not theirs["converged"]
                and ours["converged"]
                and fits.height(ours) > fits.height(theirs)
            ):
                raise UnansweredError(NOT_CONVERGED)
            if Tolerance.TIGHT_LOGLIK.holds(*loglik) and self._is_flat(ours, theirs):
                self._compare_on_a_plateau(topic, ours, theirs, nodes)
                return
        note = f"The log-likelihood is higher in {'pyirt' if loglik[0] > loglik[1] else 'mirt'}."
        why = (
            partial(evidence.why_heights_differ, fits, theirs, nodes) if gap[0] <= gap[1] else None
        )
        judge.compare("log-likelihood", *loglik, Tolerance.TIGHT_LOGLIK, why, note)
        judge.decide("estimates", gap, None, note)
        if "standard errors" in ours:
            explain = partial(
                evidence.why_errors_differ_at, fits, topic, ours["estimates"], ours, theirs, nodes
            )
            judge.compare_all(ours, theirs, {"standard errors": Tolerance.TIGHT_SE}, explain)

    def _is_flat(self, ours: Answer, theirs: Answer) -> bool:
        """Whether something that differs is barely determined: with a standard error above 1."""
        errors = self._fits.at(ours["estimates"], se=True).parameters["se"].to_numpy()
        gaps = np.abs(ours["estimates"] - theirs["estimates"])
        return not (errors[gaps > Tolerance.TIGHT_ESTIMATES.absolute] <= 1).all()

    def _compare_on_a_plateau(self, topic: str, ours: Answer, theirs: Answer, nodes: Nodes) -> None:
        fits, judge = self._fits, self._judge
        curves = fits.curves(ours), fits.curves(theirs)
        judge.compare("response curves", *curves, Tolerance.FLAT_CURVES)
        pars = fits.pars(ours["estimates"])
        crossed = {
            "mirt's on ours": fits.ask(
                f"{topic}, at our estimates", pars=pars, max_iter=0, **nodes
            ),
            "ours on mirt's": observe(fits.at(theirs["estimates"], compat=True, **nodes)),
        }
        for name, answer in crossed.items():
            logliks = answer["log-likelihood"], theirs["log-likelihood"]
            judge.compare(f"log-likelihood, {name}", *logliks, Tolerance.TIGHT_LOGLIK)

    def compare_defaults(self, ours: Answer, theirs: Answer, explained: bool = True) -> None:
        fits, judge = self._fits, self._judge
        finite(fits.default)
        theirs = fits.facing(ours, theirs)
        explain = cache(partial(evidence.why_defaults_differ, fits, ours, theirs))
        judge.compare_all(ours, theirs, evidence.DEFAULTS, explain if explained else None)
        if "standard errors" in ours.keys() & theirs.keys():
            why = partial(evidence.why_default_errors_differ, fits, ours, theirs)
            errors = {"standard errors": Tolerance.MIRT_SE}
            judge.compare_all(ours, theirs, errors, why if explained else None)
