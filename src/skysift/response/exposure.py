"""Backgrounds that are given, not measured: a ground array's exposure, or a map."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skysift.arrays import Floats
from skysift.errors import ConfigurationError, DataError
from skysift.option_names import format_option
from skysift.sky.geometry import TURN
from skysift.sky.healpix import HealpixMap
from skysift.sky.raster import (
    FINE_COLUMNS,
    ROW_AREAS_SR,
    ROW_EDGES_RAD,
    average_rows,
    get_cell_centres,
)
from skysift.specs import parse_number, parse_pairs

# Rounding can carry an event into a cell where the model is zero. It must not be infinitely rare.
_MIN_FRACTION_OF_MEAN = 1e-4


class Model(ABC):
    """A density on the sky, to within a factor."""

    @abstractmethod
    def at(self, ra_rad: Floats, dec_rad: Floats) -> Floats: ...

    @abstractmethod
    def draw(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Directions, from two arrays of uniform numbers."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Canonical JSON values, for the run identity."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def tabulate(self) -> Floats:
        """The model in the cells of a `Density`."""

    @cached_property
    def table(self) -> Floats:
        values = self.tabulate()
        return np.maximum(values, _MIN_FRACTION_OF_MEAN * values.mean())

    def total(self, unmasked_fraction: Floats) -> float:
        return max(float(average_rows(self.table, unmasked_fraction) @ ROW_AREAS_SR), 1e-300)


@dataclass(frozen=True)
class GroundExposure(Model):
    """A flat array that is fully efficient between two zenith angles, at all sidereal times.

    Sommers, Astropart. Phys. 14, 271.
    """

    latitude_deg: float
    max_zenith_deg: float
    min_zenith_deg: float = 0.0

    @classmethod
    def parse(cls, text: str) -> Self:
        option = format_option("exposure")
        pairs = parse_pairs(text, option, ("latitude", "max_zenith"), ("min_zenith",))
        model = cls(**{f"{name}_deg": parse_number(v, option) for name, v in pairs.items()})
        if abs(model.latitude_deg) > 90:
            raise ConfigurationError(f"{option}: latitude must lie between -90 and 90 degrees")
        if not 0 <= model.min_zenith_deg < model.max_zenith_deg <= 90:
            raise ConfigurationError(f"{option} needs 0 <= min_zenith < max_zenith <= 90 degrees")
        return model

    def at(self, ra_rad: Floats, dec_rad: Floats) -> Floats:
        latitude = np.radians(self.latitude_deg)
        along, across = np.sin(latitude) * np.sin(dec_rad), np.cos(latitude) * np.cos(dec_rad)

        def integrate_to(zenith_deg: float) -> Floats:
            hour = np.arccos(np.clip((np.cos(np.radians(zenith_deg)) - along) / across, -1, 1))
            return across * np.sin(hour) + along * hour

        return np.maximum(
            integrate_to(self.max_zenith_deg) - integrate_to(self.min_zenith_deg), 0.0
        )

    def draw(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        return TURN * first, np.arcsin(np.interp(second, *self._distribution))

    def to_dict(self) -> dict[str, Any]:
        return {"ground_exposure": {name: float(value) for name, value in asdict(self).items()}}

    def describe(self) -> str:
        return (
            f"the exposure of a ground array at latitude {self.latitude_deg:.10g} deg, for zenith "
            f"angles from {self.min_zenith_deg:.10g} to {self.max_zenith_deg:.10g} deg"
        )

    def tabulate(self) -> Floats:
        return (
            np.diff(np.interp(np.sin(ROW_EDGES_RAD), *self._distribution[::-1]))[:, None]
            / (ROW_AREAS_SR[:, None])
        )

    @cached_property
    def _distribution(self) -> tuple[Floats, Floats]:
        """The fraction of events below each of many values of sin(dec)."""
        edges = np.linspace(-np.pi / 2, np.pi / 2, 3601)
        centres = (edges[1:] + edges[:-1]) / 2
        cumulative = np.cumsum(self.at(centres, centres) * np.diff(np.sin(edges)))
        return np.concatenate([[0.0], cumulative / cumulative[-1]]), np.sin(edges)


@dataclass(frozen=True)
class MapModel(Model):
    """A HEALPix map of the exposure or of the expected counts."""

    sky_map: HealpixMap

    def __post_init__(self) -> None:
        values = self.sky_map.values
        if not np.isfinite(values).all() or values.min() < 0 or values.max() == 0:
            raise DataError("a background map needs finite values, none negative and not all zero")

    def at(self, ra_rad: Floats, dec_rad: Floats) -> Floats:
        return self.sky_map.at(ra_rad, dec_rad)

    def draw(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        return self.sky_map.draw(first, second)

    def to_dict(self) -> dict[str, Any]:
        return {"map": self.sky_map.to_dict()}

    def describe(self) -> str:
        return f"the background map {self.sky_map.description}"

    def tabulate(self) -> Floats:
        ra_rad, dec_rad = np.meshgrid(*get_cell_centres(FINE_COLUMNS))
        # Just inside each corner, so that a cell that the map's edge crosses is not taken as empty.
        offset_rad = 0.45 * TURN / FINE_COLUMNS
        corners = [
            (east, north)
            for east in (-offset_rad, offset_rad)
            for north in (-offset_rad, offset_rad)
        ]
        return sum(self.at(ra_rad + e, dec_rad + n).astype(float) for e, n in corners) / 4  # type: ignore[return-value]
