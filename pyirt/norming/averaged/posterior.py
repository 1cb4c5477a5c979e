"""A candidate's posterior, with each block's prior averaged over its set by Laplace's method."""

import math

import numpy as np

from pyirt.norming.averaged.likelihood import Candidate
from pyirt.numerics.arrays import Floats

_MOST_STEPS = 10  # in a round, so that a hopeless candidate drops out early
_MOST_RETREATS = 12
_LONGEST_STEP = 1.0
_FIRST_TOL = 0.5
_WORTH_A_CHANGE = 0.1  # in log evidence


class Posterior:
    """Climbs to the mode under one prior for each block, and moves on to better priors."""

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        self._mode = candidate.start()
        self._at_mode = candidate.evaluate(self._mode)
        self._chosen = [priors.first for priors in candidate.priors]
        self._precision = np.zeros((self._mode.size,) * 2)
        for block, priors in zip(candidate.blocks, candidate.priors, strict=True):
            self._precision[block, block] = priors.precisions[priors.first]
        self.log_evidence = -math.inf
        self._pull = np.zeros(self._mode.size)
        self.is_settled = False
        self._climb(_FIRST_TOL)

    def _height(self, coefficients: Floats, loglik: float) -> float:
        return float(loglik + coefficients @ (self._pull - self._precision @ coefficients / 2))

    def _climb(self, tol: float) -> bool:
        """Fisher scoring, until a step promises to gain less than `tol`."""
        for _ in range(_MOST_STEPS):
            loglik, gradient, information = self._at_mode
            gradient = gradient + self._pull - self._precision @ self._mode
            step = np.linalg.solve(information + self._precision, gradient)
            if gradient @ step / 2 < tol:
                return True
            height = self._height(self._mode, loglik)
            step /= max(1.0, np.abs(step).max() / _LONGEST_STEP)
            for _ in range(_MOST_RETREATS):
                trial = self.candidate.evaluate(self._mode + step)
                if self._height(self._mode + step, trial.loglik) > height + 0.1 * gradient @ step:
                    self._mode, self._at_mode = self._mode + step, trial
                    break
                step *= 0.4
            else:
                return False
        return False

    def _alternatives(self, number: int) -> tuple[Floats, Floats, Floats, Floats]:
        """For each prior of one block: log evidence up to a constant, mean and covariance.

        Last comes the regression of all coefficients on the block's.
        """
        block, priors = self.candidate.blocks[number], self.candidate.priors[number]
        _, gradient, information = self._at_mode
        linear = gradient + information @ self._mode
        rest = np.r_[: block.start, block.stop : linear.size]
        others = (information + self._precision)[np.ix_(rest, rest)]
        regression = np.zeros((linear.size, priors.size))
        regression[block] = np.eye(priors.size)
        regression[rest] = -np.linalg.solve(others, information[rest, block])
        precisions = information[block] @ regression + priors.precisions
        covariances = np.asarray(np.linalg.inv(precisions), float)
        means = covariances @ (linear @ regression)
        fit = means @ (linear @ regression) - np.linalg.slogdet(precisions)[1]
        return priors.log_weights + fit / 2, means, covariances, regression

    def _weights(self, number: int, evidence: Floats) -> Floats:
        return np.asarray(np.exp(evidence - evidence[self._chosen[number]]))

    def improve(self, tol: float) -> None:
        """One round: choose each block's prior anew, and climb."""
        before, log_share = list(self._chosen), 0.0
        for number, (block, priors) in enumerate(
            zip(self.candidate.blocks, self.candidate.priors, strict=True)
        ):
            evidence = self._alternatives(number)[0]
            if evidence.max() > evidence[self._chosen[number]] + _WORTH_A_CHANGE:
                self._chosen[number] = int(evidence.argmax())
            chosen = self._chosen[number]
            self._precision[block, block] = priors.precisions[chosen]
            log_share += (
                math.log(self._weights(number, evidence).sum()) + priors.log_weights[chosen]
            )
        self.is_settled = self._climb(tol) and before == self._chosen
        volume = np.linalg.slogdet(self._at_mode.information + self._precision)[1] / 2
        height = self._height(self._mode, self._at_mode.loglik)
        self.log_evidence = float(height - volume + log_share - self.candidate.link.handicap)

    @property
    def effective_parameters(self) -> float:
        information = self._at_mode.information
        return float(np.trace(np.linalg.solve(information + self._precision, information)))

    def finish(self, tol: float) -> tuple[Floats, Floats]:
        """The mean and the covariance. Averaging over each block's priors corrects both."""
        total = self._at_mode.information + self._precision
        shift, posterior = np.zeros(len(total)), np.linalg.inv(total)
        # The posterior allows for more bias than shrinkage usually causes; the estimator's own
        # variance allows for none. Half way between them, intervals keep their level.
        covariance = (posterior + posterior @ self._at_mode.information @ posterior) / 2
        for number, chosen in enumerate(self._chosen):
            evidence, means, covariances, regression = self._alternatives(number)
            weights = self._weights(number, evidence)
            weights /= weights.sum()
            gaps = means - weights @ means
            mixed = np.tensordot(weights, covariances, 1) + (gaps.T * weights) @ gaps
            shift -= regression @ gaps[chosen]
            covariance += regression @ (mixed - covariances[chosen]) @ regression.T
        # Ridges bend, so the mode is pulled along them; a straight move would fall off.
        self._pull = total @ shift
        self._climb(tol)
        return self._mode, np.asarray(covariance, float)
