"""A small case on which a port fails, and the files that show it."""

import hashlib
import os
import tempfile
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import pandas as pd

from pyirt.errors import ModelError
from validation.ports.questions import Case, Question
from validation.ports.running import write_case

_SCRIPTS = resources.files("validation.ports") / "R"
_PYTHON = '''"""Check the port on the case in this folder. The exit status is 1 while it fails."""

import os
import sys
from pathlib import Path

import pandas as pd

import validation

HERE = Path(__file__).absolute().parent
{port}

if __name__ == "__main__":
    data = pd.read_csv(HERE / "data.csv")
    items = {items}
    report = validation.check_port(port, data=data, items=items, shrink=False, {options})
    print(report)
    sys.exit(not report.ok)
'''
_STAND_IN = '''

def port(*tables):
    """Your function cannot be imported from here. Until you paste it in, this is what it did."""
    {body}
'''
_ITEMS = 'pd.read_csv(HERE / "items.csv", index_col="item")'


@dataclass(frozen=True, eq=False)
class Counterexample:
    """`data`, and for scores `items`, are what the port was given.

    `answer` is what it returned, if anything, and `expected` what it should have.
    """

    cause: str
    diagnosis: str
    expected: pd.DataFrame = field(repr=False)
    answer: pd.DataFrame | None = field(repr=False)
    case: Case = field(repr=False)
    question: Question = field(repr=False)
    as_read: pd.DataFrame | None = field(repr=False)  # the answer in the columns of `expected`
    limits: pd.DataFrame | None = field(repr=False)  # of the rows whose answer is out of range
    allowed: float = field(repr=False)  # in the units of `expected`
    port_source: str | None = field(repr=False)
    options: dict[str, object] = field(repr=False)  # of `check_port`

    @property
    def data(self) -> pd.DataFrame:
        return self.case.data

    @property
    def items(self) -> pd.DataFrame | None:
        return self.case.items

    def _r_script(self) -> str:
        settings = self.question.r_settings() | {"allowed": repr(self.allowed)}
        parts = [
            f"# What {self.question.package} finds for data.csv, beside the port's answer.",
            "# Run it with Rscript. It needs no Python. The exit status is 1 if the two differ.",
            "\n".join(f"{name} <- {code}" for name, code in settings.items()),
            *(
                (_SCRIPTS / f"{n}.R").read_text("utf-8")
                for n in ("read", self.question.script, "judge")
            ),
        ]
        return "\n".join(parts)

    def _python_script(self) -> str:
        body = f"raise RuntimeError({self.diagnosis!r})"
        if self.answer is not None:
            body = 'return pd.read_csv(HERE / "answer.csv")'
        return _PYTHON.format(
            port=self.port_source or _STAND_IN.format(body=body),
            items=None if self.items is None else _ITEMS,
            options=", ".join(f"{name}={value!r}" for name, value in self.options.items()),
        )

    def _write(self, folder: Path) -> None:
        write_case(self.case, folder)
        tables = {"expected": self.expected, "answer": self.answer, "answer_as_read": self.as_read}
        for name, table in (tables | {"limits": self.limits}).items():
            if table is not None:
                is_named = name != "answer" or table.index.inferred_type == "string"
                table.to_csv(folder / f"{name}.csv", index=is_named, na_rep="NA")
        texts = {"reference.R": self._r_script(), "reproduce.py": self._python_script()}
        for name, text in (texts | {"diagnosis.txt": self.diagnosis + "\n"}).items():
            (folder / name).write_text(text, "utf-8")

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write a new folder inside `folder`, named by the check and its content, and return it."""
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
                (draft := Path(scratch, "draft")).mkdir()
                self._write(draft)
                digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(draft.iterdir()))))
                name = f"{self.question.name}-{digest.hexdigest()[:8]}".replace(" ", "-")
                if not (target := Path(folder, name)).exists():
                    draft.rename(target)
        except OSError as error:
            raise ModelError(f"Cannot write in {folder}: {error.strerror}.") from None
        return target
