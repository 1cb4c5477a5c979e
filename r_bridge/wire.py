"""Messages between the caller and the worker, which may differ in Python and numpy versions.

A message is built of None, bool, int, float, str, bytes, lists, dicts and float arrays. The worker
imports this file on its own, so it may import only the standard library and numpy.
"""

import pickle
from typing import IO, Any

import numpy as np


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return np.shape(value), np.asarray(value, "<f8").tobytes("F")
        return None


class _Reader(pickle.Unpickler):
    def persistent_load(self, array: Any) -> Any:
        shape, content = array
        return np.frombuffer(content, "<f8").reshape(shape, order="F").copy("K")

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"Messages hold only data, not {module}.{name}.")


def send(stream: IO[bytes], message: Any) -> None:
    _Writer(stream, protocol=4).dump(message)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    """The next message, or None once the other side has gone."""
    try:
        return _Reader(stream).load()
    except (EOFError, pickle.UnpicklingError):
        return None
