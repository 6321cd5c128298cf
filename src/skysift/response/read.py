"""Read an instrument response from a smearing table, a migration matrix or simulated events."""

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats
from skysift.errors import ConfigurationError, DataError, FileFormatError
from skysift.events.column_aliases import GEV_PER
from skysift.events.columns import Column, find_aliased_columns, find_column, get_origin
from skysift.events.tables import read_table, split_part
from skysift.files import compute_sha256
from skysift.option_names import format_option
from skysift.response.columns import (
    DECLINATION,
    TRUE_ENERGY,
    Bounds,
    FilePath,
    describe_columns,
    find_bounds,
    require_bounds,
    require_column,
    split_options,
)
from skysift.response.effective_area import EffectiveArea, read_effective_area
from skysift.response.migration_matrix import MATRIX_OPTIONS, parse_migration_matrix
from skysift.response.smearing import Response, Smearing
from skysift.sky.geometry import TURN, compute_separation_rad

if TYPE_CHECKING:
    from astropy.table import Table

_WEIGHT_NAMES = ("Fractional_Counts", "fraction", "probability")

# The binning of simulated events.
_LOG10_ENERGY_STEP, _MAX_BAND_COUNT, _EVENTS_PER_BAND = 0.1, 50, 2000

_require_column = partial(
    require_column, consequence=", so it is neither a smearing table nor simulated events"
)


def read_response(response: FilePath | None, effective_area: FilePath | None) -> Response:
    """From a smearing and an effective area, simulated events, or an effective area alone."""
    area = None if effective_area is None else read_effective_area(effective_area)
    smearing, simulated_area = (None, None) if response is None else read_smearing(response)
    if (area := area or simulated_area) is None:
        cause = f"{response} has no effective area" if response else "a sample has no response"
        raise ConfigurationError(f"{cause}: give its {format_option('effective_area')} too")
    sources = {"response": response, "effective_area": effective_area}
    checksums = {keyword: _compute_checksum(path) for keyword, path in sources.items() if path}
    if smearing is not None and simulated_area is None:
        split_area = area.split_energy_bins(smearing.edges[0])
        if len(split_area.area_cm2) > len(area.area_cm2):
            area, checksums["energy_bins"] = split_area, "split at the smearing's edges"
    return Response(area, smearing, checksums)


def read_smearing(source: FilePath) -> tuple[Smearing, EffectiveArea | None]:
    """The reconstruction outcomes and, from simulated events, the effective area too."""
    path, options = split_options(source, MATRIX_OPTIONS)
    # Nine in ten rows of IceCube's table are zero, and parsing them would dominate a search.
    table = read_table(path, weight_name=_WEIGHT_NAMES[0])
    if options or not get_origin(table).has_header:
        return parse_migration_matrix(table, options), None
    if find_aliased_columns(table, _WEIGHT_NAMES[:1]) or find_bounds(table, *TRUE_ENERGY):
        return _parse_smearing_table(table), None
    return _parse_simulated_events(table)


def _compute_checksum(source: FilePath) -> str:
    path, part = split_part(source)
    return f"sha256:{compute_sha256(path)}" + (f":{part}" if part else "")


def _parse_weights(column: Column) -> Floats:
    weights = column.to_finite_floats()
    column.require(weights >= 0, "zero or more")
    if not weights.any():
        raise DataError(f"{column}: every value is zero")
    return weights


def _parse_smearing_table(table: Table) -> Smearing:
    weight_column = _require_column(table, *_WEIGHT_NAMES)
    weights = _parse_weights(weight_column)
    used_rows = np.flatnonzero(weights)
    provenance = {"probability": weight_column.name}

    def parse_ranges(quantity: str, bounds: Bounds, default_unit: str) -> Floats:
        low, high = bounds
        for column in bounds:
            column.require(np.isfinite(column.to_floats()) | (weights == 0), "a number")
        high.require((high.to_floats() >= low.to_floats()) | (weights == 0), f"at least {low.name}")
        provenance[quantity] = describe_columns(*bounds, default_unit=default_unit)
        convert = _convert_to_log10_gev if default_unit == "GeV" else _convert_to_degrees
        return np.array([convert(column, column.to_floats()[used_rows]) for column in bounds])

    energy = parse_ranges("true energy", require_bounds(table, *TRUE_ENERGY), "GeV")
    sin_dec = np.sin(
        np.radians(parse_ranges("declination", require_bounds(table, *DECLINATION), "deg"))
    )
    edges = np.unique(energy), np.unique(sin_dec)
    energy, sin_dec = energy.mean(axis=0), sin_dec.mean(axis=0)
    measured_bounds = require_bounds(
        table, "E", "E_reco", "reco_E", "E_mu", "energy", "reco_energy"
    )
    ranges = [parse_ranges("measured energy", measured_bounds, "GeV")] + [
        parse_ranges(quantity, bounds, "deg") if (bounds := find_bounds(table, name)) else None
        for quantity, name in [("point spread", "PSF"), ("angular error", "AngErr")]
    ]
    smearing = Smearing.from_outcomes(edges, energy, sin_dec, weights[used_rows], *ranges)
    return replace(smearing, provenance=provenance)


