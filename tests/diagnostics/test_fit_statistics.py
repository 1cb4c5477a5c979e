"""Fit statistics, against sums over every possible response pattern."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from scipy.linalg import solve_triangular

import pyirt
import r_bridge
from pyirt.diagnostics import sum_scores
from pyirt.diagnostics.cohorts import cohorts_of
from pyirt.diagnostics.curves import GroupItems
from pyirt.mml.free import FreeParameters
from pyirt.numerics.linear import whiten
from validation.recipes import ItemRecipe

import plain
from support import responses

Z = np.linspace(-9, 9, 181)
PRIOR = stats.norm.pdf(Z) / stats.norm.pdf(Z).sum()


def fitted(recipe, itemtype, invariance="", **options):
    study = recipe.for_mirt(itemtype, True, invariance)
    call = pyirt.multiple_group if recipe.groups > 1 else pyirt.mirt
    return study.data.to_numpy(), call(study.data, **study.options | options)


def curves(table, theta, group=0):
    """(items, categories, nodes). The families have tests of their own."""
    return table.bank.curves(table.value[table.item_rows], theta[None])[0][table.slots_of(group)]


def all_patterns(table, group=0):
    patterns = np.array(list(itertools.product(*(range(f.n_categories) for f in table.families))))
    mean, variance = table.value[table.latent_rows[group]]
    chances = curves(table, mean + variance**0.5 * Z, group)[np.arange(patterns.shape[1]), patterns]
    return patterns, chances.prod(axis=1) @ PRIOR


def given(patterns, chances, item, condition):
    """The distribution of an item's answer among the patterns that meet a condition."""
    return np.bincount(patterns[:, item], chances * condition) / (chances @ condition)


def plain_m2(fit, data, kind):
    free, sizes = FreeParameters(fit.table), [f.n_categories for f in fit.table.families]
    group_of = np.zeros(len(data)) if fit.problem.group_of is None else fit.problem.group_of

    def moments(x):
        columns = list(x.T)
        if kind == "C2":
            columns = [
                (x[:, j] == k) + 0 * x[:, j] for j, n in enumerate(sizes) for k in range(1, n)
            ]
        return np.column_stack(columns + [a * b for a, b in itertools.combinations(x.T, 2)])

    residuals, covariances, jacobians = [], [], []
    for group in range(len(fit.table.groups)):
        patterns, chances = all_patterns(fit.table, group)
        possible, observed = moments(patterns), moments(data[group_of == group])
        has = 1.0 - np.isnan(observed)
        residuals.append(np.nanmean(observed, axis=0) - chances @ possible)
        shared = has.T @ has / np.outer(has.sum(axis=0), has.sum(axis=0))
        covariances.append(np.cov(possible.T, aweights=chances, ddof=0) * shared)

        def implied(x, group=group, possible=possible):
            return all_patterns(free.table_at(x), group)[1] @ possible

        jacobians.append(plain.jacobian(implied, free.start))
    basis = linalg.null_space(np.hstack(jacobians))
    residual = np.concatenate(residuals) @ basis
    covariance = basis.T @ linalg.block_diag(*covariances) @ basis
    return residual @ np.linalg.solve(covariance, residual), len(residual)


@pytest.mark.parametrize(
    ("recipe", "itemtype", "kind"),
    [
        (ItemRecipe(500, 6, slope_spread=0.4), "Rasch", "M2"),
        (ItemRecipe(500, 7, guessing=0.2), "3PL", "M2*"),
        (ItemRecipe(500, 6, missing="random"), "2PL", "M2*"),
        (ItemRecipe(600, 6, missing="booklets"), "Rasch", "M2*"),
        (ItemRecipe(500, 5, categories=3, missing="random"), "mixed", "C2"),
        (ItemRecipe(500, 4, categories=3), "grsm", "C2"),
        (ItemRecipe(500, 6, categories=3), "rsm", "M2*"),
        (ItemRecipe(700, 4, categories=3, groups=2, missing="random"), "gpcm", "C2"),
    ],
)
def test_m2(recipe, itemtype, kind):
    data, fit = fitted(recipe, itemtype, "scalar" if recipe.groups > 1 else "")
    row = fit.m2(kind).iloc[0]
    assert (row.M2, row.df) == pytest.approx(plain_m2(fit, data, kind), rel=1e-5)
    assert row.p == pytest.approx(stats.chi2.sf(row.M2, row.df))
    assert stats.ncx2.cdf(row.M2, row.df, row.RMSEA_95**2 * row.df * row.N) == pytest.approx(0.05)


