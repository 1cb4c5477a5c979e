"""mirt's model syntax for one factor. Each statement is an edit of the parameter table."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyirt.errors import ModelError, listing
from pyirt.mml.table import EDITABLE, LATENT, ParameterTable

LONGEST_SYNTAX = 10_000_000  # characters
_STATEMENT = re.compile(r"(\w+)\s*(?:\[([^\]]*)\])?\s*=(.*)", re.DOTALL)
_BRACKETS = re.compile(r"\(([^()]*)\)")
_RANGE = re.compile(r"([0-9]{1,9})\s*(?:[-:]\s*([0-9]{1,9}))?")
# The columns that the words after a bracket's parameter names go into.
_VALUES = {
    "CONSTRAIN": (),
    "CONSTRAINB": (),
    "FIXED": (),
    "FREE": (),
    "START": ("value",),
    "LBOUND": ("lower",),
    "UBOUND": ("upper",),
    "PRIOR": ("prior", "prior_1", "prior_2"),
}


def _statements(syntax: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. A line that ends in a comma goes on."""
    first, parts = 0, list[str]()
    for number, line in enumerate(syntax.splitlines(), 1):
        if text := line.partition("#")[0].strip():
            first = first if parts else number
            parts.append(text)
            if not text.endswith(","):
                yield first, " ".join(parts)
                parts = []
    if parts:
        yield first, " ".join(parts)


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


