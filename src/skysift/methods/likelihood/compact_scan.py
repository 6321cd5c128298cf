"""Seeds for a compact source: the likelihood on a grid, at a fixed number of signal events.

With n_signal fixed at a value typical of a hot spot, the log-likelihood is a sum of one term per
event, added to the grid points around it. It is a lower bound of the fitted likelihood, and a
tight one at the highest peaks.
"""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.density import get_level
from skysift.jit import fast_kernel, kernel
from skysift.likelihood.neighbours import (
    DEC,
    INVERSE_DENSITY,
    RA,
    VARIANCE,
    IndexedEvents,
    StaticEventData,
    Z,
    compute_peak_density,
    compute_row_centres,
)
from skysift.methods.likelihood.peaks import find_highest_peaks
from skysift.sky.geometry import TURN

_MIN_SPACING_RAD = np.radians(0.1)
# The grid is never finer than this fraction of the events' r.m.s. width, which bounds the work.
_MIN_SPACING_FRACTION = 0.1
# log(1 + exp(z)), tabulated.
_MIN_Z, _MAX_Z, _PER_UNIT = -12.0, 20.0, 32.0
_SOFTPLUS = np.logaddexp(0, np.arange(_MIN_Z, _MAX_Z, 1 / _PER_UNIT) + 0.5 / _PER_UNIT).astype(
    np.float32
)
# An event's term is truncated at exp(-_LOG_CUTOFF) of its peak, or of 1 if that is lower.
_LOG_CUTOFF = 5.0


class CompactScan:
    """Finds the seeds of one width in one selection of events."""

    def __init__(
        self, static: StaticEventData, source_variance: float, mean_square_weight: float = 1.0
    ) -> None:
        variance = static.variance + source_variance
        typical_variance = 1 / np.mean(1 / variance)
        self.spacing_rad = max(
            np.sqrt(typical_variance),
            _MIN_SPACING_FRACTION * np.sqrt(variance.mean()),
            _MIN_SPACING_RAD,
        )
        rows = max(int(np.pi / self.spacing_rad), 4)
        sizes = np.ceil(2 * rows * np.cos(compute_row_centres(rows))).astype(np.int64)
        self._starts = np.concatenate([[0], np.cumsum(sizes)])
        self._variance = source_variance
        # About 5 sigma above the events under the kernel, or two where there are none.
        n_signal = 2 + 4.5 * np.sqrt(
            2 * TURN * typical_variance * static.density_level / mean_square_weight
        )
        self._log_n_signal = _resample_to_grid(np.log(n_signal), self._starts)
        self._penalty = -np.exp(self._log_n_signal)

    def find_seeds(self, events: IndexedEvents, weights: Floats, max_count: int) -> Floats:
        """Rows of (approximate TS, RA, dec). `weights` has one entry for each event category."""
        grid = self._penalty.copy()
        _add_events(
            events, weights, self._variance, self._starts, self._log_n_signal, _SOFTPLUS, grid
        )
        return find_highest_peaks(grid, self._starts, max_count) * (2, 1, 1)


@kernel
def _resample_to_grid(table: Floats, starts: Ints) -> Floats:
    rows = len(starts) - 1
    values = np.empty(starts[rows], np.float32)
    for row in range(rows):
        size, dec = starts[row + 1] - starts[row], ((row + 0.5) / rows - 0.5) * np.pi
        for j in range(size):
            values[starts[row] + j] = get_level(table, j * (TURN / size), dec)
    return values


@fast_kernel
def _add_events(
    events: IndexedEvents,
    weights: Floats,
    source_variance: float,
    starts: Ints,
    log_n_signal: Floats,
    softplus: Floats,
    grid: Floats,
) -> None:
    rows = len(starts) - 1
    sines, cosines, steps = np.empty(rows), np.empty(rows), np.empty(rows)
    for row in range(rows):
        dec = ((row + 0.5) / rows - 0.5) * np.pi
        sines[row], cosines[row] = np.sin(dec), np.cos(dec)
        steps[row] = TURN / (starts[row + 1] - starts[row])
    max_entry = len(softplus) - 1.0
    for i in range(len(events.table)):
        event = events.table[i]
        concentration = 1 / (event[VARIANCE] + source_variance)
        peak = (
            compute_peak_density(concentration)
            * event[INVERSE_DENSITY]
            * weights[events.category[i]]
        )
        log_peak = np.log(peak + 1e-30)
        ra, sine = event[RA], event[Z]
        cosine = np.sqrt(max(1 - sine * sine, 1e-30))
        centre_row = (event[DEC] / np.pi + 0.5) * rows
        cutoff = _LOG_CUTOFF + max(log_peak + 1, 0.0)
        half_height = np.sqrt(2 * cutoff / concentration) * (rows / np.pi)
        for row in range(
            max(int(centre_row - half_height + 0.5), 0),
            min(int(centre_row + half_height + 0.5), rows),
        ):
            # The exponent is across + along * (1 - cos(difference in RA)).
            along = concentration * cosine * cosines[row]
            across = concentration * (1 - sine * sines[row]) - along
            versine = min(max(cutoff - across, 0.0) / along, 2.0)
            half_width = np.sqrt(2 * versine) * (1 + 0.143 * versine * versine)
            step, size = steps[row], starts[row + 1] - starts[row]
            first = int((ra - half_width) / step + size + 1) - size
            count = min(int((ra + half_width) / step + size + 1) - size - first, size)
            base, offset = (log_peak - across - _MIN_Z) * _PER_UNIT, first * step - ra
            j = first + size if first < 0 else first
            for k in range(count):
                j = 0 if j >= size else j
                square = (offset + k * step) ** 2
                drop = along * square * (0.5 + square * (-0.0411 + square * 0.00111))
                index = np.uint64(starts[row] + j)
                entry = min(max(base + (log_n_signal[index] - drop) * _PER_UNIT, 0.0), max_entry)
                grid[index] += softplus[np.uint32(entry)]
                j += 1
