"""Every item family passes these."""

import numpy as np
import pytest

from pyirt.items import ITEM_TYPES

import plain

THETA = np.linspace(-5, 5, 16)[None]


FAMILIES = dict.fromkeys(kind.family(size) for kind in ITEM_TYPES.values() for size in (2, 3, 6))
FAMILIES |= dict.fromkeys(f.straightened()[0] for f in FAMILIES if f and f.straightened())


@pytest.fixture(
    params=[f for f in FAMILIES if f], ids=lambda f: f"{type(f).__name__}{f.n_categories}"
)
def item(request):
    family, random = request.param, np.random.default_rng(0)
    values = family.start(random.dirichlet(np.full(family.n_categories, 9.0), 1), 1.3)
    return family, values + random.uniform(0, 0.02, values.shape)


def test_probabilities_sum_to_one(item):
    family, values = item
    for scale in (1, 100):
        probabilities = family.curves(values, scale * THETA).probabilities
        assert probabilities.min() >= 0
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-14)


def test_scores_are_the_derivatives_of_the_log_probabilities(item):
    family, values = item

    def logs(x):
        return np.log(family.curves(x[None, 1:], THETA + x[0]).probabilities[0])

    numeric = plain.jacobian(logs, np.append(0.0, values))
    np.testing.assert_allclose(family.curves(values, THETA).scores[0], numeric, atol=1e-8)


def test_complex_steps_give_second_derivatives(item):
    family, values = item
    numeric = plain.jacobian(lambda x: family.curves(x[None], THETA).scores, values[0], 1e-6)
    steps = 1e-30j * np.eye(values.size)
    exact = [family.curves(values + step, THETA).scores.imag / 1e-30 for step in steps]
    np.testing.assert_allclose(exact, numeric, atol=1e-6, rtol=1e-6)


def test_the_top_category_gains_with_ability_however_high(item):
    family, values = item
    by_theta = family.curves(values, np.array([[-45.0, 45.0]])).scores[0, 0]
    assert by_theta[0, 0] < 0 < by_theta[-1, 1]


def test_shifted_items_are_the_same_curves_further_up(item):
    family, values = item
    moved = family.curves(family.shifted(values, 1.5), THETA + 1.5)
    np.testing.assert_allclose(moved.probabilities, family.curves(values, THETA).probabilities)
