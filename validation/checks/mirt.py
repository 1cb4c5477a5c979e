"""Marginal maximum likelihood against mirt."""

import functools
import math
from typing import Any

import numpy as np

import pyirt
from pyirt.data.responses import as_responses
from pyirt.errors import ModelError, listing
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import MIRT_LIMITS, MOST_NODES
from pyirt.mml.problem import MIRT_FIT_NODES
from pyirt.numerics.arrays import Floats
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, UnansweredError
from validation.report import Verdict
from validation.studies import MirtStudy
from validation.tolerances import Tolerance

_TIGHT_TOL = 1e-9
_R_TIGHT = {"tol": _TIGHT_TOL, "max_iter": 400}
_NOT_CONVERGED = f"mirt did not converge in {_R_TIGHT['max_iter']} cycles"
_MOST_SCORED = 100  # persons, evenly spread over the rows
_MOST_LOST = Tolerance.R_ITERATES.absolute
_SET_BY_THE_CHECK = ("se", "compat", "quadpts", "theta_lim", "tol", "max_iter")
_ABILITIES = np.linspace(-4, 4, 17)[None]

_SAME_PARAMETERS = {
    "log-likelihood": Tolerance.ARITHMETIC,
    "parameter count": Tolerance.EXACT,
    "AIC and BIC": Tolerance.ARITHMETIC,
    "difficulties": Tolerance.ARITHMETIC,
    "EAP scores": Tolerance.ARITHMETIC,
}
_FROM_PROBABILITIES = ("log-likelihood", "AIC and BIC", "EAP scores")
_DEFAULTS = {
    "log-likelihood": Tolerance.MIRT_LOGLIK,
    "estimates": Tolerance.MIRT_ESTIMATES,
    "EAP scores": Tolerance.MIRT_ESTIMATES,
}


def observe(fit: pyirt.MirtFit, **grid: Any) -> Answer:
    """Log-likelihoods are per unit of mean weight, so that one tolerance suits any weights."""
    problem = fit.problem
    weights = problem.sample.weights
    unit = max(float(weights.mean()), 1.0)
    rows = np.linspace(0, problem.responses.shape[0] - 1, _MOST_SCORED).astype(int)
    scored = problem.responses.to_frame(np.unique(rows))
    answer = {
        "log-likelihood": fit.loglik / unit,
        "parameter count": fit.npar,
        "AIC and BIC": np.array([fit.aic, fit.bic]) / unit,
        "estimates": fit.table.value,
        "difficulties": fit.coef(irt_pars=True).to_numpy(),
        "EAP scores": fit.fscores(data=scored, **grid).to_numpy(),
        "converged": fit.converged,
    }
    if fit.covariance is not None:
        answer["standard errors"] = fit.parameters["se"].to_numpy()
    return answer


def _lost_digits(fit: pyirt.MirtFit, gap: float) -> Known | None:
    """A probability P found by subtraction has a relative error of about eps / P."""
    table, sample = fit.table, fit.problem.sample
    scores, errors = fit.fscores().to_numpy()[sample.persons].T
    answers, least = sample.answers, 1.0
    person_of = np.repeat(np.arange(answers.n_persons), answers.counts)
    for theta in (scores - errors, scores + errors):
        curves = table.bank.curves(table.value[table.item_rows], theta[None]).probabilities
        least = min(least, curves[answers.items, answers.codes, person_of].min())
    return Known.MIRT_SUBTRACTS if gap <= min(_MOST_LOST, np.finfo(float).eps / least) else None


def _finite(fit: pyirt.MirtFit) -> pyirt.MirtFit:
    if FreeParameters(fit.table).has_run_away:
        raise UnansweredError("the likelihood has no finite optimum")
    return fit


