"""Thresholds of a conditional fit, and Andersen's test."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.cml.fit import fit_problem
from pyirt.cml.likelihood import RaschLikelihood
from pyirt.cml.problem import specify
from pyirt.cml.scale import NativeScale
from pyirt.numerics.arrays import Bools, Floats
from validation.diagnosis.causes import Cause, Expectation, Finding, Undo, Undone, Variant
from validation.diagnosis.handling import likelihoods, mishandled, movement
from validation.diagnosis.tables import Table, in_order


class Thresholds(Table):
    def __init__(self, fit: pyirt.RaschFit) -> None:
        self._problem = fit.problem
        super().__init__(fit.main_table(), "estimates", "items")

    def _aliases(self, name: str) -> list[str]:
        return [name, "b"] if name == "difficulty" else [name, f"b{name[1:]}"]

    def _aligned(self, table: pd.DataFrame) -> pd.DataFrame:
        kept, items = self._problem.sample.kept_items, self._problem.sample.items
        if len(table) != len(items):
            return super()._aligned(table)
        placed = in_order(table, items, "items").set_axis(np.flatnonzero(kept))
        return placed.reindex(range(kept.size))

    def undos(self, stated: Bools) -> list[Undo]:
        signs, scalings, *others = super().undos(stated)
        return [signs, scalings, self._categories, *others]

    def _categories(self, values: Floats) -> Iterator[Undone]:
        if values.shape[1] > 1:
            yield Finding(Cause.CATEGORIES, "The thresholds are in reverse order."), values[:, ::-1]
            text = "The values are sums of thresholds."
            yield Finding(Cause.CATEGORIES, text), np.diff(values, axis=1, prepend=0)

    def variants(self) -> list[Variant]:
        def solve(data: pd.DataFrame, weights: Floats | None) -> Expectation:
            return Thresholds(fit_problem(specify(self._problem.model, data, weights, None)))

        return mishandled(self._problem.responses, self._problem.weights, solve)

    def effects(self, values: Floats) -> str:
        """Each of the three models is a partial credit model."""
        problem, found = self._problem, []
        fit = pyirt.pcmodel(problem.responses, problem.weights)
        part, design = fit.problem.whole, fit.problem.whole.design
        if design.has_gap.any() or len(part.sample.items) != len(problem.sample.items):
            return ""
        for side in (values, self.values):
            thresholds = side[problem.sample.kept_items]
            x = np.nancumsum(thresholds, axis=1)[design.steps[:, 1:] > 0]
            scale = NativeScale(part, design.coefficients(x))
            abilities = replace(fit, scale=scale).personpar()["theta"].to_numpy()
            loglik = RaschLikelihood(part.statistics, design).evaluate(design.centred(x))[0]
            found.append((loglik, abilities + np.nanmean(thresholds)))
        (given, given_scores), (expected, scores) = found
        return f"{likelihoods(given, expected)} {movement(given_scores, scores, 'Abilities')}"


class LikelihoodRatio(Table):
    """Of a split at the median."""

    def __init__(self, test: pyirt.AndersenTest) -> None:
        self._problem = test.problem
        numbers = {"statistic": [test.statistic], "df": [test.df], "pvalue": [test.pvalue]}
        super().__init__(pd.DataFrame(numbers, ["the test"]), "Andersen's LR", "tests", 1)

    def undos(self, stated: Bools) -> list[Undo]:
        halved = Finding(Cause.METHOD, "The statistic lacks its factor of 2.")
        return [lambda values: iter([(halved, values * [2, 1, np.nan])])]

    def _split(self, split: Any, data: Any, weights: Floats | None) -> Expectation:
        return LikelihoodRatio(pyirt.andersen_test(data, split, weights, model=self._problem.model))

    def _with_ties_above(self) -> Expectation:
        responses, weights = self._problem.responses, self._problem.weights
        is_low = pyirt.andersen_test(responses, "median", weights).split.group_of == 0
        sums = np.nansum(responses.answers.to_matrix(), axis=1)
        return self._split(sums >= sums[is_low].max(), responses, weights)

    def variants(self) -> list[Variant]:
        responses, weights = self._problem.responses, self._problem.weights
        ties = Finding(Cause.TIES, "Persons at the median went to the upper group, not the lower.")
        mean = Finding(Cause.METHOD, "The split is at the mean, not the median.")
        return [
            (ties, self._with_ties_above),
            (mean, partial(self._split, "mean", responses, weights)),
            *mishandled(responses, weights, partial(self._split, "median")),
        ]
