"""Results pinned in files. docs/regression-tests.md describes the format."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pyirt
from pyirt.data.atomic import check_output, replacing
from pyirt.data.tables import is_series
from pyirt.display import Displayed
from pyirt.errors import DataError, ModelError, listing
from pyirt.norming.conventional import Bracketed
from validation.comparison import compare
from validation.formats import versions
from validation.tolerances import Profile, Tolerance, allowance_of

FORMAT, VERSION = "pyirt snapshot", 1
MOST_CELLS, LARGEST_FILE = 2_000_000, 200_000_000
_STATISTICS = ("loglik", "npar", "converged", "statistic", "df", "pvalue", "sigma2")
_AGES, _RAW_SCORES = 5, 41
_UPDATE = "If that is intended, run pytest with --update-irt-snapshots, or pass update=True."

Cell = float | str | None


class Stored(NamedTuple):
    columns: list[str]
    rows: dict[str, list[Cell]]

    def numbers(self) -> pd.DataFrame:
        frame = pd.DataFrame.from_dict(self.rows, "index", columns=self.columns)
        return pd.DataFrame(frame.apply(pd.to_numeric, errors="coerce"), dtype=float)


def _norm_grid(norms: pyirt.Norms) -> pd.DataFrame:
    low, high, step = norms.table_rows
    raw = np.unique(np.round(np.linspace(0, (high - low) / step, _RAW_SCORES)) * step + low)
    ages = np.unique(np.linspace(*norms.age_range, _AGES))
    ages = norms.groups if isinstance(norms, Bracketed) else ages
    table = norms.predict_norm(raw.clip(low, high)[:, None], ages)
    return pd.DataFrame(table, [f"raw {x:.6g}" for x in raw], [f"age {age:.6g}" for age in ages])


def _parts(result: Any) -> dict[str, Any]:
    """Of one of pyirt's results. None has a row for each person."""
    statistics = {name: getattr(result, name) for name in _STATISTICS if hasattr(result, name)}
    parts: dict[str, Any] = {"statistics": pd.Series(statistics, dtype=float)} if statistics else {}
    if isinstance(result, pyirt.Norms):  # whose coefficients are not determined as well as these
        return parts | {"norms": _norm_grid(result)}
    parts["estimates"] = result.main_table()
    if isinstance(result, pyirt.ItemModel):
        parts |= {"latent means": result.latent.means, "latent covariances": result.latent.cov}
        codes = dict(zip(result.codebook.items, map(str, result.codebook.categories), strict=True))
        parts |= {"codes": pd.Series(codes), "compat": result.compat}
        parts |= {"betas": result.betas} if result.table.regression else {}
        parts |= {"histogram": result.histogram} if result.table.histogram else {}
    if isinstance(result, pyirt.MixedFit):
        parts["random effects"] = result.random_cov
    return parts


def _frames(result: Any, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(result, Displayed):
        result = _parts(result)
    elif hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        for key, part in result.items():
            yield from _frames(part, f"{name}: {key}" if name else str(key))
        return
    if not isinstance(result, pd.DataFrame | pd.Series):
        array = np.asarray(result, object)
        result = pd.DataFrame(
            array.reshape(len(array), -1) if array.ndim and array.size else [result]
        )
    yield name or "values", result.to_frame("value") if is_series(result) else result


def _cell(value: Any) -> Cell:
    if isinstance(value, int | float | np.number | np.bool_) and not pd.isna(value):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, str) or (np.ndim(value) == 0 and pd.isna(value)):
        return value if isinstance(value, str) else None
    raise ModelError(
        f"A snapshot cannot hold a {type(value).__name__}. Pass a result of pyirt, tables, arrays "
        "or numbers, or a dict of them."
    )


