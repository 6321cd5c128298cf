"""Power curves: the probability of passing a threshold, against the mean number of signal events.

Pseudo-experiments with n injected events give f(n), the fraction that pass, which is fitted by
isotonic regression. The power at a mean of mu events is the sum of Poisson(n | mu) f(n), so every
pseudo-experiment contributes at every mean, and the Poisson spread adds no Monte Carlo noise.

A systematic error on the acceptance multiplies mu by a gamma-distributed factor of mean 1 (the
method of Cousins and Highland), which turns the Poisson distribution into a negative binomial one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import betainc, pdtr

from skysift.arrays import Bools, Floats, Ints

_MEAN_GRID_SIZE = 160


@dataclass(frozen=True)
class PowerCurve:
    """The power, and its Monte Carlo error, at increasing mean numbers of events."""

    mean: Floats
    power: Floats
    error: Floats

    def find_crossing(self, level: float) -> tuple[float, float]:
        """The mean at which the power reaches ``level``, and its error. Infinite if none does."""
        if np.isinf(mean := self._invert(level)):
            return np.inf, np.inf
        margin = 2 * np.interp(mean, self.mean, self.error)
        low, high = self._invert(level - margin), self._invert(level + margin)
        return mean, (high - low) / 4 if np.isfinite(high) else (mean - low) / 2

    def _invert(self, level: float) -> float:
        if self.power[-1] < level:
            return np.inf
        index = int(np.argmax(self.power >= level))
        bracket = slice(max(index - 1, 0), index + 1)
        return float(np.interp(level, self.power[bracket], self.mean[bracket]))


class PowerEstimator:
    """Fits power curves to pseudo-experiments that have these numbers of injected events."""

    def __init__(self, signal_counts: Ints, acceptance_error: float = 0.0) -> None:
        counts, self._count_indices, self._sample_sizes = np.unique(
            signal_counts, return_inverse=True, return_counts=True
        )
        max_mean = (1.5 * counts[-1] + 3) * (1 + 3 * acceptance_error)
        self._mean = np.append(0, np.geomspace(0.05, max_mean, _MEAN_GRID_SIZE))
        # A count that was never injected is assigned to the nearest one that was.
        edges, mean = (counts[:-1] + counts[1:]) // 2, self._mean[:, None]
        if variance := acceptance_error**2:
            cumulative = betainc(1 / variance, edges + 1, 1 / (1 + variance * mean))
        else:
            cumulative = pdtr(edges, mean)
        self._weights = np.diff(cumulative, prepend=0, append=1)

    def fit(self, has_passed: Bools) -> PowerCurve:
        sizes = self._sample_sizes
        fractions = np.bincount(self._count_indices, has_passed) / sizes
        regression = isotonic_regression(fractions, weights=sizes)
        # Each constant block of the regression is a binomial sample. The pseudocounts keep its
        # variance positive where all of it passes or all fails.
        starts, block_sizes = regression.blocks[:-1], regression.weights
        probability = (regression.x[starts] * block_sizes + 0.25) / (block_sizes + 0.5)
        block_weights = np.add.reduceat(self._weights, starts, axis=1)
        variance = block_weights**2 @ (probability * (1 - probability) / block_sizes)
        return PowerCurve(self._mean, self._weights @ regression.x, np.sqrt(variance))
