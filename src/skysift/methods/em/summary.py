"""The reported parameters, membership probabilities and map of fitted sources."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ducc0.healpix import Healpix_Base

from skysift.arrays import Floats
from skysift.methods.em.components import Component, Mixture
from skysift.methods.em.ellipse import compute_axes_deg, compute_error_ellipse, get_inverse_shape
from skysift.methods.em.fitting import fill_window
from skysift.methods.em.plan import EXTENDED_DEG
from skysift.sky.geometry import compute_tangent_axes

NSIDE = 128
# The counting aperture's radius in widths. It contains 86% of a circular Gaussian.
_APERTURE_WIDTHS = 2.0
_EXTENDED_RESOLUTIONS = 2.0


def summarize_source(mixture: Mixture, component: Component) -> tuple[float, int, dict[str, Any]]:
    """Return an active source's aperture radius in degrees, its count, and its details."""
    plan, fit, gaussian = mixture.plan, component.fit, component.fit.gaussian
    model, window = fit.model, mixture.window
    count = mixture.load_window(component)
    memberships = component.densities / window.background[:count]
    error_scale = _average(1 / mixture.events.precision[component.indices], memberships)
    variance = gaussian.variance * (error_scale if model.uses_errors else 1.0)
    major, minor, angle = compute_axes_deg(variance * np.linalg.inv(get_inverse_shape(gaussian)))
    width_deg = math.sqrt(major * minor)
    extended_deg = EXTENDED_DEG
    if plan.resolution_rad is not None:
        resolution_deg = math.degrees(plan.resolution_rad) * math.sqrt(error_scale)
        extended_deg = _EXTENDED_RESOLUTIONS * resolution_deg
    n_in_wings = sum(wing.fit.gaussian.n_signal for wing in component.wings)
    details = {
        "n_fitted": gaussian.n_signal + n_in_wings,
        "n_in_wings": float(n_in_wings),
        "bic": 2 * component.llr - plan.bic_penalty,
        "width_deg": width_deg,
        "width_major_deg": major,
        "width_minor_deg": minor,
        "width_angle_deg": angle,
        "extended": width_deg >= extended_deg and gaussian.n_signal > 0,
        "hardness": gaussian.hardness if plan.hardness.any() else None,
        "converged": bool(fit.converged),
        "steps": int(fit.steps),
    }
    if model.fit_position:
        details |= compute_error_ellipse(window, memberships, model, gaussian)
    radius_rad = min(math.radians(_APERTURE_WIDTHS * width_deg), mixture.events.max_radius_rad)
    observed = fill_window(mixture.events, model, fit.ra_rad, fit.dec_rad, radius_rad, window)
    return math.degrees(radius_rad), observed, details


def compute_memberships(mixture: Mixture, source: Component) -> tuple[Floats, Floats]:
    """Return the indexed events in an active source's support, and their probabilities."""
    group = [source, *source.wings]
    indices, inverse = np.unique(np.concatenate([c.indices for c in group]), return_inverse=True)
    density = np.bincount(inverse, np.concatenate([c.densities for c in group]), len(indices))
    null_fraction = 1 - source.fit.gaussian.n_signal / mixture.events.event_count
    other_density = (mixture.events.background[indices] - density) * null_fraction
    return indices, np.minimum(density / (density + other_density), 1.0)


def build_source_map(components: Sequence[Component]) -> Floats:
    """Return the fitted number of source events in each HEALPix pixel."""
    pixel_counts, base = np.zeros(12 * NSIDE**2), Healpix_Base(NSIDE, "RING")
    pixel_variance = 4 * math.pi / len(pixel_counts) / 12
    for component in components:
        fit, gaussian = component.fit, component.fit.gaussian
        covariance = gaussian.variance * np.linalg.inv(get_inverse_shape(gaussian))
        covariance += pixel_variance * np.eye(2)
        radius = min(5 * math.sqrt(np.trace(covariance)), math.pi / 2)
        runs = base.query_disc(np.array([math.pi / 2 - fit.dec_rad, fit.ra_rad]), radius)
        pixels = np.concatenate([np.arange(*run) for run in runs])
        offsets = base.pix2vec(pixels) @ np.array(compute_tangent_axes(fit.ra_rad, fit.dec_rad)).T
        profile = np.exp(-0.5 * np.sum(offsets @ np.linalg.inv(covariance) * offsets, axis=1))
        pixel_counts[pixels] += gaussian.n_signal * profile / profile.sum()
    return pixel_counts


def _average(values: Floats, weights: Floats) -> float:
    return float(values @ weights / weights.sum()) if weights.sum() > 0 else 1.0
