"""What the user states about a map file, reconciled with what the file states itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skysift.arrays import Floats
from skysift.errors import FileFormatError
from skysift.events.columns import format_names
from skysift.option_names import format_option
from skysift.sky.healpix import FRAMES

_FRAME_ALIASES = {
    **dict.fromkeys(["C", "Q", "CEL", "CELESTIAL", "EQU", "EQUATORIAL", "ICRS", "FK5"], FRAMES[0]),
    **dict.fromkeys(["G", "GAL", "GALACTIC"], FRAMES[1]),
}
# Patterns for a column's name and unit, in order of precedence.
_DENSITY_LABEL = re.compile(r"dens|expos|intens|beam|m[*^]*2|\b(sr|deg|arcmin|arcsec)(?![a-z])")
_PER_PIXEL_LABEL = re.compile(r"pix|prob|count|photon|\bcts?\b")
# HEALPix marks a pixel without data by -1.6375e30.
_UNSEEN_BELOW = -1e30


class MissingFrameError(FileFormatError):
    """Neither a map's file nor the user states its coordinate frame."""


@dataclass
class MapRequest:
    """One read of a map. Each step consumes the qualifiers that it recognises."""

    path: Path
    #: The parts of ``FILE:A/B`` that are not consumed yet.
    qualifiers: list[str]
    frame: str | None
    #: Whether the values must be per solid angle. A region needs them only as they are stored.
    needs_density: bool
    #: The choices made so far, for the map's description.
    choices: list[str] = field(default_factory=list)

    def pop_qualifier(self, names: Sequence[str]) -> int | None:
        """The index of the first qualifier in ``names``, ignoring case, or None."""
        lower_names = [name.lower() for name in names]
        for qualifier in self.qualifiers:
            if qualifier.lower() in lower_names:
                self.qualifiers.remove(qualifier)
                return lower_names.index(qualifier.lower())
        return None

    def select(self, noun: str, names: Sequence[str], default: int = 0) -> int:
        """The index of the item that a qualifier gives by name or by number from 1."""
        index = self.pop_qualifier([*names, *map(str, range(1, len(names) + 1))])
        index = default if index is None else index % len(names)
        if len(names) > 1:
            self.choices.append(f"{noun} {names[index]}")
        return index

    def check_consumed(self, names: Sequence[str]) -> None:
        if self.qualifiers:
            raise FileFormatError(
                f"{self.path} has no map {self.qualifiers[0]!r}; it has {format_names(names)}"
            )

    def resolve_frame(self, coordsys: str = "") -> str:
        """The header's frame, else the qualifier's, else the option's."""
        index = self.pop_qualifier(FRAMES)
        coordsys = coordsys.strip().upper()
        if coordsys in _FRAME_ALIASES:
            frame = _FRAME_ALIASES[coordsys]
            if index is not None and FRAMES[index] != frame:
                raise FileFormatError(f"{self.path} states that it is {frame}, not {FRAMES[index]}")
            return frame
        if coordsys.startswith("E"):
            raise FileFormatError(
                f"{self.path} has COORDSYS = {coordsys}: rotate it to equatorial or Galactic"
            )
        if index is not None:
            return FRAMES[index]
        if self.frame not in FRAMES:
            options = " or ".join(format_option("map_frame", frame) for frame in FRAMES)
            raise MissingFrameError(f"{self.path} names no frame: give {options}")
        return self.frame

    def infer_per_pixel(self, label: str) -> bool | None:
        """Whether values are integrals over their pixels, by a qualifier or a name and unit."""
        if (index := self.pop_qualifier(["density", "per-pixel"])) is not None:
            return bool(index)
        if _DENSITY_LABEL.search(label.lower()):
            return False
        return True if _PER_PIXEL_LABEL.search(label.lower()) else None

    def convert_to_density(
        self, values: Floats, areas_sr: Floats, is_per_pixel: bool | None
    ) -> Floats:
        """Divide per-pixel values by their areas. Equal areas make the distinction irrelevant."""
        if is_per_pixel:
            self.choices.append("per-pixel values divided by solid angle")
            return np.divide(values, areas_sr, out=np.zeros_like(values), where=areas_sr > 0)
        used_areas = areas_sr[(values != 0) & (areas_sr > 0)]
        if is_per_pixel is None and used_areas.size and used_areas.max() > 1.01 * used_areas.min():
            raise FileFormatError(
                f"{self.path} has pixels of different sizes, and no unit that says whether its "
                "values are per solid angle or per pixel: add the qualifier density or per-pixel, "
                f"as in {self.path}:density or {self.path}:NAME/per-pixel"
            )
        return values


def replace_missing(cells: np.ndarray) -> Floats:
    """A copy as floats, with zero for NaN and UNSEEN."""
    values = np.array(cells, float)
    values[~(values > _UNSEEN_BELOW)] = 0
    return values
