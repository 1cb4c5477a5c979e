import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest

import pyirt
from pyirt import ConvergenceWarning, DataError, DataWarning, ModelError

import plain
from support import pars, prior, responses

close = np.testing.assert_allclose


def test_the_lesson_gives_mirts_median_slopes(lesson):
    items = lesson.iloc[:, :20]
    splits = (lesson.theta > lesson.theta.median(), items.sum(axis=1) > items.sum(axis=1).median())
    medians = [pyirt.mirt(items[rows]).coef().a1.median() for s in splits for rows in (s, ~s)]
    close(medians, [0.654, 0.555, 0.376, 0.321], atol=1e-3)


def test_any_thread_count_gives_the_same_bits(monkeypatch):
    data, outcomes = pyirt.Responses(responses(40_000, 40, missing="random")), set()
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("PYIRT_NUM_THREADS", threads)
        fit = pyirt.mirt(data, se=True)
        arrays = fit.table.value, fit.covariance, fit.fscores().to_numpy()
        outcomes.add((fit.loglik, *(array.tobytes() for array in arrays)))
    assert len(outcomes) == 1


def _loglik(seed):
    return pyirt.mirt(responses(12_000, 30, seed=seed)).loglik


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fits_work_from_threads_and_after_a_fork():
    expected = [_loglik(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(_loglik, range(4))) == expected
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map_async(_loglik, range(4)).get(timeout=60) == expected


def test_a_constant_item_and_an_empty_row_keep_their_places():
    data = responses(missing="empty")
    with pytest.warns(DataWarning, match="do not vary: 'item 1'"):
        fit = pyirt.mirt(data)
    without = pyirt.mirt(data.drop(columns="item 1").dropna())
    assert list(fit.coef().index) == list(data.columns)
    assert fit.coef().loc["item 1"].isna().all()
    close(fit.coef().dropna(), without.coef())
    assert fit.bic == pytest.approx(without.bic)
    assert fit.fscores().F1.isna().equals(data["item 0"].isna())


def test_a_miskeyed_item_is_flagged_and_the_scale_keeps_its_direction():
    data = pyirt.simdata([-3.0, 0.5, 0.5, 0.5, 0.5], 0.0, 20_000, seed=0)
    fit = pyirt.mirt(data)
    assert list(np.sign(fit.coef().a1)) == [-1, 1, 1, 1, 1]
    assert "check the scoring key: 'Item_1'" in fit.notes[0]


def test_a_duplicated_item_has_no_finite_slope():
    data = responses(200, 5)
    with pytest.warns(ConvergenceWarning, match="No finite estimate.*a1 of item 0.*a1 of copy"):
        assert not pyirt.mirt(data.assign(copy=data["item 0"])).converged


def test_running_out_of_iterations_names_what_still_moves():
    with pytest.warns(ConvergenceWarning, match="after 2 iterations. Still moving: '"):
        assert not pyirt.mirt(responses(), max_iter=2).converged


def test_a_variance_of_zero_ends_at_its_bound():
    patterns = pyirt.example_data("LSAT7").drop_duplicates()
    fit = pyirt.mirt(patterns[patterns.sum(axis=1).between(1, 4)], itemtype="Rasch", se=True)
    assert fit.converged
    assert "At a bound: 'COV_11 of GROUP'." in fit.notes
    assert np.isnan(fit.parameters.se.iloc[-1])


@pytest.mark.parametrize(("itemtype", "slope", "items"), [("Rasch", 3.0, 15), ("2PL", 3.0, 150)])
def test_the_grid_adapts_where_mirts_is_too_narrow_or_coarse(itemtype, slope, items):
    data = responses(500, items, slope=slope)
    fit, compat = (pyirt.mirt(data, itemtype=itemtype, compat=flag) for flag in (False, True))
    truth, of_compat = (
        plain.person_logliks(data, *plain.model_of(f.table.value)).sum() for f in (fit, compat)
    )
    assert fit.loglik == pytest.approx(truth, abs=1e-4)
    assert of_compat < truth - 0.01
    assert "compat=True uses mirt's" in fit.notes[-1]


def test_a_long_test_does_not_underflow():
    data = responses(60, 4000, slope=1.0)
    data.iloc[0] = np.repeat([1, 0], 2000)  # the first half alone points to an infinite ability
    fit = pyirt.mirt(data, itemtype="Rasch", max_iter=0)
    model = plain.model_of(fit.table.value)
    assert fit.loglik == pytest.approx(plain.person_logliks(data, *model).sum(), abs=1e-4)
    close(fit.fscores(), plain.eap(data, *model), atol=1e-7)


def test_pars_fix_bound_and_tie():
    edits = pars(
        ("item 0", "a1", 0.7, False, np.nan, 0),
        ("item 1", "a1", np.nan, True, 0.5, 0),
        ("item 2", "d", np.nan, True, np.nan, 1),
        ("item 3", "d", np.nan, True, np.nan, 1),
        columns=("item", "name", "value", "free", "upper", "tie"),
    )
    data = pyirt.simdata(1.2, np.linspace(-1, 1, 8), 300, seed=0).set_axis(
        responses().columns, axis=1
    )
    fit = pyirt.mirt(data, pars=edits, tol=1e-9)
    coef = fit.coef()
    assert (fit.npar, coef.a1.iloc[0], coef.a1.iloc[1]) == (14, 0.7, 0.5)
    assert coef.d.iloc[2] == coef.d.iloc[3]
    gradient = plain.jacobian(
        lambda values: plain.person_logliks(data, *plain.model_of(values)).sum(), fit.table.value
    )
    close([gradient[5] + gradient[7], *gradient[8:-2]], 0, atol=1e-5)
    assert gradient[2] > 1


def test_weights_in_a_series_follow_their_labels():
    data = responses().set_axis([f"p{n}" for n in range(300)])
    weights = pd.Series(np.linspace(0.5, 2, 300), data.index)
    assert (
        pyirt.mirt(data, survey_weights=weights[::-1]).loglik
        == pyirt.mirt(data, survey_weights=weights.to_numpy()).loglik
    )
    with pytest.raises(DataError, match="index of survey_weights"):
        pyirt.mirt(data, survey_weights=weights.reset_index(drop=True))


def _unlinked():
    data = responses()
    data.iloc[:150, :4] = data.iloc[150:, 4:] = np.nan
    return data


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[True, False, None, True], [False, True, True, False]], {}, "Too little data: 2 persons"),
        (np.ones((50, 4)), {}, "Too little data: 0 of 4 items"),
        (responses(items=2), {}, "not identified: it has 4 free parameters"),
        (_unlinked(), {}, "not identified: nobody answered both one of 'item 0'"),
        (responses().assign(x=[0, 1, 2] * 100), {"itemtype": "2PL"}, "'x' has 3 different codes"),
        (responses(categories=3).assign(x=[0, 1] * 150), {"itemtype": "rsm"}, "the same codes"),
        (responses(categories=3), {"pars": pars(("item 0", "d2", 9))}, "intercepts falling"),
        (
            responses(categories=3).assign(x=[3] + [0, 1, 2] * 99 + [0, 1]),
            {"freq_weights": [0] + [1] * 299, "itemtype": "gpcmIRT"},
            "'x' is not estimable",
        ),
        (responses(), {"pars": prior("item 0", "d", "expbeta", 5, 17)}, "cannot have the prior"),
        (responses(categories=3).assign(x=[1, 2, 3] * 100), {"itemtype": "rsm"}, "the same codes"),
        (responses(items=2, categories=4), {}, "only the product of their slopes"),
        (responses(), {"pars": prior("item 0", "d", None, 0, 1)}, "prior_1 but no prior"),
        (
            responses(),
            {
                "itemtype": "Rasch",
                "pars": pars(("item 0", "a1", True), columns=("item", "name", "free")),
            },
            "frees or unties 'a1 of item 0'",
        ),
        (
            responses(),
            {
                "pars": pars(
                    ("item 0", "d", 1, 2, 9),
                    ("item 1", "d", 1, -9, 1),
                    columns=("item", "name", "tie", "lower", "upper"),
                )
            },
            "bounds do not overlap",
        ),
        (
            [[1, 1, 1]],
            {"pars": pars(*((f"Item_{n}", "d", 0.0) for n in (1, 2, 3))), "max_iter": 0},
            "shows only the code 1",
        ),
        (responses(), {"pars": prior("item 0", "d", "norm", 0, -1)}, "positive SD"),
        (responses(), {"itemtype": "2pl"}, "Use one of 'Rasch', '2PL'"),
        (responses(), {"itemtype": ["2PL"] * 3}, "needs one value, or 8"),
        (responses(), {"model": 0}, "model=0"),
        (responses(), {"tol": 0}, "tol=0"),
        (responses(), {"quadpts": 10**6}, "quadpts"),
        (responses(), {"theta_lim": (6, -6)}, "theta_lim"),
        (responses(), {"survey_weights": [1, 2]}, "each of 300 persons"),
        (responses(), {"survey_weights": [1] * 299 + [-1]}, "-1.0 in row 299"),
        (responses(), {"freq_weights": [1.5] * 300}, "use survey_weights"),
        (responses(), {"pars": pars(("item 9", "d", 0))}, "'item 9'"),
        (responses(), {"pars": pars(("GROUP", "COV_11", -1))}, "impossible at 'COV_11"),
        (
            responses(),
            {"pars": pars(("GROUP", "MEAN_1", True), columns=("item", "name", "free"))},
            "not identified: the latent mean",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused_in_plain_words(data, options, message):
    with pytest.raises((DataError, ModelError), match=message):
        pyirt.mirt(data, **options)


def test_a_result_is_immutable_and_prints_names_as_text():
    fit = pyirt.mirt(responses().rename(columns={"item 0": "<b>"}), se=True)
    with pytest.raises(FrozenInstanceError):
        fit.loglik = 0
    before, table = repr(fit), fit.parameters
    table.loc[:, "value"] = 0.0
    assert repr(fit) == before == repr(pickle.loads(pickle.dumps(fit)))
    assert "<b>" in before
    assert "&lt;b&gt;" in fit._repr_html_()


def test_a_model_with_nothing_free_is_evaluated():
    fit = pyirt.mirt(responses())
    fixed = pyirt.mirt(responses(), pars=fit.parameters.assign(free=False), se=True)
    assert (fixed.npar, fixed.converged) == (0, True)
    assert fixed.loglik == pytest.approx(fit.loglik, abs=1e-4)


@pytest.mark.parametrize("code", [0, 1])
def test_an_item_with_given_parameters_counts_even_if_it_does_not_vary(code):
    data = responses()
    fit = pyirt.mirt(data)
    for rows in (data[data["item 0"] == code], data[data.sum(axis=1) == 7 * code].head(1)):
        given = pyirt.mirt(rows, pars=fit.parameters, max_iter=0)
        close(given.fscores(), fit.fscores(data=rows), atol=1e-9)


def test_fixed_items_link_booklets():
    table = pyirt.mirt(responses()).parameters
    table.loc[table["item"].isin(["item 0", "item 7"]), "free"] = False
    assert pyirt.mirt(_unlinked(), itemtype="Rasch", pars=table[~table.free]).converged


@pytest.mark.parametrize("itemtype", ["Rasch", "rsm", "grsm", "graded"])
def test_a_reversed_item_is_flagged_whatever_its_type(itemtype):
    fit = pyirt.mirt(responses(600, 8, categories=3, reversed_items=1), itemtype=itemtype)
    assert fit.notes[0].endswith("check the scoring key: 'item 0'.")


def test_a_closed_gap_in_the_codes_is_noted():
    data = responses(categories=4).replace({"item 3": {1: 2}})
    assert "move down: 'item 3'" in pyirt.mirt(data, itemtype="gpcm").notes[0]


def test_a_small_variance_does_not_collapse_on_mirts_grid():
    data = responses(215, 5, reversed_items=1, categories=3)
    accurate, compat = (pyirt.mirt(data, itemtype="Rasch", compat=flag) for flag in (False, True))
    close(compat.table.value, accurate.table.value, atol=1e-4)


def test_a_given_slope_is_evaluated_however_steep():
    fit = pyirt.mirt(responses(), pars=pars(("item 0", "a1", 40.0)), max_iter=0)
    assert fit.coef().a1.iloc[0] == 40


def test_nominal_options_may_come_in_any_order():
    random = np.random.default_rng(0)
    ordered = responses(2000, 12, categories=4).astype(int)
    shuffled = ordered.apply(lambda item: random.permutation(4)[item])
    expected, fit = (pyirt.mirt(data, itemtype="nominal") for data in (ordered, shuffled))
    assert fit.converged
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-3)


def test_a_fixed_grid_that_cuts_off_the_persons_is_named():
    data = responses(500, 15, slope=3.0)
    with pytest.warns(pyirt.DataWarning, match="cuts off the ability distribution"):
        pyirt.mirt(data, itemtype="Rasch", quadpts=201)
    with pytest.warns(pyirt.DataWarning, match="cuts off the scores"):
        pyirt.mirt(data, itemtype="Rasch").fscores(quadpts=201)
    assert "cuts off" in pyirt.mirt(data, itemtype="Rasch", compat=True).notes[0]


def test_item_types_follow_their_names():
    types = pd.Series({"item 2": "gpcm", "item 0": "nominal"})
    fit = pyirt.mirt(responses(300, 4, categories=3), itemtype=types)
    assert fit.itemtypes == ("nominal", "graded", "gpcm", "graded")
