"""Read a catalogue of transients: positions with times and position errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Floats
from skysift.errors import DataError, FileFormatError
from skysift.events.catalog import read_catalog
from skysift.events.column_aliases import identify_field
from skysift.events.columns import Column, find_aliased_columns, find_column, get_origin
from skysift.events.field import read_error_field
from skysift.events.read_options import ReadOptions
from skysift.events.times import read_time_field

if TYPE_CHECKING:
    from astropy.table import Table

_TIME_NAMES = ("trigger_time", "trigtime", "t0")
_ERROR_NAMES = ("pos_error", "pos_err", "position_error", "error_radius", "err_rad")
# IceCat gives the extent of the 90% contour on each side.
_CONTOUR_NAMES = ("ra_err_plus", "ra_err_minus", "dec_err_plus", "dec_err_minus")
_SIGMAS_AT_90_PERCENT = np.sqrt(-2 * np.log(0.1))
_EVENT_ID_NAMES = ("event_id", "event_num", "event_number")


@dataclass(frozen=True, eq=False)
class Bursts:
    names: tuple[str, ...]
    ra_deg: Floats
    dec_deg: Floats
    mjd: Floats
    #: A Gaussian width per axis.
    error_deg: Floats
    #: Relative fluences.
    weights: Floats
    #: Whether the table numbers its rows as a detector's events.
    has_event_ids: bool = False
    notes: tuple[str, ...] = ()


def read_bursts(source: Any, weight_column: str | None = None, **catalog_options: Any) -> Bursts:
    """The rows that have a time. ``catalog_options`` are the keywords of `read_catalog`."""
    catalog = read_catalog(source, weight_column, **catalog_options)
    table, rows, origin = catalog.table, catalog.rows, get_origin(catalog.table)
    choices: Mapping[str, Any] = catalog_options.get("catalog_columns", {})
    options = ReadOptions({identify_field(f) or f: str(c).strip() for f, c in choices.items()})
    time_column = _find_field(table, options, "mjd", _TIME_NAMES)
    if time_column is None:
        raise FileFormatError(
            f"{origin.name} has no column of times: name it with "
            + origin.format_option("columns", {"mjd": "NAME"})
        )
    times = read_time_field(time_column, exact=True)
    time_column.require(times.valid | np.isnan(times.values), times.expected)
    has_time = times.valid[rows]
    if not has_time.any():
        raise DataError(f"{time_column}: no row has a time")
    unit = catalog_options.get("catalog_angles") or "deg"
    errors_deg, errors_note = _read_errors(table, options, unit, rows, catalog.dec_deg)
    notes = [f"Times are from {times.description}, and {errors_note}."]
    if missing_count := np.count_nonzero(~has_time):
        notes.append(f"{missing_count:,} of {len(rows):,} rows have no time and were skipped.")
    if (is_missing := np.isnan(errors_deg)).any():
        errors_deg[is_missing] = median_deg = np.median(errors_deg[~is_missing])
        notes.append(
            f"{is_missing.sum():,} of {len(rows):,} rows have no position error and were given "
            f"the median, {median_deg:.3g} deg."
        )
    weights = np.ones(len(rows)) if catalog.weights is None else catalog.weights
    columns = catalog.ra_deg, catalog.dec_deg, times.values[rows], errors_deg, weights
    ra_deg, dec_deg, mjd, errors_deg, weights = (values[has_time] for values in columns)
    names = tuple(name for name, keep in zip(catalog.names, has_time, strict=True) if keep)
    has_event_ids = bool(find_aliased_columns(table, _EVENT_ID_NAMES))
    return Bursts(names, ra_deg, dec_deg, mjd, errors_deg, weights, has_event_ids, tuple(notes))


def _find_field(
    table: Table, options: ReadOptions, field: str, aliases: tuple[str, ...]
) -> Column | None:
    column = options.find_field_column(table, field)
    return column if column or field in options.columns else find_column(table, field, aliases)


def _read_errors(
    table: Table, options: ReadOptions, unit: str, rows: np.ndarray, dec_deg: Floats
) -> tuple[Floats, str]:
    """Gaussian widths, with NaN where only some rows have none, and where they are from."""
    column = _find_field(table, options, "error", _ERROR_NAMES)
    if column and not column.is_empty:
        errors = read_error_field(column, unit)
        column.require(errors.valid | np.isnan(errors.values), errors.expected)
        return errors.values[rows], f"position errors from {column.name}, as one sigma"
    sides = [find_column(table, "error", [name]) for name in _CONTOUR_NAMES]
    if "error" in options.columns or not all(sides):
        return np.zeros(len(rows)), "positions are taken as exact"
    extents = np.abs([read_error_field(side, unit).values[rows] for side in sides if side])
    widths = extents[:2].mean(axis=0) * np.cos(np.radians(dec_deg)), extents[2:].mean(axis=0)
    errors_deg = np.hypot(*widths) / np.sqrt(2) / _SIGMAS_AT_90_PERCENT
    return errors_deg, "position errors from the extents in RA and declination, as 90% contours"