@pytest.mark.parametrize("missing", [None, "random", "booklets"])
def test_expected_answers_given_the_sum_score(missing):
    data, fit = fitted(ItemRecipe(200, 6, categories=3, missing=missing), "mixed")
    patterns, chances = all_patterns(fit.table)
    expected = np.zeros((6, 2, 3))
    for row in data:
        seen = ~np.isnan(row)
        sums = patterns[:, seen].sum(axis=1)
        if 0 < np.nansum(row) < sums.max() and seen.sum() > 1:
            for item in np.flatnonzero(seen):
                shares = given(patterns, chances, item, sums == np.nansum(row))
                expected[item, 0, int(row[item])] += 1
                expected[item, 1, : shares.size] += shares
    items = GroupItems(fit.table, 0)
    tables = sum_scores.score_tables(items, items.ability(items.grid(6)), *cohorts_of(fit.problem))
    np.testing.assert_allclose(tables.sum(axis=1), expected, rtol=1e-7)


def test_s_x2_where_no_cell_is_sparse():
    data, fit = fitted(ItemRecipe(5000, 6), "2PL")
    patterns, chances = all_patterns(fit.table)
    expected = np.zeros(6)
    for item, score in itertools.product(range(6), range(1, 6)):
        counts = np.bincount(data[data.sum(axis=1) == score, item].astype(int))
        shares = given(patterns, chances, item, patterns.sum(axis=1) == score)
        expected[item] += stats.chisquare(counts, counts.sum() * shares).statistic
    np.testing.assert_allclose(fit.itemfit()[["S_X2", "df.S_X2"]].T, [expected, [3] * 6], rtol=1e-7)


def test_infit_predicts_each_answer_from_the_others():
    data, fit = fitted(ItemRecipe(150, 5, categories=3, missing="random"), "mixed")
    patterns, chances = all_patterns(fit.table)
    for item, (_, found) in enumerate(fit.itemfit("infit").iterrows()):
        terms = []
        for row in data[~np.isnan(data[:, item])]:
            fits = np.delete((patterns == row) | np.isnan(row), item, axis=1).all(axis=1)
            shares = given(patterns, chances, item, fits)
            squares = (np.arange(shares.size) - shares @ np.arange(shares.size)) ** 2
            terms.append((squares[int(row[item])], shares @ squares, shares @ squares**2))
        square, variance, fourth = np.transpose(terms)
        outfit, q = (
            (square / variance).mean(),
            np.sqrt((fourth / variance**2 - 1).sum()) / len(terms),
        )
        expected = square.sum() / variance.sum(), outfit, (np.cbrt(outfit) - 1) * 3 / q + q / 3
        assert found[["infit", "outfit", "z.outfit"]].tolist() == pytest.approx(expected, abs=1e-6)


def test_zh_at_the_ml_score_is_snijders_statistic():
    data, fit = fitted(ItemRecipe(100, 12, slope_spread=0.4, missing="random"), "2PL")
    theta, (a, d) = fit.fscores("ML").F1.to_numpy(), fit.coef()[["a1", "d"]].to_numpy().T
    finite = np.isfinite(theta)
    logits = np.outer(theta[finite], a) + d + 0 * data[finite]
    p = 1 / (1 + np.exp(-logits))
    c = np.nansum(p * (1 - p) * a * logits, 1) / np.nansum(p * (1 - p) * a**2, 1)
    variance = np.nansum((logits - np.outer(c, a)) ** 2 * p * (1 - p), 1)
    found = fit.personfit("ML").Zh
    np.testing.assert_allclose(
        found[finite], np.nansum((data[finite] - p) * logits, 1) / variance**0.5, atol=1e-6
    )
    assert 0 < found.isna().sum() == (~finite).sum()


@pytest.mark.parametrize(("items", "share"), [(6, 0.0), (6, 0.2), (120, 0.94)])
def test_q3_and_ld_use_those_who_answered_both(items, share):
    data = responses(3000, items)
    data = data.mask(np.random.default_rng(0).random(data.shape) < share)
    fit = pyirt.mirt(data)
    right = curves(fit.table, fit.fscores().F1.fillna(0).to_numpy())[:, 1].T
    np.testing.assert_allclose(fit.residuals("Q3"), (data - right).corr(), atol=1e-7)
    np.testing.assert_array_equal(fit.residuals("N"), (1.0 * data.notna()).T @ data.notna())
    pair, (first, second) = data.iloc[:, :2].dropna(), curves(fit.table, Z)[:2]
    counts = np.bincount((pair @ [2, 1]).astype(int), minlength=4)
    expected = stats.chisquare(counts, len(pair) * ((first * PRIOR) @ second.T).ravel()).statistic
    assert fit.residuals("LD").iloc[1, 0] == pytest.approx(expected)


