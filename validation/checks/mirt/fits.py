"""The fits of one study that a check needs, from both sides, each made once."""

import functools
import math
from typing import Any

import numpy as np

import pyirt
from pyirt.data.responses import as_responses
from pyirt.data.variables import aligned, categorical
from pyirt.errors import ModelError, listing
from pyirt.mml.free import FreeParameters
from pyirt.mml.grid import MIRT_FIT_NODES, MOST_NODES
from pyirt.numerics.arrays import Floats, Ints
from validation.reference import Answer, Reference, UnansweredError
from validation.studies import MirtStudy
from validation.tolerances import TIGHT_TOL

_R_CYCLES = 400
NOT_CONVERGED = f"mirt did not converge in {_R_CYCLES} cycles"
# For these, mirt's steps are noise below this size, and a smaller tolerance only costs time.
_NOISY_TYPES, _NOISY_TOL = {"gpcmIRT", "rsm"}, 1e-6
_MOST_SCORED = 100  # persons, evenly spread over the rows
_ABILITIES = np.linspace(-4, 4, 17)[None]
_DESIGN = ("cluster", "strata")
_SET_BY_THE_CHECK = ("se", "se_type", "compat", "quadpts", "theta_lim", "tol", "max_iter")

Nodes = dict[str, Any]  # quadpts and theta_lim; empty for mirt's own grid


def _unit(fit: pyirt.MirtFit) -> float:
    """Log-likelihoods are per unit of mean weight, so that one tolerance suits any weights."""
    return max(float(fit.problem.sample.weights.mean()), 1.0)


def places_of(fit: pyirt.MirtFit, most: int) -> Ints:
    """Evenly spread over the sample."""
    return np.unique(np.linspace(0, fit.problem.sample.persons.size - 1, most).astype(int))


def _as_new(fit: pyirt.MirtFit, rows: Ints) -> dict[str, Any]:
    problem = fit.problem
    persons: dict[str, Any] = {"data": problem.responses.to_frame(rows)}
    if problem.group_of is not None:
        persons["group"] = categorical(problem.group_of[rows], fit.table.groups)
    if fit.table.regression:
        covdata = aligned(problem.given["covdata"], problem.responses.persons, "covdata", 2)
        persons["covdata"] = covdata.iloc[rows].set_axis(persons["data"].index)
    return persons


def new_persons(fit: pyirt.MirtFit, most: int) -> dict[str, Any]:
    """The arguments of `fscores` for a few of the sample."""
    return _as_new(fit, fit.problem.sample.persons[places_of(fit, most)])


def has_irt_form(fit: pyirt.MirtFit) -> bool:
    """In both versions of mirt."""
    return "grsm" not in fit.itemtypes and fit.table.n_factors == 1


def observe(fit: pyirt.MirtFit, **nodes: Any) -> Answer:
    problem, unit = fit.problem, _unit(fit)
    rows = np.unique(np.linspace(0, problem.responses.shape[0] - 1, _MOST_SCORED).astype(int))
    forms = [False, True] if has_irt_form(fit) else [False]
    tables = [fit.coef(irt_pars).sort_index(axis="columns").to_numpy() for irt_pars in forms]
    answer = {
        "log-likelihood": fit.loglik / unit,
        "parameter count": fit.npar,
        "AIC and BIC": np.array([fit.aic, fit.bic]) / unit,
        "estimates": fit.table.value,
        "coefficients": np.hstack(tables),
        "converged": fit.converged,
    }
    if not fit.table.is_exploratory:  # whose scores mirt gets wrong
        answer["EAP scores"] = fit.fscores(**_as_new(fit, rows), **nodes).to_numpy()
    if fit.covariance is not None:
        answer["standard errors"] = fit.parameters["se"].to_numpy()
    return answer


def finite(fit: pyirt.MirtFit) -> pyirt.MirtFit:
    if FreeParameters(fit.table).has_run_away:
        raise UnansweredError("the likelihood has no finite optimum")
    return fit


