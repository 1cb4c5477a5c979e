import io
import re
import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import optimize, stats

import pyirt
from pyirt import DataError, ModelError
from pyirt.cli.main import main
from validation.published.scaling import ITEMS, VALUES, Design, analysed, simulated

close = np.testing.assert_allclose
DATA = simulated(Design(4, 3, 3000, school_size=20), 1)
COLUMNS = ["--items", "books:occupation", "--group", "country", "--school", "school"]
COLUMNS += ["--outcome", "pv1:pv2", "--covariates", "sex", "--weights", "weight"]


@pytest.fixture(scope="module")
def scalings():
    return pyirt.compare_scalings(
        DATA[ITEMS], DATA["country"], DATA["weight"], free_items=["books"]
    )


@pytest.fixture(scope="module")
def found():
    return analysed(DATA, values=VALUES[:2])


def test_each_scaling_ties_what_it_should(scalings):
    assert scalings.table["npar"].tolist() == [17 + n for n in (1, 3, 5, 15, 7)]
    distinct = {name: scalings.slopes(name).nunique().tolist() for name in (2, 3, "partial")}
    assert distinct == {2: [3] * 5, 3: [1] * 5, "partial": [3, 1, 1, 1, 1]}
    assert scalings.slopes(2).T.nunique().tolist() == [1] * 3
    assert scalings.fits[4].coef().groupby("item")["b1"].nunique().max() == 1
    logliks = scalings.table["logLik"]
    assert logliks[1] < logliks[3] < logliks["partial"] < logliks[4]
    close(scalings.table["BIC"], -2 * logliks + scalings.table["npar"] * np.log(1500))


def test_a_groups_total_weight_is_irrelevant(scalings):
    other = pyirt.compare_scalings(
        DATA[ITEMS], DATA["country"], DATA["weight"] * DATA["country"] ** 3
    )
    close(other.scores("WLE"), scalings.scores("WLE")[[1, 2, 3, 4]], atol=1e-6)


@pytest.mark.parametrize("true", [1, 2, 3, 4])
def test_bic_picks_the_true_scaling(true):
    data = simulated(Design(true, 5, 15_000), 2)
    assert (
        pyirt.compare_scalings(data[ITEMS], data["country"], data["weight"], total="effective").best
        == true
    )


def test_free_moments_are_recovered_under_free_slopes():
    random = np.random.default_rng(0)
    items = pd.DataFrame({"a": 1.2, "b1": [-1.5, -1, -0.5, 0, 0.2], "b2": [0, 0.5, 1, 1.5, 0.4]})
    first = pyirt.from_coef(items, "gpcmIRT").simulate(20_000, seed=random)
    second = pyirt.from_coef(items.assign(a=0.8), "gpcmIRT").simulate(
        theta=random.normal(0.5, 1.3, 20_000), seed=random
    )
    data, group = np.vstack([first, second]), np.repeat([1, 2], 20_000)
    fit = pyirt.compare_scalings(data, group, free_means=True, free_var=True).fits[2]
    close([*np.ravel(fit.latent.means), *np.ravel(fit.latent.cov)], [0, 0.5, 1, 1.69], atol=0.1)


def test_an_item_that_runs_the_other_way_is_refused():
    with pytest.raises(DataError, match="Higher codes of 'supports' go with lower"):
        pyirt.compare_scalings(DATA[ITEMS].assign(supports=2 - DATA["supports"]), DATA["country"])


def test_the_index_is_ieas_own(shared_file):
    data = pd.read_csv(shared_file("timss2019_turkiye.csv")).dropna(subset=ITEMS)
    scores = pyirt.compare_scalings(data[ITEMS], None, data["HOUWGT"]).scores("WLE")
    assert round(scores[1].corr(data["ASBGHRL"]), 4) == 0.9991


