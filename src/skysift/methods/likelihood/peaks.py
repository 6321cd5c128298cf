"""The highest local maxima on a grid of rows at equal steps in declination."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import kernel
from skysift.sky.geometry import TURN


@kernel
def find_highest_peaks(values: Floats, starts: Ints, max_count: int) -> Floats:
    """Rows of (value, RA, dec), highest first.

    Row r of the grid, from the south, is ``values[starts[r]:starts[r + 1]]`` and begins at RA 0.
    """
    rows = len(starts) - 1
    peaks, count, min_value = np.empty((max_count + 1, 3)), 0, -np.inf
    for row in range(rows):
        row_values = values[starts[row] : starts[row + 1]]
        for j in range(len(row_values)):
            value = row_values[j]
            if value <= min_value or value <= row_values[j - 1]:
                continue
            is_peak = True
            for other_row in range(max(row - 1, 0), min(row + 2, rows)):
                size = starts[other_row + 1] - starts[other_row]
                nearest = int(j * size / len(row_values) + 0.5)
                for k in range(nearest - 1, nearest + 2):
                    is_peak &= values[starts[other_row] + k % size] <= value
            if not is_peak:
                continue
            rank = count
            while rank and peaks[rank - 1, 0] < value:
                for column in range(3):
                    peaks[rank, column] = peaks[rank - 1, column]
                rank -= 1
            peaks[rank, 0], peaks[rank, 1] = value, j * TURN / len(row_values)
            peaks[rank, 2] = ((row + 0.5) / rows - 0.5) * np.pi
            count = min(count + 1, max_count)
            if count == max_count:
                min_value = peaks[max_count - 1, 0]
    return peaks[:count]
