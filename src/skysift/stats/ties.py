"""Preserve ties in a test statistic, although each injection changes the background estimate.

Statistics of counts are discrete, and fitted ones have a point mass at TS = 0. Injected events
shift the background estimate, and with it those values, slightly. An empty cone must not then
exceed the trials' empty cones, which it would equal in trials made from its own dataset.
"""

import numpy as np

from skysift.arrays import Floats

_MIN_TIE_COUNT = 3
# A point mass of at least this fraction of the trials has a tolerance of at least this many
# standard deviations.
_POINT_MASS_FRACTION, _POINT_MASS_TOLERANCE = 0.01, 0.01


class TiedValues:
    """The values at which trials are tied, in each channel."""

    def __init__(self, null_scores: Floats) -> None:
        self._channels = [_find_tied_values(scores) for scores in null_scores.T]

    def snap_scores(self, scores: Floats) -> Floats:
        """A copy of ``scores`` in which those within tolerance of a tied value equal it."""
        snapped = scores.copy()
        for column, (values, lows, highs) in zip(snapped.T, self._channels, strict=True):
            if len(values):
                nearest = ((values[1:] + values[:-1]) / 2).searchsorted(column)
                is_tied = (column >= lows[nearest]) & (column <= highs[nearest])
                column[is_tied] = values[nearest[is_tied]]
        return snapped


def _find_tied_values(scores: Floats) -> tuple[Floats, Floats, Floats]:
    """The tied values, with bounds a third of the way to the neighbouring values."""
    values, counts = np.unique(scores, return_counts=True)
    gaps = np.pad(np.diff(values), 1, mode="edge") if len(values) > 1 else np.zeros(2)
    is_point_mass = counts >= _POINT_MASS_FRACTION * len(scores)
    min_tolerance = _POINT_MASS_TOLERANCE * scores.std() * is_point_mass
    lows = values - np.maximum(gaps[:-1] / 3, min_tolerance)
    highs = values + np.maximum(gaps[1:] / 3, min_tolerance)
    is_tied = counts >= _MIN_TIE_COUNT
    return values[is_tied], lows[is_tied], highs[is_tied]
