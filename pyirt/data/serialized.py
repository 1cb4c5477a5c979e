"""The values in R's files. R's own reader can run code in a file, and this one cannot."""

import bz2
import gzip
import lzma
import os
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from rdata.conversion import convert_char
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectInfo, RObjectType
from rdata.parser._xdr import ParserXDR

from pyirt.numerics.arrays import Floats

LARGEST_CONTENT = 1_000_000_000  # bytes, after decompression
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_UNBOUND, _BASE_NAMESPACE = 252, 247


class _Parser(ParserXDR):  # type: ignore[misc]
    """rdata stops at two markers that occur where a model's formula holds its environment."""

    def parse_R_object(self, seen: Any = None, repeats: Any = None, info_int: Any = None) -> Any:
        if info_int is None:
            if self.parse_int() in (_UNBOUND, _BASE_NAMESPACE):
                return RObject(
                    RObjectInfo(RObjectType.NILVALUE, False, False, False, 0, 0), None, None
                )
            self.file.seek(-4, os.SEEK_CUR)
        return super().parse_R_object(seen, repeats, info_int)


class RValue:
    """Decoded on demand, so that the functions and environments in a model are never touched."""

    def __init__(self, node: Any, encoding: str) -> None:
        self._node, self._encoding = node.referenced_object or node, encoding

    @classmethod
    def read_all(cls, path: str | os.PathLike[str]) -> "dict[str, RValue]":
        """The objects of a workspace by name, or the one of an .rds file."""
        with open(path, "rb") as file:
            opener = _OPENERS.get(file.read(2), open)
        with opener(path, "rb") as file:
            content = file.read(LARGEST_CONTENT + 1)
        start = re.match(b"(RDX[23]\n)?X\n", content)
        if not start or len(content) > LARGEST_CONTENT:
            raise ValueError(f"it is not in R's binary form, or past {LARGEST_CONTENT:,} bytes")
        with warnings.catch_warnings(action="ignore"):
            options = {"expand_altrep": True, "altrep_constructor_dict": DEFAULT_ALTREP_MAP}
            parsed = _Parser(memoryview(content)[start.end() :], **options).parse_all()
        whole = cls(parsed.object, parsed.extra.encoding or "utf-8")
        return dict(whole._pairs(parsed.object)) if start[1] else {"": whole}

    def _inner(self, node: Any) -> "RValue":
        return RValue(node, self._encoding)

    @property
    def _type(self) -> str:
        return str(self._node.info.type.name)

    @property
    def is_text(self) -> bool:
        return self._type == "STR"

    @property
    def is_list(self) -> bool:
        return self._type == "VEC"

    @property
    def is_matrix(self) -> bool:
        shape = self.attribute("dim")
        return bool(shape and shape.numbers.size == 2 and not (self.is_text or self.is_list))

    def _text(self) -> str:
        """Empty for NA."""
        return str(convert_char(self._node, default_encoding=self._encoding) or "")

    def _pairs(self, link: Any) -> Iterator[tuple[str, "RValue"]]:
        while link is not None and link.info.type.name == "LIST":
            yield self._inner(self._inner(link.tag)._node.value)._text(), self._inner(link.value[0])
            link = link.value[1]

    def attribute(self, name: str) -> "RValue | None":
        """Slots are attributes too."""
        return next(
            (value for key, value in self._pairs(self._node.attributes) if key == name and value),
            None,
        )

    def __bool__(self) -> bool:
        """False for NULL, which a slot holds as a symbol."""
        return self._type not in ("NILVALUE", "NIL", "SYM")

    def texts_of(self, attribute: str) -> list[str]:
        return found.texts if (found := self.attribute(attribute)) else []

    def get(self, name: str) -> "RValue | None":
        """The element of a list, or else the attribute."""
        if self._type == "VEC" and name in (names := self.texts_of("names")):
            return self.elements[names.index(name)] or None
        return self.attribute(name)

    def __getitem__(self, name: str) -> "RValue":
        if (found := self.get(name)) is None:
            raise KeyError(name)
        return found

    @property
    def elements(self) -> "list[RValue]":
        return list(map(self._inner, self._node.value)) if self._type in ("VEC", "STR") else []

    @property
    def texts(self) -> list[str]:
        return [each._text() for each in self.elements] if self._type == "STR" else []

    @property
    def numbers(self) -> Floats:
        """With NaN for NA, and in the shape of a matrix."""
        if self._type not in ("REAL", "INT", "LGL"):
            raise TypeError(f"a {self._type} stands in place of numbers")
        flat = np.ma.filled(np.ma.asarray(self._node.value).astype(float), np.nan)
        flat = np.where(np.isnan(flat), np.nan, flat)  # R's NA would make numpy warn
        shape = self.attribute("dim")
        return flat.reshape(shape.numbers.astype(int), order="F") if shape else flat

    @property
    def number(self) -> float:
        return float(self.numbers.item())

    def _names_along(self, axis: int) -> list[str]:
        names = self.attribute("dimnames")
        return names.elements[axis].texts if names else []

    @property
    def row_names(self) -> list[str]:
        return self._names_along(0)

    @property
    def column_names(self) -> list[str]:
        return self._names_along(1)
