"""The part of the sky that has no exposure, which figures draw in grey."""

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.output.background_checks import compute_row_edges
from skysift.results.search import Result
from skysift.sky.geometry import TURN

_DEFAULT_ROW_COUNT = 720
# An empty polar cap is unobserved if the mean density predicts this many events in it.
_MIN_EXPECTED_IN_CAP = 12
# A model's density has a small floor, so "no exposure" is anything below this fraction of the mean.
_MIN_RELATIVE_DENSITY = 1e-3


class UnobservedSky:
    """Masks, cuts, zero exposure, and the declinations that the detector does not reach."""

    def __init__(self, result: Result) -> None:
        expectation = result.expectation
        self._mask = (
            np.zeros((_DEFAULT_ROW_COUNT, 1), bool)
            if expectation is None
            else _find_unexposed_cells(expectation)
        )
        if result.model is None:
            self._mask |= _find_empty_polar_rows(result.events.dec_deg, len(self._mask))[:, None]

    def __bool__(self) -> bool:
        return bool(self._mask.any())

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        row_count, column_count = self._mask.shape
        row = np.minimum(((dec_rad / np.pi + 0.5) * row_count).astype(int), row_count - 1)
        return self._mask[row, (ra_rad * (column_count / TURN)).astype(int) % column_count]


def _find_unexposed_cells(counts: Floats) -> Bools:
    sky_fraction = np.diff(compute_row_edges(len(counts)))[:, None] / (2 * counts.shape[1])
    return counts < _MIN_RELATIVE_DENSITY * counts.sum() * sky_fraction


def _find_empty_polar_rows(dec_deg: Floats, row_count: int) -> Bools:
    edges = compute_row_edges(row_count)
    min_sin_dec, max_sin_dec = np.sin(np.radians([dec_deg.min(), dec_deg.max()]))
    min_cap_height = _MIN_EXPECTED_IN_CAP * (max_sin_dec - min_sin_dec) / len(dec_deg)
    south = (edges[1:] < min_sin_dec) & (min_sin_dec + 1 > min_cap_height)
    return south | (edges[:-1] > max_sin_dec) & (1 - max_sin_dec > min_cap_height)