def test_a_copied_item_shows_as_dependent():
    data = responses(1000, 10)
    data.loc[:600, "item 1"] = data["item 0"]
    fit = pyirt.mirt(data, itemtype="Rasch")
    for kind in ("LD", "Q3"):
        assert np.nanargmax(np.triu(fit.residuals(kind), 1)) == 1
    assert fit.m2().p.item() < 1e-6


def statistics(fit):
    tables = fit.itemfit(["S_X2", "infit"]), fit.m2("C2"), fit.residuals(), fit.residuals("Q3")
    return np.concatenate([np.ravel(table) for table in (*tables, fit.empirical_rxx())])


@pytest.mark.parametrize("missing", [None, "random"])
def test_frequencies_are_repeated_rows(missing):
    study = ItemRecipe(300, 6, categories=3, missing=missing, weights="counts").for_mirt("graded")
    fit = pyirt.mirt(study.data, **study.options)
    rows = study.data.loc[study.data.index.repeat(study.options["freq_weights"])]
    repeated = pyirt.mirt(rows, pars=fit.parameters, max_iter=0)
    np.testing.assert_allclose(statistics(fit), statistics(repeated), rtol=1e-7, atol=1e-9)


def test_survey_weights_have_no_scale_and_no_p_values():
    data, weights = responses(400), np.random.default_rng(0).lognormal(size=400)
    fit = pyirt.mirt(data, survey_weights=weights)
    scaled = pyirt.mirt(data, survey_weights=1000 * weights, pars=fit.parameters, max_iter=0)
    np.testing.assert_allclose(statistics(fit), statistics(scaled), rtol=1e-8)
    assert fit.m2().N.item() == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert fit.m2().columns[fit.m2().isna().any()].tolist() == ["p", "RMSEA_5", "RMSEA_95"]
    assert fit.itemfit(["S_X2", "infit"]).filter(regex=r"^[pz]\.").isna().all(axis=None)


def test_nothing_underflows_on_a_long_test():
    fit = pyirt.mirt(responses(300, 1400), itemtype="Rasch")
    items, persons = fit.itemfit(["S_X2", "infit"]), fit.personfit()
    assert np.isfinite(items).all(axis=None)
    assert (items.S_X2 / items["df.S_X2"]).mean() == pytest.approx(1, abs=0.05)
    assert (items.infit.mean(), persons.Zh.mean()) == pytest.approx((1, 0), abs=0.1)


def test_what_cannot_be_computed_says_what_to_do():
    fit = fitted(ItemRecipe(300, 4, categories=4, missing="booklets"), "graded")[1]
    with pytest.raises(pyirt.ModelError, match=r"no degrees of freedom.*type='C2'"):
        fit.m2()
    with pytest.raises(pyirt.DataError, match="answered every item"):
        pyirt.mirt(responses(missing="booklets")).itemfit(na_rm=True)


@pytest.mark.filterwarnings("ignore::r_bridge.RWarning")
def test_a_full_length_test_and_the_slow_item_types_through_the_bridge(live_mirt):
    for recipe, itemtype, calls in (
        (ItemRecipe(600, 30, slope_spread=0.5), "2PL", [lambda f: f.itemfit(), lambda f: f.m2()]),
        (
            ItemRecipe(300, 3, categories=3),
            "grsm",
            [lambda f: f.m2("C2"), lambda f: f.marginal_rxx()],
        ),
    ):
        study = recipe.for_mirt(itemtype, False)
        fits = [b.mirt(study.data, compat=True, **study.options) for b in (pyirt, r_bridge)]
        for call in calls:
            ours, theirs = (pd.DataFrame(call(fit)) for fit in fits)
            ours = ours.mask(theirs.isna() & ours.columns.isin(["TLI", "CFI"]))
            pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, atol=1e-5)
    with pytest.raises(r_bridge.RError, match="survey weights"):
        r_bridge.mirt(responses(), survey_weights=[1, 2] * 150).itemfit()


@pytest.mark.parametrize("size", [1, 64, 150])
def test_whitening_by_blocks_is_scipys(size):
    random = np.random.default_rng(0)
    rows, columns = random.normal(size=(size, size + 3)), random.normal(size=(size, 4))
    expected = solve_triangular(np.linalg.cholesky(rows @ rows.T), columns, lower=True)
    np.testing.assert_allclose(whiten(rows @ rows.T, columns), expected, rtol=0, atol=1e-10)