class Fits:
    def __init__(self, study: MirtStudy, reference: Reference) -> None:
        if fixed_here := [name for name in _SET_BY_THE_CHECK if study.options.get(name)]:
            raise ModelError(f"A check sets {listing(fixed_here)} itself. Leave it out of options.")
        self._data, self._options = as_responses(study.data), dict(study.options)
        given = {name: self._options.pop(name, None) for name in _DESIGN}
        self.design = {name: values for name, values in given.items() if values is not None}
        self._their_model: pyirt.MirtFit | None = None
        self.reference = reference
        self.default = self.fit(pyirt)
        if self.default.problem.free.priors and self.default.problem.is_survey:
            # mirt's priors fade as the weights grow. At a mean weight of 1 the two sides are alike.
            weights = self.default.problem.options()["survey_weights"]
            self._options["survey_weights"] = weights / self.default.problem.prior_weight
            self.default = self.fit(pyirt)
        self.problem, self.table = self.default.problem, self.default.table
        self.unit = _unit(self.default)
        self.is_noisy = bool(_NOISY_TYPES.intersection(self.problem.itemtypes))
        self.r_tight = {"tol": _NOISY_TOL if self.is_noisy else TIGHT_TOL, "max_iter": _R_CYCLES}

    def fit(self, backend: pyirt.Backend, **options: Any) -> pyirt.MirtFit:
        if "specific" in self._options:
            return backend.bfactor(self._data, **(self._options | options))
        call = backend.multiple_group if "group" in self._options else backend.mirt
        return call(self._data, **(self._options | options))

    def pars(self, values: Floats) -> Any:
        return self.table.with_values(values).to_frame()

    def at(self, values: Floats, **options: Any) -> pyirt.MirtFit:
        """pyirt's model, evaluated at these values."""
        return self.fit(pyirt, pars=self.pars(values), max_iter=0, **options)

    def ask(self, topic: str, **options: Any) -> Answer:
        """R's fit. A topic must always come with the same options."""
        nodes = {name: options[name] for name in ("quadpts", "theta_lim") if name in options}
        if self.problem.structure.n_specific:  # mirt would score on the full grid of all factors
            nodes = {}
        return self.reference.ask(topic, lambda r: observe(self.fit(r, **options), **nodes))

    @functools.cached_property
    def their_point(self) -> Answer:
        """mirt's model at the parameters of layer 1."""
        return self.ask("defaults")

    @functools.cached_property
    def ours_at_their_estimates(self) -> pyirt.MirtFit:
        return self.at(self.their_point["estimates"], compat=True)

    def theirs_at_their_estimates(self, r: pyirt.Backend) -> pyirt.MirtFit:
        if self._their_model is None:
            pars = self.pars(self.their_point["estimates"])
            self._their_model = self.fit(r, pars=pars, max_iter=0)
        return self._their_model

    @property
    def has_errors(self) -> bool:
        """Whether this mirt computes them. For a regression they are checked apart."""
        return not self.table.regression

    @functools.cached_property
    def our_tight(self) -> Answer:
        return observe(finite(self.fit(pyirt, compat=True, se=self.has_errors, tol=TIGHT_TOL)))

    @functools.cached_property
    def our_accurate(self) -> Answer:
        # mirt has no counterpart to the default standard errors under survey weights.
        return observe(
            finite(
                self.fit(pyirt, se=self.has_errors and not self.problem.is_survey, tol=TIGHT_TOL)
            )
        )

    def their_tight(self) -> Answer:
        return self.ask("tight", se=self.has_errors, **self.r_tight)

    def their_accurate(self) -> Answer:
        """Started at our optimum, because EM on so fine a grid is slow. It must stay there."""
        pars, se = self.pars(self.our_accurate["estimates"]), "standard errors" in self.our_accurate
        return self.ask("accurate", pars=pars, se=se, **self.r_tight, **self.fine_grid)

    @functools.cached_property
    def fine_grid(self) -> Nodes:
        """Far wider than the ability distributions, and far finer than any posterior."""
        table = self.table
        means, variances = table.value[table.latent_rows].T
        if table.regression:
            means = np.abs(means + table.regression.matrix @ table.value[table.beta_rows]).max(
                keepdims=True
            )
        # mirt's variance can differ from ours, so a small one gets room to grow.
        reach = float((9 * np.sqrt(variances + 0.02) + np.abs(means)).max())
        theta = np.linspace(-reach, reach, 101)[None]
        probabilities, scores = table.bank.curves(table.value[table.item_rows], theta)
        information = (probabilities * scores[:, 0] ** 2).sum(axis=1)
        most = information.reshape(len(means), len(table.items), -1).sum(axis=1).max(axis=1)
        steepest = np.abs(np.diff(scores[:, 0], axis=1)).max()
        spacing = min(0.6 * float((1 / variances + most).max()) ** -0.5, 0.6 / steepest)
        n = min(max(math.ceil(2 * reach / spacing), MIRT_FIT_NODES), MOST_NODES)
        return {"quadpts": n, "theta_lim": (-reach, reach)}

    def height(self, answer: Answer) -> float:
        """What a fit maximises: the log-likelihood and the log prior."""
        free = FreeParameters(self.table.with_values(answer["estimates"]))
        return float(answer["log-likelihood"] + free.priors.at(free.start).log.sum() / self.unit)

    def curves(self, answer: Answer) -> Floats:
        table = self.table
        return table.bank.curves(answer["estimates"][table.item_rows], _ABILITIES).probabilities

    def facing(self, ours: Answer, theirs: Answer) -> Answer:
        """R's answer, mirrored if its scale runs the other way. Both fit equally well."""
        rows = self.table.item_rows[:, 0]
        if ours["estimates"][rows] @ theirs["estimates"][rows] >= 0:
            return theirs
        estimates = theirs["estimates"].copy()
        estimates[np.append(rows, self.table.beta_rows)] *= -1
        return theirs | {"estimates": estimates, "EAP scores": theirs["EAP scores"] * (-1, 1)}
