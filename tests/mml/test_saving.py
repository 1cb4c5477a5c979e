import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyirt
from validation.factor_recipes import FactorRecipe
from validation.recipes import ItemRecipe

from support import responses

pytestmark = pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
FIRST_VERSION = Path(__file__).parents[1] / "saved" / "version1.json"
STUDIES = {
    "priors": ItemRecipe(400, 6, guessing=0.2).for_mirt("3PL"),
    "a constant item": ItemRecipe(300, 6, missing="empty", first_code=1, categories=3).for_mirt(
        "mixed"
    ),
    "a rating scale": ItemRecipe(300, 5, categories=4).for_mirt("grsm"),
    "clusters": ItemRecipe(300, 5, weights="survey").for_mirt("2PL", extra="design"),
    "a histogram": ItemRecipe(400, 9, skew=0.5).for_mirt("2PL", extra="histogram"),
    "exploratory": FactorRecipe(500, 8, kind="exploratory", categories=3).study("graded"),
    "factors in groups": FactorRecipe(600, 8, groups=2).study("2PL", True, "scalar"),
}


def saved_and_loaded(model, folder):
    model.save(folder / "model.json")
    return pyirt.load(folder / "model.json")


@pytest.mark.parametrize("name", STUDIES)
def test_a_round_trip_is_exact(name, tmp_path):
    data, options = STUDIES[name].data, STUDIES[name].options
    call = pyirt.multiple_group if "group" in options else pyirt.mirt
    fit = call(data, **options, se=True)
    model, persons = saved_and_loaded(fit, tmp_path), {"data": data, "group": options.get("group")}
    for view in (
        lambda m: m.parameters,
        lambda m: m.vcov,
        lambda m: m.confint(),
        lambda m: m.summary(),
        lambda m: m.fscores(**persons),
    ):
        pd.testing.assert_frame_equal(view(model), view(fit), check_exact=True)
    assert (model.loglik, model.bic, model.notes) == (fit.loglik, fit.bic, fit.notes)
    assert str(model).splitlines()[1:] == str(fit).splitlines()[1:]


def test_names_codes_and_what_a_group_never_saw_are_kept(tmp_path):
    data = responses(items=4, categories=3).set_axis([7, ("a", 1), "größe", "=1+1"], axis=1) * 2
    group = np.arange(300) % 2
    data.loc[(group == 1) & (data[7] == 4), 7] = 2
    data.iloc[5, 2] = 99
    fit = pyirt.multiple_group(pyirt.Responses(data, missing=99), group=group)
    model = saved_and_loaded(fit, tmp_path)
    assert model.coef().equals(fit.coef())
    assert model.fscores(data=data, group=group).equals(fit.fscores())
    with pytest.raises(pyirt.DataError, match="no estimate for code 4 of item 7"):
        model.fscores(data=data, group=1)


def test_the_first_version_still_opens():
    model = pyirt.load(FIRST_VERSION)
    assert (model.npar, model.table.factors, model.table.groups) == (18, ("A", "B"), (0, 1))
    assert model.loglik == pytest.approx(-3203.7585631, abs=1e-6)
    np.testing.assert_allclose(
        model.fscores(data=[[1, 0, 1, 1, 0, 1]], group=1),
        [[0.302628, 0.697395, 0.63095, 0.637259]],
        atol=1e-5,
    )
    assert model.confint().shape == (30, 4)


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    (path := tmp_path / "model.json").write_text("old")
    data = responses()
    regression = pyirt.mirt(data, covdata=pd.DataFrame({"x": np.arange(300) % 5}), formula="~ x")
    dated = pyirt.mirt(data.set_axis(pd.date_range("2020-01-01", periods=8), axis=1))
    for model in (regression, dated):
        with pytest.raises(pyirt.ModelError, match="cannot be saved"):
            model.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.json", "old")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:500], "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade pyirt"),
        (lambda text: text.replace('"name": "a2"', '"name": "a3"', 1), "not those of its items"),
        (lambda text: text.replace('"value"', '"worth"', 1), "it lacks 'value'"),
        (lambda text: "[1, 2]", "no model of pyirt"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message, tmp_path):
    (tmp_path / "x.json").write_text(change(FIRST_VERSION.read_text()))
    with pytest.raises(pyirt.DataError, match=message):
        pyirt.load(tmp_path / "x.json")


@settings(max_examples=8 * settings().max_examples)
@given(st.data())
def test_any_one_change_gives_a_model_or_a_data_error(tmp_path_factory, data):
    place = document = json.loads(FIRST_VERSION.read_text())
    while True:
        key = data.draw(
            st.sampled_from(list(place if isinstance(place, dict) else range(len(place))))
        )
        if not (
            place[key] and isinstance(place[key], dict | list) and data.draw(st.integers(0, 5))
        ):
            break
        place = place[key]
    place[key] = data.draw(st.sampled_from([None, -1, 2.5, 1e300, "x", [], {}, [[0]], True]))
    (path := tmp_path_factory.getbasetemp() / "changed.json").write_text(json.dumps(document))
    with contextlib.suppress(pyirt.DataError):
        assert np.isfinite(pyirt.load(path).table.value).all()
