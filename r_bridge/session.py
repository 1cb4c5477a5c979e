"""One worker process with R inside, started on demand and replaced when it dies."""

import atexit
import contextlib
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from pyirt.errors import warn
from r_bridge import wire
from r_bridge.environments import PACKAGES, Environment
from r_bridge.errors import RCrashError, RError, RTimeoutError, RWarning

_WORKER = Path(__file__).with_name("worker.py")
_START_SECONDS = 120.0
_LOG_TAIL = 600  # characters


class _Worker:
    def __init__(self, environment: Environment) -> None:
        self._folder = tempfile.mkdtemp(prefix="pyirt-r-")
        self._log = Path(self._folder, "log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [environment.python, "-P", str(_WORKER), self._folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment.variables() | {"TMPDIR": self._folder},
                start_new_session=True,  # Ctrl-C is the caller's to handle
            )
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as replies:
            while (reply := wire.receive(replies)) is not None:
                self._replies.put(reply)
        self._replies.put(None)

    def exchange(self, name: str, arguments: dict[str, Any], timeout: float | None) -> Any:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # the listener reports the death
            wire.send(self.process.stdin, (name, arguments))
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            raise RTimeoutError(f"R did not finish within {timeout:g} s and was stopped.") from None
        if reply is None:
            output = self._log.read_text(errors="replace").strip()[-_LOG_TAIL:]
            raise RCrashError(
                f"R crashed. Its last output was:\n{output}" if output else "R crashed."
            )
        return reply

    def stop(self) -> None:
        assert self.process.stdin
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self._listener.join(timeout=1)
        shutil.rmtree(self._folder, ignore_errors=True)

    def disown(self) -> None:
        """In a forked child: let go of the pipe, whose closing tells the worker to end."""
        assert self.process.stdin
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.process.stdin.fileno())
        self.process.returncode = 0


class Session:
    """Calls from several threads take turns."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._worker: _Worker | None = None
        self._lock = threading.Lock()
        self._versions: dict[str, str] | None = None
        atexit.register(self._stop_worker)
        os.register_at_fork(after_in_child=self._forget_worker)

    @property
    def versions(self) -> dict[str, str]:
        """Of R, rpy2 and those of the packages that are installed."""
        if self._versions is None:
            found = self.call("session_versions", {"packages": list(PACKAGES)}, _START_SECONDS)
            self._versions = {name: version for name, (version,) in found.items()}
        return self._versions

    def call(self, name: str, arguments: dict[str, Any], timeout: float | None = None) -> Any:
        """Run a function of the files in `R/`, and raise its warnings and error here."""
        with self._lock:
            try:
                if self._worker and self._worker.process.poll() is not None:
                    self._stop_worker()
                if self._worker is None:
                    self._worker = _Worker(self.environment)
                    # Starting R does not count against the caller's timeout.
                    self._worker.exchange("invisible", {"x": None}, _START_SECONDS)
                reply = self._worker.exchange(name, arguments, timeout)
            except BaseException as error:
                self._stop_worker()
                if isinstance(error, OSError) and not isinstance(error, RError):
                    raise RCrashError(f"R could not be started: {error}") from error
                raise
        for message in reply["warnings"]:
            warn(message, RWarning)
        if "error" in reply:
            raise RError(f"R stopped: {reply['error'][0].strip()}")
        return reply["value"]

    def close(self) -> None:
        with self._lock:
            self._stop_worker()
            self._versions = None

    def _stop_worker(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def _forget_worker(self) -> None:
        if self._worker:
            self._worker.disown()
        self._worker, self._lock = None, threading.Lock()
