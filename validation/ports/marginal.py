"""The questions that mirt answers: item estimates and person scores."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import pyirt
import r_bridge
from pyirt.items import ITEM_TYPES
from pyirt.mml.specification import specify
from pyirt.numerics.arrays import Floats
from validation.checks.mirt import evidence
from validation.checks.mirt.factors import FactorFits
from validation.checks.mirt.fits import NOT_CONVERGED, Fits
from validation.checks.mirt.scores import why_scores_differ
from validation.diagnosis.items import ItemEstimates, with_items
from validation.diagnosis.scores import Scores
from validation.factor_recipes import FactorRecipe
from validation.known import Known
from validation.ports.questions import LARGEST_ERROR, Case, Question, case_of, item_recipe
from validation.recipes import Random, moved_at_random
from validation.reference import Answer, Reference, UnansweredError
from validation.studies import MirtStudy
from validation.tolerances import TIGHT_TOL, Tolerance

TWO_FACTORS = "2 factors"
ITEMTYPES = {**{name: name for name in ITEM_TYPES}, "pcm": "Rasch"}
_BINARY = (
    "Rasch",
    TWO_FACTORS,
    *(name for name, kind in ITEM_TYPES.items() if not kind.polytomous),
)
_LARGEST_SHARE_ERROR = 0.1


@dataclass(frozen=True)
class Estimates(Question):
    package, script, convention = "mirt", "estimates", Known.MIRT_GRID

    @property
    def kinds(self) -> tuple[str, ...]:
        if self.name in ("3PL", "4PL"):  # whose asymptotes need steep items that all run one way
            return *["missing"] * (self.name == "3PL"), "weights", "from-1", "empty"
        has_signs = ITEM_TYPES[self._itemtype].can_turn
        return "missing", "weights", *["reversed"] * has_signs, "steep", "skewed", "from-1", "empty"

    @property
    def _itemtype(self) -> str:
        return ITEMTYPES[self.name]

    def draw(self, random: Random, kinds: Collection[str]) -> Case:
        recipe = item_recipe(random, kinds, self.name in _BINARY)
        if self.name in ("3PL", "4PL"):
            recipe = replace(recipe, persons=8000, items=9, slope=2.2, easiness=-0.3, guessing=0.2)
        if self.name == "4PL":
            recipe = replace(recipe, persons=60_000, items=11, easiness=0.0, slipping=0.1)
        return case_of(recipe)

    def _options(self, case: Case) -> dict[str, Any]:
        return {"itemtype": self._itemtype, "survey_weights": case.weights}

    def solve(self, backend: pyirt.Backend, case: Case, **options: Any) -> ItemEstimates:
        fit = backend.mirt(case.columns, **self._options(case), tol=TIGHT_TOL, **options)
        if not (fit.converged or options):
            raise UnansweredError("the likelihood has no finite optimum")
        return ItemEstimates(fit)

    def is_well_posed(self, case: Case) -> bool:
        fit = pyirt.mirt(case.columns, **self._options(case), se=True)
        table, rows = fit.table, fit.problem.free.rows
        errors, is_share = fit.parameters["se"].to_numpy()[rows], table.is_probability[rows]
        room = np.minimum(table.value - table.lower, table.upper - table.value)[rows]
        largest = np.where(is_share, _LARGEST_SHARE_ERROR, LARGEST_ERROR)
        is_firm = bool((errors < np.fmin(room, largest)).all())
        return is_firm and fit.converged and not table.inestimable

    def _fits(self, case: Case) -> Fits:
        study = MirtStudy(self.name, case.columns, self._options(case))
        return (FactorFits if self.name == TWO_FACTORS else Fits)(study, Reference.from_r("mirt"))

    def _accurate(self, fits: Fits) -> tuple[Answer, Answer]:
        """As in layer 2, mirt starts at pyirt's estimates, and moves on if they are no optimum."""
        pars = fits.pars(fits.our_accurate["estimates"])
        return fits.our_accurate, fits.ask("accurate", pars=pars, **fits.r_tight, **fits.fine_grid)

    def in_r(self, case: Case) -> Floats:
        ours, theirs = self._accurate(fits := self._fits(case))
        stays = Tolerance.TIGHT_ESTIMATES.holds(ours["estimates"], theirs["estimates"])
        drifts = fits.is_noisy or evidence.may_weight_by_answers(fits)  # for a known reason, if any
        if not (theirs["converged"] or stays or drifts):
            raise UnansweredError(NOT_CONVERGED)
        return np.asarray(np.append(theirs["estimates"], np.nan)[fits.table.item_rows])

    def why_r_differs(self, case: Case) -> Known | None:
        fits = self._fits(case)
        if isinstance(fits, FactorFits):
            return fits.why_it_moves("accurate", fits.our_accurate, fits.fine_grid)
        return evidence.why_optima_differ(fits, "accurate", *self._accurate(fits), fits.fine_grid)

    def r_settings(self) -> dict[str, str]:
        return {"itemtype": f'"{self._itemtype}"', "factors": "1"}


