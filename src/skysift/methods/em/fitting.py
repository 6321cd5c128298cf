"""Fit one Gaussian on the sphere, using a window of nearby events that tracks the fit."""

import math
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats
from skysift.background.density import get_level
from skysift.jit import kernel
from skysift.methods.em import mixture
from skysift.methods.em.mixture import Gaussian, Model, Window
from skysift.sky.cells import Cells, allocate_runs, compute_sin_cos, find_runs, index_sky

#: Convergence thresholds on the objective's increase: for test statistics, and for reported fits.
TOLERANCE, FINE_TOLERANCE = 2e-3, 1e-5
_MAX_STEPS_PER_WINDOW = 25
_MAX_WINDOWS = 20
_WINDOW_MARGIN = 1.15
_MIN_N_SIGNAL = 0.02


class StaticData(NamedTuple):
    """Invariant under scrambling: `Density.level`, and two values for each selected event."""

    level: Floats
    precision: Floats
    hardness: Floats
    #: The size of the dataset, including events that the method did not select.
    event_count: float
    #: The upper bound of a window's radius.
    max_radius_rad: float


class IndexedEvents(NamedTuple):
    """One trial's events, with arrays in the order of the spatial index."""

    cells: Cells
    background: Floats
    precision: Floats
    hardness: Floats
    event_count: float
    max_radius_rad: float


class Fit(NamedTuple):
    ra_rad: float
    dec_rad: float
    #: In the tangent plane at the position above.
    gaussian: Gaussian
    model: Model
    #: The log likelihood ratio, and its sum with the log prior, which the fit maximises.
    llr: float = 0.0
    objective: float = 0.0
    steps: int = 0
    converged: bool = False


@kernel
def index_events(static: StaticData, ra: Floats, dec: Floats, band_rad: float) -> IndexedEvents:
    cells = index_sky(ra, dec, band_rad)
    count = len(ra)
    background, precision, hardness = np.empty(count), np.empty(count), np.empty(count)
    for index in range(count):
        i = cells.order[index]
        background[index] = get_level(static.level, ra[i], dec[i])
        precision[index], hardness[index] = static.precision[i], static.hardness[i]
    return IndexedEvents(
        cells, background, precision, hardness, static.event_count, static.max_radius_rad
    )


@kernel
def allocate_window(size: int) -> Window:
    rows = np.empty((6, size))
    return Window(np.empty(size, np.int32), rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])


@kernel
def fill_window(
    events: IndexedEvents, model: Model, ra: float, dec: float, radius_rad: float, window: Window
) -> int:
    """Fill the window with the events within a radius, and return their number.

    The projection is Lambert's, which keeps areas, so densities need no Jacobian.
    """
    cells, runs, count = events.cells, allocate_runs(events.cells), 0
    (sin_ra, cos_ra), (sin_dec, cos_dec) = compute_sin_cos(ra), compute_sin_cos(dec)
    min_cosine = math.cos(radius_rad)
    for run in range(find_runs(cells, ra, dec, radius_rad, runs)):
        for i in range(runs[run, 0], runs[run, 1]):
            equatorial = cells.x[i] * cos_ra + cells.y[i] * sin_ra
            cosine = equatorial * cos_dec + cells.z[i] * sin_dec
            if cosine >= min_cosine:
                scale = math.sqrt(2 / (1 + cosine))
                window.event_index[count] = i
                window.east[count] = scale * (cells.y[i] * cos_ra - cells.x[i] * sin_ra)
                window.north[count] = scale * (cells.z[i] * cos_dec - equatorial * sin_dec)
                window.background[count] = events.background[i]
                window.precision[count] = events.precision[i] if model.uses_errors else 1.0
                window.hardness[count] = events.hardness[i]
                count += 1
    return count


@kernel
def get_support_rad(events: IndexedEvents, model: Model, theta: Gaussian) -> float:
    """Return the distance from the tangent point beyond which the density is negligible."""
    half_trace = 0.5 * (theta.xx + theta.yy)
    major_variance = theta.variance * (half_trace + math.sqrt(max(half_trace**2 - 1, 0.0)))
    contrast = 2 * theta.n_signal / (theta.variance * events.event_count)
    radius = model.error_spread * math.sqrt(major_variance * (16 + 2 * math.log1p(contrast)))
    return min(radius + math.hypot(theta.east, theta.north), events.max_radius_rad)


