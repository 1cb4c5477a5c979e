"""The questions that cNORM answers."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

import pyirt
import r_bridge
from pyirt.norming.parametric.fit import fit_problem
from pyirt.norming.parametric.result import ParametricNorms
from pyirt.norming.result import FittedNorms
from validation.diagnosis.norms import KEYS, NormTable
from validation.known import Known
from validation.ports.questions import WEIGHT, Case, Question, known_in, pick
from validation.recipes import NormRecipe, Random
from validation.reference import UnansweredError
from validation.studies import NormStudy
from validation.tolerances import Tolerance

METHODS = {
    "conventional": "conventional_norms",
    "cnorm": "cnorm",
    "betabinomial": "cnorm_betabinomial",
}


class Norming(Question):
    package, script, has_loose_items = "cNORM", "norms", False

    @property
    def convention(self) -> Known | None:  # type: ignore[override]
        return Known.CNORM_TWO_AGES if self.name == "cnorm" else None

    @property
    def kinds(self) -> tuple[str, ...]:
        return "weights", "skewed"

    def draw(self, random: Random, kinds: Collection[str]) -> Case:
        study = NormRecipe(
            groups=random.randint(5, 9),
            per_group=10 * random.randint(10, 21),
            items=random.randint(25, 61),
            skew=pick(random, 0.6, -0.6) * ("skewed" in kinds),
            weights="survey" if "weights" in kinds else None,
            seed=random.randint(2**31),
        ).study()
        data = pd.DataFrame({"raw": study.raw, "group": study.group})
        return Case(
            data.assign(**{WEIGHT: study.options["weights"]}) if "weights" in kinds else data
        )

    def _fit(self, backend: pyirt.Backend, case: Case, **options: Any) -> FittedNorms:
        if not set(KEYS) <= set(case.data.columns):
            raise pyirt.DataError("Norms need data with the columns 'raw' and 'group'.")
        ages = {"age" if self.name == "betabinomial" else "group": case.data["group"]}
        method = getattr(backend, METHODS[self.name])
        norms: FittedNorms = method(case.data["raw"], **{"weights": case.weights} | ages | options)
        if backend is pyirt and not getattr(norms, "converged", True):
            raise UnansweredError("the likelihood has no finite optimum")
        return norms

    def solve(self, backend: pyirt.Backend, case: Case, **options: Any) -> NormTable:
        return NormTable(partial(self._fit, backend, case, **options), case.data)

    def is_well_posed(self, case: Case) -> bool:
        """With few groups, pyirt would lower the degree in age."""
        self.solve(pyirt, case)
        return self.name == "conventional" or case.data["group"].nunique() > 4

    def _stops_short(self, case: Case) -> bool:
        """At cNORM's coefficients, pyirt has its norms and a lower likelihood."""
        ours, theirs = self._fit(pyirt, case), self._fit(r_bridge, case)
        if not (isinstance(ours, ParametricNorms) and isinstance(theirs, ParametricNorms)):
            return False
        again = fit_problem(ours.problem, theirs.estimates)
        tables = (NormTable(partial(replace, norms), case.data).values for norms in (again, theirs))
        return again.loglik < ours.loglik and Tolerance.R_ITERATES.holds(*tables)

    def why_r_differs(self, case: Case) -> Known | str | None:
        if self.name == "betabinomial" and self._stops_short(case):
            return Known.CNORM_STOPS_SHORT
        raw, group = case.data["raw"], case.data["group"]
        return known_in(NormStudy(self.name, raw, group, {"weights": case.weights}, self.name))

    def r_settings(self) -> dict[str, str]:
        return {"method": f'"{self.name}"'}
