"""A spatial index of one trial's events, and their signal-to-background density ratios."""

from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.density import get_level
from skysift.jit import fast_kernel, inlined, kernel
from skysift.likelihood.point_spread import Mixtures
from skysift.sky.cells import (
    Cells,
    allocate_runs,
    compute_sin_cos,
    find_runs,
    index_sky,
    to_vectors,
)
from skysift.sky.geometry import TURN

#: A kernel is truncated at this many widths, which omits 4e-6 of its probability.
CUTOFF_WIDTHS = 5.0
# Mixtures extend much further, so for speed they end sooner. This omits 3e-4.
_MIXTURE_CUTOFF_WIDTHS = 4.0
_BAND_RAD = 0.03
X, Y, Z, VARIANCE, INVERSE_DENSITY, RA, DEC, PSF_CLASS = range(8)
# The rows of gathered neighbours: X, Y, Z, and then these two for each component.
_CONCENTRATION, _PEAK = 3, 4


class StaticEventData(NamedTuple):
    """Event properties that are the same in every trial. Events with large errors come last."""

    #: The events' columns in a batch.
    columns: Ints
    variance: Floats
    #: Each event's row of `Mixtures.weights`.
    psf_class: Ints
    #: The leading events that are spatially indexed, and their largest variance.
    indexed_count: int
    max_indexed_variance: float
    #: The table of the background's events per steradian.
    density_level: Floats
    #: An event's row of spectral weights is the sum of its entries in these two.
    category: Ints
    category_by_dec: Ints


class IndexedEvents(NamedTuple):
    """One trial's events: first those of `cells`, in its order, then those with large errors."""

    cells: Cells
    max_indexed_variance: float
    #: A row for each event; the columns are named above.
    table: Floats
    category: Ints


class SignalTables(NamedTuple):
    """The kernels' form of a Gaussian source of one width, with a grid of spectral models."""

    variance: float
    #: The expected sum of the kernels, by declination and RA. Empty for a compact source,
    #: whose kernel is divided by the background at each event instead.
    norm: Floats
    #: The factor from TS to the channel's score, in a table like `norm`.
    ts_scale: Floats
    #: Weights by event category and spectral model. A single 1 where no spectrum is fitted.
    weights: Floats
    #: The number of events in the whole sky.
    event_count: float
    psf: Mixtures


@kernel
def index_events(static: StaticEventData, ra_rad: Floats, dec_rad: Floats) -> IndexedEvents:
    count, indexed_count = len(static.columns), static.indexed_count
    ra, dec = np.empty(count), np.empty(count)
    for i in range(count):
        ra[i], dec[i] = ra_rad[static.columns[i]], dec_rad[static.columns[i]]
    cells = index_sky(ra[:indexed_count], dec[:indexed_count], _BAND_RAD)
    x, y, z = to_vectors(ra[indexed_count:], dec[indexed_count:])
    table, category = np.empty((count, 8)), np.empty(count, np.int32)
    for i in range(count):
        if i < indexed_count:
            j = cells.order[i]
            table[i, X], table[i, Y], table[i, Z] = cells.x[i], cells.y[i], cells.z[i]
        else:
            j, k = i, i - indexed_count
            table[i, X], table[i, Y], table[i, Z] = x[k], y[k], z[k]
        table[i, VARIANCE], table[i, RA], table[i, DEC] = static.variance[j], ra[j], dec[j]
        table[i, PSF_CLASS] = static.psf_class[j]
        table[i, INVERSE_DENSITY] = 1 / get_level(static.density_level, ra[j], dec[j])
        category[i] = static.category[j] + get_level(static.category_by_dec, ra[j], dec[j])
    return IndexedEvents(cells, static.max_indexed_variance, table, category)


@inlined
def to_unit_vector(ra_rad: float, dec_rad: float) -> tuple[float, float, float]:
    sin_ra, cos_ra = compute_sin_cos(ra_rad)
    sin_dec, cos_dec = compute_sin_cos(dec_rad)
    return cos_dec * cos_ra, cos_dec * sin_ra, sin_dec


@inlined
def compute_peak_density(concentration: float) -> float:
    """The central density of a von Mises-Fisher distribution: a Gaussian on the sphere."""
    return concentration / TURN / (1.0 if concentration > 15 else -np.expm1(-2 * concentration))


@inlined
def get_cutoff_widths(component_count: int) -> float:
    """The number of widths at which each component of a kernel is truncated."""
    return CUTOFF_WIDTHS if component_count == 1 else _MIXTURE_CUTOFF_WIDTHS


@inlined
def _compute_variance(
    event_variance: float, relative_variance: float, max_tail_variance: float
) -> float:
    """One component's variance, as in `Mixtures.compute_variances`."""
    return min(event_variance * relative_variance, max(event_variance, max_tail_variance))


