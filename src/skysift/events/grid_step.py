"""The step to which a table's coordinates were rounded."""

import math

import numpy as np

from skysift.arrays import Floats

# Decimals of a degree, a radian and an hour; half degrees; minutes and seconds of arc and of time.
_STEPS_DEG = sorted(
    [
        *(10.0**-decimals for decimals in range(4)),
        *(math.degrees(10.0**-decimals) for decimals in range(2, 6)),
        *(15 * 10.0**-decimals for decimals in range(1, 5)),
        *(0.5, 1 / 4, 1 / 40, 1 / 60, 1 / 240, 1 / 3600),
    ],
    reverse=True,
)
#: Reported for finer rounding, or none.
MIN_STEP_DEG = 1e-4
# Covers float32 storage.
_TOLERANCE_DEG = 2e-5
# Low enough to find the coarse part of a list of mixed precision.
_MIN_FRACTION_ON_GRID = 0.4
_MAX_SAMPLED_ROWS = 1000


def find_grid_step_deg(longitude_deg: Floats, latitude_deg: Floats) -> float:
    """The geometric mean of the two coordinates' steps."""
    stride = 1 + len(longitude_deg) // _MAX_SAMPLED_ROWS
    # Distinct directions only, so that one repeated round position does not decide the step.
    directions = np.unique(longitude_deg[::stride] + 1j * latitude_deg[::stride])
    return math.sqrt(_find_axis_step_deg(directions.real) * _find_axis_step_deg(directions.imag))


def _find_axis_step_deg(values_deg: Floats) -> float:
    for step_deg in _STEPS_DEG:
        residuals_deg = values_deg - step_deg * np.rint(values_deg / step_deg)
        on_grid_count = np.count_nonzero(np.abs(residuals_deg) < _TOLERANCE_DEG)
        if on_grid_count > _MIN_FRACTION_ON_GRID * len(values_deg):
            return step_deg
    return MIN_STEP_DEG
