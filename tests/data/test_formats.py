"""Every kind of file and table gives the responses of the clean CSV."""

import subprocess

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from scipy import sparse

import pyirt
from r_bridge import routing

from support import responses

ANSWERS = responses(40, 4, missing="random", categories=3).rename(columns=lambda n: f"q{n[-1]}")
IDS = [f"{number:04d}" for number in range(7, 47)]
WIDE = ANSWERS.assign(id=IDS)[["id", *ANSWERS]]
LONG = WIDE.melt("id", var_name="item", value_name="resp")
WRITERS = {
    ".xlsx": lambda table, path: table.to_excel(path, index=False),
    ".parquet": lambda table, path: table.set_index("id").to_parquet(path),
    ".sav": pyreadstat.write_sav,
    ".dta": pyreadstat.write_dta,
    ".xpt": pyreadstat.write_xport,
}


def assert_is_clean(found):
    assert list(found.persons) == IDS
    assert [item.lower() for item in found.items] == list(ANSWERS)
    np.testing.assert_array_equal(found.to_frame(), ANSWERS)


@pytest.mark.parametrize("table", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_reads_alike(suffix, table, tmp_path):
    WRITERS[suffix](table, path := str(tmp_path / f"answers{suffix}"))
    assert_is_clean(pyirt.read_responses(path))


@pytest.mark.parametrize("suffix", [*WRITERS, ".sas7bdat", ".rds", ".RData", ".xls"])
def test_a_damaged_file_is_named(suffix, tmp_path):
    (path := tmp_path / f"answers{suffix}").write_text("id,q1\n1,0\n")
    with pytest.raises(pyirt.DataError, match=f"answers{suffix} cannot be read as"):
        pyirt.read_responses(path)


def test_declared_missing_codes_and_padded_numbers_are_honoured(tmp_path):
    numbered = WIDE.assign(id=WIDE["id"].astype(float))
    pyreadstat.write_sav(
        numbered.fillna(9),
        str(tmp_path / "a.sav"),
        missing_ranges={name: [9] for name in ANSWERS},
        variable_format={"id": "N4"},
        variable_value_labels={"q0": {0: "never", 1: "at times", 2: "often"}},
    )
    pyreadstat.write_dta(
        numbered.astype(object).map(lambda cell: "a" if pd.isna(cell) else cell),
        str(tmp_path / "a.dta"),
        missing_user_values={name: ["a"] for name in ANSWERS},
        variable_format={"id": "%04.0f"},
    )
    for name in ("a.sav", "a.dta"):
        assert_is_clean(pyirt.read_responses(tmp_path / name))


def test_a_workbook_as_people_keep_it(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in (["Wave 1, all schools"], [], ["ID", *ANSWERS]):
        sheet.append(row)
    for number, (name, *codes) in enumerate(WIDE.to_numpy()):
        sheet.append([int(name), *("N/A" if np.isnan(code) else code for code in codes)])
        sheet.cell(sheet.max_row, 1).number_format = "0000"
        sheet.append([]) if number == 5 else None
    book.create_sheet("Empty")
    book.save(path := tmp_path / "a.xlsx")
    assert_is_clean(pyirt.read_responses(path))
    book.create_sheet("Codebook").append(["q0", "Reading"])
    book.save(path)
    with pytest.raises(pyirt.DataError, match="2 sheets with data: 'Sheet', 'Codebook'"):
        pyirt.read_responses(path)
    with pytest.raises(pyirt.DataError, match="no sheet 'x', but 'Sheet'"):
        pyirt.read_responses(path, sheet="x")
    assert_is_clean(pyirt.read_responses(path, sheet="sheet"))
    sheet["B5"] = "right"
    book.save(path)
    with pytest.raises(pyirt.DataError, match="'q0' has the text 'right'"):
        pyirt.read_responses(path, sheet="Sheet")


def test_r_data(live_psychotools, tmp_path):
    WIDE.to_csv(tmp_path / "a.csv", index=False)
    code = """
    d <- read.csv("a.csv", colClasses = c(id = "character")); saveRDS(d, "frame.rds")
    saveRDS(d[c(2, 5, 9), -1], "subset.rds")
    m <- `rownames<-`(as.matrix(d[-1]), d$id); saveRDS(m, "matrix.rds", compress = "xz")
    d$q0 <- factor(d$q0); d$q1 <- structure(replace(d$q1, is.na(d$q1), 9), na_values = 9)
    note <- "text"; save(d, note, file = "one.RData"); save(d, m, file = "two.rda")
    """
    variables = routing.package("psychotools").environment.variables()
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, env=variables, check=True)
    for name in ("frame.rds", "matrix.rds", "one.RData"):
        assert_is_clean(pyirt.read_responses(tmp_path / name))
    assert_is_clean(pyirt.read_responses(tmp_path / "two.rda", sheet="m"))
    assert list(pyirt.read_responses(tmp_path / "subset.rds").persons) == ["2", "5", "9"]
    with pytest.raises(pyirt.DataError, match="2 tables with data"):
        pyirt.read_responses(tmp_path / "two.rda")


def test_polars_tables_and_columns():
    data, weights = responses(missing="random"), np.linspace(1, 2, 300)
    table = pl.from_pandas(data.astype("Int64"))
    expected = pyirt.mirt(data, survey_weights=weights)
    for given in (table, table.lazy(), table.cast(pl.Boolean)):
        assert pyirt.mirt(given, survey_weights=pl.Series(weights)).coef().equals(expected.coef())
    assert expected.fscores(data=table.select(table.columns[::-1])).equals(expected.fscores())
    assert_is_clean(pyirt.Responses.from_long(pl.from_pandas(LONG)))
    people = pd.DataFrame({"x": weights, "school": list("abc") * 100, "y": data.sum(axis=1)})
    for fit in (
        lambda t: pyirt.mirt(data, covdata=t, formula="~ x + school").betas,
        lambda t: pyirt.mixed_model("y ~ x + (1 | school)", t).fixed,
        lambda t: pyirt.multiple_group(data, 1, t["school"]).coef(),
        lambda t: pyirt.fit_norms(t["y"], t["x"]).predict_norm(t["y"], t["x"]),
    ):
        np.testing.assert_array_equal(fit(pl.from_pandas(people)), fit(people))
    published = pl.from_pandas(expected.coef().reset_index())
    assert pyirt.from_coef(published, "2PL").coef().equals(expected.coef())


def test_a_sparse_matrix_holds_only_the_answers_given():
    rows, columns = np.nonzero(ANSWERS.notna().to_numpy())
    matrix = sparse.coo_array((ANSWERS.to_numpy()[rows, columns], (rows, columns)), ANSWERS.shape)
    for given in (matrix, matrix.tocsr(), sparse.csc_matrix(matrix)):
        np.testing.assert_array_equal(pyirt.Responses(given).to_frame(), ANSWERS)
    from_one = sparse.csr_array((ANSWERS + 1).fillna(0).to_numpy())
    with pytest.raises(pyirt.DataError, match="stores no 0"):
        pyirt.Responses(from_one)
    np.testing.assert_array_equal(pyirt.Responses.from_sparse(from_one).to_frame(), ANSWERS + 1)
    twice = sparse.coo_array(([0, 1, 1], ([0, 1, 1], [0, 0, 0])))
    for bad, fault in (
        (twice, "Row 1 has two entries"),
        (matrix / 2, "has the value 0.5"),
        (matrix.tolil(), "format"),
    ):
        with pytest.raises(pyirt.DataError, match=fault):
            pyirt.Responses(bad)


def test_each_id_of_a_workbook_is_as_its_cell_shows_it(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in (["Spring", "2026"], ["id", "q"], [7, 1], [7, 0], ["07", 1], [7, 0]):
        sheet.append(row)
    sheet["A4"].number_format, sheet["A6"].number_format = "000", "00000"
    book.save(path := tmp_path / "a.xlsx")
    assert list(pyirt.read_responses(path, header=2).persons) == ["7", "007", "07", "00007"]
