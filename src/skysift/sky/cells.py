"""An index of one sky's events, by band of declination and cell of RA, for use in kernels.

The events of neighbouring cells in a band lie side by side, so those near any direction form a few
contiguous runs::

    cells = index_sky(ra_rad, dec_rad, radius_rad)
    runs = empty_runs(cells)
    for run in range(find_runs(cells, ra, dec, radius_rad, runs)):
        for i in range(runs[run, 0], runs[run, 1]):
            ...  # test the distance to cells.x[i], cells.y[i], cells.z[i]: event cells.order[i]
"""

import math
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import inlined, kernel

# Cells narrower than this allows would mostly be empty, and cost more to clear than they save.
_CELLS_PER_EVENT = 4
_MARGIN_RAD = 1e-9
# Taylor coefficients, highest power first: enough for double precision up to pi / 2.
_SINE = np.array([(-1) ** k / math.factorial(2 * k + 1) for k in range(10, -1, -1)])
_COSINE = np.array([(-1) ** k / math.factorial(2 * k) for k in range(10, -1, -1)])


class Cells(NamedTuple):
    """Events sorted by cell. Cell ``band * columns + column`` starts at that entry of `start`."""

    bands: int
    columns: int
    start: Ints
    #: For each sorted event, its place in the sky that was indexed, and its unit vector.
    order: Ints
    x: Floats
    y: Floats
    z: Floats


@inlined
def compute_sin_cos(angle_rad: float) -> tuple[float, float]:
    """Sine and cosine to 1e-15 within a few turns of zero. Unlike libm's, loops of it vectorise."""
    half_turns = np.floor(angle_rad * (1 / math.pi) + 0.5)
    remainder = angle_rad - half_turns * math.pi
    sign = 1 - 2 * (half_turns - 2 * np.floor(0.5 * half_turns))
    square, sine, cosine = remainder * remainder, 0.0, 0.0
    for k in range(len(_SINE)):
        sine = sine * square + _SINE[k]
        cosine = cosine * square + _COSINE[k]
    return sign * remainder * sine, sign * cosine


@kernel
def to_vectors(ra_rad: Floats, dec_rad: Floats) -> tuple[Floats, Floats, Floats]:
    """The x, y and z of each direction."""
    x, y, z = np.empty(len(ra_rad)), np.empty(len(ra_rad)), np.empty(len(ra_rad))
    for i in range(len(ra_rad)):
        sin_ra, cos_ra = compute_sin_cos(ra_rad[i])
        sin_dec, cos_dec = compute_sin_cos(dec_rad[i])
        x[i], y[i], z[i] = cos_dec * cos_ra, cos_dec * sin_ra, sin_dec
    return x, y, z


@inlined
def _get_band_index(dec_rad: float, bands: int) -> int:
    return min(max(int((dec_rad + math.pi / 2) * (bands / math.pi)), 0), bands - 1)


@kernel
def index_sky(ra_rad: Floats, dec_rad: Floats, band_rad: float) -> Cells:
    """Index directions, with RA in [0, 2 pi], in bands about `band_rad` high.

    Any height gives right answers for any radius. The usual radius of search is a good one.
    """
    count = len(ra_rad)
    max_cells = _CELLS_PER_EVENT * count + 8
    bands = max(1, int(min(math.pi / max(band_rad, 1e-9), math.sqrt(max_cells / 2))))
    columns = min(8 * bands, max_cells // bands)
    cell = np.empty(count, np.int32)
    start = np.zeros(bands * columns + 1, np.int32)
    for i in range(count):
        column = min(max(int(ra_rad[i] * (columns / math.tau)), 0), columns - 1)
        cell[i] = _get_band_index(dec_rad[i], bands) * columns + column
    for i in range(count):
        start[cell[i]] += 1
    total = 0
    for k in range(len(start)):
        total += start[k]
        start[k] = total
    order, ra_sorted, dec_sorted = np.empty(count, np.int32), np.empty(count), np.empty(count)
    # Filling each cell from its end leaves `start` at its beginning, and its events in order.
    for i in range(count - 1, -1, -1):
        position = start[cell[i]] - 1
        start[cell[i]] = position
        order[position], ra_sorted[position], dec_sorted[position] = i, ra_rad[i], dec_rad[i]
    x, y, z = to_vectors(ra_sorted, dec_sorted)
    return Cells(bands, columns, start, order, x, y, z)


@inlined
def allocate_runs(cells: Cells) -> Ints:
    """Room for the answer of any `find_runs`."""
    return np.empty((2 * cells.bands, 2), np.int64)


@inlined
def find_runs(cells: Cells, ra_rad: float, dec_rad: float, radius_rad: float, runs: Ints) -> int:
    """Fill `runs` with (first, stop) ranges of sorted events, and return how many there are.

    The ranges rise, do not overlap and hold every event within the radius, with some beyond it.
    """
    search_radius = radius_rad + _MARGIN_RAD
    columns, start = cells.columns, cells.start
    west, width = 0, columns
    if abs(dec_rad) + search_radius < math.pi / 2:
        sine = compute_sin_cos(search_radius)[0] / compute_sin_cos(dec_rad)[1]
        half = sine * (1 + 0.571 * sine * sine)  # never below arcsin(sine)
        turns = ra_rad / math.tau - np.floor(ra_rad / math.tau) + 1
        west = int((turns - half / math.tau) * columns)
        width = min(int((turns + half / math.tau) * columns) + 1 - west, columns)
        west -= columns if west >= columns else 0
    east = min(west + width, columns)
    wrapped = west + width - east
    run_count = 0
    lowest, highest = (
        _get_band_index(dec_rad - search_radius, cells.bands),
        _get_band_index(dec_rad + search_radius, cells.bands),
    )
    for band in range(lowest, highest + 1):
        row = band * columns
        if wrapped:
            runs[run_count, 0], runs[run_count, 1] = start[row], start[row + wrapped]
            run_count += start[row + wrapped] > start[row]
        runs[run_count, 0], runs[run_count, 1] = start[row + west], start[row + east]
        run_count += start[row + east] > start[row + west]
    return run_count
