"""Several factors against live mirt: its real data, and its faults against plain formulas."""

import numpy as np
import pytest

import pyirt
import r_bridge
import validation
from r_bridge import routing
from validation import MirtStudy
from validation.factor_recipes import KINDS, FactorRecipe
from validation.known import Known

from plain_factors import integrated, parts_of, related, simple_slopes, simulated
from support import assert_cites, deep

pytestmark = pytest.mark.filterwarnings("ignore::r_bridge.RWarning", "ignore::pyirt.DataWarning")
SPECIFIC = list(map(int, "23233212111313121133113133132312"))
DATA = simulated(simple_slopes(2, 4), related(2, 0.4), 500)


def items_of(factor):
    return ", ".join(str(item) for item, own in enumerate(SPECIFIC, 1) if own == factor)


def assert_passes_every_layer(study):
    report = validation.check(study)
    assert report.ok, report.diagnosis
    assert {row.verdict for row in report.rows if row.layer == 2} == {"agree"}


@pytest.mark.parametrize(
    "options",
    [
        {"model": 2},
        pytest.param({"model": "F1 = 1, 4\nF2 = 2, 3\nCOV = F1*F2"}, marks=deep),
        pytest.param(
            {"specific": [1, None, None, 1], "model2": "G = 1-4\nCONSTRAIN = (1, 4, a2)"},
            marks=deep,
        ),
    ],
)
def test_science(new_mirt, options):
    assert_passes_every_layer(MirtStudy("Science", r_bridge.dataset("mirt", "Science"), options))


@deep
@pytest.mark.parametrize(
    "options",
    [
        {"model": 2},
        {"model": 3},
        {"model": f"A = {items_of(1)}\nB = {items_of(2)}, {items_of(3)}\nCOV = A*B"},
        {"specific": SPECIFIC},
    ],
)
def test_sat12(new_mirt, options):
    key = np.array(list("14523121312421534414334135131545"), int)
    assert_passes_every_layer(
        MirtStudy("SAT12", (r_bridge.dataset("mirt", "SAT12") == key) * 1, options)
    )


@deep
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind(live_mirt, kind):
    factors = 3 if kind in ("simple", "bifactor") else 2
    assert_passes_every_layer(FactorRecipe(1500, 12, 1.4, kind=kind, factors=factors).study("2PL"))


def test_mirt_scores_exploratory_models_with_the_wrong_slopes(live_mirt):
    ours = pyirt.mirt(DATA, 2)
    options = {"model": 2, "pars": ours.parameters, "max_iter": 0}
    theirs = r_bridge.mirt(DATA, **options)
    right = integrated(DATA[:9], *parts_of(ours))[1]
    found = [fit.fscores(data=DATA[:9], rotate="none").to_numpy() for fit in (ours, theirs)]
    assert np.abs(found[0] - right).max() < 1e-6 < 0.1 < np.abs(found[1] - right).max()
    assert "scores of an exploratory model are wrong" in theirs.notes[-1]
    assert_cites(validation.check(MirtStudy("given", DATA, options)), Known.MIRT_EXPLORATORY_SCORES)


def test_rotations_are_rs_when_those_run_to_the_end(new_mirt, tmp_path):
    fit = pyirt.mirt(simulated(simple_slopes(3, 4), related(3, 0.4), 800, 3), 3)
    (script := tmp_path / "rotate.R").write_text(
        """finished <- function(x) lapply(list(
          promax = stats::promax(stats::varimax(x, eps = 1e-14)$loadings),
          oblimin = GPArotation::oblimin(x, eps = 1e-7, maxit = 1e5)
        ), function(found) unclass(found$loadings))"""
    )
    routing.package("mirt").call("source", file=str(script))
    found = routing.package("mirt").call("finished", x=fit.summary("none").to_numpy()[:, :3])
    for method, theirs in found.items():
        ours = fit.summary(method).to_numpy()[:, :3]
        np.testing.assert_allclose(np.sort(np.abs(ours)), np.sort(np.abs(theirs)), atol=1e-5)


def test_compare_aligns_the_signs(new_mirt):
    fits = [backend.mirt(DATA, 2) for backend in (pyirt, r_bridge)]
    assert (fits[0].coef()["a1"] * fits[1].coef()["a1"]).sum() < 0
    assert (report := validation.compare(*fits)).ok, report.diagnosis


@deep
def test_errors_off_the_peak_are_excused_only_if_they_agree_on_it(new_mirt, monkeypatch):
    shape = {"slope_spread": 0.25, "easiness": 0.7, "categories": 4, "correlation": 0.15}
    study = FactorRecipe(900, 8, 1.6, **shape, seed=652, kind="constrained").study("graded", True)
    assert_cites(validation.check(study), Known.MIRT_OFF_THE_PEAK)
    monkeypatch.setattr("pyirt.mml.multi.differences._STEP", 0.05)
    report = validation.check(study)
    assert not report.ok
    assert str(Known.MIRT_OFF_THE_PEAK) not in {row.note for row in report.rows}
