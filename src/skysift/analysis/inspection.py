"""Summaries of input files other than events: what was read, and from which columns."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skysift.arrays import Floats
from skysift.errors import UserError
from skysift.events.catalog import read_catalog
from skysift.events.column_aliases import identify_field, parse_label
from skysift.events.columns import get_column, get_origin
from skysift.events.maps.read import is_map_file, read_stored_map
from skysift.events.read_options import OPTIONAL_FIELDS, ReadOptions
from skysift.events.sample import read_sample
from skysift.events.tables import read_table, split_part
from skysift.response.columns import split_options
from skysift.response.effective_area import AREA_NAMES, EffectiveArea, read_effective_area
from skysift.response.livetime import SECONDS_PER_DAY, START_NAMES, read_good_time_intervals
from skysift.response.read import read_smearing
from skysift.sky.healpix import HealpixMap

_SHOWN_NAME_COUNT = 5
#: By the option that takes it: columns that identify a table.
_IDENTIFYING_NAMES = {
    "response": ("Fractional_Counts", "oneweight", "one_weight", "ow"),
    "effective_area": AREA_NAMES,
    "livetime": START_NAMES,
}


@dataclass(frozen=True)
class FileSummary:
    name: str
    kind: str
    #: The column, extension or rule that each quantity was taken from.
    read: Mapping[str, str]
    #: Counts, totals and (minimum, maximum) pairs, as JSON values.
    values: Mapping[str, Any]
    notes: list[str] = field(default_factory=list)


def detect_kind(source: str) -> str | None:
    """The kind of a file that is not events: "map", or the keyword of the option that takes it."""
    if is_map_file(split_part(source)[0]):
        return "map"
    path, options = split_options(source, ("edges", "unit", "dec"))
    if "edges" in options:
        return "response"
    names = get_origin(read_table(path, select_columns=lambda names: [])).names
    if "ra" in map(identify_field, names):
        return None
    keys = {parse_label(name).key for name in names}
    for kind, aliases in _IDENTIFYING_NAMES.items():
        if keys & {parse_label(alias).key for alias in aliases}:
            return kind
    return None


def summarize_file(kind: str, source: str, map_frame: str | None = None) -> FileSummary:
    """``kind`` is a value of `detect_kind`."""
    match kind:
        case "map":
            return _summarize_map(source, map_frame)
        case "response":
            return _summarize_smearing(source)
        case "effective_area":
            area = read_effective_area(source)
            return FileSummary(source, "effective area", area.provenance, _summarize_area(area))
    intervals = read_good_time_intervals(source)
    values: dict[str, Any] = {"livetime_days": intervals.livetime_s / SECONDS_PER_DAY}
    if (mjd := intervals.intervals_mjd) is not None:
        values |= {"intervals": len(mjd), "mjd": _get_range(mjd)}
    return FileSummary(source, "live time", intervals.provenance, values)


def summarize_catalog(source: str, **options: Any) -> FileSummary:
    """``options`` are those of `read_catalog`."""
    catalog = read_catalog(source, **options)
    table = read_table(source)
    choices = {identify_field(f): c for f, c in options.get("catalog_columns", {}).items()}
    columns = {f: c for f, c in choices.items() if f} | dict.fromkeys(OPTIONAL_FIELDS, "none")
    read_options = ReadOptions(columns, options.get("catalog_angles"), skip_bad_rows=True)
    positions = read_sample(table, read_options).samples[0]
    texts = read_table(source, select_text=list)
    name_columns = [
        name
        for name in texts.colnames
        if texts[name].ndim == 1 and catalog.names[0] in get_column(texts, name).to_texts()
    ]
    read = {
        "name": name_columns[0] if name_columns else "row numbers",
        **{f: text for f, text in positions.columns.items() if f in ("ra", "dec", "l", "b")},
        "frame": positions.frame,
    }
    values = {
        "sources": len(catalog),
        "first_names": ", ".join(catalog.names[:_SHOWN_NAME_COUNT]),
        "ra_deg": _get_range(catalog.ra_deg),
        "dec_deg": _get_range(catalog.dec_deg),
    }
    return FileSummary(source, "catalogue", read, values, list(catalog.notes))


def find_catalogs(sources: Iterable[str]) -> Iterator[FileSummary]:
    """Summaries of those event files whose rows have distinct names that are not numbers."""
    for source in sources:
        with suppress(UserError):
            names = set(read_catalog(source).names)
            is_named = not any(re.fullmatch(r"(source )?[\d.]+", name) for name in names)
            if (
                is_named
                and 2 * len(names) > (summary := summarize_catalog(source)).values["sources"]
            ):
                yield summary


def _summarize_map(source: str, map_frame: str | None) -> FileSummary:
    path, part = split_part(source)
    sky_map = read_stored_map(path, part or "", map_frame, needs_density=False)
    is_flat = isinstance(sky_map, HealpixMap)
    values = {
        "frame": sky_map.frame,
        "nside": sky_map.nside if isinstance(sky_map, HealpixMap) else 2**sky_map.order,
        "pixels" if is_flat else "cells": sky_map.values.size,
        "values": _get_range(sky_map.values),
        "non_zero_area_deg2": float(
            sky_map.areas_sr[sky_map.values != 0].sum() * np.degrees(1) ** 2
        ),
    }
    return FileSummary(source, "sky map", {"map": sky_map.description}, values)


def _summarize_smearing(source: str) -> FileSummary:
    smearing, area = read_smearing(source)
    values = {
        "outcomes": int(np.count_nonzero(smearing.probability)),
        **_summarize_bins(*smearing.edges),
        "log10_measured_gev": _get_range(smearing.log10_measured),
    }
    notes = []
    if smearing.offset_deg is None or smearing.error_deg is None:
        notes.append("It has no point spread, so it can fit a spectrum but not inject sources.")
    kind = "response from simulated events" if area else "response"
    return FileSummary(source, kind, smearing.provenance, values, notes)


def _summarize_area(area: EffectiveArea) -> dict[str, Any]:
    values = _summarize_bins(area.log10_energy_edges, area.sin_dec_edges)
    if not area.has_declination:
        del values["dec_deg"]
    return values | {"area_cm2": _get_range(area.area_cm2)}


def _summarize_bins(log10_energy_edges: Floats, sin_dec_edges: Floats) -> dict[str, Any]:
    return {
        "energy_bins": len(log10_energy_edges) - 1,
        "log10_true_gev": _get_range(log10_energy_edges),
        "declination_bins": len(sin_dec_edges) - 1,
        "dec_deg": _get_range(np.degrees(np.arcsin(sin_dec_edges))),
    }


def _get_range(values: Floats) -> list[float]:
    return [float(values.min()), float(values.max())]
