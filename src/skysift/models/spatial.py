"""Spatial models: the distribution of a source's true directions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.models.parameters import Model, declare_parameter
from skysift.sky.geometry import (
    TURN,
    apply_offset,
    compute_cap_area_sr,
    compute_separation_rad,
    compute_tangent_axes,
    to_angles,
    to_unit_vectors,
)

if TYPE_CHECKING:
    from skysift.sky.healpix import HealpixMap

#: RA and declination, in radians.
type Directions = tuple[Floats, Floats]


class SpatialModel(Model, ABC):
    """The base of spatial models. Fields are in degrees, and arrays of directions in radians."""

    @abstractmethod
    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """The probability density per steradian, which integrates to 1 over the sphere."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        """``count`` directions distributed as `evaluate`."""

    def draw_realization(self, rng: np.random.Generator) -> SpatialModel:
        """The model in one pseudo-experiment: itself, unless its geometry is random."""
        return self


@dataclass(frozen=True)
class CentredModel(SpatialModel):
    """The base of spatial models with a centre, which a study can move and search at."""

    ra: float = declare_parameter(-360, 360, "deg")
    dec: float = declare_parameter(-90, 90, "deg")

    def compute_distance_rad(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        """The angle from the centre to each direction."""
        return compute_separation_rad(ra_rad, dec_rad, *np.radians([self.ra % 360, self.dec]))

    def apply_offset(self, east_rad: Floats, north_rad: Floats) -> Directions:
        """The directions at these offsets from the centre, along great circles."""
        return apply_offset(np.radians(self.ra), np.radians(self.dec), east_rad, north_rad)


@dataclass(frozen=True)
class PointSource(CentredModel):
    """A point.

    Parameters
    ----------
    ra, dec : float or Quantity
        The position, in degrees.

    Examples
    --------
    >>> PointSource(40.67, -0.01)
    PointSource(ra=40.67, dec=-0.01)
    """

    name = "point"

    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike, error_rad: ArrayLike = 0) -> Floats:
        """A delta function, convolved with a Gaussian of ``error_rad`` per axis."""
        return compute_gaussian_density(self.compute_distance_rad(ra_rad, dec_rad), error_rad)

    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        ra_rad, dec_rad = np.radians([self.ra % 360, self.dec])
        return np.full(count, ra_rad), np.full(count, dec_rad)


@dataclass(frozen=True)
class GaussianSource(CentredModel):
    """A circular Gaussian.

    Parameters
    ----------
    ra, dec : float or Quantity
        The centre, in degrees.
    sigma : float or Quantity
        The standard deviation per axis, in degrees.

    Examples
    --------
    >>> round(GaussianSource(0, 0, sigma=2).evaluate(0, 0))
    131
    """

    name = "gauss"
    sigma: float = declare_parameter(0, 90, "deg")

    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike, error_rad: ArrayLike = 0) -> Floats:
        """The density per steradian, with ``error_rad`` per axis added in quadrature."""
        sigma_rad = np.hypot(np.radians(self.sigma), error_rad)
        return compute_gaussian_density(self.compute_distance_rad(ra_rad, dec_rad), sigma_rad)

    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        return self.apply_offset(*rng.normal(0, np.radians(self.sigma), (2, count)))


@dataclass(frozen=True)
class DiscSource(CentredModel):
    """A uniform disc.

    Parameters
    ----------
    ra, dec, radius : float or Quantity
        The centre and the radius, in degrees.

    Examples
    --------
    >>> print(DiscSource(0, 90, radius=90).evaluate(0, [1, -1]).round(3))
    [0.159 0.   ]
    """

    name = "disc"
    radius: float = declare_parameter(0, 180, "deg")

    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        radius_rad = np.radians(self.radius)
        is_inside = self.compute_distance_rad(ra_rad, dec_rad) <= radius_rad
        return _compute_uniform_density(is_inside, compute_cap_area_sr(radius_rad))

    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        half_chord = np.sin(np.radians(self.radius) / 2) * np.sqrt(rng.random(count))
        distance, bearing = 2 * np.arcsin(half_chord), rng.uniform(0, TURN, count)
        return self.apply_offset(distance * np.sin(bearing), distance * np.cos(bearing))


@dataclass(frozen=True)
class BoxSource(CentredModel):
    """A uniform box of longitude and latitude.

    The equator of its frame runs east through the centre, so its true size is the same at every
    declination, and 360 by 180 degrees is the whole sphere.

    Parameters
    ----------
    ra, dec, width, height : float or Quantity
        The centre and the full extents, in degrees.

    Examples
    --------
    >>> print(BoxSource(0, 0, width=360, height=180).evaluate(1, 1).round(4))
    0.0796
    """

    name = "box"
    width: float = declare_parameter(0, 360, "deg")
    height: float = declare_parameter(0, 180, "deg")

    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        x, y, z = np.moveaxis(to_unit_vectors(ra_rad, dec_rad) @ self._axes.T, -1, 0)
        half_width, max_z = np.radians(self.width / 2), np.sin(np.radians(self.height / 2))
        is_inside = (np.abs(np.arctan2(y, x)) <= half_width) & (np.abs(z) <= max_z)
        return _compute_uniform_density(is_inside, 4 * half_width * max_z)

    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        u_longitude, u_latitude = rng.uniform(-1, 1, (2, count))
        longitude = u_longitude * np.radians(self.width / 2)
        latitude = np.arcsin(u_latitude * np.sin(np.radians(self.height / 2)))
        return to_angles(to_unit_vectors(longitude, latitude) @ self._axes)

    @cached_property
    def _axes(self) -> Floats:
        centre = np.radians([self.ra, self.dec])
        return np.stack([to_unit_vectors(*centre), *compute_tangent_axes(*centre)])


@dataclass(frozen=True)
class MapSource(SpatialModel):
    """A density proportional to a sky map, which is read on first use.

    Parameters
    ----------
    file : str
        The map, as ``FILE`` or ``FILE:NAME``.
    frame : {"equatorial", "galactic"}, optional
        Required where the file names no frame.

    Examples
    --------
    >>> MapSource("plane.fits", frame="galactic").frame
    'galactic'
    """

    name = "map"
    file: str
    frame: str | None = None

    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike) -> Floats:
        return self._map.at(ra_rad, dec_rad) / (4 * np.pi * self._map.values.mean())

    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        return self._map.draw(*rng.random((2, count)))

    @cached_property
    def _map(self) -> HealpixMap:
        from skysift.events.maps.read import read_map
        from skysift.events.maps.request import MissingFrameError

        try:
            return read_map(self.file, self.frame)
        except MissingFrameError as error:
            raise ConfigurationError(
                f"{self.file} names no frame: give frame=equatorial or frame=galactic"
            ) from error


def compute_gaussian_density(distance_rad: ArrayLike, sigma_rad: ArrayLike) -> Floats:
    """The density per steradian of Gaussian offsets that are followed along great circles.

    With ``sigma_rad`` zero it is a delta function: infinite at distance zero, and zero elsewhere.
    """
    distance = np.maximum(distance_rad, 1e-300)
    variance = np.square(np.where(np.equal(sigma_rad, 0), 1.0, sigma_rad))
    # Offsets longer than pi pass the antipode, and arrive at the same distance.
    lengths = distance, TURN - distance, TURN + distance
    radial = sum(length * np.exp(-(length**2) / (2 * variance)) for length in lengths)
    density = radial / np.sin(distance) / (TURN * variance)
    return np.where(np.equal(sigma_rad, 0), np.where(distance < 1e-12, np.inf, 0), density)[()]


def _compute_uniform_density(is_inside: ArrayLike, area_sr: ArrayLike) -> Floats:
    return np.where(is_inside, np.divide(1, area_sr) if area_sr else np.inf, 0.0)[()]
