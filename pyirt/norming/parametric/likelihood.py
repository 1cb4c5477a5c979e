"""The likelihood of a parametric norm model, and Newton's method on it."""

import numpy as np

from pyirt.norming.parametric.problem import ParametricProblem
from pyirt.numerics.arrays import Floats
from pyirt.numerics.linear import invert_information, uphill_step

_NUDGE = 1e-6
_MOST_STEPS, _MOST_RETREATS = 200, 25
_LEAST_GAIN = 1e-10
_LONGEST_STEP = 3.0  # in any case's predictor


class Likelihood:
    """Cases with the same age and score are taken together. Weights have a mean of 1."""

    def __init__(self, problem: ParametricProblem) -> None:
        sample, self._problem = problem.sample, problem
        distinct, which = np.unique(sample.ages + 1j * sample.raw, return_inverse=True)
        weights = sample.case_weights / sample.case_weights.mean()
        self._raw, self._powers = distinct.imag.copy(), problem.powers(distinct.real)
        self._weights, self._squares = (np.bincount(which, w) for w in (weights, weights**2))
        # Only the location is in raw score points.
        self._units = np.array(
            [[sample.raw.std() if part == "mu" else 1.0] for part in problem.family.parts]
        )

    def start(self) -> Floats:
        root, rough = np.sqrt(self._weights), self._problem.family.start(self._raw)
        pairs = zip(self._powers, rough, strict=True)
        return np.concatenate(
            [np.linalg.lstsq(p * root[:, None], r * root, None)[0] for p, r in pairs]
        )

    def _score(self, predictors: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):
            densities, slopes = self._problem.family.score(self._raw, predictors)
            total = float(self._weights @ densities)
        return total if np.isfinite(slopes).all() and total == total else -np.inf, slopes

    def at(self, coefficients: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and each case's slopes in its predictors."""
        return self._score(self._problem.predictors(coefficients, self._powers))

    def _gradients(self, slopes: Floats) -> Floats:
        return np.hstack([p * s[:, None] for p, s in zip(self._powers, slopes, strict=True)])

    def _information(self, coefficients: Floats, slopes: Floats) -> Floats:
        """Observed. One difference for each part gives all of its second derivatives."""
        predictors, rows = self._problem.predictors(coefficients, self._powers), []
        for part, powers in enumerate(self._powers):
            nudged, size = predictors.copy(), _NUDGE * self._units[part]
            nudged[part] += size
            bends = (slopes - self._score(nudged)[1]) * self._weights / size
            rows.append(powers.T @ self._gradients(bends))
        return np.asarray((np.vstack(rows) + np.vstack(rows).T) / 2)

    def _direction(self, coefficients: Floats, slopes: Floats) -> tuple[Floats, float]:
        """Newton's step, and the gain that it promises."""
        gradient = self._weights @ self._gradients(slopes)
        information = np.nan_to_num(self._information(coefficients, slopes), posinf=0, neginf=0)
        scales = (np.abs(np.diagonal(information)) + 1e-300) ** -0.5
        step = scales * uphill_step(gradient * scales, information * scales * scales[:, None])
        return step, float(gradient @ step / 2)

    def maximise(self) -> tuple[Floats, bool]:
        coefficients = self.start()
        loglik, slopes = self.at(coefficients)
        for _ in range(_MOST_STEPS):
            step, gain = self._direction(coefficients, slopes)
            length = np.abs(self._problem.predictors(step, self._powers) / self._units).max()
            if gain < max(_LEAST_GAIN, 1e-14 * abs(loglik)):
                # At a finite peak the last step is short; towards infinity it stays long.
                return (coefficients + step, True) if length < 0.01 else (coefficients, False)
            step *= min(1.0, _LONGEST_STEP / length)
            for _ in range(_MOST_RETREATS):
                if (trial := self.at(coefficients + step))[0] > loglik:
                    coefficients, (loglik, slopes) = coefficients + step, trial
                    break
                step /= 3
            else:
                return coefficients, bool(length < 0.01 and gain < 1e-6)
        return coefficients, False

    def covariance(self, coefficients: Floats) -> Floats:
        """With weights, the sandwich."""
        slopes = self.at(coefficients)[1]
        inverse = invert_information(np.nan_to_num(self._information(coefficients, slopes)))[0]
        if self._problem.sample.weights is None:
            return inverse
        gradients = self._gradients(slopes)
        return np.asarray(inverse @ ((gradients.T * self._squares) @ gradients) @ inverse)
