import numpy as np
import pytest

from pyirt import DataError, read_responses

CLEAN = "id,a,b,c\n007,1,0,1\n008,0,,1\n009,1,1,0\n010,0,0,0\n"
EXPECTED = [[1, 0, 1], [0, np.nan, 1], [1, 1, 0], [0, 0, 0]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "answers.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_responses(path, **options).to_frame()

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", " ,"),
        CLEAN.replace(",1", ",TRUE").replace(",0", ",FALSE"),
        CLEAN.replace(",", ";").replace(";1", ";1,0"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",.,"),
        CLEAN.replace("id", "ID"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("009", "\n,,,\n009"),
        "Spring exam, class 4\n\n" + CLEAN,
        "Spring exam,,,\n,,,\n" + CLEAN,
        "id,item,resp\n"
        + "".join(
            f"{line[:3]},{item},{code}\n"
            for line in CLEAN.splitlines()[1:]
            for item, code in zip("abc", line.split(",")[1:], strict=True)
        ),
    ],
)
def test_files_as_people_save_them_read_alike(read, text):
    table = read(text)
    np.testing.assert_array_equal(table, EXPECTED)
    assert list(table.columns) == ["a", "b", "c"]
    assert list(table.index) == ["007", "008", "009", "010"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("009,1,1,0", "009,1,1"), "Line 4 .* has 3 fields"),
        (CLEAN.replace("009,1,1,0", "009,1,1,0,1"), "Line 4 .* has 5 fields"),
        (CLEAN.partition("\n")[2], "Line 1 .* holds data"),
        (CLEAN.replace("b,c", "a,c"), "more than one column named 'a'"),
        (CLEAN.replace("009,1", "009,yes"), "'a' has the text 'yes' in row 009"),
        (CLEAN.replace("a,", "größe,").encode("cp1252"), "encoding"),
        ("", "no table"),
        ("a,b\n", "no rows"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_columns_are_chosen_by_name_or_range(read):
    assert list(read(CLEAN, items=["B:c"]).columns) == ["b", "c"]
    with pytest.raises(DataError, match="no column 'z'"):
        read(CLEAN, items=["a:z"])


def test_another_encoding_can_be_named(read):
    assert "größe" in read(CLEAN.replace("a,", "größe,").encode("utf-16"), encoding="utf-16")


def test_nhanes_refusals_are_not_taken_for_categories(shared_file):
    options = {"items": ["DPQ010:DPQ090"], "person": "SEQN"}
    with pytest.raises(DataError, match=r"'DPQ010'.*missing=\["):
        read_responses(shared_file("nhanes_phq9.csv"), **options)
    declared = read_responses(shared_file("nhanes_phq9.csv"), missing=[7, 9], **options)
    assert set(declared.categories) == {(0, 1, 2, 3)}
    assert (declared.answers.counts == 0).sum() >= 526
