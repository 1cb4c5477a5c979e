"""The result of `scaling_sensitivity`."""

import itertools
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyirt.display import Displayed
from pyirt.errors import ModelError, check_option, listing
from pyirt.numerics.jobs import run_jobs
from pyirt.survey.equality import fixed_effects_test, random_cov_test
from pyirt.survey.pooling import rubin, t_table
from pyirt.survey.prediction import INDEX, Completed, Estimates, Models
from pyirt.survey.resampling import G_TERMS, bootstrap_table
from pyirt.survey.scalings import Scalings, slope_variances
from pyirt.survey.variances import variance_table

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.axes import Axes

CAVEAT = (
    "The published tests take fits to the same pupils for independent, and the slopes for known. "
    "The bootstrap does neither."
)


def _pooled(fits: Sequence[Estimates]) -> Estimates:
    """With Rubin's total covariance."""
    if odd := {term for fit in fits for term in set(fit.terms) ^ set(fits[0].terms)}:
        raise ModelError(
            f"In one group, {listing(sorted(odd))} varies in some imputations only. Leave it out."
        )
    estimates, m = np.array([fit.estimates for fit in fits]), len(fits)
    gaps = estimates - estimates.mean(axis=0)
    between = (1 + 1 / m) * gaps.T @ gaps / max(m - 1, 1)
    return fits[0]._replace(
        estimates=estimates.mean(axis=0),
        covariance=np.mean([fit.covariance for fit in fits], axis=0) + between,
        g=np.mean([fit.g for fit in fits], axis=0),
        sigma2=float(np.mean([fit.sigma2 for fit in fits])),
        singular=all(fit.singular for fit in fits),
        converged=all(fit.converged for fit in fits),
    )