class MirtCheck:
    def __init__(self, study: MirtStudy, judge: Judge) -> None:
        fixed_here = [name for name in _SET_BY_THE_CHECK if study.options.get(name)]
        if fixed_here:
            raise ModelError(f"A check sets {listing(fixed_here)} itself. Leave it out of options.")
        self._study, self._judge = study, judge
        self._data = as_responses(study.data)
        self._ours = self._fit(pyirt)
        # mirt has no counterpart to the default standard errors under survey weights.
        self._shares_errors = not self._ours.problem.is_survey

    def run(self) -> None:
        judge = self._judge
        with judge.layer(1):
            theirs = self._ask("defaults")
            fit = self._at(theirs["estimates"], compat=True)
            ours = observe(fit)
            for quantity, tolerance in _SAME_PARAMETERS.items():
                gap = tolerance.worst(ours[quantity], theirs[quantity])
                explain = functools.partial(_lost_digits, fit, gap[0])
                judge.decide(quantity, gap, explain if quantity in _FROM_PROBABILITIES else None)
        if self._study.options.get("max_iter") == 0:
            return
        with judge.layer(2, "mirt's grid"):
            self._check_on_mirts_grid()
        with judge.layer(2, "accurate grid"):
            self._compare_optima(
                "accurate", self._accurate, self._their_accurate(), self._fine_grid
            )
        with judge.layer(1, "accurate grid"):
            theirs = self._their_accurate()
            ours = observe(self._at(theirs["estimates"]))
            judge.compare_all(ours, theirs, {"EAP scores": Tolerance.ADAPTIVE_GRID})
        with judge.layer(3):
            self.compare_defaults(observe(self._ours), self._ask("defaults"))

    def _fit(self, backend: pyirt.Backend, **options: Any) -> pyirt.MirtFit:
        return backend.mirt(self._data, **(self._study.options | options))

    def _parameters(self, values: Floats) -> Any:
        return self._ours.table.with_values(values).to_frame()

    def _at(self, values: Floats, **options: Any) -> pyirt.MirtFit:
        return self._fit(pyirt, pars=self._parameters(values), max_iter=0, **options)

    def _ask(self, topic: str, **options: Any) -> Answer:
        grid = {name: options[name] for name in ("quadpts", "theta_lim") if name in options}
        return self._judge.reference.ask(topic, lambda r: observe(self._fit(r, **options), **grid))

    def _their_tight(self) -> Answer:
        return self._ask("tight", se=True, **_R_TIGHT)

    def _their_accurate(self) -> Answer:
        """Started at our optimum, because EM on so fine a grid is slow. It must stay there."""
        pars = self._parameters(self._accurate["estimates"])
        return self._ask(
            "accurate", pars=pars, se=self._shares_errors, **_R_TIGHT, **self._fine_grid
        )

    @functools.cached_property
    def _accurate(self) -> Answer:
        return observe(_finite(self._fit(pyirt, se=self._shares_errors, tol=_TIGHT_TOL)))

    @functools.cached_property
    def _fine_grid(self) -> dict[str, Any]:
        """Far wider than the ability distribution, and far finer than any posterior."""
        table = self._ours.table
        mean, variance = table.value[table.latent_rows[0]]
        slopes = table.value[table.item_rows[:, 0]]
        narrowest = (1 / variance + (slopes**2).sum() / 4) ** -0.5
        # mirt's variance can differ from ours, so a small one gets room to grow.
        reach = 9 * math.sqrt(variance + 0.02) + abs(mean)
        spacing = min(0.7 * narrowest, 0.6 / np.abs(slopes).max())
        n = min(max(math.ceil(2 * reach / spacing), MIRT_FIT_NODES), MOST_NODES)
        return {"quadpts": n, "theta_lim": (-reach, reach)}

    def _facing(self, ours: Answer, theirs: Answer) -> Answer:
        """R's answer, mirrored if its scale runs the other way. Both fit equally well."""
        rows = self._ours.table.item_rows[:, 0]
        if ours["estimates"][rows] @ theirs["estimates"][rows] >= 0:
            return theirs
        estimates = theirs["estimates"].copy()
        estimates[rows] *= -1
        return theirs | {"estimates": estimates, "EAP scores": theirs["EAP scores"] * (-1, 1)}

    def _check_on_mirts_grid(self) -> None:
        ours = observe(_finite(self._fit(pyirt, compat=True, se=True, tol=_TIGHT_TOL)))
        theirs = self._facing(ours, self._their_tight())
        if not theirs["converged"] and theirs["log-likelihood"] < ours["log-likelihood"]:
            # EM is still on its way. See whether it stays at the point that we say it is bound for.
            pars = self._parameters(ours["estimates"])
            theirs = self._ask("tight, from our optimum", pars=pars, se=True, **_R_TIGHT)
        self._compare_optima("tight", ours, theirs, {})

    def _compare_optima(
        self, topic: str, ours: Answer, theirs: Answer, grid: dict[str, Any]
    ) -> None:
        judge = self._judge
        loglik = ours["log-likelihood"], theirs["log-likelihood"]
        estimates = ours["estimates"], theirs["estimates"]
        if not Tolerance.TIGHT_ESTIMATES.holds(*estimates):
            if self._weights_the_variance_wrongly(topic, ours, theirs, grid):
                gap = Tolerance.TIGHT_ESTIMATES.worst(*estimates)
                note = str(Known.MIRT_VARIANCE_WEIGHTS)
                judge.record("estimates", Verdict.KNOWN_DIFFERENCE, note, gap)
                return
            if not theirs["converged"] and ours["converged"] and loglik[0] > loglik[1]:
                raise UnansweredError(_NOT_CONVERGED)
            if Tolerance.TIGHT_LOGLIK.holds(*loglik) and self._is_flat(ours, theirs):
                self._compare_on_a_plateau(topic, ours, theirs, grid)
                return
        higher = "pyirt" if loglik[0] > loglik[1] else "mirt"
        note = f"The log-likelihood is higher in {higher}."
        judge.compare("log-likelihood", *loglik, Tolerance.TIGHT_LOGLIK, note=note)
        judge.compare("estimates", *estimates, Tolerance.TIGHT_ESTIMATES, note=note)
        if "standard errors" in ours:
            errors = {"standard errors": Tolerance.TIGHT_SE}
            judge.compare_all(ours, theirs, errors, lambda: self._why_errors_differ(ours))

    @property
    def _may_weight_the_variance_wrongly(self) -> bool:
        table, answers = self._ours.table, self._ours.problem.sample.answers
        return (
            self._judge.reference.label == "mirt 1.41"
            and bool(table.free[table.latent_rows[0, 1]])
            and bool(answers.counts.min() < answers.n_items)
        )

    def _fixing_the_variance(self, values: Floats, variance: float) -> Any:
        pars = self._parameters(values)
        pars.loc[self._ours.table.latent_rows[0, 1], ["value", "free"]] = variance, False
        return pars

    def _why_errors_differ(self, ours: Answer) -> Known | None:
        if not self._may_weight_the_variance_wrongly:
            return None
        variance = ours["estimates"][self._ours.table.latent_rows[0, 1]]
        options = {"pars": self._fixing_the_variance(ours["estimates"], variance), "se": True}
        given = observe(self._fit(pyirt, compat=True, tol=_TIGHT_TOL, **options))
        theirs = self._ask("errors, given our variance", **options, **_R_TIGHT)
        agree = Tolerance.TIGHT_SE.holds(given["standard errors"], theirs["standard errors"])
        return Known.MIRT_VARIANCE_WEIGHTS if agree else None

    def _is_flat(self, ours: Answer, theirs: Answer) -> bool:
        """Whether all that differs is barely determined: with a standard error above 1."""
        errors = self._at(ours["estimates"], se=True).parameters["se"].to_numpy()
        differ = (
            np.abs(ours["estimates"] - theirs["estimates"]) > Tolerance.TIGHT_ESTIMATES.absolute
        )
        return not (errors[differ] <= 1).all()

    def _compare_on_a_plateau(
        self, topic: str, ours: Answer, theirs: Answer, grid: dict[str, Any]
    ) -> None:
        judge, table = self._judge, self._ours.table
        curves = (
            table.bank.curves(side["estimates"][table.item_rows], _ABILITIES).probabilities
            for side in (ours, theirs)
        )
        judge.compare("response curves", next(curves), next(curves), Tolerance.FLAT_CURVES)
        pars = self._parameters(ours["estimates"])
        r_on_ours = self._ask(f"{topic}, at our estimates", pars=pars, max_iter=0, **grid)
        we_on_theirs = observe(self._at(theirs["estimates"], compat=True, **grid))
        crossed = {"mirt's on ours": r_on_ours, "ours on mirt's": we_on_theirs}
        for name, answer in crossed.items():
            logliks = answer["log-likelihood"], theirs["log-likelihood"]
            judge.compare(f"log-likelihood, {name}", *logliks, Tolerance.TIGHT_LOGLIK)

    def _weights_the_variance_wrongly(
        self, topic: str, ours: Answer, theirs: Answer, grid: dict[str, Any]
    ) -> bool:
        table, sample = self._ours.table, self._ours.problem.sample
        mean, row = table.value[table.latent_rows[0, 0]], table.latent_rows[0, 1]
        counts = sample.answers.counts
        if not self._may_weight_the_variance_wrongly:
            return False

        def update(values: Floats, weights: Floats) -> float:
            nodes = grid or {"quadpts": MIRT_FIT_NODES, "theta_lim": MIRT_LIMITS}
            scores = self._at(values).fscores(**nodes).to_numpy()[sample.persons]
            moment = np.average((scores[:, 0] - mean) ** 2 + scores[:, 1] ** 2, weights=weights)
            return max(float(moment), table.lower[row])

        # Each side's variance must solve its own equation, and the items must follow from ours.
        updates = (
            update(theirs["estimates"], sample.weights * counts),
            update(ours["estimates"], sample.weights),
        )
        variances = theirs["estimates"][row], ours["estimates"][row]
        if not Tolerance.TIGHT_ESTIMATES.holds(updates, variances):
            return False
        pars = self._fixing_the_variance(theirs["estimates"], variances[1])
        given = self._ask(f"{topic}, given our variance", pars=pars, **_R_TIGHT, **grid)
        return Tolerance.TIGHT_ESTIMATES.holds(ours["estimates"], given["estimates"])

    def compare_defaults(self, ours: Answer, theirs: Answer, explained: bool = True) -> None:
        _finite(self._ours)
        theirs = self._facing(ours, theirs)
        explain = functools.cache(lambda: self._why_defaults_differ(ours, theirs))
        self._judge.compare_all(ours, theirs, _DEFAULTS, explain if explained else None)
        if "standard errors" in ours.keys() & theirs.keys():
            errors = {"standard errors": Tolerance.MIRT_SE}
            why = functools.partial(self._why_default_errors_differ, ours, theirs)
            self._judge.compare_all(ours, theirs, errors, why if explained else None)

    def _why_default_errors_differ(self, ours: Answer, theirs: Answer) -> Known | None:
        """Each side's errors must be what pyirt finds at its estimates, by its convention."""
        for side, compat in ((ours, False), (theirs, True)):
            again = self._at(side["estimates"], se=True, compat=compat).parameters["se"]
            if not Tolerance.TIGHT_SE.holds(again, side["standard errors"]):
                return self._why_errors_differ(ours) if compat else None
        if self._ours.problem.is_survey:
            return Known.MIRT_SURVEY_ERRORS
        return self._why_defaults_differ(ours, theirs)

    def _why_defaults_differ(self, ours: Answer, theirs: Answer) -> Known | None:
        if not all(
            Tolerance.DEFAULT_TO_OPTIMUM.holds(ours[q], self._accurate[q]) for q in _DEFAULTS
        ):
            return None
        accurate = self._their_accurate()
        if not all(Tolerance.DEFAULT_TO_OPTIMUM.holds(ours[q], accurate[q]) for q in _DEFAULTS):
            if self._weights_the_variance_wrongly(
                "accurate", self._accurate, accurate, self._fine_grid
            ):
                return Known.MIRT_VARIANCE_WEIGHTS
            if not accurate["converged"]:
                raise UnansweredError(_NOT_CONVERGED)
            return None
        if self._at(theirs["estimates"]).loglik > self._ours.loglik:
            return None  # mirt has found a higher peak
        tight = self._facing(ours, self._their_tight())

        def excess(first: Answer, second: Answer) -> float:
            gaps = (tolerance.worst(first[q], second[q]) for q, tolerance in _DEFAULTS.items())
            return max(gap / allowed for gap, allowed in gaps)

        stops_early = excess(theirs, tight) > excess(tight, accurate)
        return Known.MIRT_STOPS_EARLY if stops_early else Known.MIRT_GRID
