"""A category that one group never chose."""

import numpy as np
import pytest

import pyirt
from validation.recipes import ItemRecipe

GROUP = np.arange(1600) % 2


def lacking(*categories):
    """Group 1's answers in these categories of item 1 go to its commonest other one."""
    data = ItemRecipe(1600, 5, categories=4).for_mirt("graded").data
    lost = data["item 1"].isin(categories) & (GROUP == 1)
    data.loc[lost, "item 1"] = min(
        {0, 1, 2, 3} - set(categories), key=lambda c: abs(c - categories[0])
    )
    return data


@pytest.mark.filterwarnings("ignore::pyirt.DataWarning")
@pytest.mark.parametrize("categories", [(0,), (1,), (3,), (1, 2), (0, 3), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("itemtype", ["graded", "gpcm", "nominal"])
def test_the_fit_is_the_limit_and_can_be_passed_back(itemtype, categories):
    data = lacking(*categories)
    fit = pyirt.multiple_group(data, group=GROUP, itemtype=itemtype, se=True)
    apart = [pyirt.mirt(data[n == GROUP], itemtype=itemtype) for n in (0, 1)]
    assert fit.converged
    assert fit.npar == sum(each.npar for each in apart)
    # Alone, a gpcm item closes a gap in its codes, and so is another model.
    if itemtype != "gpcm" or 0 in categories or 3 in categories:
        assert fit.loglik == pytest.approx(sum(each.loglik for each in apart), abs=1e-3)
    assert np.nanmax(np.abs(fit.coef())) < 10
    assert fit.parameters.se.max() < 2
    assert any("item 1 in group 1" in note for note in fit.notes)
    for max_iter in (0, None):
        options = {"itemtype": itemtype, "pars": fit.parameters, "max_iter": max_iter}
        again = pyirt.multiple_group(data, group=GROUP, **options)
        assert again.loglik == pytest.approx(fit.loglik, abs=1e-3)
        assert again.coef().isna().equals(fit.coef().isna())

    assert fit.fscores().F1.notna().all()
    with pytest.raises(
        pyirt.DataError, match=f"no estimate for code {categories[0]} of item 'item 1'"
    ):
        fit.fscores(data=data, group=1)


def test_only_what_the_category_determines_is_lost():
    anchors = ["item 0", "item 2", "free_means", "free_var"]
    fit = pyirt.multiple_group(lacking(3), group=GROUP, invariance=anchors)
    assert fit.coef().isna().stack().loc[lambda lost: lost].index.tolist() == [(1, "item 1", "d3")]


def test_a_shared_item_needs_no_answers_from_one_group():
    fit = pyirt.multiple_group(lacking(3), group=GROUP, invariance=["item 1"])
    assert fit.coef().notna().all(axis=None)


def test_a_type_without_such_a_limit_is_refused():
    with pytest.raises(pyirt.ModelError, match="'item 1' is not estimable in group 1"):
        pyirt.multiple_group(lacking(1), group=GROUP, itemtype="gpcmIRT")


def test_a_limit_is_never_taken_for_an_estimate():
    data = lacking(3)
    fit = pyirt.mirt(data, survey_weights=data["item 1"] > 0)
    with pytest.raises(pyirt.ModelError, match="no estimate of 'd1 of item 1'"):
        pyirt.fixed_calib(data, fit)
    with pytest.raises(pyirt.ModelError, match="only a limit for 'd1 of item 1'"):
        pyirt.mirt(data, pars=fit.parameters)
