import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import pyirt
from pyirt.models.plots import TYPES

from support import responses

matplotlib.use("Agg")
NAMES = ["$\\x$", "<b>", "_hidden", "A very long label that says all about the item, number 4", 5]
DATA = responses(2000, 5, categories=3, groups=2).set_axis(NAMES, axis="columns")
FIT = pyirt.mirt(DATA)
GROUPS = pyirt.multiple_group(
    DATA, 1, np.array(["_a", "$b$$"] * 1000), invariance=[*NAMES[:2], "free_means"]
)


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_draws_with_awkward_names(kind):
    for fit, group in ((FIT, None), (GROUPS, "_a" if kind == "wright" else None)):
        axes = np.ravel(fit.plot(kind, group=group))
        axes[0].figure.canvas.draw()
        assert axes.size == (5 if kind in TYPES[3:-1] else 1)


def test_the_lines_are_the_models_curves():
    theta, heights = FIT.plot("info", theta_lim=(-2, 3)).lines[0].get_data()
    assert (theta[0], theta[-1]) == pytest.approx((-2, 3))
    np.testing.assert_allclose(heights, FIT.testinfo(theta))
    ax = pyplot.subplots()[1]
    assert FIT.plot("trace", "<b>", ax=ax) is ax
    curves = FIT.probtrace(ax.lines[0].get_xdata(), "<b>")
    np.testing.assert_allclose(np.transpose([line.get_ydata() for line in ax.lines]), curves)
    first, second = GROUPS.plot("itemscore", NAMES[1:3])
    assert [np.allclose(*(line.get_ydata() for line in ax.lines)) for ax in (first, second)] == [
        1,
        0,
    ]


def test_observed_scores_follow_a_true_model_and_not_a_wrong_one():
    def largest_gap(fit):
        ax = fit.plot("empirical", "Item_1")
        theta, observed = ax.lines[-1].get_data()
        return np.abs(observed - fit.expected_item(theta, "Item_1").iloc[:, 0]).max()

    data = pyirt.simdata([3, 1, 1, 1, 1, 1], 0, 20_000, seed=1)
    assert largest_gap(pyirt.mirt(data)) < 0.025 < 0.05 < largest_gap(pyirt.mirt(data, 1, "Rasch"))


def test_a_wright_map_holds_the_thresholds():
    conditional = pyirt.pcmodel(DATA)
    for result, table in (
        (FIT, FIT.coef(irt_pars=True).iloc[:, 1:]),
        (conditional, conditional.threshpar()),
    ):
        ax = result.plot("wright") if result is FIT else result.plot()
        drawn = np.concatenate([line.get_ydata() for line in ax.lines if line.get_marker() == "o"])
        np.testing.assert_allclose(np.sort(drawn), np.sort(table, axis=None))


def test_long_names_stay_distinct():
    names = [f"How often did you feel that item {n} was rather too long to read?" for n in range(5)]
    axes = pyirt.mirt(DATA.set_axis(names, axis="columns")).plot("trace")
    assert [ax.get_title()[:3] for ax in axes] == [f"…{n} " for n in range(5)]


def test_what_cannot_be_drawn_is_refused():
    published = pyirt.from_coef(pd.DataFrame({"a": np.ones(201), "b": 0.0}), "2PL")
    assert published.plot("wright").get_title() == "Wright map"
    for call, fault in {
        lambda: published.plot("trace"): "up to 200 items",
        lambda: published.plot("empirical", "Item_1"): "needs responses",
        lambda: FIT.plot("curves"): "type='curves' is not known",
        lambda: GROUPS.plot("wright"): "of one group",
        lambda: FIT.plot("trace", ax=pyplot.subplots()[1]): "an Axes for each of 5",
    }.items():
        with pytest.raises(pyirt.ModelError, match=fault):
            call()


def test_the_report_stands_alone_and_says_what_it_leaves_out(tmp_path):
    FIT.to_html(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 4
    assert ("<b>" in page, "&lt;b&gt;" in page, "S_X2" in page) == (False, True, True)
    pyirt.mirt(responses(items=3)).to_html(tmp_path / "fit.html")
    assert "The model: left out." in (tmp_path / "fit.html").read_text("utf-8")
