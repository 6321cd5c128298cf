"""Spatial models of several point sources with equal flux."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats
from skysift.models.parameters import declare_parameter
from skysift.models.spatial import BoxSource, Directions, SpatialModel, compute_gaussian_density
from skysift.sky.geometry import compute_separation_rad


class PointSet(SpatialModel):
    """The base of models whose points are at ``positions_rad``."""

    positions_rad: Directions

    def evaluate(self, ra_rad: ArrayLike, dec_rad: ArrayLike, error_rad: ArrayLike = 0) -> Floats:
        """The mean of the points' delta functions, convolved with ``error_rad`` per axis."""
        ra_rad, dec_rad, error_rad = (np.expand_dims(a, -1) for a in (ra_rad, dec_rad, error_rad))
        distance_rad = compute_separation_rad(ra_rad, dec_rad, *self.positions_rad)
        return compute_gaussian_density(distance_rad, error_rad).mean(axis=-1)

    def draw(self, count: int, rng: np.random.Generator) -> Directions:
        ra_rad, dec_rad = self.positions_rad
        indices = rng.integers(len(ra_rad), size=count)
        return ra_rad[indices], dec_rad[indices]


@dataclass(frozen=True)
class CatalogSource(PointSet):
    """Points of equal flux at the positions in a catalogue, which is read on first use.

    Parameters
    ----------
    file : str
        A table with equatorial or Galactic coordinates.

    Examples
    --------
    >>> CatalogSource("sources.csv")
    CatalogSource(file='sources.csv')
    """

    name = "catalog"
    file: str

    @cached_property
    def positions_rad(self) -> Directions:  # type: ignore[override]
        from skysift.events.catalog import read_catalog

        catalog = read_catalog(self.file)
        return np.radians(catalog.ra_deg), np.radians(catalog.dec_deg)


@dataclass(frozen=True)
class SwarmSource(BoxSource):
    """Points of equal flux in a box, at new random positions in each pseudo-experiment.

    `evaluate` and `draw` average over the positions, so they are those of the box.

    Parameters
    ----------
    ra, dec, width, height : float or Quantity
        The box, as in `BoxSource`.
    sources : int
        The number of points.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> points = SwarmSource(40, -45, 30, 30, sources=3).draw_realization(rng)
    >>> len(set(points.draw(100, rng)[0]))
    3
    """

    name = "swarm"
    sources: int = declare_parameter(1, 1_000_000, default=20)

    def draw_realization(self, rng: np.random.Generator) -> SpatialModel:
        return _SwarmRealization(self.draw(self.sources, rng))


@dataclass(frozen=True, eq=False)
class _SwarmRealization(PointSet):
    positions_rad: Directions = field(repr=False)
