"""The outcome of a validation: a row for each quantity compared."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from pyirt.data.writing import as_csv
from pyirt.display import Displayed
from pyirt.numerics.arrays import Floats
from validation.tolerances import MOST_NOT_COMPARABLE

if TYPE_CHECKING:
    from validation.ports.counterexamples import Counterexample

_MOST_CASES_LISTED = 30
CAUSE_SEPARATOR = "; "
SOURCES = {
    "live": "Live answers (computed by R now)",
    "recorded": "Recorded answers (not a live R)",
    "native": "Answers of pyirt (not R)",
}
_Path = str | os.PathLike[str]


class Verdict(StrEnum):
    """From best to worst."""

    AGREE = "agree"
    KNOWN_DIFFERENCE = "known difference"
    NOT_COMPARABLE = "not comparable"
    DISAGREE = "disagree"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index)


class Row(NamedTuple):
    family: str
    case: str
    reference: str  # the package and its version
    source: str  # one of SOURCES, or "given" by the user
    layer: int  # 0 outside the three layers
    quantity: str
    difference: float
    allowed: float
    verdict: Verdict
    note: str
    cause: str = ""  # of a disagreement, if any was found

    @classmethod
    def revived(cls, cells: Sequence[Any]) -> "Row":
        """From a journal."""
        return (row := cls(*cells))._replace(verdict=Verdict(row.verdict))

    def __str__(self) -> str:
        what = f"layer {self.layer}, " * bool(self.layer) + self.quantity
        size = f"differs by {self.difference:.3g} where {self.allowed:.3g} is allowed. "
        return f"{self.case}: {what}: {size * (self.allowed == self.allowed)}{self.note}".rstrip()


class Pairs(NamedTuple):
    """Some of the numbers behind a row, for a plot."""

    family: str
    quantity: str
    checked: Floats
    reference: Floats
    verdict: Verdict


@dataclass(frozen=True, repr=False)
class Report(Displayed):
    """`ok` is the outcome, `diagnosis` says why, and `table` has every comparison."""

    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)  # such as seeds and R's version
    pairs: tuple[Pairs, ...] = field(default=(), compare=False)
    counterexamples: "tuple[Counterexample, ...]" = ()

    @classmethod
    def joined(cls, reports: Iterable["Report"]) -> "Report":
        parts, settings = list(reports), dict[str, dict[str, None]]()
        for part in parts:
            for name, values in part.settings.items():
                settings.setdefault(name, {}).update(dict.fromkeys(values.split(", ")))
        return cls(
            tuple(row for part in parts for row in part.rows),
            tuple(dict.fromkeys(note for part in parts for note in part.notes)),
            {name: ", ".join(values) for name, values in settings.items()},
            tuple(pairs for part in parts for pairs in part.pairs),
            tuple(example for part in parts for example in part.counterexamples),
        )

    def __add__(self, other: "Report") -> "Report":
        return self.joined([self, other])

    def __bool__(self) -> bool:
        return self.ok

    @property
    def table(self) -> pd.DataFrame:
        """A row for each comparison."""
        return pd.DataFrame(self.rows, columns=list(Row._fields)).astype({"verdict": str})

    def by_case(self) -> list[list[Row]]:
        cases: dict[tuple[str, ...], list[Row]] = {}
        for row in self.rows:
            cases.setdefault(row[:4], []).append(row)
        return list(cases.values())

    @property
    def counts(self) -> dict[str, int]:
        """How many cases had each verdict as their worst."""
        verdicts = Counter(worst(row.verdict for row in rows) for rows in self.by_case())
        return {str(verdict): verdicts[verdict] for verdict in Verdict}

    @property
    def causes(self) -> dict[str, int]:
        """In how many cases each cause of a disagreement was found, the most frequent first."""
        found = Counter(
            cause
            for rows in self.by_case()
            for cause in dict.fromkeys(c for row in rows for c in row.cause.split(CAUSE_SEPARATOR))
            if cause
        )
        return dict(found.most_common())

    @property
    def ok(self) -> bool:
        """Something was compared, nothing disagrees, and few cases were not comparable."""
        counts = self.counts
        too_many = counts[Verdict.NOT_COMPARABLE] > MOST_NOT_COMPARABLE * sum(counts.values())
        return bool(self.rows) and not counts[Verdict.DISAGREE] and not too_many

    def _disagreements(self) -> list[str]:
        """Of a port's cases that fail alike, only the first."""
        alike: dict[object, list[Row]] = {}
        for number, row in enumerate(self.rows):
            if row.verdict == Verdict.DISAGREE:
                is_port = not row.layer and row.source != "given" and "port" in self.settings
                alike.setdefault((row.family, row.cause) if is_port else number, []).append(row)
        return [
            f"Disagree: {first}" + f" Cases that fail alike: {len(rest)} more." * bool(rest)
            for first, *rest in alike.values()
        ]

    @property
    def diagnosis(self) -> str:
        """Each disagreement, and each reason for a known difference or a failure to compare."""
        explained = Counter(
            reason
            for rows in self.by_case()
            for reason in dict.fromkeys((row.verdict, row.note) for row in rows)
            if reason[0] in (Verdict.KNOWN_DIFFERENCE, Verdict.NOT_COMPARABLE)
        )
        lines = [f"Cause in {_cases(count)}: {cause}." for cause, count in self.causes.items()]
        lines += self._disagreements()
        lines += [
            f"{verdict.capitalize()} in {_cases(count)}: {note.rstrip('.')}."
            for (verdict, note), count in explained.items()
        ]
        return "\n".join(lines) or "Every comparison agrees."

    def headline(self) -> list[str]:
        counts = self.counts
        lines = [
            f"{'PASSED' if self.ok else 'FAILED'}: {len(self.rows):,} comparisons in "
            f"{sum(counts.values()):,} cases: "
            + ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        ]
        for source, meaning in SOURCES.items():
            if used := dict.fromkeys(row.reference for row in self.rows if row.source == source):
                lines.append(f"{meaning}: {', '.join(used)}")
        return lines

    def _headline(self) -> list[str]:
        shown = [f"{name}: {self.settings[name]}" for name in self.settings if name.islower()]
        return [*self.headline(), *["; ".join(shown)] * bool(shown)]

    def _format_number(self, number: float) -> str:
        return f"{number:.2g}"

    def main_table(self) -> pd.DataFrame:
        """The worst verdict of each case by layer; for many cases, counts by family."""
        table, n_cases = self.table, len(self.by_case())
        if n_cases > _MOST_CASES_LISTED:
            by_case = table.groupby(list(Row._fields[:4]), sort=False)["verdict"].agg(worst)
            counted = by_case.groupby(["family", "reference", "source"], sort=False).value_counts()
            return counted.unstack(fill_value=0).rename_axis(columns=None)
        if not table["layer"].any():
            if n_cases > 1 and len(table) > n_cases:
                table = table[table["verdict"] != Verdict.AGREE].pipe(
                    lambda t: t if len(t) else table
                )
            keys = ["case", "quantity"][: 1 + (len(self.rows) > n_cases)]
            return table.set_index(keys)[["difference", "verdict", "cause"]]
        keys = ["reference", "source", "case", "layer"]
        by_layer = table.groupby(keys, sort=False)["verdict"].agg(worst)
        layers = by_layer.unstack(fill_value="", sort=False).sort_index(axis="columns")
        return layers.add_prefix("layer ").rename_axis(columns=None)

    def _footer(self) -> list[str]:
        return [*self.diagnosis.splitlines(), *super()._footer()]

    def to_csv(self) -> str:
        """`table` as text."""
        return as_csv(self.table)

    def to_json(self, path: _Path | None = None) -> str:
        """Everything but the plotted numbers. With a `path`, it is also written there."""
        from validation import formats

        return formats.written(formats.as_json, self, path)

    def to_junit(self, path: _Path | None = None) -> str:
        """JUnit XML, with a test for each case."""
        from validation import formats

        return formats.written(formats.as_junit, self, path)

    def to_html(self, path: _Path | None = None) -> str:
        """One page that needs no other file and no network."""
        from validation import formats

        return formats.written(formats.as_html, self, path)


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count > 1)}"
