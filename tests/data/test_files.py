import numpy as np
import pytest

from pyirt import DataError, DataWarning, ModelError, read_responses
from pyirt.data.files import read_table
from pyirt.data.merging import read_merged
from pyirt.data.source import Source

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
        CLEAN.replace("id", '""'),
        "," + CLEAN.replace("\n0", "\n{},0").format(1, 2, 3, 4),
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
        (CLEAN.replace("id,", ""), "has 4 fields.*R's row names"),
        (CLEAN.replace("c\n", "c\nPupil,Sums,Words,Shapes\n"), "Lines 1 and 2 .* both look like"),
        ("Spring, class 4\na,b\n1,0\n0,1\n", "Lines 1 and 2 .* header="),
        ("id,item,score\n1,1,0\n1,2,1\n2,1,1\n2,2,0\n", "none named resp.*long="),
        ("id,item,resp\nNA,a,0\nNA,b,1\n", "'id' is empty or NA in row 2"),
        ("a;b\n1,0;0\n1.0;1\n", "'1,0' in row 2. Write all of its numbers with decimal points"),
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,"b\nnew"\n1,0\n0,1\n', {"a": [1, 0], "b new": [0, 1]}),
        ("a,b\n1,0\nNA,NA\n,\n0,1\n", {"a": [1, np.nan, 0], "b": [0, np.nan, 1]}),
        ("Spring\nraw\nNA\n12\n\n7\n", {"raw": [np.nan, 12, 7]}),
        ("a\tb\n1,020\t0,5\n", {"a": [1.02], "b": [0.5]}),
        ("a;b\n1,020;3\n", {"a": [1.02], "b": [3]}),
        ('a,b,c\n1,2,"x, y\nz"\n', {"a": [1], "b": [2], "c": ["x, y\nz"]}),
    ],
)
def test_odd_tables_are_read_as_they_were_meant(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    np.testing.assert_equal(read_table(Source(tmp_path / "a.csv")).to_dict("list"), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b,note\n1,0,"good\n1,1,ok\n0,0,5"\n0,1,ok\n', "quotation mark on line 2"),
        ("raw\tage\n1,020\t8\n", "1,020 could set off thousands"),
        ("raw;age\n1.373;8,05\n", "1.373 could set off thousands"),
    ],
)
def test_text_with_two_readings_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        read_table(Source(tmp_path / "a.csv"))


def test_a_repeated_id_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("id,a,b\n07,1,0\n08,0,1\n07,1,1\n")
    with pytest.warns(DataWarning, match="'07' have several rows"):
        assert read_responses(tmp_path / "a.csv").shape == (3, 2)


def test_schools_that_are_alike_as_numbers_stay_apart(tmp_path):
    (tmp_path / "a.csv").write_text("land,school,q\n040,1.1,0\n040,1.10,1\n")
    table, _ = read_merged(
        [Source(tmp_path / "a.csv")], ["q", "land", "school"], [], "school", "land"
    )
    assert table.to_dict("list") == {"q": [0, 1], "land": [40, 40], "school": ["1.1", "1.10"]}


@pytest.mark.parametrize("titles", [0, 1, 300])
def test_the_header_can_be_named(read, titles):
    wide = "Exam,of,class,four\n" * titles + CLEAN
    np.testing.assert_array_equal(read(wide, header=titles + 1), EXPECTED)
    assert read("Title\n" * titles + "7\n1\n0\n", header=titles + 1).to_dict() == {
        "7": {titles + 2: 1, titles + 3: 0}
    }
    with pytest.raises(DataError, match=r"Line 1 .* is empty"):
        read("\n" + wide, header=1)
    with pytest.raises(ModelError, match="header=0"):
        read(wide, header=0)


def test_a_long_files_columns_can_be_named(read):
    text = "pupil,task,score\n" + "".join(
        f"{pupil},0{task},{(task + n) % 2}\n" for n, pupil in enumerate("xy") for task in range(3)
    )
    table = read(text, person="pupil", long=("Task", "score"))
    assert table.T.to_dict("list") == {"x": [0, 1, 0], "y": [1, 0, 1]}
    assert list(table.columns) == ["00", "01", "02"]
    with pytest.warns(DataWarning, match="If each row is one answer"):
        read(text, person="pupil")
    with pytest.raises(DataError, match="no column 'points'"):
        read(text, person="pupil", long=("task", "points"))


def test_an_id_may_look_like_a_word_for_missing(read):
    assert list(read("id,a\nNA,1\nNone,0\nJB,NA\n").index) == ["NA", "None", "JB"]
    with pytest.raises(DataError, match="no column 'id'"):
        read("a,b\n1,0\n0,1\n", person="id")


def test_row_names_are_never_an_item(read):
    with pytest.warns(DataWarning, match="'0', 'NA' have several rows"):
        table = read(",a\n0,1\nNA,0\n0,1\nNA,1\n")
    assert (list(table.index), list(table.columns)) == (["0", "NA", "0", "NA"], ["a"])
    assert read(",item,resp\nAnn,a,1\nBo,a,0\nBo,b,1\n")["a"].to_dict() == {"Ann": 1, "Bo": 0}
    with pytest.raises(DataError, match="only number the answers"):
        read(",pupil,item,resp\n0,Ann,a,1\n1,Ann,b,0\n")
