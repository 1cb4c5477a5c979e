"""Draw answers from item curves."""

from typing import TYPE_CHECKING

import numpy as np

from pyirt.items.family import ItemBank
from pyirt.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from numpy.random import Generator

_CELLS_AT_ONCE = 30_000


def draw_answers(bank: ItemBank, values: Floats, theta: Floats, random: "Generator") -> Ints:
    """(persons, items) categories."""
    categories = np.zeros((len(theta), bank.n_items), np.int16)
    size = max(_CELLS_AT_ONCE // bank.n_items, 1)
    for start in range(0, len(theta), size):
        probabilities = bank.probabilities(values, theta[None, start : start + size])
        block = categories[start : start + size]
        uniforms, at_least = random.random(block.shape).T, np.zeros(1)
        for category in range(bank.n_categories - 1, 0, -1):
            at_least = at_least + probabilities[:, category]
            block += (uniforms < at_least).T
    return categories
