"""Read a binned light curve."""

import numpy as np

from skysift.arrays import Floats
from skysift.errors import DataError
from skysift.events.columns import find_aliased_columns, find_column, get_origin
from skysift.events.tables import read_table
from skysift.response.columns import FilePath, require_column
from skysift.response.livetime import START_NAMES, read_interval_columns, read_time_column

_FLUX_NAMES = ("flux", "photon_flux", "energy_flux", "rate")
_UPPER_LIMIT_NAMES = ("is_ul", "is_upper_limit")
# Bins may overlap by this fraction of their length, as rounded edges do.
_MAX_OVERLAP = 0.01


def read_light_curve(path: FilePath) -> tuple[Floats, Floats]:
    """Ascending edges in MJD, and the flux between each pair of them, which is 0 in a gap."""
    table = read_table(path)
    name, flux = get_origin(table).name, require_column(table, *_FLUX_NAMES).to_floats()
    flux = np.where(np.isfinite(flux) & (flux > 0), flux, 0.0)
    if column := find_column(table, _UPPER_LIMIT_NAMES[0], _UPPER_LIMIT_NAMES):
        text = np.char.lower(np.char.strip(np.asarray(table[column.name]).astype(str)))
        flux[np.isin(text, ["true", "t", "yes", "1", "1.0"])] = 0
    if not flux.any():
        raise DataError(f"{name}: the light curve has no bin of positive flux")
    if find_aliased_columns(table, START_NAMES):
        starts, stops = read_interval_columns(table)[0].T
    else:
        starts, stops = _infer_bins(read_time_column(require_column(table, "mjd", "time")).values)
    order = np.argsort(starts)
    starts, stops, flux = starts[order], stops[order], flux[order]
    overlaps = np.append(stops[:-1] - starts[1:], 0)
    if np.any(is_invalid := overlaps >= _MAX_OVERLAP * (stops - starts)):
        raise DataError(
            f"{name}: the bin at MJD {starts[is_invalid][0]:.5f} has no length or overlaps the "
            "next: a light curve needs distinct, disjoint bins"
        )
    edges = np.column_stack([starts, stops - overlaps.clip(0)]).ravel()
    return edges, np.column_stack([flux / flux.max(), np.zeros_like(flux)]).ravel()[:-1]


def _infer_bins(centres: Floats) -> tuple[Floats, Floats]:
    """Bins that reach halfway to the nearer neighbour, so that a gap remains one."""
    order = np.argsort(centres)
    spacings = np.diff(centres[order]) if len(centres) > 1 else np.zeros(1)
    spacings = np.pad(spacings, 1, "edge")[: len(centres) + 1]
    half_widths = np.empty_like(centres)
    half_widths[order] = np.minimum(spacings[:-1], spacings[1:]) / 2
    return centres - half_widths, centres + half_widths
