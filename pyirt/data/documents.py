"""The envelope of a saved model: one JSON object. docs/saving.md describes the format."""

import json
import os
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from pyirt import BACKEND
from pyirt.data.atomic import check_output, replacing
from pyirt.errors import DataError, ModelError, listing
from pyirt.numerics.arrays import Floats

FORMAT, VERSION = "pyirt", 1
LARGEST_FILE = 2_500_000_000  # bytes
Document = dict[str, Any]
_Model = TypeVar("_Model")
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError


def label_as_json(label: Hashable) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, tuple):
        return list(map(label_as_json, label))
    if not isinstance(label, str | int | float):
        raise ModelError(
            f"The name {label!r} cannot be saved. Name items and groups by text or numbers."
        )
    return label


def label_from_json(label: Any) -> Hashable:
    return tuple(map(label_from_json, label)) if isinstance(label, list) else label


def listed(numbers: Any) -> Any:
    """With null for whatever is not finite."""
    array = np.asarray(numbers, float)
    return np.where(np.isfinite(array), array, None).tolist()  # type: ignore[call-overload]


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(what)


def finite(numbers: Any, *shape: int) -> Floats:
    """An array of this shape, in which -1 is any length but 0."""
    array = np.array(numbers, float)
    fits = array.ndim == len(shape) and all(
        wanted in (size, -1) for size, wanted in zip(array.shape, shape, strict=True)
    )
    require(fits and array.size and np.isfinite(array).all(), "numbers are lacking or out of place")
    return array


def ends_of(pair: Any) -> tuple[float, float]:
    """null is no end."""
    low, high = np.where(np.isnan(ends := np.array(pair, float)), (-np.inf, np.inf), ends).tolist()
    require(low <= high, "a range runs backwards")
    return low, high


def notes_of(document: Document) -> tuple[str, ...]:
    maker = str(document["made_by"])
    return (
        *map(str, document["notes"]),
        *[f"Fitted by {maker}."] * (not maker.startswith("pyirt")),
    )


def write(path: str | os.PathLike[str], kind: str, result: Any, content: Document) -> None:
    check_output(path, (".json",))
    head = {"format": FORMAT, "version": VERSION, "kind": kind, "made_by": str(result.backend)}
    document = head | {"notes": list(result.notes)} | content
    with replacing(path) as draft:
        text = json.dumps(document, ensure_ascii=False, allow_nan=False, indent=1)
        draft.write_text(text + "\n", "utf-8", "backslashreplace")


def read(
    path: str | os.PathLike[str], readers: Mapping[str, Callable[[Document], _Model]]
) -> _Model:
    """`readers` has one for each kind."""
    try:
        require(Path(path).stat().st_size <= LARGEST_FILE, f"it is past {LARGEST_FILE:,} bytes")
        document = json.loads(Path(path).read_bytes())
        require(isinstance(document, dict) and document.get("format") == FORMAT, "it has no format")
        if document["version"] == VERSION and document["kind"] in readers:
            return readers[document["kind"]](document)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        is_of_r = Path(path).suffix.lower() == ".rds"
        remedy = (
            "Convert it with r_bridge.load_rds(path).save(...)." if is_of_r else "Save it again."
        )
        raise DataError(f"{path} is damaged, or no model of pyirt: {cause}. {remedy}") from None
    raise DataError(
        f"{path} holds version {document['version']!r} of {document.get('kind')!r}, and {BACKEND} "
        f"reads version {VERSION} of {listing(readers)}. Upgrade pyirt."
    )
