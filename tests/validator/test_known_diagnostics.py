"""mirt's faults in diagnostics are met, and a reference that is neither side shows who is right.

tests/diagnostics has pyirt's side against sums over all response patterns.
"""

import numpy as np
import pandas as pd
import pytest

import pyirt
import r_bridge
import validation
from pyirt.diagnostics import sum_scores
from pyirt.diagnostics.cohorts import cohorts_of
from pyirt.diagnostics.curves import GroupItems
from pyirt.diagnostics.sum_scores import score_tables
from pyirt.mml.grid import mirts_grid
from validation.known import Known
from validation.recipes import ItemRecipe

from support import assert_cites

pytestmark = pytest.mark.filterwarnings("ignore::r_bridge.RWarning")


def at(backend, data, **options):
    call = backend.multiple_group if "group" in options else backend.mirt
    return call(data, **options | {"compat": True, "max_iter": 0})


def both(study, known):
    """Both sides at pyirt's estimates, at which the validator cites `known`."""
    call = pyirt.multiple_group if "group" in study.options else pyirt.mirt
    options = study.options | {"pars": call(study.data, **study.options).parameters, "max_iter": 0}
    report = validation.check(validation.MirtStudy(study.name, study.data, options))
    assert report.ok, report
    assert str(known) in {row.note for row in report.rows}, report
    return [at(backend, study.data, **options) for backend in (pyirt, r_bridge)]


def as_gpcmirt(fit, data):
    """mirt on the same model, in the parameterisation that it treats rightly."""
    steps = fit.coef(irt_pars=True).rename(columns={"a": "a1"}).rename_axis(columns="name")
    return at(r_bridge, data, itemtype="gpcmIRT", pars=steps.stack().rename("value").reset_index())


def test_mirts_m2_changes_with_the_parameterisation(live_mirt):
    study = ItemRecipe(300, 4, categories=3, slope_spread=0.5).for_mirt("gpcm")
    fits = both(study, Known.MIRT_M2_SLOPES)
    expected = as_gpcmirt(fits[0], study.data).m2("C2").M2.item()
    ours, theirs = (abs(fit.m2("C2").M2.item() - expected) for fit in fits)
    assert ours < 1e-6 < 1e-3 < theirs


def test_mirts_m2_has_too_few_df_for_a_long_nominal_item_in_a_short_test(live_mirt):
    data = ItemRecipe(3000, 5, slope=1.8, categories=6).for_mirt("gpcm").data
    data.iloc[:, 1:] = (data.iloc[:, 1:] > 2).astype(int)
    options = {"itemtype": ["nominal", *["2PL"] * 4]}
    fit = pyirt.mirt(data, **options)
    ours, theirs = (
        at(backend, data, pars=fit.parameters, **options).m2("C2").df.item()
        for backend in (pyirt, r_bridge)
    )
    samples = (fit.simulate(3000, seed=seed) for seed in range(100))
    mean = np.mean([pyirt.mirt(sample, **options).m2("C2").M2.item() for sample in samples])
    assert abs(mean - ours) < 0.5 < abs(mean - theirs)


def test_the_validator_cites_those_df(new_mirt):
    recipe = ItemRecipe(400, 6, slope=0.8, categories=5, groups=2)
    assert_cites(validation.check(recipe.for_mirt("mixed", False, "metric")), Known.MIRT_M2_RANK)


def test_new_mirts_loadings_change_with_the_parameterisation(new_mirt):
    study = ItemRecipe(300, 4, categories=3).for_mirt("gpcm")
    fits = both(study, Known.MIRT_LOADINGS)
    expected = as_gpcmirt(fits[0], study.data).summary().F1
    ours, theirs = ((fit.summary().F1 - expected).abs().max() for fit in fits)
    assert ours < 1e-9 < 0.1 < theirs


def test_mirts_m2_of_uneven_groups_depends_on_small_errors_in_shared_parameters(live_mirt):
    """M2 is built to be blind, to first order, to a change of the free parameters."""
    data, group = ItemRecipe(4000, 5).for_mirt("2PL").data, np.arange(4000) < 250
    options = {"group": group, "invariance": ["slopes", "intercepts"]}
    fits = both(validation.MirtStudy("uneven", data, options), Known.MIRT_M2_GROUPS)
    pars = fits[0].parameters
    pars.loc[pars.name == "d", "value"] += 0.03 * np.array([1, -1, 1, -1, 1] * 2)
    moved = [at(backend, data, pars=pars, **options) for backend in (pyirt, r_bridge)]
    ours, theirs = (
        abs(a.m2().M2.item() - b.m2().M2.item()) for a, b in zip(fits, moved, strict=True)
    )
    assert ours < 0.2 < 0.8 < theirs


