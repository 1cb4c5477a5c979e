"""Curves, reliability and fit statistics at the same parameters.

mirt takes seconds for these on a test of ordinary length, so they are checked on an excerpt.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

import pyirt
from pyirt.data.variables import categorical
from pyirt.diagnostics.cohorts import cohorts_of
from pyirt.mml.table import LATENT
from pyirt.numerics.arrays import Bools, Floats
from validation.checks.mirt.fits import Fits
from validation.judge import Judge
from validation.known import Known
from validation.reference import Answer, UnansweredError
from validation.tolerances import Tolerance

_ITEMS_BY_CATEGORIES, _FEWEST_ITEMS = {2: 10, 3: 6, 4: 5}, 4
_PERSONS_PER_GROUP, _MOST_REPEATS = 300, 3
_PERSONS_COMPARED = 30
_FEWEST_COMPLETE = 20  # in each group, for statistics that mirt has for complete rows only
_LARGEST_NONCENTRALITY = 1e5  # beyond it, R's pchisq is too rough for the RMSEA's interval
_R_INTEGRATES = 2.0**-13  # the error at which R's integrate stops
_ON_ONE_NODE = 1e-3  # a variance
_ABILITIES = (-2.5, 0.0, 1.0)
# mirt differentiates these numerically: marginal_rxx takes seconds, and so does M2 of the grsm.
_SLOW_TYPES = {"gpcmIRT", "rsm", "grsm"}
_WRONG_SLOPE_TYPES = {"3PL", "4PL", "gpcm", "nominal"}
_TOTAL_CORRELATIONS = ["total.r", "total.r_if_rm"]


class Excerpt:
    """The first items and some persons, without survey weights, which mirt cannot take here.

    Several factors keep all their items.
    """

    def __init__(self, fits: Fits, values: Floats) -> None:
        problem, table = fits.problem, fits.table.with_values(values)
        n_items = _ITEMS_BY_CATEGORIES.get(table.bank.n_categories, _FEWEST_ITEMS)
        is_slow = _SLOW_TYPES.intersection(problem.itemtypes)
        items = list(table.items[: _FEWEST_ITEMS if is_slow else n_items])
        self.model: int | str = 1
        if table.n_factors > 1:
            items = list(table.items)
            self.model = "\n".join(f"F{n + 1} = 1-{len(items)}" for n in range(table.n_factors))
        self.is_exploratory = table.is_exploratory
        self.itemtypes = list(problem.itemtypes[: len(items)])
        self.data = problem.responses.to_frame()[items]
        pars = table.to_frame().assign(value=values)
        self.pars = pars[pars["item"].isin([*items, LATENT])]
        counts, random = problem.options()["freq_weights"], np.random.RandomState(0)
        self.weights = np.zeros(counts.size)
        for cohort in cohorts_of(problem):
            rows = random.permutation(cohort.rows)[:_PERSONS_PER_GROUP]
            self.weights[rows] = np.minimum(counts[rows], _MOST_REPEATS)
        self.group, self._group_of = None, problem.group_of
        if problem.group_of is not None:
            self.group = categorical(problem.group_of, table.groups)

    def _even_weights(self) -> Floats:
        """As many complete rows in each group as the smallest has."""
        usable = (self.weights > 0) & self.data.notna().all(axis=1).to_numpy()
        groups = np.zeros(usable.size) if self._group_of is None else self._group_of
        members = [np.flatnonzero(usable & (groups == group)) for group in np.unique(groups)]
        kept = [rows[: min(map(len, members))] for rows in members]
        return np.isin(np.arange(usable.size), kept).astype(float)

    def fit(self, backend: pyirt.Backend, tamed: bool = False) -> pyirt.MirtFit:
        """If `tamed`, without what mirt's M2 gets wrong: uneven groups and some derivatives."""
        pars, weights = self.pars.copy(), self._even_weights() if tamed else self.weights
        if tamed and _WRONG_SLOPE_TYPES.intersection(self.itemtypes):
            has_asymptote = pars["item"].isin(pars["item"][pars["name"] == "g"])
            is_shared = has_asymptote & (pars["name"] == "d") & (pars["tie"] > 0)
            pars.loc[pars["name"].str.startswith("a") | is_shared, ["free", "tie"]] = False, 0
        options: dict[str, Any] = {"pars": pars, "freq_weights": weights, "max_iter": 0}
        if self.group is None:
            return backend.mirt(self.data, self.model, self.itemtypes, compat=True, **options)
        return backend.multiple_group(
            self.data, self.model, self.group, self.itemtypes, compat=True, **options
        )


