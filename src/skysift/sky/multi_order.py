"""Maps whose cells differ in size: multi-order maps, MOCs and partial maps of high order."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base
from numpy.typing import ArrayLike

from skysift.arrays import Floats, Ints
from skysift.sky.geometry import EQUATORIAL_TO_GALACTIC, to_unit_vectors
from skysift.sky.healpix import HealpixMap, reorder_to_ring

MAX_ORDER = 29
PIXEL_COUNT = 12 * 4**MAX_ORDER
#: Finer cells are averaged when a map is flattened. At this order (nside 1024) it takes 100 MB.
MAX_FLAT_ORDER = 10


def convert_to_ranges(order: Ints | int, nested_pixels: Ints) -> tuple[Ints, Ints]:
    """The first descendant of each pixel at `MAX_ORDER`, and the one after its last."""
    shift = 2 * (MAX_ORDER - order)
    return nested_pixels << shift, (nested_pixels + 1) << shift


@dataclass(frozen=True, eq=False)
class MultiOrderMap:
    """A value in each cell, and zero elsewhere.

    A cell is a range of NESTED pixels at `MAX_ORDER`. Cells are sorted and do not overlap.
    """

    starts: Ints
    stops: Ints
    values: Floats
    frame: str = "equatorial"
    description: str = ""
    header: Mapping[str, Any] = field(default_factory=dict)

    @property
    def order(self) -> int:
        """The lowest order whose pixels resolve every cell."""
        bits = int(np.bitwise_or.reduce(self.starts | self.stops, initial=4**MAX_ORDER))
        return MAX_ORDER - ((bits & -bits).bit_length() - 1) // 2

    @property
    def areas_sr(self) -> Floats:
        return (self.stops - self.starts) * (4 * np.pi / PIXEL_COUNT)

    def to_dict(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for array in self.starts, self.stops, self.values:
            digest.update(array.tobytes())
        return {"frame": self.frame, "sha256": digest.hexdigest()}

    def at(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """The value of the cell that holds each equatorial direction."""
        vectors = to_unit_vectors(ra_rad, dec_rad)
        shape, vectors = vectors.shape[:-1], vectors.reshape(-1, 3)
        if self.frame == "galactic":
            vectors = vectors @ EQUATORIAL_TO_GALACTIC.T
        pixels = Healpix_Base(2**MAX_ORDER, "NEST").vec2pix(vectors)
        cells = self.starts.searchsorted(pixels, "right") - 1
        is_inside = (cells >= 0) & (pixels < self.stops[cells])
        return np.where(is_inside, self.values[cells], 0.0).reshape(shape)

    def flatten(self) -> HealpixMap:
        """The mean value in each pixel of one order, which conserves the integral."""
        order = min(self.order, MAX_FLAT_ORDER)
        size = 4 ** (MAX_ORDER - order)
        # A cell consists of part of a pixel, whole pixels from `first` to `stop`, and another part.
        first = -(-self.starts // size)
        stop = np.maximum(self.stops // size, first)
        edges = np.concatenate([[0], np.column_stack([first, stop]).ravel(), [12 * 4**order]])
        run_values = np.zeros(len(edges) - 1)
        run_values[1::2] = self.values
        nested = np.repeat(run_values, np.diff(edges))
        for pixels, lengths in (
            (first - 1, np.minimum(first * size, self.stops) - self.starts),
            (stop, self.stops - stop * size),
        ):
            is_part = lengths > 0
            np.add.at(nested, pixels[is_part], self.values[is_part] * (lengths[is_part] / size))
        note = f", averaged to nside {2**order}" if order < self.order else ""
        return HealpixMap(reorder_to_ring(nested), self.frame, self.description + note, self.header)
