"""Profile likelihoods, and the confidence intervals that they give."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import chi2

from skysift.analysis.fit.objective import FitPoint
from skysift.arrays import Floats

#: By their names in results.
CONFIDENCE_LEVELS = {68: 0.6827, 90: 0.90}
#: A profile is scanned until TS is this far below its maximum.
MAX_DELTA_TS = 9.0
# The square root of that difference is nearly linear in a parameter. These are steps in it.
_TARGET_STEP, _MAX_STEP = 0.5, 0.9
_MAX_EVALUATIONS, _SUBDIVISIONS = 60, 8
# A geometric scan steps to 0 from this fraction of the best value, or once TS is negligible.
_MAX_FACTOR, _MIN_RELATIVE_VALUE, _MIN_TS = 4.0, 1e-8, 0.01

#: Given a confidence level and values of `n_signal`, the largest accepted differences in TS.
type CriticalValues = Callable[[float, Floats], Floats]


def compute_wilks_critical_values(confidence: float, n_signal: Floats) -> Floats:
    return np.full(len(n_signal), chi2.ppf(confidence, 1))


@dataclass(frozen=True)
class Profile:
    """Conditional maxima, at ascending values of one parameter."""

    values: Floats
    points: list[FitPoint]
    best: FitPoint
    #: The parameter's own limits.
    bounds: tuple[float, float]

    @property
    def delta_ts(self) -> Floats:
        return np.maximum(self.best.ts - np.array([point.ts for point in self.points]), 0)

    def find_interval(
        self, confidence: float, critical_values: CriticalValues = compute_wilks_critical_values
    ) -> tuple[float, float]:
        """The smallest interval that contains every accepted value."""
        # Subdivided, because critical values can vary between the scanned points.
        nodes = np.arange((len(self.values) - 1) * _SUBDIVISIONS + 1) / _SUBDIVISIONS
        values, distances, counts = (
            np.interp(nodes, np.arange(len(self.values)), scanned)
            for scanned in (self.values, np.sqrt(self.delta_ts), [p.n_signal for p in self.points])
        )
        excess = distances - np.sqrt(critical_values(confidence, counts))
        first, last = np.flatnonzero(excess <= 0)[[0, -1]]

        def find_crossing(inner: int, outer: int) -> float:
            if not 0 <= outer < len(excess):
                return float(values[inner])
            return float(np.interp(0, excess[[inner, outer]], values[[inner, outer]]))

        return find_crossing(first, first - 1), find_crossing(last, last + 1)

    def is_closed(self, interval: tuple[float, float]) -> bool:
        """Whether neither end of ``interval`` is merely the end of the scan."""
        return all(end in self.bounds or self.values[0] < end < self.values[-1] for end in interval)


def scan_profile(
    maximize_at: Callable[[float, FitPoint], FitPoint],
    best: FitPoint,
    best_value: float,
    step: float,
    bounds: tuple[float, float] = (0, np.inf),
    max_step: float = np.inf,
    max_delta_ts: float = MAX_DELTA_TS,
    is_geometric: bool = False,
) -> Profile:
    """Step away from the best fit in both directions, adapting the step to the slope.

    ``maximize_at`` takes a value of the parameter, and the neighbouring maximum to start from.
    ``is_geometric`` approaches 0 by factors, for a profile that can stay flat over many decades.
    """
    points = {best_value: best}
    for sign in -1, 1:
        value, point, distance, size = best_value, best, 0.0, step
        for _ in range(_MAX_EVALUATIONS):
            if value == bounds[sign > 0] or distance**2 > max_delta_ts:
                break
            next_value = float(np.clip(value + sign * min(size, max_step), *bounds))
            if is_geometric and value > _MIN_RELATIVE_VALUE * best_value and point.ts > _MIN_TS:
                next_value = max(next_value, value / _MAX_FACTOR)
            next_point = maximize_at(next_value, point)
            increase = np.sqrt(max(best.ts - next_point.ts, 0)) - distance
            size = abs(next_value - value) * np.clip(_TARGET_STEP / max(increase, 1e-9), 0.2, 4)
            if increase <= _MAX_STEP or size < _MIN_RELATIVE_VALUE * step:
                value, point, distance = next_value, next_point, distance + increase
                points[value] = point
    values = sorted(points)
    return Profile(np.array(values), [points[value] for value in values], best, bounds)