def test_there_is_no_cfi_where_independence_fits(live_mirt):
    recipe = ItemRecipe(20, 9, slope=0.8, skew=0.6, first_code=1, guessing=0.2, seed=1)
    study = recipe.for_mirt("4PL", False)
    assert_cites(validation.check(study), Known.MIRT_NULL_FITS)
    correlations = study.data.corr().to_numpy()[np.triu_indices(9, 1)]
    assert 20 * (correlations**2).sum() < correlations.size  # the test of independence, and its df


def test_the_null_model_of_m2_star_tests_each_correlation(live_mirt):
    study = ItemRecipe(300, 6, categories=3, slope=0.6).for_mirt("graded")
    fits = both(study, Known.MIRT_NULL_MODEL)
    correlations = study.data.corr().to_numpy()[np.triu_indices(6, 1)]
    null, row = 300 * (correlations**2).mean(), fits[0].m2().iloc[0]
    expected = (null - row.M2 / row.df) / (null - 1)
    ours, theirs = (abs(fit.m2().TLI.item() - expected) for fit in fits)
    assert ours < 1e-9 < 1e-3 < theirs


def pooled_by_the_rule(table):
    """X² of one item's (scores, observed and expected, 3) table, by mirt's stated rule."""
    rows = [row for row in (table[:3].sum(0), *table[3:-3], table[-3:].sum(0)) if row.any()]

    def join(place):
        rows[place : place + 2] = [rows[place] + rows[place + 1]]

    while lone := [place for place, row in enumerate(rows) if row[0].sum() == 1]:
        join(min(lone[0], len(rows) - 2))
    for place, row in enumerate(rows):
        if row[1].min() < 1:
            cuts = [0, 2] if row[1, 0] <= row[1, 2] else [0, 1]
            rows[place] = np.pad(np.add.reduceat(row, cuts, axis=1), [(0, 0), (0, 1)])
    if sum(row[1, 2] for row in rows) < 1:  # there are at most 10 rows
        rows = [np.add.reduceat(row, [0, 1], axis=1) for row in rows]
    while sparse := [place for place, row in enumerate(rows) if row[1, :2].min() < 1]:
        sizes = [np.inf, *(row[0].sum() for row in rows), np.inf]
        join(sparse[0] - (sizes[sparse[0]] <= sizes[sparse[0] + 2]))
    observed, expected = np.hstack(rows)
    return ((observed - expected)[expected > 0] ** 2 / expected[expected > 0]).sum()


def test_mirt_departs_from_its_rule_for_pooling_cells(live_mirt):
    fits = both(ItemRecipe(60, 6, categories=3, seed=2).for_mirt("graded"), Known.MIRT_CELLS)
    items, (cohort,) = GroupItems(fits[0].table, 0), cohorts_of(fits[0].problem)
    expected = list(
        map(pooled_by_the_rule, score_tables(items, items.ability(mirts_grid(1)), cohort))
    )
    ours, theirs = ((fit.itemfit().S_X2 - expected).abs().max() for fit in fits)
    assert ours < 1e-9 < 0.01 < theirs


@pytest.mark.parametrize(
    "recipe",
    [
        ItemRecipe(100, 6, slope=1.3, categories=4, seed=37),
        ItemRecipe(80, 5, categories=4, seed=1),
        ItemRecipe(300, 12, slope=1.3, categories=5),
    ],
)
def test_sparse_last_columns_are_pooled_as_in_mirt(new_mirt, recipe):
    data = recipe.for_mirt("graded").data
    fit = pyirt.mirt(data, compat=True)
    theirs = r_bridge.call("itemfit", fit)
    assert fit.itemfit()["S_X2"].to_numpy() == pytest.approx(theirs["S_X2"], abs=1e-8, nan_ok=True)


def test_items_that_nobody_answered_change_mirts_z_outfit(live_mirt):
    study = ItemRecipe(200, 8, missing="booklets").for_mirt("2PL")
    fits = both(study, Known.MIRT_OUTFIT)
    booklet = study.data[::3].dropna(axis=1)
    pars = fits[0].parameters.query("item in @booklet.columns")
    expected = at(r_bridge, booklet, pars=pars).personfit()["z.outfit"]
    ours, theirs = ((fit.personfit()["z.outfit"] - expected).abs().max() for fit in fits)
    assert ours < 1e-8 < 0.1 < theirs


