"""Items that a user picks by name."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pyirt.errors import ModelError, listing
from pyirt.numerics.arrays import Bools


def chosen_items(items: Sequence[Hashable], names: Any, option: str) -> Bools:
    """From one name or several; None chooses all."""
    if names is None:
        return np.ones(len(items), bool)
    chosen = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    unknown = [name for name in chosen if name not in items]
    if unknown or not chosen:
        raise ModelError(
            f"{option} must name items of the fit, such as {listing(items, 3)}, "
            f"not {listing(unknown) or 'none'}."
        )
    return np.array([item in chosen for item in items])
