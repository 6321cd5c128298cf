"""The density of events against declination, estimated from the events."""

import numpy as np

from skysift.arrays import Floats
from skysift.sky.raster import ROW_AREAS_SR, ROWS, get_row_index

_HALF_WIDTHS_ROWS = np.array([0, 1, 2, 3, 5, 8, 12, 16, 24, 36, 54, 80, 120])
# A window stops growing once it is this wide and holds this many events.
_TARGET_HALF_WIDTH_ROWS, _TARGET_EVENT_COUNT = 12, 100
_AGREEMENT_SIGMAS = 2.0
_POLAR_ROWS = np.r_[:8, -8:0]


def estimate_declination_profile(
    dec_rad: Floats, step_rad: float, unmasked_fraction: Floats
) -> Floats:
    """Events per allowed steradian in each row, given each row's allowed fraction.

    Each row's window widens for as long as its estimate agrees with those of all the narrower
    ones (the intersection of confidence intervals). That smooths the noise, yet resolves a
    pile-up at a pole or the edge of a field of view.
    """
    # Spread over the rounding step, which would otherwise beat against the rows.
    parts = 10 * max(1, round(np.degrees(step_rad))) if step_rad else 1
    shifts = step_rad * np.linspace(-0.5, 0.5, 2 * parts + 1)[1::2]
    values, repeats = np.unique(dec_rad, return_counts=True)
    rows = get_row_index(values[:, None] + shifts).ravel()
    counts = np.bincount(rows, np.repeat(repeats / len(shifts), len(shifts)), ROWS)
    areas = ROW_AREAS_SR * np.maximum(unmasked_fraction, 1e-3 * (counts > 0))

    events = _sum_windows(counts)
    area = np.maximum(_sum_windows(areas), 1e-30)
    # The square root of a Poisson count scatters by a half.
    lower_bounds = np.maximum(np.sqrt(events) - _AGREEMENT_SIGMAS / 2, 0) ** 2 / area
    upper_bounds = (np.sqrt(events + 1) + _AGREEMENT_SIGMAS / 2) ** 2 / area
    grows = np.maximum.accumulate(lower_bounds) <= np.minimum.accumulate(upper_bounds)
    reaches_target = (_HALF_WIDTHS_ROWS[:, None] >= _TARGET_HALF_WIDTH_ROWS) & (
        events >= _TARGET_EVENT_COUNT
    )
    grows[1:] &= ~reaches_target[:-1]
    widest = np.logical_and.accumulate(grows).sum(axis=0) - 1
    profile = (events / area)[widest, np.arange(ROWS)]
    # Next to a pole a scramble hardly moves an event, so whatever smoothing leaves of a pile-up
    # would be a hot spot in every trial.
    profile[_POLAR_ROWS] = np.maximum(profile, events[0] / area[0])[_POLAR_ROWS]
    return profile * len(dec_rad) / max(profile @ areas, 1e-30)


def _sum_windows(values: Floats) -> Floats:
    running = np.concatenate([[0.0], np.cumsum(values)])
    rows, half = np.arange(ROWS), _HALF_WIDTHS_ROWS[:, None]
    sums = running[np.minimum(rows + half + 1, ROWS)] - running[np.maximum(rows - half, 0)]
    return np.maximum(sums, 0.0)
