"""The validator can fail: planted faults are caught, and verdicts add up as documented."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import pyirt
import r_bridge
import validation
from pyirt.cml import likelihood, splits
from pyirt.diagnostics import mean_squares, moments, native, pairs, sum_scores
from pyirt.items.cumulative import Graded
from pyirt.items.logistic import Logistic
from pyirt.items.multinomial import PartialCredit
from pyirt.mml import covariance, information, search, specification
from pyirt.mml.free import FreeParameters
from pyirt.mml.multi import coordinates, differences, nodes, rotation
from pyirt.mml.priors import Priors
from pyirt.models import calculator, inference, scoring
from pyirt.norming import ages, raking, ranks
from pyirt.norming.parametric import families
from pyirt.norming.parametric import likelihood as norm_likelihood
from pyirt.norming.taylor import model as taylor
from pyirt.norming.taylor import monotonicity, selection
from pyirt.scoring import factors
from pyirt.survey import scalings
from pyirt.survey.mixed import deviance
from pyirt.survey.mixed import fit as mixed
from validation import Report, Verdict
from validation.recipes import NormRecipe
from validation.reference import Reference
from validation.report import Row
from validation.suite import built_in_studies
from validation.tolerances import Tolerance

from support import norm_sample, responses

STUDIES = built_in_studies()


def altered(owner, name, change):
    """A fault that passes the function's result through `change`."""
    original = getattr(owner, name)
    return owner, name, lambda *arguments, **named: change(original(*arguments, **named))


def biased_slopes(curves):
    curves.scores[:, 1] += 1e-4
    return curves


def doubled_unless_compat(problem, *arguments):
    found = covariance.covariance(problem, *arguments)
    return found if problem.compat else found._replace(matrix=4 * found.matrix)


def narrow_on_a_lattice(self, z, prior=nodes.Nodes.prior):
    return prior(self, z if self.spacing else 1.001 * z)


def ties_to_the_top(standing):
    return standing._replace(shares=standing.shares + 0.5 / standing.n_peers)


def median_goes_up(scores, *arguments, by_score=splits.by_score):
    group_of, labels = by_score(scores, *arguments)
    return group_of + (scores == scores[group_of == 0].max()), labels


def points_from_one(self, values, lines, fill=PartialCredit._fill):
    fill(self, values, lines)
    lines.slopes[:, 0, 1:] += values[:, :1]


