"""Norms come back from their files exactly."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyirt
import r_bridge
from validation.recipes import NormRecipe

STUDY = NormRecipe(5, 100, 30, exact_ages=True).study()
RAW, GROUP, AGE = STUDY.raw, STUDY.group, STUDY.options["age"]
TIMES = np.exp(RAW / 10 + np.sin(np.arange(RAW.size)) / 20)
SMOOTH = 20 + AGE + np.random.RandomState(0).normal(size=AGE.size)
HEAPED = np.array([0, 1, 5, 10, 11, 20, 50, 51, 100, 300, 301])[RAW // 3]
METHODS = {
    "items": lambda: pyirt.fit_norms(RAW, AGE, 30),
    "smooth": lambda: pyirt.fit_norms(SMOOTH, AGE, descend=True, scale="percentile"),
    "ranks": lambda: pyirt.fit_norms(HEAPED, AGE, real=HEAPED),
    "no ages": lambda: pyirt.fit_norms(SMOOTH, scale=(10, 3)),
    "polynomial": lambda: pyirt.cnorm(RAW, GROUP, scale="IQ", compat=True),
    "beta-binomial": lambda: pyirt.cnorm_betabinomial(RAW, age=AGE, n=30),
    "sinh-arcsinh": lambda: pyirt.cnorm_shash(TIMES, age=AGE, delta_degree=None, delta=1.1),
    "table": lambda: pyirt.conventional_norms(RAW, age=AGE, width=1.0, start=1.5),
}
STORED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize("name", METHODS)
def test_a_round_trip_is_exact(name, tmp_path):
    (norms := METHODS[name]()).save(path := tmp_path / "norms.json")
    back, sample = pyirt.load(path), norms.sample
    assert name == "no ages" or f'"kind": "{name}"' in path.read_text("utf-8")
    raw, ages = sample.raw, sample.ages if sample.has_age else None
    np.testing.assert_array_equal(back.predict_norm(raw, ages), norms.predict_norm(raw, ages))
    age = 3.0 if sample.has_age else None
    for table in (
        lambda n: n.tables().long,
        lambda n: n.raw_table(age),
        lambda n: n.norm_table(age),
    ):
        pd.testing.assert_frame_equal(table(back), table(norms), check_exact=True)
    if name in ("polynomial", "table"):
        with pytest.raises(pyirt.ModelError, match="need the cases"):
            back.intervals(raw[:3], age)
    else:
        pd.testing.assert_frame_equal(back.intervals(raw[:3], age), norms.intervals(raw[:3], age))
    with pytest.raises(pyirt.DataError):
        back.predict_norm(raw[0], 30.0)
    assert (back.notes, repr(back).splitlines()[:2]) == (norms.notes, repr(norms).splitlines()[:2])
    back.save(again := tmp_path / "again.json")
    assert again.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("raw", [SMOOTH, TIMES])
def test_the_file_holds_no_case(raw, tmp_path):
    pyirt.fit_norms(raw, AGE).save(tmp_path / "norms.json")
    text = (tmp_path / "norms.json").read_text("utf-8")
    assert ('"ranks"' in text) == (raw is TIMES)
    assert sum(repr(float(score)) in text for score in raw) <= 2  # the ends of the range
    assert sum(f" {float(age)!r}," in text for age in AGE) <= 2


@pytest.mark.parametrize("name", METHODS)
def test_files_of_version_1_still_give_their_norms(name):
    raw, age, expected = json.loads((STORED / "norms1" / "expected.json").read_bytes())[name]
    norms = pyirt.load(STORED / "norms1" / f"{name.replace(' ', '-')}.json")
    assert norms.predict_norm(raw, age) == pytest.approx(expected, abs=1e-9)


@pytest.mark.filterwarnings("ignore::r_bridge.RWarning")
def test_norms_of_the_bridge_are_saved_as_native_ones(live_cnorm, tmp_path):
    for norms in (
        r_bridge.cnorm(RAW, GROUP, terms=4),
        r_bridge.cnorm_betabinomial(RAW, age=AGE, n=30),
    ):
        norms.save(tmp_path / "norms.json")
        back = pyirt.load(tmp_path / "norms.json")
        assert back.predict_norm([12, 20], 4) == pytest.approx(
            norms.predict_norm([12, 20], 4), abs=1e-5
        )
        assert back.notes[-1] == f"Fitted by cNORM {live_cnorm}."
