"""Angular errors and energies as the methods and the injection use them."""

import numpy as np

from skysift.arrays import Floats
from skysift.errors import DataError
from skysift.events.column_aliases import GEV_PER
from skysift.events.table import Events
from skysift.option_names import format_option

# Far beyond any real or placeholder value. It keeps powers of an error finite.
_MAX_ERROR_DEG = 1e12


def fill_angular_errors(events: Events, default_deg: float = np.nan) -> Floats:
    """Each event's angular error in degrees, with ``default_deg`` where none is stated."""
    if events.error_deg is None:
        return np.full(len(events), default_deg)
    errors_deg = np.minimum(events.error_deg, _MAX_ERROR_DEG)
    return np.where(np.isnan(errors_deg), default_deg, errors_deg)


def compute_median_error_deg(events: Events, default_deg: float = np.nan) -> float | None:
    """The median of `fill_angular_errors`, ignoring NaN. None if that leaves no value."""
    errors_deg = fill_angular_errors(events, default_deg)
    errors_deg = errors_deg[~np.isnan(errors_deg)]
    return float(np.median(errors_deg)) if len(errors_deg) else None


def regularize_angular_errors(
    events: Events, floor_deg: float, use_median: bool
) -> tuple[Floats, list[str]]:
    """Angular errors of at least ``floor_deg``, or all their median, and notes on the changes."""
    stated_deg = fill_angular_errors(events)
    errors_deg = np.fmax(stated_deg, floor_deg)
    floor = f"{floor_deg:.3g} deg ({format_option('error_floor')})"
    notes, total = [], f"{len(events):,} events"
    if raised_count := np.count_nonzero(stated_deg < floor_deg):
        notes.append(f"The angular error was raised to {floor} for {raised_count:,} of {total}.")
    if missing_count := np.count_nonzero(np.isnan(stated_deg)):
        notes.append(
            f"{missing_count:,} of {total} have no angular error and were given {floor}, "
            "so a fitted width includes the rest of the instrument's point spread."
        )
    if use_median and np.ptp(errors_deg) > 0:
        errors_deg[:] = np.median(errors_deg)
        notes.append(
            f"Every event was given the median angular error, {errors_deg[0]:.3g} deg, as an "
            "exposure or a map does not say how errors vary over the sky."
        )
    return errors_deg, notes


def require_energies(events: Events, keyword: str) -> Floats:
    """Every event's energy in its sample's unit. ``keyword`` is the option that needs it."""
    if events.energy is None or not events.has("energy"):
        raise DataError(
            f"{format_option(keyword)} needs every event's energy: "
            f"name its column with {format_option('columns', {'energy': 'NAME'})}"
        )
    return events.energy


def get_gev_per_unit(events: Events) -> Floats:
    """Each sample's energy unit in GeV, for use with a response. No unit is taken as GeV."""
    units = [sample.energy_unit or "GeV" for sample in events.samples]
    if unknown_units := [unit for unit in units if unit not in GEV_PER]:
        raise DataError(
            f"{format_option('response')} needs energies in a unit such as GeV, not "
            f"{unknown_units[0]}: give {format_option('columns', {'energy': 'NAME'})}"
        )
    return np.array([GEV_PER[unit] for unit in units])
