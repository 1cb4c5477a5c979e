"""What a port is asked, and what every kind of question supplies."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import pandas as pd

import pyirt
import r_bridge
from pyirt.numerics.arrays import Floats
from validation.diagnosis.causes import Expectation
from validation.known import Known
from validation.recipes import ItemRecipe, Random
from validation.report import Verdict
from validation.studies import Study
from validation.suite import check

WEIGHT = "weight"
LARGEST_ERROR = 0.7  # the standard error up to which a drawn case counts as firm
TYPICAL = "typical"  # among the kinds: fractional weights, and gaps that leave complete rows
KINDS = {
    "missing": "missing answers: at random, by booklet, or not reached",
    "weights": f"a column {WEIGHT!r}",
    "reversed": "an item that runs against the rest",
    "steep": "slopes of about 2.5",
    "skewed": "a skewed ability",
    "from-1": "codes that start at 1",
    "empty": "rows without answers, and a constant item",
    "long": "1,200 items",
}


@dataclass(frozen=True, eq=False)
class Case:
    data: pd.DataFrame
    items: pd.DataFrame | None = None  # the parameters to score with

    @property
    def columns(self) -> pd.DataFrame:
        """The data without the weights."""
        return self.data.drop(columns=WEIGHT, errors="ignore")

    @property
    def weights(self) -> Any:
        return self.data.get(WEIGHT)

    def of_rows(self, rows: Any) -> Self:
        return replace(self, data=self.data.iloc[rows].reset_index(drop=True))

    def without(self, names: Collection[Any]) -> Self:
        items = None if self.items is None else self.items.drop(index=list(names))
        return replace(self, data=self.data.drop(columns=list(names)), items=items)

    def __str__(self) -> str:
        return "{:,} × {:,}".format(*self.columns.shape)


def pick(random: Random, *options: Any) -> Any:
    return options[random.randint(len(options))]


def item_recipe(random: Random, kinds: Collection[str], is_binary: bool) -> ItemRecipe:
    recipe = ItemRecipe(
        persons=100 * random.randint(5, 13),
        items=random.randint(6, 13) if is_binary else random.randint(5, 9),
        slope=2.5 if "steep" in kinds else pick(random, 1.2, 1.0, 1.5),
        slope_spread=pick(random, 0.25, 0.4),
        easiness=pick(random, 0.0, 0.5, -0.5),
        skew=pick(random, 0.6, -0.6) * ("skewed" in kinds),
        reversed_items=int("reversed" in kinds),
        missing=pick(random, "random", "booklets", "not reached")
        if "missing" in kinds
        else "empty"
        if "empty" in kinds
        else None,
        weights=pick(random, "survey", "counts") if "weights" in kinds else None,
        first_code=int("from-1" in kinds),
        categories=2 if is_binary else random.randint(3, 6),
        seed=random.randint(2**31),
    )
    if TYPICAL not in kinds:
        return recipe
    missing = "random" if "missing" in kinds else recipe.missing
    return replace(recipe, missing=missing, weights=recipe.weights and "survey")


def case_of(recipe: ItemRecipe) -> Case:
    data, weights, _ = recipe.draw()
    data = data.set_axis([f"Item_{n + 1}" for n in range(data.shape[1])], axis="columns")
    data = data if data.isna().any(axis=None) else data.astype(int)
    return Case(data if weights is None else data.assign(**{WEIGHT: weights}))


@dataclass(frozen=True)
class Question(ABC):
    name: str

    package: ClassVar[str]
    script: ClassVar[str]  # the file in R/ that answers it
    convention: ClassVar[Known | None] = None  # where `compat=True` has another answer
    has_loose_items: ClassVar[bool] = True  # whether a case still makes sense without some

    def __str__(self) -> str:
        return self.name

    @property
    @abstractmethod
    def kinds(self) -> tuple[str, ...]: ...

    @abstractmethod
    def draw(self, random: Random, kinds: Collection[str]) -> Case: ...

    @abstractmethod
    def solve(self, backend: pyirt.Backend, case: Case, **options: Any) -> Expectation: ...

    def is_well_posed(self, case: Case) -> bool:
        """Whether the data determine the answer firmly. It may also raise a `PyirtError`."""
        self.solve(pyirt, case)
        return True

    def in_r(self, case: Case) -> Floats:
        return self.solve(r_bridge, case).values

    def why_r_differs(self, case: Case) -> Known | str | None:
        """From pyirt, on evidence from this case."""
        return None

    @abstractmethod
    def r_settings(self) -> dict[str, str]:
        """R code for the top of the script. It holds nothing that a user wrote."""


def known_in(study: Study) -> str | None:
    report = check(study)
    notes = (row.note for row in report.rows if row.verdict == Verdict.KNOWN_DIFFERENCE)
    return "; ".join(dict.fromkeys(notes)) if report.ok else None
