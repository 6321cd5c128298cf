"""What a sample's times say about its uptime, where no good time intervals are given."""

import numpy as np

from skysift.arrays import Floats
from skysift.response.livetime import SECONDS_PER_DAY, GoodTimeIntervals

# The local mean spacing is over this many spacings on either side.
_NEIGHBOUR_COUNT = 50
# A spacing of more local means than this, and than ln(event count), is dead time.
_MIN_GAP_SPACINGS = 8.0
_MAX_ITERATIONS = 20
_EVENTS_PER_FOLD, _FALSE_GAP_PROBABILITY = 100, 1e-4


def infer_intervals(sorted_mjd: Floats, step_days: float) -> GoodTimeIntervals:
    """The span of the times, without the times of day and the gaps that are empty beyond chance."""
    margin = max(np.ptp(sorted_mjd) / len(sorted_mjd), step_days / 2, 1 / SECONDS_PER_DAY)
    span = np.array([[sorted_mjd[0] - margin, sorted_mjd[-1] + margin]])
    daily_gaps = _find_daily_gaps(sorted_mjd, step_days)
    coarse = _subtract_gaps(span, daily_gaps)
    days = coarse.to_livetime(sorted_mjd)
    gaps = coarse.to_mjd(_find_gaps(days, coarse.livetime_s / SECONDS_PER_DAY, step_days))
    return _subtract_gaps(span, np.vstack([daily_gaps, gaps]))


def _subtract_gaps(span: Floats, gaps: Floats) -> GoodTimeIntervals:
    merged = GoodTimeIntervals.from_intervals(*gaps.clip(*span[0]).T).edges_mjd
    edges = np.concatenate([span[:, 0], merged, span[:, 1]])
    return GoodTimeIntervals.from_intervals(edges[::2], edges[1::2])


def _find_daily_gaps(sorted_mjd: Floats, step_days: float) -> Floats:
    """Each day's dead time, from folding: with few events a night, no spacing would show it."""
    gaps = [np.empty((0, 2))]
    fold_count = max(len(sorted_mjd) // _EVENTS_PER_FOLD, 1)
    previous_mjd = sorted_mjd[0]
    for mjd in np.array_split(sorted_mjd, fold_count):
        first_mjd, previous_mjd = previous_mjd, mjd[-1]
        if np.ptp(mjd) < 2:
            continue
        phases = np.sort(mjd % 1)
        widths = np.diff(phases, append=phases[0] + 1)
        # A burst is one independent time of day.
        count = len(np.unique(np.floor(24 * mjd)))
        start, width = phases[widths.argmax()], widths.max()
        margin = max((1 - width) / len(mjd), step_days / 2, 1e-6)
        is_significant = count * min(1 - width + step_days, 1) ** (count - 1) < (
            _FALSE_GAP_PROBABILITY
        )
        if is_significant and width > 2 * margin:
            starts = np.arange(np.floor(first_mjd) - 1, mjd[-1]) + start
            daily = np.column_stack([starts + margin, starts + width - margin])
            gaps.append(daily.clip(first_mjd + margin, max(mjd[-1], first_mjd + margin)))
    return np.vstack(gaps)


def _find_gaps(sorted_days: Floats, total_days: float, step_days: float) -> Floats:
    """(start, stop) of the improbably long spacings, less a mean spacing at either end."""
    spacings = np.diff(sorted_days)
    if len(spacings) < _MIN_GAP_SPACINGS:
        return np.empty((0, 2))
    threshold = max(_MIN_GAP_SPACINGS, np.log(len(spacings)))
    is_gap = np.zeros(len(spacings), bool)
    for _ in range(_MAX_ITERATIONS):
        counts = np.maximum(_sum_neighbours(~is_gap * 1.0), 1)
        means = np.maximum(_sum_neighbours(spacings * ~is_gap) / counts, 1e-9)
        is_new = ~is_gap & (spacings - step_days > threshold * means)
        if not is_new.any():
            break
        is_gap |= is_new
    margins = np.maximum(means, step_days / 2)
    gaps = np.column_stack([sorted_days[:-1] + margins, sorted_days[1:] - margins])[is_gap]
    ends = [[0, sorted_days[0] - margins[0]], [sorted_days[-1] + margins[-1], total_days]]
    gaps = np.vstack([gaps, ends])
    return gaps[gaps[:, 0] < gaps[:, 1]]


def _sum_neighbours(values: Floats) -> Floats:
    running, indices = np.append(0, np.cumsum(values)), np.arange(len(values))
    high = np.minimum(indices + _NEIGHBOUR_COUNT + 1, len(values))
    return running[high] - running[np.maximum(indices - _NEIGHBOUR_COUNT, 0)] - values
