"""Turn one table into one sample of events: find its columns, check its values, apply cuts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.arrays import Floats
from skysift.errors import ConfigurationError, DataError, FileFormatError
from skysift.events.column_aliases import GEV_PER, identify_field
from skysift.events.columns import Column, format_names, get_column, get_origin, match_name
from skysift.events.directions import FRAMES, read_angles
from skysift.events.field import Field, read_energy_field, read_error_field
from skysift.events.frames import convert_to_icrs, describe_frame, find_frame, unpack_coordinates
from skysift.events.grid_step import find_grid_step_deg
from skysift.events.headers import detect_uneven_exposure
from skysift.events.position_checks import DirectionSubsample
from skysift.events.read_options import OPTIONAL_FIELDS, ReadOptions
from skysift.events.rows import read_cut_field, select_rows
from skysift.events.table import Events, Sample
from skysift.events.time_scales import unpack_times
from skysift.events.times import read_time_field
from skysift.option_names import format_option
from skysift.sky.geometry import to_equatorial
from skysift.sky.shapes import COORDINATES
from skysift.sky.sites import convert_local_to_equatorial

if TYPE_CHECKING:
    from astropy.table import Table

_CONVERSION_BLOCK_ROWS = 1 << 18


def read_sample(table: Table, options: ReadOptions) -> Events:
    unpack_coordinates(table)
    unpack_times(table)
    origin = get_origin(table)
    if not origin.has_header and len(origin.names) > max(10 * len(table), 20) and len(table):
        raise FileFormatError(
            f"{origin.name} has {len(table)} rows of {len(origin.names):,} unnamed values: "
            "transpose it, to give one row for each event"
        )
    frame, longitude, latitude = _find_direction_columns(table, options)
    if not len(table):
        raise DataError(f"{origin.name} has no rows")
    equatorial_frame = find_frame(longitude) if frame == "equatorial" else None
    *directions, angle_unit = read_angles(frame, longitude, latitude, options.angles)
    fields = dict(zip(FRAMES[frame], directions, strict=True))
    if column := options.find_field_column(table, "mjd"):
        fields["mjd"] = read_time_field(column, exact=frame == "local")
    elif frame == "local":
        option = format_option("columns", {"mjd": "NAME"})
        raise FileFormatError(f"{origin.name}: zenith and azimuth need times: give {option}")
    energy_unit = None
    if column := options.find_field_column(table, "energy"):
        fields["energy"], energy_unit = _convert_energy_unit(
            read_energy_field(column), options.energy_unit
        )
    if column := options.find_field_column(table, "error"):
        fields["error"] = read_error_field(column, angle_unit)

    names = sorted({name for condition in options.conditions for name in condition.names})
    cut_fields = {name: read_cut_field(table, name, fields, options, angle_unit) for name in names}
    kept, skipped = select_rows(table, fields, cut_fields, options)
    if cut_fields or options.coordinates:
        subsample = _sample_directions(frame, equatorial_frame, fields, options)
        _check_coordinates(table, fields, subsample, options, angle_unit)
        field_names = (*OPTIONAL_FIELDS, *FRAMES["local"])
        subsample.check_independent_of_ra(
            f for name, f in cut_fields.items() if name.lower() not in field_names
        )
    all_kept = kept.all()
    values = {name: f.values if all_kept else f.values[kept] for name, f in fields.items()}
    descriptions = {name: f.description for name, f in fields.items()}
    if equatorial_frame is not None:
        descriptions["frame"] = f"{describe_frame(equatorial_frame)}, converted to ICRS"
    if skipped:
        descriptions["skipped"] = f"{skipped:,} rows with bad values"
    if commented_rows := origin.describe_commented_rows():
        descriptions["comments"] = commented_rows
    step_deg = find_grid_step_deg(*(values[name] for name in FRAMES[frame]))
    sample = Sample(
        origin.name,
        origin.sha256,
        frame,
        descriptions,
        energy_unit,
        detect_uneven_exposure(table),
        step_deg,
    )
    mjd, energy, error_deg = (values.get(name) for name in OPTIONAL_FIELDS)
    ra_deg, dec_deg = _convert_to_equatorial(frame, equatorial_frame, values, options)
    rows = np.flatnonzero(kept).astype(np.int32)
    return Events(ra_deg, dec_deg, mjd, energy, error_deg, row=rows, samples=(sample,))


def _find_direction_columns(table: Table, options: ReadOptions) -> tuple[Any, Column, Column]:
    """The frame that the user chose columns or a site for, else the first that the table has."""
    frames = ["local"] * bool(options.local) + ["equatorial", "galactic"]
    named = {name for name, choice in options.columns.items() if choice.lower() != "none"}
    requested_frames = [frame for frame in frames if named.intersection(FRAMES[frame])]
    for frame in requested_frames or frames:
        longitude, latitude = (options.find_field_column(table, name) for name in FRAMES[frame])
        if longitude and latitude:
            if longitude.name == latitude.name:
                raise ConfigurationError(
                    f"{longitude} cannot be both {' and '.join(FRAMES[frame])}"
                )
            return frame, longitude, latitude
    origin = get_origin(table)
    if not origin.has_header:
        raise FileFormatError(
            f"{origin.name} has no header that names each of its {len(origin.names)} columns: "
            f"give their positions, as in {origin.format_option('columns', {'ra': 1, 'dec': 2})}"
        )
    if named.union(map(str, map(identify_field, origin.names))).issuperset(FRAMES["local"]):
        raise FileFormatError(
            f"{origin.name} has zenith and azimuth only: give {format_option('site')} and "
            + format_option("azimuth")
        )
    raise FileFormatError(
        f"{origin.name}: no RA and declination among {format_names(origin.names)}: name them with "
        + origin.format_option("columns", {"ra": "NAME", "dec": "NAME"})
    )


def _convert_energy_unit(energy: Field, target_unit: str | None) -> tuple[Field, str | None]:
    unit = energy.column.unit
    if unit == target_unit or unit not in GEV_PER or target_unit not in GEV_PER:
        return energy, unit
    factor = 10.0 ** round(np.log10(GEV_PER[unit] / GEV_PER[target_unit]))
    values = energy.values * factor if factor > 1 else energy.values / round(1 / factor)
    return replace(
        energy, values=values, description=f"{energy.description}, converted to {target_unit}"
    ), target_unit


def _sample_directions(
    frame: str, equatorial_frame: Any, fields: Mapping[str, Field], options: ReadOptions
) -> DirectionSubsample:
    needed = [*FRAMES[frame], *["mjd"] * (frame == "local")]
    rows = DirectionSubsample.choose_rows(len(fields[needed[0]].values))
    rows = rows[np.all([fields[name].valid[rows] for name in needed], axis=0)]
    values = {name: fields[name].values[rows] for name in needed}
    return DirectionSubsample(
        rows, *_convert_to_equatorial(frame, equatorial_frame, values, options)
    )


def _check_coordinates(
    table: Table,
    fields: Mapping[str, Field],
    subsample: DirectionSubsample,
    options: ReadOptions,
    angle_unit: str,
) -> None:
    """Where a cut on position names one of the table's columns, that must be what is cut on."""
    for name, coordinate in options.coordinates.items():
        column_name = match_name(table.colnames, name)
        if column_name is None or name in ("ra", "dec"):
            continue
        if coordinate in fields and fields[coordinate].column.name == column_name:
            column = fields[coordinate].column
        else:
            column = get_column(table, column_name)
            subsample.check_is_coordinate(column, coordinate, angle_unit)
        if (column.unit or angle_unit) != "deg" and name.lower() not in COORDINATES:
            raise ConfigurationError(
                f"{column} is not in degrees, as cuts are: cut on {coordinate}, in degrees"
            )


def _convert_to_equatorial(
    frame: str, equatorial_frame: Any, values: Mapping[str, Floats], options: ReadOptions
) -> tuple[Floats, Floats]:
    longitude, latitude = (values[name] for name in FRAMES[frame])
    if equatorial_frame is not None:
        return convert_to_icrs(equatorial_frame, longitude, latitude)
    if frame == "equatorial":
        return longitude, latitude
    ra_deg, dec_deg = np.empty((2, len(longitude)))
    for start in range(0, len(longitude), _CONVERSION_BLOCK_ROWS):
        part = slice(start, start + _CONVERSION_BLOCK_ROWS)
        first, second = np.radians(longitude[part]), np.radians(latitude[part])
        if frame == "local" and options.local:
            radians = convert_local_to_equatorial(
                second, first, values["mjd"][part], *options.local
            )
        else:
            radians = to_equatorial(first, second)
        ra_deg[part], dec_deg[part] = np.degrees(radians)
    return ra_deg, dec_deg