class TwoFactors(Estimates):
    """2PL items on correlated factors. The first, third, ... column loads on F1."""

    has_loose_items = False

    @property
    def kinds(self) -> tuple[str, ...]:
        return "missing", "weights", "from-1"

    def draw(self, random: Random, kinds: Collection[str]) -> Case:
        recipe = replace(
            item_recipe(random, kinds, True), items=2 * random.randint(4, 6), slope=1.4
        )
        return case_of(FactorRecipe(**vars(recipe)))

    def _options(self, case: Case) -> dict[str, Any]:
        numbers = [str(n + 1) for n in range(case.columns.shape[1])]
        model = f"F1 = {','.join(numbers[::2])}\nF2 = {','.join(numbers[1::2])}\nCOV = F1*F2"
        return {"model": model, "itemtype": "2PL", "survey_weights": case.weights}

    def r_settings(self) -> dict[str, str]:
        return {"itemtype": '"2PL"', "factors": "2"}


@dataclass(frozen=True)
class Scoring(Question):
    itemtype: str = "2PL"

    package, script = "mirt", "scores"

    def __str__(self) -> str:
        return f"{self.name} of {self.itemtype}"

    @property
    def convention(self) -> Known:  # type: ignore[override]
        return Known.MIRT_WLE if self.name == "WLE" else Known.MIRT_GRID

    @property
    def kinds(self) -> tuple[str, ...]:
        is_quick = self.name == "EAP" and self.itemtype in _BINARY  # or R takes minutes
        kind = ITEM_TYPES[ITEMTYPES[self.itemtype]]
        of_slopes = ["reversed"] * kind.can_turn + ["steep"] * ("a1" not in kind.fixed)
        return "missing", *of_slopes, *["long"] * is_quick

    def draw(self, random: Random, kinds: Collection[str]) -> Case:
        recipe = item_recipe(random, set(kinds) & {"missing"}, self.itemtype in _BINARY)
        recipe = replace(recipe, items=1200 if "long" in kinds else 2 * recipe.items, persons=200)
        data, itemtype = case_of(recipe).data, ITEMTYPES[self.itemtype]
        table = specify(data, 1, itemtype, max_iter=0).table
        value = moved_at_random(table, random)["value"].to_numpy()
        values, is_free = value[table.item_rows], table.free[table.item_rows[:, 0]]
        slopes = np.exp(random.uniform(-0.4, 0.4, len(values))) * (2.5 if "steep" in kinds else 1.2)
        slopes[0] *= -1 if "reversed" in kinds else 1
        values[:, 0] = np.where(is_free, slopes, values[:, 0])
        model = with_items(pyirt.mirt(data, 1, itemtype, max_iter=0), values.round(3))
        answers = model.simulate(theta=random.normal(size=24), seed=random.randint(2**31))
        answers.iloc[-2], answers.iloc[-1] = 0, recipe.categories - 1
        if "missing" in kinds:
            answers = answers.mask(data.tail(len(answers)).isna().to_numpy())
        return Case(answers.dropna(how="all").reset_index(drop=True), model.coef())

    def _model(self, backend: pyirt.Backend, case: Case, **options: Any) -> pyirt.ItemModel:
        return backend.from_coef(case.items, ITEMTYPES[self.itemtype], **options)

    def solve(self, backend: pyirt.Backend, case: Case, **options: Any) -> Scores:
        return Scores(self._model(backend, case, **options), case.data, self.name)

    def in_r(self, case: Case) -> Floats:
        nodes: dict[str, Any] = {"quadpts": 601 + case.data.shape[1], "theta_lim": (-12, 12)}
        nodes = nodes if self.name == "EAP" else {}
        return Scores(self._model(r_bridge, case), case.data, self.name, **nodes).values

    def why_r_differs(self, case: Case) -> Known | None:
        if self.name == "EAP":
            return None
        model = self._model(pyirt, case, compat=True)
        pars = model.parameters[["item", "name", "value"]]
        # Rows that show every code let a fit hold the model.
        shown = np.arange(model.table.bank.n_categories)[:, None] % [
            family.n_categories for family in model.table.families
        ]
        data = pd.concat([case.data, pd.DataFrame(shown, columns=case.data.columns)])
        fit = pyirt.mirt(data.reset_index(drop=True), 1, model.itemtypes, pars=pars, max_iter=0)
        ours, theirs = model.fscores(self.name, case.data).to_numpy(), self.in_r(case)
        known = why_scores_differ(fit, self.name, np.arange(len(ours)), ours, theirs)
        is_usual = Tolerance.R_ITERATES.holds(ours[:, 0], self.solve(pyirt, case).values[:, 0])
        return known and (known if is_usual else Known.MIRT_WLE)

    def r_settings(self) -> dict[str, str]:
        return {"itemtype": f'"{ITEMTYPES[self.itemtype]}"', "method": f'"{self.name}"'}