def _m2_types(fit: pyirt.MirtFit) -> list[str]:
    """Those that have degrees of freedom, for the model and for mirt's null model."""
    sizes, n_groups = np.array([f.n_categories for f in fit.table.families]), len(fit.table.groups)
    singles = {"M2*": sizes.size} | ({"C2": (sizes - 1).sum()} if sizes.max() > 2 else {})
    if fit.table.n_factors > 1 and sizes.max() > 2:  # mirt takes seconds for each
        del singles["M2*"]
    pairs = sizes.size * (sizes.size - 1) // 2
    needed = max(fit.npar / n_groups, (sizes - 1).sum())
    return [kind for kind, n in singles.items() if n + pairs > needed]


def _observe_m2(fit: pyirt.MirtFit) -> Answer:
    answer = {}
    for kind in _m2_types(fit):
        row = fit.m2(kind, na_rm=True)
        answer[kind] = row[["M2", "df", "p"]].to_numpy()
        # Squared, because the root magnifies any difference near 0.
        answer[f"{kind} RMSEA"] = row.filter(like="RMSEA").to_numpy() ** 2
        if row["M2"].item() > _LARGEST_NONCENTRALITY:
            answer[f"{kind} RMSEA"][:, 1:] = np.nan
        answer[f"{kind} SRMSR"] = row.filter(like="SRMSR").to_numpy()
        answer[f"{kind} TLI and CFI"] = row[["TLI", "CFI"]].to_numpy()
    return answer


def _has_complete_rows(fit: pyirt.MirtFit) -> bool:
    return all(
        c.is_complete or (c.answers.counts == c.answers.n_items).sum() >= _FEWEST_COMPLETE
        for c in cohorts_of(fit.problem)
    )


def _of_one_factor(backend: pyirt.Backend, excerpt: Excerpt, fit: pyirt.MirtFit) -> Answer:
    items, persons = fit.itemfit("infit"), fit.personfit().head(_PERSONS_COMPARED)
    overall, by_item, shares = backend.itemstats(excerpt.data, freq_weights=excerpt.weights)
    by_item = by_item.replace(-np.inf, np.nan)  # the alpha of a constant total
    overall = overall.replace([-np.inf, np.inf], np.nan)
    answer = {
        "information": fit.iteminfo(_ABILITIES).assign(test=fit.testinfo(_ABILITIES)),
        "item mean squares": items[["outfit", "infit", "z.infit"]],
        "item z.outfit": items[["z.outfit"]],
        "person fit": persons[["outfit", "infit", "z.infit", "Zh"]],
        "person z.outfit": persons[["z.outfit"]],
        "test statistics": overall.assign(**{"SEM.alpha": overall["SEM.alpha"] ** 2}),
        "item statistics": by_item.drop(columns=_TOTAL_CORRELATIONS).join(shares),
        "item-total correlations": by_item[_TOTAL_CORRELATIONS],
    }
    is_slow = _SLOW_TYPES.intersection(excerpt.itemtypes)
    return answer if is_slow else answer | {"marginal reliability": fit.marginal_rxx()}


