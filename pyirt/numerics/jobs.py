"""Long runs, cut into jobs for any `concurrent.futures.Executor`.

A job carries its own seed, so no result depends on the workers. With a journal, a stopped run
resumes.
"""

import contextlib
import json
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from pathlib import Path
from typing import Any, TypeVar

from pyirt.errors import ModelError, PyirtError, check_count
from pyirt.numerics.progress import QUIET_SECONDS
from pyirt.numerics.threads import thread_count

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
MOST_WORKERS = 1024
_MOST_PENDING = 2 * MOST_WORKERS
_ONE_THREAD = dict.fromkeys(("PYIRT_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_JOURNAL_FORMAT = 1


class Journal:
    """A file of JSON lines: the run's settings, then the number and result of each finished job."""

    def __init__(self, path: str | os.PathLike[str], settings: Mapping[str, Any]) -> None:
        self._path = Path(path)
        self._header = json.dumps({"pyirt journal": _JOURNAL_FORMAT, **settings}).encode() + b"\n"

    def _read(self, lines: list[bytes]) -> dict[int, Any]:
        if lines and lines[0] != self._header:
            raise ModelError(
                f"{self._path} is not the journal of a run with these settings. Give the settings "
                "on its first line, or name a new file."
            )
        try:
            return dict(json.loads(line) for line in lines[1:] if line.endswith(b"\n"))
        except (ValueError, TypeError):
            raise ModelError(f"The journal {self._path} is damaged. Name a new file.") from None

    @contextlib.contextmanager
    def opened(self) -> Iterator[tuple[dict[int, Any], Callable[[int, Any], None]]]:
        """The results so far, and a function that adds one."""
        from filelock import FileLock, Timeout

        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(self._path.open("a+b", buffering=0))
                stack.enter_context(FileLock(f"{self._path}.lock", timeout=0))
            except Timeout:
                raise ModelError(f"Another run is writing to {self._path}.") from None
            except OSError as error:
                raise ModelError(f"Cannot write {self._path}: {error.strerror}.") from None
            lines = self._path.read_bytes().splitlines(keepends=True)
            results = self._read(lines)
            # A run that was killed may have left half a line.
            file.truncate(sum(len(line) for line in lines if line.endswith(b"\n")))
            if not lines:
                file.write(self._header)

            def add(number: int, result: Any) -> None:
                file.write(json.dumps([number, result]).encode() + b"\n")

            yield results, add


def _finished(
    work: Callable[[_Job], _Result], jobs: Mapping[int, _Job], executor: Executor | None
) -> Generator[tuple[int, _Result], None, None]:
    if executor is None:
        yield from ((number, work(job)) for number, job in jobs.items())
        return
    waiting, pending = list(jobs)[::-1], dict[Future[_Result], int]()
    try:
        while waiting or pending:
            while waiting and len(pending) < _MOST_PENDING:
                pending[executor.submit(work, jobs[waiting[-1]])] = waiting[-1]
                waiting.pop()
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()


def run_jobs(
    work: Callable[[_Job], _Result],
    jobs: Sequence[_Job],
    executor: Executor | None = None,
    journal: Journal | None = None,
) -> list[_Result]:
    """`work` of each job, in order; in this process if there is no executor."""
    from tqdm import tqdm

    if executor is not None and not hasattr(executor, "submit"):
        raise ModelError(
            "executor must be a concurrent.futures.Executor, such as pyirt.workers gives."
        )
    unrecorded = contextlib.nullcontext((dict[int, Any](), lambda number, result: None))
    with journal.opened() if journal else unrecorded as (results, record):
        left = {number: job for number, job in enumerate(jobs) if number not in results}
        shown: Any = {"total": len(jobs), "initial": len(jobs) - len(left), "delay": QUIET_SECONDS}
        finished = _finished(work, left, executor)
        with contextlib.closing(finished):
            for number, result in tqdm(
                finished, "pyirt", leave=False, disable=None, unit="job", **shown
            ):
                results[number] = result
                record(number, result)
    return [results[number] for number in range(len(jobs))]


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise PyirtError("A cluster needs Dask: `pip install distributed`.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"No Dask scheduler answers at {address!r}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


@contextlib.contextmanager
def workers(n: int | None = None, cluster: str | None = None) -> Iterator[Executor]:
    """An executor: `n` local processes, by default one for each core, or a Dask cluster.

    `cluster` is the address of its scheduler.
    """
    if cluster is not None:
        if n is not None:
            raise ModelError("A cluster has its own workers, so give no number of them.")
        with _cluster(cluster) as executor:
            yield executor
        return
    from loky import BrokenProcessPool, ProcessPoolExecutor

    class Pool(ProcessPoolExecutor):  # type: ignore[misc]
        def submit(self, *call: Any, **named: Any) -> Future[Any]:
            # When loky kills its workers, it fails every future, and trips over cancelled ones.
            future: Any = super().submit(*call, **named)
            fail = future.set_exception
            future.set_exception = lambda error: future.cancelled() or fail(error)
            return future  # type: ignore[no-any-return]

    n = thread_count() if n is None else n
    check_count("workers", n, 1, MOST_WORKERS)
    pool = Pool(n, env=_ONE_THREAD)
    try:
        yield pool
        pool.shutdown()
    except BrokenProcessPool:
        raise PyirtError(
            "A worker process was killed, perhaps for lack of memory. Run again; with a journal, "
            "finished work is kept."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
