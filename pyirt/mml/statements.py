"""mirt's model syntax as statements, and the factors that it defines."""

import contextlib
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pyirt.errors import ModelError, listing
from pyirt.mml.table import LATENT
from pyirt.numerics.arrays import Bools

LONGEST_SYNTAX = 10_000_000  # characters
# The columns that the words after a bracket's parameter names go into.
VALUES = {
    "CONSTRAIN": (),
    "CONSTRAINB": (),
    "FIXED": (),
    "FREE": (),
    "START": ("value",),
    "LBOUND": ("lower",),
    "UBOUND": ("upper",),
    "PRIOR": ("prior", "prior_1", "prior_2"),
}
KEYWORDS = (*VALUES, "MEAN", "COV")
_STATEMENT = re.compile(r"(\w[\w.]*)\s*(?:\[([^\]]*)\])?\s*=(.*)", re.DOTALL)
_RANGE = re.compile(r"([0-9]{1,9})\s*(?:[-:]\s*([0-9]{1,9}))?")


class Line(NamedTuple):
    number: int
    text: str

    @contextlib.contextmanager
    def parsed(self) -> Iterator[tuple[str, str | None, str]]:
        """The keyword, the groups in brackets, and the body. An error inside names this line."""
        try:
            if not (match := _STATEMENT.fullmatch(self.text)):
                raise ModelError("Expected a statement such as F = 1-10 or CONSTRAIN = (1-3, a1).")
            yield match[1], match[2], match[3].strip()
        except ModelError as error:
            where = f"Line {self.number} of the model, {self.text[:80]!r}"
            raise ModelError(f"{where}: {error}") from None


def lines_of(syntax: str) -> Iterator[Line]:
    """A line that ends in a comma goes on."""
    first, parts = 0, list[str]()
    for number, line in enumerate(syntax.splitlines(), 1):
        if text := line.partition("#")[0].strip():
            first = first if parts else number
            parts.append(text)
            if not text.endswith(","):
                yield Line(first, " ".join(parts))
                parts = []
    if parts:
        yield Line(first, " ".join(parts))


def words_of(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


class Columns:
    """All the data's items, those left out of the model included."""

    def __init__(self, items: Sequence[Hashable]) -> None:
        self._items = items
        self._by_name = {str(name): name for name in (LATENT, *items)}

    def named_by(self, words: Sequence[str]) -> list[Hashable]:
        """Numbers count the columns from 1."""
        items: list[Hashable] = []
        for word in words:
            if span := _RANGE.fullmatch(word):
                first, last = int(span[1]), int(span[2] or span[1])
                if not 1 <= first <= last <= len(self._items):
                    raise ModelError(f"{word} is not within the items 1-{len(self._items)}.")
                items += self._items[first - 1 : last]
            elif word in self._by_name:
                items.append(self._by_name[word])
            elif word.startswith("(") or "*" in word:
                raise ModelError(
                    f"{word!r} is no item, and the keyword is not one of {listing(KEYWORDS, 10)}."
                )
            else:
                raise ModelError(f"{word!r} is neither an item nor a parameter of this model.")
        return items


def factors_in(syntax: str, items: Sequence[Hashable]) -> dict[str, Bools]:
    """For each factor, whether each item loads on it."""
    if len(syntax) > LONGEST_SYNTAX:
        raise ModelError(f"The model syntax is past the limit of {LONGEST_SYNTAX:,} characters.")
    columns, factors = Columns(items), dict[str, Bools]()
    for line in lines_of(syntax):
        with line.parsed() as (name, groups, body):
            if name in KEYWORDS:
                continue
            listed = set(columns.named_by(words_of(body)))
            if name in factors or groups is not None:
                raise ModelError(f"List the items of {name} once, for all groups.")
            factors[name] = np.array([item in listed for item in items])
    return factors
