"""Uses that could mislead: each gives the right number, a note or an error."""

import numpy as np
import pandas as pd
import pytest

import pyirt

from support import responses

INTERCEPTS = np.linspace(-1.5, 1.5, 10)


def test_given_parameters_do_not_absorb_their_own_drift():
    old = pyirt.mirt(pyirt.simdata(1.3, INTERCEPTS, 20_000, seed=1))
    new = pyirt.simdata(1.3, INTERCEPTS + 0.6 * (np.arange(10) == 3), 2000, seed=4)
    found = pyirt.mirt(new, pars=old.parameters, max_iter=0).m2()
    assert found.df.item() == 55
    assert found.p.item() < 1e-6
    assert any("count as known" in note for note in found.attrs["notes"])
    refitted = pyirt.mirt(new, tol=1e-9)
    assert pyirt.mirt(new, pars=refitted.parameters, max_iter=0).m2().df.item() == 35


def test_sparse_data_say_what_the_statistics_rest_on():
    data = pyirt.simdata(1.3, np.linspace(-1.5, 1.5, 40), 600, seed=1)
    fit = pyirt.mirt(
        data.where(np.random.default_rng(1).random(data.shape).argsort(1) < 6), 1, "Rasch"
    )
    assert any("11 of 780 pairs" in note for note in fit.m2().attrs["notes"])
    assert "empirical_rxx" in fit.marginal_rxx().attrs["notes"][-1]
    assert any("booklets are aimed" in note for note in fit.residuals("LD").attrs["notes"])


def test_what_depends_on_the_order_of_nominal_codes_says_so():
    fit = pyirt.mirt(responses(600, 5, categories=3, reversed_items=1), itemtype="nominal")
    assert not fit.notes
    for result in (fit.summary(), fit.residuals("Q3"), fit.itemfit(), fit.personfit()):
        assert any("as ordered" in note for note in result.attrs["notes"])


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.personfit("plausible"),
        lambda fit: fit.empirical_rxx(fit.fscores()),
        lambda fit: fit.residuals(method="junk"),
        lambda fit: fit.itemfit(None),
        lambda fit: fit.testinfo(0, [True, False, True, True, False]),
        lambda fit: fit.testinfo(0, [1, 1]),
        lambda fit: fit.iteminfo(0, [[1]]),
    ],
)
def test_a_bad_argument_is_refused(call):
    with pytest.raises(pyirt.ModelError):
        call(pyirt.mirt(responses(300, 5).set_axis(range(5), axis=1)))


CHOICES = pd.DataFrame({"1": list("ABCA"), "2": list("BBCA"), "3": list("CABC")})


@pytest.mark.parametrize(
    "arguments",
    [
        [pd.Series({3: "C", 1: "A", 2: "B"})],
        [{"A", "B", "C"}],
        [pd.DataFrame({"item": ["1", "2", "3"], "key": list("ABC")})],
        ["ABC", "-"],
    ],
)
def test_a_key_that_cannot_be_matched_is_refused(arguments):
    with pytest.raises(pyirt.DataError):
        pyirt.key2binary(CHOICES, *arguments)


def test_a_key_may_be_a_row_and_nan_may_be_text():
    assert pyirt.key2binary(CHOICES, CHOICES.iloc[:1, ::-1]).iloc[0].tolist() == [1, 1, 1]
    assert np.isnan(pyirt.key2binary(np.array([["A", np.nan], ["B", "C"]]), "AC").iat[0, 1])
