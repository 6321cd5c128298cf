"""Directions from a table's columns, in degrees, whatever their frame and notation."""

import re
from dataclasses import replace

import numpy as np

from skysift.arrays import Floats
from skysift.errors import FileFormatError
from skysift.events.columns import Column, get_column, match_name
from skysift.events.field import Field

#: The names of each frame's longitude and latitude, or their equivalents.
FRAMES = {"equatorial": ("ra", "dec"), "galactic": ("l", "b"), "local": ("azimuth", "zenith")}
_RANGES_DEG = {
    **dict.fromkeys(["ra", "l", "azimuth"], (-180, 360)),
    **dict.fromkeys(["dec", "b"], (-90, 90)),
    "zenith": (0, 180),
}
# Pi rounded to a few decimals may exceed pi.
_RADIAN_TOLERANCE_DEG = 0.03
# Fewer right ascensions than this may all lie below 24 degrees by chance.
_MIN_ROWS_FOR_HOURS_CHECK = 5
_SEXAGESIMAL = re.compile(
    r"""([-+]?)(\d+)\s*([:hd\N{DEGREE SIGN} ])\s*([0-5]?\d(?:\.\d*)?)"""
    r"""(?:\s*[:m'\N{PRIME} ]\s*((?:[0-5]?\d|60)(?:\.\d*)?))?[ms'"\N{PRIME}\N{DOUBLE PRIME}]?"""
)
_UNIT_OF_MARK = {"h": "h", "d": "deg", "\N{DEGREE SIGN}": "deg"}


def read_angles(
    frame: str, longitude: Column, latitude: Column, angles: str | None
) -> tuple[Field, Field, str]:
    """A frame's two angles, and the unit to assume for the table's other angles."""
    columns = longitude, latitude
    values, units = [], []
    for name, column in zip(FRAMES[frame], columns, strict=True):
        parsed, unit = _parse_sexagesimal(name, column) or (column.to_floats(), column.unit)
        values.append(parsed)
        units.append(unit)
    stated = next((unit for unit in reversed(units) if unit in ("deg", "rad")), None)
    default = angles or stated or _infer_unit(frame, longitude, latitude, *values)
    if frame == "equatorial" and not (units[0] or angles):
        _check_not_hours(longitude, values[0], default)
    note = "" if angles else ", like its partner" if stated else ", by its range"
    first, second = (
        read_angle_field(name, replace(column, unit=unit), default, note, value)
        for name, column, unit, value in zip(FRAMES[frame], columns, units, values, strict=True)
    )
    return first, second, default


def read_angle_field(
    name: str, column: Column, default_unit: str, note: str, values: Floats
) -> Field:
    unit = column.unit or default_unit
    degrees = values if unit == "deg" else values * column.get_degrees_per_unit(default_unit)
    low, high = _RANGES_DEG[name]
    tolerance_deg = _RADIAN_TOLERANCE_DEG if unit == "rad" else 0
    valid = (degrees >= low - tolerance_deg) & (degrees <= high + tolerance_deg)
    if high == 360:
        degrees = np.where(degrees < 0, degrees + 360, degrees)
        degrees[degrees >= 360] -= 360
    else:
        degrees = np.clip(degrees, low, high)
    description = f"{column.name} ({unit}{'' if column.unit else note})"
    return Field(column, degrees, valid, f"{name} in {unit} ({low}..{high} degrees)", description)


def _infer_unit(frame: str, first: Column, second: Column, lon: Floats, lat: Floats) -> str:
    """Degrees, unless the values could be radians. Robust against a few outliers."""
    small = (np.abs(lon) <= 6.3) & (np.abs(lat) <= (3.2 if frame == "local" else 1.6))
    if np.count_nonzero(small) > 0.8 * np.count_nonzero(np.isfinite(lon + lat)):
        origin, (lon_name, lat_name) = first.origin, FRAMES[frame]
        raise FileFormatError(
            f"{origin.name}: {first.name} and {second.name} state no unit and could be radians: "
            f"give {origin.format_option('angles', 'rad')} or "
            f"{origin.format_option('angles', 'deg')}, or name the columns {lon_name}_rad, "
            f"{lat_name}_rad or {lon_name}_deg, {lat_name}_deg"
        )
    return "deg"


def _check_not_hours(column: Column, values: Floats, unit: str) -> None:
    small = np.count_nonzero((values >= 0) & (values <= 24))
    if unit == "deg" and small >= max(_MIN_ROWS_FOR_HOURS_CHECK, 0.95 * len(values)):
        raise FileFormatError(
            f"{column} states no unit and could be hours: give {_format_hours_option(column)} or "
            f"{column.origin.format_option('angles', 'deg')}, or name it ra_h or ra_deg"
        )


def _format_hours_option(column: Column) -> str:
    return column.origin.format_option("columns", {"ra": f"{column.name}:h"})


def _parse_sexagesimal(name: str, column: Column) -> tuple[Floats, str] | None:
    """The values and unit of a column such as 05:34:31.9, or of journal tables' RAh, RAm, RAs."""
    table, unit = column.table, column.unit or ("h" if name == "ra" else "deg")
    if column.name in ("RAh", "DEd") and match_name(table.colnames, column.name[:2] + "m"):
        parts = [column.name, column.name[:2] + "m", column.name[:2] + "s"]
        present = [name for name in parts if name in table.colnames]
        total = sum(get_column(table, n).to_floats() / 60**i for i, n in enumerate(present))
        signed = column.name == "DEd" and "DE-" in table.colnames
        return np.where(signed and np.asarray(table["DE-"]) == "-", -total, total), unit
    if column.cells.dtype.kind not in "OUS":
        return None
    texts = np.char.strip(column.cells.astype(str)).tolist()
    first = next(filter(None, map(_SEXAGESIMAL.fullmatch, texts[:100])), None)
    if first is None:
        return None
    values = np.full(len(texts), np.nan)
    for row, parsed in enumerate(map(_SEXAGESIMAL.fullmatch, texts)):
        if parsed:
            size = int(parsed[2]) + float(parsed[4]) / 60 + float(parsed[5] or 0) / 3600
            values[row] = -size if parsed[1] == "-" else size
    marked = _UNIT_OF_MARK.get(first[3])
    if name == "ra" and unit == "deg" and not marked and not np.any(values > 24):
        raise FileFormatError(
            f"{column} is said to be in degrees, but {first[0]!r} looks like hours: give "
            + _format_hours_option(column)
        )
    return values, marked or unit