def _observe(backend: pyirt.Backend, excerpt: Excerpt) -> Answer:
    fit = excerpt.fit(backend)
    theta = np.column_stack([np.roll(_ABILITIES, n) for n in range(fit.table.n_factors)])
    answer: Answer = {
        "probabilities": fit.probtrace(theta),
        "expected scores": fit.expected_item(theta).assign(test=fit.expected_test(theta)),
        "loadings": fit.summary(),
        "LD": fit.residuals("LD"),
    }
    if not excerpt.is_exploratory:  # whose scores mirt gets wrong
        answer |= {"empirical reliability": fit.empirical_rxx(), "Q3": fit.residuals("Q3")}
    if fit.table.n_factors == 1:
        answer |= _of_one_factor(backend, excerpt, fit)
    else:
        answer["factor correlations"] = fit.factor_correlations()
    takes_minutes = fit.table.n_factors > 2 and fit.table.bank.n_categories > 2
    if _has_complete_rows(fit) and not takes_minutes:
        answer["S_X2"] = fit.itemfit(na_rm=True)
        answer |= {} if "grsm" in excerpt.itemtypes else _observe_m2(fit)
    return {name: np.array(values, float) for name, values in answer.items()}


def _tolerance(quantity: str) -> Tolerance:
    if quantity.endswith("TLI and CFI"):
        return Tolerance.MIRT_NULL_FIT
    if quantity.endswith(("RMSEA", "marginal reliability")):
        return Tolerance.R_SEARCHES
    if quantity in ("M2*", "C2"):
        return Tolerance.QUADRATIC_FORM
    if quantity in ("probabilities", "expected scores", "loadings") or "statistics" in quantity:
        return Tolerance.ARITHMETIC
    return Tolerance.RATIOS


def _where_mirt_has_them(quantity: str, ours: Floats, theirs: Floats) -> Floats:
    """mirt has no SRMSR for nominal items, no TLI and CFI if the null model fits better, and
    before 1.46 no K and SEM.alpha.
    """
    is_optional = quantity.endswith(("SRMSR", "TLI and CFI", "statistics"))
    return np.where(np.isnan(theirs).all(axis=0), np.nan, ours) if is_optional else ours


def _lacks_a_category(fit: pyirt.MirtFit) -> Bools:
    """(slots, items): the pairs for which mirt has no LD."""
    sizes, parts = np.array([family.n_categories for family in fit.table.families]), []
    for cohort in cohorts_of(fit.problem):
        codes = cohort.answers.to_matrix()
        shown = sum((codes == category).T @ ~np.isnan(codes) for category in range(sizes.max()))
        parts.append((shown < sizes[:, None]) | (np.transpose(shown) < sizes))
    return np.vstack(parts)


