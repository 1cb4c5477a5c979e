import inspect

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyirt
import r_bridge
import validation
from pyirt.mml.problem import MirtOptions
from pyirt.mml.specification import specify

from support import norm_sample, pars, responses

close = np.testing.assert_allclose
NAMES = ["item 1", "größe", 'a"); stop("', "=1+1", 5, "GROUP_", "all missing", "i1", "i10"]


@pytest.fixture
def awkward():
    data = responses(missing="random").astype("Int64")
    data.insert(6, "none", pd.array([pd.NA] * 300, "Int64"))
    data.iloc[3] = pd.NA
    return data.set_axis(NAMES, axis="columns")


@pytest.mark.parametrize("name", [n for n in vars(pyirt.Backend) if not n.startswith("_")])
def test_both_backends_take_the_arguments_of_the_protocol(name):
    def arguments(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters if p.name != "self"]

    expected = arguments(getattr(pyirt.Backend, name))
    assert arguments(getattr(r_bridge, name)) == expected
    if name != "mirt":
        assert arguments(getattr(pyirt, name)) == expected
        return
    # pyirt.mirt spells out the options that the others take as keywords.
    spelt = arguments(pyirt.mirt)
    assert spelt[:3] == expected[:3]
    assert [entry[0] for entry in spelt[3:]] == list(MirtOptions.__annotations__)
    assert spelt[3:] == arguments(specify)[6:]


@pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
def test_names_and_gaps_come_back_from_mirt(live_mirt, awkward):
    fit = r_bridge.mirt(awkward, se=True)
    assert (list(fit.coef().index), fit.backend) == (NAMES, f"mirt {live_mirt}")
    assert fit.coef().loc["all missing"].isna().all()
    assert fit.fscores().F1.isna().tolist() == [row == 3 for row in range(300)]
    assert validation.compare(pyirt.mirt(awkward), fit).counts["agree"] == 1
    close(fit.vcov, pyirt.mirt(awkward, se=True).vcov, atol=1e-3)


@pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
def test_names_and_gaps_come_back_from_psychotools(live_psychotools, awkward):
    assert list(r_bridge.raschmodel(awkward).itempar().index) == NAMES
    for name in ("raschmodel", "andersen_test"):
        ours, theirs = (getattr(backend, name)(awkward) for backend in (pyirt, r_bridge))
        assert validation.compare(ours, theirs).counts["agree"] == 1


def test_edited_parameters_reach_mirt(live_mirt):
    edits = pars(
        ("item 0", "a1", 0.7, False, 0),
        ("item 2", "d", 0.0, True, 1),
        ("item 3", "d", 0.0, True, 1),
        columns=("item", "name", "value", "free", "tie"),
    )
    data = pyirt.simdata(1.2, np.linspace(-1, 1, 8), 300, seed=0).set_axis(
        responses().columns, axis=1
    )
    ours, theirs = (b.mirt(data, pars=edits, se=True, tol=1e-9) for b in (pyirt, r_bridge))
    assert theirs.npar == 14
    close(theirs.parameters[["value", "se"]], ours.parameters[["value", "se"]], atol=1e-5)


@pytest.mark.filterwarnings("ignore::r_bridge.RWarning")
def test_a_fit_that_mirt_did_not_finish_warns(live_mirt):
    with pytest.warns(pyirt.ConvergenceWarning, match="did not converge"):
        assert not r_bridge.mirt(responses(), max_iter=2).converged


def test_bridge_results_use_no_native_estimator(new_mirt, monkeypatch):
    monkeypatch.setattr("pyirt.mml.estep.Posteriors.update", None)
    monkeypatch.setattr("pyirt.items.logistic.Logistic.columns", None)
    fit = r_bridge.mirt(pyirt.example_data("LSAT7"))
    assert fit.loglik == pytest.approx(-2658.805, abs=1e-3)
    assert fit.fscores().F1.iloc[-1] == pytest.approx(0.727, abs=1e-3)
    assert fit.coef(irt_pars=True).b.iloc[0] == pytest.approx(-1.879, abs=1e-3)


def test_cnorm_returns_the_same_kind_of_tables(live_cnorm):
    ours, theirs = (b.cnorm(*norm_sample(), compat=True) for b in (pyirt, r_bridge))
    pd.testing.assert_series_equal(ours.coef(), theirs.coef(), rtol=1e-7)
    for table in ("norm_table", "raw_table"):
        pair = (getattr(norms, table)(3.5, reliability=0.9) for norms in (ours, theirs))
        pd.testing.assert_frame_equal(*pair, atol=1e-6)


def test_anova_is_mirts(live_mirt):
    data, tables = responses(categories=3), []
    for backend in (pyirt, r_bridge):
        fits = (backend.mirt(data, itemtype=name, tol=1e-9) for name in ("gpcm", "Rasch"))
        tables.append(backend.anova(*fits))
    pd.testing.assert_frame_equal(*tables, atol=1e-4)


def test_equal_answers_with_other_covariates_score_apart(live_mirt):
    data = pyirt.example_data("LSAT7")[::5].reset_index(drop=True)
    people = pd.DataFrame({"x": data.sum(axis=1) / 3 + np.cos(np.arange(200))})
    options = {"covdata": people, "formula": "~ x", "max_iter": 0, "compat": True}
    options["pars"] = pyirt.mirt(data, covdata=people, formula="~ x").parameters
    ours, theirs = (
        b.mirt(data, **options).fscores(data=data[-9:], covdata=people) for b in (pyirt, r_bridge)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_constraint_within_groups_stays_on_its_parameters(live_mirt):
    data, group = responses(600, 5, categories=3), np.arange(600) % 2
    theirs = r_bridge.multiple_group(data, "F = 1-5\nCONSTRAIN = (2, 4, a1)", group)
    items = theirs.coef()
    lowest = theirs.probtrace([1.0]).to_numpy()[:, ::3].ravel()
    np.testing.assert_allclose(lowest, expit(-items["a1"] - items["d1"]), atol=1e-12)
