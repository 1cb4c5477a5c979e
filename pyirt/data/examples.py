"""Two published tables: sections 6 and 7 of the Law School Admission Test.

Bock, R. D., & Lieberman, M. (1970). Fitting a response model for n dichotomously scored items.
Psychometrika, 35, 179-197.
"""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from pyirt.data.tables import default_item_names
from pyirt.errors import check_option

if TYPE_CHECKING:
    import pandas as pd

# How many of 1,000 examinees gave the patterns 00000, 00001, ..., 11111.
_PATTERN_COUNTS = {
    "LSAT6": "3 6 2 11 1 1 3 4 1 8 0 16 0 3 2 15 10 29 14 81 3 28 15 80 16 56 21 173 11 61 28 298",
    "LSAT7": "12 19 1 7 3 19 3 17 10 5 3 7 7 23 8 28 "
    "7 39 11 34 14 51 15 90 6 25 7 35 18 136 32 308",
}


def example_data(name: str) -> "pd.DataFrame":
    """The responses of ``"LSAT6"`` or ``"LSAT7"``: 1,000 persons by 5 binary items."""
    import pandas as pd

    check_option("name", name, _PATTERN_COUNTS)
    patterns = np.array(list(itertools.product((0, 1), repeat=5)))
    counts = [int(count) for count in _PATTERN_COUNTS[name].split()]
    return pd.DataFrame(patterns.repeat(counts, axis=0), columns=list(default_item_names(5)))
