"""Every tolerance of the validator, with its reason. None is ever widened to hide a difference."""

from enum import Enum
from typing import Any

import numpy as np

from pyirt.errors import ModelError, listing

TIGHT_TOL = 1e-9  # the `tol` of a fit that is to be tightly converged


def largest_gap(ours: Any, theirs: Any, absolute: float, relative: float) -> tuple[float, float]:
    """The difference that uses most of its allowance, and that allowance.

    Missing values must fall in the same places.
    """
    ours, theirs = np.ravel(np.asarray(ours, float)), np.ravel(np.asarray(theirs, float))
    if ours.shape != theirs.shape or not ours.size:
        return np.inf, absolute
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    with np.errstate(invalid="ignore"):
        gaps = np.where(same, 0.0, np.nan_to_num(np.abs(ours - theirs), nan=np.inf, posinf=np.inf))
    allowed = absolute + relative * np.where(np.isfinite(theirs), np.abs(theirs), 0)
    worst = np.argmax(gaps / (allowed + 1e-200) if np.isfinite(gaps).all() else gaps)
    return float(gaps[worst]), float(allowed[worst])


class Tolerance(Enum):
    """Two numbers agree within `absolute + relative * |R's number|`."""

    EXACT = 0.0, 0.0, "Counts and choices."

    # Layer 1: the same parameters on the same grid.
    ARITHMETIC = 1e-9, 1e-12, "Both sides evaluate one formula, so only rounding differs."
    ADAPTIVE_GRID = 1e-7, 0.0, "Each side integrates on its own grid, both fine enough for 1e-8."
    REGRESSION = 1e-8, 1e-8, "Least squares with condition numbers up to 1e7 loses seven digits."
    R_ITERATES = 1e-5, 0.0, "R finds the number by a search that stops at about this precision."
    RATIOS = (
        1e-8,
        1e-8,
        "Fit statistics divide by small probabilities, which R gets by subtraction.",
    )
    QUADRATIC_FORM = (
        1e-7,
        1e-6,
        "M2 solves with a covariance and a Jacobian that are near singular.",
    )
    R_SEARCHES = 1e-5, 1e-5, "R integrates adaptively, or finds a root, to about this precision."
    R_ROTATES = 2e-4, 2e-4, "GPArotation stops at a gradient of 1e-5, on curvatures near 0.05."
    R_PROMAX = 3e-3, 3e-3, "stats::promax stops its varimax at a gain of 1e-5; this is the root."
    MIRT_NULL_FIT = 1e-4, 1e-4, "mirt fits the null model behind TLI and CFI with its default TOL."
    WEMIX_SE = 0.0, 1e-6, "Its robust errors hold only about 8 digits of the dense formula."
    RANDOM_DRAWS = 6.0, 0.0, "In standard errors: chance exceeds this twice in a billion."

    # Layer 2: both tightly converged.
    TIGHT_LOGLIK = 1e-6, 1e-11, "The likelihood is quadratic at its peak, so it settles first."
    TIGHT_ESTIMATES = 1e-5, 0.0, "R's stopping rules bound the last step, not the distance left."
    TIGHT_SE = 0.0, 1e-3, "R takes second derivatives by finite differences."
    FLAT_CURVES = 1e-4, 0.0, "Probabilities, where a flat likelihood leaves the estimates open."

    # Layer 3: both on their defaults.
    DEFAULT_TO_OPTIMUM = 2e-4, 1e-8, "pyirt's default integrates the log-likelihood to 1e-4."
    MIRT_LOGLIK = 2e-3, 1e-8, "mirt's default stops up to 5e-4 short of the peak, or 1e-8 of it."
    MIRT_ESTIMATES = 5e-3, 0.0, "mirt's default stops 1e-3 to 2e-3 from the optimum."
    MIRT_SE = 0.0, 1e-2, "Standard errors move by about twice as much as the estimates."
    MIRT_DIF = 4e-3, 1e-3, "Twice the error of a default refit, or that of a standard error."
    HISTOGRAM_LOGLIK = 5e-3, 0.0, "Per person. EM on a histogram is stopped, not converged."
    PSYCHOTOOLS_LOGLIK = 1e-4, 1e-8, "psychotools stops when a step gains under 1e-10 of it."
    PSYCHOTOOLS_ESTIMATES = 1e-3, 0.0, "The square root of that, for an error of unit curvature."
    CNORM_LOGLIK = 1e-5, 1e-8, "cNORM's search stops when a step gains under 2e-9 of it."
    CNORM_NORMS = 2e-3, 0.0, "In SDs: what a log-likelihood that close leaves open in the tails."
    LME4_LOGLIK = 1e-5, 0.0, "lme4 and WeMix stop at steps near 1e-4; this is their square."
    LME4_ESTIMATES = 2e-3, 1e-3, "In SDs of the outcome: what such a log-likelihood leaves open."

    # Ports and tables: the profiles. Norms are measured in SDs.
    TIGHT = 1e-5, 0.0, "For programs that converge fully and integrate finely, as in layer 2."
    DEFAULT = 5e-3, 0.0, "What mirt itself needs on its defaults."
    LOOSE = 5e-2, 0.0, "Below the standard errors of the drawn cases, so it finds only real faults."

    def __init__(self, absolute: float, relative: float, reason: str) -> None:
        self.absolute, self.relative, self.reason = absolute, relative, reason

    def worst(self, ours: Any, theirs: Any) -> tuple[float, float]:
        return largest_gap(ours, theirs, self.absolute, self.relative)

    def holds(self, ours: Any, theirs: Any) -> bool:
        gap, allowed = self.worst(ours, theirs)
        return gap <= allowed


# A run fails if more of its cases than this could not be compared in full.
MOST_NOT_COMPARABLE = 0.05

Profile = str | float
PROFILES = {t.name.lower(): t for t in (Tolerance.TIGHT, Tolerance.DEFAULT, Tolerance.LOOSE)}


def allowance_of(profile: Profile) -> float:
    if isinstance(profile, str) and profile in PROFILES:
        return PROFILES[profile].absolute
    if isinstance(profile, bool) or not (
        isinstance(profile, int | float) and 0 <= profile < np.inf
    ):
        raise ModelError(f"profile={profile!r} must be {listing(PROFILES)}, or a number from 0 up.")
    return float(profile)
