"""The exceptions and warnings of pyirt, and the wording that their messages share."""

import sys
import warnings
from collections.abc import Collection, Hashable, Iterable
from numbers import Integral

_OWN_PACKAGES = ("pyirt", "r_bridge", "validation")


class PyirtError(Exception):
    """Base of every error that pyirt raises on purpose."""


class DataError(PyirtError, ValueError):
    """The data cannot be used as given."""


class ModelError(PyirtError, ValueError):
    """The model or an option is invalid, or the data do not identify it."""


class DataWarning(UserWarning):
    """Part of the data was left out or is absent."""


class ConvergenceWarning(UserWarning):
    """A fit stopped short of a finite optimum."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep inside pyirt the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_PACKAGES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote a few names and count the rest."""
    quoted = [f"'{name}'" if isinstance(name, str) else str(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def check_option(name: str, value: object, valid: Collection[object]) -> None:
    if not isinstance(value, Hashable) or value not in valid:
        raise ModelError(f"{name}={value!r} is not known. Use one of {listing(valid, most=20)}.")


def check_count(name: str, value: object, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ModelError(f"{name}={value!r} must be a whole number from {least} to {most:,}.")


def check_level(level: object) -> None:
    if not (isinstance(level, float) and 0 < level < 1):
        raise ModelError(f"level={level!r} must lie between 0 and 1, such as 0.95.")


def check_tolerance(tol: object) -> None:
    if tol is not None and not (isinstance(tol, int | float) and 0 < tol < 1):
        raise ModelError(f"tol={tol!r} must be a number between 0 and 1, such as 1e-8.")