@kernel
def move_tangent_point(ra: float, dec: float, theta: Gaussian) -> tuple[float, float, Gaussian]:
    """Move the tangent point to the Gaussian's mean, and rotate its shape with the axes."""
    east, north = theta.east, theta.north
    squared = east * east + north * north
    if squared == 0:
        return ra, dec, theta
    radial, tangential = 1 - squared / 2, math.sqrt(1 - squared / 4)
    sin_dec, cos_dec = compute_sin_cos(dec)
    equatorial = radial * cos_dec - tangential * north * sin_dec
    new_dec = math.atan2(
        radial * sin_dec + tangential * north * cos_dec, math.hypot(equatorial, tangential * east)
    )
    step = math.atan2(tangential * east, equatorial)
    # The meridians converge by this angle (Napier's analogy): a half turn across a pole.
    rotation = 2 * math.atan2(
        math.sin(step / 2) * math.sin((new_dec + dec) / 2),
        math.cos(step / 2) * math.cos((new_dec - dec) / 2),
    )
    sine, cosine = compute_sin_cos(2 * rotation)
    mean, skew = 0.5 * (theta.xx + theta.yy), 0.5 * (theta.xx - theta.yy)
    skew, xy = skew * cosine + theta.xy * sine, theta.xy * cosine - skew * sine
    moved = Gaussian(
        theta.n_signal, 0.0, 0.0, theta.variance, mean + skew, xy, mean - skew, theta.hardness
    )
    return (ra + step) % math.tau, new_dec, moved


@kernel
def fit_gaussian(events: IndexedEvents, start: Fit, tolerance: float, window: Window) -> Fit:
    """Run EM steps until one raises the objective by less than `tolerance`."""
    ra, dec, theta, model = start.ra_rad, start.dec_rad, start.gaussian, start.model
    llr, objective, steps, converged = 0.0, 0.0, start.steps, False
    for _ in range(_MAX_WINDOWS):
        radius = min(_WINDOW_MARGIN * get_support_rad(events, model, theta), events.max_radius_rad)
        count = fill_window(events, model, ra, dec, radius, window)
        updated, objective = theta, -math.inf
        for _ in range(_MAX_STEPS_PER_WINDOW):
            theta, previous = updated, objective
            llr, updated = mixture.run_em_step(window, count, events.event_count, model, theta)
            objective = llr + mixture.compute_log_prior(model, theta)
            steps += 1
            converged = objective - previous < tolerance or theta.n_signal < _MIN_N_SIGNAL
            if converged:
                break
        converged &= (
            theta.n_signal < _MIN_N_SIGNAL or get_support_rad(events, model, theta) <= radius
        )
        ra, dec, theta = move_tangent_point(ra, dec, theta)
        if converged:
            break
    return Fit(ra, dec, theta, model, llr, objective, steps, converged)


@kernel
def estimate_detectable_count(width_rad: float, background: float) -> float:
    """Estimate n_signal of a marginally significant source, for seeds and initial values."""
    return 3 + 4 * math.sqrt(4 * math.pi * width_rad**2 * background)


@kernel
def make_initial_fit(
    static: StaticData, model: Model, ra: float, dec: float, width_rad: float
) -> Fit:
    """Return a circular Gaussian as the starting point of a fit."""
    n_signal = estimate_detectable_count(width_rad, get_level(static.level, ra, dec))
    n_signal = min(n_signal if model.fit_position else n_signal / 2, static.event_count / 2)
    theta = Gaussian(n_signal, 0.0, 0.0, width_rad**2, 1.0, 0.0, 1.0, model.prior_hardness)
    return Fit(ra, dec, theta, model, 0.0, 0.0, 0, False)


@kernel
def evaluate_densities(window: Window, count: int, theta: Gaussian) -> Floats:
    densities = np.empty(count)
    for i in range(count):
        densities[i] = mixture.evaluate_density(window, i, theta)
    return densities


@kernel
def fit_seed(
    events: IndexedEvents,
    static: StaticData,
    model: Model,
    seed: tuple[float, float, float],
    window: Window,
) -> Fit:
    """Fit from a seed's RA, declination and width. One call avoids boxing the initial fit."""
    start = make_initial_fit(static, model, seed[0], seed[1], seed[2])
    return fit_gaussian(events, start, TOLERANCE, window)
