"""The fraction of a source's events that is measured inside the samples' supports."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from skysift.arrays import Floats
from skysift.background.support import Support
from skysift.likelihood.neighbours import CUTOFF_WIDTHS
from skysift.sky.geometry import apply_offset, to_unit_vectors

#: Bounds the weight of an event whose kernel lies almost wholly outside the support.
MIN_CONTAINED_FRACTION = 0.01
_GOLDEN_ANGLE_RAD = np.pi * (3 - np.sqrt(5))
_NODE_COUNT, _PROBE_COUNT = 4096, 128
# Edges are probed for within this many widths, beyond which lies 3e-4 of a Gaussian.
_PROBE_RADIUS_WIDTHS = 4.0
_MIN_NODE_RADIUS_WIDTHS = 0.05
# Fractions are computed at this many widths, and interpolated between them.
_WIDTH_COUNT = 8


def is_near_edge(
    supports: Sequence[Support], ra_rad: float, dec_rad: float, width_rad: float
) -> bool:
    """Whether a Gaussian of ``width_rad`` extends beyond any of the supports."""
    if all(support.is_whole_sky for support in supports):
        return False
    radii_rad = _PROBE_RADIUS_WIDTHS * width_rad * np.sqrt(np.linspace(0, 1, _PROBE_COUNT))
    probes = _make_spiral(ra_rad, dec_rad, np.minimum(radii_rad, np.pi))
    return not all(support.contains(*probes).all() for support in supports)


def compute_typical_width(weights: Floats, variances: Floats) -> float:
    """The median r.m.s. width per axis of mixtures, which are given as (kernel, component)."""
    return float(np.sqrt(np.median(np.average(variances, axis=1, weights=weights))))


def compute_coverage(
    supports: Sequence[Support], nodes: tuple[Floats, Floats], sample_rates: Floats
) -> Floats:
    """At each node, the fraction of the acceptance whose samples can hold an event there.

    ``sample_rates`` is each sample's signal rate, or empty where there is no response.
    """
    inside = np.array([support.contains(*nodes) for support in supports])
    if sample_rates.any():
        return sample_rates @ inside / sample_rates.sum()
    return inside.any(axis=0).astype(float)


class KernelQuadrature:
    """Averages functions of direction over kernels near a centre.

    A kernel is a mixture of von Mises-Fisher densities: a row of ``weights`` and ``variances``.
    The nodes are fixed on the sky, so that an average varies smoothly with the kernel's position.
    """

    def __init__(self, ra_rad: float, dec_rad: float, weights: Floats, variances: Floats) -> None:
        self._weights, self._variances = weights, variances
        min_radius_rad = _MIN_NODE_RADIUS_WIDTHS * np.sqrt(variances.min())
        max_radius_rad = min(2 * CUTOFF_WIDTHS * np.sqrt(variances.max()), np.pi)
        radii_rad = np.geomspace(min_radius_rad, max_radius_rad, _NODE_COUNT)
        #: RA and declination in radians.
        self.nodes = _make_spiral(ra_rad, dec_rad, radii_rad)
        self._vectors, self._areas = to_unit_vectors(*self.nodes), radii_rad * np.sin(radii_rad)

    def compute_averages(self, values: Floats, ra_rad: float, dec_rad: float) -> Floats:
        """The average of ``values`` at the nodes, for each kernel."""
        exponents = (self._vectors @ to_unit_vectors(ra_rad, dec_rad) - 1) / self._variance_grid[
            :, None
        ]
        weights = np.exp(np.maximum(exponents, -50.0)) * self._areas
        averages = weights @ values / weights.sum(axis=1)
        averages = np.interp(np.log(self._variances), np.log(self._variance_grid), averages)
        return np.average(averages, axis=1, weights=self._weights)

    @cached_property
    def _variance_grid(self) -> Floats:
        low, high = self._variances.min(), self._variances.max()
        return np.geomspace(low, high, _WIDTH_COUNT if high > 1.001 * low else 1)


def _make_spiral(ra_rad: float, dec_rad: float, radii_rad: Floats) -> tuple[Floats, Floats]:
    bearings_rad = _GOLDEN_ANGLE_RAD * np.arange(len(radii_rad))
    east_rad, north_rad = radii_rad * np.sin(bearings_rad), radii_rad * np.cos(bearings_rad)
    return apply_offset(ra_rad, dec_rad, east_rad, north_rad)
