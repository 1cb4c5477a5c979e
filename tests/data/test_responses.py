import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyirt
from pyirt import DataError, Responses

from support import responses

WIDE = pd.DataFrame(
    {"a": [True, False], "b": [None, True], "größe": [False, True], "item 1": [1, None]},
    index=["007", "x"],
)


def as_long(wide):
    return wide.rename_axis("id").reset_index().melt("id", var_name="item", value_name="resp")


def test_wide_and_long_read_alike():
    expected = WIDE.astype(float)
    assert_frame_equal(Responses(WIDE).to_frame(), expected)
    assert_frame_equal(Responses.from_long(as_long(WIDE)).to_frame(), expected.rename_axis("id"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype("Int64"),
        lambda frame: frame.astype("boolean"),
        lambda frame: frame.astype("category"),
        lambda frame: frame.astype(object).where(frame.notna(), pd.NA),
        lambda frame: frame.to_numpy(np.float32),
        lambda frame: np.asfortranarray(frame),
        lambda frame: np.repeat(frame.to_numpy(), 2, axis=1)[:, ::2],
        lambda frame: frame.to_numpy()[::-1].copy()[::-1],
        lambda frame: np.ma.masked_equal(frame.fillna(5).to_numpy(int), 5),
        lambda frame: frame.to_numpy().tolist(),
    ],
)
def test_every_container_gives_the_same_responses(convert):
    data = responses(40, 5, missing="random")
    np.testing.assert_array_equal(Responses(convert(data)).to_frame(), data)


@pytest.mark.parametrize(
    "codes", [(0, 1, 2, 3, 4), (1, 2, 3, 4, 5), (1, 3, 5, 9, 11), (0, 1, 3, 4, 5)]
)
def test_codes_become_categories_and_the_mapping_is_kept(codes):
    categories = np.random.default_rng(0).integers(0, 5, (60, 3))
    coded = Responses(np.array(codes)[categories])
    assert coded.categories == (codes,) * 3
    np.testing.assert_array_equal(coded.answers.to_matrix(), categories)
    np.testing.assert_array_equal(coded.to_frame(), np.array(codes)[categories])


@pytest.mark.parametrize("stray", [-9, 7, 9, 99, 9999])
def test_a_stray_code_must_be_declared(stray):
    data = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (60, 3)), columns=list("abc"))
    data.loc[5, "b"] = stray
    with pytest.raises(DataError, match=rf"'b'.*missing=\[{stray}\].*real=\[{stray}\]"):
        Responses(data)
    assert np.isnan(Responses(data, missing=stray).to_frame().loc[5, "b"])
    assert stray in Responses(data, real=[stray]).categories[1]


def test_a_stray_code_in_an_otherwise_constant_item_is_found():
    data = responses(50, 4).assign(easy=[1] * 49 + [9])
    with pytest.raises(DataError, match=r"'easy'.*missing=\[9\]"):
        Responses(data)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda d: [1.5] + [1] * 199, r"'extra' has the value 1.5 in row 0"),
        (lambda d: [np.inf] * 200, r"'extra' has the value inf"),
        (lambda d: [1, "yes"] * 100, r"'extra' has the text 'yes' in row 1"),
        (lambda d: np.arange(200), r"'extra' has 200 different values"),
        (lambda d: np.arange(200) + 10**6, r"'extra' has the value 1e\+06"),
        (lambda d: d.sum(axis=1), r"'extra' is the total"),
        (lambda d: pd.date_range("2020", periods=200), r"'extra'"),
    ],
)
def test_a_column_that_is_no_item_is_named(column, message):
    data = responses(200, 6)
    with pytest.raises(DataError, match=message):
        Responses(data.assign(extra=column(data)))


def test_an_id_column_is_named_in_a_small_sample():
    with pytest.raises(DataError, match="'id' has a different value in nearly every row"):
        Responses(responses(20, 4).assign(id=range(20)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros(5), "shape"),
        (np.zeros((0, 3)), "shape"),
        ([[0, 1], [1]], "shape"),
        ("answers.csv", "read_responses"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), "More than one column is named 'a'"),
        (np.broadcast_to(0.0, (10**6, 10**4)), "past the limit"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        Responses(data)


def test_a_repeated_answer_is_named_or_picked():
    table = pd.DataFrame({"id": [2, 1, 1, 2], "item": list("abba"), "resp": [0, 0, 1, 1]})
    with pytest.raises(DataError, match=r"Person 1 answered item 'b'.*duplicates='first'"):
        Responses.from_long(table)
    for choice, code in (("first", 0), ("last", 1)):
        picked = Responses.from_long(table, duplicates=choice).to_frame()
        assert picked.loc[1, "b"] == picked.loc[2, "a"] == code


def test_long_data_name_what_is_absent():
    with pytest.raises(DataError, match="no column 'score'"):
        Responses.from_long(as_long(WIDE), response="score")
    with pytest.raises(DataError, match="'id' is empty or NA in row 1"):
        Responses.from_long(as_long(WIDE).replace({"id": {"x": None}}))


def test_responses_do_not_change():
    data = responses().to_numpy().copy()
    coded, before = Responses(data), data.copy()
    data[:] = 0
    np.testing.assert_array_equal(coded.to_frame(), before)
    with pytest.raises(AttributeError, match="immutable"):
        coded.items = ()


def test_the_examples_have_their_published_margins():
    assert pyirt.example_data("LSAT6").sum().tolist() == [924, 709, 553, 763, 870]
    assert pyirt.example_data("LSAT7").sum().tolist() == [828, 658, 772, 606, 843]


def test_simulated_responses_follow_the_curve():
    shares = pyirt.simdata([2.0, 1.0], [-1.0, 0.0], theta=np.ones(40_000), seed=1).mean()
    np.testing.assert_allclose(shares, 1 / (1 + np.exp(-1)), atol=0.01)
