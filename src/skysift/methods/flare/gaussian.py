"""The best Gaussian in time, by expectation maximisation.

With g_i = exp(-z_i^2 / 2) and E the integral of g over the exposure, the M step maximises
sum_i m_i ln g_i - (n - 1) ln E, for memberships m_i of sum n. The 1 is the duration's penalty.
Gaps and the ends of the data leave that no closed form, so the step matches its moments to first
order, which is exact where the exposure is uniform.
"""

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.jit import kernel
from skysift.likelihood.maximize import fit_spectrum
from skysift.likelihood.neighbours import SignalTables
from skysift.methods.flare.series import (
    SCORE,
    Series,
    TimeTables,
    compute_window_exposures,
    make_fit,
)

# The profile is truncated at this many sigma, and integrated in this many cells.
_MAX_Z, _CELL_COUNT = 5.0, 64
_MAX_ITERATIONS, _TOLERANCE = 60, 2e-3
_MAX_VARIANCE_FACTOR = 4.0
# The standard deviation with which a box seeds a Gaussian, as a fraction of its length.
_SEED_SIGMA_FRACTION = 0.4


@kernel
def compute_moments(
    tables: TimeTables, series: Series, centre: float, sigma: float
) -> tuple[float, float, float]:
    """The profile's exposure, and the means of z and z^2 for the events that it gives."""
    low = max(centre - _MAX_Z * sigma, tables.knots_mjd[0])
    step = (min(centre + _MAX_Z * sigma, tables.knots_mjd[-1]) - low) / _CELL_COUNT
    edges = np.empty(_CELL_COUNT + 1)
    for k in range(len(edges)):
        edges[k] = low + k * step
    exposures = compute_window_exposures(tables, series, edges)
    total = first = second = 0.0
    for k in range(_CELL_COUNT):
        z = (low + (k + 0.5) * step - centre) / sigma
        weight = exposures[k] * np.exp(-0.5 * z * z)
        total, first, second = total + weight, first + weight * z, second + weight * z * z
    if total < tables.min_exposure:
        return tables.min_exposure, 0.0, 1.0
    return total, first / total, second / total


@kernel
def _run_em(
    tables: TimeTables, series: Series, signal: SignalTables, centre: float, sigma: float
) -> Floats:
    mjd, weights = series.mjd, signal.weights
    best = make_fit(series, -np.inf, 0.0, 0.0, 0.0, 0.0)
    buffer, fixed_column = np.empty(len(mjd)), np.int64(-1)
    for _ in range(_MAX_ITERATIONS):
        centre = min(max(centre, tables.knots_mjd[0]), tables.knots_mjd[-1])
        sigma = min(max(sigma, tables.min_duration / 2), tables.max_duration / 2)
        exposure, mean_z, mean_square_z = compute_moments(tables, series, centre, sigma)
        first = count = 0
        for i in range(len(mjd)):
            z = (mjd[i] - centre) / sigma
            first += z <= -_MAX_Z
            if abs(z) < _MAX_Z:
                buffer[count] = series.ratio[i] * np.exp(-0.5 * z * z) / exposure
                count += 1
        ratio, category = buffer[:count], series.category[first : first + count]
        ts, n_signal, column = fit_spectrum(
            ratio, category, weights, fixed_column, signal.event_count
        )
        score = ts + 2 * np.log(exposure)
        has_converged = score < best[SCORE] + _TOLERANCE
        if score > best[SCORE]:
            best = make_fit(series, score, n_signal, float(column), centre - sigma, centre + sigma)
        if has_converged and fixed_column < 0:
            break
        # The spectrum, which is slow to fit, is refitted only when the rest has converged.
        fixed_column = np.int64(-1 if has_converged else column)

        odds_scale = n_signal / (1 - n_signal / signal.event_count)
        total = sum_z = sum_square_z = 0.0
        for i in range(count):
            odds = odds_scale * ratio[i] * weights[category[i], column]
            membership, z = odds / (1 + odds), (mjd[first + i] - centre) / sigma
            total += membership
            sum_z, sum_square_z = sum_z + membership * z, sum_square_z + membership * z * z
        factor = _MAX_VARIANCE_FACTOR
        if total > 1:
            factor = min(sum_square_z / ((total - 1) * mean_square_z), factor)
        if total > 0:
            centre += sigma * (sum_z - max(total - 1, 0.0) * mean_z) / total
        sigma *= np.sqrt(factor)
    return best


@kernel
def fit_gaussian(tables: TimeTables, series: Series, signal: SignalTables, seeds: Ints) -> Floats:
    """`seeds` are the first and last events of boxes."""
    best = make_fit(series, -np.inf, 0.0, 0.0, 0.0, 0.0)
    for seed in range(len(seeds)):
        start, stop = series.mjd[seeds[seed, 0]], series.mjd[seeds[seed, 1]]
        sigma = _SEED_SIGMA_FRACTION * (stop - start)
        fit = _run_em(tables, series, signal, (start + stop) / 2, sigma)
        if fit[SCORE] > best[SCORE]:
            best = fit
    return best