FAULTS = {
    "categories off by one": ("mirt", PartialCredit, "_fill", points_from_one),
    "estimates biased by 0.1%": (
        "mirt",
        *altered(
            FreeParameters, "table_at", lambda t: t.with_values(t.value * (1 + 0.001 * t.free))
        ),
    ),
    "the median sent up": ("psychotools", splits, "by_score", median_goes_up),
    "ranks half a place high": ("cNORM", *altered(ranks, "_in_groups", ties_to_the_top)),
    "a biased derivative": ("mirt", *altered(Logistic, "curves", biased_slopes)),
    "ignored weights": ("mirt", specification, "person_weights", lambda w, *_: np.ones(len(w))),
    "a coarse scoring grid": ("mirt", scoring, "SCORING_NODES", (21,)),
    "information 1% off": ("mirt", *altered(information, "_item_hessians", lambda h: 1.01 * h)),
    "modal scores 0.01% off": ("mirt", *altered(calculator, "modal_scores", lambda s: 1.0001 * s)),
    "a prior that pulls too hard": (
        "mirt",
        *altered(Priors, "at", lambda density: density._make(1.01 * part for part in density)),
    ),
    "anchors left free": ("mirt", specification, "with_invariance", lambda table, *_: table),
    "default errors doubled": ("mirt", search, "covariance", doubled_unless_compat),
    "graded intercepts in the wrong order": (
        "mirt",
        *altered(Graded, "columns", lambda c: dict(zip(c, [*c.values()][::-1], strict=True))),
    ),
    "regression priors 1% off": ("mirt", *altered(calculator, "shifts_of", lambda t: 1.01 * t)),
    "scores by sum 0.01% off": ("mirt", *altered(calculator, "eap_by_sum", lambda s: 1.0001 * s)),
    "design variance 1% off": (
        "mirt",
        *altered(covariance, "_sampling_variance", lambda matrix: 1.01 * matrix),
    ),
    "intervals 1% wide": ("mirt", *altered(inference, "_quantile", lambda z: 1.01 * z)),
    "answers drawn upside down": (
        "mirt",
        *altered(calculator, "draw_answers", lambda x: 1 - x % 2),
    ),
    "a histogram stopped at once": ("mirt", search, "_LEAST_GAIN", 1.0),
    "S_X2 tables 0.1% off": ("mirt", *altered(sum_scores, "score_tables", lambda t: 0.999 * t)),
    "M2 0.01% off": ("mirt", *altered(moments, "_test", lambda test: (1.0001 * test[0], test[1]))),
    "infit with a low cap": ("mirt", mean_squares, "_WIDEST_SPREAD", 0.05),
    "Q3 of the wrong sign": ("mirt", *altered(pairs, "q3", np.negative)),
    "loadings with 1.7": ("mirt", native, "PROBIT_SCALE", 1.7),
    "a lattice's prior 0.1% narrow": ("mirt", nodes.Nodes, "prior", narrow_on_a_lattice),
    "angles taken for covariances": ("mirt", coordinates.Coordinates, "plain", lambda _, x: x),
    "items in the wrong tier": (
        "mirt",
        *altered(nodes.Tiers, "of", lambda t: t._replace(of_item=np.roll(t.of_item, 1))),
    ),
    "modes of several factors 0.1% off": (
        "mirt",
        *altered(factors, "in_theta", lambda s: 1.001 * s),
    ),
    "differences too long": ("mirt", differences, "_STEP", 0.05),
    "geomin with another offset": ("mirt", rotation, "_GEOMIN_OFFSET", 0.02),
    "promax to the third power": ("mirt", rotation, "_PROMAX_POWER", 3),
    "conditional information 1% off": (
        "psychotools",
        *altered(likelihood.RaschLikelihood, "information", lambda matrix: 1.01 * matrix),
    ),
    "a person in the wrong group": (
        "psychotools",
        *altered(
            splits,
            "_by_sum_score",
            lambda made: (np.append(made[0][:-1], 1 - made[0][-1]), made[1]),
        ),
    ),
    "slopes tied the wrong way": (
        "mirt",
        *altered(scalings, "_ties", lambda ties: np.minimum(ties, 4)),
    ),
    "a two-level fit stopped early": ("lme4", mixed, "_LAST_GAIN", 30.0),
    "weights 0.1% off in the sums": (
        "lme4",
        *altered(deviance, "sums_by_cluster", lambda s: 1.001 * s),
    ),
    "robust errors 0.1% off": ("WeMix", *altered(mixed, "_robust", lambda meat: 1.001 * meat)),
    "another rank formula": ("cNORM", ranks, "RANK_CONSTANTS", dict.fromkeys(range(8), 0.499)),
    "a stricter screen": ("cNORM", monotonicity, "SLACK", -0.05),
    "a window 1% wide": ("cNORM", ranks, "_WINDOW_SLACK", 0.005),
    "groups of 120": ("cNORM", ages, "_CASES_IN_GROUP", 120),
    "raking stopped early": ("cNORM", raking, "_SETTLED", 0.05),
    "the paper's sizes swapped": ("cNORM", selection, "_PAPERS_SIZES", ((3, 3), (4, 4), (5, 24))),
    "another R²": ("cNORM", selection, "_USUAL_R2", 0.9),
    "beta-binomial scores 0.01% off": (
        "cNORM",
        *altered(families.BetaBinomial, "deviates", lambda z: 1.0001 * z),
    ),
    "sinh-arcsinh slopes biased": (
        "cNORM",
        *altered(families.SinhArcsinh, "score", lambda s: (s[0], s[1] + 0.01)),
    ),
    "Newton stopped early": ("cNORM", norm_likelihood, "_MOST_STEPS", 1),
    "norms 0.001% off": (
        "cNORM",
        *altered(taylor.TaylorModel, "predict_norm", lambda n: n * 1.00001),
    ),
}


def test_the_recorded_suite_passes_and_says_that_it_is_recorded():
    report = validation.run_suite("recorded")
    assert report.ok
    assert report.counts["not comparable"] == 0
    assert set(report.table.source) == {"recorded"}
    assert "Recorded answers" in repr(report)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_a_disagreement(fault, monkeypatch):
    package, *patch = FAULTS[fault]
    monkeypatch.setattr(*patch)
    studies = [study for study in STUDIES if study.package == package]
    reports = (validation.check(s, Reference.from_recording(package, s.name)) for s in studies)
    assert any(not report.ok and "Disagree" in report.diagnosis for report in reports)


