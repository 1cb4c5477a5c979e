"""The three layers for models of several factors."""

import functools
import math
from functools import cache, partial

import numpy as np
from scipy.optimize import linear_sum_assignment

import pyirt
from pyirt.data.responses import as_responses
from pyirt.mml.multi.group import GroupModel
from pyirt.mml.multi.orientation import mirrored
from pyirt.mml.rotations import ROTATIONS
from pyirt.mml.structure import structure_of
from pyirt.numerics.arrays import Floats
from validation.checks.mirt import evidence
from validation.checks.mirt.derived import check_draws, check_published
from validation.checks.mirt.diagnostics import DiagnosticsCheck
from validation.checks.mirt.fits import (
    Fits,
    Nodes,
    finite,
    new_persons,
    observe,
    places_of,
)
from validation.checks.mirt.inference import check_inference
from validation.checks.mirt.layers import MirtCheck
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, Reference, UnansweredError
from validation.studies import MirtStudy
from validation.tolerances import TIGHT_TOL, Tolerance

_MOST_SCORED = 4
_R_TOL = 1e-7  # mirt starts at our optimum, and a cycle moves a hundredth of the way or more
_R_CYCLES = 30  # enough to show that it leaves
_REACH = 7.5  # standard deviations
_MOST_FINE_NODES, _FEW_PERSONS = 400_000, 1000
_AT_THE_BOUND = 1e-4
_COINCIDE = "the factors coincide, which mirt's grid cannot hold"


class FactorFits(Fits):
    def __init__(self, study: MirtStudy, reference: Reference) -> None:
        super().__init__(study, reference)
        self.r_tight = {"tol": _R_TOL, "max_iter": _R_CYCLES}

    def coincide(self, answer: Answer) -> bool:
        return bool(
            np.linalg.eigvalsh(answer["estimates"][self.table.cov_rows]).min() < _AT_THE_BOUND
        )

    @functools.cached_property
    def their_point(self) -> Answer:
        """Close factors can collapse onto the diagonal of mirt's grid. Then it is given ours."""
        if self.problem.max_iter == 0 or not self.coincide(observe(self.fit(pyirt, compat=True))):
            return self.ask("defaults")
        if self.coincide(ours := observe(self.default)):
            raise UnansweredError(_COINCIDE)
        return self.ask("at our estimates", pars=self.pars(ours["estimates"]), max_iter=0)

    @functools.cached_property
    def fine_grid(self) -> Nodes:
        """Finer than any posterior along its narrowest axis, and than the steepest item."""
        table, reach, spacing = self.table, 0.0, math.inf
        for group in range(len(table.groups)):
            model = GroupModel.of(table, group)
            inverse = np.linalg.inv(model.root)
            precision = inverse.T @ model.sharpest(1.0) @ inverse
            steepest = np.abs(model.slopes).max() * (table.bank.n_categories - 1) ** 0.5
            spacing = min(spacing, 0.85 / math.sqrt(precision.diagonal().max()), 0.8 / steepest)
            sds = np.linalg.norm(model.root, axis=1)
            reach = max(reach, float((np.abs(model.means) + _REACH * sds).max()))
        # The error of the grid adds up over persons.
        spacing /= max(self.problem.sample.persons.size / _FEW_PERSONS, 1) ** 0.15
        n = math.ceil(2 * reach / spacing) + 1
        if n**self.problem.structure.n_axes > _MOST_FINE_NODES:
            raise UnansweredError("a grid that is fine enough is too large for mirt")
        return {"quadpts": n, "theta_lim": (-reach, reach)}

    def from_ours(self, topic: str, ours: Answer, nodes: Nodes, latent: bool = True) -> Answer:
        """EM on several factors is slow, so it starts at our optimum. It must stay there."""
        values = ours["estimates"]
        pars = self.pars(values) if latent else evidence.fixing_latent(self, values)
        return self.ask(
            topic + ", given our latent" * (not latent), pars=pars, **self.r_tight, **nodes
        )

    def why_it_moves(self, topic: str, ours: Answer, nodes: Nodes) -> Known | None:
        if evidence.may_weight_by_answers(self):
            given = self.from_ours(topic, ours, nodes, latent=False)
            if Tolerance.TIGHT_ESTIMATES.holds(ours["estimates"], given["estimates"]):
                return Known.MIRT_VARIANCE_WEIGHTS
        return None

    def facing(self, ours: Answer, theirs: Answer) -> Answer:
        """R's answer, with each factor mirrored that runs the other way."""
        rows = self.table.slope_rows
        is_opposed = (ours["estimates"][rows] * theirs["estimates"][rows]).sum(axis=0) < 0
        table = mirrored(self.table.with_values(theirs["estimates"]), np.flatnonzero(is_opposed))
        faced = theirs | {"estimates": table.value}
        if "EAP scores" in theirs:
            signs = np.append(np.where(is_opposed, -1, 1), np.ones(is_opposed.size))
            faced["EAP scores"] = theirs["EAP scores"] * signs
        return faced


