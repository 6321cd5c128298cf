"""Flares anywhere on the sky: each event seeds a position and a time, and the best are fitted."""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import fast_kernel, kernel
from skysift.likelihood.neighbours import (
    DEC,
    INVERSE_DENSITY,
    RA,
    VARIANCE,
    IndexedEvents,
    SignalTables,
    X,
    Y,
    Z,
    to_unit_vector,
)
from skysift.methods.flare.fitting import Profiles, compute_time_weights, fit_profiles
from skysift.methods.flare.series import (
    FIT_DEC,
    FIT_RA,
    FIT_SIZE,
    N_SIGNAL,
    SCORE,
    SPECTRUM,
    Series,
    TimeTables,
    compute_cumulative_exposure,
    gather_series,
    weight_ratios,
)
from skysift.sky.cells import allocate_runs, find_runs
from skysift.sky.geometry import TURN

_DURATION_FACTOR = 4.0
# A seed's neighbours lie within this many widths, and its own position error counts this much.
_SEED_RADIUS_WIDTHS, _SEED_VARIANCE_FRACTION = 3.0, 0.5
# An event within this many widths of a fitted position is not fitted again.
_DUPLICATE_RADIUS_WIDTHS = 1.2
_MAX_POSITION_STEPS, _MAX_ROUNDS, _TOLERANCE = 8, 4, 0.02


@fast_kernel
def _score_windows(
    tables: TimeTables, dec: float, centre: float, offsets: Floats, ratios: Floats
) -> float:
    """The approximate log likelihood ratio of the best window around one event.

    `offsets` and `ratios` are the neighbours' distances in time and their weights. Each shorter
    window overwrites them with those that it holds.
    """
    information = 1e-300
    for i in range(len(ratios)):
        information += ratios[i] * ratios[i]
    best, count, window = -np.inf, len(ratios), np.empty(2)
    half_width = min(tables.max_duration / 2, tables.knots_mjd[-1] - tables.knots_mjd[0])
    while True:
        previous_count, count, max_offset = count, 0, 0.0
        for i in range(previous_count):
            offset = offsets[i]
            offsets[count], ratios[count] = offset, ratios[i]
            count += offset <= half_width
            max_offset = max(max_offset, offset if offset <= half_width else 0.0)
        half_width = max(max_offset, tables.min_duration / 2)
        window[0], window[1] = centre - half_width, centre + half_width
        cumulative = compute_cumulative_exposure(tables, dec, window)
        exposure = max(cumulative[1] - cumulative[0], tables.min_exposure)
        # About the number of events at which a flare of this duration becomes significant.
        n_signal = 2 + 3 * np.sqrt(exposure / information)
        rate, value, product = n_signal / exposure, -n_signal, exposure
        for i in range(count):
            product *= 1 + rate * ratios[i]
            if product > 1e200:
                value, product = value + np.log(product), 1.0
        best = max(best, value + np.log(product))
        if count <= 1 or half_width <= tables.min_duration / 2:
            return best
        half_width /= _DURATION_FACTOR