def test_old_mirts_reliability_ignores_the_variance(old_mirt):
    study = ItemRecipe(1000, 10, slope=2.0).for_mirt("Rasch")
    fits = both(study, Known.MIRT_RELIABILITY)
    pars = fits[0].parameters
    sd = pars.value.iloc[-1] ** 0.5
    rescaled = pars.assign(value=pars.value.mask(pars.name == "a1", sd)).iloc[:-2]
    expected = at(r_bridge, study.data, pars=rescaled).marginal_rxx().item()
    default = pyirt.mirt(study.data, itemtype="Rasch")
    assert default.marginal_rxx().item() == pytest.approx(expected, abs=1e-5)
    assert fits[1].marginal_rxx().item() < expected - 0.1


def test_new_mirt_counts_missing_answers_as_zero_in_totals(new_mirt):
    study = ItemRecipe(300, 6, missing="random", first_code=1).for_mirt("2PL")
    both(study, Known.MIRT_TOTALS)
    whole = study.data.dropna()
    expected = whole.corrwith(whole.sum(axis=1))
    found = (backend.itemstats(study.data).itemstats["total.r"] for backend in (pyirt, r_bridge))
    ours, theirs = ((column - expected).abs().max() for column in found)
    assert ours < 1e-12 < 0.05 < theirs


def test_mirt_mishandles_weights_so_the_bridge_repeats_the_rows(live_mirt):
    study = ItemRecipe(300, 6).for_mirt("2PL")
    counts = 1 + 3 * study.data["item 0"].eq(study.data["item 1"])
    fit = r_bridge.mirt(study.data, freq_weights=counts)
    repeated = at(pyirt, study.data.loc[study.data.index.repeat(counts)], pars=fit.parameters)
    pd.testing.assert_frame_equal(fit.itemfit(), repeated.itemfit())
    as_fitted = next(cohorts_of(fit.problem))._replace(weights=np.ones(300))
    assert np.abs(fit.calculator.s_x2(as_fitted)["S_X2"] - repeated.itemfit().S_X2).max() > 1


def test_mirts_m2_is_off_its_distribution_with_missing_answers(new_mirt):
    found = []
    for seed in range(50):
        data = ItemRecipe(1000, 10, missing="random", seed=seed).for_mirt("2PL").data
        fit = pyirt.mirt(data)
        in_r = at(r_bridge, data, pars=fit.parameters)
        arguments = {"codes": data.to_numpy(), "groups": 1, "type": "M2", "ci": 0.9}
        reply = in_r.backend.call("mirt_m2", model=in_r.calculator.model, **arguments)
        found.append((fit.m2().M2.item(), reply["M2"].item()))
    ours, theirs = np.abs(np.mean(found, axis=0) - 35) / np.sqrt(2 * 35 / 50)  # 35 df
    assert ours < 2 < 3 < theirs
    with pytest.raises(r_bridge.RError, match="no valid M2"):
        in_r.m2()


def test_s_x2_pools_a_sparse_last_category_as_mirt_does(live_mirt, monkeypatch):
    data = pyirt.simdata(1.2, [[1.5, 0, -1.5, -4]] * 5, 300, seed=2)
    fit = pyirt.mirt(data, compat=True)
    theirs = at(r_bridge, data, pars=fit.parameters).itemfit()
    pd.testing.assert_frame_equal(fit.itemfit(), theirs)
    monkeypatch.setattr(sum_scores, "_pearson", sum_scores._pearson.py_func)
    monkeypatch.setattr(sum_scores, "_join_last_columns", lambda *_: None)
    assert (fit.itemfit()["df.S_X2"] > theirs["df.S_X2"]).any()


def test_an_item_with_one_answer_in_a_group_has_no_q3_there(new_mirt):
    study = ItemRecipe(200, 5, groups=2).for_mirt("2PL", False)
    data, group = study.data.astype(float), np.asarray(study.options["group"])
    data.iloc[np.flatnonzero(group == group[-1])[1:], 0] = np.nan
    options = {"group": group, "invariance": ["slopes", "intercepts"]}
    assert at(pyirt, data, **options).residuals("Q3").isna().all(axis="columns").sum() == 1
    report = validation.check(validation.MirtStudy("one answer", data, options))
    assert report.ok, report.diagnosis
    assert "Q3 (diagnostics)" in {row.quantity for row in report.rows}
