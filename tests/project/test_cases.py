"""Awkward inputs that users bring, from the call to the result."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import optimize, stats
from scipy.special import expit

import pyirt
import r_bridge
from pyirt import DataError, DataWarning, ModelError, Responses
from r_bridge import routing

from support import responses

close = np.testing.assert_allclose
LSAT7_LOGLIK = -2658.805  # of mirt's 2PL


def as_long(wide):
    return wide.rename_axis("id").reset_index().melt("id", var_name="item", value_name="resp")


def test_two_persons_are_too_few_in_long_data_too():
    wide = pd.DataFrame([[True, False, None, True], [False, True, True, False]])
    with pytest.raises(DataError, match=r"Too little data: 2 persons.*Add persons"):
        pyirt.mirt(Responses.from_long(as_long(wide)))


@pytest.mark.parametrize("column", ["wave", "rater"])
def test_a_second_wave_or_rater_is_named_or_picked(column, tmp_path):
    first = responses(20, 4).rename(index="p{}".format)
    second = 1 - first[5:]
    table = pd.concat([as_long(first).assign(**{column: 1}), as_long(second).assign(**{column: 2})])
    table.to_csv(tmp_path / "long.csv", index=False)
    for read, source in (
        (Responses.from_long, table),
        (pyirt.read_responses, tmp_path / "long.csv"),
    ):
        with pytest.raises(DataError, match=r"'p5' answered item 'item 0'.*'first'.*'last'"):
            read(source)
        close(read(source, duplicates="first").to_frame(), first)
        close(read(source, duplicates="last").to_frame(), pd.concat([first[:5], second]))


@pytest.mark.parametrize("itemtype", ["graded", "gpcm"])
@pytest.mark.parametrize("codes", [(1, 2, 3, 4, 5), (1, 3, 5, 9, 11)], ids=str)
def test_other_codes_give_the_same_fit_and_scores(codes, itemtype):
    data = responses(400, 5, categories=5).astype(int)
    coded = data.map(codes.__getitem__)
    expected, fit = (pyirt.mirt(table, itemtype=itemtype) for table in (data, coded))
    assert fit.loglik == expected.loglik
    assert_frame_equal(fit.coef(), expected.coef(), check_exact=True)
    # One row shows one code of each item, so only the stored mapping can place it.
    for row in range(5):
        close(fit.fscores(data=coded.iloc[[row]]), expected.fscores().iloc[[row]], atol=1e-7)


def test_a_code_between_the_calibrated_ones_is_not_scored():
    data = responses(400, 5, categories=5).astype(int).map((1, 3, 5, 9, 11).__getitem__)
    with pytest.raises(DataError, match="'item 2' has the code 7"):
        pyirt.mirt(data).fscores(data=data.head(1).assign(**{"item 2": 7}))


def test_items_that_all_solve_or_all_fail_keep_their_places():
    data = responses().assign(**{"item 0": 1, "item 4": 0})
    with pytest.warns(DataWarning, match="do not vary: 'item 0', 'item 4'"):
        fit = pyirt.mirt(data)
    without = pyirt.mirt(data.drop(columns=["item 0", "item 4"]))
    assert_frame_equal(fit.coef(), without.coef().reindex(fit.coef().index))
    assert list(fit.coef().index) == list(data.columns)
    close(fit.fscores(data=data), without.fscores(), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "data", "options"),
    [
        (pyirt.mirt, "booklets", {}),
        (pyirt.raschmodel, "booklets", {}),
        (pyirt.mirt, "two items", {"itemtype": "graded"}),
        (pyirt.multiple_group, "complete", {"group": [0, 1] * 150, "invariance": ["free_means"]}),
    ],
)
def test_what_is_not_identified_is_named_so_before_fitting(call, data, options, monkeypatch):
    tables = {
        "complete": responses(),
        "booklets": responses().where((np.arange(300) < 150)[:, None] == (np.arange(8) < 4)),
        "two items": responses(items=2, categories=5),
    }
    monkeypatch.setattr("pyirt.mml.estep.Posteriors.update", None)
    with pytest.raises(ModelError, match="not identified"):
        call(tables[data], **options)


@pytest.mark.parametrize("n_items", [1400, 40_000])
@pytest.mark.parametrize("method", ["MAP", "ML", "WLE"])
def test_modal_scores_on_a_very_long_test_are_those_of_the_formula(method, n_items):
    random = np.random.default_rng(0)
    a, d = random.lognormal(0, 0.3, n_items), random.normal(size=n_items)
    answers = (random.random(n_items) < expit(0.31 * a + d)).astype(int)

    def equation(theta):
        p = expit(a * theta + d)
        warm = (a**3 @ (p * (1 - p) * (1 - 2 * p))) / (2 * a**2 @ (p * (1 - p)))
        return a @ (answers - p) + {"ML": 0, "MAP": -theta, "WLE": warm}[method]

    root = optimize.brentq(equation, -4, 4)
    error = ((equation(root - 1e-5) - equation(root + 1e-5)) / 2e-5) ** -0.5
    model = pyirt.from_coef({"a1": a, "d": d}, "2PL")
    close(model.fscores(method, answers[None]), [[root, error]], atol=1e-7)


# benchmarks/large.py runs 4,000 × 5,600 and 15 × 40,000.
@pytest.mark.filterwarnings("ignore:Left out, because the answers do not vary")
@pytest.mark.parametrize(
    ("n_persons", "n_items", "itemtype", "priors"),
    [
        (400, 560, "3PL", ["g, norm, -1.4, 0.5"]),
        (3000, 150, "3PL", []),
        (15, 2000, "2PL", ["a1, lnorm, 0, 0.3", "d, norm, 0, 1"]),
    ],
)
def test_a_benchmark_gives_wle_scores_and_its_best_items(n_persons, n_items, itemtype, priors):
    random = np.random.default_rng(0)
    slopes, intercepts = random.lognormal(0, 0.3, n_items), random.normal(size=n_items)
    theta = stats.norm.ppf((np.arange(n_persons) + 0.5) / n_persons)
    data = pyirt.simdata(slopes, intercepts, guess=0.2 * (itemtype == "3PL"), theta=theta, seed=1)
    syntax = "\n".join([f"F = 1-{n_items}", *(f"PRIOR = (1-{n_items}, {p})" for p in priors)])
    fit = pyirt.mirt(data, syntax, itemtype)
    assert fit.converged
    assert np.corrcoef(fit.fscores("WLE").F1, theta)[0, 1] > 0.95
    coef = fit.coef()
    knows = expit(0.5 * coef.a1 + coef.d)
    right = coef.g + (1 - coef.g) * knows
    expected = ((coef.a1 * knows) ** 2 * (1 - right) / right).nlargest(100)
    best = fit.iteminfo(0.5).iloc[0].nlargest(100)
    close(best, expected)
    close(fit.iteminfo(0.5).iloc[0][expected.index], expected)  # equal items may change places


def test_a_flat_4pl_gets_no_standard_errors_and_says_why():
    unrelated = np.repeat(list(itertools.product([0, 1], repeat=6)), 10, axis=0)
    with pytest.warns(pyirt.ConvergenceWarning, match="singular in 'd of Item_1', 'g of Item_1'"):
        fit = pyirt.mirt(unrelated, itemtype="4PL", se=True)
    assert fit.loglik == pytest.approx(unrelated.size * np.log(0.5))
    assert fit.parameters.se.isna().all()


def test_the_lsat_pattern_table_is_its_thousand_rows():
    rows = pyirt.example_data("LSAT7")
    patterns = rows.value_counts().reset_index()
    counts = patterns.pop("count")
    table, expanded = pyirt.mirt(patterns, freq_weights=counts, se=True), pyirt.mirt(rows, se=True)
    assert table.loglik == pytest.approx(LSAT7_LOGLIK, abs=1e-3)
    for view in (
        lambda fit: fit.parameters[["value", "se"]],
        lambda fit: [fit.aic, fit.bic],
        lambda fit: fit.itemfit(["S_X2", "infit"]),
        lambda fit: fit.m2(),
    ):
        close(view(table), view(expanded), atol=1e-5)


@pytest.mark.parametrize("design", ["10% missing", "booklets"])
def test_fit_statistics_with_gaps_give_the_n_that_they_used(design):
    if design == "booklets":
        data = responses(600, 9, missing="booklets")
    else:
        data = responses(600, 9).mask(np.random.default_rng(0).random((600, 9)) < 0.1)
    data.iloc[:7] = np.nan
    fit = pyirt.mirt(data)
    items, persons, overall = fit.itemfit(["S_X2", "infit"]), fit.personfit()[7:], fit.m2()
    assert all(np.isfinite(table).all(axis=None) for table in (items, persons, overall))
    assert items.N.tolist() == data.count().tolist()
    assert persons.N.tolist() == data[7:].count(axis=1).tolist()
    assert overall.N.item() == 593
    if design == "10% missing":
        assert fit.m2(na_rm=True).N.item() == len(data.dropna())


def test_a_fit_through_the_bridge_works_from_a_thread(live_mirt):
    environment = routing.package("mirt").environment.name

    def work():
        with r_bridge.using(environment):
            return r_bridge.mirt(pyirt.example_data("LSAT7"))

    with ThreadPoolExecutor(1) as thread:
        fit = thread.submit(work).result()
    assert fit.backend == f"mirt {live_mirt}"
    assert fit.loglik == pytest.approx(LSAT7_LOGLIK, abs=1e-3)
    assert fit.fscores().F1.iloc[-1] == pytest.approx(0.727, abs=1e-3)


def test_integer_gaps_and_odd_names_come_back_from_a_call(live_mirt):
    table = pd.DataFrame({"item 1": [1, pd.NA, 0], "größe": [pd.NA, 2, 1], "none": pd.NA})
    back = r_bridge.call("mirt::expand.table", table.astype("Int64").assign(count=1))
    assert list(back.columns) == list(table.columns)
    close(back.T, [[1, np.nan, 0], [np.nan, 2, 1], [np.nan] * 3])


def test_columns_of_objects_with_pd_na_are_fitted_through_the_bridge(live_mirt):
    data = pyirt.example_data("LSAT7").astype(object).assign(none=pd.NA)
    data.loc[1000] = pd.NA
    with pytest.warns(DataWarning, match="'none'"):
        fit = r_bridge.mirt(data)
    assert fit.loglik == pytest.approx(LSAT7_LOGLIK, abs=1e-3)
    assert fit.coef().a1.isna().to_dict() == {name: name == "none" for name in data}
    assert fit.fscores().F1.isna().tolist() == [False] * 1000 + [True]


NORMS = {
    "fit_norms": lambda raw, age, **o: pyirt.fit_norms(raw, age, 40, **o),
    "cnorm": pyirt.cnorm,
    "betabinomial": lambda raw, age, **o: pyirt.cnorm_betabinomial(raw, age=age, n=40, **o),
    "shash": lambda raw, age, **o: pyirt.cnorm_shash(raw, age=age, **o),
}


def declining(random, age):
    return random.binomial(40, expit(random.normal((60 - age) / 40, 0.6)))


def adult_norms(method, groups, **options):
    age = np.repeat(np.array(groups, float), 2000 // len(groups))
    return NORMS[method](declining(np.random.default_rng(0), age), age, **options)


@pytest.mark.parametrize("descend", [False, True])
@pytest.mark.parametrize("groups", [(40, 50, 60, 70, 80), (40, 80)], ids=str)
@pytest.mark.parametrize("method", NORMS)
def test_adult_norms_are_monotone_and_near_the_truth_between_groups(method, groups, descend):
    norms, sign = adult_norms(method, groups, descend=descend), -1 if descend else 1
    table = norms.predict_norm(np.arange(41)[:, None], np.arange(40, 81))
    assert np.isfinite(table).all()
    assert (sign * np.diff(table, axis=0)).min() >= 0
    assert (sign * np.diff(table[20])).min() > 0  # the same score counts for more with age
    for age in (45, 55, 65, 75):
        everyone = declining(np.random.default_rng(1), np.full(50_000, age))
        some = np.quantile(everyone, np.linspace(0.05, 0.95, 19)).round()
        z = stats.norm.ppf(stats.percentileofscore(everyone, some, "mean") / 100)
        misses = norms.predict_norm(some, age) - (50 + 10 * sign * z)
        assert np.sqrt(np.mean(misses**2)) < (1 if len(groups) > 2 else 2)


@pytest.mark.parametrize("method", NORMS)
def test_no_kind_of_norm_is_given_outside_the_ages_sampled(method):
    norms = adult_norms(method, (40, 50, 60, 70, 80))
    calls = (
        lambda age: norms.predict_norm(20, age),
        lambda age: norms.predict_raw(50, age),
        lambda age: norms.intervals(20, age),
        lambda age: norms.tables(ages=[age]),
        norms.raw_table,
        norms.norm_table,
    )
    for call, age in itertools.product(calls, (39, 81)):
        with pytest.raises(DataError, match=f"Age {age} is outside the ages modelled, 40 to 80"):
            call(age)


@pytest.mark.parametrize(("persons", "seed"), [(500, 0), (5000, 1)])
def test_an_item_solved_only_by_chance_has_no_finite_difficulty(persons, seed):
    data = pyirt.simdata(1.2, np.linspace(-1, 1, 10), persons, guess=0.2, seed=seed)
    data["hard"] = (np.arange(persons) % 5 == 0) * 1
    model = "F = 1-11\nPRIOR = (1-11, a1, lnorm, 0, 0.3)"
    with pytest.warns(pyirt.ConvergenceWarning, match="No finite estimate exists for 'd of hard'"):
        fit = pyirt.mirt(data, model, "3PL")
    assert not fit.converged
    assert "integration" not in str(fit.notes)
    assert pyirt.mirt(data, model + ", (11, d, norm, 0, 2)", "3PL").converged


def test_asymptotes_without_a_slope_are_reported_as_flat():
    independent = np.repeat(np.indices([2] * 6).reshape(6, -1).T, 10, axis=0)
    assert "all but flat" in str(pyirt.mirt(independent, itemtype="4PL").notes)
    assert "flat" not in str(pyirt.mirt(pyirt.example_data("LSAT7"), itemtype="3PL").notes)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (lambda d: {"id": range(80), "row": range(1, 81)}, "'id' .* like an id"),
        (lambda d: {"two": d["Item_2"] + d["Item_7"]}, "'two' is the total of 'Item_2', 'Item_7'"),
        (lambda d: {"slip": d.sum(axis=1) + (d.index == 3)}, "'slip' is the total of the others"),
        (lambda d: {"id": [0, *range(79)]}, "'id' .* like an id"),
        (
            lambda d: {"odd": d.iloc[:, ::2].sum(axis=1), "all": d.sum(axis=1)},
            "'odd' is the total of 'Item_1', 'Item_3', 'Item_5', 'Item_7', 'Item_9'. Leave",
        ),
        (
            lambda d: {"keyed": d.iloc[:, :5].sum(axis=1) + 1 - d["Item_6"], "copy": d["Item_9"]},
            "'keyed' is the total of 'Item_1'",
        ),
    ],
)
def test_several_ids_and_subtotals_are_named(columns, message):
    data = pyirt.simdata(1.2, np.linspace(-1, 1, 10), 80, seed=0)
    with pytest.raises(pyirt.DataError, match=message):
        pyirt.Responses(data.assign(**columns(data)))
    essay = (data.sum(axis=1) / 2 + np.random.default_rng(0).normal(size=80)).round().clip(0, 5)
    assert pyirt.Responses(data.assign(essay=essay)).shape == (80, 11)


def test_codes_for_missing_just_above_a_scale_are_named():
    data = pyirt.simdata(1.2, [[1.5, 0.5, -0.5, -1.5]] * 4, 200, seed=0) + 1
    data.iloc[0, 0] = 7
    assert pyirt.Responses(data).categories[0] == (1, 2, 3, 4, 5, 7)
    data.iloc[1, 0] = 9
    with pytest.raises(pyirt.DataError, match=r"'Item_1'.*missing=\[7, 9\]"):
        pyirt.Responses(data)


def test_conditional_fits_refuse_two_persons_and_flag_a_wrong_key():
    with pytest.raises(pyirt.DataError, match="Too little data: 2 persons"):
        pyirt.raschmodel([[True, False, True, True], [False, True, False, False]])
    data = pyirt.simdata(1.2, np.linspace(-1, 1, 8), 300, seed=0)
    assert not pyirt.raschmodel(data).notes
    miskeyed = pyirt.raschmodel(data.assign(Item_3=1 - data["Item_3"]))
    assert miskeyed.notes == ("Runs against the rest, so check the scoring key: 'Item_3'.",)


def test_untyped_columns_with_gaps_reach_any_r_function(live_mirt):
    table = pd.DataFrame({"a": [pd.NA, 2, 1], "b": [True, None, False], "n": [1, 2, 1]})
    rows = np.asarray(r_bridge.call("mirt::expand.table", table), float)
    np.testing.assert_array_equal(rows, [[np.nan, 1], [2, np.nan], [2, np.nan], [1, 0]])


def test_true_items_are_not_taken_for_totals_or_ids():
    data = pyirt.simdata(1.5, [-2] * 5, 1000, seed=0)
    marked = pd.Series(np.arange(1000) % 5).where(data.sum(axis=1) > 2)
    assert pyirt.Responses(data.assign(essay=marked)).shape == (1000, 6)
    small = pyirt.simdata(1, [0] * 8, 12, seed=0).assign(essay=[*range(8, 19), 12])
    with pytest.raises(pyirt.DataError, match=r"like an id.*real=\[18\]"):
        pyirt.Responses(small)
    assert pyirt.Responses(small, real=[18]).shape == (12, 9)


def test_a_missing_code_is_not_taken_from_an_item_where_it_is_a_score():
    data = pyirt.simdata(1, [0] * 4, 110, seed=0).assign(essay=np.arange(110) % 11)
    data.iloc[0, 0] = 9
    with pytest.raises(pyirt.DataError, match="code 9 may be a score of 'essay'"):
        pyirt.Responses(data, missing=[9])
    likert = pyirt.simdata(1.2, [[1.5, 0.5, -0.5, -1.5]] * 4, 200, seed=0) + 1
    assert set(pyirt.Responses(likert, missing=[3]).categories) == {(1, 2, 4, 5)}
    likert.iloc[:5] = 7
    with pytest.raises(pyirt.DataError, match=r"missing=\[7\]"):
        pyirt.Responses(likert)