@fast_kernel
def score_seeds(
    tables: TimeTables,
    events: IndexedEvents,
    mjd: Floats,
    signal: SignalTables,
    typical_variance: float,
    max_variance: float,
) -> Floats:
    """For each indexed event of at most `max_variance`, the score of a flare centred on it."""
    cells, table, count = events.cells, events.table, len(events.cells.order)
    xs, ys, zs, column_count = cells.x, cells.y, cells.z, len(tables.seed_columns)
    variances, weights = np.empty(count), np.empty((column_count, count))
    for i in range(count):
        variances[i] = table[i, VARIANCE] + signal.variance
        for k in range(column_count):
            weight = signal.weights[events.category[i], tables.seed_columns[k]]
            weights[k, i] = weight * table[i, INVERSE_DENSITY] / TURN
    scores, runs, rows = (
        np.full(count, -np.inf),
        allocate_runs(cells),
        np.empty(count + 1, np.int64),
    )
    kernels, offsets, ratios = np.empty(count + 1), np.empty(count), np.empty(count)
    for i in range(count):
        if table[i, VARIANCE] > max_variance:
            continue
        blur = _SEED_VARIANCE_FRACTION * variances[i]
        radius = _SEED_RADIUS_WIDTHS * np.sqrt(typical_variance + signal.variance + blur)
        neighbour_count, x, y, z = 0, xs[i], ys[i], zs[i]
        for run in range(find_runs(cells, table[i, RA], table[i, DEC], min(radius, np.pi), runs)):
            for j in range(runs[run, 0], runs[run, 1]):
                squared_chord = (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2
                rows[neighbour_count], kernels[neighbour_count] = j, squared_chord
                limit = min(radius**2, _SEED_RADIUS_WIDTHS**2 * 1.5 * (variances[j] + blur))
                neighbour_count += squared_chord <= limit
        for n in range(neighbour_count):
            concentration = 1 / (variances[rows[n]] + blur)
            # exp(-t) as (1 - t / 32)^32.
            value = 1 - kernels[n] * concentration / 64
            for _ in range(5):
                value *= value
            kernels[n] = value * concentration
        for k in range(column_count):
            for n in range(neighbour_count):
                offsets[n], ratios[n] = abs(mjd[rows[n]] - mjd[i]), kernels[n] * weights[k, rows[n]]
            value = _score_windows(
                tables, table[i, DEC], mjd[i], offsets[:neighbour_count], ratios[:neighbour_count]
            )
            scores[i] = max(scores[i], value)
    return scores


@kernel
def _move_position(
    events: IndexedEvents, signal: SignalTables, series: Series, time_weights: Floats, fit: Floats
) -> tuple[float, float]:
    """EM steps in the position alone, for Gaussian kernels."""
    table, rows = events.table, series.rows
    odds = weight_ratios(series, signal, np.int64(fit[SPECTRUM]))
    x0, y0, z0 = x, y, z = to_unit_vector(series.ra, series.dec)
    for _ in range(_MAX_POSITION_STEPS):
        sum_x, sum_y, sum_z = 1e-30 * x, 1e-30 * y, 1e-30 * z
        for k in range(len(rows)):
            if time_weights[k] > 0:
                event = table[rows[k]]
                concentration = 1 / (event[VARIANCE] + signal.variance)
                shift = event[X] * (x - x0) + event[Y] * (y - y0) + event[Z] * (z - z0)
                value = fit[N_SIGNAL] * odds[k] * time_weights[k] * np.exp(concentration * shift)
                weight = concentration * value / (1 + value)
                sum_x, sum_y = sum_x + weight * event[X], sum_y + weight * event[Y]
                sum_z += weight * event[Z]
        norm = np.sqrt(sum_x * sum_x + sum_y * sum_y + sum_z * sum_z)
        x, y, z = sum_x / norm, sum_y / norm, sum_z / norm
    return np.arctan2(y, x) % TURN, np.arctan2(z, np.hypot(x, y))


@kernel
def fit_seeds(
    tables: TimeTables,
    profiles: Profiles,
    events: IndexedEvents,
    mjd: Floats,
    signal: SignalTables,
    seed_rows: Ints,
    max_count: int,
) -> Floats:
    """Fits from up to `max_count` of the seeds that are distinct, as (profiles, fits, columns)."""
    fits, count = np.empty((len(profiles.kinds), max_count, FIT_SIZE)), 0
    vectors = np.empty((max_count, 3))
    for row in seed_rows:
        seed, is_duplicate = events.table[row], False
        limit = _DUPLICATE_RADIUS_WIDTHS**2 * (seed[VARIANCE] + signal.variance)
        for x, y, z in vectors[:count]:
            is_duplicate |= (seed[X] - x) ** 2 + (seed[Y] - y) ** 2 + (seed[Z] - z) ** 2 < limit
        if is_duplicate:
            continue
        ra, dec = seed[RA], seed[DEC]
        for k, kind in enumerate(profiles.kinds):
            best = fits[k, count]
            best[SCORE] = -np.inf
            for _ in range(_MAX_ROUNDS):
                series = gather_series(events, mjd, signal, ra, dec)
                fit = fit_profiles(tables, profiles, profiles.kinds[k : k + 1], series, signal)[0]
                gain = fit[SCORE] - best[SCORE]
                for column in range(FIT_SIZE if gain > 0 else 0):
                    best[column] = fit[column]
                if gain < _TOLERANCE:
                    break
                time_weights = compute_time_weights(tables, profiles, kind, series, fit)
                ra, dec = _move_position(events, signal, series, time_weights, fit)
            ra, dec = best[FIT_RA], best[FIT_DEC]
        vectors[count, 0], vectors[count, 1], vectors[count, 2] = to_unit_vector(ra, dec)
        if (count := count + 1) == max_count:
            break
    return fits[:, :count]