class _Editor:
    def __init__(self, table: ParameterTable, columns: Sequence[Hashable]) -> None:
        self.table = replace(table, **{name: getattr(table, name).copy() for name in EDITABLE})
        self.factor: str | None = None
        self.is_valued = ~table.free
        self.is_valued[table.latent_rows] = True
        self._columns, self._kept = columns, {*table.items, LATENT}
        self._by_name = {str(name): name for name in (LATENT, *columns)}
        self._row_of = {label: row for row, label in enumerate(table.labels)}
        self._parameter_names = {name for _, _, name in table.labels}

    def apply(self, statement: str) -> None:
        if not (match := _STATEMENT.fullmatch(statement)):
            raise ModelError("Expected a statement such as F = 1-10 or CONSTRAIN = (1-3, a1).")
        keyword, groups, body = match[1], self._groups(match[2]), match[3].strip()
        if keyword in _VALUES:
            if not _BRACKETS.search(body) or _BRACKETS.sub("", body).strip(", "):
                raise ModelError(f"{keyword} takes lists in brackets, such as (1-3, a1).")
            for bracket in _BRACKETS.findall(body):
                self._edit(keyword, groups, _words(bracket))
        elif keyword in ("MEAN", "COV"):
            expected = [self.factor] * (1 if keyword == "MEAN" else 2)
            if [word.strip() for word in body.split("*")] != expected:
                raise ModelError("Name the factor first. Then write MEAN = F, or COV = F*F.")
            name = "MEAN_1" if keyword == "MEAN" else "COV_11"
            self.table.free[[self._row(group, LATENT, name) for group in groups]] = True
        elif self.factor is None and match[2] is None:
            self._define_factor(keyword, body)
        else:
            raise ModelError(
                f"{keyword!r} is not one of {listing([*_VALUES, 'MEAN', 'COV'], 10)}, and there "
                "can be only one factor."
            )

    def _groups(self, text: str | None) -> list[Hashable]:
        by_name = {str(group): group for group in self.table.groups}
        names = list(by_name) if text is None else _words(text)
        if unknown := [name for name in names if name not in by_name]:
            raise ModelError(f"There is no group {listing(unknown)}, only {listing(by_name)}.")
        return [by_name[name] for name in names]

    def _items(self, words: Sequence[str]) -> list[Hashable]:
        """Numbers count the columns from 1."""
        items: list[Hashable] = []
        for word in words:
            if span := _RANGE.fullmatch(word):
                first, last = int(span[1]), int(span[2] or span[1])
                if not 1 <= first <= last <= len(self._columns):
                    raise ModelError(f"{word} is not within the items 1-{len(self._columns)}.")
                items += self._columns[first - 1 : last]
            elif word in self._by_name:
                items.append(self._by_name[word])
            else:
                raise ModelError(f"{word!r} is neither an item nor a parameter of this model.")
        return items

    def _row(self, group: Hashable, item: Hashable, name: str) -> int:
        if (group, item, name) not in self._row_of:
            names = [label[2] for label in self._row_of if label[:2] == (group, item)]
            raise ModelError(f"Item {item!r} has no parameter {name!r}, only {listing(names)}.")
        return self._row_of[group, item, name]

    def _define_factor(self, name: str, body: str) -> None:
        self.factor, table = name, self.table
        listed = set(self._items(_words(body)))
        unlisted = [item not in listed for item in table.items] * len(table.groups)
        slopes = table.item_rows[unlisted, 0]
        table.value[slopes], table.free[slopes], table.tie[slopes] = 0.0, False, 0
        self.is_valued[slopes] = True

    def _edit(self, keyword: str, groups: list[Hashable], words: list[str]) -> None:
        table, columns = self.table, _VALUES[keyword]
        words, values = words[: len(words) - len(columns)], words[len(words) - len(columns) :]
        n_items = len(words)
        while n_items > 1 and words[n_items - 1] in self._parameter_names:
            n_items -= 1
        items, names = self._items(words[:n_items]), words[n_items:]
        if not names:
            form = ", ".join(["items", "parameter", *columns])
            raise ModelError(f"{keyword} takes ({form}).")
        if keyword == "CONSTRAIN" and len(names) > 1:
            if len(names) != len(items):
                raise ModelError("CONSTRAIN takes one parameter, or one for each item.")
            pairs = list(zip(items, names, strict=True))
        else:
            pairs = [(item, name) for item in items for name in names]
        rows = np.array(
            [
                [self._row(g, item, name) for item, name in pairs if item in self._kept]
                for g in groups
            ],
            np.int64,
        )
        if keyword in ("CONSTRAIN", "CONSTRAINB"):
            if keyword == "CONSTRAINB" and len(groups) < 2:
                raise ModelError("CONSTRAINB ties across groups, so it needs two or more.")
            for together in rows if keyword == "CONSTRAIN" else rows.T:
                joined = np.isin(table.tie, table.tie[together]) & (table.tie > 0)
                table.tie[joined] = table.tie[together] = table.tie.max() + 1
        elif keyword in ("FIXED", "FREE"):
            table.free[rows] = keyword == "FREE"
        elif keyword == "START":
            self.is_valued[rows] = True
        for column, word in zip(columns, values, strict=True):
            try:
                getattr(table, column)[rows] = word if column == "prior" else float(word)
            except ValueError:
                raise ModelError(f"{word!r} is not a number.") from None


def with_syntax(table: ParameterTable, syntax: str, columns: Sequence[Hashable]) -> ParameterTable:
    """`columns` are all the data's items, those left out of the table included."""
    if len(syntax) > LONGEST_SYNTAX:
        raise ModelError(f"The model syntax is past the limit of {LONGEST_SYNTAX:,} characters.")
    editor = _Editor(table, columns)
    for line, statement in _statements(syntax):
        try:
            editor.apply(statement)
        except ModelError as error:
            raise ModelError(f"Line {line} of the model, {statement[:80]!r}: {error}") from None
    if editor.factor is None:
        raise ModelError(f"The model names no factor. Add a line such as F = 1-{len(columns)}.")
    # Start values are each program's own, so fixing one would not give mirt's model.
    if (arbitrary := np.flatnonzero(~editor.table.free & ~editor.is_valued)).size:
        raise ModelError(
            f"FIXED has no value for {table.describe(arbitrary)}. Give one with START."
        )
    return editor.table.checked()
