"""Every item family passes these."""

import numpy as np
import pytest

from pyirt.items import ITEM_TYPES

import plain

THETA = np.linspace(-5, 5, 16)[None]


@pytest.fixture(params=ITEM_TYPES)
def item(request):
    family = ITEM_TYPES[request.param].family(2)
    random = np.random.default_rng(0)
    values = family.start(random.dirichlet(np.full(family.n_categories, 9.0), 1), 1.3)
    return family, values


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
