import io
import warnings

import numpy as np
import pandas as pd
import pytest

import pyirt
from pyirt.cli.main import main
from validation.recipes import NormRecipe

STUDY = NormRecipe(5, 200, 30, exact_ages=True).study()
SAMPLE = pd.DataFrame({"Raw": STUDY.raw, "age": STUDY.options["age"], "group": STUDY.group})
NORMS = pyirt.fit_norms(SAMPLE["Raw"], SAMPLE["age"], 30)


@pytest.fixture
def file(tmp_path):
    SAMPLE.to_csv(tmp_path / "sample.csv", index=False)
    return str(tmp_path / "sample.csv")


def printed(capsys, *arguments):
    assert main(["norm", *arguments, "--format", "csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def test_tables_hold_the_rounded_norms_at_the_middle_of_each_band():
    tables = NORMS.tables(band=0.5)
    assert tables.labels[:2] == ("1.5 to <2", "2 to <2.5")
    column = tables.by_raw["3 to <3.5"]
    assert column.tolist() == NORMS.predict_norm(range(31), 3.25).round().tolist()
    assert tables.by_norm.loc[80, "3 to <3.5"] == f"{column[column == 80].index[0]}–30"
    assert tables.long["percentile"].between(0.1, 99.9).all()


def test_default_bands_are_narrow_enough_and_cover_every_age():
    tables = NORMS.tables()
    assert tables.by_raw.loc[12].diff().abs().max() <= 3
    assert (
        tables.long["age_from"].min()
        <= SAMPLE["age"].min()
        < SAMPLE["age"].max()
        <= tables.long["age_to"].max()
    )


def test_times_get_round_rows():
    norms = pyirt.fit_norms(
        np.random.default_rng(0).lognormal(0, 0.2, 500), scale="z", descend=True
    )
    table = norms.tables().long
    assert set(table["raw"].diff().dropna().round(9)) == {-0.01}
    assert table["norm"].tolist() == norms.predict_norm(table["raw"]).round(1).tolist()


def test_brackets_in_which_no_row_was_seen_give_an_empty_table_and_a_note():
    tables = pyirt.conventional_norms(np.random.default_rng(0).normal(size=200)).tables()
    assert tables.by_norm.empty
    assert "has no norm there" in tables.notes[-1]


def test_the_command_writes_what_python_gives(file, tmp_path, capsys):
    paths = [str(tmp_path / name) for name in ("n.csv", "n.xlsx", "n.png")]
    options = ["--max-score", "30", "--band", "1", "--reliability", "0.9", "--norming"]
    table = printed(
        capsys, file, *options, "--output", paths[0], "--output", paths[1], "--plot", paths[2]
    )
    expected = NORMS.tables(band=1, reliability=0.9, norming=True)
    sheets = pd.read_excel(paths[1], sheet_name=None, engine="openpyxl")
    for found in (table, pd.read_csv(paths[0]), sheets["Details"]):
        pd.testing.assert_frame_equal(found, expected.long, check_dtype=False)
    assert list(sheets) == ["Raw to norm", "Norm to raw", "Details", "About"]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "n.csv",
        "n.png",
        "n.xlsx",
        "sample.csv",
    ]


@pytest.mark.parametrize("method", ["cnorm", "betabinomial", "shash", "conventional"])
def test_every_method_gives_similar_tables(file, capsys, method):
    table = printed(capsys, file, "--method", method, "--group", "group").set_index(["age", "raw"])
    assert abs(table.loc[(4, 15), "norm"] - NORMS.predict_norm(15, 4)) < 2


def test_a_file_as_people_save_it_gives_the_same_tables(file, tmp_path, capsys):
    codes = pd.DataFrame({"Raw": [999, 12], "age": [3.5, 999], "group": [3, 3]})
    text = pd.concat([SAMPLE, codes]).to_csv(
        sep=";", decimal=",", index=False, lineterminator="\r\n"
    )
    (tmp_path / "saved.csv").write_text(f"Norm sample\r\n\r\n{text};;\r\n", "utf-8-sig", newline="")
    with warnings.catch_warnings(action="ignore"):
        saved = printed(capsys, str(tmp_path / "saved.csv"), "--missing", "999")
    pd.testing.assert_frame_equal(saved, printed(capsys, file))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "sample.csv"], "is also read"),
        (["--output", "n.txt"], "must end in .csv or .json or .xlsx"),
        (["--output", "absent/n.csv"], "folder that exists"),
        (["--output", "n.csv", "--ages", "9"], "Age 9 is outside"),
        (["--band", "0"], "--band 0.0 must be positive"),
        (["--step", "0"], "positive, larger step"),
        (["--raw", "score"], "no column 'score'"),
        (["--terms", "3"], "fit_norms has no --terms"),
    ],
)
def test_bad_use_gives_a_message_and_writes_nothing(
    file, tmp_path, capsys, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    assert main(["norm", file, *options]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["sample.csv"]
