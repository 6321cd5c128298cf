"""Effective areas, which convert a flux to an event rate."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from skysift.arrays import Floats, Ints
from skysift.errors import FileFormatError
from skysift.events.columns import Column
from skysift.events.tables import read_table
from skysift.response.columns import (
    DECLINATION,
    TRUE_ENERGY,
    Bounds,
    FilePath,
    append_option,
    describe_columns,
    find_bins,
    find_bounds,
    require_bounds,
    require_column,
    split_options,
)
from skysift.specs import parse_number

if TYPE_CHECKING:
    from astropy.table import Table

#: A flux is dN/dE at this energy.
PIVOT_GEV = 1000.0
FLUX_UNIT = "1 / (GeV cm2 s)"

AREA_NAMES = ("A_eff", "effective_area", "eff_area", "area", "Aeff_m2", "Aeff_cm2")
#: A table without declination bins holds within this distance of its declination.
BAND_HALF_WIDTH_DEG = 5.0

# Bin edges that are closer than this in log10(energy) differ only by rounding.
_EDGE_TOLERANCE = 0.005
_CM2_PER = {"cm2": 1.0, "m2": 1e4, "km2": 1e10}


class Spectrum(Protocol):
    """What a response needs of a `SpectralModel`."""

    def integrate(self, log10_energy_edges: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class EffectiveArea:
    """Areas in bins of true energy (rows, in GeV) and of sin(declination) (columns)."""

    log10_energy_edges: Floats
    sin_dec_edges: Floats
    area_cm2: Floats
    #: False for a table of one unstated declination, until `restrict_to_band` is applied.
    has_declination: bool = True
    #: The columns that each quantity was read from.
    provenance: Mapping[str, str] = field(default_factory=dict)

    def restrict_to_band(self, dec_deg: float) -> Self:
        """A table of one declination, as one bin around ``dec_deg``."""
        edges_deg = np.clip([dec_deg - BAND_HALF_WIDTH_DEG, dec_deg + BAND_HALF_WIDTH_DEG], -90, 90)
        band = f"no bins; taken to hold from {edges_deg[0]:.4g} to {edges_deg[1]:.4g} deg"
        return replace(
            self,
            sin_dec_edges=np.sin(np.radians(edges_deg)),
            has_declination=True,
            provenance={**self.provenance, "declination": band},
        )

    def split_energy_bins(self, log10_edges: Floats) -> Self:
        """The same areas, in bins that none of ``log10_edges`` crosses."""
        old_edges = self.log10_energy_edges
        is_new = np.abs(log10_edges[:, None] - old_edges).min(axis=1) > _EDGE_TOLERANCE
        is_new &= (log10_edges > old_edges[0]) & (log10_edges < old_edges[-1])
        edges = np.union1d(old_edges, log10_edges[is_new])
        rows = old_edges.searchsorted(edges[:-1], "right") - 1
        return replace(self, log10_energy_edges=edges, area_cm2=self.area_cm2[rows])

    def compute_rates(self, spectrum: Spectrum) -> Floats:
        """Events per second in each bin, for a unit flux."""
        return self.area_cm2 * spectrum.integrate(self.log10_energy_edges)[:, None]

    def compute_events_per_flux(
        self, dec_rad: ArrayLike, spectrum: Spectrum, livetime_s: float
    ) -> Floats:
        """Events from a point source of unit flux: zero outside the table's declinations."""
        rates, edges = self.compute_rates(spectrum).sum(axis=0), self.sin_dec_edges
        sin_dec = np.sin(dec_rad)
        inside = (sin_dec >= edges[0]) & (sin_dec <= edges[-1])
        return rates[edges[1:-1].searchsorted(sin_dec, "right")] * inside * livetime_s


