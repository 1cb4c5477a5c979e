"""mirt's diagnostics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.diagnostics import classical, keys
from pyirt.diagnostics.cohorts import Cohort
from pyirt.diagnostics.protocol import Columns
from pyirt.items.family import named
from pyirt.numerics.arrays import Floats, Ints
from r_bridge.errors import RError
from r_bridge.routing import Package, package

if TYPE_CHECKING:
    import pandas as pd


def _repeated(cohort: Cohort, values: Floats) -> Floats:
    """mirt's fit statistics mishandle weights, so it gets the rows that they stand for."""
    if cohort.is_survey:
        raise RError("mirt's fit statistics mishandle survey weights. Use a fit of pyirt.mirt.")
    return values.repeat(cohort.weights.astype(np.int64), axis=0)


def _codes(cohort: Cohort) -> Floats:
    return _repeated(cohort, cohort.answers.to_matrix())


class RDiagnostics:
    """See `Diagnostics`."""

    package: Package
    model: bytes
    factors: tuple[str, ...]
    rotate: str

    @property
    def follows_mirt(self) -> bool:
        return True

    def _ask(self, function: str, group: int, **arguments: Any) -> Any:
        return self.package.call(function, model=self.model, group=group + 1, **arguments)

    def _ask_about(self, function: str, cohort: Cohort, theta: Floats | None = None) -> Any:
        scores = {} if theta is None else {"theta": _repeated(cohort, theta)}
        return self._ask(function, cohort.group, codes=_codes(cohort), **scores)

    def probtrace(self, theta: Floats, group: int, items: Ints) -> Floats:
        return self.item_curves("probability", theta, group, items)

    def item_curves(self, kind: str, theta: Floats, group: int, items: Ints) -> Floats:
        arguments = {"kind": kind, "theta": theta, "items": items + 1}
        return np.asarray(self._ask("mirt_item_curves", group, **arguments))

    def test_curve(self, kind: str, theta: Floats, group: int, items: Ints) -> Floats:
        arguments = {"kind": kind, "theta": theta, "items": items + 1}
        return np.ravel(self._ask("mirt_test_curve", group, **arguments))

    def marginal_rxx(self, group: int, items: Ints) -> float:
        return float(self._ask("mirt_marginal_rxx", group, items=items + 1).item())

    def loadings(self, group: int) -> Columns:
        found = self._ask("mirt_summary", group, rotate=self.rotate)
        return named(self.factors, found["loadings"]) | {"h2": found["h2"]}

    def correlations(self, group: int) -> Floats:
        return np.asarray(self._ask("mirt_summary", group, rotate=self.rotate)["correlations"])

    def empirical_rxx(self, scores: Floats, cohort: Cohort, t_as_x: bool) -> float:
        arguments = {"scores": _repeated(cohort, scores), "t_as_x": t_as_x}
        return float(self.package.call("mirt_empirical_rxx", **arguments).item())

    def s_x2(self, cohort: Cohort) -> Columns:
        return dict(self._ask_about("mirt_s_x2", cohort))

    def item_mean_squares(self, cohort: Cohort, theta: Floats | None) -> Columns:
        return dict(self._ask_about("mirt_infit", cohort, theta))

    def person_fit(self, cohort: Cohort, theta: Floats) -> Columns:
        return dict(self._ask_about("mirt_personfit", cohort, theta))

    def m2(self, cohorts: Sequence[Cohort], kind: str, ci: float) -> Columns:
        if not all(cohort.is_complete for cohort in cohorts):
            raise RError(
                "mirt has no valid M2 with missing answers. Use na_rm=True, or a fit of pyirt.mirt."
            )
        codes = list(map(_codes, cohorts))
        groups = np.arange(1, len(codes) + 1).repeat(list(map(len, codes)))
        arguments = {"codes": np.vstack(codes), "groups": groups, "type": kind, "ci": ci}
        return dict(self.package.call("mirt_m2", model=self.model, **arguments))

    def q3(self, cohort: Cohort, theta: Floats) -> Floats:
        return np.asarray(self._ask_about("mirt_q3", cohort, theta))

    def ld(self, cohort: Cohort) -> Floats:
        return np.asarray(self._ask_about("mirt_ld", cohort))


def _describe(cohort: Cohort, codes: Floats) -> classical.Statistics:
    reply = package("mirt").call("mirt_itemstats", categories=_codes(cohort), codes=codes)
    return classical.Statistics(**reply)


def itemstats(data: Any, group: Any = None, *, freq_weights: Any = None) -> classical.ItemStats:
    """`pyirt.itemstats`, computed by mirt. `K` and `SEM.alpha` are NaN where mirt lacks them."""
    return classical.tabulate(data, group, freq_weights, _describe)


def _mark(choices: Floats, right: Floats, score_missing: bool) -> Floats:
    arguments = {"choices": choices, "key": right, "score_missing": score_missing}
    return np.asarray(package("mirt").call("mirt_key2binary", **arguments))


def key2binary(
    data: Any, key: Any, score_missing: bool = False, *, missing: Any = ()
) -> "pd.DataFrame":
    """`pyirt.key2binary`, computed by mirt."""
    return keys.score(data, key, score_missing, missing, _mark)