def test_variances_of_slopes_have_chi_square_tests_and_f_ratios(scalings):
    table, slopes = scalings.slope_variances(t=0.02), scalings.slopes(4)["books"]
    row, spread = table.loc[("groups", "books")], 2 * slopes.var()
    expected = [slopes.var(), 2, spread / 0.02, stats.chi2.sf(spread / 0.02, 2)]
    close(row, [*expected, *(spread / stats.chi2.ppf([0.975, 0.025], 2))])
    close(pyirt.variance_test(slopes, 0.02).iloc[0], row)
    ratio = pyirt.variance_ratios(table[:2]).iloc[0]
    below = stats.f.cdf(table["variance"].iloc[0] / table["variance"].iloc[1], 2, 4)
    close(ratio["p"], 2 * min(below, 1 - below))


@pytest.mark.parametrize("weighting", ["reml", "survey"])
def test_the_study_is_its_parts_put_together(weighting):
    data = simulated(Design(4, 2, 1600, school_size=20, missing=0), 0)
    whole = analysed(data, values=VALUES[:2], weighting=weighting)
    data["index"] = pyirt.compare_scalings(data[ITEMS], data["country"], data["weight"]).scores()[4]
    data = data[data["country"] == 2]
    for name in ("index", "sex"):
        data[f"{name}_mean"] = pyirt.cluster_means(data[name], data["school"], data["weight"])
        data[name] = pyirt.center_within(data[name], data["school"], data["weight"])
    options = {
        "weights" if weighting == "reml" else "survey_weights": data["weight"]
        / data["weight"].mean()
    }
    formula = "{} ~ index + sex + index_mean + sex_mean + (index | school)"
    fits = [pyirt.mixed_model(formula.format(value), data, **options) for value in VALUES[:2]]
    columns = ["estimate", "se", "df", "fmi"]
    close(whole.coefficients.xs((2, 4))[columns], pyirt.pool(fits)[columns], rtol=1e-6)
    close(
        whole.random_cov.loc[(2, 4), "G index"], np.mean([fit.g[1, 1] for fit in fits]), rtol=1e-6
    )


def test_errors_are_widened_by_the_variance_between_scalings(found):
    rows = found.coefficients.xs((2, "index"), level=("group", "term"))
    close(rows["se_widened"] ** 2, rows["se"] ** 2 + rows["estimate"].var())
    close(found.variances().loc[(2, "index"), "variance"], rows["estimate"].var())


def test_the_published_f_test_follows_its_formula():
    first, second = (
        pyirt.mixed_model(f"{v} ~ sex + weight + (1 | school)", DATA) for v in VALUES[:2]
    )
    unscaled = first.covariance[1, 1] / first.sigma2 + second.covariance[1, 1] / second.sigma2
    f = (
        (first.estimates[1] - second.estimates[1] - 0.5) ** 2
        / unscaled
        / np.mean([first.sigma2, second.sigma2])
    )
    close(
        pyirt.fixed_effects_test(first, second, [[0, 1, 0], [0, 2, 0]], [0.5, 1]),
        [f, 1, 3000, stats.f.sf(f, 1, 3000)],
    )


def test_the_test_of_g_minimises_its_discrepancy(found):
    fits = [found.pooled[1, name] for name in (1, 2, 3, 4)]

    def discrepancy(values):
        common = fits[0].g * (1 + values[np.array([[0, 1], [1, 2]])])
        gaps = [np.linalg.solve(fit.g, fit.g - common) for fit in fits]
        return sum(np.trace(gap @ gap) / 8 for gap in gaps)

    least = optimize.minimize(discrepancy, np.zeros(3), method="Nelder-Mead", tol=1e-12).fun
    close(
        found.cov_tests().loc[1],
        [least, 3996 * least, 9, stats.chi2.sf(3996 * least, 9)],
        rtol=1e-6,
    )


def test_the_bootstrap_has_the_spread_between_samples():
    def study(seed):
        design = Design(1, 2, 1200, school_size=20, missing=0, alike=True)
        return analysed(simulated(design, seed), values=VALUES[:1], m=1)

    gaps = [study(seed).main_table()[[1, 2]] @ [1, -1] for seed in range(25)]
    key = {"key": (1, 2, "index"), "level": ("first", "second", "term")}
    table = pd.concat(study(seed).bootstrap(10).xs(**key) for seed in range(8))
    close(table["difference"], np.ravel(gaps[:8]))
    close(np.sqrt(np.mean(table["se"] ** 2)), np.std(gaps), rtol=0.3)


