import io

import numpy as np
import pandas as pd
import pytest

import pyirt
from pyirt.cli.main import main

from support import norm_sample, responses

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
    monkeypatch.setattr("pyirt.scoring.methods.SCORING_NODES", (11,))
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
