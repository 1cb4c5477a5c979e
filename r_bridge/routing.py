"""Which R serves a call, and for how long."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from pyirt.errors import ModelError, listing
from r_bridge import environments
from r_bridge.environments import Environment
from r_bridge.errors import RCrashError, RUnavailableError
from r_bridge.session import Session


class _Settings(NamedTuple):
    environment: str | None = None
    timeout: float | None = None


_settings = ContextVar("r_bridge_settings", default=_Settings())  # noqa: B039 (immutable)
_sessions: dict[Environment, Session] = {}


@contextlib.contextmanager
def using(environment: str | None = None, *, timeout: float | None = None) -> Iterator[None]:
    """Within this block, use one named environment, or allow each R call `timeout` seconds."""
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e9):
        raise ModelError(f"timeout={timeout!r} must be a positive number of seconds.")
    outer = _settings.get()
    token = _settings.set(_Settings(environment or outer.environment, timeout or outer.timeout))
    try:
        yield
    finally:
        _settings.reset(token)


def session_of(environment: Environment) -> Session:
    return _sessions.get(environment) or _sessions.setdefault(environment, Session(environment))


class Package(str):
    """An R package in one environment, which reads as its name and version.

    Results keep it as their `backend`, so that later calls go to the same R.
    """

    environment: Environment

    def call(self, function: str, /, **arguments: Any) -> Any:
        return session_of(self.environment).call(function, arguments, _settings.get().timeout)


def timeout() -> float | None:
    """As `using` set it."""
    return _settings.get().timeout


def candidates() -> list[Environment]:
    """The environment chosen by `using` or `PYIRT_R_ENV`, or else all that were found."""
    found = environments.found()
    name = _settings.get().environment or os.environ.get("PYIRT_R_ENV")
    chosen = [environment for environment in found if name in (None, "", environment.name)]
    if name and not chosen:
        others = f"Found: {listing(e.name for e in found)}" if found else "None was found"
        raise RUnavailableError(
            f"There is no R environment {name!r}. {others}; `pyirt r install` makes one."
        )
    return chosen


def package(name: str) -> Package:
    """The package in the first environment that has it."""
    searched, broken = candidates(), ""
    for environment in searched:
        try:
            versions = session_of(environment).versions
        except RCrashError as error:
            broken += f"\nThe environment {environment.name!r} does not start. {error}"
            continue
        if name in versions:
            found = Package(f"{name} {versions[name]}")
            found.environment = environment
            return found
    where = f"is not in {listing(e.name for e in searched)}" if searched else "needs R: none found"
    raise RUnavailableError(
        f"The R package {name} {where}. Run `pyirt r install`, or make the same call on pyirt, "
        f"which needs no R.{broken}"
    )
