"""The outcome of a validation: a row for each quantity compared."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from pyirt.display import Displayed
from validation.tolerances import MOST_NOT_COMPARABLE

_MOST_CASES_LISTED = 30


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
    source: str  # "live", "recorded", or "given" by the user
    layer: int
    quantity: str
    difference: float
    allowed: float
    verdict: Verdict
    note: str


@dataclass(frozen=True, repr=False)
class Report(Displayed):
    """`ok` is the outcome, `diagnosis` says why, and `table` has every comparison."""

    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Report") -> "Report":
        return Report(self.rows + other.rows, tuple(dict.fromkeys(self.notes + other.notes)))

    def __bool__(self) -> bool:
        return self.ok

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=list(Row._fields)).astype({"verdict": str})

    def _by_case(self) -> dict[tuple[str, ...], list[Row]]:
        cases: dict[tuple[str, ...], list[Row]] = {}
        for row in self.rows:
            cases.setdefault(row[:4], []).append(row)
        return cases

    @property
    def counts(self) -> dict[str, int]:
        """How many cases had each verdict as their worst."""
        verdicts = Counter(worst(row.verdict for row in rows) for rows in self._by_case().values())
        return {str(verdict): verdicts[verdict] for verdict in Verdict}

    @property
    def ok(self) -> bool:
        """Something was compared, nothing disagrees, and few cases were not comparable."""
        counts = self.counts
        too_many = counts[Verdict.NOT_COMPARABLE] > MOST_NOT_COMPARABLE * sum(counts.values())
        return bool(self.rows) and not counts[Verdict.DISAGREE] and not too_many

    @property
    def diagnosis(self) -> str:
        """Each disagreement, and each reason for a known difference or a failure to compare."""
        lines = [
            f"Disagree: {row.case}: layer {row.layer}, {row.quantity}: differs by "
            f"{row.difference:.3g} where {row.allowed:.3g} is allowed. {row.note}".rstrip()
            for row in self.rows
            if row.verdict == Verdict.DISAGREE
        ]
        explained = Counter(
            reason
            for rows in self._by_case().values()
            for reason in dict.fromkeys((row.verdict, row.note) for row in rows)
            if reason[0] in (Verdict.KNOWN_DIFFERENCE, Verdict.NOT_COMPARABLE)
        )
        lines += [
            f"{verdict.capitalize()} in {count} case{'s' * (count > 1)}: {note.rstrip('.')}."
            for (verdict, note), count in explained.items()
        ]
        return "\n".join(lines) or "Every comparison agrees."

    def _headline(self) -> list[str]:
        counts = self.counts
        lines = [
            f"{'PASSED' if self.ok else 'FAILED'}: {len(self.rows):,} comparisons in "
            f"{sum(counts.values()):,} cases: "
            + ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        ]
        for source, meaning in (("live", "computed by R now"), ("recorded", "not a live R")):
            if used := dict.fromkeys(row.reference for row in self.rows if row.source == source):
                lines.append(f"{source.capitalize()} answers ({meaning}): {', '.join(used)}")
        return lines

    def main_table(self) -> pd.DataFrame:
        """The worst verdict of each case by layer; for many cases, counts by family."""
        table = self.table
        if len(self._by_case()) > _MOST_CASES_LISTED:
            by_case = table.groupby(list(Row._fields[:4]), sort=False)["verdict"].agg(worst)
            counted = by_case.groupby(["family", "reference", "source"], sort=False).value_counts()
            return counted.unstack(fill_value=0).rename_axis(columns=None)
        keys = ["reference", "source", "case", "layer"]
        by_layer = table.groupby(keys, sort=False)["verdict"].agg(worst)
        layers = by_layer.unstack(fill_value="", sort=False).sort_index(axis="columns")
        return layers.add_prefix("layer ").rename_axis(columns=None)

    def _footer(self) -> list[str]:
        return [*self.diagnosis.splitlines(), *super()._footer()]
