"""Missing codes that hold for some items only: a 9 among 0 and 1, but not in an essay of 0 to 9."""

import io
import shlex

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.sparse import coo_array

import pyirt
import r_bridge
from pyirt import DataError, Responses
from pyirt.cli.main import main

CHOICES = ["q1", "q2", "q3", "q4"]
DRAWN = pyirt.simdata(1.5, [0] * 13, 400, seed=0).to_numpy(float)
CLEAN = pd.DataFrame(DRAWN[:, :4], columns=CHOICES).assign(essay=DRAWN[:, 4:].sum(axis=1))
CLEAN = CLEAN.mask(np.arange(400)[:, None] % 23 == np.arange(5))
CODED = CLEAN.fillna(dict.fromkeys(CHOICES, 9) | {"essay": 99})
MISSING = dict.fromkeys(CHOICES, 9) | {"essay": [99]}
LONG = CODED.rename_axis("id").reset_index().melt("id", var_name="item", value_name="resp")
FLAGS = shlex.split("--missing Q1:Q3,q4=9 --missing 99")


@pytest.fixture(scope="module")
def fit():
    return pyirt.mirt(Responses(CODED, missing=MISSING), itemtype="gpcm")


@pytest.fixture(params=["wide", "long"])
def path(request, tmp_path):
    table = LONG if request.param == "long" else CODED
    table.to_csv(tmp_path / "answers.csv", index=False)
    return str(tmp_path / "answers.csv")


def assert_clean(responses):
    np.testing.assert_array_equal(responses.to_frame(), CLEAN)


def test_the_top_score_of_an_essay_is_not_dropped_as_missing():
    with pytest.raises(DataError, match=r"9 may be a score of 'essay'.*dict by item"):
        Responses(CODED, missing=[9, 99])


