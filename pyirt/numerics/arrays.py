"""Array type names, and the two kinds of array that numpy does not make by itself."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

COMPLEX_STEP = 1e-30  # Im f(x + i·step) / step is a derivative, exact to rounding
ROUNDING = 1e-9  # of a step: what keeps a value on its side of an edge that it should equal

_Array = TypeVar("_Array", bound=NDArray[Any])
_CACHE_LINE = 64


def aligned_empty(*shape: int) -> Floats:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + _CACHE_LINE // 8)
    start = -spare.ctypes.data % _CACHE_LINE // 8
    return spare[start : start + size].reshape(shape)


def frozen(array: _Array) -> _Array:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array
