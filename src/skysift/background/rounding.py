"""How a file's directions are rounded, so that trials can be rounded alike.

Rounding makes close pairs. Against continuous scrambles they would look like sources.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.jit import kernel
from skysift.sky.geometry import EQUATORIAL_TO_B1950, EQUATORIAL_TO_GALACTIC, rotate_directions

_DECIMAL = (5, 2, 1, 0.5, 0.25, 0.2, 0.1, 0.05, 0.025, 0.02, 0.01, 0.005, 0.002, 0.001)
_SEXAGESIMAL = (1.5, 0.15, 0.015, 0.0015, 1 / 60, 1 / 240, 1 / 600)
_RADIAN = tuple(math.degrees(step) for step in (0.1, 0.01, 0.001, 0.0001))
_STEPS_DEG = sorted(_DECIMAL + _SEXAGESIMAL + _RADIAN, reverse=True)
# The data is snapped like the trials, so a few values off the lattice cost only their precision.
_MIN_FRACTION_ON_LATTICE = 0.9
# In a file of mixed precision, this fraction of much coarser values gives excess close pairs.
_MIN_COARSE_FRACTION, _MIN_STEP_RATIO = 0.1, 4.9
_VALUES_EXAMINED = 2000
_ROTATIONS = {"Galactic": EQUATORIAL_TO_GALACTIC, "B1950": EQUATORIAL_TO_B1950}


@dataclass(frozen=True)
class Lattice:
    """The values an angle takes. A step of zero stands for any value."""

    step_deg: float = 0.0
    offset_deg: float = 0.0
    #: Angles from here up were written as negative ones, which shifts a lattice in radians.
    negative_from_deg: float = 360.0

    @classmethod
    def of(cls, values_deg: Floats) -> Self:
        """The coarsest usual lattice that the values lie on, or far more of them than by chance."""
        values, repeats = np.unique(values_deg, return_counts=True)
        candidates = [
            cls(float(step), offset, negative_from)
            for step in _STEPS_DEG
            for offset, negative_from in ((0.0, 360.0), (step / 2, 360.0), (0.0, 180.0))
        ]
        on_lattice = np.array([lattice._contains(values) for lattice in candidates])
        common = np.flatnonzero(on_lattice.mean(axis=1) >= _MIN_FRACTION_ON_LATTICE)
        estimate = candidates[common[0]] if len(common) else cls()
        # A bright source, or a pile-up at a pole, repeats a few values that may happen to be round.
        weights = np.minimum(repeats, 1 + len(values_deg) // 100)
        while True:
            counts = zip(candidates, on_lattice @ weights, strict=True)
            fractions = np.array(
                [estimate._compute_coarse_fraction(*item, weights.sum()) for item in counts]
            )
            if fractions.max() < _MIN_COARSE_FRACTION:
                return estimate
            # Twice the true step holds half of the coarse values, and finer ones hold them all.
            estimate = candidates[np.argmax(fractions > 0.75 * fractions.max())]

    def _compute_coarse_fraction(self, coarser: Lattice, on_lattice: int, total: int) -> float:
        """The fraction of this lattice's values that were surely rounded to a much coarser one."""
        if coarser.step_deg < _MIN_STEP_RATIO * self.step_deg:
            return 0.0
        chance_count = total * (self.step_deg + 2 * coarser._tolerance_deg) / coarser.step_deg
        excess = on_lattice - chance_count
        return excess / (total - chance_count) if excess > 5 * math.sqrt(chance_count) + 4 else 0.0

    @property
    def _tolerance_deg(self) -> float:
        """Single precision, or a conversion to other units, leaves values a little off."""
        return min(0.04 * self.step_deg, 4e-4)

    def _contains(self, values_deg: Floats) -> Bools:
        step = self.step_deg
        written = np.where(values_deg > self.negative_from_deg, values_deg - 360, values_deg)
        residuals = np.abs((written - self.offset_deg + step / 2) % step - step / 2)
        return residuals < self._tolerance_deg

    def round(self, angles_rad: Floats, is_longitude: bool) -> Floats:
        if not self.step_deg:
            return angles_rad
        flat = np.array(angles_rad, order="C").reshape(-1)
        _round_in_place(flat, self.step_deg, self.offset_deg, self.negative_from_deg, is_longitude)
        return flat.reshape(angles_rad.shape)


@kernel
def _round_in_place(
    angles: Floats, step: float, offset: float, negative_from: float, wraps: bool
) -> None:
    per_step = 1 / step
    for i in range(len(angles)):
        degrees = angles[i] * (180 / np.pi)
        degrees -= 360.0 * (degrees > negative_from)
        degrees = np.rint((degrees - offset) * per_step) * step + offset
        if wraps:
            degrees += 360.0 * (degrees < -1e-9) - 360.0 * (degrees > 360 - 1e-9)
        # The very number that reading the decimal gives, so that cuts treat both alike.
        degrees = np.rint(degrees * 1e9) / 1e9
        angles[i] = (degrees if wraps else min(max(degrees, -90.0), 90.0)) * (np.pi / 180)


@dataclass(frozen=True)
class Rounding:
    """The lattices of both coordinates, in the frame in which they were written."""

    longitude: Lattice = Lattice()
    latitude: Lattice = Lattice()
    #: A key of _ROTATIONS, or None for ICRS.
    frame: str | None = None

    @classmethod
    def of(cls, ra_rad: Floats, dec_rad: Floats) -> Self:
        """The coarsest lattice in any of the frames that files are written in."""
        stride = max(1, len(ra_rad) // _VALUES_EXAMINED)
        directions = ra_rad[::stride], dec_rad[::stride]
        frames: dict[str | None, tuple[Floats, Floats]] = {None: directions}
        frames |= {name: rotate_directions(*directions, m) for name, m in _ROTATIONS.items()}
        estimate = [
            cls(Lattice.of(np.degrees(lon)), Lattice.of(np.degrees(lat)), frame)
            for frame, (lon, lat) in frames.items()
        ]
        return max(estimate, key=lambda item: item.longitude.step_deg * item.latitude.step_deg)

    @property
    def step_deg(self) -> float:
        return max(self.longitude.step_deg, self.latitude.step_deg)

    @property
    def declination_blur_deg(self) -> float:
        """The range of declinations that one value stands for: if rotated, a cell's diagonal."""
        return 1.6 * self.step_deg if self.frame else self.latitude.step_deg

    def round(self, ra_rad: Floats, dec_rad: Floats) -> tuple[Floats, Floats]:
        if self.frame is None:
            return self.longitude.round(ra_rad, True), self.latitude.round(dec_rad, False)
        rotation = _ROTATIONS[self.frame]
        lon, lat = rotate_directions(ra_rad, dec_rad, rotation)
        lon, lat = self.longitude.round(lon, True), self.latitude.round(lat, False)
        return rotate_directions(lon, lat, rotation.T)

    def round_rotated(self, ra_rad: Floats, dec_rad: Floats) -> tuple[Floats, Floats]:
        """`round` for events that were only rotated in RA, whose declinations broadcast."""
        dec_rad = np.array(np.broadcast_to(dec_rad, ra_rad.shape), order="C")
        if self.frame:
            return self.round(ra_rad, dec_rad)
        return self.longitude.round(ra_rad, True), dec_rad
