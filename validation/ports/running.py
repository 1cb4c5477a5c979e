"""Run a port where its crash or its endless loop is only a finding."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from pyirt.errors import ModelError
from validation.diagnosis.causes import Cause, FaultError
from validation.diagnosis.tables import as_table
from validation.ports.questions import Case

LARGEST_OUTPUT = 200_000_000  # bytes
_LOG_TAIL = 400  # bytes
_UNNAMED = 0  # as pandas names a lone column


class Port(Protocol):
    name: str

    def __call__(self, case: Case) -> pd.DataFrame:
        """Raises `FaultError`."""

    def close(self) -> None: ...

    def source(self) -> str | None:
        """Python code that makes `port` again, if there is any."""


def _hang(timeout: float | None) -> FaultError:
    return FaultError(Cause.HANG, f"It gave no answer within {timeout:g} s, and was stopped.")


def _answer(function: Callable[..., Any], case: Case) -> pd.DataFrame | tuple[Cause, str]:
    tables = (table.copy() for table in (case.data, case.items) if table is not None)
    try:
        with warnings.catch_warnings(action="ignore"):
            return as_table(function(*tables), _UNNAMED)
    except FaultError as error:
        return error.finding
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        text = f"{type(error).__name__}: {error}"[:_LOG_TAIL].rstrip(".")
        return Cause.CRASH, f"It raised {text} ({Path(place.filename).name}, line {place.lineno})."


_in_worker: dict[str, Callable[..., Any]] = {}


def _keep(pickled: bytes) -> None:
    import cloudpickle

    _in_worker["port"] = cloudpickle.loads(pickled)


def _answer_in_worker(case: Case) -> pd.DataFrame | tuple[Cause, str]:
    return _answer(_in_worker["port"], case)


class Function:
    """Without a `timeout` it runs in this process."""

    def __init__(self, function: Callable[..., Any], timeout: float | None) -> None:
        self._function, self._timeout = function, timeout
        self.name = getattr(function, "__name__", type(function).__name__)
        self._pool: Any = None

    def _start(self) -> None:
        import cloudpickle
        from loky import ProcessPoolExecutor

        self._pool = ProcessPoolExecutor(1)
        try:
            self._pool.submit(_keep, cloudpickle.dumps(self._function)).result()
        except Exception as error:
            raise ModelError(
                f"The port cannot be sent to a process of its own ({error}). Define it in a module "
                "that can be imported, or pass timeout=None to run it in this process."
            ) from None

    def _in_a_worker(self, case: Case) -> Any:
        if self._pool is None:
            self._start()
        try:
            return self._pool.submit(_answer_in_worker, case).result(self._timeout)
        except TimeoutError:
            self.close()
            raise _hang(self._timeout) from None
        except BrokenExecutor:
            self.close()
            return Cause.CRASH, "Its process died."
        except Exception as error:
            return Cause.OUTPUT, f"Its answer cannot leave its process: {error}"

    def __call__(self, case: Case) -> pd.DataFrame:
        answer = self._in_a_worker(case) if self._timeout else _answer(self._function, case)
        if isinstance(answer, tuple):
            raise FaultError(*answer)
        return answer

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(kill_workers=True)

    def source(self) -> str | None:
        module = sys.modules.get(getattr(self._function, "__module__", ""))
        file = getattr(module, "__file__", None)
        if not (module and file) or getattr(module, self.name, None) is not self._function:
            return None
        if module.__name__ == "__main__":  # importing it would run the whole check again
            return None
        path = Path(file).absolute()
        root = path.parents[module.__name__.count(".") + (path.stem == "__init__")]
        return (
            f"sys.path.insert(0, {str(root)!r})\nfrom {module.__name__} import {self.name} as port"
        )


class Program:
    def __init__(self, command: str | Sequence[Any], timeout: float | None) -> None:
        try:
            words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        except (ValueError, TypeError) as error:
            raise ModelError(
                f"A port is a function or a command, not {command!r}: {error}"
            ) from None
        if not (words and shutil.which(words[0])):
            raise ModelError(
                f"The port {command!r} names no program that can be run. Give a command such as "
                "'Rscript fit.R' or './fit'."
            )
        self.name, self._words, self._timeout = shlex.join(words), words, timeout

    def _command(self, paths: dict[str, Path]) -> list[str]:
        words = self._words
        if not any(place in word for word in words for place in paths):
            words = [*words, *paths]
        for place, path in paths.items():
            words = [word.replace(place, str(path)) for word in words]
        return words

    def _run(self, command: list[str], log: Path) -> None:
        with log.open("w+b") as output:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                raise ModelError(f"Cannot run {self.name}: {error.strerror}.") from None
            try:
                status = process.wait(self._timeout)
            except subprocess.TimeoutExpired:
                raise _hang(self._timeout) from None
            finally:
                with contextlib.suppress(ProcessLookupError):  # and whatever it has started
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(max(log.stat().st_size - _LOG_TAIL, 0))
            if status:
                last = " ".join(output.read().decode(errors="replace").split())
                raise FaultError(
                    Cause.CRASH,
                    f"It ended with status {status}." + f" It wrote: {last}" * bool(last),
                )

    def __call__(self, case: Case) -> pd.DataFrame:
        with tempfile.TemporaryDirectory(prefix="pyirt-port-") as folder:
            paths = write_case(case, Path(folder)) | {"{output}": Path(folder, "output.csv")}
            self._run(self._command(paths), Path(folder, "log"))
            return read_output(paths["{output}"])

    def close(self) -> None:
        """Nothing outlives a call."""

    def source(self) -> str:
        return f"os.chdir({os.getcwd()!r})\nport = {self._words!r}"


def write_case(case: Case, folder: Path) -> dict[str, Path]:
    paths = {"{input}": folder / "data.csv"}
    # Whole numbers get no ".0". NA, unlike an empty line, is never skipped.
    case.data.convert_dtypes().to_csv(paths["{input}"], index=False, na_rep="NA")
    if case.items is not None:
        paths["{items}"] = folder / "items.csv"
        case.items.to_csv(paths["{items}"], na_rep="NA", index_label="item")
    return paths


def read_output(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise FaultError(Cause.OUTPUT, "It wrote no file at the path that it was given.")
    if path.stat().st_size > LARGEST_OUTPUT:
        raise FaultError(Cause.OUTPUT, f"It wrote more than {LARGEST_OUTPUT:,} bytes.")
    try:
        return pd.read_csv(path, skipinitialspace=True)
    except ValueError as error:
        text = f"It wrote no CSV with a header and commas, in UTF-8: {str(error).strip()}"
        raise FaultError(Cause.OUTPUT, text) from None


def port_of(given: Any, timeout: float | None) -> Port:
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e6):
        raise ModelError(f"timeout={timeout!r} must be a positive number of seconds, or None.")
    if isinstance(given, os.PathLike):
        return Program([Path(given).absolute()], timeout)
    return Function(given, timeout) if callable(given) else Program(given, timeout)
