"""The questions that psychotools answers."""

from collections.abc import Collection
from typing import Any

import pyirt
from validation.checks.rasch import why_likelihoods_differ
from validation.diagnosis.causes import Expectation
from validation.diagnosis.conditional import LikelihoodRatio, Thresholds
from validation.known import Known
from validation.ports.questions import LARGEST_ERROR, Case, Question, case_of, item_recipe
from validation.recipes import Random
from validation.reference import Reference, UnansweredError
from validation.tolerances import TIGHT_TOL

ANDERSEN = "andersen"
MODELS = ("raschmodel", "pcmodel", "rsmodel")


class Conditional(Question):
    package, script = "psychotools", "conditional"

    @property
    def kinds(self) -> tuple[str, ...]:
        return "missing", "weights", "skewed", "from-1", "empty"

    def draw(self, random: Random, kinds: Collection[str]) -> Case:
        return case_of(item_recipe(random, kinds, self.name in (MODELS[0], ANDERSEN)))

    def _fit(self, backend: pyirt.Backend, case: Case) -> pyirt.RaschFit:
        fit: pyirt.RaschFit = getattr(backend, self.name)(case.columns, case.weights, tol=TIGHT_TOL)
        if not fit.converged:
            raise UnansweredError(f"{fit.backend} did not converge")
        return fit

    def solve(self, backend: pyirt.Backend, case: Case, **options: Any) -> Expectation:
        return Thresholds(self._fit(backend, case))

    def is_well_posed(self, case: Case) -> bool:
        fit = self._fit(pyirt, case)
        errors = fit.threshpar(se=True).filter(like="SE_")[fit.problem.sample.kept_items]
        return bool((errors < LARGEST_ERROR).all(axis=None))

    def why_r_differs(self, case: Case) -> Known | None:
        problem = self._fit(pyirt, case).problem
        return why_likelihoods_differ(problem, [problem.whole], Reference.from_r(self.package))

    def r_settings(self) -> dict[str, str]:
        return {"model": f'"{self.name}"'}


class Andersen(Conditional):
    def _test(self, backend: pyirt.Backend, case: Case) -> pyirt.AndersenTest:
        return backend.andersen_test(
            case.columns, "median", case.weights, model="Rasch", tol=TIGHT_TOL
        )

    def solve(self, backend: pyirt.Backend, case: Case, **options: Any) -> Expectation:
        return LikelihoodRatio(self._test(backend, case))

    def is_well_posed(self, case: Case) -> bool:
        """Programs treat an item that is constant in one group in many ways."""
        test = self._test(pyirt, case)
        return test.df == len(test.problem.sample.items) - 1

    def why_r_differs(self, case: Case) -> Known | None:
        test = self._test(pyirt, case)
        parts = test.problem.whole, *test.split.parts.values()
        return why_likelihoods_differ(test.problem, parts, Reference.from_r(self.package))
