"""What every region of the sky can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.arrays import Bools, Floats


class Region(ABC):
    """A part of the sky, in equatorial coordinates."""

    @abstractmethod
    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        """Whether each direction is inside. The two arrays have one shape, of any rank."""

    @abstractmethod
    def describe(self) -> str:
        """A short text that identifies the region: a file is named with its checksum."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Canonical JSON values, for the run identity."""

    @property
    def varies_with_ra(self) -> bool:
        """False for a band of declinations, which scrambling in RA never leaves."""
        return True

    @property
    def ra_bounds_rad(self) -> tuple[float, float]:
        """The centre and the half width of a range of RA that contains the region."""
        return np.pi, np.pi


@dataclass(frozen=True)
class Outside(Region):
    region: Region

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        return ~self.region.contains(ra_rad, dec_rad)

    def to_dict(self) -> dict[str, Any]:
        return {"outside": self.region.to_dict()}

    def describe(self) -> str:
        return f"not ({self.region.describe()})"

    @property
    def varies_with_ra(self) -> bool:
        return self.region.varies_with_ra


@dataclass(frozen=True)
class Intersection(Region):
    regions: tuple[Region, ...]

    def contains(self, ra_rad: Floats, dec_rad: Floats) -> Bools:
        return np.logical_and.reduce([part.contains(ra_rad, dec_rad) for part in self.regions])

    def to_dict(self) -> dict[str, Any]:
        return {"intersection": [part.to_dict() for part in self.regions]}

    def describe(self) -> str:
        return " and ".join(f"({part.describe()})" for part in self.regions)

    @property
    def varies_with_ra(self) -> bool:
        return any(part.varies_with_ra for part in self.regions)

    @property
    def ra_bounds_rad(self) -> tuple[float, float]:
        return min((part.ra_bounds_rad for part in self.regions), key=lambda bounds: bounds[1])