def _convert_to_log10_gev(column: Column, values: Floats) -> Floats:
    unit = column.unit or ("GeV" if column.log else None)
    if unit not in GEV_PER or not (column.log or values.min() > 0):
        raise FileFormatError(
            f"{column} must hold logarithms, named as in log10(E/GeV)_min, or positive energies "
            "with their unit, as in E_min[GeV]"
        )
    return (values if column.log else np.log10(values)) + math.log10(GEV_PER[unit])


def _convert_to_degrees(column: Column, values: Floats) -> Floats:
    return values * column.get_degrees_per_unit("deg")


def _parse_simulated_events(table: Table) -> tuple[Smearing, EffectiveArea]:
    """From IceCube-style simulation: an event's weight times the flux is its rate."""
    weight_column = _require_column(table, "oneweight", "one_weight", "ow")
    weights = _parse_weights(weight_column)
    true_energy = _require_column(table, "true_energy", "trueE")
    measured_energy = _require_column(table, "energy", "logE", "E")
    for column in (true_energy, measured_energy):
        column.require(column.to_gev() > 0, "a positive energy")
    true_dec = _require_column(table, "true_dec")
    # IceCube's own arrays name no unit, and are in radians.
    unit = true_dec.unit or ("deg" if np.abs(true_dec.to_finite_floats()).max() > 1.571 else "rad")
    dec_rad = np.radians(true_dec.to_degrees(unit))
    true_dec.require(np.abs(dec_rad) <= 1.571, "a declination")

    log10_true, sin_dec, step = np.log10(true_energy.to_gev()), np.sin(dec_rad), _LOG10_ENERGY_STEP
    energy_edges = step * np.arange(log10_true.min() // step, log10_true.max() // step + 2)
    band_count = int(np.clip(len(table) // _EVENTS_PER_BAND, 1, _MAX_BAND_COUNT))
    if np.ptp(sin_dec) == 0:
        raise DataError(f"{true_dec}: simulate a range of declinations, not one")
    edges = energy_edges, np.linspace(sin_dec.min(), sin_dec.max(), band_count + 1)
    bin_weights = np.histogram2d(log10_true, sin_dec, edges, weights=weights)[0]
    bin_volumes = np.outer(np.diff(10 ** edges[0]), TURN * np.diff(edges[1]))

    names = ("true_ra", ["true_ra"]), ("ra", ["ra"]), ("dec", ["dec"]), ("error", None)
    angles = [find_column(table, field, aliases) for field, aliases in names]
    offset_deg = error_deg = None
    if None not in angles:
        true_ra, ra, dec, error = (np.radians(angle.to_degrees(unit)) for angle in angles if angle)
        offset_deg = np.tile(np.degrees(compute_separation_rad(true_ra, dec_rad, ra, dec)), (2, 1))
        error_deg = np.tile(np.degrees(error), (2, 1))
    ranges = np.tile(np.log10(measured_energy.to_gev()), (2, 1)), offset_deg, error_deg
    smearing = Smearing.from_outcomes(edges, log10_true, sin_dec, weights, *ranges)
    provenance = {
        "weight": describe_columns(weight_column, default_unit="GeV cm2 sr"),
        "true energy": describe_columns(true_energy, default_unit="GeV"),
        "declination": describe_columns(true_dec, default_unit=unit),
        "measured energy": describe_columns(measured_energy, default_unit="GeV"),
    }
    area = EffectiveArea(*edges, bin_weights / bin_volumes)
    return replace(smearing, provenance=provenance), area
