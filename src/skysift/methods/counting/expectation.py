"""Expected counts in many boxes and caps, from a summed-area table of the density."""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Bools, Floats, Ints
from skysift.background.density import Density
from skysift.jit import inlined, kernel
from skysift.sky.geometry import TURN, compute_cap_area_sr
from skysift.sky.raster import ROW_EDGES_RAD, ROWS
from skysift.sky.region import Region

# A model's density is never exactly 0. Below this fraction of its mean, it is out of view.
_MIN_RELATIVE_DENSITY = 2e-4


def is_in_view(density: Density, allowed: Region | None, ra_rad: Floats, dec_rad: Floats) -> Bools:
    """Whether events are expected in each direction."""
    is_exposed = density.at(ra_rad, dec_rad) > _MIN_RELATIVE_DENSITY * density.level.mean()
    return is_exposed if allowed is None else is_exposed & allowed.contains(ra_rad, dec_rad)


def build_sum_table(density: Density) -> Floats:
    """Expected events south and west of each corner of the density's cells."""
    return np.pad(density.counts().cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))


def to_row_coordinate(dec_rad: Floats) -> Floats:
    """Return declinations as fractional rows of that table, with the fraction linear in area."""
    rows = np.interp(np.sin(dec_rad), np.sin(ROW_EDGES_RAD), np.arange(ROWS + 1))
    return np.minimum(rows, ROWS - 1e-10)


def sum_bands(sums: Floats, south: Floats, north: Floats) -> Floats:
    """Expected events between two row coordinates, at any RA."""
    rows = np.arange(ROWS + 1)
    return np.interp(north, rows, sums[:, -1]) - np.interp(south, rows, sums[:, -1])


@inlined
def _sum_south(sums: Floats, row_coordinate: float, column: int) -> float:
    row = np.uint64(row_coordinate)
    below = sums[row, np.uint64(column)]
    return below + (row_coordinate - row) * (sums[row + np.uint64(1), np.uint64(column)] - below)


@inlined
def _sum_strip(sums: Floats, south: float, north: float, column: int) -> float:
    return _sum_south(sums, north, column) - _sum_south(sums, south, column)


@inlined
def sum_west(sums: Floats, south: float, north: float, turns: float) -> float:
    """Expected events between two row coordinates, from RA = 0 to a signed RA in turns."""
    columns = sums.shape[1] - 1
    full_turns = np.floor(turns)
    index = (turns - full_turns) * columns
    column = min(int(index), columns - 1)
    west = _sum_strip(sums, south, north, column)
    expected = west + (index - column) * (_sum_strip(sums, south, north, column + 1) - west)
    return (
        expected + full_turns * _sum_strip(sums, south, north, columns) if full_turns else expected
    )


@kernel
def sum_boxes(sums: Floats, south: Floats, north: Floats, west: Floats, east: Floats) -> Floats:
    """Expected events in boxes given by their row coordinates, and their RA in turns."""
    expected = np.empty(len(south))
    for i in range(len(south)):
        to_east = sum_west(sums, south[i], north[i], east[i])
        expected[i] = max(to_east - sum_west(sums, south[i], north[i], west[i]), 0.0)
    return expected


class Rings(NamedTuple):
    """Points spaced evenly around circles of declination. Ring i begins at point ``start[i]``."""

    dec_rad: Floats
    first_ra_rad: Floats
    start: Ints


class RingCaps:
    """Caps of several radii around every point of some rings, each cut into a stack of boxes.

    A cap's expected count is its ring's mean times its own modulation.
    """

    def __init__(self, rings: Rings, radii_rad: Floats, total: int) -> None:
        self._rings = rings
        # More events need a more accurate outline, up to the resolution of the density's rows.
        strips = int(max(8, min(radii_rad.max() * 2 * ROWS / np.pi, max(32, total**0.5 / 4))))
        dec, radius = rings.dec_rad[:, None, None], radii_rad[:, None]
        low, high = np.maximum(dec - radius, -np.pi / 2), np.minimum(dec + radius, np.pi / 2)
        levels = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, 2 * strips + 1)) ** 2
        edges, middles = levels[..., ::2], levels[..., 1::2]
        haversine = np.sin(radius / 2) ** 2 - np.sin((middles - dec) / 2) ** 2
        cosines = np.cos(middles) * np.cos(dec)
        half_rad = 2 * np.arcsin(np.sqrt(np.clip(haversine / cosines, 0, 1)))
        self._edges, self._half_turns = to_row_coordinate(edges), half_rad / TURN
        box_areas = 2 * half_rad * np.diff(np.sin(edges))
        self._area_correction = compute_cap_area_sr(radii_rad) / box_areas.sum(2)

    def compute_ring_means(self, density: Density) -> Floats:
        """Expected events in a cap, averaged around its ring, as (rings, radii)."""
        south = np.concatenate([[0.0], density.counts().sum(axis=1).cumsum()])
        rows = self._edges.astype(np.intp)
        bands = np.diff(south[rows] + (self._edges - rows) * np.diff(south)[rows])
        return np.maximum(2 * self._half_turns * bands, 0).sum(axis=2) * self._area_correction

    def compute_modulation(self, density: Density) -> Floats | None:
        """Each cap's expectation over its ring's mean, as (points, radii); None if all are one."""
        if density.open is None and density.level.shape[1] == 1:
            return None
        return _integrate_caps(build_sum_table(density), self._rings, self._edges, self._half_turns)


@kernel
def _integrate_caps(sums: Floats, rings: Rings, edges: Floats, half_turns: Floats) -> Floats:
    _, radii, strips = half_turns.shape
    columns = sums.shape[1] - 1
    modulation = np.empty((rings.start[-1], radii), np.float32)
    for ring in range(len(rings.dec_rad)):
        first, points = rings.start[ring], rings.start[ring + 1] - rings.start[ring]
        offset = rings.first_ra_rad[ring] / TURN
        for radius in range(radii):
            expected, mean = np.zeros(points), 0.0
            for strip in range(strips):
                south, north = edges[ring, radius, strip], edges[ring, radius, strip + 1]
                half, band = (
                    half_turns[ring, radius, strip],
                    _sum_strip(sums, south, north, columns),
                )
                mean += 2 * half * band
                if band <= 0:
                    continue
                if points == columns:
                    _add_at_every_column(sums, south, north, offset - half, offset + half, expected)
                    continue
                for point in range(points):
                    centre = offset + point / points
                    expected[point] += sum_west(sums, south, north, centre + half)
                    expected[point] -= sum_west(sums, south, north, centre - half)
            for point in range(points):
                # The floor applies at a mask's edge, which the table resolves only to one cell.
                ratio = expected[point] / mean if mean > 0 else 1.0
                modulation[first + point, radius] = max(ratio, 1e-3)
    return modulation


@kernel
def _add_at_every_column(
    sums: Floats, south: float, north: float, west: float, east: float, expected: Floats
) -> None:
    """Add the events in a box, moved east by each number of columns. These loops vectorise."""
    columns = len(expected)
    running = np.empty(2 * columns + 1)
    for column in range(columns + 1):
        running[column] = _sum_strip(sums, south, north, column)
    band, second_turn = running[columns], running[columns:]
    for column in range(1, columns + 1):
        second_turn[column] = running[column] + band
    for turns, sign in (west, -1.0), (east, 1.0):
        index = np.floor(turns * columns)
        fraction, (full_turns, first) = turns * columns - index, divmod(int(index), columns)
        below, above = running[first:], running[first + 1 :]
        for k in range(columns):
            expected[k] += sign * (full_turns * band + below[k] + fraction * (above[k] - below[k]))
