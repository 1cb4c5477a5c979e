"""Make a private R with rpy2 and the packages, without root and without conda."""

import asyncio
import re
import sys
from collections.abc import Callable
from typing import Any

import rattler
from filelock import FileLock
from rattler.exceptions import SolverError

from r_bridge import environments
from r_bridge.environments import COMPLETE, DEFAULT, PACKAGES, Environment
from r_bridge.errors import RUnavailableError
from r_bridge.routing import session_of

_CHANNEL = "conda-forge"
_SUPPORTED_MIRT = ">=1.41,<=1.46.1"
# leaps and ggplot2 are what cNORM needs; from CRAN they would have to be compiled.
_ESSENTIALS = ("python >=3.11", "numpy", "rpy2 >=3.5,<3.7", "r-leaps >=3.1", "r-ggplot2 >=3.5")
_PSYCHOTOOLS = ("r-psychotools >=0.7_4", "r-multcomp")  # anchortest needs the second


async def _solve(specs: list[str]) -> Any:
    machine = rattler.VirtualPackage.detect()
    try:
        return await rattler.solve([_CHANNEL], [*specs, *_PSYCHOTOOLS], virtual_packages=machine)
    except SolverError:  # psychotools is not built for every version of R
        return await rattler.solve([_CHANNEL], specs, virtual_packages=machine)


async def _create(environment: Environment, mirt: str | None) -> None:
    assert environment.prefix
    records = await _solve([*_ESSENTIALS, f"r-mirt {f'=={mirt}' if mirt else _SUPPORTED_MIRT}"])
    (environment.prefix / COMPLETE).unlink(missing_ok=True)
    await rattler.install(records, environment.prefix, show_progress=sys.stderr.isatty())


def install(
    mirt: str | None = None,
    name: str | None = None,
    cran: str | bool = True,
    report: Callable[[str], None] = print,
) -> Environment:
    """Create or complete an environment. `cran` is a repository's URL, or whether to use CRAN."""
    if sys.platform == "win32":
        raise RUnavailableError("The bridge does not run on Windows. Use it under WSL.")
    if mirt is not None and not re.fullmatch(r"\d+(\.\d+)+", mirt):
        raise RUnavailableError(f"{mirt!r} is not a version of mirt, such as 1.46.1.")
    environment = environments.private(name or (f"mirt-{mirt}" if mirt else DEFAULT))
    assert environment.prefix
    try:
        environments.root().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RUnavailableError(f"{error}. Choose another folder with PYIRT_R_DIR.") from None
    session, marker = session_of(environment), environment.prefix / COMPLETE
    with FileLock(f"{environment.prefix}.lock"):
        if not marker.exists() or mirt not in (None, session.versions.get("mirt")):
            report(f"Installing R and mirt from {_CHANNEL} into {environment.prefix}")
            session.close()
            try:
                asyncio.run(_create(environment, mirt))
            except Exception as error:  # rattler's errors share no base class
                raise RUnavailableError(
                    f"The installation from {_CHANNEL} failed: {error}"
                ) from None
        absent = [package for package in PACKAGES if package not in session.versions]
        marker.touch()
        if absent and cran:
            report(f"Installing {' and '.join(absent)} from CRAN")
            repository = None if cran is True else cran
            failure = session.call(
                "session_install", {"packages": absent, "repository": repository}
            )
            session.close()
            if absent := [package for package in absent if package not in session.versions]:
                report(
                    f"{failure[0] if failure else 'That failed'}, so this environment lacks "
                    f"{' and '.join(absent)}. The rest works; run this command again to retry."
                )
    return environment
