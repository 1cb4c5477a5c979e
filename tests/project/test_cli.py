import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import pyirt
from pyirt.cli.main import main

from support import norm_sample, responses, run_python

DATA = responses().rename(columns={"item 0": "=1+1"})
WEIGHTS = np.linspace(0.5, 2, 300)


@pytest.fixture
def answers(tmp_path):
    DATA.assign(w=WEIGHTS).to_csv(tmp_path / "answers.csv", index=False)
    return str(tmp_path / "answers.csv")


@pytest.fixture
def no_r(monkeypatch, tmp_path):
    monkeypatch.setenv("PYIRT_R_DIR", str(tmp_path / "none"))
    monkeypatch.setattr("r_bridge.environments.has_own_r", lambda: False)


@pytest.mark.parametrize("long", [False, True])
def test_fit_prints_the_parameters_with_names_as_text(answers, capsys, long):
    if long:
        wide = DATA.assign(w=WEIGHTS, id=range(300))
        wide.melt(["id", "w"], var_name="item", value_name="resp").to_csv(answers, index=False)
    assert main(["fit", answers, "--itemtype", "2PL", "--weights", "w", "--format", "csv"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="item")
    np.testing.assert_allclose(printed, pyirt.mirt(DATA, survey_weights=WEIGHTS).coef(), atol=1e-12)
    assert printed.index[0] == "'=1+1"


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "Column 'w' has the value 0.5 in row 2"), (["--items", "nope"], "no column 'nope'")],
)
def test_bad_input_gives_a_message_and_status_2(answers, capsys, options, message):
    assert main(["fit", answers, *options]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


def test_without_r_validate_uses_recordings_for_the_suite_only(no_r, answers, capsys):
    assert main(["validate"]) == 0
    assert "Recorded answers" in capsys.readouterr().out
    for options in (["--live"], ["--examples", "3"], [answers, "--weights", "w"]):
        assert main(["validate", *options]) == 2
        assert "pyirt r install" in capsys.readouterr().err
    assert main(["r", "status"]) == 0
    assert "No R environment" in capsys.readouterr().out


def test_a_disagreement_gives_status_1(monkeypatch, capsys):
    monkeypatch.setattr("pyirt.models.scoring.SCORING_NODES", (11,))
    assert main(["validate", "--recorded", "--package", "mirt", "--format", "csv"]) == 1
    assert "disagree" in set(pd.read_csv(io.StringIO(capsys.readouterr().out)).verdict)


def test_validate_checks_a_file_of_responses(live_psychotools, answers, capsys):
    assert main(["validate", answers, "--weights", "w"]) == 0
    assert "Live answers (computed by R now): mirt" in capsys.readouterr().out


def test_validate_checks_a_file_of_raw_scores(live_cnorm, tmp_path, capsys):
    raw, group = norm_sample()
    path = tmp_path / "norms.csv"
    pd.DataFrame({"Score": raw, "Age": group + 0.5}).to_csv(path, sep=";", decimal=",", index=False)
    assert main(["validate", str(path), "--raw", "score", "--group", "age"]) == 0
    assert "cNORM" in capsys.readouterr().out


def test_validate_finds_a_split_for_a_short_easy_test(live_psychotools, tmp_path, capsys):
    pyirt.example_data("LSAT7").to_csv(tmp_path / "lsat.csv", index=False)
    assert main(["validate", str(tmp_path / "lsat.csv"), "--package", "psychotools"]) == 0
    assert "mean split" in capsys.readouterr().out


def printed_table(capsys, **options):
    return pd.read_csv(io.StringIO(capsys.readouterr().out), **options)


def test_a_saved_model_scores_another_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ids, groups = ["=cmd", "-5", *(f"{n:04d}" for n in range(298))], np.arange(300) % 2
    table = (DATA + 1).assign(id=ids, land=groups)
    table.to_csv("all.csv", index=False)
    options = ["--group", "land", "--invariance", "slopes,intercepts,free_means"]
    assert main(["fit", "all.csv", *options, "--save", "m.json", "--output", "items.xlsx"]) == 0
    assert not capsys.readouterr().out
    assert openpyxl.load_workbook("items.xlsx").active["B2"].data_type == "s"
    fit = pyirt.multiple_group(DATA + 1, 1, groups, invariance=options[-1].split(","))
    expected = fit.fscores("ML")

    table.assign(name="Pupil").iloc[:, ::-1].rename(columns=str.upper).to_csv(
        "new.csv", sep=";", index=False
    )
    command = ["score", "m.json", "new.csv", "--group", "land", "--method", "ML"]
    assert main([*command, "--format", "csv", "--output", "s.xlsx", "--output", "s.json"]) == 0
    found = printed_table(capsys, dtype={"ID": str}, index_col="ID")
    assert list(found.index) == ["'=cmd", *ids[1:]]
    for scores in (
        found,
        pd.read_excel("s.xlsx", engine="openpyxl", index_col="ID"),
        pd.read_json("s.json").iloc[:, 1:],
    ):
        np.testing.assert_allclose(scores.astype(float), expected, atol=1e-9)
    assert list(pd.read_excel("s.xlsx", engine="openpyxl", dtype={"ID": str})["ID"]) == ids

    table.melt(["id", "land"], var_name="item", value_name="resp").head(300).to_csv(
        "long.csv", index=False
    )
    assert main(["score", "m.json", "long.csv", "--group", "land"]) == 0
    assert "Counted as not given" in capsys.readouterr().out


def test_saved_norms_score_another_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    raw, age = norm_sample()
    pd.DataFrame({"raw": raw, "age": age}).to_csv("sample.csv", index=False)
    assert main(["norm", "sample.csv", "--save", "n.json", "--output", "tables.json"]) == 0
    Path("new.csv").write_text("ID;Age;Raw\n007;2,5;12\n008;4;99\n")
    assert main(["score", "n.json", "new.csv", "--missing", "99", "--format", "csv"]) == 0
    found = printed_table(capsys, dtype={"ID": str}, index_col="ID")
    assert found.loc["007", "norm"] == pytest.approx(
        pyirt.fit_norms(raw, age).predict_norm(12, 2.5)
    )
    assert np.isnan(found.loc["008", "norm"])
    Path("new.csv").write_text("age,raw\n9,12\n")
    faults = {
        "Pass --extrapolate.": [],
        "so leave out --method": ["--method", "WLE"],
        "also read or written": ["--output", "n.json"],
    }
    for fault, options in faults.items():
        assert main(["score", "n.json", "new.csv", *options]) == 2
        assert fault in capsys.readouterr().err


def test_remedies_name_the_commands_own_options(tmp_path, capsys):
    DATA.mask(DATA.index.to_series() == 3, -9, axis=0).to_csv(tmp_path / "a.csv", index=False)
    assert main(["fit", str(tmp_path / "a.csv")]) == 2
    assert "--missing=-9" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", ["fit", "score", "invariance", "norm", "scalings", "study", "validate", "r"]
)
def test_help_has_examples_and_loads_nothing_heavy(command):
    code = f"""
import sys
from pyirt.cli.main import main
try:
    main([{command!r}, "--help"])
except SystemExit:
    assert not {{"numpy", "pandas"}} & set(sys.modules)
"""
    assert f"  pyirt {command} " in run_python(code).partition("examples:")[2]


