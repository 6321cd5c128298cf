"""Read events from files, tables and arrays."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skysift.errors import ConfigurationError, DataError
from skysift.events.column_aliases import ALIASES, GEV_PER, identify_field
from skysift.events.columns import Origin, get_origin
from skysift.events.cuts import find_coordinates, partition_cuts
from skysift.events.frames import is_coordinate
from skysift.events.headers import check_not_searched_events
from skysift.events.instruments import split_by_instrument
from skysift.events.masks import is_condition, read_region
from skysift.events.read_options import ReadOptions
from skysift.events.repeats.check import check_repeats
from skysift.events.sample import read_sample
from skysift.events.table import COLUMNS, Events
from skysift.events.tables import read_table
from skysift.input_guard import protect_inputs
from skysift.limits import MAX_EVENTS, check_limit
from skysift.option_names import format_option
from skysift.sky.region import Outside, Region
from skysift.sky.sites import Azimuth, Site, parse_azimuth, parse_site

type RegionLike = str | os.PathLike[str] | Region


@protect_inputs
def read_events(
    *sources: Any,
    columns: Mapping[str, str | int | None] | None = None,
    angles: str | None = None,
    cuts: RegionLike | Iterable[RegionLike] | None = (),
    masks: RegionLike | Iterable[RegionLike] | None = (),
    map_frame: str | None = None,
    site: str | Site | None = None,
    azimuth: str | Azimuth | None = None,
    skip_bad_rows: bool = False,
    **arrays: Any,
) -> Events:
    """Read each source as one sample of events, or as one for each instrument that it names.

    Parameters
    ----------
    *sources
        Paths, Astropy tables, data frames, mappings of columns, NumPy arrays, SkyCoords or
        `Events`.
    columns : mapping, optional
        The column of each field (ra, dec, l, b, zenith, azimuth, mjd, energy, error, instrument)
        that is not recognised: a name or a position from 1, optionally with ``:UNIT``. None
        ignores the field.
    angles : {"deg", "rad"}, optional
        The unit of angle columns that state none.
    cuts : str, Region or list of them
        Conditions that events must meet, such as ``"energy >= 38"``, or regions that they must
        lie in, such as ``"disc:ra=77.36,dec=5.69,radius=3"``.
    masks : str, Region or list of them
        Regions to exclude, such as ``"abs(b) < 10"``, a disc or a HEALPix file.
    map_frame : {"equatorial", "galactic"}, optional
        The frame of a map file that states none.
    site, azimuth : str, optional
        The detector and its azimuth convention, to compute directions from zenith and azimuth.
    skip_bad_rows : bool
        Drop rows with an invalid value, and repeated events, instead of raising an error.
    **arrays
        Arrays or Astropy quantities, under any name that a column could have.

    Returns
    -------
    Events

    Examples
    --------
    >>> read_events(ra_deg=[83.6, 166.1], dec_deg=[22.0, 38.2], cuts="dec > 30")
    <Events: 1 from events>
    """
    if angles not in (None, "deg", "rad"):
        raise ConfigurationError(f"{format_option('angles')} is deg or rad, not {angles!r}")
    if azimuth and not site:
        raise ConfigurationError(f"{format_option('azimuth')} needs {format_option('site')}")
    cuts, choices = _to_list(cuts), _parse_column_choices(columns or {})
    # Like masks, these are recorded in `Events.allowed` only: `Events.cuts` holds conditions.
    cut_regions = [read_region(cut, map_frame) for cut in cuts if not is_condition(cut)]
    cuts = [cut for cut in cuts if is_condition(cut)]
    regions, conditions = partition_cuts(cuts, choices)
    regions += cut_regions
    regions += [Outside(read_region(mask, map_frame)) for mask in _to_list(masks)]
    local = (parse_site(site), parse_azimuth(azimuth)) if site else None
    coordinates = find_coordinates(cuts, choices)
    options = ReadOptions(choices, angles, conditions, coordinates, local, skip_bad_rows)

    parts: list[Events] = []
    origins: list[Origin] = []
    source_list = _collect_sources(sources, arrays)
    by_name = {field: name for field, name in choices.items() if not _is_number(name)}
    # Beside a table with no header, the column numbers are meant for that table alone.
    mixed = by_name != choices and len(source_list) > 1
    has_header = [mixed and _has_header(source) for source in source_list]
    for number, source in enumerate(source_list, 1):
        if isinstance(source, Events):
            part = _apply_cuts(source, options)
            origins += [Origin(sample.name) for sample in part.samples]
        else:
            unnumbered = has_header[number - 1] and not all(has_header)
            source_options = replace(options, columns=by_name) if unnumbered else options
            name = f"events {number}" if len(source_list) > 1 else "events"
            part, origin = _read_source(source, source_options, name)
            origins += [origin] * len(part.samples)
        if options.energy_unit is None and part.samples[0].energy_unit in GEV_PER:
            options = replace(options, energy_unit=part.samples[0].energy_unit)
        parts.append(part)
        check_limit("events", sum(map(len, parts)), MAX_EVENTS)
    events = _concatenate_events(parts)
    for region in regions:
        events = events.within(region)
    if not len(events):
        raise DataError("no events are left: loosen the cuts and masks")
    return check_repeats(replace(events, cuts=(*events.cuts, *cuts)), origins, skip_bad_rows)


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _parse_column_choices(columns: Mapping[str, str | int | None]) -> dict[str, str]:
    if not isinstance(columns, Mapping):
        raise ConfigurationError("columns maps fields to columns, as in {'ra': 1, 'dec': 2}")
    choices = {}
    for name, choice in columns.items():
        field = identify_field(name)
        if field is None or not str(choice).strip():
            raise ConfigurationError(
                f"{format_option('columns', {name: choice})}: expected a column for one of "
                + ", ".join(ALIASES)
            )
        choices[field] = str(choice).strip()
    return choices


def _collect_sources(sources: tuple[Any, ...], arrays: dict[str, Any]) -> list[Any]:
    source_list = [item for s in sources for item in _flatten_sources(s)]
    for name, values in arrays.items():
        if isinstance(values, str) or (not identify_field(name) and np.ndim(values) == 0):
            raise ConfigurationError(f"read_events has no option {name}")
    if arrays and len(source_list) == 1 and is_coordinate(source_list[0]):
        return [{"direction": source_list[0], **arrays}]
    if arrays and source_list:
        raise ConfigurationError(
            f"give {', '.join(arrays)} alone or with one SkyCoord, not with tables"
        )
    if not (arrays or source_list):
        raise ConfigurationError("no events were given")
    return source_list or [arrays]


def _flatten_sources(source: Any) -> list[Any]:
    """The sources in a list. A list of records, each one event, is one table."""
    if not isinstance(source, list | tuple):
        return [source]
    if source and all(map(np.isscalar, source)) and not isinstance(source[0], str):
        raise ConfigurationError(
            "give lists of numbers by keyword, as in ra_deg=[...], dec_deg=[...]"
        )
    if source and all(_is_record(item) for item in source):
        names = dict.fromkeys(name for record in source for name in record)
        return [{name: [record.get(name, np.nan) for record in source] for name in names}]
    return list(source)


def _is_record(source: Any) -> bool:
    return isinstance(source, Mapping) and not any(map(np.ndim, source.values()))


def _is_number(choice: str) -> bool:
    return choice.partition(":")[0].isdecimal()


def _has_header(source: Any) -> bool:
    if isinstance(source, Events) or is_coordinate(source):
        return True
    return get_origin(read_table(source, lambda names: [])).has_header


def _read_source(source: Any, options: ReadOptions, name: str) -> tuple[Events, Origin]:
    table = read_table(
        {"direction": source} if is_coordinate(source) else source, options.select_columns
    )
    check_not_searched_events(table)
    name = str(source) if isinstance(source, str | os.PathLike) else name
    table.meta["origin"] = replace(get_origin(table), name=name, option_prefix="")
    events = read_sample(table, options)
    if column := options.find_field_column(table, "instrument"):
        events = split_by_instrument(events, column)
    return events, get_origin(table)


def _apply_cuts(events: Events, options: ReadOptions) -> Events:
    """Events that were read before, with further cuts and in the first sample's energy unit."""
    if events.energy is not None and options.energy_unit:
        sample_units = [sample.energy_unit for sample in events.samples]
        units = [options.energy_unit if unit in GEV_PER else unit for unit in sample_units]
        ratios = [
            GEV_PER[u] / GEV_PER[options.energy_unit] if u in GEV_PER else 1 for u in sample_units
        ]
        samples = (replace(s, energy_unit=u) for s, u in zip(events.samples, units, strict=True))
        energy = events.energy * np.array(ratios)[events.sample]
        events = replace(events, energy=energy, samples=tuple(samples))
    fields = {"mjd": "mjd", "energy": "energy", "error": "error_deg", "error_deg": "error_deg"}
    for condition in options.conditions:
        if missing := [n for n in condition.names if not (n in fields and events.has(fields[n]))]:
            raise ConfigurationError(f"these events have no {', '.join(missing)} to cut on")
        values = {name: getattr(events, fields[name]) for name in condition.names}
        events = events.take(condition.holds(values))
    return events


def _concatenate_events(parts: list[Events]) -> Events:
    """One table of all the samples."""
    if len(parts) == 1:
        return parts[0]
    sample_offsets = np.cumsum([0, *(len(part.samples) for part in parts)])
    columns = {
        "sample": np.concatenate(
            [p.sample + n for p, n in zip(parts, sample_offsets, strict=False)]
        )
    }
    for name in COLUMNS:
        if name != "sample" and any(name in part.columns() for part in parts):
            pieces = [
                part.columns().get(name, np.broadcast_to(np.nan, len(part))) for part in parts
            ]
            columns[name] = np.concatenate(pieces)
    samples = tuple(sample for part in parts for sample in part.samples)
    cuts = tuple(dict.fromkeys(cut for part in parts for cut in part.cuts))
    allowed = {part.allowed.describe() if part.allowed else None for part in parts}
    if len(allowed) > 1:
        raise DataError("the samples are cut to different parts of the sky: read them together")
    return Events(**columns, samples=samples, allowed=parts[0].allowed, cuts=cuts)
