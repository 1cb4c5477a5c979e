"""A user's seed as a random generator."""

from typing import Any

import numpy as np

from pyirt.errors import ModelError


def generator(seed: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(f"seed={seed!r} must be a whole number from 0, or a Generator.") from None
