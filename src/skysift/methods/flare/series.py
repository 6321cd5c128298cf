"""The events near one position in order of time, and the exposure that a time window holds."""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import inlined, kernel
from skysift.likelihood.neighbours import (
    IndexedEvents,
    SignalTables,
    StaticEventData,
    compute_ratios,
    gather_neighbours,
    get_categories,
    interpolate_table,
    to_unit_vector,
)

#: The columns of a table of fits. START and STOP are MJDs: one sigma for a Gaussian.
SCORE, N_SIGNAL, SPECTRUM, START, STOP, FIT_RA, FIT_DEC = range(7)
FIT_SIZE = 7
_TURNS_PER_DAY = 1.00273781191135448


class TimeTables(NamedTuple):
    """How a steady source's events are distributed in time, and the durations to search."""

    knots_mjd: Floats
    #: The fraction of each sample's events before each knot, as (knots, samples).
    cumulative: Floats
    #: Each sample's fraction of a steady source's events, as (declination bands, samples).
    sample_fractions: Floats
    #: The integral over hour angle, in turns, of the relative acceptance minus 1, for each band.
    acceptance_integral: Floats
    #: The Earth's rotation angle at the first knot, in turns.
    first_rotation: float
    min_duration: float
    max_duration: float
    #: The floor on a window's exposure, for one that lies almost wholly in a gap.
    min_exposure: float
    #: The spectra with which windows are seeded, as columns of the spectral weights.
    seed_columns: Ints


class Series(NamedTuple):
    """The events near a position, in order of time."""

    mjd: Floats
    #: The signal-to-background ratio of the direction alone, and the row of spectral weights.
    ratio: Floats
    category: Ints
    #: The events' rows in the `IndexedEvents`.
    rows: Ints
    ra: float
    dec: float


@inlined
def get_band(tables: TimeTables, dec: float) -> int:
    band_count = len(tables.sample_fractions)
    return min(int((dec / np.pi + 0.5) * band_count), band_count - 1)


@kernel
def compute_cumulative_exposure(tables: TimeTables, dec: float, mjd: Floats) -> Floats:
    """The fraction of a steady source's events that arrives before each time."""
    knots, cumulative = tables.knots_mjd, tables.cumulative
    fractions, exposure = tables.sample_fractions[get_band(tables, dec)], np.zeros(len(mjd))
    for i in range(len(mjd)):
        low, high = 0, len(knots) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if knots[middle] <= mjd[i] else (low, middle)
        position = min(max((mjd[i] - knots[low]) / (knots[high] - knots[low]), 0.0), 1.0)
        for sample in range(len(fractions)):
            below, above = cumulative[low, sample], cumulative[high, sample]
            exposure[i] += fractions[sample] * (below + position * (above - below))
    return exposure


@kernel
def compute_local_acceptance(
    tables: TimeTables, series: Series, start: float, stop: float
) -> float:
    """The position's mean acceptance between two times, relative to that over a sidereal day."""
    integral = tables.acceptance_integral[get_band(tables, series.dec)]
    first = tables.first_rotation - series.ra / (2 * np.pi)
    first += (start - tables.knots_mjd[0]) * _TURNS_PER_DAY
    turns, difference = max((stop - start) * _TURNS_PER_DAY, 1e-6), 0.0
    for end in range(2):
        position = (first + end * turns) % 1 * (len(integral) - 1)
        column = min(int(position), len(integral) - 2)
        step = integral[column + 1] - integral[column]
        difference = integral[column] + (position - column) * step - difference
    return 1 + difference / turns


@kernel
def compute_window_exposures(tables: TimeTables, series: Series, edges_mjd: Floats) -> Floats:
    """The fraction of a steady source's events that arrives between consecutive edges."""
    cumulative = compute_cumulative_exposure(tables, series.dec, edges_mjd)
    exposures = np.empty(len(edges_mjd) - 1)
    for i in range(len(exposures)):
        acceptance = compute_local_acceptance(tables, series, edges_mjd[i], edges_mjd[i + 1])
        exposures[i] = (cumulative[i + 1] - cumulative[i]) * acceptance
    return exposures


@kernel
def order_times(static: StaticEventData, events: IndexedEvents, mjd: Floats) -> Floats:
    """One trial's times, in the order of the rows of `events`."""
    order, ordered = events.cells.order, np.empty(len(static.columns))
    for row in range(len(ordered)):
        ordered[row] = mjd[static.columns[order[row] if row < len(order) else row]]
    return ordered


@kernel
def gather_series(
    events: IndexedEvents, mjd: Floats, signal: SignalTables, ra: float, dec: float
) -> Series:
    """`mjd` comes from `order_times`."""
    neighbours, rows = gather_neighbours(events, signal, ra, dec, np.float64(0))
    norm = interpolate_table(signal.norm, ra, dec) if signal.norm.size else 1.0
    x, y, z = to_unit_vector(ra, dec)
    ratio = compute_ratios(neighbours, x, y, z, 1 / norm)
    times, count = np.empty(len(rows)), 0
    for k in range(len(rows)):
        times[count], rows[count], ratio[count] = mjd[rows[k]], rows[k], ratio[k]
        count += ratio[count] > 0
    order = np.argsort(times[:count])
    sorted_times, sorted_ratio, sorted_rows = np.empty(count), np.empty(count), rows[:count].copy()
    for k in range(count):
        j = order[k]
        sorted_times[k], sorted_ratio[k], sorted_rows[k] = times[j], ratio[j], rows[j]
    return Series(
        sorted_times, sorted_ratio, get_categories(events, sorted_rows), sorted_rows, ra, dec
    )


@kernel
def weight_ratios(series: Series, signal: SignalTables, column: int) -> Floats:
    """Each event's time-integrated signal-to-background ratio, for one spectrum."""
    weighted = np.empty(len(series.ratio))
    for i in range(len(weighted)):
        weighted[i] = series.ratio[i] * signal.weights[series.category[i], column]
    return weighted


@kernel
def make_fit(
    series: Series, score: float, count: float, column: float, start: float, stop: float
) -> Floats:
    fit = np.empty(FIT_SIZE)
    fit[SCORE], fit[N_SIGNAL], fit[SPECTRUM] = score, count, column
    fit[START], fit[STOP], fit[FIT_RA], fit[FIT_DEC] = start, stop, series.ra, series.dec
    return fit