@fast_kernel
def gather_neighbours(
    events: IndexedEvents, signal: SignalTables, ra_rad: float, dec_rad: float, margin_rad: float
) -> tuple[Floats, Ints]:
    """The events whose kernels extend to within `margin_rad` of a direction, and their rows."""
    table, runs = events.table, allocate_runs(events.cells)
    weights, relative_variances, max_tail = signal.psf
    widest, cutoff = relative_variances[-1], get_cutoff_widths(len(relative_variances))
    max_variance = _compute_variance(events.max_indexed_variance, widest, max_tail)
    chord = cutoff * np.sqrt(max_variance + signal.variance) + margin_rad
    run_count = find_runs(events.cells, ra_rad, dec_rad, 2 * np.arcsin(min(chord / 2, 1.0)), runs)
    indexed_count = len(events.cells.order)
    capacity = len(table) - indexed_count
    for run in range(run_count):
        capacity += runs[run, 1] - runs[run, 0]
    rows, count = np.empty(capacity + 1, np.int64), 0
    x, y, z = to_unit_vector(ra_rad, dec_rad)
    for run in range(run_count + 1):
        first, stop = indexed_count, len(table)
        if run < run_count:
            first, stop = runs[run, 0], runs[run, 1]
        for i in range(first, stop):
            squared_chord = (table[i, X] - x) ** 2 + (table[i, Y] - y) ** 2 + (table[i, Z] - z) ** 2
            # (cutoff + margin)^2 is at most this, which needs no square root.
            variance = _compute_variance(table[i, VARIANCE], widest, max_tail) + signal.variance
            limit = 1.25 * cutoff**2 * variance + 5 * margin_rad**2
            rows[count] = i
            count += squared_chord <= limit
    neighbours = np.empty((3 + 2 * len(relative_variances), count))
    for k in range(count):
        i = rows[k]
        neighbours[X, k], neighbours[Y, k], neighbours[Z, k] = table[i, X], table[i, Y], table[i, Z]
        scale = table[i, INVERSE_DENSITY] if signal.norm.size == 0 else 1.0
        for j in range(len(relative_variances)):
            variance = _compute_variance(table[i, VARIANCE], relative_variances[j], max_tail)
            concentration = 1 / (variance + signal.variance)
            weight = weights[np.uint32(table[i, PSF_CLASS]), j]
            neighbours[_CONCENTRATION + 2 * j, k] = concentration
            neighbours[_PEAK + 2 * j, k] = compute_peak_density(concentration) * scale * weight
    return neighbours, rows[:count]


@kernel
def get_categories(events: IndexedEvents, rows: Ints) -> Ints:
    category = np.empty(len(rows), np.int32)
    for k in range(len(rows)):
        category[k] = events.category[rows[k]]
    return category


@fast_kernel
def compute_ratios(neighbours: Floats, x: float, y: float, z: float, scale: float) -> Floats:
    """Each gathered event's kernel at a direction, times `scale`."""
    ratio = np.zeros(neighbours.shape[1])
    xs, ys, zs = neighbours[X], neighbours[Y], neighbours[Z]
    max_exponent = get_cutoff_widths((len(neighbours) - _CONCENTRATION) // 2) ** 2 / 2
    for row in range(_CONCENTRATION, len(neighbours), 2):
        concentration, peak = neighbours[row], neighbours[row + 1]
        for i in range(len(ratio)):
            t = concentration[i] * ((xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2) / 2
            # exp(-t) as a short series in t / 128, squared seven times: libm's would not vectorise.
            u = min(t, max_exponent) / -128
            value = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120)))))
            for _ in range(7):
                value *= value
            ratio[i] += value * peak[i] if t < max_exponent else 0.0
    for i in range(len(ratio)):
        ratio[i] *= scale
    return ratio


def compute_row_centres(rows: int) -> Floats:
    """The declinations of the rows of a table for `interpolate_table`."""
    return ((np.arange(rows) + 0.5) / rows - 0.5) * np.pi


@kernel
def interpolate_table(table: Floats, ra_rad: float, dec_rad: float) -> float:
    """A table of values at the centres of equal steps in declination and RA, read bilinearly."""
    rows, columns = table.shape
    row_position = min(max((dec_rad / np.pi + 0.5) * rows - 0.5, 0.0), rows - 1.0)
    row = min(int(row_position), rows - 2)
    column_position = (ra_rad / TURN + 1) * columns - 0.5
    west, east = int(column_position) % columns, (int(column_position) + 1) % columns
    fraction = column_position - int(column_position)
    below = table[row, west] + fraction * (table[row, east] - table[row, west])
    above = table[row + 1, west] + fraction * (table[row + 1, east] - table[row + 1, west])
    return below + (row_position - row) * (above - below)
