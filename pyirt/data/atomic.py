"""Write a file whole or not at all."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyirt.errors import ModelError

_Path = str | os.PathLike[str]


def check_output(path: _Path, suffixes: Sequence[str], source: _Path | None = None) -> None:
    """What can be told before the work is done."""
    path = Path(path)
    if path.suffix.lower() not in suffixes:
        raise ModelError(f"{path} must end in {' or '.join(suffixes)}.")
    if source is not None and path.resolve() == Path(source).resolve():
        raise ModelError(f"{path} is also read or written. Name another file to write.")
    if path.is_dir() or not path.parent.is_dir():
        raise ModelError(f"Cannot write {path}. Name a file in a folder that exists.")


@contextlib.contextmanager
def replacing(path: _Path) -> Iterator[Path]:
    """A neighbouring file to write, which then takes the place of `path`."""
    target = Path(path).resolve()
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise ModelError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)
