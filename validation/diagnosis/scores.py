"""Person scores from given items."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.items.family import TINY, Family
from pyirt.models.calculator import NativeCalculator
from pyirt.numerics.arrays import Bools, Floats
from validation.diagnosis.causes import Cause, Finding, Given, Remainder, Undo, Undone, Variant
from validation.diagnosis.handling import AS_WRONG, movement
from validation.diagnosis.items import changed, from_difficulties, negated_steps, with_items
from validation.diagnosis.quadrature import Rule, indicators, usual_rules
from validation.diagnosis.tables import SCALINGS, Table
from validation.tolerances import Tolerance

METHODS = ("EAP", "MAP", "ML", "WLE")
_MOST_FITTED, _FEWEST_FOR_A_PRIOR = 200, 5  # persons


def _without_asymptotes(family: Family, values: Floats) -> Floats:
    return np.asarray(values * [1, 1, 0, 0] + [0, 0, 0, 1])


class Scores(Table):
    """Of a model whose codes start at 0."""

    def __init__(
        self, model: pyirt.ItemModel, data: pd.DataFrame, method: str, **nodes: Any
    ) -> None:
        self._model, self._data, self._method = model, data, method
        scores = model.fscores(method, data, **nodes).reset_index(drop=True)
        scores.loc[np.isinf(scores["F1"]), "SE_F1"] = np.nan
        super().__init__(scores, f"{method} scores", "persons", 1)
        # Programs give an infinite score any large value. On the whole test, it has to outdo the
        # finite ones. On a part of it, it has to be on the right side.
        found, is_whole = self.values[:, :1], data.notna().all(axis=1).to_numpy()[:, None]
        is_finite = np.isfinite(found)
        middle = np.median(found[is_finite]) if is_finite.any() else 0.0
        rivals = np.append(found[is_finite & is_whole], middle)
        self.beyond = (
            np.where(self.values == np.inf, np.where(is_whole, rivals.max(), middle), -np.inf),
            np.where(self.values == -np.inf, np.where(is_whole, rivals.min(), middle), np.inf),
        )

    def cell(self, row: int, column: int) -> str:
        return f"{('F1', 'SE_F1')[column]} in row {row + 1}"

    def gaps(self, values: Floats, stated: Bools) -> Floats:
        """Programs find the curvature at a mode by finite differences."""
        slack = (
            Tolerance.TIGHT_SE.relative
            * np.nan_to_num(self.values[:, 1:])
            * [0, self._method != "EAP"]
        )
        return np.maximum(super().gaps(values, stated) - slack, 0)

    def _aliases(self, name: str) -> list[str]:
        return [name, *{"f1": ["theta"], "se_f1": ["se", "se_theta"]}[name]]

    def undos(self, stated: Bools) -> list[Undo]:
        return [
            self._variances,
            *(undo for undo in super().undos(stated) if undo != self._scalings),
        ]

    def _variances(self, values: Floats) -> Iterator[Undone]:
        yield (
            Finding(Cause.METHOD, "The standard errors are variances."),
            values ** np.array([1, 0.5]),
        )

    def _with_items(self, change: Callable[[Family, Floats], Floats]) -> "Scores":
        table = self._model.table
        values = changed(self._model, change, np.append(table.value, 0)[table.item_rows])
        model = with_items(self._model, values)
        model.table.checked()
        return Scores(model, self._data, self._method)

    def variants(self) -> list[Variant]:
        data, method = self._data, self._method
        tops = pd.Series([codes[-1] for codes in self._model.codebook.categories], data.columns)
        changes: dict[Finding, Callable[[Family, Floats], Floats]] = {
            Finding(
                Cause.FORM, "The intercepts d were taken for difficulties b."
            ): from_difficulties,
            Finding(Cause.SIGN, "The intercepts were subtracted, not added."): negated_steps,
        }
        for factor in SCALINGS[:2]:
            finding = Finding(Cause.SCALING, f"The logits were multiplied by D = {factor:g}.")
            changes[finding] = partial(lambda d, family, own: family.stretched(own, d), factor)
        if "g" in self._model.table.families[0].names:
            changes[Finding(Cause.MODEL, "The asymptotes g and u were ignored.")] = (
                _without_asymptotes
            )
        answers = {AS_WRONG: data.fillna(0)} if data.isna().any(axis=None) else {}
        for by, side in ((1, "above"), (-1, "below")) if tops.max() > 1 else ():
            finding = Finding(Cause.CATEGORIES, f"Each answer counted as the category {side} it.")
            answers[finding] = (data + by).clip(0 * tops, tops, axis="columns")
        found: list[Variant] = [(f, partial(self._with_items, c)) for f, c in changes.items()]
        found += [(f, partial(Scores, self._model, other, method)) for f, other in answers.items()]
        for other in METHODS:
            cause = Cause.PRIOR if {method, other} == {"ML", "MAP"} else Cause.METHOD
            finding = Finding(cause, f"These are {other} scores.")
            found += [(finding, partial(Scores, self._model, data, other))] * (other != method)
        return found

    def remainders(self, given: Given) -> Iterator[Remainder]:
        rows = np.flatnonzero(np.isfinite(self.values[:, 0]))[:_MOST_FITTED]
        data, scores = self._data.iloc[rows], given.values[rows][:, given.stated[0]]
        if self._method == "EAP":
            yield self._on_a_grid(data, scores)
        if self._method in ("EAP", "MAP") and np.unique(scores[:, 0]).size >= _FEWEST_FOR_A_PRIOR:
            yield self._under_a_prior(data, scores)

    def _on_a_grid(self, data: pd.DataFrame, scores: Floats) -> Remainder:
        table = self._model.table
        answers = indicators(data.to_numpy(float), table.bank.n_categories)

        def left(rule: Rule) -> float:
            curves = table.bank.curves(table.value[table.item_rows], rule.nodes[None])
            logs = np.log(np.maximum(curves.probabilities, TINY)).reshape(-1, rule.nodes.size)
            mean, square = (rule.posteriors(answers @ logs) @ (rule.nodes[:, None] ** [1, 2])).T
            found = np.column_stack([mean, np.sqrt(np.abs(square - mean**2))])
            return float(np.abs(found[:, : scores.shape[1]] - scores).max())

        rule = min(usual_rules(), key=left)
        return rule.finding, left(rule)

    def _under_a_prior(self, data: pd.DataFrame, scores: Floats) -> Remainder:
        from scipy.optimize import least_squares

        def gaps(moments: Floats) -> Floats:
            value = self._model.table.value.copy()
            value[self._model.table.latent_rows[0]] = moments[0], moments[1] ** 2
            table = self._model.table.with_values(value)
            model = replace(self._model, table=table, calculator=NativeCalculator(table, False))
            return np.ravel(
                model.fscores(self._method, data).to_numpy()[:, : scores.shape[1]] - scores
            )

        found = least_squares(gaps, [0.0, 1.0], bounds=([-3, 0.2], [3, 10]), diff_step=[1e-4] * 2)
        mean, sd = np.round(found.x, 2) + 0.0
        text = f"The prior of ability has mean {mean:g} and SD {sd:g}, not 0 and 1."
        return Finding(Cause.PRIOR, text), float(np.abs(found.fun).max())

    def effects(self, values: Floats) -> str:
        return movement(values[:, 0], self.nearest(values)[:, 0], "Scores")
