"""Bins of equal expected background, in overlapping bands of declination.

The sky is cut into thin rows, and any `shifts` consecutive rows make a band. A band is cut into
slots of equal background, and any `shifts` consecutive slots make a bin.
"""

import math
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.density import Density
from skysift.jit import kernel
from skysift.methods.counting.expectation import (
    build_sum_table,
    sum_bands,
    sum_west,
    to_row_coordinate,
)
from skysift.methods.counting.sizes import compute_mean_level
from skysift.sky.geometry import compute_cap_area_sr
from skysift.sky.raster import ROW_AREAS_SR, ROW_EDGES_RAD, ROWS

# An irrational offset keeps slot edges off the rounded RA values that events may have.
_SLOT_PHASE = 1 / math.e


class Layout(NamedTuple):
    """Band b holds rows b - shifts + 1 to b, or those of them that exist."""

    shifts: int
    rows: int
    max_slots: int
    #: The number of rows, with its fraction, south of each edge of the density's table.
    rows_below: Floats
    sums: Floats
    #: For each band: its row coordinates in `sums`, its slot count, and the expected counts.
    south: Floats
    north: Floats
    slots: Ints
    band_expected: Floats
    bin_expected: Floats


def build_layout(density: Density, radius_rad: float, shifts: int) -> Layout:
    """Bins that are about square, with the area of this radius where the density is typical."""
    target_count = compute_mean_level(density) * compute_cap_area_sr(radius_rad)
    sums = build_sum_table(density)
    unmasked_sr = ROW_AREAS_SR * (1 if density.open is None else density.open.mean(axis=1))
    levels = np.maximum(np.diff(sums[:, -1]), 0) / np.maximum(unmasked_sr, 1e-30)
    rows_below = np.append(0, np.cumsum(np.sqrt(levels / target_count))) * (shifts * np.pi / ROWS)
    rows = max(1, round(rows_below[-1]))
    rows_below *= rows / rows_below[-1]
    edges = to_row_coordinate(np.interp(np.arange(rows + 1), rows_below, ROW_EDGES_RAD))
    edges[0] = 0.0
    bands = np.arange(rows + shifts - 1)
    south, north = edges[np.maximum(bands - shifts + 1, 0)], edges[np.minimum(bands + 1, rows)]
    band_expected = np.maximum(sum_bands(sums, south, north), 1e-12)
    slots = np.maximum(np.rint(shifts * band_expected / target_count), shifts).astype(np.int64)
    band_table = south, north, slots, band_expected, band_expected * shifts / slots
    return Layout(shifts, rows, int(slots.max()), rows_below, sums, *band_table)


@kernel
def sort_by_row(layout: Layout, ra: Floats, dec: Floats) -> tuple[Ints, Ints, Floats]:
    """Counting sort by row: return the row offsets, the permutation and the sorted RA."""
    rows, below = layout.rows, layout.rows_below
    row, start = np.empty(len(ra), np.int64), np.zeros(rows + 1, np.int64)
    for i in range(len(ra)):
        index = (dec[i] + math.pi / 2) * (ROWS / math.pi)
        cell = min(max(int(index), 0), ROWS - 1)
        row[i] = min(int(below[cell] + (index - cell) * (below[cell + 1] - below[cell])), rows - 1)
        start[row[i]] += 1
    for k in range(rows):
        start[k + 1] += start[k]
    order, sorted_ra = np.empty(len(ra), np.int64), np.empty(len(ra))
    for i in range(len(ra)):
        start[row[i]] -= 1
        order[start[row[i]]], sorted_ra[start[row[i]]] = i, ra[i]
    return start, order, sorted_ra


@kernel
def find_slots(layout: Layout, band: int, ra: Floats, first: int, stop: int, slot: Ints) -> None:
    """Fill in the slots of a range of points, which lie in the band."""
    sums, slots, band_expected = layout.sums, layout.slots[band], layout.band_expected[band]
    south, north, uniform = layout.south[band], layout.north[band], sums.shape[1] == 2
    for i in range(np.uint64(first), np.uint64(stop)):
        fraction = ra[i] * (1 / math.tau)
        if not uniform:
            fraction = sum_west(sums, south, north, fraction) / band_expected
        index = int(min(max(fraction, 0.0), 1.0) * slots + _SLOT_PHASE)
        slot[i] = index if index < slots else 0
