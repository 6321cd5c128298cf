"""Detect a field of view that moves relative to the ground, as a satellite's does.

Events close in time then come from more similar directions than they do after a time shuffle.
"""

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.background.reference import Comparison
from skysift.sky.geometry import to_unit_vectors

_MAX_GAPS_MINUTES = (3, 10, 30, 120, 480)
# One pair for each interval, and no close pair, so that a flare cannot dominate the statistic.
_INTERVALS_PER_DAY = 144
_MAX_COSINE = np.cos(np.radians(15))
_MIN_PAIRS, _MAX_PAIRS = 10, 30_000


def compute_pointing_significance(comparison: Comparison, mjd: Floats) -> float:
    """The largest z-score, over several time gaps, of the mean cosine between consecutive events.

    ``comparison`` has one sample and its time shuffles.
    """
    order = np.argsort(mjd)
    gap_minutes = np.diff(mjd[order]) * 1440
    starts = np.flatnonzero((gap_minutes > 0) & (gap_minutes < _MAX_GAPS_MINUTES[-1]))
    starts = starts[np.diff(np.floor(mjd[order[starts]] * _INTERVALS_PER_DAY), prepend=-1) != 0]
    starts = starts[np.argsort(gap_minutes[starts], kind="stable")[:_MAX_PAIRS]]
    pairs = np.array([order[starts], order[starts + 1]])

    drawn = comparison.drawn
    assert drawn.time_index is not None
    cosines, usable = _compute_cosines(*comparison.observed_directions, comparison.in_excess, pairs)
    drawn_pairs = []
    for ra_rad, dec_rad, time_indices in zip(
        drawn.ra_rad, drawn.dec_rad, drawn.time_index, strict=True
    ):
        event_at_time = np.empty_like(time_indices)
        event_at_time[time_indices] = np.arange(len(time_indices))
        drawn_pairs.append(
            _compute_cosines(ra_rad, dec_rad, comparison.in_excess, event_at_time[pairs])
        )
    drawn_cosines, drawn_usable = map(np.array, zip(*drawn_pairs, strict=True))

    z_scores = [0.0]
    for max_gap in _MAX_GAPS_MINUTES:
        close = gap_minutes[starts] < max_gap
        data, null = cosines[usable & close], drawn_cosines[drawn_usable & close]
        if min(len(data), len(null)) >= _MIN_PAIRS:
            variance = np.append(data, null).var() * (1 / len(data) + 1 / len(null))
            z_scores.append((data.mean() - null.mean()) / np.sqrt(variance + 1e-12))
    return max(z_scores)


def _compute_cosines(
    ra_rad: Floats, dec_rad: Floats, in_excess: Bools, pairs: Ints
) -> tuple[Floats, Bools]:
    first, second = to_unit_vectors(ra_rad[pairs], dec_rad[pairs])
    cosines = np.sum(first * second, axis=1)
    return cosines, (cosines < _MAX_COSINE) & ~in_excess[pairs].any(axis=0)