def test_a_disagreement_is_shrunk_to_a_small_plain_study(live_psychotools, monkeypatch):
    monkeypatch.setattr(*FAULTS["conditional information 1% off"][1:])
    report = validation.explore("psychotools", 10)
    assert "Disagree: ItemRecipe(persons=200, items=5).for_rasch('median')" in report.diagnosis


def test_a_poor_model_is_not_excused_by_cnorms_own_fault(live_cnorm, monkeypatch):
    def poor(choice):
        return ([0, 5], []) if "cNORM's model" in str(choice[1]) else choice

    monkeypatch.setattr(*altered(selection.Selection, "choose", poor))
    assert validation.check(NormRecipe(7, 150, 20).study()).counts["disagree"] == 1


def test_compare_judges_the_norms_that_it_is_given(live_cnorm):
    sample = norm_sample(groups=2)
    ours = pyirt.cnorm(*sample)
    with warnings.catch_warnings(action="ignore"):
        theirs = r_bridge.cnorm(*sample)
    spoilt = replace(ours, model=replace(ours.model, coefficients=1.01 * ours.model.coefficients))
    assert validation.compare(ours, theirs).ok
    assert validation.compare(spoilt, theirs).counts["disagree"] == 1


def test_a_study_cannot_set_what_the_layers_set():
    study = validation.MirtStudy("m", responses(), {"quadpts": 21})
    with pytest.raises(pyirt.ModelError, match="sets 'quadpts' itself"):
        validation.check(study, Reference.from_recording("mirt", "m"))


def report_of(*verdicts):
    rows = (Row("f", str(n), "r", "live", 1, "q", 0, 0, v, "") for n, v in enumerate(verdicts))
    return Report(tuple(rows))


def test_too_many_cases_that_are_not_comparable_fail_a_run():
    assert report_of(*[Verdict.AGREE] * 19, Verdict.NOT_COMPARABLE).ok
    assert not report_of(*[Verdict.AGREE] * 18, Verdict.NOT_COMPARABLE).ok
    assert report_of(Verdict.KNOWN_DIFFERENCE).ok
    assert not report_of(*[Verdict.AGREE] * 99, Verdict.DISAGREE)
    assert not report_of().ok


@pytest.mark.parametrize(
    ("ours", "theirs", "holds"),
    [
        ([1, np.nan, np.inf], [1 + 1e-6, np.nan, np.inf], True),
        ([1, np.nan], [1, 2], False),
        ([1, 2], [1, np.nan], False),
        ([np.inf], [-np.inf], False),
        ([1, 1], [1], False),
        ([], [], False),
    ],
)
def test_missing_values_must_fall_in_the_same_places(ours, theirs, holds):
    assert Tolerance.TIGHT_ESTIMATES.holds(ours, theirs) is holds


def test_no_tolerance_is_an_alias_of_another():
    assert len(Tolerance) == len(Tolerance.__members__)


@pytest.mark.filterwarnings("ignore::pyirt.ConvergenceWarning")
def test_compare_tells_agreement_from_disagreement_and_from_other_data():
    fit = pyirt.mirt(responses())
    assert validation.compare(fit, pyirt.mirt(responses(), compat=True)).ok
    assert validation.compare(fit, pyirt.mirt(responses(), max_iter=1)).counts["disagree"] == 1
    unlike = [
        (fit, pyirt.mirt(responses(seed=1))),
        (fit, pyirt.mirt(responses(), itemtype="Rasch")),
        (pyirt.andersen_test(responses()), pyirt.andersen_test(responses(), [0, 1] * 150)),
        (pyirt.cnorm(*norm_sample()), pyirt.cnorm(*norm_sample(), scale="IQ")),
    ]
    for pair in unlike:
        report = validation.compare(*pair)
        assert not report.ok
        assert "are of different" in report.diagnosis
    with pytest.raises(pyirt.ModelError, match="Cannot compare MirtFit with RaschFit"):
        validation.compare(fit, pyirt.raschmodel(responses()))
