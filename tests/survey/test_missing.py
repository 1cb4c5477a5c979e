"""Imputation, pooling and replicate weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyirt
from pyirt import DataError, DataWarning, ModelError
from validation.published.scaling import ITEMS, VALUES, Design, simulated

close = np.testing.assert_allclose
FULL = simulated(Design(3, 2, 6000, missing=0), 0)
_LOST = np.random.default_rng(1).random((6000, 5)) < expit((450 - FULL[["pv1"]].to_numpy()) / 50)
HOLES = FULL[ITEMS].mask(_LOST)


def test_imputation_removes_the_bias_of_missing_at_random():
    imputed = pyirt.impute(
        HOLES,
        5,
        plausible_values=FULL["pv1"],
        group=FULL["country"],
        cluster=FULL["school"],
        seed=0,
    )
    mean = np.mean([table.to_numpy().mean() for table in imputed])
    true = FULL[ITEMS].mean().mean()
    assert abs(mean - true) < 3 * 0.006 < (HOLES.mean().mean() - true) / 4  # its SD between samples
    for table in imputed:
        pd.testing.assert_frame_equal(table.mask(_LOST), HOLES)
        assert all(set(table[item]) == set(FULL[item]) for item in ITEMS)
        together, school_means = (
            table.assign(pv=FULL["pv1"]),
            table.sum(axis=1).groupby(FULL["school"]).mean(),
        )
        close(together.corr(), FULL[[*ITEMS, "pv1"]].corr(), atol=4 * 0.02)  # likewise
        close(
            school_means.std(),
            FULL[ITEMS].sum(axis=1).groupby(FULL["school"]).mean().std(),
            rtol=0.06,
        )
    assert not imputed[0].equals(imputed[1])


def test_each_imputation_goes_with_its_plausible_value():
    answers = np.random.default_rng(0).integers(0, 4, (400, 2)).astype(float)
    values = np.column_stack([answers[:, 0], np.r_[3 - answers[:100, 0], answers[100:, 0]]])
    answers[:100, 0] = np.nan
    first, second = pyirt.impute(answers, plausible_values=values, seed=0)
    close(np.column_stack([first.iloc[:, 0], second.iloc[:, 0]]), values)


def test_a_seed_gives_the_same_imputations_on_any_executor_and_covariates_are_completed():
    covariates = FULL[["sex"]].mask(_LOST[:, :1]).assign(kind=np.where(_LOST[:, 1], None, "a"))
    options = {"covariates": covariates, "group": FULL["country"], "seed": 4, "iterations": 2}
    here = pyirt.impute(HOLES, 2, **options)
    with pyirt.workers(2) as executor:
        pd.testing.assert_frame_equal(
            pyirt.impute(HOLES, 2, **options, executor=executor)[1], here[1]
        )
    pd.testing.assert_frame_equal(pyirt.impute(HOLES[ITEMS[::-1]], 2, **options)[1][ITEMS], here[1])
    assert set(here.covariates[0]["sex"]) == {0, 1}


def test_an_item_that_a_group_never_saw_is_not_invented():
    unseen = FULL[ITEMS].assign(books=FULL["books"].mask(FULL["country"] == 2))
    with pytest.warns(DataWarning, match="in group 2 have 'books', which stays missing"):
        assert pyirt.impute(unseen, 1, group=FULL["country"])[0].equals(unseen)
    with pytest.raises(ModelError, match="multiple of the 5"):
        pyirt.impute(HOLES, 7, plausible_values=FULL[VALUES])


def test_rubins_rules_on_a_worked_example():
    pairs = [(10.0, 2.0), (12.0, 2.0), (14.0, 2.0)]
    total, share = 4 + 16 / 3, (16 / 3) / (4 + 16 / 3)
    large = pyirt.pool(pairs).iloc[0]
    close(large[["estimate", "se", "riv", "df"]], [12, total**0.5, 4 / 3, 2 / share**2])
    close(large["fmi"], (4 / 3 + 2 / (2 / share**2 + 3)) / (1 + 4 / 3))
    observed = 21 / 23 * 20 * (1 - share)
    close(pyirt.pool(pairs, df=20)["df"], 1 / (share**2 / 2 + 1 / observed))
    close(
        pyirt.pool([(1, 2), (1, 2)]).iloc[0][["CI_97.5", "fmi"]], [1 + 2 * 1.959964, 0], atol=1e-6
    )


def test_pool_takes_models_and_matches_terms_by_name():
    fits = [pyirt.mixed_model(f"{value} ~ books + sex + (1 | school)", FULL) for value in VALUES]
    pooled = pyirt.pool(fits)
    close(pooled["estimate"], np.mean([fit.estimates for fit in fits], axis=0))
    assert pooled["df"]["(Intercept)"] < 224
    close(pyirt.pool([fits[0].fixed, *(fit.fixed[::-1] for fit in fits[1:])]), pooled)
    with pytest.raises(DataError, match="Result 2 and the first differ in the terms 'sex'"):
        pyirt.pool([fits[0], fits[1].fixed[:2]])
    calibrations = [pyirt.mirt(part[ITEMS], se=True) for _, part in FULL.groupby("country")]
    assert len(pyirt.pool(calibrations)) == calibrations[0].npar


def test_the_jackknife_of_a_total_is_the_paired_difference():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=40), random.uniform(1, 2, 40)
    zone, rep = np.arange(40) // 4, np.arange(40) % 2
    gaps = np.bincount(zone, weights * values * (2 * rep - 1))
    for method in ("JK2", "JK2-half"):
        found = pyirt.replicate_errors(
            lambda w: w @ values, weights, zone=zone, rep=rep, method=method
        )
        close(found, [[weights @ values, np.sqrt(gaps @ gaps)]])
    with pytest.raises(DataError, match="rep is 2 in row 1"):
        pyirt.jackknife_weights(weights, zone, rep + 1)


@pytest.mark.parametrize(("method", "move"), [("BRR", 1.0), ("Fay", 0.5)])
def test_balanced_replicates_give_that_variance_too(method, move):
    from scipy.linalg import hadamard

    values, signs = np.random.default_rng(0).normal(size=14), np.tile([1, -1], 7)
    replicates = 1 + move * signs[:, None] * hadamard(8)[1:].repeat(2, axis=0)
    found = pyirt.replicate_errors(lambda w: w @ values, np.ones(14), replicates, method=method)
    close(found["se"], np.linalg.norm(values[::2] - values[1::2]))
    with pytest.raises(ModelError, match="Say how the replicates were made"):
        pyirt.replicate_errors(np.sum, np.ones(14), replicates)


def test_turkiyes_mean_has_about_the_error_of_its_school_means(shared_file):
    data = pd.read_csv(shared_file("timss2019_turkiye.csv"))
    design = {"weights": data["TOTWGT"], "zone": data["JKZONE"], "rep": data["JKREP"]}
    pooled = pyirt.pool(
        pyirt.replicate_errors(lambda w, n=n: np.average(data[f"ASMMAT0{n}"], weights=w), **design)
        for n in range(1, 6)
    )
    close(
        pooled["estimate"],
        (data.filter(like="ASMMAT").T @ data["TOTWGT"]).mean() / data["TOTWGT"].sum(),
    )
    linearised = pyirt.cluster_means(data["ASMMAT01"], data["IDSCHOOL"]).std() / np.sqrt(180)
    close(pooled["se"], linearised, rtol=0.2)


def test_whole_schools_without_answers_get_the_spread_of_the_others():
    lost, totals = FULL["school"] % 3 == 0, FULL[ITEMS].sum(axis=1)
    size = (pyirt.cluster_means(totals, FULL["school"]) + FULL["school"] % 5).round()
    covariates = size.mask(FULL["school"] % 3 == 1).to_frame("size")
    imputed = pyirt.impute(
        FULL[ITEMS].mask(lost, axis=0),
        8,
        covariates=covariates,
        plausible_values=FULL["pv1"],
        cluster=FULL["school"],
        seed=0,
    )

    def features(totals, size):
        means = pyirt.cluster_means(totals, FULL["school"])
        unknown = covariates["size"].isna()
        assert (size.groupby(FULL["school"]).nunique() == 1).all()
        return [
            totals[lost].std(),
            means[lost].std(),
            totals[lost].corr(FULL["pv1"]),
            size[unknown].std(),
            size[unknown].corr(means),
        ]

    found = [
        features(items.sum(axis=1), own["size"])
        for items, own in zip(imputed, imputed.covariates, strict=True)
    ]
    # Figures of 75 schools have an SD of about 10% between samples.
    ratios = np.mean(found, axis=0) / features(totals, size)
    assert (np.abs(ratios - 1) < [0.08, 0.3, 0.3, 0.2, 0.2]).all(), ratios


def test_school_effects_that_nothing_else_explains_are_kept():
    random, school = np.random.default_rng(0), np.arange(4000) // 20
    item = pd.Series(
        np.digitize(
            random.normal(size=200)[school] + random.normal(size=4000), [-1.5, -0.5, 0.5, 1.5]
        )
    )
    lost = (school % 4 == 0) | (random.random(4000) < 0.4)
    data = pd.DataFrame({"a": item.mask(lost), "b": random.integers(3, size=4000)})
    filled = pyirt.impute(data, 1, cluster=school, seed=0)[0]["a"]
    for rows in (school % 4 == 0, school % 4 > 0):
        spreads = (each[rows].groupby(school[rows]).mean().std() for each in (filled, item))
        close(*spreads, rtol=0.25)