def read_effective_area(source: FilePath) -> EffectiveArea:
    """Read a table with a row for each bin of energy and, if it has them, of declination.

    ``FILE:unit=cm2`` gives the area's unit, and ``FILE:dec=5.7`` the declination of a table that
    has no declination bins.
    """
    path, options = split_options(source, ("unit", "dec"))
    table = read_table(path)
    energies = require_bounds(table, "E", "energy", "energ", *TRUE_ENERGY)
    energy_edges, rows = find_bins(energies, *_convert_to_log10_gev(energies))
    declinations = _parse_declinations(table)
    one_bin = np.array([-1.0, 1.0]), np.zeros_like(rows), "no bins"
    sin_dec_edges, columns, dec_provenance = declinations or one_bin

    shape = len(energy_edges) - 1, len(sin_dec_edges) - 1
    if not len(table) == shape[0] * shape[1] == len(np.unique(rows * shape[1] + columns)):
        raise FileFormatError(
            f"{path} has {len(table):,} rows, but {shape[0]} bins of energy and {shape[1]} of "
            "direction (Dec_min, Dec_max): give each pair of bins exactly one row"
        )
    area_column = require_column(table, *AREA_NAMES)
    name_suffix = re.search(r"(?<![a-z])[ck]?m2$", area_column.name)
    unit = options.get("unit") or area_column.unit or (name_suffix and name_suffix[0])
    area_column = replace(area_column, unit=unit)
    area_cm2 = np.empty(shape)
    area_cm2[rows, columns] = _convert_to_cm2(area_column)
    provenance = {
        "true energy": describe_columns(*energies, default_unit="GeV"),
        "declination": dec_provenance,
        "area": describe_columns(area_column, default_unit=""),
    }
    area = EffectiveArea(energy_edges, sin_dec_edges, area_cm2, bool(declinations), provenance)
    if "dec" not in options:
        return area
    if declinations:
        raise FileFormatError(f"{path} has its own declination bins: omit dec={options['dec']}")
    return area.restrict_to_band(parse_number(options["dec"], "dec", -90, 90))


def _convert_to_log10_gev(bounds: Bounds) -> list[Floats]:
    low, high = bounds
    widths = high.to_finite_floats() - low.to_finite_floats()
    is_unlabelled = not (high.log or high.unit)
    if is_unlabelled and high.to_floats().max() < 25 and np.allclose(widths, widths[0], 0.01):
        raise FileFormatError(
            f"{high} has equal steps and small values, as logarithms do: name it "
            "log10(E/GeV)_max if it is one, or else state its unit, as in E_max[GeV]"
        )
    for column in bounds:
        with np.errstate(over="ignore"):
            gev = column.to_gev()
        column.require((gev > 0) & (gev < np.inf), "a positive energy")
    return [np.log10(column.to_gev()) for column in bounds]


def _parse_declinations(table: Table) -> tuple[Floats, Ints, str] | None:
    """The edges in sin(declination), each row's bin, and a description of the columns."""
    if bounds := find_bounds(table, *DECLINATION):
        for column in bounds:
            column.require(np.abs(column.to_degrees()) <= 90, "a declination")
        sines = [np.sin(np.radians(column.to_degrees())) for column in bounds]
        return *find_bins(bounds, *sines), describe_columns(*bounds, default_unit="deg")
    for aliases, sign, meaning in (
        (("sin(dec)", "sin(dec_nu)"), 1, "sine"),
        (("cos(zenith)", "cos(zen)"), -1, "cosine of the zenith angle at the South Pole"),
    ):
        if bounds := find_bounds(table, *aliases):
            low, high = bounds[::sign]
            for column in bounds:
                column.require(np.abs(column.to_finite_floats()) <= 1, f"a {meaning}")
            edges, bins = find_bins((low, high), sign * low.to_floats(), sign * high.to_floats())
            return edges, bins, f"{low.name} and {high.name} ({meaning})"
    return None


def _convert_to_cm2(column: Column) -> Floats:
    unit = (column.unit or "").lower().translate(str.maketrans("\N{SUPERSCRIPT TWO}", "2", "^* "))
    if unit not in _CM2_PER or column.log:
        example = append_option(column.origin.name, "unit=cm2")
        raise FileFormatError(f"{column}: name its unit, cm2, m2 or km2, as in {example}")
    column.require(column.to_finite_floats() >= 0, "an area")
    return column.to_finite_floats() * _CM2_PER[unit]
