"""The histogram of mirt 1.41 under missing answers, against the plain formula."""

import numpy as np
import pytest
from scipy.special import expit

import pyirt
import r_bridge
import validation
from pyirt.mml import search
from validation.known import Known
from validation.recipes import ItemRecipe

from support import assert_cites

pytestmark = pytest.mark.filterwarnings("ignore::r_bridge.RWarning")
STUDY = ItemRecipe(300, 8, slope=1.8, easiness=-1.0, missing="not reached").for_mirt(
    "Rasch", True, extra="histogram"
)


def plain_loglik(fit):
    right = expit(fit.coef()[["d"]].to_numpy() + fit.histogram.index.to_numpy())
    answers = STUDY.data.to_numpy(float)
    logs = (answers == 1) @ np.log(right) + (answers == 0) @ np.log1p(-right)
    return np.log(np.exp(logs) @ fit.histogram.to_numpy()).sum()


def test_old_mirts_histogram_is_less_likely_and_the_validator_cites_it(old_mirt):
    ours, theirs = (backend.mirt(STUDY.data, **STUDY.options) for backend in (pyirt, r_bridge))
    assert plain_loglik(ours) == pytest.approx(ours.loglik, abs=1e-6)
    assert plain_loglik(ours) > plain_loglik(theirs) + 4
    assert_cites(validation.check(STUDY), Known.MIRT_HISTOGRAM_WEIGHTS)


def test_it_does_not_excuse_a_likelihood_that_mirt_does_not_confirm(old_mirt, monkeypatch):
    climb = search.OneFactor._with_histogram

    def boasting(*arguments):
        found = climb(*arguments)
        return found._replace(loglik=found.loglik + 1)

    monkeypatch.setattr(search.OneFactor, "_with_histogram", boasting)
    assert "layer 3, log-likelihood" in validation.check(STUDY).diagnosis
