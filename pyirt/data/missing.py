"""The codes that a user declares missing, for all items or for some."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from pyirt.data.documents import label_from_json
from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Floats, Ints

Codes = float | Iterable[float]
MissingCodes: TypeAlias = "Codes | Mapping[Any, Codes] | Missing"


def declared(codes: Codes | Iterable[str], option: str) -> tuple[Any, ...]:
    try:
        if isinstance(codes, str) or not isinstance(codes, Iterable):
            return (float(codes),)
        return tuple(map(float, codes))
    except (TypeError, ValueError):
        raise DataError(f"{option}={codes!r} must be numbers, such as {option}=[7, 9].") from None


@dataclass(frozen=True)
class Missing:
    everywhere: tuple[float, ...] = ()
    by_item: Mapping[Hashable, tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, given: MissingCodes) -> "Missing":
        if isinstance(given, Missing):
            return given
        if isinstance(given, Mapping):
            return cls((), {item: declared(codes, "missing") for item, codes in given.items()})
        return cls(declared(given, "missing"))

    def adding(self, pairs: Iterable[tuple[Hashable, Sequence[float]]]) -> "Missing":
        """With further codes for some items."""
        by_item = dict(self.by_item)
        for item, codes in pairs:
            by_item[item] = (*by_item.get(item, ()), *codes)
        return Missing(self.everywhere, by_item)

    def renamed(self, names: Iterable[tuple[Hashable, Hashable]]) -> "Missing":
        """`names` pairs an item with a new name for it. Other items are forgotten."""
        pairs = ((new, self.by_item[old]) for old, new in names if old in self.by_item)
        return Missing(self.everywhere).adding(pairs)

    def __or__(self, other: "Missing") -> "Missing":
        both = Missing(self.everywhere + other.everywhere, self.by_item)
        return both.adding(other.by_item.items())

    def require_among(self, items: Collection[Hashable]) -> None:
        if self.by_item and (unknown := self.by_item.keys() - set(items)):
            raise DataError(
                f"Missing codes are declared for {listing(sorted(unknown, key=str))}, but the "
                f"items are {listing(items)}. Correct the name."
            )

    def removed(
        self, values: Floats, items: Sequence[Hashable], item_of: Ints | slice = slice(None)
    ) -> Floats:
        """With NaN for the codes. Without `item_of`, each column of `values` is an item."""
        if not (self.everywhere or self.by_item):
            return values
        is_code = np.isin(values, self.everywhere)
        for code in set().union(*self.by_item.values()):
            applies = np.array([code in self.by_item.get(item, ()) for item in items])
            is_code |= (values == code) & applies[item_of]
        return np.where(is_code, np.nan, values)

    def as_json(self) -> dict[str, list[float]]:
        return {"missing_codes": list(filter(math.isfinite, self.everywhere))}

    def own_as_json(self, item: Hashable) -> dict[str, list[float]]:
        return Missing(self.by_item[item]).as_json() if item in self.by_item else {}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Missing":
        by_item = {
            label_from_json(item["name"]): tuple(map(float, item["missing_codes"]))
            for item in document["items"]
            if "missing_codes" in item
        }
        return cls(tuple(map(float, document["missing_codes"])), by_item)