def test_a_covariate_without_variation_in_schools_keeps_only_its_mean():
    single_sex = DATA.assign(sex=DATA["sex"].mask(DATA["country"] == 3, DATA["school"] % 2))
    found = analysed(single_sex, values=VALUES[:1], m=1)
    assert "'sex' is unknown or adds nothing, and is left out, in the groups 3." in found.notes
    assert list(found.coefficients.xs((3, 1)).index) == [
        "(Intercept)",
        "index",
        "index_mean",
        "sex_mean",
    ]


def printed(capsys, *arguments):
    assert main(["scalings", *map(str, arguments), "--format", "csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=[0, 1, 2])


def test_the_command_writes_a_report_in_which_names_stay_text(tmp_path, capsys):
    DATA.assign(country=DATA["country"].map({1: "<b>", 2: "=1+1", 3: "$x_$"})).to_csv(
        tmp_path / "p.csv", index=False
    )
    table = printed(
        capsys, tmp_path / "p.csv", *COLUMNS, "--report", tmp_path / "r.html", "--bootstrap", 10
    )
    assert set(table.index.unique(0)) == {"<b>", "'=1+1", "$x_$"}
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "<b>" not in page
    assert all(part in page for part in ("&lt;b&gt;", "Bootstrap of schools", "data:image/png"))


def test_the_command_takes_a_missing_code_for_one_column(tmp_path, capsys):
    gappy = DATA.assign(sex=DATA["sex"].mask(DATA.index % 50 == 0))
    gappy.to_csv(tmp_path / "empty.csv", index=False)
    gappy.fillna({"sex": 3, "books": 3.5}).to_csv(tmp_path / "coded.csv", index=False)
    codes = ["--missing", "SEX=3", "--missing", "books=3.5"]
    expected = printed(capsys, tmp_path / "empty.csv", *COLUMNS)
    close(printed(capsys, tmp_path / "coded.csv", *COLUMNS, *codes), expected)


@pytest.fixture
def iea_files(tmp_path):
    """A file of pupils and one of homes for each country, with codes from 1 and declared ones."""
    data = DATA.assign(
        IDCNTRY=DATA["country"], IDSTUD=np.arange(3000) % 1000, supports=2 - DATA["supports"]
    )
    data[ITEMS] = (data[ITEMS] + 1).fillna(9)
    for country, rows in data.groupby("country"):
        homes = rows[["IDCNTRY", "IDSTUD", *ITEMS[1:]]][::-1]
        for kind, table in (("asg", rows.drop(columns=ITEMS[1:])), ("ash", homes)):
            declared = {item: [9.0] for item in ITEMS if item in table}
            pyreadstat.write_sav(
                table, str(tmp_path / f"{kind}{country}.sav"), missing_ranges=declared
            )
    return sorted(tmp_path.iterdir())


def test_ieas_files_give_the_results_of_one_table(found, iea_files, capsys):
    options = [*COLUMNS, "--items", ",".join(ITEMS), "--reverse", "supports"]
    close(printed(capsys, *iea_files, *options), found.coefficients, rtol=1e-6)


@pytest.mark.parametrize(
    ("chosen", "options", "message"),
    [
        (range(6), [], "Higher codes of 'supports'"),
        (range(6), ["--person", "IDSTUD"], "missing or repeated in"),
        (range(5), ["--reverse", "supports"], "Only 0% of the rows in"),
        (range(3), [], "no column 'child_books'"),
        (range(6), ["--covariates", "books"], "'books' is named more than once"),
        (range(6), ["--report", "r.pdf"], "must end in .html"),
    ],
)
def test_files_that_do_not_fit_together_are_refused(iea_files, capsys, chosen, options, message):
    files = [str(iea_files[number]) for number in chosen]
    assert main(["scalings", *files, *COLUMNS, "--items", ",".join(ITEMS), *options]) == 2
    assert message in capsys.readouterr().err


def test_a_file_that_is_not_spss_is_named(tmp_path):
    (tmp_path / "a.sav").write_text("a,b\n1,0\n")
    with pytest.raises(DataError, match="cannot be read as an SPSS file"):
        pyirt.read_responses(tmp_path / "a.sav")
    with pytest.raises(ModelError, match="two or more groups"):
        pyirt.compare_scalings(DATA[ITEMS], free_means=True)


def test_one_huge_weight_is_named_with_its_group():
    weights = DATA["weight"].mask(DATA.index == 1500, 999)
    with warnings.catch_warnings(action="ignore"):
        notes = pyirt.compare_scalings(DATA[ITEMS], DATA["country"], weights).notes
    assert re.search("In group 2, .* so uneven .* in row 1500", "\n".join(notes))


def test_a_top_code_that_means_not_applicable_is_refused():
    items = DATA[ITEMS].assign(books=DATA["books"].mask(DATA.index % 7 == 0, 5))
    with pytest.raises(DataError, match="top code of 'books', 5"):
        pyirt.compare_scalings(items, DATA["country"])
    assert pyirt.compare_scalings(items, DATA["country"], check_codes=False).fits[1].npar == 19


@pytest.mark.parametrize(("column", "code"), [("pv1", 9999), ("pv2", 999), ("sex", 9)])
def test_codes_in_outcomes_and_covariates_are_refused(column, code):
    with pytest.raises(DataError, match=f"{code} lie far"):
        analysed(DATA.assign(**{column: DATA[column].mask(DATA.index % 9 == 0, code)}))


def test_covariates_that_a_group_lacks_are_left_out_there():
    language = np.where(
        DATA["country"] == 2,
        np.take(["b", "c"], DATA.index % 2),
        np.take(list("abc"), DATA.index % 3),
    )
    covariates = pd.DataFrame({"language": language, "sex": DATA["sex"].mask(DATA["country"] == 3)})
    with pytest.warns(pyirt.DataWarning, match="stays missing"):
        found = pyirt.scaling_sensitivity(
            DATA[ITEMS], DATA["country"], DATA["school"], DATA["pv1"], covariates=covariates, m=2
        )
    terms = {group: set(found.coefficients.xs((group, 1)).index) for group in (1, 2, 3)}
    assert terms[1] - terms[2] == {"language_c", "language_b_mean", "language_c_mean"}
    assert terms[1] - terms[3] == {"sex", "sex_mean"}
    assert len(found.fixed_tests(["index"])) == 18
    with pytest.raises(ModelError, match="list of their names"):
        found.fixed_tests([[0, 1]])


def test_the_tests_match_terms_by_name():
    formulas = (
        "pv1 ~ books + sex + (1 | school) + (0 + books | school)",
        "pv1 ~ sex + books + (0 + books | school) + (1 | school)",
    )
    fits = [pyirt.mixed_model(formula, DATA.dropna()) for formula in formulas]
    close([pyirt.fixed_effects_test(*fits)["F"], pyirt.random_cov_test(fits)["F"]], 0, atol=1e-9)


def test_a_file_of_schools_is_joined_by_school(iea_files, tmp_path, capsys):
    schools = DATA.groupby(["country", "school"])["weight"].mean().rename("size").reset_index()
    schools.rename(columns={"country": "IDCNTRY"})[::-1].to_csv(tmp_path / "acg.csv", index=False)
    options = [
        *COLUMNS,
        "--items",
        ",".join(ITEMS),
        "--reverse",
        "supports",
        "--covariates",
        "size",
    ]
    sizes = DATA.merge(schools)[["size"]]
    columns = DATA[ITEMS], DATA["country"], DATA["school"], DATA[VALUES[:2]]
    expected = pyirt.scaling_sensitivity(*columns, covariates=sizes, survey_weights=DATA["weight"])
    close(
        printed(capsys, *iea_files, tmp_path / "acg.csv", *options),
        expected.coefficients,
        rtol=1e-6,
    )
