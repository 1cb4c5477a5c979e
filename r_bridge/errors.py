"""What can go wrong on the R side."""

from pyirt.errors import ConvergenceWarning, PyirtError, warn


class RError(PyirtError):
    """R stopped with an error."""


class RCrashError(RError):
    """The R process died. The next call starts a new one."""


class RTimeoutError(RError, TimeoutError):
    """R took longer than allowed and was stopped. The next call starts a new one."""


class RUnavailableError(PyirtError):
    """No R with the needed package was found."""


class RWarning(UserWarning):
    """A warning raised in R."""


def convergence_notes(package: str, converged: bool) -> list[str]:
    """Also warns, because mirt 1.41 and psychotools stop at their limits without a warning."""
    if converged:
        return []
    note = f"The fit by {package} did not converge."
    warn(note, ConvergenceWarning)
    return [note]
