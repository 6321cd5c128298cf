"""Steps 2 to 6 of the paper: from one trial's events to U."""

import threading
from functools import lru_cache

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.methods.multiscale import exact, poisson
from skysift.methods.multiscale.expectation import compute_row_expectations
from skysift.methods.multiscale.rings import RingTransform
from skysift.methods.multiscale.segmentation import apply_low_pass, segment_rows
from skysift.sky.grid import RowGrid
from skysift.sky.harmonics import analyse_points, synthesize_rows

#: A threshold that no value reaches.
MAX_THRESHOLD = np.iinfo(np.uint16).max
_workspace = threading.local()


@lru_cache(maxsize=2)
def make_plan(spacing_deg: float, literal: bool) -> tuple[RowGrid, RingTransform]:
    """The paper's grid, and the transform for the grid on which N, Q, R and S are computed."""
    grid = RowGrid.with_spacing(spacing_deg)
    return grid, RingTransform(grid if literal else grid.round_to_fft_sizes())


class Pipeline:
    """With ``literal``, every count is exact and on the paper's grid, at the cost of all pairs."""

    def __init__(self, background: Background, spacing_deg: float, literal: bool = False) -> None:
        self.grid, self.transform = make_plan(spacing_deg, literal)
        self._expected = compute_row_expectations(background, self.transform, literal)
        self._ring_tables = exact.build_ring_tables(self.transform.scales)
        self.shape = len(self.transform.grid), self.transform.scales

    def compute_u_coefficients(self, ra_rad: Floats, dec_rad: Floats) -> Floats:
        # Fresh arrays of this size would cost a tenth of a trial in page faults.
        if getattr(_workspace, "shape", None) != self.shape:
            _workspace.shape, _workspace.maps = self.shape, np.empty((2, *self.shape), np.uint16)
        q, r = _workspace.maps
        self.fill_q(ra_rad, dec_rad, q)
        thresholds = apply_low_pass(q, self.transform.grid.neighbours, r)
        thresholds[0] = MAX_THRESHOLD
        return self.remap(r, thresholds)

    def fill_q(self, ra_rad: Floats, dec_rad: Floats, q: Ints, n: Ints | None = None) -> None:
        """Fill Q, and N too if it is given, which is complete only for a literal pipeline."""
        grid = self.transform.grid
        band_limited_q, exact_q = poisson.build_tables(self.transform.kept_variance)
        events = exact.build_event_table(ra_rad, dec_rad)
        scratch = np.empty((grid.lengths.max(), self.transform.scales), np.int32)
        coefficients = analyse_points(ra_rad, dec_rad, None, self.transform.lmax)
        for row, band_limited, indices in self.transform.iter_counts(coefficients):
            points, expected = grid.get_row_slice(row), self._expected[row]
            runs, inv_sigma = expected.exact_runs, expected.inv_sigma
            poisson.lookup_band_limited(band_limited, indices, inv_sigma, band_limited_q, q[points])
            if len(runs):
                counts = scratch[: len(indices)] if n is None else n[points]
                exact.count_row(events, grid.row_dec_rad[row], runs, *self._ring_tables, counts)
                poisson.lookup_exact(counts, runs, inv_sigma, exact_q, q[points])

    def remap(self, r: Ints, thresholds: Ints) -> Floats:
        """The coefficients of the sum of T over the scales (equations 2 to 4)."""
        grid = self.transform.grid

        def fill(north: int, south: int, packed: Floats) -> None:
            north_r, south_r = r[grid.get_row_slice(north)], r[grid.get_row_slice(south)]
            segment_rows(north_r, south_r, thresholds, packed)

        return poisson.UNIT * self.transform.remap(fill)

    def synthesize(self, coefficients: Floats) -> Floats:
        lmax, grid = self.transform.lmax, self.grid
        return np.maximum(synthesize_rows(coefficients, lmax, grid.row_dec_rad, grid.lengths), 0)
