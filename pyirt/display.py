"""How results print, in a terminal and in a notebook."""

import html
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 60


class Displayed(ABC):
    """A result that shows a few lines, a table and its notes."""

    notes: tuple[str, ...]

    @abstractmethod
    def _headline(self) -> list[str]: ...

    @abstractmethod
    def main_table(self) -> "pd.DataFrame": ...

    def _format_number(self, number: float) -> str:
        return f"{number:.3f}"

    def _footer(self) -> list[str]:
        return [f"Note: {note}" for note in self.notes]

    def to_text(self, max_rows: int | None = None) -> str:
        table = self.main_table().to_string(max_rows=max_rows, float_format=self._format_number)
        parts = "\n".join(self._headline()), table, "\n".join(self._footer())
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return self.to_text(_MOST_ROWS)

    def _repr_html_(self) -> str:
        headline = "<br>".join(map(html.escape, self._headline()))
        table = self.main_table().to_html(max_rows=_MOST_ROWS, float_format=self._format_number)
        notes = "".join(f"<p>{html.escape(line)}</p>" for line in self._footer())
        return f"<p>{headline}</p>{table}{notes}"
