"""Small datasets under every kind of background, and brute-force references."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import stats

from skysift.background.choose import make_background
from skysift.background.streams import Stream
from skysift.events.table import Events, Sample
from skysift.sky.geometry import compute_separation_rad
from skysift.sky.shapes import Where

SOURCE_DEG = (0.0, -50.0)
EXPOSURE = "latitude=-35,max_zenith=80"
KINDS = ("ra", "time", "exposure", "mask", "two samples")


def make_rounded_events(count, seed, source=0):
    """Events south of +40 deg, on tenths of a degree, with two at the pole."""
    rng = np.random.default_rng(seed)
    ra = rng.uniform(0, 360, count)
    dec = np.degrees(np.arcsin(rng.uniform(-1, np.sin(np.radians(40)), count)))
    ra[:source], dec[:source] = np.array(SOURCE_DEG)[:, None] + rng.normal(0, 0.7, (2, source))
    dec[-2:] = -90
    return Events(
        ra.round(1) % 360,
        dec.round(1),
        mjd=rng.uniform(58000, 59000, count),
        energy=rng.integers(1, 10, count),
        error_deg=np.full(count, 0.7),
    )


@cache
def get_background(kind, count=600, source=12):
    events = make_rounded_events(count, 1, source)
    if kind == "exposure":
        # Too few events to contradict the exposure, which then gives the directions.
        background = make_background(events.take(np.arange(20)), exposure=EXPOSURE)
        background = background.with_events(events)
        drawn = background.draw_events(1, 0, Stream.BLIND)
        kept = np.isin(np.arange(count), [*range(source), count - 2, count - 1])
        ra = np.where(kept, events.ra_deg, drawn.ra_deg)
        dec = np.where(kept, events.dec_deg, drawn.dec_deg)
        return background.with_events(replace(events, ra_deg=ra, dec_deg=dec))
    if kind == "mask":
        events = events.within(Where("abs(b) > 10"))
    if kind == "two samples":
        samples = Sample("a"), Sample("b")
        events = replace(events, sample=np.arange(count) % 2, samples=samples)
    return make_background(events, scramble="time" if kind == "time" else "ra")


def compute_separations_deg(ra_rad, dec_rad, batch):
    """From each direction to each event, less 1e-10 so that the boundary is inside."""
    ra, dec = np.atleast_1d(ra_rad)[:, None], np.atleast_1d(dec_rad)[:, None]
    return np.degrees(compute_separation_rad(ra, dec, batch.ra_rad[0], batch.dec_rad[0])) - 1e-10


def compute_binomial_score(count, expected, total):
    return -stats.binom.logsf(count - 1, total, expected / total) / np.log(10)
