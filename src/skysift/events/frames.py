"""The frame of a table's RA and declination, from its metadata, and the conversion to ICRS.

A frame is an Astropy frame, or None for ICRS and FK5 at J2000. These two differ by 0.03 arcsec, so
their values are kept as they are rounded, and astropy.coordinates need not be imported.
"""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Floats
from skysift.errors import FileFormatError
from skysift.events.columns import Column

if TYPE_CHECKING:
    from astropy.table import Table

#: RADESYS, by Astropy's name for the frame.
_SYSTEMS = {"icrs": "ICRS", "fk5": "FK5", "fk4": "FK4", "fk4noeterms": "FK4-NO-E"}


def find_frame(ra_column: Column) -> Any:
    try:
        return _build_frame(*_find_cards(ra_column))
    except ValueError as error:
        option = ra_column.origin.format_option("columns", {"l": "NAME", "b": "NAME"})
        raise FileFormatError(
            f"{ra_column} is in an unsupported frame ({error}): convert it to ICRS, or read "
            f"Galactic columns with {option}"
        ) from None


def _find_cards(ra_column: Column) -> tuple[str, Any]:
    """The values of RADESYS and EQUINOX that apply to the column: its own, else those that its
    name or description implies, else the table's."""
    cards, column_cards = ra_column.cards, ra_column.table[ra_column.name].info.meta or {}
    if "RADESYS" in column_cards or "EQUINOX" in column_cards:
        return column_cards.get("RADESYS", ""), column_cards.get("EQUINOX")
    description = getattr(ra_column.table[ra_column.name], "description", None) or ""
    # In a description, a bare year or "epoch" is the date of the position, not an equinox.
    description = re.sub(r"(?i)ep(och)?\W*[BJ]?[\d.]+", "", description)
    for text, pattern in (
        (ra_column.name, r"(?i)1950|2000|ICRS"),
        (description, r"(?<=[B(])1950|(?<=[J(])2000|ICRS"),
    ):
        if len(stated := set(re.findall(pattern, text))) == 1:
            return ("FK4", 1950) if stated == {"1950"} else ("ICRS", None)
    return cards.get("RADESYS", cards.get("RADECSYS", "")), cards.get("EQUINOX", cards.get("EPOCH"))


def _build_frame(system: str, equinox: Any) -> Any:
    system = str(system).strip().upper().replace("J2000", "FK5")
    if system == "ICRS":
        return None
    equinox_text = "" if equinox is None else str(equinox).strip().upper().lstrip("BJ")
    year = float(equinox_text or "nan")
    if system in ("", "FK5") and (year == 2000 or np.isnan(year)):
        return None
    from astropy.wcs import WCS
    from astropy.wcs.utils import wcs_to_celestial_frame

    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.radesys, wcs.wcs.equinox = ["RA---CAR", "DEC--CAR"], system, year
    try:
        return wcs_to_celestial_frame(wcs)
    except ValueError:
        raise ValueError(system) from None


def describe_frame(frame: Any) -> str:
    return f"{type(frame).__name__} at equinox {frame.equinox.jyear:.1f}"


def convert_to_icrs(frame: Any, ra_deg: Floats, dec_deg: Floats) -> tuple[Floats, Floats]:
    from astropy.coordinates import SkyCoord

    icrs = SkyCoord(ra_deg, dec_deg, unit="deg", frame=frame).icrs
    return icrs.ra.deg, icrs.dec.deg


def is_coordinate(value: Any) -> bool:
    return hasattr(type(value), "transform_to")


def unpack_coordinates(table: Table) -> None:
    """Replace each SkyCoord column NAME by NAME.ra and NAME.dec, or NAME.l and NAME.b."""
    for name, values in list(table.columns.items()):
        if not is_coordinate(values):
            continue
        from astropy.coordinates import SkyCoord
        from astropy.table import Column as TableColumn

        coordinates = SkyCoord(values)
        frame_name = coordinates.frame.name
        if frame_name in ("altaz", "hadec"):
            raise FileFormatError(f"{name} is in a local frame: transform it to ICRS first")
        if frame_name not in (*_SYSTEMS, "galactic"):
            coordinates = coordinates.icrs
        cards: dict[str, Any] = {"RADESYS": _SYSTEMS.get(frame_name, "ICRS")}
        if frame_name.startswith("fk"):
            equinox = coordinates.equinox
            cards["EQUINOX"] = float(equinox.jyear if frame_name == "fk5" else equinox.byear)
        angles = coordinates.spherical.lon, coordinates.spherical.lat
        axes = ("l", "b") if frame_name == "galactic" else ("ra", "dec")
        del table[name]
        for axis, angle in zip(axes, angles, strict=True):
            table[f"{name}.{axis}"] = TableColumn(angle.deg, unit="deg", meta=cards)
