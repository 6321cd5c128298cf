"""Select a table's rows: apply the cuts that are not on position, and handle invalid values."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Bools
from skysift.errors import ConfigurationError, FileFormatError
from skysift.events.column_aliases import ALIASES
from skysift.events.columns import Column, format_names, get_column, get_origin, match_name
from skysift.events.directions import FRAMES, read_angle_field
from skysift.events.field import Field
from skysift.events.read_options import OPTIONAL_FIELDS, ReadOptions
from skysift.option_names import format_option
from skysift.sky.expression import Condition

if TYPE_CHECKING:
    from astropy.table import Table

# Fewer angles than this may all be small by chance.
_MIN_ROWS_FOR_RADIANS_CHECK = 5
# More values out of range than this suggest a wrong column or unit.
_MAX_OUTLIER_FRACTION = 0.2


def select_rows(
    table: Table, fields: Mapping[str, Field], cut_fields: Mapping[str, Field], options: ReadOptions
) -> tuple[Bools, int]:
    """The rows that pass the cuts, and how many more were skipped for a bad value.

    A bad value matters only in a row that no cut removes.
    """
    removed = np.zeros(len(table), bool)
    for condition in options.conditions:
        removed |= _find_excluded_rows(condition, cut_fields)
    kept = ~removed
    for name, field in {**cut_fields, **fields}.items():
        if not options.skip_bad_rows:
            field.column.require(field.valid | removed, field.expected, _format_advice(name, field))
        kept &= field.valid
    return kept, int(np.count_nonzero(~removed & ~kept))


def _format_advice(name: str, field: Field) -> str:
    origin = field.column.origin
    advice = f": correct it, or give {origin.format_option('skip_bad_rows', True)}"
    if name in ALIASES and not field.valid.all():
        out_of_range_count = np.count_nonzero(~field.valid & np.isfinite(field.values))
        # Skipping these rows would leave others that are misread too.
        if out_of_range_count > max(2, _MAX_OUTLIER_FRACTION * len(field.values)):
            option = origin.format_option("columns", {name: "NAME:UNIT"})
            advice = f": check the column and its unit, and give {option}"
    if name in OPTIONAL_FIELDS:
        advice += f", or {format_option('columns', {name: 'none'})} to ignore the column"
    return advice


def _find_excluded_rows(condition: Condition, cut_fields: Mapping[str, Field]) -> Bools:
    """A row with NaN in a field of the cut is not excluded."""
    values = {name: cut_fields[name].values for name in condition.names}
    removed = ~condition.holds(values)
    for column in values.values():
        if column.dtype.kind == "f":
            removed &= ~np.isnan(column)
    return removed


def read_cut_field(
    table: Table, name: str, fields: Mapping[str, Field], options: ReadOptions, angle_unit: str
) -> Field:
    """The values of a name in a cut: a field if it is one, else a column without conversion."""
    origin, lower = get_origin(table), name.lower()
    column_name = match_name(origin.names, name)
    if lower in fields and (name == lower or name != column_name):
        return fields[lower]
    if lower in FRAMES["local"]:
        named = column_name and lower not in options.columns
        column = get_column(table, name) if named else options.find_field_column(table, lower)
        if column:
            return _read_local_angle(lower, column, angle_unit, options)
    if column_name is None:
        usable = dict.fromkeys([*FRAMES["equatorial"], *FRAMES["galactic"], *fields, *origin.names])
        hint = f" ({format_option('columns', {lower: 'NAME'})} names it)" * (lower in ALIASES)
        raise ConfigurationError(
            f"{origin.name} has no {name} to cut on{hint}; it has {format_names(usable)}"
        )
    column = get_column(table, column_name)
    if any(f.column.name == column_name for n, f in fields.items() if n in ("ra", "dec", "l", "b")):
        raise ConfigurationError(f"{column} is a coordinate: cut on ra, dec, l or b, in degrees")
    values, is_valid = column.cells, ~np.isnan(column.to_floats())
    if values.dtype.kind in "iub" and not hasattr(table[column_name], "mask"):
        return Field(column, values, is_valid, "a number", "")
    # A sentinel keeps its value, so that a cut such as ``T90 > 0`` can exclude it.
    numbers = column.to_raw_floats()
    if values.dtype.kind in "OUS" and np.isnan(numbers).mean() > 0.5:
        texts = np.char.strip(values.astype(str))
        truth = np.char.lower(texts) == "true"
        logical = np.all(truth | (np.char.lower(texts) == "false"))
        return Field(column, truth if logical else texts, np.ones(len(values), bool), "", "")
    return Field(column, numbers, is_valid, "a number", "")


def _read_local_angle(name: str, column: Column, default_unit: str, options: ReadOptions) -> Field:
    values = column.to_floats()
    ambiguous = default_unit == "deg" and not (column.unit or options.angles)
    if (
        ambiguous
        and len(values) >= _MIN_ROWS_FOR_RADIANS_CHECK
        and not np.any(np.abs(values) > 6.3)
    ):
        raise FileFormatError(
            f"{column} states no unit and could be radians, while cuts are in degrees: give "
            f"{format_option('columns', {name: f'{column.name}:rad'})} or "
            + format_option("angles", "deg")
        )
    return read_angle_field(name, column, default_unit, "", values)
