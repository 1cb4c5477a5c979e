"""Reports in their formats, snapshots, and the comparison of two environments."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pyirt
import validation
from pyirt.cli.main import main
from validation import Report, Verdict, assert_agrees, assert_matches_snapshot
from validation.recipes import ItemRecipe
from validation.report import Row

from plain_ports import difficulties
from support import norm_sample, responses

pytest_plugins = ["pytester"]
ODD = '<script>alert("x")</script> $\\x$ \x01'


@pytest.fixture(scope="module")
def report():
    options = {"examples": 2, "seed": 7, "reference": "pyirt", "timeout": None, "shrink": False}
    odd = [Row(ODD, f"{ODD} {v}", "r", "live", 1, ODD, 1.0, 2.0, v, ODD) for v in list(Verdict)[:3]]
    return validation.check_port(difficulties, **options) + Report(tuple(odd), (ODD,))


def test_json_has_every_row_and_the_provenance(report, tmp_path):
    report.to_json(tmp_path / "report.json")
    found = json.loads((tmp_path / "report.json").read_text("utf-8"))
    assert (found["ok"], found["counts"], len(found["rows"])) == (False, report.counts, 5)
    assert found["causes"] == {"intercept against difficulty": 2}
    assert (found["provenance"]["seed"], found["provenance"]["numpy"]) == ("7", np.__version__)
    with pytest.raises(pyirt.ModelError, match=r"must end in \.json"):
        report.to_json(tmp_path / "report.html")


def test_junit_has_a_test_for_each_case_and_fails_when_the_run_does(report):
    suite = ElementTree.fromstring(report.to_junit())[0]
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["5", "2", "1"]
    assert "difficulties b are given" in suite.find("testcase/failure").get("message")
    unanswered = Report(report.rows[-1:])
    assert ElementTree.fromstring(unanswered.to_junit())[0].get("failures") == "1"


@pytest.mark.filterwarnings("ignore:Glyph 1")
def test_the_page_stands_alone_and_keeps_text_as_text(report):
    page = report.to_html()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2
    assert all(text in page for text in ("Validation failed", "seed", np.__version__))
    assert "Validation failed" in Report(()).to_html()


def test_assert_agrees_says_why_not():
    fit = pyirt.mirt(responses())
    assert_agrees(fit, fit.coef(irt_pars=True))
    assert_agrees(validation.compare(fit, fit))
    with pytest.raises(AssertionError, match=r"1\.7 constant"):
        assert_agrees(fit, fit.coef()[["a1", "d"]] / 1.7)
    for first, second in (([1.0, np.nan], [1.0, 2.0]), ([1.0, 2.0], [1.0, np.nan]), ([1, 2], [1])):
        with pytest.raises(AssertionError):
            assert_agrees(first, second)
    table, fit = (
        pd.DataFrame({"x": [1.0, 2.0], "flag": "A"}, ["p", "q"]),
        pyirt.mirt(responses(), se=True),
    )
    assert_agrees(table, table[::-1])
    assert_agrees(fit, fit.main_table())
    pairs = [(table, table.assign(flag="C")), (table, table.set_axis(["r", "s"]))]
    for first, second in [*pairs, (fit, fit.main_table().assign(SE_d=9))]:
        with pytest.raises(AssertionError):
            assert_agrees(first, second)
    assert_agrees([1.0, np.nan, np.inf], [1.001, np.nan, np.inf])


RESULTS = {
    "fit": lambda **k: pyirt.mirt(responses(**k), se=True),
    "groups": lambda **k: pyirt.multiple_group(responses(600, **k), 1, np.arange(600) % 2),
    "conditional": lambda **k: pyirt.raschmodel(responses(**k)),
    "test": lambda **k: pyirt.andersen_test(responses(**k)),
    "norms": lambda **k: pyirt.cnorm(*norm_sample(**k)),
    "ranks": lambda **k: pyirt.conventional_norms(*norm_sample(**k)),
    "statistics": lambda **k: pyirt.itemstats(responses(**k)),
    "mixture": lambda **k: {"mean": responses(**k).mean().mean(), "odd": [np.inf, np.nan, ODD]},
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_snapshot_is_written_only_on_request_and_sees_a_change(name, tmp_path):
    path, result = tmp_path / "new" / "result.json", RESULTS[name]()
    with pytest.raises(AssertionError, match="There is no snapshot"):
        assert_matches_snapshot(result, path)
    assert not list(tmp_path.iterdir())
    assert_matches_snapshot(result, path, update=True)
    stored = path.read_bytes()
    assert_matches_snapshot(RESULTS[name](), path)
    with pytest.raises(AssertionError, match="differs by over 1e-05"):
        assert_matches_snapshot(RESULTS[name](seed=1), path)
    assert path.read_bytes() == stored


def test_a_snapshot_keeps_its_tolerance_and_names_what_changed(tmp_path):
    path, table = tmp_path / "t.json", pyirt.mirt(responses()).coef()[["a1", "d"]]
    assert_matches_snapshot(table, path, 0.01, update=True)
    stored = path.read_bytes()
    assert_matches_snapshot(table[::-1] + 0.005, path, update=True)
    assert path.read_bytes() == stored
    changes = {
        "a1 of item 0 was ": table + 0.02,
        "the constant D": table * 1.7,
        "lacks the rows 'item 0'": table[1:],
        "adds the columns 'g'": table.assign(g=0),
        "and is None": table.mask(table > 1),
    }
    for text, changed in changes.items():
        with pytest.raises(AssertionError, match=text):
            assert_matches_snapshot(changed, path)
    for damaged in (stored[:-9], stored.replace(b'"version": 1', b'"version": 2')):
        path.write_bytes(damaged)
        with pytest.raises(pyirt.DataError, match=r"is damaged|Upgrade pyirt"):
            assert_matches_snapshot(table, path, update=True)


def test_a_snapshot_of_version_1_still_opens():
    path = Path(__file__).parents[1] / "saved" / "snapshot1.json"
    assert_matches_snapshot(pyirt.mirt(pyirt.example_data("LSAT7"), se=True), path)


def test_the_plugin_gives_each_test_its_own_file(pytester):
    test = """
    import pytest
    @pytest.mark.parametrize("name", ["a/b", "A/b", "../c"])
    def test_it(irt_snapshot, name):
        irt_snapshot([len(name), {}])
        irt_snapshot(name, "label")
    """
    pytester.makepyfile(test_mine=test.format(1))
    pytester.runpytest_inprocess().assert_outcomes(failed=3)
    pytester.runpytest_inprocess("--update-irt-snapshots").assert_outcomes(passed=3)
    assert len(list(pytester.path.glob("snapshots/test_mine/*.json"))) == 6
    pytester.runpytest_inprocess().assert_outcomes(passed=3)
    pytester.makepyfile(test_mine=test.format(1.001))
    pytester.runpytest_inprocess().assert_outcomes(failed=3)


def test_two_environments_show_what_an_upgrade_changes(old_mirt, new_mirt, tmp_path, capsys):
    ItemRecipe(200, 5, slope=1.6, missing="not reached").draw()[0].to_csv(tmp_path / "a.csv")
    command = ["validate", str(tmp_path / "a.csv"), "--itemtype", "Rasch", "--format", "csv"]
    command += ["--items", "item 0:item 4", "--env", "default", "--against"]
    assert main([*command, "mirt-1.46.1", "--report", str(tmp_path / "r.json")]) == 1
    found = json.loads((tmp_path / "r.json").read_text("utf-8"))
    rows = pd.DataFrame(found["rows"]).set_index("quantity")
    assert rows.loc["estimates (defaults)", "verdict"] == "disagree"
    assert rows.loc["parameter count (defaults)", "verdict"] == "agree"
    assert any("only in mirt 1.41: it weights persons" in note for note in found["notes"])
    study = validation.RaschStudy("same", responses())
    assert validation.compare_environments("default", "default", [study]).ok
    assert main([*command, "misspelt"]) == 2
