"""Imperfect datasets, simulated without the package's geometry or background code."""

from dataclasses import replace

import numpy as np

from skysift import Events

LATITUDE_RAD = np.radians(-35.2)
GALACTIC_POLE_DEG = 192.859, 27.128


def to_vectors(ra_deg, dec_deg):
    ra, dec = np.broadcast_arrays(np.radians(ra_deg), np.radians(dec_deg))
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def compute_separation_deg(events, ra_deg, dec_deg):
    cosines = to_vectors(events.ra_deg, events.dec_deg) @ to_vectors(ra_deg, dec_deg)
    return np.degrees(np.arccos(np.clip(cosines, -1, 1)))


def draw_directions(rng, count, source=None):
    """Isotropic unit vectors, or a Gaussian ``source`` of (ra_deg, dec_deg, width_deg)."""
    vectors = rng.normal(size=(count, 3))
    if source:
        vectors = to_vectors(*source[:2]) + np.radians(source[2]) * vectors
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def draw_accepted_events(rng, count, draw_times, accept, source=None):
    """The first ``count`` arrivals that pass ``accept(vectors, mjd)``, a probability."""
    vectors, mjd = np.empty((0, 3)), np.empty(0)
    while len(mjd) < count:
        new_vectors, new_mjd = draw_directions(rng, 8 * count, source), draw_times(8 * count)
        accepted = rng.random(8 * count) < accept(new_vectors, new_mjd)
        vectors, mjd = (
            np.vstack([vectors, new_vectors[accepted]]),
            np.append(mjd, new_mjd[accepted]),
        )
    x, y, z = vectors[:count].T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arcsin(z)), mjd[:count]


def combine(rng, count, source_count, source, draw_times, accept):
    parts = [draw_accepted_events(rng, count, draw_times, accept)]
    if source_count:
        parts.append(draw_accepted_events(rng, source_count, draw_times, accept, source))
    ra_deg, dec_deg, mjd = np.concatenate(parts, axis=1)
    return Events(ra_deg, dec_deg, mjd, error_deg=np.ones(len(mjd)))


def simulate_array(
    rng,
    count,
    source_count=0,
    source=(60, -40, 1),
    days=200,
    night_only=False,
    max_zenith_deg=(60, 60),
):
    """A flat array at longitude 0, whose zenith limit changes after 43% of the run."""

    def draw_times(size):
        elapsed = rng.uniform(0, days, size)
        if night_only:
            elapsed = np.floor(elapsed) + rng.uniform(-0.17, 0.17, size)
        return 55000 + elapsed

    def accept(vectors, mjd):
        sidereal_deg = 280.46061837 + 360.98564736629 * (mjd - 51544.5)
        cos_zenith = np.sum(vectors * to_vectors(sidereal_deg, np.degrees(LATITUDE_RAD)), axis=1)
        limit_deg = np.where(mjd < 55000 + 0.43 * days, *max_zenith_deg)
        return cos_zenith * (cos_zenith > np.cos(np.radians(limit_deg)))

    return combine(rng, count, source_count, source, draw_times, accept)


def simulate_satellite(rng, count, source_count=0, days=200):
    """A field of view of 60 deg about the zenith of an orbit that precesses."""

    def accept(vectors, mjd):
        phase, node = 2 * np.pi * mjd * 15.1, 2 * np.pi * mjd / 530
        tilt = np.radians(50)
        x, y, z = np.cos(phase), np.sin(phase) * np.cos(tilt), np.sin(phase) * np.sin(tilt)
        axis = x * np.cos(node) - y * np.sin(node), x * np.sin(node) + y * np.cos(node), z
        return np.sum(vectors * np.transpose(axis), axis=1) > 0.5

    def draw_times(size):
        return rng.uniform(55000, 55000 + days, size)

    return combine(rng, count, source_count, (60, -40, 1), draw_times, accept)


def remove_strip(events, half_width_deg=5, pole_deg=GALACTIC_POLE_DEG):
    return events.take(np.abs(compute_separation_deg(events, *pole_deg) - 90) > half_width_deg)


def remove_disc(events, radius_deg=15, centre_deg=(200, -30)):
    return events.take(compute_separation_deg(events, *centre_deg) > radius_deg)


def round_to_dates(events):
    return replace(events, mjd=np.floor(events.mjd + 0.5))
