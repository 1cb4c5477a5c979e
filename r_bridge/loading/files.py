"""`load_rds`."""

import lzma
import os
import struct
import zlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from pyirt.data.serialized import RValue
from pyirt.errors import DataError, ModelError, PyirtError, listing
from r_bridge.loading import cnorm, mirt, psychotools

_DAMAGE = (
    *(ValueError, LookupError, TypeError, AttributeError, AssertionError, NotImplementedError),
    *(ArithmeticError, RecursionError, MemoryError, EOFError),
    *(struct.error, zlib.error, lzma.LZMAError),
)


def _model(saved: RValue, codes: Mapping[Hashable, Sequence[int]] | None, compat: Any) -> Any:
    kind = next(iter(saved.texts_of("class")), "plain object")
    if kind in mirt.CLASSES:
        return mirt.loaded(saved, codes, compat)
    if compat is not None:
        raise ModelError("compat is for mirt's models. Leave it out.")
    if kind in psychotools.CLASSES:
        return psychotools.loaded(saved, kind, codes)
    if codes is not None:
        raise ModelError("codes are for models of items. Leave them out.")
    if kind in cnorm.CLASSES:
        return cnorm.CLASSES[kind](saved)
    raise ModelError(
        f"The file holds a {kind}. Write one model with saveRDS(), of the class "
        f"{listing([*mirt.CLASSES, *psychotools.CLASSES, *cnorm.CLASSES])}."
    )


def load_rds(
    path: str | os.PathLike[str],
    *,
    codes: Mapping[Hashable, Sequence[int]] | None = None,
    compat: bool | None = None,
) -> Any:
    """A native model from a file that R's `saveRDS` wrote of a fit by mirt, psychotools or cNORM.

    It needs no R, and runs no code.

    Parameters
    ----------
    codes
        By item, its codes as they are in your data. mirt forgets their gaps, and psychotools
        where they start.
    compat
        Whether mirt's conventions hold in what is computed from the model.
    """
    try:
        objects = RValue.read_all(path)
        if len(objects) != 1:
            raise ModelError(f"It holds {listing(objects)}. Write one model with saveRDS().")
        return _model(objects.popitem()[1], codes, compat)
    except PyirtError as error:
        raise type(error)(f"{path}: {error}") from None
    except (OSError, *_DAMAGE) as error:
        if cause := getattr(error, "strerror", None):
            raise DataError(f"Cannot read {path}: {cause}.") from None
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(
            f"{path} is damaged, or no model from R's saveRDS(): {cause or 'unknown content'}."
        ) from None
