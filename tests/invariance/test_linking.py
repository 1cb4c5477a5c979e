from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit

import pyirt
from pyirt.invariance.constants import METHODS
from pyirt.items import ITEM_TYPES
from validation.recipes import ItemRecipe

import plain

close = np.testing.assert_allclose
ITEMS = {"a": [0.8, 1.4, 1.1, 1.9, 1.0], "b": [-1.2, -0.3, 0.1, 0.6, 1.4]}
TRUTH = pyirt.from_coef(ITEMS, "2PL")


def two_fits(model=TRUTH, n=3000):
    """The second group has the mean 0.5 and the SD 1.3."""
    random = np.random.default_rng(0)
    data = (
        model.simulate(theta=random.normal(*group, n), seed=random)
        for group in ((0, 1), (0.5, 1.3))
    )
    return [pyirt.mirt(each, 1, model.itemtypes, se=True) for each in data]


@pytest.mark.parametrize("itemtype", [*sorted(set(ITEM_TYPES) - {"3PL", "4PL"}), "mixed"])
def test_every_type_recovers_the_other_groups_mean_and_sd(itemtype):
    study = ItemRecipe(800, 6, categories=2 if itemtype == "2PL" else 3).for_mirt(itemtype)
    base, new = two_fits(pyirt.mirt(study.data, **study.options))
    is_rasch = itemtype in ("Rasch", "rsm")
    for method in METHODS[: 2 if itemtype in ("nominal", "mixed") else 4]:
        found = pyirt.link(base, new, method)
        assert abs(found.A - (1 if is_rasch else 1.3)) <= 3 * found.se_A < 0.35
        assert abs(found.B - 0.5) < 3 * found.se_B < 0.25
        assert found.items.adj_p.min() > 0.01
    data = study.data[:20]
    close(
        found.model.fscores(data=data).F1, found.A * new.fscores(data=data).F1 + found.B, atol=1e-7
    )


def test_the_constants_are_those_of_their_definitions():
    base, new = two_fits()
    (a1, b1), (a2, b2) = (fit.coef(irt_pars=True).to_numpy().T[:2] for fit in (base, new))
    theta = np.linspace(-5, 5, 51)

    def gaps(x):
        return expit(a1 * (theta[:, None] - b1)) - expit(
            a2 / x[0] * (theta[:, None] - x[0] * b2 - x[1])
        )

    def best(loss):
        return optimize.minimize(
            lambda x: np.exp(-(theta**2) / 2) @ loss(gaps(x)), [1, 0], tol=1e-12
        ).x

    units = {"mean-mean": a2.mean() / a1.mean(), "mean-sigma": b1.std() / b2.std()}
    expected = {name: [a, b1.mean() - a * b2.mean()] for name, a in units.items()}
    expected["Haebara"] = best(lambda g: (g**2).sum(axis=1))
    expected["Stocking-Lord"] = best(lambda g: g.sum(axis=1) ** 2)
    for method, constants in expected.items():
        found = pyirt.link(base, new, method)
        close([found.A, found.B], constants, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_the_errors_are_those_of_the_delta_method(method):
    fits, variance = two_fits(), 0
    for side, fit in enumerate(fits):

        def constants(x, side=side, fit=fit):
            moved = replace(fit, table=fit.table.with_values(np.append(x, [0, 1])))
            found = pyirt.link(*[fits[0], moved] if side else [moved, fits[1]], method)
            return np.array([found.A, found.B])

        slopes = plain.jacobian(constants, fit.table.value[:-2], 1e-4)
        variance += np.diag(slopes.T @ fit.vcov.to_numpy() @ slopes)
    found = pyirt.link(*fits, method)
    close([found.se_A, found.se_B], np.sqrt(variance), rtol=0.02)


def test_an_item_that_drifted_is_named_and_can_be_left_out_of_the_link():
    drifted = pyirt.from_coef(
        pd.DataFrame(ITEMS).assign(b=np.add(ITEMS["b"], [0, 0, 0.8, 0, 0])), "2PL"
    )
    new = pyirt.mirt(drifted.simulate(8000, seed=0), se=True)
    assert "'Item_3'" in pyirt.link(TRUTH, new).notes[0]
    found = pyirt.link(TRUTH, new, anchors=["Item_1", "Item_2", "Item_4", "Item_5"])
    assert found.items.index[found.items.adj_p < 0.01].tolist() == ["Item_3"]
    assert abs(found.B) < 3 * found.se_B


def test_without_errors_there_are_no_tests():
    found = pyirt.link(TRUTH, pyirt.mirt(TRUTH.simulate(500, seed=0)))
    assert np.isnan([found.se_A, *found.items.p]).all()
    assert "se=True" in found.notes[0]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (pyirt.from_coef(ITEMS | {"item": list("vwxyz")}, "2PL"), "no item in common"),
        (pyirt.from_coef(ITEMS | {"g": 0.2}, "3PL"), "'Item_1' differs in its type"),
        (pyirt.from_coef(ITEMS | {"a": -np.array(ITEMS["a"])}, "2PL"), "opposite directions"),
    ],
    ids=["names", "types", "direction"],
)
def test_models_that_cannot_be_linked_are_refused(new, message):
    for method in METHODS:
        with pytest.raises(pyirt.ModelError, match=message):
            pyirt.link(TRUTH, new, method)
