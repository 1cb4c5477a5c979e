"""The codes that a user declares missing, for all items or for some."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from pyirt.data.documents import label_from_json
from pyirt.data.tables import is_series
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


def is_by_item(given: Any) -> bool:
    """A dict, or a Series whose labels are more than row numbers."""
    return isinstance(given, Mapping) or (is_series(given) and given.index.dtype.kind not in "iu")


class Declaration(NamedTuple):
    codes: tuple[float, ...]
    items: tuple[Hashable, ...] | None = None  # None is all


@dataclass(frozen=True)
class Missing:
    """Declarations stay apart, because one for several items can be an oversight in some."""

    declarations: tuple[Declaration, ...] = ()

    @classmethod
    def of(cls, given: MissingCodes) -> "Missing":
        if isinstance(given, Missing):
            return given
        if is_by_item(given):
            pairs = cast(Mapping[Hashable, Codes], given).items()
            return cls(tuple(Declaration(declared(own, "missing"), (item,)) for item, own in pairs))
        codes = declared(given, "missing")
        return cls((Declaration(codes),) if codes else ())

    def __or__(self, other: "Missing") -> "Missing":
        return Missing(self.declarations + other.declarations)

    @cached_property
    def everywhere(self) -> tuple[float, ...]:
        return tuple(code for codes, items in self.declarations if items is None for code in codes)

    @cached_property
    def by_item(self) -> dict[Hashable, tuple[float, ...]]:
        own: dict[Hashable, tuple[float, ...]] = {}
        for codes, items in self.declarations:
            own |= {item: own.get(item, ()) + codes for item in items or ()}
        return own

    def in_item(self, item: Hashable) -> tuple[float, ...]:
        return self.everywhere + self.by_item.get(item, ())

    def translated(self, meaning: Callable[[Hashable], Iterable[Hashable]]) -> "Missing":
        """With each name replaced by the items that it means, which may be none."""
        return Missing(
            tuple(
                Declaration(codes, items and tuple(new for old in items for new in meaning(old)))
                for codes, items in self.declarations
            )
        )

    def renamed(self, names: Mapping[Any, Hashable]) -> "Missing":
        """Items without a new name are forgotten."""
        return self.translated(lambda item: [names[item]] if item in names else [])

    def within(self, items: Iterable[Hashable]) -> "Missing":
        return self.renamed({item: item for item in items})

    def require_among(self, items: Collection[Hashable]) -> None:
        if self.by_item and (unknown := self.by_item.keys() - set(items)):
            raise DataError(
                f"Missing codes are declared for {listing(sorted(unknown, key=str))}, but the "
                f"items are {listing(items)}. Name each exactly; only files take ranges."
            )

    def masked(
        self, values: Floats, items: Sequence[Hashable], item_of: Ints | slice = slice(None)
    ) -> Floats:
        """With NaN for the codes. Without `item_of`, each column of `values` is an item."""
        if not self.declarations:
            return values
        is_code = np.isin(values, self.everywhere)
        for code in set().union(*self.by_item.values()):
            applies = np.array([code in self.by_item.get(item, ()) for item in items])
            is_code |= (values == code) & applies[item_of]
        return np.where(is_code, np.nan, values)

    def scopes(self, items: Collection[Hashable]) -> Iterator[tuple[float, Collection[Hashable]]]:
        """Each code, with those of `items` for which it was declared in one go."""
        for codes, own in self.declarations:
            scope = items if own is None else [item for item in own if item in items]
            yield from ((code, scope) for code in codes)

    def as_json(self) -> dict[str, list[float]]:
        return _as_json(self.everywhere)

    def own_as_json(self, item: Hashable) -> dict[str, list[float]]:
        return _as_json(self.by_item[item]) if item in self.by_item else {}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Missing":
        by_item = {
            label_from_json(item["name"]): item["missing_codes"]
            for item in document["items"]
            if "missing_codes" in item
        }
        return cls.of(list(document["missing_codes"])) | cls.of(by_item)


def _as_json(codes: Iterable[float]) -> dict[str, list[float]]:
    return {"missing_codes": list(filter(math.isfinite, codes))}
