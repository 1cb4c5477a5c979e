"""What norms keep of their sample. It holds no single case."""

import math
from typing import NamedTuple

from pyirt.norming.scale import Scale

MOST_SINGLE_AGES = 60
USUAL_ROWS = 200


def round_step(least: float) -> float:
    """The next of 1, 2 and 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


class TableRows(NamedTuple):
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, low: float, high: float, least_step: float) -> "TableRows":
        step = round_step(least_step)
        return cls(step * math.floor(low / step), step * math.ceil(high / step), step)

    @classmethod
    def spanning(cls, low: float, high: float) -> "TableRows":
        """For scores of which only the ends are known. Whole ends suggest whole scores."""
        is_whole = low % 1 == high % 1 == 0
        return cls(low, high, 1.0) if is_whole else cls.around(low, high, (high - low) / USUAL_ROWS)


class Outline(NamedTuple):
    n_cases: int
    scale: Scale
    descend: bool
    has_age: bool
    age_range: tuple[float, float]
    raw_range: tuple[float, float]
    table_rows: TableRows
    score_step: float = 0.0  # between the raw scores that occur; 0 if they have none
    has_exact_ages: bool = True
    single_ages: tuple[float, ...] = ()  # the ages that occur, if they are few

    @property
    def sign(self) -> float:
        return -1.0 if self.descend else 1.0
