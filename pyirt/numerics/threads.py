"""Run kernels over fixed blocks of work.

The data alone decide the blocks, and results come back in block order, so the number of threads
never changes a bit of the answer.
"""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pyirt.errors import ModelError

_Block = TypeVar("_Block")
_Result = TypeVar("_Result")
_MOST_BLOCKS = 16


def thread_count() -> int:
    """`PYIRT_NUM_THREADS` if it is set, or the cores that this process may use."""
    setting = os.environ.get("PYIRT_NUM_THREADS")
    if not setting:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return len(usable) if usable else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ModelError(f"PYIRT_NUM_THREADS is {setting!r}. Set it to a whole number from 1 up.")
    return int(setting)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_BLOCKS, thread_name_prefix="pyirt")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def split(n: int, work: float, least_work: float) -> list[slice]:
    """Cut `range(n)` into a power of two of blocks, each worth handing to a thread."""
    n_blocks = 1
    while 2 * n_blocks <= min(_MOST_BLOCKS, n, work / least_work):
        n_blocks *= 2
    edges = [n * block // n_blocks for block in range(n_blocks + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]


def run_blocks(work: Callable[[_Block], _Result], blocks: Sequence[_Block]) -> list[_Result]:
    """`work` of each block, in order. The calling thread takes its share."""
    if len(blocks) == 1:
        return [work(blocks[0])]
    results: dict[int, _Result] = {}
    waiting = list(range(len(blocks)))[::-1]

    def drain() -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            results[index] = work(blocks[index])

    helpers = [_pool().submit(drain) for _ in range(min(thread_count(), len(blocks)) - 1)]
    try:
        drain()
    finally:
        waiting.clear()  # after an interrupt, start nothing more
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(blocks))]