def _model_notes(pooled: Models) -> list[str]:
    terms = dict.fromkeys(term for fit in pooled.values() for term in fit.terms)
    faults: dict[str, dict[Hashable, None]] = {}
    for (group, _), fit in pooled.items():
        found = ["G is at the boundary in every imputation"] * fit.singular
        found += ["A model did not converge"] * (not fit.converged)
        found += [
            f"{t!r} is unknown or adds nothing, and is left out,"
            for t in terms
            if t not in fit.terms
        ]
        for fault in found:
            faults.setdefault(fault, {})[group] = None
    return [f"{fault} in the groups {listing(groups)}." for fault, groups in faults.items()]


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Displayed):
    """Two-level models for each group and scaling, pooled over the imputations.

    Attributes
    ----------
    scalings
        For each imputation, the result of `compare_scalings`.
    n_missing
        How many values of each variable were missing.
    """

    scalings: tuple[Scalings, ...]
    n_missing: "pd.Series[int]"
    notes: tuple[str, ...]
    imputations: tuple[Completed, ...]
    models: tuple[Models, ...]
    pooled: Models

    @classmethod
    def of(
        cls,
        imputations: tuple[Completed, ...],
        n_missing: "pd.Series[int]",
        notes: tuple[str, ...],
        executor: "Executor | None",
    ) -> "Sensitivity":
        scalings, models = zip(*run_jobs(Completed.fitted, imputations, executor), strict=True)
        pooled = {key: _pooled([each[key] for each in models]) for key in models[0]}
        failed = [n + 1 for n, each in enumerate(scalings) if not each.table["converged"].all()]
        failures = [f"A scaling did not converge in the imputations {listing(failed)}."] * bool(
            failed
        )
        notes = (*notes, *scalings[0].notes, *failures, *_model_notes(pooled), CAVEAT)
        return cls(scalings, n_missing, tuple(dict.fromkeys(notes)), imputations, models, pooled)

    @property
    def fit_table(self) -> pd.DataFrame:
        """The scalings' fit, as means over the imputations."""
        tables = [each.table for each in self.scalings]
        means = {
            name: np.mean([t[name] for t in tables], axis=0) for name in ("logLik", "AIC", "BIC")
        }
        return tables[0].assign(**means, converged=np.all([t["converged"] for t in tables], axis=0))

    def slopes(self, scaling: int | str = 4) -> pd.DataFrame:
        """Groups by items, as means over the imputations."""
        tables = [each.slopes(scaling) for each in self.scalings]
        return pd.DataFrame(np.mean(tables, axis=0), tables[0].index, tables[0].columns)

    def slope_variances(self, t: float = 0.01, level: float = 0.95) -> pd.DataFrame:
        """As for `Scalings`, of the mean slopes."""
        return slope_variances(
            {name: self.slopes(name) for name in self.scalings[0].fits}, t, level
        )

    @cached_property
    def _coefficients(self) -> pd.DataFrame:
        parts = []
        for key, fit in self.pooled.items():
            fits = [each[key] for each in self.models]
            variances = np.array([np.diagonal(each.covariance) for each in fits])
            parts.append(
                np.array(rubin(np.array([each.estimates for each in fits]), variances, fit.dfs))
            )
        estimate, se, df, _, fmi = np.hstack(parts)
        labels = [(*key, term) for key, fit in self.pooled.items() for term in fit.terms]
        index = pd.MultiIndex.from_tuples(labels, names=["group", "scaling", "term"])
        table = t_table(estimate, se, df, index).assign(fmi=fmi)
        between = table["estimate"].groupby(["group", "term"], sort=False).transform("var")
        return table.assign(se_widened=np.sqrt(se**2 + between))

    @property
    def coefficients(self) -> pd.DataFrame:
        """By group, scaling and term. `se_widened` adds the variance between the scalings."""
        return self._coefficients.copy()

    @property
    def random_cov(self) -> pd.DataFrame:
        """By group and scaling: G, the residual variance, and the share of singular fits."""
        rows = [
            (
                *fit.g[np.triu_indices(2)],
                fit.sigma2,
                np.mean([each[key].singular for each in self.models]),
            )
            for key, fit in self.pooled.items()
        ]
        index = pd.MultiIndex.from_tuples(self.pooled, names=["group", "scaling"])
        return pd.DataFrame(rows, index, [*G_TERMS, "sigma2", "singular"])

    def _by_group(self) -> dict[Hashable, dict[Hashable, Estimates]]:
        groups = itertools.groupby(self.pooled, lambda key: key[0])
        return {group: {key[1]: self.pooled[key] for key in keys} for group, keys in groups}

    def fixed_tests(self, L: Any = None, m: Any = 0.0) -> pd.DataFrame:
        """`fixed_effects_test` for each group and pair of scalings."""
        if (
            np.ndim(L)
            and np.asarray(L).dtype.kind != "U"
            and len({f.terms for f in self.pooled.values()}) > 1
        ):
            raise ModelError("The groups have different terms, so give L as a list of their names.")
        tests = {
            (group, first, second): fixed_effects_test(fits[first], fits[second], L, m).to_dict()
            for group, fits in self._by_group().items()
            for first, second in itertools.combinations(fits, 2)
        }
        index = pd.MultiIndex.from_tuples(tests, names=["group", "first", "second"])
        return pd.DataFrame(list(tests.values()), index)

    def cov_tests(self) -> pd.DataFrame:
        """`random_cov_test` over all scalings, for each group."""
        tests = {
            group: random_cov_test(list(fits.values())) for group, fits in self._by_group().items()
        }
        return pd.DataFrame(tests).T.rename_axis("group")

    def variances(
        self, across: str = "scalings", t: float = 1.0, level: float = 0.95
    ) -> pd.DataFrame:
        """Of each coefficient: across ``"scalings"`` in each group, or across ``"groups"``."""
        check_option("across", across, ("scalings", "groups"))
        within = ["group" if across == "scalings" else "scaling", "term"]
        values = self._coefficients["estimate"].groupby(within, sort=False)
        return variance_table(values.var(), values.count().to_numpy() - 1, t, level)

    def bootstrap(
        self, replicates: int = 200, seed: Any = 0, executor: "Executor | None" = None
    ) -> pd.DataFrame:
        """For each group, pair of scalings and term, the `difference` with its `se` and `p`.

        `p_joint` tests all fixed effects at once, or all of G, by the largest standardised one.
        """
        return bootstrap_table(self.imputations, self.models, replicates, seed, executor)

    def plot(self, term: str = INDEX, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """One coefficient with its interval, by group and scaling."""
        from pyirt.plots.coefficients import coefficient_plot

        check_option("term", term, list(self._coefficients.index.unique("term")))
        return coefficient_plot(
            pd.DataFrame(self._coefficients.xs(term, level="term")), term, level, ax
        )

    def to_html(self, path: str | os.PathLike[str], bootstrap: pd.DataFrame | None = None) -> None:
        """Write one self-contained report, with the table from `bootstrap()` if it is given."""
        from pyirt.survey.report import write_report

        write_report(self, path, bootstrap)

    def _headline(self) -> list[str]:
        first, best = self.imputations[0], self.fit_table["BIC"].idxmin()
        return [
            f"{first.outcome.size:,} pupils in {first.school_of.max() + 1:,} schools and "
            f"{len(first.groups)} group{'s' * (len(first.groups) > 1)}; "
            f"{len(self.models)} imputations; "
            f"{len(self.models) * len(self.pooled):,} two-level models",
            f"BIC prefers scaling {best}",
            "The index's coefficient within schools, by scaling:",
        ]

    def main_table(self) -> pd.DataFrame:
        return self._coefficients["estimate"].xs(INDEX, level="term").unstack(sort=False)
