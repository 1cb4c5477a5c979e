"""Simulated studies of several factors."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyirt.mml.specification import specify
from pyirt.mml.structure import TwoTier
from pyirt.numerics.arrays import Floats
from validation.recipes import ItemRecipe, Random, describe, moved_at_random
from validation.studies import MirtStudy

KINDS = ("simple", "cross-loading", "constrained", "exploratory", "bifactor", "two-tier")
# If these were in proportion to the general slopes, the data would not identify the model.
_SPECIFIC_SLOPES = np.array([1.5, 0.6, 1.1])


@dataclass(frozen=True)
class FactorRecipe(ItemRecipe):
    """Items take their turns among the `factors`, which are the specific ones if there are tiers.

    `kind` is one of `KINDS`. Two-tier data have two general factors. With tiers, the first item
    has no specific factor.
    """

    kind: str = "simple"
    factors: int = 2
    correlation: float = 0.4

    def _sums(self, theta: Floats, slopes: Floats, random: Random) -> Floats:
        own, item = random.standard_normal((self.persons, self.factors + 2)), np.arange(self.items)
        signs = np.sign(self.correlation) ** np.arange(self.factors + 2)
        share = abs(self.correlation)
        related = np.sqrt(share) * theta[:, None] * signs + np.sqrt(1 - share) * own
        if self.kind in ("bifactor", "two-tier"):
            general = (
                theta[:, None]
                if self.kind == "bifactor"
                else related[:, 2 * item // self.items - 2]
            )
            specific = _SPECIFIC_SLOPES[item // self.factors % 3] * (item > 0)
            return np.asarray(general * slopes + specific * own[:, item % self.factors])
        sums = related[:, item % self.factors] * slopes
        sums[:, 0] += 0.6 * related[:, 1] * (self.kind == "cross-loading")
        return np.asarray(sums)

    def _model(self, data: pd.DataFrame) -> dict[str, Any]:
        numbers = (np.flatnonzero(data.nunique() > 1) + 1).tolist()  # of the columns that vary
        if self.kind == "exploratory":
            return {"model": self.factors}
        if self.kind in ("bifactor", "two-tier"):
            specific = {
                data.columns[n - 1]: 1 + at % self.factors for at, n in enumerate(numbers) if at
            }
            first = numbers[-(-len(numbers) // 2)]
            halves = f"G1 = 1-{first - 1}\nG2 = {first}-{numbers[-1]}\nCOV = G1*G2"
            return {"specific": specific, "model2": halves if self.kind == "two-tier" else None}
        members = [numbers[factor :: self.factors] for factor in range(self.factors)]
        members[1] += [1] * (self.kind == "cross-loading")
        lines = [f"F{n} = {', '.join(map(str, own))}" for n, own in enumerate(members, 1)]
        lines.append("COV = " + "*".join(f"F{n + 1}" for n in range(self.factors)))
        if self.kind == "constrained":
            lines += [f"CONSTRAIN = ({members[1][0]}, {members[1][1]}, a2)"]
            lines += ["START = (1, a1, 1)", "FIXED = (1, a1)", "COV = F1*F1"]
        return {"model": "\n".join(lines)}

    def study(self, itemtype: str, fitted: bool = True, invariance: str = "") -> MirtStudy:
        """As `for_mirt`."""
        plain = self.for_mirt(itemtype, True, invariance)
        options = plain.options | self._model(plain.data)
        if (priors := options.get("pars")) is not None:  # those on a1 would suit one factor only
            options["pars"] = priors[priors["name"] != "a1"]
        if not fitted:
            given = {name: value for name, value in options.items() if name != "pars"}
            model = given.pop("model", None) or TwoTier(given.pop("specific"), given.pop("model2"))
            with warnings.catch_warnings(action="ignore"):
                table = specify(plain.data, model, **given, max_iter=0).table
            options |= {"pars": moved_at_random(table, Random(self.seed)), "max_iter": 0}
        arguments = f"{itemtype!r}, {fitted}" + (f", {invariance!r}" if invariance else "")
        return replace(plain, name=f"{describe(self)}.study({arguments})", options=options)