def _labels(index: "pd.Index[Any]") -> list[str]:
    texts = [", ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in index]
    return texts if len(set(texts)) == len(texts) else [f"{n}: {t}" for n, t in enumerate(texts)]


def _tables(result: Any) -> dict[str, Stored]:
    frames = dict(pairs := list(_frames(result, "")))
    if len(frames) < len(pairs):
        raise ModelError("Two keys of this result read alike as text. Rename one.")
    if not 0 < sum(frame.size for frame in frames.values()) <= MOST_CELLS:
        raise ModelError(f"A snapshot holds 1 to {MOST_CELLS:,} values. Pass a part of the result.")
    tables = {}
    for name, frame in frames.items():
        rows = [list(map(_cell, row)) for row in frame.to_numpy(object)]
        tables[name] = Stored(
            _labels(frame.columns), dict(zip(_labels(frame.index), rows, strict=True))
        )
    return tables


def _text(tables: dict[str, Stored], tolerance: dict[str, float], backend: str | None) -> str:
    """A line for each row, so that a diff shows what has changed."""

    def line(key: str, value: Any, depth: int) -> str:
        return " " * depth + json.dumps({key: value}, ensure_ascii=False)[1:-1]

    def block(key: str, lines: list[str], depth: int) -> str:
        return line(key, {}, depth)[:-1] + "\n" + ",\n".join(lines) + "\n" + " " * depth + "}"

    origin = {"date": str(date.today()), **({"backend": backend} if backend else {}), **versions()}
    head = {"format": FORMAT, "version": VERSION, "tolerance": tolerance, "provenance": origin}
    blocks = [
        block(name, [line("columns", columns, 3), block("rows", lines, 3)], 2)
        for name, (columns, rows) in tables.items()
        for lines in [[line(label, cells, 4) for label, cells in rows.items()]]
    ]
    parts = [*(line(key, value, 1) for key, value in head.items()), block("tables", blocks, 1)]
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _read(path: Path) -> tuple[dict[str, Stored], dict[str, float], str]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is past {LARGEST_FILE:,} bytes")
        document = json.loads(path.read_bytes())
        if document["format"] == FORMAT and document["version"] == VERSION:
            tables = {name: Stored(**table) for name, table in document["tables"].items()}
            for table in tables.values():
                table.numbers()
            tolerance = {
                n: allowance_of(document["tolerance"][n]) for n in ("absolute", "relative")
            }
            origin = ", ".join(f"{name} {text}" for name, text in document["provenance"].items())
            return tables, tolerance, origin
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{path} is damaged, or no snapshot ({error!r}). Restore it, or delete it and update."
        ) from None
    raise DataError(
        f"{path} is version {document.get('version')!r} of {document['format']!r}, and "
        f"{pyirt.BACKEND} reads version {VERSION} of {FORMAT!r}. Upgrade pyirt."
    )


def _other_names(what: str, old: Any, new: Any) -> Iterator[str]:
    for side, names in (
        ("lacks", [n for n in old if n not in new]),
        ("adds", [n for n in new if n not in old]),
    ):
        if names:
            yield f"The result {side} the {what} {listing(names)}."


def _changes(old: Stored, new: Stored, absolute: float, relative: float) -> Iterator[str]:
    renamed = [
        *_other_names("columns", old.columns, new.columns),
        *_other_names("rows", old.rows, new.rows),
    ]
    if renamed:
        yield from renamed
        return

    def is_same(before: Cell, now: Cell) -> bool:
        if isinstance(before, int | float) and isinstance(now, float):
            return abs(now - before) <= absolute + relative * abs(before)
        return before == now

    places = [new.columns.index(column) for column in old.columns]
    changed = [
        f"{column} of {label} was {before}, and is {new.rows[label][place]}"
        for label, cells in old.rows.items()
        for column, before, place in zip(old.columns, cells, places, strict=True)
        if not is_same(before, new.rows[label][place])
    ]
    if changed:
        yield f"Values that differ: {len(changed):,}. {'; '.join(changed[:3])}."
        (row,) = compare(old.numbers(), new.numbers(), absolute).rows
        yield from [row.note.partition(" Farthest off")[0]] * bool(row.cause)


def assert_matches_snapshot(
    result: Any,
    path: str | os.PathLike[str],
    profile: Profile | None = None,
    *,
    update: bool = False,
) -> None:
    """Assert that a result equals the one in a JSON file, which only `update` writes.

    Without a `profile`, the tolerance is that of the file, or for a new one ``"tight"``.
    """
    __tracebackhide__ = True
    path, tables = Path(path), _tables(result)
    tolerance = {"absolute": Tolerance.TIGHT.absolute, "relative": Tolerance.ARITHMETIC.relative}
    changes, stored = [f"There is no snapshot {path}."], None
    if path.exists():
        before, stored, origin = _read(path)
    tolerance = (stored or tolerance) | (
        {} if profile is None else {"absolute": allowance_of(profile)}
    )
    if stored:
        changes = list(_other_names("tables", before, tables))
        changes += [
            f"{name}: {change}"
            for name in before
            if name in tables
            for change in _changes(before[name], tables[name], **tolerance)
        ]
        heading = f"The result differs by over {tolerance['absolute']:g} from {path} ({origin})."
        changes = [heading, *changes] if changes else []
    if update and (changes or stored != tolerance):
        path.parent.mkdir(parents=True, exist_ok=True)
        check_output(path, (".json",))
        with replacing(path) as draft:
            draft.write_text(_text(tables, tolerance, getattr(result, "backend", None)), "utf-8")
    elif changes:
        raise AssertionError("\n".join([*changes, _UPDATE]))