@pytest.mark.parametrize(
    "labels", [(1000001, 1000002), ("1.1", "1.10"), ("01", "1"), (2.5, 10.5), ("a", "7")]
)
def test_groups_that_look_alike_stay_apart(tmp_path, monkeypatch, capsys, labels):
    monkeypatch.chdir(tmp_path)
    groups = (DATA.sum(axis=1) + np.arange(300) % 3 > DATA.sum(axis=1).median()).to_numpy(int)
    table = DATA.rename(columns=lambda name: f"q{DATA.columns.get_loc(name)}").assign(
        g=np.array(labels)[groups]
    )
    table.to_csv("all.csv", index=False)
    pyreadstat.write_sav(table[groups == 1], "second.sav")
    shared = ["slopes", "intercepts", "free_means"]
    options = ["--group", "g", "--invariance", ",".join(shared), "--save", "m.json"]
    assert main(["fit", "all.csv", *options, "--output", "items.csv"]) == 0
    model = pyirt.load("m.json")
    assert set(model.table.groups) == set(labels)
    assert main(["score", "m.json", "second.sav", "--group", "g", "--format", "csv"]) == 0
    expected = model.fscores(data=table[groups == 1].drop(columns="g"), group=labels[1])
    np.testing.assert_allclose(printed_table(capsys)["F1"], expected["F1"], atol=1e-9)


def test_saved_norms_keep_their_limits_and_codes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    raw, age = norm_sample()
    pd.DataFrame({"raw": raw, "age": age}).to_csv("sample.csv", index=False)
    options = ["--min-norm", "40", "--max-norm", "55", "--missing", "4,999", "--save", "n.json"]
    assert main(["norm", "sample.csv", *options, "--output", "tables.csv"]) == 0
    Path("new.csv").write_text(f"age,raw\n3,4\n999,12\n4,{raw.min()}\n3,{raw.max()}\n")
    pyirt.load("n.json").save("again.json")
    assert main(["score", "again.json", "new.csv", "--format", "csv"]) == 0
    np.testing.assert_array_equal(printed_table(capsys)["norm"], [np.nan, np.nan, 40, 55])
    assert np.isnan(pyirt.load("again.json").predict_norm(4, 3))


def test_a_range_of_items_may_take_in_the_other_columns(tmp_path, capsys):
    groups = np.arange(300) % 2
    table = pd.concat([DATA, pd.DataFrame({"id": range(300), "w": WEIGHTS, "g": groups})], axis=1)
    table.to_csv(path := tmp_path / "a.csv", index=False)
    options = ["--items", "=1+1:g", "--group", "g", "--weights", "w", "--format", "csv"]
    assert main(["fit", str(path), *options]) == 0
    expected = pyirt.multiple_group(DATA, 1, groups, survey_weights=WEIGHTS).coef()
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=[0, 1])
    np.testing.assert_allclose(printed, expected, atol=1e-12)


def test_score_names_arguments_in_the_wrong_order(answers, capsys):
    assert main(["score", answers, "model.json"]) == 2
    assert "Name the model first" in capsys.readouterr().err
