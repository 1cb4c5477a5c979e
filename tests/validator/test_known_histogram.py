"""mirt's drifting histogram, against the plain formula. R takes minutes, so this is a deep test."""

import numpy as np
import pytest
from hypothesis import settings
from scipy.special import log_softmax

import pyirt
import r_bridge
import validation
from validation.known import Known
from validation.recipes import ItemRecipe

from support import assert_cites

pytestmark = [
    pytest.mark.filterwarnings("ignore::r_bridge.RWarning"),
    pytest.mark.skipif(settings().max_examples < 100, reason="needs HYPOTHESIS_PROFILE=deep"),
]
STUDY = ItemRecipe(480, 8, missing="not reached", categories=5).for_mirt(
    "Rasch", True, extra="histogram"
)


def plain_loglik(fit):
    logits = (
        np.outer(range(5), fit.histogram.index) + fit.coef().loc[:, "d0":].to_numpy()[..., None]
    )
    chosen = STUDY.data.to_numpy(float)[:, :, None] == np.arange(5)
    logs = np.einsum("pik,ikq->pq", chosen, log_softmax(logits, axis=1))
    return np.log(np.exp(logs) @ fit.histogram.to_numpy()).sum()


def test_old_mirts_histogram_ends_at_the_edge_and_lower(old_mirt):
    ours, theirs = (backend.mirt(STUDY.data, **STUDY.options) for backend in (pyirt, r_bridge))
    assert ours.histogram.iloc[-1] < 0.001 < 0.3 < theirs.histogram.iloc[-1]
    assert plain_loglik(ours) == pytest.approx(ours.loglik, abs=1e-6)
    assert plain_loglik(ours) > plain_loglik(theirs) + 9


def test_the_validator_cites_it(old_mirt):
    assert_cites(validation.check(STUDY), Known.MIRT_HISTOGRAM_DRIFTS)
