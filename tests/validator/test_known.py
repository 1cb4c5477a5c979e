"""Each known difference is met, and a reference that is neither side shows which is right."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_expit

import pyirt
import r_bridge
import validation
from validation.known import Known
from validation.recipes import ItemRecipe, NormRecipe

import plain
from support import assert_cites, deep

pytestmark = pytest.mark.filterwarnings("ignore::r_bridge.RWarning")


@pytest.mark.parametrize(
    ("known", "recipe", "itemtype", "margin"),
    [
        (Known.MIRT_GRID, ItemRecipe(500, 15, slope=3.0), "Rasch", 0.1),
        (Known.MIRT_STOPS_EARLY, ItemRecipe(300, 5, slope=0.7, seed=11), "2PL", 1e-4),
    ],
    ids=["grid", "early stop"],
)
def test_pyirt_has_the_higher_likelihood(live_mirt, known, recipe, itemtype, margin):
    assert_better_than_mirt(recipe.for_mirt(itemtype), known, margin)


def test_old_mirt_weights_the_variance_wrongly(old_mirt):
    study = ItemRecipe(800, 12, missing="not reached").for_mirt("Rasch")
    assert_better_than_mirt(study, Known.MIRT_VARIANCE_WEIGHTS, 1e-3)


def assert_better_than_mirt(study, known, margin):
    fits = [backend.mirt(study.data, **study.options) for backend in (pyirt, r_bridge)]
    assert_cites(validation.compare(*fits), known)
    ours, theirs = (plain.person_logliks(study.data, *plain.model_of(f.table.value)) for f in fits)
    assert ours.sum() > theirs.sum() + margin


def test_mirt_loses_digits_on_very_unlikely_answers(live_mirt):
    data, random = ItemRecipe(40, 20).for_mirt("2PL").data, np.random.default_rng(0)
    table = pyirt.mirt(data, max_iter=0).parameters
    table.loc[1, "value"] = 22.0  # an item that nobody should fail
    table.loc[table.name == "a1", "value"] = random.uniform(0.5, 2, 20)
    study = validation.MirtStudy("unlikely", data, {"pars": table, "max_iter": 0})
    assert_cites(validation.check(study), Known.MIRT_SUBTRACTS)
    fits = [b.mirt(study.data, compat=True, **study.options) for b in (pyirt, r_bridge)]
    model = plain.model_of(fits[0].table.value)
    expected = plain.eap(study.data, *model, n_nodes=121, reach=6 / np.sqrt(model[-1]))
    ours, theirs = (np.abs(fit.fscores().to_numpy() - expected).max() for fit in fits)
    assert ours < 1e-12 < 1e-9 < theirs


def test_mirts_errors_shrink_with_the_scale_of_survey_weights(live_mirt):
    data = ItemRecipe(300, 6).for_mirt("2PL").data
    fits = [b.mirt(data, survey_weights=[100] * 300, se=True) for b in (pyirt, r_bridge)]
    assert_cites(validation.compare(*fits), Known.MIRT_SURVEY_ERRORS)
    unweighted = r_bridge.mirt(data, se=True).parameters.se
    ours, theirs = ((fit.parameters.se / unweighted).median() for fit in fits)
    assert (ours, theirs) == pytest.approx((1, 0.1), rel=0.1)


def test_mirt_stops_beside_the_optimum_of_gpcmirt_items(live_mirt):
    study = ItemRecipe(200, 5, categories=3).for_mirt("gpcmIRT")
    assert_cites(validation.check(study), Known.MIRT_DIFFERENCES)
    # The same model in the other parameterisation, which mirt does converge on.
    expected = r_bridge.mirt(study.data, itemtype="gpcm", tol=1e-9).coef(irt_pars=True).to_numpy()
    fits = (b.mirt(study.data, itemtype="gpcmIRT", tol=1e-6) for b in (pyirt, r_bridge))
    ours, theirs = (np.abs(fit.coef().to_numpy()[:, :3] - expected).max() for fit in fits)
    assert ours < 3e-6 < 1e-5 < theirs


@deep
def test_it_stops_farther_off_in_the_thresholds_of_a_nearly_flat_item(old_mirt):
    items = {"slope": 0.8, "slope_spread": 0.5, "easiness": -1.0, "categories": 5}
    recipe = ItemRecipe(710, 7, **items, skew=-0.3, missing="empty", weights="survey", seed=8196)
    study = recipe.for_mirt("gpcmIRT", extra="fixed items")
    assert_cites(validation.check(study), Known.MIRT_DIFFERENCES)


def test_mirts_ml_score_misses_a_finite_peak(live_mirt):
    data = ItemRecipe(500, 5, reversed_items=1).for_mirt("2PL").data
    data.iloc[0] = 1
    assert_cites(validation.check(validation.MirtStudy("all ones", data)), Known.MIRT_SCORE_SEARCH)
    fits = [b.mirt(data) for b in (pyirt, r_bridge)]
    ours, theirs = (fit.fscores("ML", data.head(1)).F1.item() for fit in fits)
    slopes, intercepts, *_ = plain.model_of(fits[0].table.value)
    theta = np.linspace(-30, 30, 60001)
    peak = theta[log_expit(np.outer(theta, slopes) + intercepts).sum(axis=1).argmax()]
    assert (ours, theirs) == (pytest.approx(peak, abs=1e-3), np.inf)


def test_the_bic_of_weighted_rows_is_that_of_repeated_rows(live_psychotools):
    study = ItemRecipe(200, 6, weights="counts").for_rasch("median")
    assert_cites(validation.check(study), Known.PSYCHOTOOLS_BIC)
    repeated = study.data.loc[study.data.index.repeat(study.weights)]
    expected = r_bridge.raschmodel(repeated).bic
    assert pyirt.raschmodel(study.data, study.weights).bic == pytest.approx(expected)


def test_psychotools_contributions_to_a_rating_scale_are_wrong_with_gaps(live_psychotools):
    study = ItemRecipe(400, 5, missing="random", categories=3).for_rasch(2, "rsm")
    assert_cites(validation.check(study), Known.PSYCHOTOOLS_CONTRIBUTIONS)
    fits = [b.rsmodel(study.data) for b in (pyirt, r_bridge)]

    def logliks(x):
        eta = np.outer(np.append(0, x[:4]), range(3)) + np.array([0, 0, x[4]])
        return plain.polytomous_conditional_logliks(study.data[:40], eta)

    expected = plain.jacobian(logliks, fits[0].coef().to_numpy()).T
    ours, theirs = (np.abs(fit.estfun().to_numpy()[:40] - expected).max() for fit in fits)
    assert ours < 1e-7 < 0.1 < theirs


@pytest.mark.filterwarnings("ignore::pyirt.ConvergenceWarning")
def test_psychotools_stops_short_on_a_long_partial_credit_test(live_psychotools):
    steps = pd.DataFrame(
        np.linspace(-2, 2, 18)[:, None] + np.linspace(-2, 2, 6), columns=range(1, 7)
    )
    data = pyirt.from_coef(steps.add_prefix("b"), "Rasch", variance=4).simulate(1000, seed=0)
    study = validation.RaschStudy("long", data, split=None, model="pcm")
    assert_cites(validation.check(study), Known.PSYCHOTOOLS_STOPS)

    def loglik(fit):
        eta = np.column_stack([np.zeros(18), np.append(0, fit.coef()).reshape(18, 6)])
        return plain.polytomous_conditional_logliks(study.data, eta).sum()

    assert loglik(pyirt.pcmodel(study.data)) > loglik(r_bridge.pcmodel(study.data)) + 0.1


def both_norms(recipe, known):
    study = recipe.study()
    fits = [b.cnorm(study.raw, study.group, **study.options) for b in (pyirt, r_bridge)]
    assert_cites(validation.compare(*fits), known)
    return study, fits


def test_cnorms_model_falls_between_the_ages_that_it_checks(live_cnorm):
    _, fits = both_norms(NormRecipe(7, 150, 20), Known.CNORM_TWO_AGES)
    falls = []
    for norms in fits:
        levels = np.linspace(norms.sample_norms.min(), norms.sample_norms.max(), 500)[:, None]
        ages = np.linspace(*norms.age_range, 100)
        factors = {"(Intercept)": 1, **{f"L{n}": levels**n for n in range(1, 6)}}
        factors |= {f"A{n}": ages**n for n in range(1, 4)}
        curves = sum(
            value
            * (factors.get(term) if term in factors else factors[term[:2]] * factors[term[2:]])
            for term, value in norms.coef().items()
        )
        falls.append(-np.diff(np.clip(curves, *norms.raw_range), axis=0).min())
    assert falls[0] <= 1e-9 < 1e-4 < falls[1]


def conventional_norms(raw, group):
    shares = pd.Series(raw).groupby(group).rank() - 0.5
    return np.clip(50 + 10 * stats.norm.ppf(shares / (group == group[0]).sum()), 25, 75)


def test_cnorm_clips_descending_scores_to_the_wrong_end(live_cnorm):
    study, fits = both_norms(NormRecipe(5, 150, 30, descend=True, terms=3), Known.CNORM_DESCEND)
    expected = conventional_norms(-study.raw, study.group)
    ours, theirs = (np.abs(n.predict_norm(study.raw, study.group) - expected).max() for n in fits)
    assert ours < 10 < 40 < theirs


def test_cnorm_can_take_the_branch_that_runs_backwards(live_cnorm):
    recipe = NormRecipe(2, 40, 10, weights="counts", t=1, fixed_terms=11, seed=1)
    study, fits = both_norms(recipe, Known.CNORM_WRONG_BRANCH)
    assert study.raw[study.group == 2].max() <= 9
    ours, theirs = (norms.predict_norm(9, 2) for norms in fits)
    assert theirs < 50 < ours


def test_cnorm_is_wild_between_two_groups(live_cnorm):
    study, fits = both_norms(NormRecipe(2, 200, 30), Known.CNORM_COLLINEAR)
    ends = pd.Series(conventional_norms(study.raw, study.group))[study.raw == 14]
    ours, theirs = (norms.predict_norm(14, 2.5) for norms in fits)
    assert ends.min() < ours < ends.max()
    assert not ends.min() < theirs < ends.max()


def test_cnorm_takes_one_term_where_none_is_good_enough(live_cnorm):
    raw = np.repeat(np.arange(21), np.arange(41, 20, -1))
    raw = raw + raw**2 // 40
    fits = [b.cnorm(raw, k=2) for b in (pyirt, r_bridge)]
    assert_cites(validation.compare(*fits), Known.CNORM_ONE_TERM)
    ours, theirs = (np.abs(n.predict_norm(raw) - n.sample_norms).mean() for n in fits)
    assert ours < theirs


def test_cnorm_gives_a_very_high_score_the_mean_norm(live_cnorm):
    elfe = r_bridge.dataset("cNORM", "elfe")
    ours, theirs = (b.cnorm_shash(elfe.raw, age=elfe.group) for b in (pyirt, r_bridge))
    assert set(ours.predict_norm(np.arange(35, 60), 3)) == {80}
    assert 50 in theirs.predict_norm(np.arange(35, 60), 3)


def test_cnorm_clips_the_tail_weight(live_cnorm):
    study = NormRecipe(2, 40, 10, skew=0.3).study("shash")
    assert_cites(validation.check(study), Known.CNORM_CLIPS)
    theirs = r_bridge.cnorm_shash(study.raw, age=study.group)
    z = (study.group - study.group.mean()) / study.group.std(ddof=1)
    mu, sigma, epsilon, delta = (a + b * z for a, b in theirs.estimates.reshape(4, 2))
    standard, logliks = (study.raw - mu) / np.exp(sigma), []
    for tails in (np.exp(delta), np.exp(delta.clip(-2, 2))):
        angle = tails * np.arcsinh(standard) + epsilon
        slope = tails * np.cosh(angle) / np.hypot(1, standard) / np.exp(sigma)
        logliks.append((stats.norm.logpdf(np.sinh(angle)) + np.log(slope)).sum())
    assert abs(logliks[1] - theirs.loglik) < 1e-6 * abs(logliks[0] - theirs.loglik)


def test_psychotools_has_a_wrong_likelihood_on_some_booklets(live_psychotools):
    recipe = ItemRecipe(400, 7, easiness=-1.0, missing="booklets", categories=3)
    study = recipe.for_rasch(2, "rsm")
    assert_cites(validation.check(study), Known.PSYCHOTOOLS_BOOKLETS)
    data = study.data[study.split == 1]
    ours, theirs = (backend.rsmodel(data) for backend in (pyirt, r_bridge))
    # No answers can be less likely than if each had been drawn at random from its three codes.
    assert theirs.loglik < -np.log(3) * data.count().sum() < ours.loglik
    assert ours.loglik == pytest.approx(theirs.scale.loglik_at(ours.coef().to_numpy()))
