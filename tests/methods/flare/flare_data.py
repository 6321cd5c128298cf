"""Events for searches in time, simulated independently of the package."""

import numpy as np

from skysift import Events

LATITUDE_RAD, MAX_ZENITH_RAD = np.radians(-35.2), np.radians(70)
FIRST_MJD, SPAN_DAYS = 55000, 400
GAPS_MJD = (55100, 55130), (55250, 55260)
POSITION = 40.0, -50.0


def compute_sidereal_rad(mjd):
    return np.radians(280.46061837 + 360.98564736629 * (mjd - 51544.5))


def is_live(mjd, nights_only):
    in_gap = np.any([(mjd >= start) & (mjd < stop) for start, stop in GAPS_MJD], axis=0)
    in_span = (mjd >= FIRST_MJD) & (mjd < FIRST_MJD + SPAN_DAYS)
    return in_span & ~in_gap & ((mjd % 1 < 0.4) | (not nights_only))


def list_live_intervals(nights_only):
    days = FIRST_MJD + np.arange(SPAN_DAYS, dtype=float)
    days = days[is_live(days, nights_only)]
    return np.column_stack([days, days + (0.4 if nights_only else 1)])


def compute_acceptance(mjd, ra_rad, dec_rad):
    """A flat array's: the cosine of the zenith angle."""
    cosine = np.sin(LATITUDE_RAD) * np.sin(dec_rad)
    cosine += np.cos(LATITUDE_RAD) * np.cos(dec_rad) * np.cos(compute_sidereal_rad(mjd) - ra_rad)
    return cosine * (cosine > np.cos(MAX_ZENITH_RAD))


def simulate_flare_events(rng, count, flares=(), nights_only=False, error_deg=(1, 3)):
    """A mid-latitude site with gaps and a 10% seasonal rate, and box flares at POSITION.

    Each flare is (event count, start MJD, duration in days). It must be in view for a part.
    """
    size = 40 * count + 200
    mjd = rng.uniform(FIRST_MJD, FIRST_MJD + SPAN_DAYS, size)
    ra, dec = rng.uniform(0, 2 * np.pi, size), np.arcsin(rng.uniform(-1, 1, size))
    rate = (1 + 0.1 * np.sin(2 * np.pi * mjd / 365.25)) / 1.1 * is_live(mjd, nights_only)
    indices = np.flatnonzero(rng.random(size) < rate * compute_acceptance(mjd, ra, dec))[:count]
    parts = [
        [*np.degrees([ra[indices], dec[indices]]), mjd[indices], rng.uniform(*error_deg, count)]
    ]
    for flare_count, start, duration in flares:
        mjd = rng.uniform(start, start + duration, 400 * flare_count)
        rate = is_live(mjd, nights_only) * compute_acceptance(mjd, *np.radians(POSITION))
        mjd = mjd[rng.random(len(mjd)) < rate][:flare_count]
        errors = rng.uniform(*error_deg, flare_count)
        east, north = rng.normal(0, errors, (2, flare_count))
        ra_deg = POSITION[0] + east / np.cos(np.radians(POSITION[1]))
        parts.append([ra_deg, POSITION[1] + north, mjd, errors])
    ra_deg, dec_deg, mjd, errors = np.hstack(parts)
    return Events(ra_deg % 360, dec_deg, mjd, error_deg=errors)


def find_transit_mjd(day):
    """The time in a day at which POSITION is highest."""
    mjd = day + np.arange(0, 1, 0.001)
    return mjd[compute_acceptance(mjd, *np.radians(POSITION)).argmax()]
