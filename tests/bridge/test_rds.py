"""Models cross the bridge both ways."""

import gzip
import os
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest

import pyirt
import r_bridge
from r_bridge import routing
from validation.factor_recipes import FactorRecipe
from validation.recipes import ItemRecipe

from support import norm_sample, responses, run_python

pytestmark = pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
ODD_NAMES = ['a"); stop("', "größe", "=1+1", "<b>", "item 5", "x.1", "7", "_"]
BINARY, GRADED = ItemRecipe(300, 6, guessing=0.15), ItemRecipe(400, 5, categories=3)
IN_GROUPS = ItemRecipe(600, 5, categories=3, groups=2, missing="random")
STUDIES = {
    "2PL, blank rows, a constant item": ItemRecipe(200, 6, missing="empty").for_mirt("2PL"),
    "Rasch, counts, from 1": ItemRecipe(200, 6, weights="counts", first_code=1).for_mirt("Rasch"),
    "4PL with priors": BINARY.for_mirt("4PL"),
    "mixed, weighted": ItemRecipe(400, 6, categories=4, weights="survey").for_mirt("mixed"),
    "rsm": GRADED.for_mirt("rsm"),
    "grsm": GRADED.for_mirt("grsm"),
    "gpcmIRT": GRADED.for_mirt("gpcmIRT"),
    "groups": IN_GROUPS.for_mirt("graded", True, "anchors"),
    "regression": GRADED.for_mirt("gpcm", extra="regression"),
    "histogram": ItemRecipe(400, 8, skew=0.6).for_mirt("2PL", extra="histogram"),
    "two factors": FactorRecipe(500, 8, 1.6).study("2PL"),
    "exploratory": FactorRecipe(500, 7, 1.6, kind="exploratory").study("2PL"),
    "bifactor": FactorRecipe(800, 10, kind="bifactor").study("2PL"),
}


def fitted(name, **options):
    study = STUDIES[name]
    has = study.options.__contains__
    call = (
        pyirt.bfactor if has("specific") else pyirt.multiple_group if has("group") else pyirt.mirt
    )
    return call(study.data, **study.options, **options)


