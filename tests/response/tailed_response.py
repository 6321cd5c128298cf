"""A toy response whose offsets have tails, and shrink with the true energy as its errors do."""

from functools import cache

import numpy as np

from skysift import Events
from skysift.response.effective_area import EffectiveArea
from skysift.response.smearing import Response, Smearing
from skysift.sky.geometry import apply_offset
from tests.methods.likelihood import toy_response as toy

EDGES = np.linspace(2, 9, 29), np.array([-1.0, 0.0, 1.0])


def reconstruct(log10_true, rng):
    """log10 of the measured energy, the offset and the stated error, in degrees."""
    count = len(log10_true)
    softness = 1 / (1 + np.exp(log10_true - 3.5))
    error_deg = (0.3 + 0.5 * softness) * rng.lognormal(0, 0.25, count)
    width_deg = error_deg * (0.6 + 1.4 * softness) * rng.choice([1, 2.5], count, p=[0.7, 0.3])
    log10_measured = rng.normal(toy.compute_mean_log10_measured(log10_true), toy.LOG10_RESOLUTION)
    return log10_measured, rng.rayleigh(width_deg), error_deg


@cache
def make_response():
    rng = np.random.default_rng(0)
    log10_true, sin_dec = rng.uniform(2, 9, 150_000), rng.uniform(-1, 1, 150_000)
    ranges = (np.tile(values, (2, 1)) for values in reconstruct(log10_true, rng))
    smearing = Smearing.from_outcomes(EDGES, log10_true, sin_dec, np.ones(len(sin_dec)), *ranges)
    area_cm2 = toy.compute_area_cm2(EDGES[0][:-1, None] + 0.125, np.zeros(2))
    return Response(EffectiveArea(*EDGES, area_cm2), smearing, {"response": "tailed"})


def simulate_events(seed, index, count, source=toy.SOURCE, width_deg=0, background_count=10_000):
    """A source over an isotropic background of index 3.7, drawn from the formulae."""
    rng, log10_true = np.random.default_rng(seed), np.linspace(2, 9, 1401)
    parts = []
    for slope, size in (index, count), (3.7, background_count):
        rates = toy.compute_area_cm2(log10_true, 0) * 10 ** ((1 - slope) * log10_true)
        parts.append(rng.choice(log10_true, size, p=rates / rates.sum()))
    log10_measured, offset_deg, error_deg = reconstruct(np.concatenate(parts), rng)
    bearing = rng.uniform(0, 2 * np.pi, count)
    offsets_deg = offset_deg[:count] * np.array([np.sin(bearing), np.cos(bearing)])
    offsets_deg += rng.normal(0, width_deg, (2, count))
    ra, dec = np.degrees(apply_offset(*np.radians(source), *np.radians(offsets_deg)))
    return Events(
        np.append(ra, rng.uniform(0, 360, background_count)),
        np.append(dec, np.degrees(np.arcsin(rng.uniform(-1, 1, background_count)))),
        energy=10**log10_measured,
        error_deg=error_deg,
    )