def aligned(ours: Floats, theirs: Floats) -> Floats:
    """The signed permutation that brings the columns of `theirs` nearest to `ours`."""
    overlaps = theirs.T @ ours
    rows, columns = linear_sum_assignment(-np.abs(overlaps))
    turn = np.zeros(overlaps.shape)
    turn[rows, columns] = np.where(overlaps[rows, columns] < 0, -1, 1)
    return turn


def criterion(loadings: Floats, method: str) -> float:
    """What the rotation minimises, by its definition. Promax has nothing of the kind."""
    squares = loadings**2
    if method.startswith("geomin"):
        return float(((squares + 0.01).prod(axis=1) ** (1 / squares.shape[1])).sum())
    if method == "oblimin":
        return float(np.triu(squares.T @ squares, 1).sum())
    return -float(squares.var(axis=0).sum()) if method == "varimax" else math.nan


def _rotations(fit: pyirt.MirtFit) -> Answer:
    answer, kept = {}, fit.codebook.kept
    for method in ROTATIONS[:-1]:
        answer[f"{method} slopes"] = fit.coef(rotate=method).to_numpy()[kept, : fit.table.n_factors]
        answer[f"{method} loadings"] = fit.summary(method).to_numpy()[kept, :-1]
        answer[f"{method} correlations"] = fit.factor_correlations(method).to_numpy()
    return answer


def _scores(fit: pyirt.MirtFit) -> Answer:
    persons = new_persons(fit, _MOST_SCORED)
    scores = {m: fit.fscores(m, **persons, rotate="none").to_numpy() for m in ("EAP", "MAP")}
    return scores | {"loadings": fit.summary("none").dropna().to_numpy()}


def _log_posteriors(fit: pyirt.MirtFit, theta: Floats) -> Floats:
    """Of the persons in `_scores`, each at their own row, straight from the item curves."""
    problem, table, heights = fit.problem, fit.table, []
    for place, point in zip(places_of(fit, _MOST_SCORED), theta, strict=True):
        group = 0 if problem.group_of is None else problem.group_of[problem.sample.persons[place]]
        answers = problem.sample.answers.of_persons(np.array([place]))
        curves = table.bank.curves(table.value[table.item_rows], point[None, None]).probabilities
        gap = point - table.value[table.mean_rows[group]]
        own = curves[group * len(table.items) + answers.items, answers.codes]
        heights.append(
            np.log(own).sum() - gap @ np.linalg.solve(table.value[table.cov_rows[group]], gap) / 2
        )
    return np.array(heights)


