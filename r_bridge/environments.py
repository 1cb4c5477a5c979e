"""Where an R can be found: beside this Python, or in the environments that pyirt installed."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from r_bridge.errors import RUnavailableError

PACKAGES = ("mirt", "psychotools", "cNORM", "lme4", "WeMix")
DEFAULT, SYSTEM = "default", "system"
COMPLETE = ".pyirt-complete"  # written last, so that a half-made environment is never used
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


@dataclass(frozen=True)
class Environment:
    name: str
    prefix: Path | None  # None for the current Python and the user's own R

    @property
    def python(self) -> str:
        return str(self.prefix / "bin" / "python") if self.prefix else sys.executable

    def variables(self) -> dict[str, str]:
        """For a private R, without the settings that point to the user's other R and Python."""
        if self.prefix is None:
            return dict(os.environ)
        foreign = ("R_LIBS", "R_HOME", "RPY2_", "PYTHON", "LD_LIBRARY_PATH")
        variables = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        home = self.prefix / "lib" / "R"
        return variables | {
            "PATH": os.pathsep.join([str(self.prefix / "bin"), variables.get("PATH", os.defpath)]),
            "R_HOME": str(home),
            "R_LIBS_USER": str(home / "library"),
            "PYTHONNOUSERSITE": "1",
        }


def root() -> Path:
    """The folder of the private environments."""
    chosen = os.environ.get("PYIRT_R_DIR")
    return Path(chosen).absolute() if chosen else platformdirs.user_data_path("pyirt") / "r"


def private(name: str) -> Environment:
    if not _NAME.fullmatch(name) or name == SYSTEM:
        raise RUnavailableError(
            f"{name!r} cannot name an environment. Use letters, digits, '.', '_' and '-'."
        )
    return Environment(name, root() / name)


def has_own_r() -> bool:
    return bool(os.environ.get("R_HOME") or shutil.which("R"))


def found() -> list[Environment]:
    """In order of preference: the user's own R, the default environment, then the others."""
    names = sorted(marker.parent.name for marker in root().glob(f"*/{COMPLETE}"))
    own = [Environment(SYSTEM, None)] if has_own_r() and find_spec("rpy2") else []
    return own + [Environment(n, root() / n) for n in sorted(names, key=lambda n: n != DEFAULT)]
