"""Make a private R with rpy2 and the packages, without root and without conda."""

import asyncio
import contextlib
import itertools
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
# Not all of these are built for every version of R. psychotools' anchortest needs multcomp.
_WHERE_BUILT = (("r-psychotools >=0.7_4", "r-multcomp"), ("r-lme4",), ("r-wemix >=4",))


async def _solve(specs: list[str]) -> Any:
    machine = rattler.VirtualPackage.detect()
    for size in range(len(_WHERE_BUILT), 0, -1):
        for extras in itertools.combinations(_WHERE_BUILT, size):
            with contextlib.suppress(SolverError):
                wanted = [*specs, *itertools.chain(*extras)]
                return await rattler.solve([_CHANNEL], wanted, virtual_packages=machine)
    return await rattler.solve([_CHANNEL], specs, virtual_packages=machine)


async def _create(environment: Environment, mirt: str | None, r: str | None) -> None:
    assert environment.prefix
    specs = [*_ESSENTIALS, f"r-mirt {f'=={mirt}' if mirt else _SUPPORTED_MIRT}"]
    records = await _solve([*specs, f"r-base =={r}"] if r else specs)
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
        has = session.versions if marker.exists() else {}
        stays = bool(has) and mirt in (None, has.get("mirt"))
        if not stays or "lme4" not in has:
            report(f"Installing R and mirt from {_CHANNEL} into {environment.prefix}")
            session.close()
            try:
                # What came from CRAN was built for this R.
                asyncio.run(
                    _create(environment, *((has.get("mirt"), has["R"]) if stays else (mirt, None)))
                )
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
