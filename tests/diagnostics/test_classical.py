"""`itemstats` against pandas, and `key2binary`."""

import numpy as np
import pandas as pd
import pytest

import pyirt
import r_bridge

from support import responses

CHOICES = pd.DataFrame({"q1": ["A", " b", None, "a", ""], "q2": ["C", "D", "-", "B", "d"]})
SCORED = [[1, 0], [0, 1], [np.nan, np.nan], [1, 0], [np.nan, 1]]


def alpha(data):
    data = data.dropna()
    return data.shape[1] / (data.shape[1] - 1) * (1 - data.var().sum() / data.sum(axis=1).var())


@pytest.mark.parametrize("missing", [None, "random"])
def test_itemstats(missing):
    data = responses(300, 5, categories=3, first_code=1, missing=missing, weights="counts")
    data["item 2"] = data["item 2"].replace(3, 4)
    counts = np.arange(300) % 3
    overall, items, shares = pyirt.itemstats(data, freq_weights=counts)
    data = data.loc[data.index.repeat(counts)].reset_index(drop=True)
    whole, pairs = data.dropna(), data.corr().to_numpy()[np.triu_indices(5, 1)]
    totals = whole.sum(axis=1)
    expected = len(whole), 300, totals.mean(), totals.std(), pairs.mean(), pairs.std(ddof=1)
    np.testing.assert_allclose(overall.iloc[0, :7], [*expected, alpha(data)])
    for name, column in data.items():
        x, rest = whole[name], data.drop(columns=name)
        expected = (
            column.count(),
            3,
            column.mean(),
            column.std(),
            x.corr(totals),
            x.corr(totals - x),
        )
        np.testing.assert_allclose(items.loc[name], [*expected, alpha(rest)])
        assert shares.loc[name, [1, 2, 3, 4]].tolist() == [
            (column == c).mean() for c in range(1, 5)
        ]
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_booklets_are_described_as_groups():
    data, booklet = responses(300, 8, missing="booklets"), np.arange(300) % 3
    pooled = pyirt.itemstats(data).overall
    assert pooled.alpha.isna().all()
    assert "group=" in pooled.attrs["notes"][0]
    found = pyirt.itemstats(data, booklet)
    assert found.overall.alpha[1] == pytest.approx(alpha(data[booklet == 1].dropna(axis=1)))
    assert found.itemstats.N[1].tolist() == data[booklet == 1].count().tolist()


@pytest.mark.parametrize(
    "key", ["AD", ["a", "D"], {"q2": "D", "q1": "A"}, pd.Series({"q2": "D", "q1": "A"})]
)
def test_letters(key):
    np.testing.assert_array_equal(pyirt.key2binary(CHOICES, key, missing="-"), SCORED)


def test_numbers_several_keys_and_missing_answers_on_both_backends(live_mirt):
    data = np.array([[1, 2], [3, 8], [np.nan, 4], [2, 2]])
    for backend in (pyirt, r_bridge):
        scored = backend.key2binary(data, [[1, 2], "2"], missing=8)
        np.testing.assert_array_equal(scored, [[1, 1], [0, np.nan], [np.nan, 0], [1, 1]])
        np.testing.assert_array_equal(backend.key2binary(data, [1, 4], True).sum(), [1, 1])
        np.testing.assert_array_equal(backend.key2binary(CHOICES, "AD", missing=["-"]), SCORED)


def test_a_key_that_nobody_chose_scores_zero_with_a_warning():
    with pytest.warns(pyirt.DataWarning, match="Nobody chose the key of 'q2'"):
        assert pyirt.key2binary(CHOICES, "AE").q2.sum() == 0


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("ADC", "3 entries and the data 2"),
        ([1, 4], "No answer matches the key"),
        (["A", None], "empty for 'q2'"),
        ({"q1": "A", "q3": "D"}, "has 'q2'"),
        ("A-", "also in missing"),
    ],
)
def test_bad_keys_are_named(key, message):
    with pytest.raises(pyirt.DataError, match=message):
        pyirt.key2binary(CHOICES, key, missing="-")
