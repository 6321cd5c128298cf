"""A slow reference likelihood with von Mises-Fisher kernels, independent of the package's."""

import numpy as np
from scipy.optimize import minimize_scalar

from skysift.sky.geometry import compute_separation_rad
from skysift.sky.raster import get_cell_centres


def evaluate_kernel(distance_rad, width_rad):
    concentration = width_rad**-2.0
    peak = concentration / (2 * np.pi * -np.expm1(-2 * concentration))
    return peak * np.exp(concentration * (np.cos(distance_rad) - 1))


def evaluate_kernels(events, ra_deg, dec_deg, width_deg, floor_deg=0.2):
    distance_rad = compute_separation_rad(
        events.ra_rad, events.dec_rad, *np.radians([ra_deg, dec_deg])
    )
    return evaluate_kernel(
        distance_rad, np.radians(np.hypot(np.maximum(events.error_deg, floor_deg), width_deg))
    )


def compute_compact_ratios(background, ra_deg, dec_deg, width_deg=0.0, floor_deg=0.2):
    events = background.events
    level = background.density().at(events.ra_rad, events.dec_rad)
    return evaluate_kernels(events, ra_deg, dec_deg, width_deg, floor_deg) / level


def compute_expected_sum(density, ra_deg, dec_deg, width_deg):
    counts = density.counts()
    counts = np.repeat(counts, 1440 // counts.shape[1], axis=1) * counts.shape[1] / 1440
    ra, dec = get_cell_centres(1440)
    ra0, dec0 = np.radians([ra_deg, dec_deg])
    cosines = np.sin(dec0) * np.sin(dec)[:, None] + np.cos(dec0) * np.outer(
        np.cos(dec), np.cos(ra - ra0)
    )
    return np.sum(
        counts * evaluate_kernel(np.arccos(np.clip(cosines, -1, 1)), np.radians(width_deg))
    )


def maximize(ratios):
    """TS and the number of signal events."""
    total = len(ratios)
    result = minimize_scalar(
        lambda n: -np.log1p(n * (ratios - 1 / total)).sum(),
        bounds=(0, 0.99 * total),
        method="bounded",
    )
    return max(-2 * result.fun, 0), result.x
