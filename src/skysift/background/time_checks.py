"""Whether a sample's times can be drawn from its `TimeDensity`."""

import numpy as np

from skysift.arrays import Bools, Floats
from skysift.background.streams import Stream, make_generator
from skysift.background.time_density import TimeDensity, are_hour_angles_uniform
from skysift.errors import BackgroundError
from skysift.events.table import Events
from skysift.option_names import format_option
from skysift.sky.geometry import TURN, compute_earth_rotation_rad, to_unit_vectors

_MAX_STEP_DAYS = 0.05
# In mean spacings. A burst is a run of at least three short spacings.
_SHORT_SPACING, _MIN_BURST_SPACINGS, _MAX_BURSTS = 0.25, 3, 3
# A mismatch counts if it is both this significant and this large a fraction.
_MAX_SIGMAS, _TOLERANCE = 2.5, 0.05
# Chi-squared with two degrees of freedom exceeds this with probability 0.001.
_MAX_HARMONIC_POWER = 13.8
# Across a field of this radius, all directions have about the same exposure at each moment.
_MAX_FIELD_RADIUS_DEG = 10.0


def find_rate_mismatch(density: TimeDensity) -> str | None:
    """Why the times are not a Poisson process at the density's rate, bursts aside, or None."""
    if density.step_days > _MAX_STEP_DAYS:
        return f"they are rounded to {density.step_days:g} d"
    dither = make_generator(0, Stream.VALIDITY).uniform(-0.5, 0.5, len(density.sorted_mjd))
    mjd = np.sort(density.sorted_mjd + density.step_days * dither)
    mjd = mjd[~_find_burst_events(density.compute_cdf(mjd))]
    fractions, count = density.compute_cdf(mjd), len(mjd)

    probability = -np.expm1(-_SHORT_SPACING)
    expected = probability * (count - 1)
    excess = np.count_nonzero(np.diff(fractions) * count < _SHORT_SPACING) - expected
    # At a fixed total, the count of short spacings varies less than a binomial one.
    variance = expected * (1 - probability) - count * (_SHORT_SPACING * (1 - probability)) ** 2
    if excess > max(_MAX_SIGMAS * np.sqrt(max(variance, 1)), _TOLERANCE * expected):
        return "they are more clustered than the live time explains"

    bin_count = 4 * len(density.relative_rates)
    counts = np.histogram(fractions, bin_count, (0, 1))[0]
    excess = counts.var() / counts.mean() - 1
    if excess > max(2 * _MAX_SIGMAS * np.sqrt(2 / bin_count), _TOLERANCE**2 * counts.mean()):
        return "the rate changes faster than it can be measured"

    pmf = density.sidereal_pmf
    model_rad = (np.arange(len(pmf)) + 0.5) * TURN / len(pmf)
    residual = np.exp(1j * compute_earth_rotation_rad(mjd)).mean() - pmf @ np.exp(1j * model_rad)
    if 2 * count * abs(residual) ** 2 > _MAX_HARMONIC_POWER:
        return "the rate depends on sidereal time"
    return None


def check_times_are_independent(events: Events, name: str) -> None:
    """Refuse to draw times independently of directions if the field of view moves."""
    assert events.mjd is not None
    mean_vector = to_unit_vectors(events.ra_rad, events.dec_rad).mean(axis=0)
    if np.linalg.norm(mean_vector) > np.cos(np.radians(_MAX_FIELD_RADIUS_DEG / np.sqrt(2))):
        return
    if evidence := events.samples[events.sample[0]].uneven_exposure:
        raise BackgroundError(
            f"{name} is {evidence}, so its exposure in time depends on direction: search in "
            f"time within a small field, as with {format_option('cuts', 'disc:ra=,dec=,radius=5')}"
        )
    hour_angle_rad = compute_earth_rotation_rad(events.mjd) - events.ra_rad
    # A detector at a pole has only a weak pattern in azimuth, with no first harmonic.
    if abs(np.exp(1j * hour_angle_rad).mean()) > _TOLERANCE and not are_hour_angles_uniform(
        hour_angle_rad, events.dec_rad
    ):
        raise BackgroundError(
            f"the hour angles of {name} are not uniform, so a search in time needs trials that "
            f"keep them: give {format_option('scramble', 'time')}, and no other background"
        )


def _find_burst_events(sorted_fractions: Floats) -> Bools:
    """The events of the few longest runs of short spacings, except each run's first."""
    is_short = np.diff(sorted_fractions) * len(sorted_fractions) < _SHORT_SPACING
    starts, stops = np.flatnonzero(np.diff(is_short, prepend=0, append=0)).reshape(-1, 2).T
    is_burst = np.zeros(len(sorted_fractions), bool)
    for run in np.argsort(starts - stops, kind="stable")[:_MAX_BURSTS]:
        is_burst[starts[run] + 1 : stops[run] + 1] = stops[run] - starts[run] >= _MIN_BURST_SPACINGS
    return is_burst
