"""Cones of one radius around every event."""

import numpy as np
from numpy import uint64

from skysift.arrays import Floats, Ints
from skysift.background.batch import EventBatch
from skysift.background.density import Density, get_level
from skysift.jit import kernel
from skysift.methods.counting.allsky import AllSkySearch, Scan
from skysift.methods.counting.candidates import Windows, update_max
from skysift.methods.counting.expectation import RingCaps, Rings
from skysift.methods.counting.sizes import check_pair_count, to_squared_chord
from skysift.sky.cells import Cells, allocate_runs, find_runs, index_sky, to_vectors
from skysift.sky.geometry import compute_cap_area_sr
from skysift.sky.raster import ROWS, expand_columns, get_cell_centres
from skysift.stats.counts import compute_binomial_neg_log_p, compute_deviance_threshold

# A cone around an allowed event is partly unmasked, even if the event's cell counts as masked.
_MIN_UNMASKED_FRACTION, _SMALL_CONE_RAD = 0.25, np.radians(0.5)


class ConeSearch(AllSkySearch):
    #: Even the most central event of a source is offset from the true position.
    broadening = 1.1

    def make_scan(self, density: Density, radius_rad: float) -> Scan:
        return ConeScan(density, radius_rad)


class ConeScan(Scan):
    """The central event is in the cone by construction, so only its neighbours are tested."""

    forced_count = 1

    def __init__(self, density: Density, radius_rad: float) -> None:
        check_pair_count(density, radius_rad)
        self.total, self._radius = density.total, radius_rad
        self._chord2 = float(to_squared_chord(np.array(radius_rad)))
        self._expected = _tabulate_expected(density, radius_rad) * (1 - 1 / self.total)

    def compute_max_neg_log_p(self, batch: EventBatch) -> Floats:
        cone = self.total, self._radius, self._chord2, self._expected
        return _scan_batch(batch.ra_rad, batch.dec_rad, *cone)

    def find_windows(
        self, batch: EventBatch, pixels: tuple[Floats, Floats]
    ) -> tuple[Windows, Floats]:
        ra, dec = batch.ra_rad[0, : self.total], batch.dec_rad[0, : self.total]
        cells = index_sky(ra, dec, self._radius)
        counts = _count_neighbours(cells, ra, dec, self._radius, self._chord2)
        ra, dec = ra[cells.order], dec[cells.order]
        expected, neg_log_p = _evaluate_cones(self._expected, ra, dec, counts)
        windows = Windows(neg_log_p, ra, dec, np.full(len(ra), self._radius), counts + 1, expected)
        return windows, _find_maxima(cells, neg_log_p, *pixels, self._radius, self._chord2)


def _tabulate_expected(density: Density, radius_rad: float) -> Floats:
    """Return the expected count in a cone around each cell centre of the density's table."""
    columns = density.counts().shape[1]
    ra, dec = get_cell_centres(columns)
    rings = Rings(dec, np.full(ROWS, ra[0]), np.arange(ROWS + 1) * columns)
    caps = RingCaps(rings, np.array([radius_rad]), density.total)
    expected = caps.compute_ring_means(density)
    if (modulation := caps.compute_modulation(density)) is not None:
        expected = expected * modulation.reshape(ROWS, columns)
    min_area = _MIN_UNMASKED_FRACTION * compute_cap_area_sr(min(radius_rad, _SMALL_CONE_RAD))
    return np.maximum(expected, min_area * expand_columns(density.level, columns))


@kernel
def _count_neighbours(cells: Cells, ra: Floats, dec: Floats, radius: float, chord2: float) -> Ints:
    """Count the other events in each sorted event's cone, testing each pair once."""
    counts, runs = np.zeros(len(ra), np.int64), allocate_runs(cells)
    xs, ys, zs = cells.x, cells.y, cells.z
    for i in range(len(ra)):
        event, x, y, z, later_count = cells.order[i], xs[i], ys[i], zs[i], 0
        for run in range(find_runs(cells, ra[event], dec[event], radius, runs)):
            for j in range(uint64(max(runs[run, 0], i + 1)), uint64(runs[run, 1])):
                inside = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2 <= chord2
                counts[j] += inside
                later_count += inside
        counts[i] += later_count
    return counts


@kernel
def _scan_batch(
    ra: Floats, dec: Floats, total: int, radius: float, chord2: float, table: Floats
) -> Floats:
    best = np.zeros(len(ra))
    for trial in range(len(ra)):
        cells = index_sky(ra[trial, :total], dec[trial, :total], radius)
        counts = _count_neighbours(cells, ra[trial, :total], dec[trial, :total], radius, chord2)
        bound = compute_deviance_threshold(0.0)
        for i in range(total):
            expected = get_level(table, ra[trial, cells.order[i]], dec[trial, cells.order[i]])
            best[trial], bound = update_max(best[trial], bound, counts[i], expected, total - 1.0)
    return best


@kernel
def _evaluate_cones(table: Floats, ra: Floats, dec: Floats, counts: Ints) -> tuple[Floats, Floats]:
    expected, neg_log_p = np.empty(len(ra)), np.zeros(len(ra))
    for i in range(len(ra)):
        expected[i] = get_level(table, ra[i], dec[i])
        if counts[i] > expected[i]:
            neg_log_p[i] = compute_binomial_neg_log_p(float(counts[i]), expected[i], len(ra) - 1.0)
    return expected, neg_log_p


@kernel
def _find_maxima(
    cells: Cells, values: Floats, ra: Floats, dec: Floats, radius: float, chord2: float
) -> Floats:
    maxima, runs = np.zeros(len(ra)), allocate_runs(cells)
    (x, y, z), xs, ys, zs = to_vectors(ra, dec), cells.x, cells.y, cells.z
    for i in range(len(ra)):
        maximum = 0.0
        for run in range(find_runs(cells, ra[i], dec[i], radius, runs)):
            for j in range(uint64(runs[run, 0]), uint64(runs[run, 1])):
                if values[j] <= maximum:
                    continue
                if (xs[j] - x[i]) ** 2 + (ys[j] - y[i]) ** 2 + (zs[j] - z[i]) ** 2 <= chord2:
                    maximum = values[j]
        maxima[i] = maximum
    return maxima
