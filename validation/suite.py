"""Run checks: on one study, or on the built-in suite."""

from collections.abc import Callable
from dataclasses import replace

import pyirt
import r_bridge
from pyirt.errors import check_option
from pyirt.survey.mixed.problem import specify as specify_mixed
from r_bridge import routing
from r_bridge.environments import PACKAGES
from validation.checks.mirt.factors import mirt_check
from validation.checks.mirt.scalings import check_scalings
from validation.checks.mixed import MixedCheck
from validation.checks.norms import samples
from validation.checks.norms.parametric import ParametricCheck
from validation.checks.norms.taylor import TaylorCheck
from validation.checks.rasch import RaschCheck
from validation.factor_recipes import FactorRecipe
from validation.judge import Judge, quietly
from validation.recipes import ItemRecipe, NormRecipe, RakingRecipe
from validation.reference import Reference
from validation.report import Report
from validation.studies import (
    MirtStudy,
    MixedStudy,
    NormStudy,
    RakingStudy,
    RaschStudy,
    ScalingStudy,
    Study,
)
from validation.survey_recipes import CountryRecipe, SchoolRecipe

_NORM_CHECKS: dict[str, Callable[[NormStudy, Judge], None]] = {
    "cnorm": lambda study, judge: TaylorCheck(study, judge).run(),
    "betabinomial": lambda study, judge: ParametricCheck.of(study, judge).run(),
    "shash": lambda study, judge: ParametricCheck.of(study, judge).run(),
    "conventional": samples.check_conventional,
    "cv": samples.check_crossvalidation,
}


def check(study: Study, reference: Reference | None = None) -> Report:
    """Cross-check one study in all three layers, by default against live R."""
    judge = Judge(study.package, study.name, reference or Reference.from_r(study.package))
    with quietly():
        if isinstance(study, MirtStudy):
            mirt_check(study, judge).run()
        elif isinstance(study, RaschStudy):
            RaschCheck(study, judge).run()
        elif isinstance(study, ScalingStudy):
            check_scalings(study, judge)
        elif isinstance(study, MixedStudy):
            MixedCheck(specify_mixed(study.formula, study.data, **study.options), judge).run()
        elif isinstance(study, RakingStudy):
            samples.check_raking(study, judge)
        else:
            check_option("method", study.method, _NORM_CHECKS)
            _NORM_CHECKS[study.method](study, judge)
    return judge.report()


