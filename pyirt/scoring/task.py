"""What every scoring method is given."""

from dataclasses import dataclass, replace

from pyirt.data.answers import Answers
from pyirt.items.family import ItemBank
from pyirt.mml.histogram import Histogram
from pyirt.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Task:
    """Persons of one group, who each gave an answer, with the items and their prior."""

    answers: Answers
    bank: ItemBank
    values: Floats  # (items, parameters)
    latent: Floats  # (1, 2): the mean and standard deviation
    shifts: Floats | None = None  # of each person's prior mean, in standard deviations
    histogram: Histogram | None = None

    def of_persons(self, persons: Ints) -> "Task":
        shifts = None if self.shifts is None else self.shifts[persons]
        return replace(self, answers=self.answers.of_persons(persons), shifts=shifts)
