"""Read the directions of fits and truth from a table."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from skysift.arrays import Floats
from skysift.errors import DataError
from skysift.selection.columns import read_numbers, require_columns
from skysift.sky.geometry import compute_separation_rad

#: The angular error assigned to a failed fit.
FAILED_DEG = 180.0
_MIN_UNIT_INFERENCE_EVENTS = 30


def read_directions_deg(table: Table, pair: Sequence[str], angles: str) -> Floats:
    """Zenith and azimuth, as two rows. Both are NaN where a fit failed: where either is missing
    or out of range, as placeholders such as -1 and 9999 are."""
    values = np.array([read_numbers(table, name) for name in require_columns(table, pair)], float)
    with np.errstate(over="ignore"):
        zenith, azimuth = np.degrees(values) if angles == "rad" else values
    is_valid = (zenith >= 0) & (zenith <= 180.01) & (np.abs(azimuth) <= 720)
    zenith, azimuth = np.where(is_valid, [zenith, azimuth], np.nan)
    return np.array([np.minimum(zenith, 180), azimuth % 360])


def infer_angle_unit(table: Table, pair: Sequence[str]) -> str | None:
    """Degrees or radians, by the range of the angles. None if there are too few of them."""
    zenith, azimuth = (read_numbers(table, name) for name in require_columns(table, pair))
    is_valid = (zenith > 0) & (zenith < 180) & (np.abs(azimuth) <= 720)
    if is_valid.sum() < _MIN_UNIT_INFERENCE_EVENTS or np.ptp(zenith[is_valid]) == 0:
        return None
    in_radian_range = (zenith[is_valid] <= 3.1416) & (np.abs(azimuth[is_valid]) <= 6.2832)
    return "rad" if in_radian_range.mean() > 0.5 else "deg"


def check_angle_unit(
    table: Table, pairs: Sequence[Sequence[str]], angles: str, remedy: str
) -> None:
    names = {"deg": "degrees", "rad": "radians"}
    for pair in pairs:
        if (unit := infer_angle_unit(table, pair)) and unit != angles:
            raise DataError(
                f"{' and '.join(pair)} look like {names[unit]}, not {names[angles]}: {remedy}"
            )


def compute_separation_deg(first: Floats, second: Floats) -> Floats:
    (zenith1, azimuth1), (zenith2, azimuth2) = np.radians(first), np.radians(second)
    return np.degrees(
        compute_separation_rad(azimuth1, np.pi / 2 - zenith1, azimuth2, np.pi / 2 - zenith2)
    )