def built_in_studies() -> list[Study]:
    lsat6, lsat7 = pyirt.example_data("LSAT6"), pyirt.example_data("LSAT7")
    awkward = ItemRecipe(600, 12, slope_spread=0.5, skew=0.3, missing="random", weights="survey")
    booklets = ItemRecipe(500, 10, missing="booklets", weights="counts", first_code=1, seed=1)
    blanks = ItemRecipe(400, 8, reversed_items=1, missing="empty", seed=2)
    simulated: dict[str, Study] = {
        "2PL, missing, weighted": awkward.for_mirt("2PL"),
        "2PL, reversed and constant items": blanks.for_mirt("2PL"),
        "2PL, 60 given items": ItemRecipe(200, 60, missing="not reached").for_mirt("2PL", False),
        "Rasch, booklets, counts": booklets.for_mirt("Rasch"),
        "Rasch, wide abilities": ItemRecipe(500, 15, slope=3.0).for_mirt("Rasch"),
        "3PL with priors": ItemRecipe(600, 8, guessing=0.2).for_mirt("3PL"),
        "mixed item types": ItemRecipe(400, 6, missing="random", categories=4).for_mirt("mixed"),
        "graded, 2 groups, anchors": ItemRecipe(700, 6, categories=3, groups=2).for_mirt(
            "graded", True, "anchors"
        ),
        "gpcm, latent regression": ItemRecipe(400, 6, categories=3).for_mirt(
            "gpcm", extra="regression"
        ),
        "2PL, histogram": ItemRecipe(600, 10, skew=0.6).for_mirt("2PL", extra="histogram"),
        "2PL, clusters and strata": awkward.for_mirt("2PL", extra="design"),
        "graded, fixed items": ItemRecipe(400, 6, categories=3).for_mirt(
            "graded", extra="fixed items"
        ),
        "two factors, graded": FactorRecipe(400, 5, 1.6, missing="random", categories=3).study(
            "graded"
        ),
        "two factors, 2 groups, given": FactorRecipe(300, 8, kind="cross-loading", groups=2).study(
            "2PL", False, "scalar"
        ),
        "exploratory, weighted": FactorRecipe(
            600, 7, 1.6, weights="survey", kind="exploratory"
        ).study("2PL"),
        "bifactor, missing, given": FactorRecipe(200, 9, missing="random", kind="bifactor").study(
            "2PL", False
        ),
        "missing, weighted": awkward.for_rasch("mean"),
        "booklets, counts, 3 groups": booklets.for_rasch(3),
        "blank rows, constant item": blanks.for_rasch("median"),
        "partial credit, quantiles": ItemRecipe(900, 7, categories=3).for_rasch("quantiles", "pcm"),
        "rating scale, booklets": replace(booklets, categories=4).for_rasch(2, "rsm"),
        "7 groups, many ties": NormRecipe(7, 150, 20).study(),
        "exact ages, weighted, IQ": NormRecipe(
            6, 120, 60, exact_ages=True, weights="survey", scale="IQ", seed=1
        ).study(),
        "4 terms, Blom's ranks": NormRecipe(5, 100, 40, method=1, k=4, t=4, terms=4).study(),
        "lower is better": NormRecipe(5, 150, 30, descend=True, seed=2).study(),
        "2 groups": NormRecipe(2, 200, 30).study(),
        "sliding window, weighted": NormRecipe(
            5, 120, 40, ranks="window", weights="survey"
        ).study(),
        "automatic groups": NormRecipe(6, 110, 50, ranks="automatic", seed=3).study(),
        "no ages": NormRecipe(2, 300, 40, ranks="no ages", easiness=1.5).study(),
        "the paper's selection": NormRecipe(7, 100, 30, k=4, t=4, rule="paper").study(),
        "fewest terms for an R²": NormRecipe(5, 150, 40, rule="r2", seed=1).study(),
        "cross-validation": NormRecipe(4, 150, 40).study("cv"),
        "beta-binomial": NormRecipe(6, 100, 30, exact_ages=True, weights="survey").study(
            "betabinomial"
        ),
        "sinh-arcsinh": NormRecipe(5, 120, 80, skew=0.3, scale="IQ").study("shash"),
        "conventional": NormRecipe(4, 90, 25, exact_ages=True, descend=True).study("conventional"),
        "raking": RakingRecipe(600, (2, 3, 4)).study(),
        "four scalings and partial invariance": CountryRecipe(
            3, 200, weighted=True, free="items"
        ).study(),
        "random slopes, REML": SchoolRecipe(40, 20, 2, correlation=0.5, unit=100.0).study(),
        "weighted REML": SchoolRecipe(30, 16, 1, weights="precision").study(),
        "uncorrelated effects, ML": SchoolRecipe(30, 12, 3, reml=False).study(),
        "a variance of 0": SchoolRecipe(20, 10, intercept_sd=0.0, seed=1).study(),
        "weights at two levels": SchoolRecipe(40, 20, 1, weights="two levels").study(),
        "scaled conditional weights": SchoolRecipe(30, 12, weights="conditional").study(),
    }
    studies: list[Study] = [
        MirtStudy("LSAT6, Rasch", lsat6, {"itemtype": "Rasch"}),
        MirtStudy("LSAT7, 2PL", lsat7),
        RaschStudy("LSAT7", lsat7, split="mean"),
        *(replace(study, name=name) for name, study in simulated.items()),
    ]
    return sorted(studies, key=lambda study: PACKAGES.index(study.package))


def run_suite(source: str = "auto", packages: tuple[str, ...] = PACKAGES) -> Report:
    """Check the built-in studies.

    `source` is ``"live"``, ``"recorded"``, or ``"auto"``: live wherever R has the package.
    """
    check_option("source", source, ("auto", "live", "recorded"))
    if source != "recorded":
        routing.candidates()  # a misspelt environment is an error, not a reason to use recordings
    report = Report(())
    for study in built_in_studies():
        if study.package not in packages:
            continue
        reference = None
        try:
            if source != "recorded":
                reference = Reference.from_r(study.package)
        except r_bridge.RUnavailableError:
            if source == "live":
                raise
            report += Report((), ("`pyirt r install` installs R, for checks that are live.",))
        report += check(study, reference or Reference.from_recording(study.package, study.name))
    return report
