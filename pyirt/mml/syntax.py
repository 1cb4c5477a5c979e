"""Each statement of mirt's model syntax is an edit of the parameter table."""

import itertools
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from pyirt.errors import ModelError, listing
from pyirt.mml.statements import VALUES, Columns, lines_of, words_of
from pyirt.mml.structure import Structure
from pyirt.mml.table import EDITABLE, LATENT, ParameterTable

_BRACKETS = re.compile(r"\(([^()]*)\)")


class _Editor:
    def __init__(
        self, table: ParameterTable, structure: Structure, columns: Sequence[Hashable]
    ) -> None:
        self.table = replace(table, **{name: getattr(table, name).copy() for name in EDITABLE})
        self.is_valued = ~table.free
        self.is_valued[table.latent_rows] = True
        self._columns, self._kept = Columns(columns), {*table.items, LATENT}
        self._factors = structure.factors
        self._row_of = {label: row for row, label in enumerate(table.labels)}
        self._parameter_names = {name for _, _, name in table.labels}
        kept = set(table.items)
        loads = structure.loads[[item in kept for item in columns]]
        unlisted, table = table.slope_rows[~np.tile(loads, (len(table.groups), 1))], self.table
        table.value[unlisted], table.free[unlisted], table.tie[unlisted] = 0.0, False, 0
        self.is_valued[unlisted] = True
        self._unlisted = set(unlisted.tolist() if table.n_factors > 1 else ())

    def apply(self, keyword: str, in_groups: str | None, body: str) -> None:
        groups = self._groups(in_groups)
        if keyword in VALUES:
            if not _BRACKETS.search(body) or _BRACKETS.sub("", body).strip(", "):
                raise ModelError(f"{keyword} takes lists in brackets, such as (1-3, a1).")
            for bracket in _BRACKETS.findall(body):
                self._edit(keyword, groups, words_of(bracket))
        elif keyword in ("MEAN", "COV"):
            for term in words_of(body):
                self._free_moments(keyword, [self.table.groups.index(g) for g in groups], term)

    def _free_moments(self, keyword: str, groups: list[int], term: str) -> None:
        """F1*F2*F3 stands for every pair, and F1*F1 for a variance."""
        table, names = self.table, [word.strip() for word in term.split("*")]
        if not set(names) <= set(self._factors) or (len(names) == 1) != (keyword == "MEAN"):
            one, other = self._factors[0], self._factors[-1]
            raise ModelError(
                f"Write MEAN = {one}, or COV = {one}*{other}. The factors are "
                f"{listing(self._factors)}."
            )
        factors = [self._factors.index(name) for name in names]
        if keyword == "MEAN":
            table.free[table.mean_rows[groups, factors[0]]] = True
        for first, second in itertools.combinations(factors, 2):
            rows = table.cov_rows[groups, first, second]
            table.free[rows] = True
            if first != second:
                self.is_valued[rows] = table.value[rows] != 0

    def _groups(self, text: str | None) -> list[Hashable]:
        by_name = {str(group): group for group in self.table.groups}
        names = list(by_name) if text is None else words_of(text)
        if unknown := [name for name in names if name not in by_name]:
            raise ModelError(f"There is no group {listing(unknown)}, only {listing(by_name)}.")
        return [by_name[name] for name in names]

    def _row(self, group: Hashable, item: Hashable, name: str) -> int:
        if (group, item, name) not in self._row_of:
            names = [label[2] for label in self._row_of if label[:2] == (group, item)]
            raise ModelError(f"Item {item!r} has no parameter {name!r}, only {listing(names)}.")
        return self._row_of[group, item, name]

    def _edit(self, keyword: str, groups: list[Hashable], words: list[str]) -> None:
        table, columns = self.table, VALUES[keyword]
        words, values = words[: len(words) - len(columns)], words[len(words) - len(columns) :]
        n_items = len(words)
        while n_items > 1 and words[n_items - 1] in self._parameter_names:
            n_items -= 1
        items, names = self._columns.named_by(words[:n_items]), words[n_items:]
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
        if keyword == "FREE":
            self._unlisted -= set(rows.flat)
        elif keyword != "FIXED" and (absent := sorted(self._unlisted.intersection(rows.flat))):
            raise ModelError(
                f"{table.describe(absent)} is the slope on a factor that does not list the item. "
                "Slopes are a1, a2, ... in the order of the factors."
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


def _without_fixed_ties(table: ParameterTable) -> ParameterTable:
    """Parameters that are all fixed at one value, such as a marker item's slopes, need no tie."""
    tie = table.tie.copy()
    for number in np.unique(tie[~table.free & (tie > 0)]):
        rows = tie == number
        if not table.free[rows].any() and not np.ptp(table.value[rows]):
            tie[rows] = 0
    return replace(table, tie=tie)


def with_syntax(
    table: ParameterTable, structure: Structure, columns: Sequence[Hashable]
) -> ParameterTable:
    """`columns` are all the data's items, those left out of the table included."""
    editor = _Editor(table, structure, columns)
    for line in lines_of(structure.syntax or ""):
        with line.parsed() as statement:
            editor.apply(*statement)
    # Start values are each program's own, so fixing one would not give mirt's model.
    if (arbitrary := np.flatnonzero(~editor.table.free & ~editor.is_valued)).size:
        raise ModelError(
            f"FIXED has no value for {table.describe(arbitrary)}. Give one with START."
        )
    return _without_fixed_ties(editor.table).checked()
