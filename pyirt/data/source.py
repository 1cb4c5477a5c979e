"""A file of data, and how its user says that it is to be read."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pyirt.data.columns import find
from pyirt.errors import DataError

LONG = ("item", "resp")
ROW_NAMES = "column 1"  # a first column without a name, as R and pandas write them
USUAL_IDS = ("id", ROW_NAMES)


class Source(NamedTuple):
    path: Path
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    header: int | None = None  # its line, counted from 1
    labels: Sequence[str] = ()  # columns that stay text, so that 007 keeps its zeros
    ids: Sequence[str] = ()  # the columns that may hold the persons' ids, the likeliest first
    long: Sequence[str] = LONG  # the columns of items and of responses, in a long file

    @property
    def text_columns(self) -> list[str]:
        return [*self.labels, *self.ids, self.long[0]] if self.ids else [*self.labels]

    def id_column(self, columns: Iterable[str]) -> str | None:
        """The first of `ids` that is there. One that the user named stands even if it is not."""
        among = list(columns)
        found = (own for name in self.ids for own in find(name, among))
        return next(found, self.ids[0] if len(self.ids) == 1 else None)

    def is_long(self, columns: Iterable[str]) -> bool:
        among = list(columns)
        return all(find(name, among) for name in self.long)


def id_columns(person: str | None) -> Sequence[str]:
    return (person,) if person else USUAL_IDS


def long_columns(long: Sequence[str] | None) -> Sequence[str]:
    if long is not None and (isinstance(long, str) or len(long) != len(LONG)):
        raise DataError("long= names two columns, that of the items and that of the responses.")
    return long or LONG
