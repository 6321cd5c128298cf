"""Count events in the bins of a layout, visiting only bins that contain an event."""

import math

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.density import Density
from skysift.jit import inlined, kernel
from skysift.limits import check_limit
from skysift.methods.counting.allsky import AllSkySearch, Scan
from skysift.methods.counting.candidates import Windows, update_max
from skysift.methods.counting.thresholds import Thresholds
from skysift.methods.grid import Grid
from skysift.methods.grid.layout import Layout, build_layout, find_slots, sort_by_row
from skysift.sky.geometry import to_angles, to_unit_vectors
from skysift.stats.counts import compute_binomial_neg_log_p, compute_deviance_threshold

#: Summed over channels. A band takes 40 bytes.
MAX_BANDS = 10_000_000


class GridSearch(AllSkySearch):
    def __init__(self, grid: Grid, thresholds: Thresholds) -> None:
        self._shifts = self.windows_per_event = grid.shifts
        # A source is offset from its bin's centre by up to half a shift, and a bin spans 3 widths.
        self.broadening = math.sqrt(1 + (3 / grid.shifts) ** 2 / 12)
        self._band_count = 0
        super().__init__(grid, thresholds)

    def make_scan(self, density: Density, radius_rad: float) -> Scan:
        layout = build_layout(density, radius_rad, self._shifts)
        self._band_count += len(layout.slots)
        check_limit("declination bands (thresholds x shifts / radius)", self._band_count, MAX_BANDS)
        return GridScan(density, layout)


class GridScan(Scan):
    #: Half the diagonal of a square, over the radius of a circle of its area.
    radius_factor = math.sqrt(math.pi / 2)

    def __init__(self, density: Density, layout: Layout) -> None:
        self.total, self._density, self._layout = density.total, density, layout

    def compute_max_neg_log_p(self, batch: EventBatch) -> Floats:
        return _scan_batch(batch.ra_rad, batch.dec_rad, self.total, self._layout)

    def find_windows(
        self, batch: EventBatch, pixels: tuple[Floats, Floats]
    ) -> tuple[Windows, Floats]:
        """Return the bins that are best for some event, centred on the mean of those events."""
        total, layout = self.total, self._layout
        ra, dec = batch.ra_rad[0, :total], batch.dec_rad[0, :total]
        points = np.concatenate([ra, pixels[0]]), np.concatenate([dec, pixels[1]])
        neg_log_p, band, slot, count = _find_best_bins(*points, total, layout)
        bin_id = band[:total] * layout.max_slots + slot[:total]
        _, first, inverse = np.unique(bin_id, return_index=True, return_inverse=True)
        centres = [np.bincount(inverse, part) for part in to_unit_vectors(ra, dec).T]
        expected = layout.bin_expected[band[first]]
        area_sr = expected / np.maximum(self._density.at(ra[first], dec[first]), 1e-30)
        radius = 2 * np.arcsin(np.sqrt(np.minimum(area_sr / (4 * np.pi), 1)))
        positions = to_angles(np.stack(centres, axis=-1))
        windows = Windows(neg_log_p[first], *positions, radius, count[first], expected)
        return windows, neg_log_p[total:]


@inlined
def _get_bin(slot: int, shift: int, slots: int) -> np.uint32:
    """Return one of the bins that contain `slot`. A bin is indexed by its last slot."""
    return np.uint32(slot + shift if slot + shift < slots else slot + shift - slots)


@kernel
def _scan_batch(ra: Floats, dec: Floats, total: int, layout: Layout) -> Floats:
    best, slot, shifts = np.zeros(len(ra)), np.empty(total, np.int64), layout.shifts
    counts = np.zeros(layout.max_slots, np.int32)
    for trial in range(len(ra)):
        start, _, sorted_ra = sort_by_row(layout, ra[trial, :total], dec[trial, :total])
        bound = compute_deviance_threshold(0.0)
        for band in range(len(layout.slots)):
            first, stop = start[max(band - shifts + 1, 0)], start[min(band + 1, layout.rows)]
            if first == stop:
                continue
            find_slots(layout, band, sorted_ra, first, stop, slot)
            slots, max_count = layout.slots[band], 0
            for i in range(first, stop):
                for shift in range(shifts):
                    bin_index = _get_bin(slot[i], shift, slots)
                    counts[bin_index] += 1
                    max_count = max(max_count, counts[bin_index])
            for i in range(first, stop):
                for shift in range(shifts):
                    counts[_get_bin(slot[i], shift, slots)] = 0
            expected = layout.bin_expected[band]
            best[trial], bound = update_max(best[trial], bound, max_count, expected, float(total))
    return best


@kernel
def _find_best_bins(
    ra: Floats, dec: Floats, total: int, layout: Layout
) -> tuple[Floats, Ints, Ints, Ints]:
    """Return the -ln p, band, index and count of the best bin over each point.

    The first `total` points are the events. Ties go to the first bin.
    """
    start, order, sorted_ra = sort_by_row(layout, ra, dec)
    best, slot, shifts = np.full(len(ra), -1.0), np.empty(len(ra), np.int64), layout.shifts
    result, counts = np.zeros((3, len(ra)), np.int64), np.zeros(layout.max_slots, np.int32)
    for band in range(len(layout.slots)):
        first, stop = start[max(band - shifts + 1, 0)], start[min(band + 1, layout.rows)]
        find_slots(layout, band, sorted_ra, first, stop, slot)
        slots, expected, max_count = layout.slots[band], layout.bin_expected[band], 0
        for i in range(first, stop):
            for shift in range(shifts if order[i] < total else 0):
                counts[_get_bin(slot[i], shift, slots)] += 1
                max_count = max(max_count, counts[_get_bin(slot[i], shift, slots)])
        neg_log_ps = np.full(max_count + 1, -1.0)
        for i in range(first, stop):
            best_bin, point = slot[i], order[i]
            for shift in range(1, shifts):
                bin_index = _get_bin(slot[i], shift, slots)
                if (counts[bin_index], best_bin) > (counts[best_bin], bin_index):
                    best_bin = bin_index
            count = counts[best_bin]
            if neg_log_ps[count] < 0:
                neg_log_p = compute_binomial_neg_log_p(float(count), expected, float(total))
                neg_log_ps[count] = neg_log_p if count > expected else 0.0
            if neg_log_ps[count] > best[point]:
                best[point] = neg_log_ps[count]
                result[0, point], result[1, point], result[2, point] = band, best_bin, count
        for i in range(first, stop):
            for shift in range(shifts):
                counts[_get_bin(slot[i], shift, slots)] = 0
    return best, result[0], result[1], result[2]