def in_plain_r(package, code, folder):
    """Runs in an R that knows nothing of the bridge. Returns the tables that `out` wrote."""
    variables = routing.package(package).environment.variables() | {"LANG": "C.UTF-8"}
    start = f"library({package}); out <- function(x, n) write.csv(x, paste0(n, '.out'))"
    script = folder / "script.R"
    script.write_text(f"{start}\noptions(digits = 17)\n{code}", "utf-8")
    done = subprocess.run(
        ["Rscript", script], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return {path.stem: pd.read_csv(path, index_col=0) for path in folder.glob("*.out")}


def assert_same(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", STUDIES)
def test_a_round_trip_keeps_the_model_and_its_scores(live_mirt, name, tmp_path):
    fit = fitted(name, se=name != "histogram")
    r_bridge.save_rds(fit, tmp_path / "fit.rds")
    back = r_bridge.load_rds(tmp_path / "fit.rds")
    pd.testing.assert_frame_equal(back.coef(), fit.coef(), rtol=0, atol=1e-12)
    pd.testing.assert_frame_equal(back.fscores(), fit.fscores(), rtol=0, atol=1e-9)
    assert (back.converged, back.notes) == (fit.converged, fit.notes)
    assert back.loglik == pytest.approx(fit.loglik, abs=1e-3)
    assert (back.npar, back.bic) == (fit.npar, pytest.approx(fit.bic, abs=2e-3))
    if name != "histogram":
        assert_same(back.vcov, fit.vcov)


def test_mirts_own_functions_work_on_a_native_fit(live_mirt, tmp_path):
    data = responses(first_code=1).set_axis(ODD_NAMES, axis="columns")
    fit = pyirt.mirt(data, se=True, compat=True)
    blanks, groups = (
        fitted("2PL, blank rows, a constant item", compat=True),
        fitted("groups", compat=True),
    )
    for name, each in {"fit": fit, "blanks": blanks, "groups": groups}.items():
        r_bridge.save_rds(each, tmp_path / f"{name}.rds")
    code = """
    m <- readRDS("fit.rds"); print(m); summary(m)
    out(coef(m, simplify = TRUE)$items, "coef"); out(coef(m, printSE = TRUE)[[2]], "errors")
    out(fscores(m, full.scores.SE = TRUE), "scores"); out(itemfit(m)$S_X2, "itemfit")
    out(fscores(m, response.pattern = matrix(c(2, 1), 2, 8)), "new")
    pdf("plots.pdf"); print(plot(m)); print(plot(m, type = "trace")); print(itemplot(m, 1))
    out(fscores(readRDS("blanks.rds")), "blanks")
    g <- readRDS("groups.rds"); out(fscores(g), "groups"); out(names(coef(g)), "names")
    print(plot(g))
    """
    found = in_plain_r("mirt", code, tmp_path)
    assert list(found["coef"].index) == ODD_NAMES
    assert_same(found["coef"], fit.coef())
    assert_same(found["errors"].loc["SE"][:2], fit.parameters["se"][2:4])
    assert_same(found["scores"], fit.fscores())
    assert_same(found["itemfit"]["x"], fit.itemfit()["S_X2"], 1e-8)
    assert_same(found["new"], fit.fscores(data=np.tile([[2], [1]], 8)))
    assert_same(found["blanks"], blanks.fscores()[["F1"]])
    assert_same(found["groups"], groups.fscores()[["F1"]])
    assert list(found["names"]["x"]) == [0, 1]
    assert (tmp_path / "plots.pdf").stat().st_size > 5000


def test_an_export_says_when_mirt_will_score_otherwise(live_mirt):
    fit = fitted("histogram")
    with pytest.warns(pyirt.DataWarning, match="differ from pyirt's by up to"):
        assert np.abs(r_bridge.call("fscores", fit) - fit.fscores()[["F1"]]).max(axis=None) > 0.05
    assert_same(r_bridge.call("extract.mirt", fit, "BIC"), fit.bic, 1e-3)


def test_a_model_without_responses_crosses_with_a_warning(new_mirt, tmp_path):
    data = GRADED.draw()[0].replace({2: 5}).set_axis(range(5), axis="columns")
    pyirt.mirt(pyirt.Responses(data, real=[5])).save(tmp_path / "model.json")
    model = pyirt.load(tmp_path / "model.json")
    with pytest.warns(pyirt.DataWarning) as caught:
        r_bridge.save_rds(model, tmp_path / "model.rds")
    assert ["no gaps" in str(caught[0].message), "made-up" in str(caught[1].message)] == [True] * 2
    back = r_bridge.load_rds(tmp_path / "model.rds")
    assert not isinstance(back, pyirt.MirtFit)
    assert_same(back.fscores(data=data), model.fscores(data=data))


MIRT_FITS = {
    "guess": "mirt(d, 1, guess = 0.1, SE = TRUE)",
    "blank": "mirt(rbind(d[1:5, ], NA, NA, d), 1, 'Rasch')",
    "weighted": "mirt(d, 1, '3PLu', survey.weights = rep(1:2, 500), TOL = 0.01)",
    "mixed": "mirt(Science, 1, c('graded', 'gpcm', 'nominal', 'gpcmIRT'), SE = TRUE)",
    "grsm": "mirt(Science, 1, 'grsm', TOL = 0.01)",
    "groups": "multipleGroup(Science, 'F = 1-4\\nCONSTRAIN = (1-2, a1)', rep(c('z z', 'a'), 196), "
    "invariance = c('slopes', 'intercepts', 'free_means', 'free_var'), SE = TRUE)",
    "factors": "mirt(Science, 'A = 1-3\\nB = 3-4\\nCOV = A*B', TOL = 0.02)",
    "regression": "mirt(Science, 1, covdata = data.frame(x = sin(1:392), k = gl(2, 196)), "
    "formula = ~ x * k)",
    "ignored weights": "mirt(Science, 1, covdata = data.frame(x = sin(1:392)), formula = ~ x, "
    "survey.weights = rep(1:2, 196), TOL = 0.01)",
    "histogram": "mirt(d, 1, dentype = 'EH', quadpts = 15, TOL = 0.01)",
}


def test_models_that_mirt_fitted_score_as_in_r_without_r(live_mirt, tmp_path):
    code = "d <- expand.table(LSAT7)\n" + "\n".join(
        f"m <- {call}; saveRDS(m, '{name}.rds'); out(fscores(m, full.scores.SE = TRUE), '{name}')\n"
        f"out(unlist(m@Fit[c('logLik', 'AIC')]), '{name} fit')\n"
        f"out(sqrt(diag(vcov(m))), '{name} se')"
        for name, call in MIRT_FITS.items()
    )
    found = in_plain_r("mirt", code, tmp_path)
    for name, call in MIRT_FITS.items():
        fit = r_bridge.load_rds(tmp_path / f"{name}.rds", compat=True)
        assert_same(fit.fscores(), found[name])
        assert fit.notes[0] == "Fitted by mirt."
        assert_same([fit.loglik, fit.aic], found[f"{name} fit"]["x"], 1e-6)
        if "SE" in call:
            assert_same(np.sqrt(np.diag(fit.vcov)), found[f"{name} se"]["x"])
    code = "import sys, r_bridge; print(len(r_bridge.load_rds('groups.rds').fscores()))"
    code += "; assert 'r_bridge.session' not in sys.modules"
    assert run_python(code, cwd=tmp_path, env=os.environ | {"PYIRT_R_DIR": "none"}) == "392"


def test_what_pyirt_has_no_model_for_is_refused(old_mirt, tmp_path):
    code = """
    d <- expand.table(LSAT7)
    saveRDS(mirt(d, 1, "ideal", TOL = NaN), "ideal.rds"); saveRDS(d, "table.rds")
    saveRDS(mirt(Science, "F = 1-4\\nSTART = (2, d0, 0.5)", "gpcm", TOL = NaN), "d0.rds")
    opposite <- list(nconstrain = list(c(1, 5)))
    saveRDS(suppressWarnings(mirt(d, 1, technical = opposite, TOL = 0.05)), "opposite.rds")
    saveRDS(mirt(Science, 1, "grsm", grsm.block = c(1, 1, 2, 2), TOL = 0.1), "blocks.rds")
    saveRDS(mirt(d, 1, quadpts = 5), "coarse.rds")
    saveRDS(mirt(rbind(NA, d), 1, survey.weights = rep(1:7, 143), TOL = 0.1), "blank.rds")
    d[, 2] <- 3 * d[, 2]; saveRDS(mirt(d, 1), "gaps.rds")
    m <- mirt(d, 1); attr(m, "place") <- new.env()
    delayedAssign("trap", file.create("ran"), assign.env = attr(m, "place"))
    saveRDS(m, "trap.rds")
    """
    in_plain_r("mirt", code, tmp_path)
    for name, fault in {
        "ideal": "type 'ideal'",
        "table": "holds a",
        "opposite": "nconstrain",
        "blocks": "no blocks",
        "d0": "d0 = 0.5 of item 'Work'",
    }.items():
        with pytest.raises(pyirt.ModelError, match=f"{name}.rds: .*{fault}"):
            r_bridge.load_rds(tmp_path / f"{name}.rds")
    assert "mirt's log-likelihood" in str(r_bridge.load_rds(tmp_path / "coarse.rds").notes)
    assert len(r_bridge.load_rds(tmp_path / "blank.rds").fscores()) == 1001
    answers = pd.DataFrame([[1, 3, 0, 1, 1]], columns=[f"Item.{n}" for n in range(1, 6)])
    with pytest.raises(pyirt.DataError, match="code 3"):
        r_bridge.load_rds(tmp_path / "gaps.rds").fscores(data=answers)
    told = r_bridge.load_rds(tmp_path / "gaps.rds", codes={"Item.2": [0, 3]})
    assert_same(
        told.fscores(data=answers),
        r_bridge.load_rds(tmp_path / "trap.rds").fscores(data=answers.clip(0, 1)),
    )
    assert not (tmp_path / "ran").exists()

    whole, random = gzip.decompress((tmp_path / "gaps.rds").read_bytes()), np.random.default_rng(0)
    for number in range(40):
        damaged = bytearray(whole[: random.integers(len(whole))] if number % 4 == 0 else whole)
        for place in random.integers(len(damaged) or 1, size=3 * bool(damaged)):
            damaged[place] = random.integers(256)
        (tmp_path / "damaged.rds").write_bytes(damaged)
        try:
            assert len(r_bridge.load_rds(tmp_path / "damaged.rds").coef()) == 5
        except pyirt.PyirtError as error:
            assert "damaged.rds" in str(error)  # noqa: PT017


def test_models_that_psychotools_fitted(live_psychotools, tmp_path):
    code = """
    data(VerbalAggression); r <- VerbalAggression$resp[, 1:6]; b <- VerbalAggression$resp2[, 1:6]
    b[2, 3] <- NA
    fits <- list(rasch = raschmodel(b), rsm = rsmodel(r))
    fits$pcm <- pcmodel(r + 1, weights = rep(1:2, 158))
    for (n in names(fits)) {
      saveRDS(fits[[n]], paste0(n, ".rds")); out(coef(threshpar(fits[[n]]), type = "matrix"), n)
      out(c(personpar(fits[[n]], vcov = FALSE)), paste(n, "persons"))
    }
    fits$rsm$coefficients[1] <- 1; saveRDS(fits$rsm, "edited.rds")
    """
    found = in_plain_r("psychotools", code, tmp_path)
    for name in ("rasch", "pcm", "rsm"):
        fit = r_bridge.load_rds(tmp_path / f"{name}.rds")
        assert fit.itempar().index[0] == "S1WantCurse"
        assert_same(fit.threshpar(), found[name])
        assert_same(fit.personpar()["theta"], found[f"{name} persons"]["x"], 1e-5)
    with pytest.warns(pyirt.DataWarning, match="lowest is taken as 0"):
        from_zero = r_bridge.load_rds(tmp_path / "pcm.rds")
    answers = pd.DataFrame([[1, 2, 1, 1, 2, 1]], columns=from_zero.itempar().index)
    told = r_bridge.load_rds(tmp_path / "pcm.rds", codes=dict.fromkeys(answers, (1, 2, 3)))
    assert_same(
        told.as_model().fscores(data=answers), from_zero.as_model().fscores(data=answers - 1)
    )
    with pytest.raises(pyirt.ModelError, match="not that of its coefficients"):
        r_bridge.load_rds(tmp_path / "edited.rds")


def test_models_that_cnorm_fitted(live_cnorm, tmp_path):
    code = """
    raw <- c(18, 14, 20, 22); age <- c(2, 3.25, 4, 5)
    keep <- function(m, name, norms) { saveRDS(m, paste0(name, ".rds")); out(norms, name) }
    m <- cnorm(raw = elfe$raw, group = elfe$group, terms = 4, plot = FALSE)
    keep(m, "taylor", predictNorm(raw, age, m, 25, 75))
    keep(m$model, "bare", predictNorm(raw, age, m, 25, 75))
    m <- cnorm(raw = 30 - elfe$raw, group = elfe$group, scale = "IQ", descend = TRUE, plot = FALSE)
    keep(m, "descending", predictNorm(raw, age, m, 62.5, 137.5))
    m <- cnorm.betabinomial(elfe$group, elfe$raw, 28, plot = FALSE)
    keep(m, "counts", predict(m, age, raw))
    m <- cnorm.shash(elfe$group, elfe$raw, plot = FALSE)
    keep(m, "shash", predict(m, age, raw))
    m <- cnorm.shash(elfe$group, elfe$raw, delta_degree = NULL, delta = 1.2, plot = FALSE)
    keep(m, "fixed", predict(m, age, raw))
    """
    for name, theirs in in_plain_r("cNORM", code, tmp_path).items():
        norms = r_bridge.load_rds(tmp_path / f"{name}.rds")
        tolerance = 1e-9 if name in ("counts", "shash", "fixed") else 1e-5
        assert_same(norms.predict_norm([18, 14, 20, 22], [2, 3.25, 4, 5]), theirs["x"], tolerance)
        assert "1,400 cases" in repr(norms)
        assert len(norms.tables().long) > 28
        with pytest.raises(pyirt.DataError, match="outside the ages"):
            norms.predict_norm(10, 6)
        with pytest.raises(pyirt.ModelError, match="need the cases"):
            norms.intervals(10, 3)


def test_any_function_can_be_called_on_a_fit(live_mirt, tmp_path):
    data = responses().set_axis(ODD_NAMES, axis="columns")
    fit = pyirt.mirt(data, compat=True)
    tables = r_bridge.call("coef", fit, simplify=True, IRTpars=True)
    pd.testing.assert_frame_equal(tables["items"], fit.coef(irt_pars=True).rename_axis(None))
    assert_same(r_bridge.call("fscores", fit, full_scores_SE=True), fit.fscores())
    item = r_bridge.call("extract.item", fit, ODD_NAMES[0])
    assert_same(r_bridge.call("iteminfo", item, np.array([[0.5]])), fit.iteminfo([0.5]).iloc[0, 0])
    assert r_bridge.call("extract.mirt", r_bridge.mirt(data), "itemnames").tolist() == ODD_NAMES
    assert list(r_bridge.call("itemfit", fit, "X2")["item"]) == ODD_NAMES
    with pytest.warns(r_bridge.RWarning, match="names no argument which_item"):
        r_bridge.call("plot", fit, type="trace", which_item=1, figure=tmp_path / "100%.png")
    assert (tmp_path / "100%.png").read_bytes()[:4] == b"\x89PNG"
    counts = pd.DataFrame({"a": [0, 1], "b": [1, np.nan], "n": [2, 1]})
    assert_same(r_bridge.call("mirt::expand.table", counts), [[0, 1], [0, 1], [1, np.nan]])
    with pytest.raises(r_bridge.RError, match="mirt has no function nothing"):
        r_bridge.call("nothing", fit)
    with pytest.raises(pyirt.ModelError, match="name the function's package"):
        r_bridge.call("simdata", 1)


def test_calls_on_conditional_fits(live_psychotools):
    fit = pyirt.raschmodel(responses())
    pd.testing.assert_series_equal(
        r_bridge.call("itempar", fit), fit.itempar(), atol=1e-6, check_names=False
    )
    assert "Rasch model" in repr(r_bridge.call("summary", fit))


def test_calls_on_norms(live_cnorm):
    norms = pyirt.cnorm(*norm_sample())
    with warnings.catch_warnings(action="ignore", category=r_bridge.RWarning):
        found = r_bridge.call("predictNorm", [12, 20], [3, 4], norms, minNorm=25, maxNorm=75)
    assert_same(found, norms.predict_norm([12, 20], [3, 4]), 1e-5)