class DiagnosticsCheck:
    def __init__(self, fits: Fits, values: Floats, judge: Judge) -> None:
        self._excerpt, self._judge = Excerpt(fits, values), judge
        self._fit, self._is_old = self._excerpt.fit(pyirt), judge.reference.is_old_mirt
        if np.linalg.eigvalsh(self._fit.table.value[self._fit.table.cov_rows]).min() < _ON_ONE_NODE:
            raise UnansweredError("mirt's grid holds a group on one node, so its M2 is arbitrary")
        self._ours = _observe(pyirt, self._excerpt)
        self._theirs = judge.reference.ask("diagnostics", partial(_observe, excerpt=self._excerpt))
        self._tamed = cache(self._ask_tamed)

    def run(self) -> None:
        reasons: dict[str, Callable[[str], Known | None]] = {
            "loadings": self._why_loadings_differ,
            "S_X2": self._why_s_x2_differs,
            "marginal reliability": self._why_reliabilities_differ,
            "item-total correlations": self._why_correlations_differ,
            **dict.fromkeys(
                ("item mean squares", "item z.outfit", "person z.outfit"),
                self._why_mean_squares_differ,
            ),
            **{name: self._why_m2_differs for name in self._ours if name.startswith(("M2*", "C2"))},
        }
        for quantity, theirs in self._theirs.items():
            ours = _where_mirt_has_them(quantity, self._ours[quantity], theirs)
            if quantity == "LD":
                ours = np.where(np.isnan(theirs) & _lacks_a_category(self._fit), np.nan, ours)
            if quantity == "Q3":  # mirt puts 1 on the diagonal of an item with no correlations
                is_lone = np.isfinite(theirs).sum(axis=1, keepdims=True) == 1
                ours = np.where(is_lone & (theirs == 1) & np.isnan(ours), 1.0, ours)
            explain = partial(self._explain, quantity, ours, reasons.get(quantity))
            self._judge.compare(quantity, ours, theirs, _tolerance(quantity), explain)

    def _explain(
        self, quantity: str, ours: Floats, reason: Callable[[str], Known | None] | None
    ) -> Known | None:
        """Failing its own reason: P found by subtraction has a relative error of eps / P."""
        if known := reason and reason(quantity):
            return known
        if _tolerance(quantity) not in (Tolerance.RATIOS, Tolerance.QUADRATIC_FORM):
            return None
        least = float(
            np.nanmin(
                self._fit.probtrace(self._fit.fscores().dropna()[list(self._fit.table.factors)])
            )
        )
        error = min(np.finfo(float).eps / max(least, 1e-300), Tolerance.R_ITERATES.absolute)
        is_lost = np.allclose(ours, self._theirs[quantity], error, error, equal_nan=True)
        return Known.MIRT_SUBTRACTS if is_lost else None

    def _why_loadings_differ(self, quantity: str) -> Known | None:
        """The slopes behind them differ by one factor for each number of categories above 2."""
        ours, theirs = (side[quantity][:, :-1] for side in (self._ours, self._theirs))
        table = self._fit.table
        sizes = np.tile([family.n_categories for family in table.families], len(table.groups))
        kinds = np.tile(self._excerpt.itemtypes, len(table.groups))
        is_scaled = np.isin(kinds, ["gpcm", "nominal", "Rasch"]) & (sizes > 2) & ours.any(axis=1)
        is_rest_alike = Tolerance.ARITHMETIC.holds(
            *(f * ~is_scaled[:, None] for f in (ours, theirs))
        )
        if self._is_old or not is_rest_alike:
            return None
        if table.n_factors > 1:  # it then keeps little but the first slope
            return Known.MIRT_LOADINGS
        own, other = (np.linalg.norm(f[is_scaled], axis=1) for f in (ours, theirs))
        factors = other / np.sqrt(1 - other**2) / (own / np.sqrt(1 - own**2))
        # A nominal item's factor also depends on its ak.
        alike = np.where(kinds == "nominal", -np.arange(sizes.size), sizes)[is_scaled]
        firsts = factors[(alike[:, None] == alike).argmax(axis=1)]
        is_stretched = Tolerance.RATIOS.holds(factors, firsts) and (factors > 1.2).all()
        return Known.MIRT_LOADINGS if is_stretched else None

    def _why_s_x2_differs(self, quantity: str) -> Known | None:
        """Only polytomous items differ, and only if a row of their table has one person."""
        sizes, excused = [family.n_categories for family in self._fit.table.families], []
        for cohort in cohorts_of(self._fit.problem):
            scores, top = cohort.answers.to_matrix().sum(axis=1), sum(sizes) - len(sizes)
            inner = (scores > 0) & (scores < top)
            for size in sizes:
                rows = np.clip(scores[inner], size - 1, top - size + 1).astype(int)
                excused.append(size > 2 and 1 in np.bincount(rows, cohort.weights[inner]))
        return Known.MIRT_CELLS if self._agree_outside(quantity, np.array(excused)) else None

    def _agree_outside(self, quantity: str, rows: Bools) -> bool:
        ours, theirs = self._ours[quantity], self._theirs[quantity]
        return _tolerance(quantity).holds(np.where(rows[:, None], theirs, ours), theirs)

    def _why_reliabilities_differ(self, quantity: str) -> Known | None:
        theta = np.linspace(-8, 8, 801)
        density, variances = np.exp(-(theta**2) / 2), self._fit.latent.cov.to_numpy()

        def integral(fit: pyirt.MirtFit, variance: Any) -> Floats:
            information = fit.testinfo(theta).to_numpy().reshape(-1, theta.size)
            return np.asarray(information / (information + variance) @ density / density.sum())

        ours, theirs = self._ours[quantity], self._theirs[quantity]
        if not Tolerance.R_SEARCHES.holds(integral(self._fit, variances), ours):
            return None
        if self._is_old and Tolerance.R_SEARCHES.holds(integral(self._fit, 1), theirs):
            return Known.MIRT_RELIABILITY
        if not np.allclose(ours, theirs, _R_INTEGRATES, _R_INTEGRATES):
            return None
        summed = self._judge.reference.ask(
            "reliability on a grid", lambda r: {quantity: integral(self._excerpt.fit(r), variances)}
        )
        return Known.MIRT_INTEGRATES if Tolerance.R_SEARCHES.holds(ours, summed[quantity]) else None

    def _why_correlations_differ(self, quantity: str) -> Known | None:
        data = self._excerpt.data
        data = data.iloc[np.arange(len(data)).repeat(self._excerpt.weights.astype(int))]

        def correlations(rows: Any) -> Floats:
            totals = rows.sum(axis="columns")
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.array([[x.corr(totals), x.corr(totals - x)] for _, x in rows.items()])

        sides = (data.dropna(), self._ours), (data, self._theirs)
        is_so = all(
            Tolerance.RATIOS.holds(correlations(rows), side[quantity]) for rows, side in sides
        )
        return Known.MIRT_TOTALS if is_so and not self._is_old else None

    def _why_mean_squares_differ(self, quantity: str) -> Known | None:
        """Only z.outfit differs, for persons or in groups with missing answers; or 1.41 has NA."""
        cohorts = list(cohorts_of(self._fit.problem))
        if quantity == "person z.outfit":
            excused = self._excerpt.data.head(_PERSONS_COMPARED).isna().any(axis=1).to_numpy()
        elif quantity == "item z.outfit":
            excused = np.repeat([not c.is_complete for c in cohorts], len(self._fit.table.items))
        else:
            excused = np.concatenate([c.item_sizes < c.weights.sum() for c in cohorts])
            excused &= self._is_old & np.isnan(self._theirs[quantity]).all(axis=1)
        return Known.MIRT_OUTFIT if self._agree_outside(quantity, excused) else None

    def _ask_tamed(self) -> tuple[Answer, Answer]:
        def question(backend: pyirt.Backend) -> Answer:
            return _observe_m2(self._excerpt.fit(backend, tamed=True))

        return question(pyirt), self._judge.reference.ask("tamed M2", question)

    def _m2_suspect(self) -> Known | None:
        if _WRONG_SLOPE_TYPES.intersection(self._excerpt.itemtypes):
            return Known.MIRT_M2_SLOPES
        cohorts = cohorts_of(self._fit.problem)
        sizes = {c.weights[c.answers.counts == c.answers.n_items].sum() for c in cohorts}
        return Known.MIRT_M2_GROUPS if len(sizes) > 1 and self._fit.table.tie.any() else None

    def _why_m2_differs(self, quantity: str) -> Known | None:
        kind, ours, theirs = quantity.split()[0], self._ours, self._theirs
        if quantity.endswith("TLI and CFI") and np.isnan(ours[quantity]).all():
            tli, (statistic, df, _) = theirs[quantity][0, 0], theirs[kind][0]
            if (tli - statistic / df) / (tli - 1) <= 1:  # mirt's own null M2 over its df
                return Known.MIRT_NULL_FITS
        suspect = self._m2_suspect()
        if suspect and not Tolerance.QUADRATIC_FORM.holds(ours[kind], theirs[kind]):
            more_df = ours[kind][0, 1] - theirs[kind][0, 1]
            if more_df > 0 and "nominal" in self._excerpt.itemtypes:
                suspect = Known.MIRT_M2_RANK
            elif more_df:
                return None
            if quantity.endswith("SRMSR"):
                return None
            ours, theirs = self._tamed()
            own = _where_mirt_has_them(quantity, ours[quantity], theirs[quantity])
            if _tolerance(quantity).holds(own, theirs[quantity]):
                return suspect
        if quantity != "M2* TLI and CFI" or "C2" not in ours:
            return None
        nulls = ours["C2 TLI and CFI"], theirs["C2 TLI and CFI"]
        agree = Tolerance.MIRT_NULL_FIT.holds(_where_mirt_has_them(quantity, *nulls), nulls[1])
        return Known.MIRT_NULL_MODEL if agree else None
