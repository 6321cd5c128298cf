"""Partition one trial's events into small tiles of neighbours."""

import math
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import kernel
from skysift.sky.cells import index_sky

TILE_EVENTS = 32
# The coordinate of a tile's unused entries: its chord to any event exceeds 2.
_PADDING = 10.0
# An upper bound on the rounding error of arccos near zero.
_MARGIN_RAD = 1e-7


class Tiles(NamedTuple):
    #: The events' unit vectors as (tiles, 3, TILE_EVENTS), in double and single precision.
    double: Floats
    single: Floats
    size: Ints
    #: A cap that holds each tile's events.
    ra_rad: Floats
    dec_rad: Floats
    radius_rad: Floats


@kernel
def build_tiles(ra: Floats, dec: Floats, side_rad: float) -> Tiles:
    """Cut bands of declination into tiles. They are most compact if `side_rad` holds just one."""
    cells = index_sky(ra, dec, side_rad)
    max_tiles = len(ra) // TILE_EVENTS + cells.bands
    double, size = np.full((max_tiles, 3, TILE_EVENTS), _PADDING), np.empty(max_tiles, np.int64)
    centre_ra, centre_dec, radius = np.empty(max_tiles), np.empty(max_tiles), np.empty(max_tiles)
    tile, xs, ys, zs = 0, cells.x, cells.y, cells.z
    for band in range(cells.bands):
        stop = cells.start[(band + 1) * cells.columns]
        for first in range(cells.start[band * cells.columns], stop, TILE_EVENTS):
            size[tile] = min(TILE_EVENTS, stop - first)
            x, y, z = 1e-30, 0.0, 0.0
            for k in range(size[tile]):
                i = first + k
                double[tile, 0, k], double[tile, 1, k], double[tile, 2, k] = xs[i], ys[i], zs[i]
                x, y, z = x + xs[i], y + ys[i], z + zs[i]
            length, min_cosine = math.sqrt(x * x + y * y + z * z), 1.0
            for i in range(first, first + size[tile]):
                min_cosine = min(min_cosine, (x * xs[i] + y * ys[i] + z * zs[i]) / length)
            centre_ra[tile] = math.atan2(y, x) % math.tau
            centre_dec[tile] = math.atan2(z, math.hypot(x, y))
            radius[tile] = (math.acos(min_cosine) if min_cosine > -1 else math.pi) + _MARGIN_RAD
            tile += 1
    single = double.astype(np.float32)
    return Tiles(double, single, size[:tile], centre_ra[:tile], centre_dec[:tile], radius[:tile])
