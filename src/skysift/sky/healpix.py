"""HEALPix pixels and maps, in RING order."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base
from numpy.typing import ArrayLike

from skysift.arrays import Floats, Ints
from skysift.errors import ConfigurationError, DataError
from skysift.sky.geometry import EQUATORIAL_TO_GALACTIC, to_unit_vectors

FRAMES = ("equatorial", "galactic")
# A drawn direction is the centre of one of a pixel's 4**16 descendants.
_SUBPIXEL_LEVELS = 16
_GUIDE_STEPS = 2**18
_BLOCK_PIXELS = 2**20


def compute_pixel_centres(nside: int) -> tuple[Floats, Floats]:
    """RA and declination of every pixel, in radians."""
    colatitude, ra = Healpix_Base(nside, "RING").pix2ang(np.arange(12 * nside**2)).T
    return np.ascontiguousarray(ra), np.pi / 2 - colatitude


def get_pixel_index(nside: int, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Ints:
    """The pixel that holds each direction."""
    colatitude = np.clip(np.pi / 2 - np.asarray(dec_rad, float), 0, np.pi)
    angles = np.stack(np.broadcast_arrays(colatitude, ra_rad), axis=-1)
    return Healpix_Base(nside, "RING").ang2pix(angles.reshape(-1, 2)).reshape(angles.shape[:-1])


def infer_nside(pixel_count: int, map_name: str = "the map") -> int:
    nside = math.isqrt(pixel_count // 12)
    if pixel_count != 12 * nside**2 or nside.bit_count() != 1:
        raise DataError(
            f"{map_name} has {pixel_count:,} pixels, not 12 nside^2 with nside a power of two"
        )
    return nside


def check_density(values: Floats, map_name: str) -> None:
    if not (np.all(values >= 0) and 0 < values.sum() < np.inf):
        raise DataError(
            f"{map_name} is no density: its pixels must be finite, none negative and some positive"
        )


def reorder_to_ring(nested_values: Floats) -> Floats:
    base = Healpix_Base(infer_nside(nested_values.size), "RING")
    ring_values = np.empty_like(nested_values)
    for start in range(0, nested_values.size, _BLOCK_PIXELS):
        block = ring_values[start : start + _BLOCK_PIXELS]
        block[:] = nested_values[base.ring2nest(np.arange(start, start + block.size))]
    return ring_values


@dataclass(frozen=True, eq=False)
class HealpixMap:
    """A value in each pixel of ``frame``. Directions going in and out are always equatorial."""

    values: Floats
    frame: str = "equatorial"
    #: Identifies the map: its file with a checksum, or else a checksum of the values.
    description: str = ""
    header: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.ascontiguousarray(self.values, float).ravel())
        infer_nside(self.values.size)
        if self.frame not in FRAMES:
            raise ConfigurationError(f"a map's frame is equatorial or galactic, not {self.frame!r}")
        if not self.description:
            digest = hashlib.sha256(self.values.data).hexdigest()
            object.__setattr__(self, "description", f"{self.frame} map (sha256 {digest})")

    def to_dict(self) -> dict[str, Any]:
        return {"frame": self.frame, "sha256": hashlib.sha256(self.values.data).hexdigest()}

    @property
    def nside(self) -> int:
        return infer_nside(self.values.size)

    @property
    def areas_sr(self) -> Floats:
        return np.broadcast_to(4 * np.pi / self.values.size, self.values.shape)

    def at(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """The value of the pixel that holds each direction."""
        if self.frame == "equatorial":
            return self.values[get_pixel_index(self.nside, ra_rad, dec_rad)]
        vectors = to_unit_vectors(ra_rad, dec_rad)
        galactic = vectors.reshape(-1, 3) @ EQUATORIAL_TO_GALACTIC.T
        pixels = Healpix_Base(self.nside, "RING").vec2pix(galactic)
        return self.values[pixels].reshape(vectors.shape[:-1])

    def draw(self, u_pixel: Floats, u_within: Floats) -> tuple[Floats, Floats]:
        """Directions distributed as the map, from two arrays of numbers uniform in [0, 1)."""
        pixels, cumulative, guide = self._distribution
        uniform = np.ravel(u_pixel)
        drawn_pixels = guide[(uniform * len(guide)).astype(np.intp)]
        ambiguous = np.flatnonzero(drawn_pixels < 0)
        drawn_pixels[ambiguous] = pixels[
            np.searchsorted(cumulative, uniform[ambiguous], side="right")
        ]
        children = 4**_SUBPIXEL_LEVELS
        fine = drawn_pixels * children + (np.ravel(u_within) * children).astype(np.int64)
        base = Healpix_Base(self.nside << _SUBPIXEL_LEVELS, "NEST")
        if self.frame == "galactic":
            x, y, z = EQUATORIAL_TO_GALACTIC.T @ base.pix2vec(fine).T
            ra, dec = np.pi - np.arctan2(y, -x), np.arcsin(z.clip(-1, 1))
        else:
            colatitude, ra = base.pix2ang(fine).T
            ra, dec = ra.copy(), np.pi / 2 - colatitude
        return ra.reshape(np.shape(u_pixel)), dec.reshape(np.shape(u_pixel))

    @cached_property
    def _distribution(self) -> tuple[Ints, Floats, Ints]:
        """The positive pixels as NESTED numbers, the probability up to each but the last, and a
        guide: for each equal step in probability its one pixel, or -1 where it has several."""
        check_density(self.values, self.description)
        positive = np.flatnonzero(self.values)
        cumulative = np.cumsum(self.values[positive])
        nested = Healpix_Base(self.nside, "RING").ring2nest(positive)
        cumulative = cumulative[:-1] / cumulative[-1]
        edges = np.searchsorted(cumulative, np.linspace(0, 1, _GUIDE_STEPS + 1), side="right")
        return nested, cumulative, np.where(edges[:-1] == edges[1:], nested[edges[:-1]], -1)
