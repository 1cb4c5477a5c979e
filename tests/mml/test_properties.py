"""What must hold of any marginal fit. None of it needs R."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import pyirt
from pyirt.mml.free import FreeParameters
from validation.strategies import mirt_studies

import plain

pytestmark = pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
close = np.testing.assert_allclose


def logistic_studies(fitted=True):
    """Those that `plain` has the formula for."""
    studies = mirt_studies(fitted, ("2PL", "Rasch"), one_group=True, extras=False)
    return studies.filter(lambda study: study.data.nunique().max() == 2)


def weights_of(study):
    weights = study.options.get("freq_weights", study.options.get("survey_weights"))
    return np.ones(len(study.data)) if weights is None else weights


def fit(study, data=None, **options):
    call = pyirt.multiple_group if "group" in study.options else pyirt.mirt
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No finite estimate", pyirt.ConvergenceWarning)
        result = call(
            study.data if data is None else data, **study.options | {"tol": 1e-9} | options
        )
    # Small samples can have no optimum for a property to hold at. test_fit.py covers that case.
    assume(not FreeParameters(result.table).has_run_away)
    return result


def plain_loglik(study, result):
    data = (study.data - study.data.min(axis=None))[list(result.table.items)]
    return lambda values: weights_of(study) @ plain.person_logliks(data, *plain.model_of(values))


@given(logistic_studies(fitted=False))
def test_the_likelihood_and_scores_are_those_of_the_formula(study):
    result = fit(study)
    close(result.loglik, plain_loglik(study, result)(result.table.value), atol=1e-6, rtol=0)
    data = (study.data - study.data.min(axis=None))[list(result.table.items)].dropna(how="all")
    expected = plain.eap(data, *plain.model_of(result.table.value))
    close(result.fscores().loc[data.index], expected, atol=1e-7, rtol=0)


@given(logistic_studies())
def test_the_gradient_is_zero_at_the_optimum(study):
    result = fit(study)
    table = result.table
    gradient = plain.jacobian(plain_loglik(study, result), table.value, step=2e-5)
    assert result.converged
    close(gradient[table.free & (table.value > table.lower * 1.001)], 0, atol=2e-5)


@given(mirt_studies(extras=False))
def test_the_default_stops_at_the_optimum(study):
    close(fit(study, tol=None).table.value, fit(study).table.value, atol=3e-5)


@given(mirt_studies(extras=False), st.randoms(use_true_random=True))
def test_the_order_of_persons_and_items_does_not_matter(study, random):
    rows, columns = (random.sample(range(n), n) for n in study.data.shape)
    options = {name: w[rows] for name, w in study.options.items() if isinstance(w, np.ndarray)}
    if isinstance(study.options["itemtype"], list):
        options["itemtype"] = [study.options["itemtype"][column] for column in columns]
    first, second = fit(study), fit(study, study.data.iloc[rows, columns], **options)
    close(second.loglik, first.loglik, atol=1e-6)
    if study.options["itemtype"] not in ("rsm", "grsm"):  # whose first item sets the origin of c
        close(second.coef().loc[first.coef().index, first.coef().columns], first.coef(), atol=1e-6)
    close(second.fscores().sort_index(), first.fscores(), atol=1e-6)


@given(mirt_studies(extras=False))
def test_frequency_weights_are_repeated_rows(study):
    counts = 1 + np.arange(len(study.data)) % 3
    counts[20::7] = 0
    rows = np.arange(counts.size).repeat(counts)
    options = {"survey_weights": None, "freq_weights": None, "se": True}
    weighted = fit(study, **options | {"freq_weights": counts})
    if "group" in study.options:
        options["group"] = study.options["group"][rows]
    repeated = fit(study, study.data.iloc[rows], **options)
    close([weighted.loglik, weighted.bic], [repeated.loglik, repeated.bic], atol=1e-6)
    close(weighted.parameters[["value", "se"]], repeated.parameters[["value", "se"]], atol=1e-5)


@given(logistic_studies())
def test_reversing_an_item_negates_its_parameters(study):
    item = study.data.columns[-1]
    first = fit(study, itemtype="2PL")
    second = fit(study, study.data.assign(**{item: 3 - study.data[item]}), itemtype="2PL")
    expected = first.coef()
    expected.loc[item, ["a1", "d"]] *= -1
    close(second.coef(), expected, atol=1e-6)
