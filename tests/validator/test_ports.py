"""`check_port`, on functions and on programs."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import pyirt
import validation
from pyirt.cli.main import main
from r_bridge import routing
from validation import strategies
from validation.known import Known
from validation.ports.questions import Case
from validation.ports.run import CHECKS, question_of

import plain_ports
from plain_ports import andersen, dies, difficulties, eap, hangs, rank_norms, rasch, two_pl
from support import assert_cites, responses

HERE = {"reference": "pyirt", "timeout": None}
PROGRAM = [sys.executable, plain_ports.__file__]


def as_a_port(check, itemtype=None, **options):
    def port(data, items=None):
        found = question_of(check, itemtype).solve(pyirt, Case(data, items), **options)
        table = found.frame(found.values)
        return table.reset_index() if table.index.nlevels > 1 else table

    return port


def in_python(code):
    return [sys.executable, "-c", f"import sys, time\n{code}"]


@pytest.mark.parametrize(
    ("port", "check", "kinds"),
    [
        (two_pl, "2PL", ["missing", "weights", "reversed", "skewed", "from-1"]),
        (eap, "EAP", ["missing", "reversed"]),
        (rasch, "raschmodel", ["weights", "skewed", "from-1"]),
        (andersen, "andersen", ["skewed"]),
        (rank_norms, "conventional", ["skewed"]),
    ],
)
def test_a_correct_port_passes_twenty_seeds_of_twenty(port, check, kinds):
    examples = 20 if settings().max_examples > 100 else len(kinds) + 1
    for seed in range(20):
        report = validation.check_port(
            port, check, kinds=kinds, seed=seed, examples=examples, **HERE
        )
        assert report.counts["agree"] == examples, report
    assert "Answers of pyirt (not R)" in repr(report)


def test_a_correct_port_passes_against_live_r(live_mirt):
    for port, check in ((two_pl, "2PL"), (eap, "EAP")):
        report = validation.check_port(port, check, kinds="missing", examples=3, timeout=None)
        assert report.counts["agree"] == 3, report
        assert f"(computed by R now): mirt {live_mirt}" in repr(report)


@pytest.mark.parametrize("check", CHECKS)
def test_each_check_passes_pyirt_and_fails_a_bias_of_a_tenth_of_a_percent(check, request):
    package = question_of(check).package
    request.getfixturevalue(
        {"mirt": "new_mirt", "cNORM": "live_cnorm"}.get(package, "live_psychotools")
    )
    port, options = as_a_port(check), {"profile": "tight", "examples": 1, "timeout": None}
    assert validation.check_port(port, check, reference="R", **options).ok

    def biased(*tables):
        table = port(*tables)
        return table * np.where(table.columns.isin(["group", "raw"]), 1, 1.001)

    assert not validation.check_port(biased, check, reference="pyirt", shrink=False, **options).ok


def test_rs_own_conventions_and_faults_are_not_held_against_a_port(old_mirt):
    options = {"examples": 2, "timeout": None, "shrink": False}
    on_mirts_grid = as_a_port("Rasch", compat=True)
    assert_cites(
        validation.check_port(on_mirts_grid, "Rasch", kinds="steep", **options), Known.MIRT_GRID
    )
    report = validation.check_port(
        as_a_port("pcm"), "pcm", kinds="missing", profile="tight", **options
    )
    assert_cites(report, Known.MIRT_VARIANCE_WEIGHTS)
    warm = as_a_port("WLE", "3PL")
    assert_cites(validation.check_port(warm, "WLE", itemtype="3PL", **options), Known.MIRT_WLE)


@pytest.mark.parametrize(
    ("port", "cause", "text"),
    [
        (lambda data: 1 / 0, "crash", "It raised ZeroDivisionError"),
        (lambda data: sys.exit(), "crash", "It raised SystemExit"),
        (lambda data: two_pl(data).assign(d=np.nan), "NaN", "The first is d of Item_1"),
        (lambda data: two_pl(data).assign(a1="high"), "NaN", "The first is a1 of Item_1"),
        (lambda data: two_pl(data)[1:], "unreadable output", "Give one for each of the"),
        (lambda data: two_pl(data)[["a1"]], "unreadable output", "no column 'd'"),
        (lambda data: None, "unreadable output", "It has 0 rows"),
        (lambda data: object(), "unreadable output", "is no table"),
        (in_python("sys.exit('no licence')"), "crash", "status 1. It wrote: no licence"),
        (in_python("pass"), "unreadable output", "It wrote no file"),
        (in_python("open(sys.argv[2], 'w')"), "unreadable output", "It wrote no CSV"),
    ],
)
def test_a_port_that_fails_is_a_finding(port, cause, text):
    report = validation.check_port(port, examples=1, shrink=False, **HERE)
    assert (report.ok, report.causes) == (False, {cause: 1})
    assert text in report.diagnosis


@pytest.mark.parametrize("port", [hangs, in_python("time.sleep(1000)")])
def test_a_port_that_hangs_is_stopped(port):
    report = validation.check_port(port, timeout=0.3, reference="pyirt", shrink=False)
    assert report.causes == {"hang": 1}


def test_a_function_that_kills_its_process_fails_only_that_case():
    report = validation.check_port(
        dies, kinds="missing", examples=3, reference="pyirt", shrink=False
    )
    assert [row.cause for row in report.rows][:2] == ["", "crash"]
    assert report.rows[2].verdict == ("disagree" if "missing" in report.rows[2].case else "agree")


def test_rows_are_matched_by_name_and_either_form_is_read():
    def shuffled(data):
        table = two_pl(data).sample(frac=1, random_state=0)
        return {
            "Item": table.index,
            "A": table["a1"].to_numpy(),
            "B": -table["d"].to_numpy() / table["a1"].to_numpy(),
        }

    assert validation.check_port(shuffled, examples=2, **HERE).ok


def test_the_profile_sets_the_tolerance():
    nearly = partial(
        validation.check_port, lambda data: two_pl(data) + 0.001, examples=1, shrink=False, **HERE
    )
    assert [nearly(profile=p).ok for p in ("tight", 0.0005, "default", "loose")] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"check": "2pl"}, "check='2pl' is not known"),
        ({"kinds": ["gaps"]}, "kinds='gaps' is not known"),
        ({"profile": "exact"}, "profile='exact' must be"),
        ({"itemtype": "graded"}, "itemtype is for checks of scores"),
        ({"check": "EAP", "data": responses()}, "needs items="),
        ({"timeout": 0}, "timeout=0 must be"),
    ],
)
def test_bad_options_are_errors_and_no_findings(options, fault):
    with pytest.raises(pyirt.ModelError, match=fault):
        validation.check_port(two_pl, **options)
    with pytest.raises(pyirt.ModelError, match="names no program"):
        validation.check_port("no-such-program --fit")


def run_in_r(package, script):
    variables = routing.package(package).environment.variables()
    return subprocess.run(["Rscript", script], env=variables, capture_output=True, text=True)


def test_a_failure_is_shrunk_and_both_scripts_reproduce_it(old_mirt, tmp_path):
    report = validation.check_port(difficulties, examples=1, timeout=None, save_to=tmp_path)
    (example,), (folder,) = report.counterexamples, tmp_path.iterdir()
    assert (
        example.data.size
        < 500
        < np.prod([int(n) for n in report.rows[0].case.replace(",", "").split()[-3::2]])
    )
    assert "difficulties b are given as intercepts d" in example.diagnosis
    assert str(folder) in repr(report)
    done = subprocess.run([sys.executable, folder / "reproduce.py"], capture_output=True, text=True)
    assert (done.returncode, "intercept against difficulty" in done.stdout) == (1, True), (
        done.stderr
    )
    done = run_in_r("mirt", folder / "reference.R")
    assert (done.returncode, "The largest difference is" in done.stdout) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("check", "itemtype"),
    [
        *[(check, None) for check in ("Rasch", "graded", "rsm", "raschmodel", "rsmodel")],
        *[(check, None) for check in ("andersen", "conventional", "betabinomial", "cnorm")],
        ("EAP", "gpcm"),
        ("WLE", "2PL"),
    ],
)
def test_the_r_script_finds_what_was_expected(check, itemtype, request, tmp_path):
    package = question_of(check).package
    request.getfixturevalue(
        {"mirt": "new_mirt", "cNORM": "live_cnorm"}.get(package, "live_psychotools")
    )
    kinds = {"weights", "empty"} if package != "cNORM" else ()

    def port(data, *items):
        return None if kinds and not items and "weight" not in data else 1 / 0

    report = validation.check_port(
        port, check, itemtype=itemtype, kinds=kinds, examples=2, seed=1, shrink=False, **HERE
    )
    folder = report.counterexamples[-1].save(tmp_path)
    (folder / "expected.csv").rename(folder / "answer_as_read.csv")
    done = run_in_r(package, folder / "reference.R")
    assert (done.returncode, "The largest difference is" in done.stdout) == (0, True), done


def test_the_r_script_wants_a_norm_beyond_the_limits_on_the_right_side(live_cnorm, tmp_path):
    report = validation.check_port(
        lambda _: 1 / 0, "betabinomial", examples=1, shrink=False, **HERE
    )
    folder = report.counterexamples[0].save(tmp_path)
    expected, limits = (pd.read_csv(folder / f"{name}.csv") for name in ("expected", "limits"))
    assert expected["norm"].isna().any()
    right_side = pd.Series(50.0, limits.index).clip(limits["low"], limits["high"])
    for beyond, status in ((right_side, 0), (100 - right_side, 1)):
        expected.fillna({"norm": beyond}).to_csv(folder / "answer_as_read.csv", index=False)
        done = run_in_r("cNORM", folder / "reference.R")
        assert (done.returncode, "The largest difference is" in done.stdout) == (status, True), done


def test_a_function_without_a_home_is_reproduced_from_its_answer(tmp_path):
    report = validation.check_port(
        lambda data, items: -eap(data, items)["F1"], "EAP", examples=1, **HERE
    )
    script = report.counterexamples[0].save(tmp_path) / "reproduce.py"
    assert report.counterexamples[0].data.size <= 12
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.returncode, "flipped sign" in done.stdout) == (1, True), done.stderr


def test_the_command_checks_a_program(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["validate", "--port", " ".join(PROGRAM), "--reference", "pyirt"]
    assert main([*command, "--examples", "2", "--kinds", "weights", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["counts"]["agree"] == 2
    responses(items=5).assign(w=np.arange(300) % 3).to_csv("own.csv", index=False)
    assert main([*command, "own.csv", "--weights", "w"]) == 0
    assert "2PL, your data" in capsys.readouterr().out
    assert main(["validate", "own.csv", "--items", "item 0:item 4", "--port", "false"]) == 1
    assert sorted(map(str, Path().iterdir())) == ["own.csv"]  # its rows are not copied unasked
    assert main(["validate", "--port", "false", "--examples", "1", "--report", "r.xml"]) == 1
    assert len(list(Path("counterexamples").glob("2PL-*/reference.R"))) == 1
    for idle in (["--check", "2PL"], ["--against", "x"], ["--port", "true", "--live"]):
        assert main(["validate", *idle]) == 2


@given(strategies.port_cases("2PL", ["missing", "weights"]))
@settings(max_examples=5)
def test_the_strategies_serve_a_users_own_properties(case):
    fit = pyirt.mirt(case.columns, survey_weights=case.weights)
    validation.assert_agrees(fit, two_pl(case.data.copy()))


@given(strategies.responses(categories=3))
@settings(max_examples=5)
def test_drawn_responses_have_their_categories(data):
    assert isinstance(data, pd.DataFrame)
    assert data.nunique().max() == 3


def test_extreme_scores_must_be_on_the_right_side():
    def capped(at, data, items):
        return (
            pyirt.from_coef(items, "2PL")
            .fscores("ML", data)["F1"]
            .replace([np.inf, -np.inf], [at, -at])
        )

    options = {"examples": 1, "shrink": False, **HERE}
    verdicts = [
        validation.check_port(partial(capped, at), "ML", **options).ok for at in (9, np.nan, -4)
    ]
    assert verdicts == [True, True, False]
    middling = as_a_port("cnorm")
    report = validation.check_port(lambda data: middling(data).fillna(50), "cnorm", **options)
    assert "on the wrong side" in report.diagnosis


def test_the_first_weights_are_fractions():
    def truncating(data):
        return two_pl(data.astype(int))

    assert not validation.check_port(
        truncating, kinds="weights", examples=2, shrink=False, **HERE
    ).ok


def test_an_infinite_score_must_outdo_the_finite_ones_in_the_r_script_too(new_mirt, tmp_path):
    def middling(data, items):
        scores = pyirt.from_coef(items, "2PL").fscores("ML", data)["F1"]
        return scores.replace([np.inf, -np.inf], scores[np.isfinite(scores)].median())

    report = validation.check_port(middling, "ML", examples=1, shrink=False, **HERE)
    assert not report.ok
    done = run_in_r("mirt", report.counterexamples[0].save(tmp_path) / "reference.R")
    assert (done.returncode, "The largest difference is" in done.stdout) == (1, True), done.stderr


def test_no_column_or_label_is_passed_over_in_silence():
    fit = pyirt.mirt(responses())
    slopes, lines = fit.coef(irt_pars=True)[["a", "b"]], fit.coef()[["a1", "d"]]
    assert validation.compare(fit, slopes.assign(c=0.0)).ok
    assert not validation.compare(fit, slopes.assign(c=0.25)).ok
    report = validation.compare(fit, lines.assign(b=99, a2=3))
    assert "not compared: 'b', 'a2'" in str(report)
    assert "not compared" not in str(validation.compare(fit, fit.coef()))
    swapped = lines.rename({"item 0": "item 1", "item 1": "item 0", "item 2": "itme 2"})
    assert "'item 1' stands in the place of 'item 0'" in validation.compare(fit, swapped).diagnosis
    scores = pd.DataFrame({"F1": [0.1, 0.5, 0.9]}, [101, 102, 103])
    assert not validation.compare(scores, scores.set_axis([103, 102, 104])).ok
    assert validation.compare(scores, scores.reset_index(drop=True)).ok


def test_a_kind_that_cannot_apply_is_not_counted_as_tried():
    options = {"itemtype": "rsm", "kinds": ["steep", "missing"], "examples": 2, **HERE}
    report = validation.check_port(as_a_port("EAP", "rsm"), "EAP", **options)
    assert "do not apply to EAP of rsm: steep." in str(report)
