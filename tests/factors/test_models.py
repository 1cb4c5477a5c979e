"""What can be asked for with several factors, and what is refused."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyirt
from pyirt import DataError, DataWarning, ModelError
from pyirt.cli.main import main
from pyirt.mml.multi.rotation import rotation
from pyirt.mml.rotations import ROTATIONS
from validation.checks.mirt.factors import criterion

from plain_factors import related, simple_slopes, simple_syntax, simulated

close = np.testing.assert_allclose
SLOPES, SYNTAX = simple_slopes(2, 5), simple_syntax(2, 5)
DATA = simulated(SLOPES, related(2, 0.5), 1500, 3)
GROUP = np.arange(1500) % 2


@pytest.fixture(scope="module")
def fit():
    return pyirt.mirt(DATA, SYNTAX)


@pytest.fixture(scope="module")
def explored():
    return pyirt.mirt(DATA, 2)


def test_the_syntax_frees_what_it_names():
    syntax = "COV = A*C, B*B\nA = 1-4\nB = q3, 5-7\nC = 8-10\nMEAN = C"
    table = pyirt.mirt(DATA, syntax, max_iter=0).parameters
    free = table[table["free"]].groupby("item")["name"].agg(list)
    assert free["GROUP"] == ["MEAN_3", "COV_31", "COV_22"]
    assert free["q3"] == ["a1", "a2", "d1", "d2"]


def test_exploratory_models_have_mirts_form_and_rotate_to_the_truth(explored, fit):
    assert explored.coef()["a2"].iloc[-1] == 0
    assert explored.npar == 39
    slopes = explored.coef(rotate="oblimin").iloc[:, :2].to_numpy()
    assert np.abs(slopes[:, np.argsort(-slopes[0])] - SLOPES).mean() < 0.1
    assert explored.factor_correlations().iloc[0, 1] == pytest.approx(0.5, abs=0.06)
    assert pyirt.anova(fit, explored)["p"].iloc[1] > 0.01


@pytest.mark.parametrize("method", ROTATIONS)
def test_a_rotation_is_the_same_model(explored, method):
    slopes, correlations = explored.coef(rotate=method), explored.factor_correlations(method)
    scores, plain = explored.fscores(rotate=method), explored.fscores(rotate="none")
    close(
        scores.iloc[:, :2].to_numpy() @ slopes.iloc[:, :2].T,
        plain.iloc[:, :2].to_numpy() @ explored.coef().iloc[:, :2].T,
        atol=1e-5,
    )
    close(explored.summary(method)["h2"], explored.summary("none")["h2"])
    close(
        pyirt.from_coef(slopes, "graded", variance=correlations).fscores(data=DATA),
        scores,
        atol=1e-6,
    )


@given(st.integers(2, 5), st.integers(0, 99), st.sampled_from(["oblimin", "varimax", "geominQ"]))
def test_a_rotation_does_not_depend_on_where_it_starts(n, seed, method):
    random = np.random.default_rng(seed)
    loadings = simple_slopes(n, 4, 0.6, 0.1) + random.normal(0, 0.06, (4 * n, n))
    turned = loadings @ np.linalg.qr(random.normal(size=(n, n)))[0]
    first, second = (x @ np.linalg.inv(rotation(x, method, False)).T for x in (loadings, turned))
    close(first, second, atol=1e-4)
    assert criterion(first, method) <= criterion(loadings, method)


def test_a_weak_last_item_does_not_hinder_an_exploratory_fit():
    noise = np.random.default_rng(0).integers(0, 3, len(DATA))
    last, first = (
        pyirt.mirt(DATA.assign(x=noise), 2),
        pyirt.mirt(DATA.assign(x=noise).iloc[:, ::-1], 2),
    )
    assert last.converged
    assert last.loglik == pytest.approx(first.loglik, abs=1e-3)
    close(last.summary(), first.summary()[::-1], atol=1e-3)


def test_a_factor_too_many_ends_soon_and_is_named():
    data = simulated(simple_slopes(2, 4), related(2, 0.4), 400, 3)
    with pytest.warns(pyirt.ConvergenceWarning, match="flat along|No finite estimate"):
        assert pyirt.mirt(data, 3).iterations < 400


def test_communalities_allow_for_correlated_factors():
    table = {"a1": [1.702, 1.702, 0], "a2": [1.702, 0, 1.702], "d": [0, 0, 0]}
    found = pyirt.from_coef(table, "2PL", variance=related(2, 0.5)).summary()
    close(found["h2"], [3 / 4, 1 / 2, 1 / 2])
    assert "taken as uncorrelated" in pyirt.from_coef(table, "2PL").notes[0]


def test_reversed_items_turn_their_own_slopes_only(fit):
    found = pyirt.mirt(DATA.assign(q0=2 - DATA["q0"], q1=2 - DATA["q1"]), SYNTAX)
    close(found.coef()["a1"], fit.coef()["a1"] * ([-1] * 2 + [1] * 8), atol=1e-3)
    assert "check the scoring key: 'q0', 'q1'" in found.notes[0]


def test_factors_that_coincide_end_at_the_fit_of_one():
    data = simulated(np.full((10, 1), 1.5), np.eye(1), 600)
    fit = pyirt.mirt(data, SYNTAX, se=True)
    assert fit.converged
    assert fit.loglik == pytest.approx(pyirt.mirt(data).loglik, abs=1e-3)
    assert "fewer factors than the model has" in fit.notes[0]
    assert fit.parameters.query("free")["se"].isna().tolist() == [False] * 20 + [True]
    assert np.isfinite(fit.fscores().to_numpy()).all()


def test_four_factors_on_data_of_one_can_be_scored_and_saved(tmp_path):
    data = simulated(np.full((12, 1), 1.5), np.eye(1), 200)
    fit = pyirt.mirt(data, simple_syntax(4, 3))
    assert fit.loglik >= pyirt.mirt(data).loglik
    assert "fewer factors than the model has" in fit.notes[0]
    fit.save(tmp_path / "model.json")
    assert np.isfinite(pyirt.load(tmp_path / "model.json").fscores(data=data).to_numpy()).all()


def test_bounds_that_make_the_covariances_impossible_are_refused():
    bounds = "LBOUND = (GROUP, COV_21, COV_31, 0.9)\nUBOUND = (GROUP, COV_32, -0.5)"
    with pytest.raises(ModelError, match="No factors can have"):
        pyirt.mirt(DATA, f"A = 1-4\nB = 5-7\nC = 8-10\nCOV = A*B*C\n{bounds}")


def test_groups_recover_their_means_and_show_planted_dif():
    shifts = np.outer(GROUP, [0.5, -0.3])
    data = simulated(SLOPES, related(2, 0.5), 1500, 3, means=shifts)
    data["q2"] = np.maximum(data["q2"] - GROUP * (np.arange(1500) % 3 == 0), 0)
    invariance = [*data.columns.drop(["q2", "q3"]), "free_means", "free_var"]
    fit = pyirt.multiple_group(data, SYNTAX, GROUP, invariance=invariance)
    close(fit.latent.means[1], [0.5, -0.3], atol=0.15)
    assert (pyirt.dif(fit)["adj_p"] < 0.01).to_dict() == {"q2": True, "q3": False}
    freed = pyirt.dif(fit, ["a1"], "drop")
    assert "other factors: 'q5', 'q6'" in freed.attrs["notes"][-1]
    assert fit.probtrace([[0, 1]]).index.names == ["group", "F1", "F2"]


def test_a_marker_item_sets_the_unit_in_every_group():
    marked = SYNTAX + ", F1*F1\nSTART = (1, a1, 1)\nFIXED = (1, a1)"
    options = {"group": GROUP, "invariance": ["slopes", "free_var"]}
    first, second = (pyirt.multiple_group(DATA, model, **options) for model in (marked, SYNTAX))
    assert (first.npar, first.loglik) == (second.npar, pytest.approx(second.loglik, abs=1e-3))


def test_specific_factors_go_by_name_or_number():
    data = simulated(np.column_stack([np.ones(10), SLOPES / 2]), np.eye(3), 500)
    named = pyirt.bfactor(data, {f"q{n}": "xy"[n // 5] for n in range(1, 10)}, itemtype="Rasch")
    numbered = pyirt.bfactor(data, [np.nan] + [1] * 4 + [2] * 5, itemtype="Rasch")
    assert list(named.fscores())[:3] == ["G", "x", "y"]
    assert named.loglik == numbered.loglik


def test_a_constant_item_keeps_its_place():
    with pytest.warns(DataWarning):
        fit = pyirt.mirt(DATA.assign(q9=1), 2)
    assert fit.summary().loc["q9"].isna().all()
    assert fit.coef().loc["q8", "a2"] == 0


def test_two_items_on_an_uncorrelated_factor_are_barely_identified():
    with pytest.warns(DataWarning, match="Barely identified.* 'a2 of q8', 'a2 of q9'"):
        pyirt.mirt(DATA, "A = 1-8\nB = 9-10", tol=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "A = 1-10\nB = 1-10"}, "not identified"),
        ({"model": SYNTAX + ", F1*F1"}, "not identified: 'COV_11 of GROUP'"),
        ({"model": SYNTAX + "\nMEAN = F2"}, "not identified: 'MEAN_2 of GROUP'"),
        ({"model": "A = 1-10\nB = 1-4\nCOV = A*B"}, "not identified"),
        ({"model": SYNTAX + "\nCOV = F1*F3"}, "The factors are 'F1', 'F2'"),
        ({"model": SYNTAX + "\ncov = F1*F2"}, "keyword is not one of"),
        ({"model": SYNTAX + "\nFIXED = (GROUP, COV_21)"}, "FIXED has no value"),
        ({"model": SYNTAX + "\nSTART = (GROUP, COV_21, 1.2)"}, "No factors can have"),
        ({"model": SYNTAX + "\nSTART = (1-10, a1, 1)"}, "'a1 of q5', .* does not list the item"),
        ({"model": "A = 1-5\nSE_A = 6-10"}, "confused with a column"),
        ({"model": 10}, "cannot show 10 factors"),
        ({"model": 21}, "from 1 to 20"),
        ({"model": 2, "itemtype": "Rasch"}, "nothing to explore"),
        ({"model": 2, "itemtype": "grsm"}, "takes one factor"),
        ({"model": 2, "dentype": "empiricalhist"}, "with one factor"),
        ({"model": 4, "quadpts": 200}, "too large.*integration adapts"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    with pytest.raises(ModelError, match=message):
        pyirt.mirt(DATA, **options)


def test_a_covariance_needs_persons_who_saw_both_factors():
    data = simulated(simple_slopes(3, 4), related(3, 0.5), 900).astype(float)
    data.iloc[:450, 8:] = data.iloc[450:, :4] = np.nan
    with pytest.raises(ModelError, match="not identified: 'COV_31 of GROUP' can"):
        pyirt.mirt(data, simple_syntax(3, 4))
    assert pyirt.mirt(data, simple_syntax(3, 4).replace("F2*F3", "F2, F2*F3")).converged


def test_given_moments_go_by_their_labels(fit):
    variance = pd.DataFrame([[4, 0.5], [0.5, 1]], ["F2", "F1"], ["F2", "F1"])
    model = pyirt.from_coef(
        fit.coef(), "graded", mean=pd.Series({"F2": 1, "F1": 0}), variance=variance
    )
    assert (model.latent.cov.loc["F2", "F2"], model.latent.means["F2"]) == (4, 1)
    named = variance.set_axis(["x", "y"]).set_axis(["x", "y"], axis=1)
    assert pyirt.from_coef(fit.coef(), "graded", variance=named).latent.cov.equals(named)
    with pytest.raises(AttributeError, match="m2 needs responses"):
        model.m2()


def test_groups_and_tiers_are_checked():
    with pytest.raises(ModelError, match="not identified: 'MEAN_2 of GROUP in group 1'"):
        pyirt.multiple_group(DATA, SYNTAX, GROUP, invariance=["q0", "free_means"])
    with pytest.raises(ModelError, match="Exploratory factors need not be"):
        pyirt.multiple_group(DATA, 2, GROUP)
    for specific in ([1, 2], [0] * 5 + [1] * 5, [None] * 10, {"q77": 1}, ["NA", "x"] * 5):
        with pytest.raises(ModelError, match="specific"):
            pyirt.bfactor(DATA, specific)


def test_what_needs_one_factor_says_so(fit):
    calls = [
        fit.personfit,
        fit.marginal_rxx,
        fit.sum_score_table,
        lambda: fit.fscores("WLE"),
        lambda: fit.testinfo([[0, 0]]),
        lambda: fit.itemfit("infit"),
        lambda: pyirt.link(fit, fit),
        lambda: pyirt.fixed_calib(DATA, fit),
    ]
    for call in calls:
        with pytest.raises(ModelError, match="with one factor, and this has 2"):
            call()
    with pytest.raises(ModelError, match="Only an exploratory model"):
        fit.summary("varimax")


def test_abilities_are_matched_by_name_and_never_taken_rotated(fit, explored):
    scores = fit.fscores()[:5]
    assert fit.expected_test(scores.iloc[:, ::-1]).equals(
        fit.expected_test(scores.to_numpy()[:, :2])
    )
    with pytest.raises(DataError, match="rotated by oblimin"):
        explored.simulate(theta=explored.fscores()[["F1", "F2"]])
    with pytest.raises(DataError, match="each of 'F1', 'F2'"):
        fit.probtrace([0, 1, 2])


def test_simulated_data_give_their_model_back(fit):
    again = pyirt.mirt(fit.simulate(8000, seed=1), SYNTAX)
    close(again.table.value, fit.table.value, atol=0.17)
    assert again.latent.cov.iloc[0, 1] == pytest.approx(fit.latent.cov.iloc[0, 1], abs=0.03)


def test_only_items_on_one_factor_have_difficulties():
    table = {"a1": [2.0, 1.0, 0.0], "a2": [0.0, 1.0, 0.5], "d": [1.0, 1.0, 1.0]}
    close(pyirt.from_coef(table, "2PL").coef(irt_pars=True)["b"], [-0.5, np.nan, -2])


def test_the_command_prints_the_loadings_and_saves(explored, tmp_path, capsys):
    DATA.to_csv(tmp_path / "x.csv", index=False)
    options = ["--model", "2", "--rotate", "promax", "--format", "csv"]
    assert main(["fit", str(tmp_path / "x.csv"), *options, "--save", str(tmp_path / "m.json")]) == 0
    close(
        pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=0),
        explored.summary("promax"),
        atol=1e-5,
    )
    assert pyirt.load(tmp_path / "m.json").loglik == explored.loglik
