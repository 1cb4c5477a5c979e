"""pyirt against live R, on random studies and on real data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import pyirt
import r_bridge
import validation
from validation import MirtStudy, NormStudy, RaschStudy

LATER = ("(diagnostics)", "(inference)")  # after the fit, where mirt has faults of its own
EXAMPLES = settings().max_examples


def assert_agrees_throughout(study):
    report = validation.check(study)
    assert report.ok, report.diagnosis
    assert {row.verdict for row in report.rows if not row.quantity.endswith(LATER)} == {"agree"}
    assert {row.layer for row in report.rows} == {1, 2, 3}


def assert_passes_live(package, examples=EXAMPLES):
    for report in (validation.run_suite("live", (package,)), validation.explore(package, examples)):
        assert report.ok, report.diagnosis
        assert {row.source for row in report.rows} == {"live"}
    assert sum(report.counts.values()) >= examples


def test_mirt(live_mirt):
    """R takes about 10 s for each. The built-in studies are recorded; a deep run repeats them."""
    if EXAMPLES > 100:
        assert_passes_live("mirt", EXAMPLES // 3)
    else:
        assert (report := validation.explore("mirt", EXAMPLES // 8)).ok, report.diagnosis


def test_psychotools(live_psychotools):
    assert_passes_live("psychotools")


def test_two_level_models(live_mixed):
    assert_passes_live(live_mixed, EXAMPLES // (8 if live_mixed == "WeMix" else 2))  # it is slow


def test_timss_two_level_models(live_mixed, shared_file):
    data = pd.read_csv(shared_file("timss2019_turkiye.csv")).dropna(subset=["ASBGHRL", "ITSEX"])
    data["x"] = pyirt.center_within(data["ASBGHRL"], data["IDSCHOOL"])
    options = {"weights": "HOUWGT"} if live_mixed == "lme4" else {"survey_weights": "TOTWGT"}
    formula = "ASMMAT01 ~ x + I(ASBGHRL - x) + ITSEX + (1 + x | IDSCHOOL)"
    report = validation.check(validation.MixedStudy("TIMSS", formula, data, options))
    assert report.counts["agree"] == 1, report.diagnosis
    assert validation.compare(
        *(b.mixed_model(formula, data, **options) for b in (pyirt, r_bridge))
    ).ok


def test_timss_scalings(new_mirt, shared_file):
    data = pd.read_csv(shared_file("timss2019_turkiye.csv")).dropna(subset="ITSEX")
    items = data.loc[:, "books":].dropna(how="all")
    study = validation.ScalingStudy("TIMSS", items, data["ITSEX"], data["HOUWGT"])
    report = validation.check(study)
    assert report.ok, report.diagnosis


def test_cnorm(live_cnorm):
    assert_passes_live("cNORM")


@pytest.mark.parametrize(
    ("name", "raw", "age", "method", "options"),
    [
        ("elfe", "raw", "group", "betabinomial", {"n": 28}),
        ("elfe", "raw", "group", "shash", {}),
        ("ppvt", "raw", "age", "betabinomial", {"n": 228}),
        ("ppvt", "raw", "age", "shash", {}),
        ("ppvt", "raw", "age", "cnorm", {"width": 1}),
        ("CDC", "bmi", "group", "cnorm", {}),
        ("CDC", "height", "group", "cnorm", {}),
        ("CDC", "bmi", "age", "shash", {}),
    ],
)
def test_cnorms_methods_on_its_samples(live_cnorm, name, raw, age, method, options):
    sample = r_bridge.dataset("cNORM", name)
    group, exact = (None, sample[age]) if "width" in options else (sample[age], None)
    options = options | ({} if exact is None else {"age": exact})
    report = validation.check(NormStudy(name, sample[raw], group, options, method))
    assert report.ok, report.diagnosis
    assert {row.verdict for row in report.rows if row.quantity == "raw table"} == {"agree"}


def test_a_shared_or_resumed_run_checks_the_same_studies(live_psychotools, tmp_path):
    here = validation.explore("psychotools", 2, journal=tmp_path / "run")
    with pyirt.workers(1) as executor:
        assert (
            validation.explore("psychotools", 2, executor=executor)
            .table["case"]
            .equals(here.table["case"])
        )
    resumed = validation.explore("psychotools", 2, progress=pytest.fail, journal=tmp_path / "run")
    assert resumed.table.equals(here.table)


@pytest.mark.parametrize("itemtype", ["2PL", "Rasch"])
def test_the_lesson_against_mirt(live_mirt, lesson, itemtype):
    assert_agrees_throughout(MirtStudy("lesson", lesson.iloc[:, :20], {"itemtype": itemtype}))


def test_the_lesson_against_psychotools(live_psychotools, lesson):
    assert_agrees_throughout(RaschStudy("lesson", lesson.iloc[:, :20]))
    assert round(r_bridge.andersen_test(lesson.iloc[:, :20]).statistic, 4) == 196.2971


@pytest.mark.parametrize("itemtype", ["2PL", "Rasch"])
def test_sat12(live_mirt, itemtype):
    key = np.array(list("14523121312421534414334135131545"), int)
    choices = r_bridge.dataset("mirt", "SAT12")
    scored = (choices == key).astype(float).mask(choices == 8)  # 8 is no answer
    report = validation.check(MirtStudy("SAT12", scored, {"itemtype": itemtype}))
    assert report.ok, report.diagnosis
    assert_agrees_throughout(MirtStudy("SAT12", scored.fillna(0), {"itemtype": itemtype}))


@pytest.mark.parametrize("itemtype", ["Rasch", "graded", "gpcm", "nominal", "grsm"])
def test_science(new_mirt, itemtype):
    report = validation.check(
        MirtStudy("Science", r_bridge.dataset("mirt", "Science"), {"itemtype": itemtype})
    )
    assert report.ok, report.diagnosis
    fitting = [row for row in report.rows if row.layer < 3 and not row.quantity.endswith(LATER)]
    assert {row.verdict for row in fitting} == {"agree"}


def test_timss_with_weights_and_groups(new_mirt, shared_file):
    table = pd.read_csv(shared_file("timss2019_turkiye.csv")).dropna(subset="ITSEX")
    invariance = ["slopes", "intercepts", "free_means", "free_var"]
    options = {"itemtype": "gpcm", "survey_weights": table.HOUWGT, "group": table.ITSEX}
    study = MirtStudy("TIMSS", table.iloc[:, -5:], options | {"invariance": invariance})
    assert (report := validation.check(study)).ok, report.diagnosis


def test_nhanes(new_mirt, shared_file):
    path = shared_file("nhanes_phq9.csv")
    data = pyirt.read_responses(path, items=["DPQ010:DPQ090"], missing=[7, 9])
    assert (report := validation.check(MirtStudy("PHQ-9", data))).ok, report.diagnosis


def test_math_exam(live_psychotools):
    solved = r_bridge.dataset("psychotools", "MathExam14W", "solved")
    assert_agrees_throughout(RaschStudy("MathExam14W", solved))
    assert_agrees_throughout(MirtStudy("MathExam14W", solved))
    assert pyirt.raschmodel(solved).loglik == pytest.approx(-3635.233513, abs=1e-6)
    assert pyirt.andersen_test(solved).statistic == pytest.approx(51.69385, abs=1e-5)


def test_verbal_aggression(live_psychotools):
    data = r_bridge.dataset("psychotools", "VerbalAggression", "resp")
    for model, loglik in {"pcm": -2474.726162, "rsm": -2481.184394}.items():
        assert_agrees_throughout(RaschStudy("VerbalAggression", data.iloc[:, :12], model=model))
        assert getattr(pyirt, f"{model}odel")(data.iloc[:, :12]).loglik == pytest.approx(
            loglik, abs=1e-6
        )
    test = pyirt.andersen_test(data)
    assert (round(test.statistic, 5), test.df) == (90.39256, 46)


@pytest.mark.parametrize(("name", "n_terms"), [("elfe", 10), ("ppvt", 20)])
def test_cnorms_own_samples(live_cnorm, name, n_terms):
    sample = r_bridge.dataset("cNORM", name)
    assert_agrees_throughout(NormStudy(name, sample.raw, sample.group))
    assert len(pyirt.cnorm(sample.raw, sample.group).terms) == n_terms
