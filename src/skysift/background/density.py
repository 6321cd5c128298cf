"""The expected number of background events, over the sky."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.errors import BackgroundError
from skysift.jit import fast_kernel, inlined, kernel
from skysift.sky.geometry import TURN
from skysift.sky.raster import (
    FINE_COLUMNS,
    ROW_AREAS_SR,
    ROW_EDGES_RAD,
    ROWS,
    expand_columns,
    get_cell_centres,
)
from skysift.sky.region import Region


def compute_unmasked_fraction(region: Region | None) -> Floats:
    """The unmasked fraction of each cell: one column where it does not depend on RA."""
    if region is None:
        return np.ones((ROWS, 1))
    if region.varies_with_ra:
        fraction = region.contains(*np.meshgrid(*get_cell_centres(FINE_COLUMNS))).astype(float)
    else:
        dec_rad = np.linspace(ROW_EDGES_RAD[:-1], ROW_EDGES_RAD[1:], 26, axis=1)
        fraction = region.contains(np.zeros_like(dec_rad), dec_rad).mean(axis=1, keepdims=True)
    if not fraction.any():
        raise BackgroundError(
            "the sky that cuts and masks leave is narrower than the background's cells of "
            f"{180 / ROWS:g} deg: widen it"
        )
    return fraction


@inlined
def get_level(level: Floats, ra_rad: float, dec_rad: float) -> float:
    rows, columns = level.shape
    row = min(max(int((dec_rad + np.pi / 2) * (rows / np.pi)), 0), rows - 1)
    return level[row, min(max(int(ra_rad * (columns / TURN)), 0), columns - 1)]


@dataclass(frozen=True, eq=False)
class Density:
    """Expected events per steradian, in rows of declination and columns of RA."""

    #: The density where events are allowed, undiluted by a mask. One column if uniform in RA.
    level: Floats
    #: The unmasked fraction of each cell, where a mask or cut depends on RA.
    open: Floats | None
    total: int

    def at(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        shape, flat = _flatten_arrays(ra_rad, dec_rad)
        return _lookup_levels(self.level, *flat).reshape(shape)

    def counts(self) -> Floats:
        """Expected events in each cell, the mask included."""
        return self._masked_level * (ROW_AREAS_SR[:, None] / self._masked_level.shape[1])

    def count_in_caps(self, ra_rad: ArrayLike, dec_rad: ArrayLike, radius_rad: ArrayLike) -> Floats:
        """Expected events within a radius of each direction, the mask included."""
        shape, flat = _flatten_arrays(ra_rad, dec_rad, radius_rad)
        return _count_in_caps(self._along_ra, *flat).reshape(shape)

    @cached_property
    def _masked_level(self) -> Floats:
        return (
            self.level
            if self.open is None
            else expand_columns(self.level, FINE_COLUMNS) * self.open
        )

    @cached_property
    def _along_ra(self) -> Floats:
        level = self._masked_level
        return np.pad(np.cumsum(level, axis=1) * (TURN / level.shape[1]), ((0, 0), (1, 0)))


def _flatten_arrays(*arrays: ArrayLike) -> tuple[tuple[int, ...], list[Floats]]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return shape, [np.broadcast_to(array, shape).astype(float).ravel() for array in arrays]


@kernel
def _lookup_levels(level: Floats, ra: Floats, dec: Floats) -> Floats:
    values = np.empty(len(ra))
    for i in range(len(ra)):
        values[i] = get_level(level, ra[i] % TURN, dec[i])
    return values


@inlined
def _integrate_to(along_ra: Floats, row: int, ra: float) -> float:
    columns = along_ra.shape[1] - 1
    turns = np.floor(ra / TURN)
    position = (ra / TURN - turns) * columns
    column = min(int(position), columns - 1)
    below, above = along_ra[row, column], along_ra[row, column + 1]
    return turns * along_ra[row, columns] + below + (position - column) * (above - below)


@fast_kernel
def _count_in_caps(along_ra: Floats, ra: Floats, dec: Floats, radius: Floats) -> Floats:
    counts = np.zeros(len(ra))
    for i in range(len(ra)):
        low, high = max(dec[i] - radius[i], -np.pi / 2), min(dec[i] + radius[i], np.pi / 2)
        first = min(int((low + np.pi / 2) * (ROWS / np.pi)), ROWS - 1)
        last = min(int((high + np.pi / 2) * (ROWS / np.pi)), ROWS - 1)
        slices = 1 + 16 // (last - first + 1)
        cap_haversine, cos_centre = np.sin(min(radius[i], np.pi) / 2) ** 2, np.cos(dec[i])
        events = area = 0.0
        # No slice straddles two rows, whose densities may differ a lot next to a pole.
        for row in range(first, last + 1):
            south, north = max(low, ROW_EDGES_RAD[row]), min(high, ROW_EDGES_RAD[row + 1])
            height = max(north - south, 0.0) / slices
            for step in range(slices):
                slice_dec = south + (step + 0.5) * height
                cos_slice_dec = np.cos(slice_dec)
                haversine = (cap_haversine - np.sin((slice_dec - dec[i]) / 2) ** 2) / (
                    cos_slice_dec * cos_centre
                )
                half = 2 * np.arcsin(np.sqrt(min(max(haversine, 0.0), 1.0)))
                east = _integrate_to(along_ra, row, ra[i] + half)
                events += (
                    height * cos_slice_dec * (east - _integrate_to(along_ra, row, ra[i] - half))
                )
                area += height * cos_slice_dec * 2 * half
        # The mean density times the exact area, which cancels most of the error of slicing.
        if area > 0:
            counts[i] = max(events, 0.0) / area * 4 * np.pi * cap_haversine
    return counts
