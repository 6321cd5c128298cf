"""The window radius that optimises the discovery potential for a point source."""

import math
from statistics import NormalDist

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.density import Density
from skysift.events.observables import fill_angular_errors
from skysift.limits import check_limit
from skysift.option_names import format_option
from skysift.sky.geometry import compute_cap_area_sr
from skysift.sky.raster import expand_columns
from skysift.stats.sigma import convert_sigma_to_p

ASSUMED_ERROR_DEG = 0.5
MAX_PAIRS = 1e11
_TARGET_SIGMA = 3.0
_ERROR_QUANTILES = (np.arange(32) + 0.5) / 32
# The scanned radii, in units of the median angular error.
_LOG_RADII = np.linspace(np.log(0.5), np.log(8.0), 25)
# The floor equals that of the `radius` option. A grid's memory grows as 1 / radius.
_MIN_RADIUS_RAD, _MAX_RADIUS_RAD = np.radians([0.001, 60.0])


def to_squared_chord(radius_rad: Floats) -> Floats:
    """Return the squared chord of an angle, for comparison with those of unit vectors.

    A margin of 1e-11 keeps rounded directions that lie exactly on the boundary inside.
    """
    return (2 * np.sin(radius_rad / 2) + 1e-11) ** 2


def compute_mean_level(density: Density) -> float:
    """Return the event-weighted mean density, in events per steradian."""
    counts = density.counts()
    return float((counts * expand_columns(density.level, counts.shape[1])).sum() / density.total)


def estimate_pair_count(density: Density, radius_rad: Floats | float) -> Floats:
    """Estimate the number of event pairs closer than `radius_rad`."""
    neighbours = np.minimum(
        compute_mean_level(density) * compute_cap_area_sr(radius_rad), density.total
    )
    return density.total * neighbours / 2


def check_pair_count(density: Density, radius_rad: float) -> None:
    if density.total**2 / 2 > MAX_PAIRS:
        quantity = f"pairs within {format_option('radius', round(math.degrees(radius_rad), 9))}"
        check_limit(quantity, float(estimate_pair_count(density, radius_rad)), MAX_PAIRS)


def get_psf_widths_rad(background: Background, event_indices: Ints) -> Floats:
    """Return quantiles of the events' angular errors, with the rounding step in quadrature."""
    errors = fill_angular_errors(background.events)[event_indices]
    known = errors[errors > 0]
    widths = np.quantile(known, _ERROR_QUANTILES) if len(known) else [ASSUMED_ERROR_DEG]
    return np.hypot(np.radians(widths), background.resolution_rad / 2)


def optimize_radius_rad(
    levels: Floats, widths_rad: Floats, trials_factor: float, broadening: float = 1.0
) -> Floats:
    """Return, for each background density, the radius that needs the fewest signal events.

    The target is a 3 sigma discovery potential after `trials_factor` independent windows.
    `broadening` widens the source, for windows that are not centred on it.
    """
    widths_rad, scale = broadening * widths_rad, broadening * np.median(widths_rad)
    radii = scale * np.exp(_LOG_RADII)
    contained = 1 - np.exp(-0.5 * (radii[:, None] / widths_rad) ** 2).mean(axis=1)
    expected = np.maximum(levels[:, None] * np.pi * radii**2, 1e-9)
    sigma = -NormalDist().inv_cdf(convert_sigma_to_p(_TARGET_SIGMA) / trials_factor)
    # The critical count is an integer: a Poisson median reaches it from a mean 2/3 higher.
    n_signal = (_solve_critical_count(expected, sigma) + 2 / 3 - expected) / contained
    optimum = scale * np.exp(_interpolate_minimum(_LOG_RADII, n_signal))
    return optimum.clip(_MIN_RADIUS_RAD, _MAX_RADIUS_RAD)


def format_radius_note(background: Background, radii_rad: Floats | list[float]) -> str:
    low, high = (f"{np.degrees(radius):.2g}" for radius in (np.min(radii_rad), np.max(radii_rad)))
    origin = (
        "the events' angular errors"
        if np.any(fill_angular_errors(background.events) > 0)
        else f"an assumed angular error of {ASSUMED_ERROR_DEG:g} deg, since the events have none"
    )
    floor = ", and raised to the floor" if np.min(radii_rad) <= _MIN_RADIUS_RAD else ""
    return (
        f"The radius, {low if low == high else f'{low} to {high}'} deg, was chosen for a point "
        f"source from the background and {origin}{floor}. {format_option('radius')} sets it."
    )


def _solve_critical_count(expected: Floats, sigma: float) -> Floats:
    """Solve n ln(n / expected) - n + expected = sigma^2 / 2 by Newton's method, from above."""
    count = expected + sigma * np.sqrt(expected) + sigma**2 / 2
    for _ in range(6):
        count = (count - expected + sigma**2 / 2) / np.log(count / expected)
    return count


def _interpolate_minimum(steps: Floats, curves: Floats) -> Floats:
    """Return the vertex of a parabola through each curve's minimum, continuous in the data."""
    middle = curves.argmin(axis=1).clip(1, len(steps) - 2)
    left, centre, right = (curves[np.arange(len(curves)), middle + k] for k in (-1, 0, 1))
    shift = (left - right) / (2 * np.maximum(left - 2 * centre + right, 1e-12))
    return steps[middle] + shift.clip(-1, 1) * (steps[1] - steps[0])
