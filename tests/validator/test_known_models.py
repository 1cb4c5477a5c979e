"""Known differences in priors, regressions and intervals, each against an independent reference."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import pyirt
import r_bridge
import validation
from validation.known import Known
from validation.recipes import ItemRecipe

import plain
from support import assert_cites

pytestmark = pytest.mark.filterwarnings(
    "ignore::r_bridge.RWarning", "ignore::pyirt.ConvergenceWarning"
)
THETA = np.linspace(-8, 8, 81)
LSAT7 = pyirt.example_data("LSAT7")


def logliks(data, slopes, intercepts, guessing=0.0, means=0.0):
    right = np.c_[guessing] + (1 - np.c_[guessing]) * expit(
        np.outer(slopes, THETA) + intercepts[:, None]
    )
    prior = stats.norm.logpdf(THETA - np.c_[means]) + np.log(THETA[1] - THETA[0])
    codes = data.to_numpy()
    return logsumexp((codes == 1) @ np.log(right) + (codes == 0) @ np.log1p(-right) + prior, axis=1)


def both(study, **options):
    return [b.mirt(study.data, tol=1e-8, **study.options | options) for b in (pyirt, r_bridge)]


def free_values(fit):
    return fit.table.value[fit.table.free]


def test_mirt_misses_the_mode_under_expbeta(live_mirt):
    options = {"itemtype": "3PL", "model": "F = 1-5\nPRIOR = (1-5, g, expbeta, 5, 17)"}
    study = validation.MirtStudy("expbeta", LSAT7, options)
    assert_cites(validation.check(study), Known.MIRT_EXPBETA)

    def height(x):
        return logliks(LSAT7, *x.reshape(5, 3).T).sum() + stats.beta.logpdf(x[2::3], 5, 17).sum()

    ours, theirs = (np.abs(plain.jacobian(height, free_values(fit))).max() for fit in both(study))
    assert ours < 1e-3 < 0.5 < theirs


def test_mirts_errors_are_too_large_under_lnorm(live_mirt):
    study = validation.MirtStudy(
        "lnorm", LSAT7, {"model": "F = 1-5\nPRIOR = (1-5, a1, lnorm, 0.7, 0.2)"}
    )
    assert_cites(validation.check(study), Known.MIRT_PRIOR_ERRORS)

    def height(x):
        prior = stats.lognorm.logpdf(x[::2], 0.2, scale=np.exp(0.7))
        return logliks(LSAT7, x[::2], x[1::2]).sum() + prior.sum()

    fits = both(study, se=True)
    expected = np.diag(np.linalg.inv(-plain.hessian(height, free_values(fits[0]))))
    ours, theirs = (np.abs(np.diag(fit.vcov) / expected - 1).max() for fit in fits)
    assert ours < 1e-4 < 0.2 < theirs


def regression(study, weights=1.0, prior=lambda x: 0.0):
    people = study.options["covdata"]
    design = np.column_stack([people.x, people.kind == "b", people.kind == "c"])
    return lambda x: (
        (weights * logliks(study.data, x[:-3:2], x[1:-3:2], means=design @ x[-3:])).sum() + prior(x)
    )


def test_mirts_regression_ignores_survey_weights(live_mirt):
    study = ItemRecipe(300, 6, weights="survey").for_mirt("2PL", extra="regression")
    assert_cites(validation.check(study), Known.MIRT_REGRESSION_WEIGHTS)
    height = regression(study, study.options["survey_weights"])
    ours, theirs = (np.abs(plain.jacobian(height, free_values(f))).max() for f in both(study))
    assert ours < 1e-3 < 1 < theirs


def test_mirts_regression_assumes_a_free_intercept(live_mirt):
    study = ItemRecipe(300, 6, easiness=1.0).for_mirt("2PL", extra="regression")
    study.options["model"] = "F = 1-6\nPRIOR = (1-6, d, norm, 0, 0.5)"
    assert_cites(validation.check(study), Known.MIRT_REGRESSION_INTERCEPT)
    height = regression(study, prior=lambda x: stats.norm.logpdf(x[1:-3:2], 0, 0.5).sum())
    ours, theirs = (np.abs(plain.jacobian(height, free_values(f))).max() for f in both(study))
    assert ours < 1e-3 < 1 < theirs


def test_mirts_errors_of_a_regression_are_too_small(new_mirt):
    study = ItemRecipe(500, 6).for_mirt("2PL", extra="regression")
    assert_cites(validation.check(study), Known.MIRT_REGRESSION_ERRORS)
    fits = both(study, se=True)
    expected = np.diag(np.linalg.inv(-plain.hessian(regression(study), free_values(fits[0]))))
    ours, theirs = (np.diag(fit.vcov)[-3] / expected[-3] for fit in fits)
    assert theirs < 0.7 < 0.999 < ours < 1.001


def test_mirt_ends_lower_on_a_nominal_likelihood(live_mirt):
    data = ItemRecipe(600, 6, categories=3).for_mirt("nominal").data
    shuffled = data.assign(**{"item 0": data["item 0"].map({0: 1, 1: 2, 2: 0})})
    study = validation.MirtStudy("shuffled options", shuffled, {"itemtype": "nominal"})
    assert_cites(validation.check(study), Known.MIRT_LOWER_PEAK)
    # The order of the options cannot matter, and mirt does find the optimum in the first one.
    expected = r_bridge.mirt(data, itemtype="nominal", tol=1e-8).loglik
    ours, theirs = (
        b.mirt(shuffled, itemtype="nominal").loglik - expected for b in (pyirt, r_bridge)
    )
    assert theirs < -0.5 < abs(ours) < 1e-3


def test_mirts_error_of_a_first_step_is_wrong(new_mirt):
    study = ItemRecipe(400, 5, categories=4).for_mirt("gpcm")
    assert_cites(validation.check(study), Known.MIRT_DELTA_METHOD)
    # With the steps as its own parameters, mirt needs no delta method.
    expected = (
        r_bridge.mirt(study.data, itemtype="gpcmIRT", se=True, tol=1e-6)
        .confint()
        .se.xs("b1", level="name")
    )
    ours, theirs = (
        np.abs(fit.confint(irt_pars=True).se.xs("b1", level="name") / expected - 1).max()
        for fit in both(study, se=True)
    )
    assert ours < 2e-3 < 0.05 < theirs


def test_mirts_error_of_a_difficulty_is_wrong_under_a_tie(new_mirt):
    study = ItemRecipe(400, 5, categories=3).for_mirt("graded")
    study.options["model"] = "F = 1-5\nCONSTRAIN = (1, 5, d2)"
    assert_cites(validation.check(study), Known.MIRT_DELTA_METHOD)
    fits, own = both(study, se=True), [("item 4", "a1"), ("item 4", "d1")]
    slope, intercept = fits[1].coef().loc["item 4", ["a1", "d1"]]
    slopes = np.array([intercept / slope**2, -1 / slope])
    expected = np.sqrt(slopes @ fits[1].vcov.loc[own, own] @ slopes)
    ours, theirs = (abs(f.confint(irt_pars=True).se["item 4", "b1"] / expected - 1) for f in fits)
    assert ours < 1e-3 < 0.02 < theirs