class FactorCheck:
    def __init__(self, study: MirtStudy, judge: Judge) -> None:
        self._fits, self._judge = FactorFits(study, judge.reference), judge

    def run(self) -> None:
        fits, judge = self._fits, self._judge
        with judge.layer(1):
            self._check_the_same_parameters()
        with judge.layer(1, "diagnostics"):
            DiagnosticsCheck(fits, fits.their_point["estimates"], judge).run()
        with judge.layer(1, "derived"):
            if fits.table.is_exploratory:
                self._check_rotations()
            else:
                check_published(fits, judge)
                check_draws(fits, judge)
        if fits.problem.max_iter == 0:
            return
        with judge.layer(2, "mirt's grid"):
            self._check_it_stays("tight", fits.our_tight, {})
        with judge.layer(1, "inference"):
            self._require_inside(fits.our_tight)
            check_inference(fits, judge)
        with judge.layer(2, "accurate grid"):
            self._check_it_stays("accurate", self._our_accurate, fits.fine_grid)
        with judge.layer(3):
            self.compare_defaults(observe(fits.default), fits.ask("defaults"))

    @functools.cached_property
    def _our_accurate(self) -> Answer:
        return observe(finite(self._fits.fit(pyirt, tol=TIGHT_TOL)))

    def _require_inside(self, ours: Answer) -> None:
        if self._fits.coincide(ours):
            raise UnansweredError(_COINCIDE)

    def _check_the_same_parameters(self) -> None:
        fits, judge = self._fits, self._judge
        fit, arithmetic = fits.ours_at_their_estimates, Tolerance.ARITHMETIC
        quantities = dict.fromkeys(("log-likelihood", "AIC and BIC", "coefficients"), arithmetic)
        judge.compare_all(
            observe(fit), fits.their_point, quantities | {"parameter count": Tolerance.EXACT}
        )
        theirs = judge.reference.ask("scores", lambda r: _scores(fits.theirs_at_their_estimates(r)))
        ours, known = _scores(fit), None
        if fit.table.is_exploratory and not arithmetic.holds(ours["EAP"], theirs["EAP"]):
            # mirt takes probit slopes from its loadings there. With those, all must still agree.
            value, loadings = fit.table.value.copy(), theirs["loadings"]
            value[fit.table.slope_rows] = loadings[:, :-1] / np.sqrt(1 - loadings[:, -1:])
            gap, fit = arithmetic.worst(ours["EAP"], theirs["EAP"]), fits.at(value, compat=True)
            ours = _scores(fit)
            known = (
                Known.MIRT_EXPLORATORY_SCORES
                if arithmetic.holds(ours["EAP"], theirs["EAP"])
                else None
            )
            judge.decide("EAP scores", gap, lambda: known)
        else:
            judge.compare("EAP scores", ours["EAP"], theirs["EAP"], arithmetic)
        (modes, errors), (their_modes, their_errors) = (
            np.hsplit(s["MAP"], 2) for s in (ours, theirs)
        )
        is_higher = (_log_posteriors(fit, modes) >= _log_posteriors(fit, their_modes) - 1e-12).all()
        is_near = Tolerance.MIRT_ESTIMATES.holds(modes, their_modes)
        why = Known.MIRT_SCORE_SEARCH if is_higher and is_near else None
        judge.compare("MAP scores", modes, their_modes, Tolerance.R_ITERATES, lambda: why)
        judge.compare("MAP errors", errors, their_errors, Tolerance.TIGHT_SE)

    def _check_rotations(self) -> None:
        fits, judge = self._fits, self._judge
        fit = fits.ours_at_their_estimates
        if not judge.reference.is_old_mirt and any(
            kind in ("gpcm", "nominal") for kind in fit.itemtypes
        ):
            return  # it rotates its stretched loadings, which the diagnostics have shown
        ours = _rotations(fit)
        theirs = judge.reference.ask(
            "rotations", lambda r: _rotations(fits.theirs_at_their_estimates(r))
        )
        for method in ROTATIONS[:-1]:
            own, other = ours[f"{method} loadings"], theirs[f"{method} loadings"]
            turn = aligned(own, other)
            faced = {
                f"{method} loadings": other @ turn,
                f"{method} slopes": theirs[f"{method} slopes"] @ turn,
                f"{method} correlations": turn.T @ theirs[f"{method} correlations"] @ turn,
            }
            tolerance = Tolerance.R_PROMAX if method == "promax" else Tolerance.R_ROTATES
            is_lower = criterion(own, method) <= criterion(other, method)
            why = Known.MIRT_ROTATION if is_lower else None
            judge.compare_all(ours, faced, dict.fromkeys(faced, tolerance), partial(_just, why))

    def _check_it_stays(self, topic: str, ours: Answer, nodes: Nodes) -> None:
        self._require_inside(ours)
        theirs = self._fits.from_ours(topic, ours, nodes)
        explain = cache(partial(self._fits.why_it_moves, topic, ours, nodes))
        tolerances = {
            "log-likelihood": Tolerance.TIGHT_LOGLIK,
            "estimates": Tolerance.TIGHT_ESTIMATES,
        }
        self._judge.compare_all(ours, theirs, tolerances, explain)
        if nodes and "EAP scores" in ours and not self._fits.problem.structure.n_specific:
            at_theirs = observe(self._fits.at(theirs["estimates"]))
            self._judge.compare_all(at_theirs, theirs, {"EAP scores": Tolerance.R_ITERATES})

    def _why_defaults_differ(self, ours: Answer, theirs: Answer) -> Known | None:
        """Ours is where mirt stays on a fine grid, and is higher there than mirt's default."""
        fits, best = self._fits, self._our_accurate
        self._require_inside(best)
        if not Tolerance.DEFAULT_TO_OPTIMUM.holds(ours["log-likelihood"], best["log-likelihood"]):
            return None
        if not Tolerance.MIRT_ESTIMATES.holds(ours["estimates"], best["estimates"]):
            return None
        accurate = self._fits.from_ours("accurate", best, fits.fine_grid)
        if not Tolerance.TIGHT_ESTIMATES.holds(best["estimates"], accurate["estimates"]):
            if (
                not (known := self._fits.why_it_moves("accurate", best, fits.fine_grid))
                and not accurate["converged"]
            ):
                raise UnansweredError(f"mirt did not converge in {_R_CYCLES} cycles")
            return known
        at_theirs = observe(fits.at(theirs["estimates"], tol=TIGHT_TOL))
        if fits.height(at_theirs) > fits.height(best):
            return None  # mirt has found a higher peak
        return evidence.stop_or_grid(theirs, fits.facing(ours, fits.our_tight), best)

    def compare_defaults(self, ours: Answer, theirs: Answer, explained: bool = True) -> None:
        finite(self._fits.default)
        theirs = self._fits.facing(ours, theirs)
        explain = cache(partial(self._why_defaults_differ, ours, theirs)) if explained else None
        tolerances = {name: t for name, t in evidence.DEFAULTS.items() if name in ours}
        if "standard errors" in ours.keys() & theirs.keys():
            tolerances["standard errors"] = Tolerance.MIRT_SE
        self._judge.compare_all(ours, theirs, tolerances, explain)


def _just(known: Known | None) -> Known | None:
    return known


def mirt_check(study: MirtStudy, judge: Judge) -> MirtCheck | FactorCheck:
    model, items = study.options.get("model", 1), as_responses(study.data).items
    is_several = "specific" in study.options or len(structure_of(model, items).factors) > 1
    return (FactorCheck if is_several else MirtCheck)(study, judge)
