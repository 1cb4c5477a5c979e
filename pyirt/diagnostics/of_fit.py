"""How well a model fits its data."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyirt.data.responses import item_index
from pyirt.data.tables import is_frame
from pyirt.diagnostics.cohorts import Cohort, cohorts_of
from pyirt.diagnostics.moments import FEWEST_PER_PAIR
from pyirt.diagnostics.of_model import ModelDiagnostics, joined, noted
from pyirt.diagnostics.pairs import MOST_PAIRED, pair_sizes
from pyirt.errors import DataError, ModelError, check_option
from pyirt.mml.free import FreeParameters
from pyirt.mml.problem import Problem
from pyirt.numerics.arrays import Floats
from pyirt.scoring.matching import Examinees

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_PERSONS = 2
_NEARLY_ALL = 0.95
_SURVEY = (
    "Survey weights are scaled to the effective sample size N. The statistics describe the "
    "weighted fit, but have no known distribution, so p, z and intervals are left out."
)
_CLUSTERS = "These tests assume a simple random sample, so p, z and intervals are left out."
_MISSING = (
    "Each person counts on the items answered. That is valid if which items those are depends "
    "neither on ability nor on the answers. So not for adaptive tests, and if booklets are aimed "
    "at levels of ability, make those the groups of multiple_group."
)
_KNOWN = "The parameters were not estimated from these data, so they count as known."
_METHODS = ("EAP", "MAP", "ML", "WLE", "EAPsum")
_OVERFIT = "These use scores fitted to the same answers, as in mirt, so the fit looks too good."


class FitDiagnostics(ModelDiagnostics):
    """Every result says in `attrs["notes"]` what to know before using it."""

    problem: Problem
    converged: bool

    if TYPE_CHECKING:

        def fscores(self, method: str = "EAP", *, rotate: str | None = None) -> "pd.DataFrame": ...
        def _persons(self, data: Any, group: Any) -> Examinees: ...

    def _cohorts(self, na_rm: bool = False) -> list[Cohort]:
        cohorts = list(cohorts_of(self.problem))
        if na_rm:
            cohorts = [c.where(c.answers.counts == c.answers.n_items) for c in cohorts]
            self._require_persons(cohorts, "answered every item. Leave out na_rm=True")
        return cohorts

    def _require_persons(self, cohorts: Sequence[Cohort], condition: str) -> None:
        for cohort in cohorts:
            if cohort.rows.size < _FEWEST_PERSONS:
                groups = self.table.groups
                place = f" in group {groups[cohort.group]!r}" if len(groups) > 1 else ""
                raise DataError(f"Only {cohort.rows.size} persons{place} {condition}.")

    def _scores(self, method: str, rotate: str | None = "none") -> "pd.DataFrame":
        if is_frame(method):
            raise ModelError(
                "The fit computes the scores itself. Name their method, such as 'EAP'."
            )
        check_option("method", method, _METHODS)
        return self.fscores(method, rotate=rotate)

    def _table_notes(self, cohorts: Sequence[Cohort]) -> list[str]:
        """For statistics that add up answers, and compare them with the population's."""
        gaps = [_MISSING for cohort in cohorts if not cohort.is_complete]
        return self._notes() + self._design_notes() + self._nominal_notes() + gaps

    def _known_notes(self) -> list[str]:
        is_given = self.problem.max_iter == 0 and not self.converged
        return [_KNOWN] * (is_given and not self.calculator.follows_mirt)

    def marginal_rxx(self) -> "pd.Series[float]":
        """The mean of I / (I + 1/v) in each group: I is the test information, v the variance."""
        result, answers = super().marginal_rxx(), self.problem.sample.answers
        if answers.codes.size < _NEARLY_ALL * answers.n_persons * answers.n_items:
            whole = "This is for answering every item. For the answers given, use empirical_rxx()."
            return noted(result, [*result.attrs["notes"], whole])
        return result

    def _scored(
        self, cohorts: Sequence[Cohort], method: str, rotate: str | None = "none"
    ) -> list[tuple[Cohort, Floats]]:
        """Those with a finite score, and their scores and standard errors as `fscores` has them."""
        scores = self._scores(method, rotate).to_numpy()
        finite = [cohort.where(np.isfinite(scores[cohort.rows, 0])) for cohort in cohorts]
        self._require_persons(finite, f"have a finite {method} score. Use another method")
        return [(cohort, scores[cohort.rows]) for cohort in finite]

    def _notes(self) -> list[str]:
        has_failed = self.problem.estimates and not self.converged
        return ["The fit has not converged."] if has_failed else []

    def _design_notes(self) -> list[str]:
        return [_SURVEY] if self.problem.is_survey else [_CLUSTERS] * self.problem.is_complex

    def _without_inference(self, columns: Mapping[str, Floats]) -> dict[str, Floats]:
        def is_void(name: str) -> bool:
            return self.problem.is_complex and name.partition(".")[0] in ("p", "z", "interval")

        return {name: part * np.nan if is_void(name) else part for name, part in columns.items()}

    def _convention(self, differs: bool, ours: str, mirts: str) -> list[str]:
        if not differs:
            return []
        return [mirts if self.calculator.follows_mirt else f"{ours} compat=True gives mirt's."]

    def empirical_rxx(
        self, method: str = "EAP", *, t_as_x: bool = False, rotate: str | None = None
    ) -> "pd.Series[float]":
        """s² / (s² + mean SE²) of each group's finite scores; `attrs["N"]` has their numbers.

        ML and WLE scores contain their error already: for them, `t_as_x` gives 1 − mean SE² / s².
        """
        import pandas as pd

        scored, notes = self._scored(self._cohorts(), method, rotate), self._notes()
        n = self.table.n_factors
        values = [
            self.calculator.empirical_rxx(scores[:, factor::n], cohort, bool(t_as_x))
            for cohort, scores in scored
            for factor in range(n)
        ]
        if method in ("ML", "WLE") and not t_as_x:
            notes.append(f"This overstates the reliability of {method} scores. Use t_as_x=True.")
        elif method not in ("ML", "WLE") and t_as_x:
            notes.append(f"t_as_x is for ML and WLE. It understates the reliability of {method}.")
        result = pd.Series(values, self._by_group(pd.Index(self.table.factors)), name="rxx")
        result.attrs["N"] = tuple(float(cohort.weights.sum()) for cohort, _ in scored)
        return noted(result, notes)

    def itemfit(
        self,
        fit_stats: str | Sequence[str] = "S_X2",
        *,
        method: str | None = None,
        na_rm: bool = False,
    ) -> "pd.DataFrame":
        """For each item ``"S_X2"``, ``"infit"`` (with outfit) or both, and the `N` who answered it.

        Infit and outfit compare each answer with its prediction from the person's other answers,
        or if `method` names a kind of score, from that. `na_rm` uses complete rows only.
        """
        is_one = isinstance(fit_stats, str) or not np.iterable(fit_stats)
        names = [fit_stats] if is_one else list(fit_stats) or [""]
        check_option("method", method or "EAP", _METHODS)
        for name in names:
            check_option("fit_stats", name, ("S_X2", "infit"))
        calculator, cohorts = self.calculator, self._cohorts(na_rm)
        columns: dict[str, Floats] = {}
        notes = self._table_notes(cohorts) + self.problem.sample.notes
        sizes = np.concatenate([cohort.item_sizes for cohort in cohorts])
        if "infit" in names:
            self.table.require_one_factor("infit", "Use 'S_X2'.")
            method = method or ("EAP" if calculator.follows_mirt else None)
            if method is None:
                columns |= joined(calculator.item_mean_squares(cohort, None) for cohort in cohorts)
                notes += self._convention(True, "Each answer is predicted from the others.", "")
            else:
                scored = self._scored(cohorts, method)
                columns |= joined(calculator.item_mean_squares(c, s[:, 0]) for c, s in scored)
                notes.append(_OVERFIT)
                if ((finite := np.concatenate([c.item_sizes for c, _ in scored])) != sizes).any():
                    columns["N.infit"] = finite
        if "S_X2" in names:
            columns |= joined(map(calculator.s_x2, cohorts))
            notes += self._known_notes()
            notes += self._convention(
                self._has_latent() or bool(self.table.tie.any()),
                "In df.S_X2, items split the parameters that they share.",
                "As in mirt, df.S_X2 charges each item for all shared parameters: p is too small.",
            )
        columns = {name: np.where(sizes > 0, column, np.nan) for name, column in columns.items()}
        return noted(self._by_item(self._without_inference(columns) | {"N": sizes}), notes)

    def _has_latent(self) -> bool:
        free = FreeParameters(self.table)
        return bool(np.setdiff1d(np.arange(free.n), free.item_places).size)

    def personfit(self, method: str = "EAP") -> "pd.DataFrame":
        """Each person's outfit, infit and Zh at the `method` score, and the `N` of answers."""
        import pandas as pd

        self.table.require_one_factor("personfit")
        scores, persons = self._scores(method), self._persons(None, None)
        theta = scores["F1"].to_numpy()
        names = "outfit", "z.outfit", "infit", "z.infit", "Zh"
        values = np.full((theta.size, len(names)), np.nan)
        for rows, (group, answers, _) in persons.by_group(len(self.table.groups)):
            cohort = Cohort(group, rows, answers, np.ones(rows.size), False)
            cohort = cohort.where(np.isfinite(theta[rows]))
            if cohort.rows.size:
                columns = self.calculator.person_fit(cohort, theta[cohort.rows])
                values[cohort.rows] = np.column_stack([columns[name] for name in names])
        result = pd.DataFrame(values, scores.index, list(names)).assign(N=persons.answers.counts)
        corrected = "These have Snijders' correction for the estimated score."
        return noted(
            result,
            self._notes() + self._nominal_notes() + self._convention(True, corrected, _OVERFIT),
        )

    def m2(self, type: str = "M2*", *, ci: float = 0.9, na_rm: bool = False) -> "pd.DataFrame":
        """One row: the test of all first and second moments, its fit indices, and the `N` used.

        For binary items, ``"M2"``, ``"M2*"`` and ``"C2"`` are one statistic. Short tests with more
        categories need ``"C2"``. `ci` is the level of the RMSEA's interval.
        """
        import pandas as pd

        check_option("type", type, ("M2*", "M2", "C2"))
        if type == "M2" and self.table.bank.n_categories > 2:
            raise ModelError("type='M2' is for binary items. Use 'M2*' or 'C2'.")
        if not (isinstance(ci, float) and 0 < ci < 1):
            raise ModelError(f"ci={ci!r} must be a number between 0 and 1, such as 0.9.")
        cohorts, groups = self._cohorts(na_rm), self.table.groups
        columns = self._without_inference(self.calculator.m2(cohorts, type, ci))
        labels = {
            "interval": [f"RMSEA_{round(50 * (1 + side * ci), 6):g}" for side in (-1, 1)],
            "SRMSR": ["SRMSR"] if len(groups) == 1 else [f"SRMSR.{group}" for group in groups],
        }
        row = {
            label: value
            for name, values in columns.items()
            for label, value in zip(labels.get(name, [name]), values, strict=True)
        }
        row["N"] = sum(cohort.weights.sum() for cohort in cohorts)
        notes = self._table_notes(cohorts) + self._known_notes() + self._pair_notes(cohorts)
        notes += self._convention(
            self._has_latent(),
            "The statistic allows for the estimated latent parameters.",
            "As in mirt, the statistic does not allow for the latent parameters: p is too small.",
        )
        return noted(pd.DataFrame([list(row.values())], ["stats"], list(row)), notes)

    def _pair_notes(self, cohorts: Sequence[Cohort]) -> list[str]:
        if all(cohort.is_complete for cohort in cohorts):
            return []
        below = np.tri(len(self.table.items), k=-1, dtype=bool)
        sizes = np.concatenate([pair_sizes(cohort)[below] for cohort in cohorts])
        if not (used := sizes[sizes >= FEWEST_PER_PAIR]).size:
            return []
        return [
            f"This rests on {used.size:,} of {sizes.size:,} pairs of items. With their numbers of "
            f"persons, chance alone gives an SRMSR of up to {np.sqrt(np.mean(1 / used)):.3f}."
        ]

    def residuals(self, type: str = "LD", *, method: str = "EAP") -> "pd.DataFrame":
        """Local dependence, items by items, each pair from those who answered both.

        ``"LD"`` has X² below the diagonal and signed Cramér's V above. ``"Q3"`` correlates the
        residuals at the `method` scores. ``"N"`` gives the number of persons behind each pair.
        """
        import pandas as pd

        check_option("type", type, ("LD", "Q3", "N"))
        check_option("method", method, _METHODS)
        table, kept, cohorts = self.table, self.codebook.kept, self._cohorts()
        width = sum(f.n_categories if type == "LD" else 1 for f in table.families)
        if width > MOST_PAIRED:
            raise ModelError(
                f"{type} is limited to {MOST_PAIRED:,} {'categories' if type == 'LD' else 'items'} "
                f"in all, and this model has {width:,}. Fit a subset of the items."
            )
        if type == "Q3":
            theta = 0 if table.n_factors == 1 else slice(table.n_factors)
            parts = [self.calculator.q3(c, s[:, theta]) for c, s in self._scored(cohorts, method)]
        else:
            parts = list(map(self.calculator.ld if type == "LD" else pair_sizes, cohorts))
        values = np.full((len(parts), kept.size, kept.size), np.nan)
        values[:, np.outer(kept, kept)] = np.reshape(parts, (len(parts), -1))
        items = item_index(self.codebook.items)
        result = pd.DataFrame(values.reshape(-1, kept.size), self._by_group(items), items)
        notes = {"LD": self._table_notes(cohorts), "Q3": self._nominal_notes(), "N": []}[type]
        return noted(result, self._notes() + notes)