def items_of(*scales):
    """Each shows all of its codes, in an order of its own."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {f"i{n}": random.permutation(np.resize(own, 60)) for n, own in enumerate(scales)}
    )


@pytest.mark.parametrize(
    ("short", "long", "missing"),
    [
        ([0, 1, 9], range(11), [9]),
        ([0, 1, 7, 8, 9], range(11), [7, 8, 9]),
        ([0, 1, 9], [*range(8), 9], [9]),
        (range(1, 7), range(1, 8), [6]),
        (range(1, 9), range(1, 11), [8]),
    ],
)
def test_a_score_of_the_longer_scale_is_not_dropped(short, long, missing):
    with pytest.raises(DataError, match=f"{missing[0]} may be a score of 'i2', 'i3'. Declare"):
        Responses(items_of(short, short, long, long), missing=missing)


@pytest.mark.parametrize(
    ("short", "long", "missing"),
    [
        ([0, 1], range(1, 7), [6]),
        ([1, 2, 3, 6], range(1, 7), [6]),
        ([1, 2, 3, 4, 5, 8, 9], range(1, 10), [8, 9]),
        ([0, 1, 9], [*range(1, 8), 9], [9]),
        (range(1, 6), range(1, 6), [3]),
        ([-9, 0, 1], [-9, 0, 1, 2, 3], [-9, np.inf]),
    ],
)
def test_the_usual_codes_of_surveys_need_no_more_words(short, long, missing):
    found = Responses(items_of(short, short, long, long), missing=missing).categories
    assert found[1:3] == tuple(tuple(c for c in own if c not in missing) for own in (short, long))


def test_a_range_that_takes_in_the_essay_is_refused(fit, tmp_path):
    path, model = str(tmp_path / "answers.csv"), str(tmp_path / "model.json")
    CODED[["q1", "q2", "essay", "q3", "q4"]].to_csv(path, index=False)
    with pytest.raises(DataError, match="9 may be a score of 'essay'"):
        pyirt.read_responses(path, missing={"q1:q4": 9, "essay": 99})
    fit.save(model)
    assert main(["score", model, path]) == 0
    assert main(["score", model, path, "--missing", "Q1:Q4=9"]) == 2


def test_a_series_by_item_is_a_dict_and_keys_refuse_either():
    by_item = pd.Series([9, 9, 9, 9, 99], CODED.columns)
    assert_clean(Responses(CODED, missing=by_item))
    for missing in (by_item[CHOICES], by_item[CHOICES].to_dict()):
        with pytest.raises(DataError, match="for all items"):
            pyirt.key2binary(CODED[CHOICES], [1] * 4, missing=missing)


def test_fixed_calib_keeps_the_old_codes_and_guesses_none_for_new_items():
    old = pyirt.mirt(Responses(CODED[CHOICES[:3]], missing=9))
    with pytest.raises(DataError, match="new item 'essay' has the code 9"):
        pyirt.fixed_calib(CODED.assign(q4=CLEAN["q4"], essay=CLEAN["essay"]), old, itemtype="gpcm")
    data = CODED[["q1", "q2"]].assign(q4=CLEAN["q4"])
    new = pyirt.fixed_calib(data, old)
    assert new.loglik == pyirt.fixed_calib(CLEAN[data.columns], old).loglik
    assert_frame_equal(new.fscores(data=data), new.fscores())


def test_a_code_that_is_declared_for_an_item_is_taken_as_stated():
    responses = Responses(CODED, missing=MISSING | {"essay": [9, 99]})
    assert responses.categories[-1] == tuple(range(9))


def test_a_code_as_text_is_one_code():
    assert Responses(CODED[["essay"]], missing="99").categories == (tuple(range(10)),)


def test_every_layout_takes_codes_by_item(path):
    assert_clean(Responses(CODED, missing=MISSING))
    assert_clean(Responses.from_long(LONG, missing=MISSING))
    assert_clean(pyirt.read_responses(path, missing={"Q1:q4": 9, "essay": 99}))
    numbered = {f"Item_{n + 1}": codes for n, codes in enumerate(MISSING.values())}
    entries = coo_array((CODED.to_numpy().ravel(), np.indices(CODED.shape).reshape(2, -1)))
    assert_clean(Responses.from_sparse(entries, missing=numbered))


def test_a_misspelt_item_is_named(path):
    with pytest.raises(DataError, match="declared for 'esay'"):
        Responses(CLEAN, missing={"esay": 9})
    with pytest.raises(DataError, match=r"no (item|column) 'esay'"):
        pyirt.read_responses(path, missing={"esay": 9})


def test_a_model_keeps_the_codes_of_each_item(fit, tmp_path):
    fit.save(tmp_path / "model.json")
    model = pyirt.load(tmp_path / "model.json")
    for data in (CODED, CODED.iloc[:, ::-1], CODED.to_numpy()):
        assert_frame_equal(model.fscores(data=data), fit.fscores())


def test_they_survive_a_file_of_r(live_mirt, fit, tmp_path):
    r_bridge.save_rds(fit, tmp_path / "model.rds")
    scores = r_bridge.load_rds(tmp_path / "model.rds").fscores(data=CODED)
    assert_frame_equal(scores, fit.fscores(), atol=1e-9)


def test_new_answers_do_not_lose_a_calibrated_score(fit):
    few = Responses(CLEAN[["essay"]], missing=9)
    for use in (lambda: fit.fscores(data=few), lambda: pyirt.fixed_calib(few, fit)):
        with pytest.raises(DataError, match="9 may be a score of 'essay'"):
            use()


def test_the_command_line_names_the_remedy_and_takes_it(fit, path, tmp_path, capsys):
    assert main(["fit", path, "--missing", "9,99"]) == 2
    assert "--missing A,C:F=9" in capsys.readouterr().err
    model = str(tmp_path / "model.json")
    assert main(["fit", path, "--itemtype", "gpcm", *FLAGS, "--save", model]) == 0
    capsys.readouterr()
    assert main(["score", model, path, "--format", "csv"]) == 0
    scores = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(scores["F1"], fit.fscores()["F1"], atol=1e-12)
    assert main(["score", model, path, "--missing", "9"]) == 2
