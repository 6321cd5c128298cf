"""One dataset's signal-to-background density ratios for a source model, in plain NumPy."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.background.support import estimate_supports
from skysift.events.table import Events
from skysift.likelihood.containment import (
    MIN_CONTAINED_FRACTION,
    KernelQuadrature,
    compute_coverage,
    compute_typical_width,
    is_near_edge,
)
from skysift.likelihood.point_spread import PointSpread
from skysift.likelihood.smoothing import MIN_WIDE_DEG
from skysift.likelihood.spectral_ratio import SpectralRatio
from skysift.models import GaussianSource, PowerLaw, SpectralModel
from skysift.models.spatial import compute_gaussian_density
from skysift.sky.raster import FINE_COLUMNS, get_cell_centres, get_row_index

#: The lowest background density, relative to the mean: it keeps TS finite at an exposure's edge.
MIN_RELATIVE_DENSITY = 1e-6
# Events further than this many widths from the source in declination get a ratio of 0.
_MAX_DISTANCE_WIDTHS = 6.0
_MAX_BLOCK_SIZE, _RING_WIDTH_SIGMAS = 16, 0.01


class EventArrays(NamedTuple):
    """What density ratios depend on, for real, scrambled or injected events."""

    ra_rad: Floats
    dec_rad: Floats
    variance: Floats
    #: See `SpectralRatio.category`.
    category: Ints
    #: Rows of `Mixtures.weights`.
    psf_class: Ints
    #: The signal's density in time over the background's: 1 for a steady source.
    time_ratio: Floats

    def take(self, indices: Ints) -> Self:
        return type(self)(*(values[indices] for values in self))


class SpatialRatios(NamedTuple):
    """The factors of the ratios that do not depend on the spectrum, for events near a source."""

    indices: Ints
    #: As (event, component of the point spread), before the components' weights.
    ratios: Floats
    #: Rows of `SpectralRatio.compute_weights`.
    categories: Ints
    psf_classes: Ints


class DensityRatio:
    """The r_i of one dataset: signal probability density over background events per steradian."""

    def __init__(self, background: Background, error_floor_deg: float, no_energy: bool) -> None:
        self.background, self.dataset = background, background.dataset
        self.point_spread = PointSpread(background, error_floor_deg, no_energy)
        self.spectral_ratio = SpectralRatio(background, no_energy)
        self.observed = self.convert_events(background.events)
        self._typical_events = self.point_spread.select_typical_events()
        self.variance_quantiles = self.point_spread.variances[self._typical_events]
        self._density, self._supports = background.density(), estimate_supports(background)
        self._get_norm = lru_cache(maxsize=1)(self._compute_norm)
        #: `compute_spatial_ratios` of the observed events. A fit varies one part at a time.
        self.get_spatial_ratios = lru_cache(maxsize=8)(
            lambda source: self.compute_spatial_ratios(source, self.observed)
        )
        self._get_weights = lru_cache(maxsize=128)(
            lambda spectrum: self.spectral_ratio.compute_weights([spectrum], fill_empty=True)
        )

    def convert_events(self, events: Events) -> EventArrays:
        """Any events of the dataset's samples, to evaluate against the dataset's densities."""
        variances, psf_classes, _ = self.point_spread.convert_events(events)
        categories = self.spectral_ratio.categorize_events(events)
        directions, time_ratios = (events.ra_rad, events.dec_rad), np.ones(len(events))
        return EventArrays(*directions, variances, categories, psf_classes, time_ratios)

    def evaluate(self, source: GaussianSource, spectrum: SpectralModel) -> Floats:
        """The ratios of the observed events near the source. Those of all others are 0."""
        return self.apply_spectra(source, self.get_spatial_ratios(source), [spectrum])[:, 0]

    def apply_spectra(
        self, source: GaussianSource, spatial: SpatialRatios, spectra: Sequence[SpectralModel]
    ) -> Floats:
        """The complete ratios, as (event, spectrum)."""
        weights = np.hstack([self._get_weights(spectrum) for spectrum in spectra])
        if source.sigma >= MIN_WIDE_DEG:
            weights = self.spectral_ratio.normalize_by_band(weights)
        psf, classes = self.point_spread, spatial.psf_classes
        mixtures = map(psf.get_mixtures, spectra if psf.depends_on_spectrum else spectra[:1])
        sums = [np.einsum("ek,ek->e", spatial.ratios, m.weights.take(classes, 0)) for m in mixtures]
        return np.stack(sums, axis=1) * weights[spatial.categories]

    def compute_max_distances(self, source: GaussianSource, events: EventArrays) -> Floats:
        """For each event, the distance in radians from the source beyond which its ratio is 0."""
        variances = self.point_spread.compute_max_variances(_get_variance(source), events.variance)
        return _MAX_DISTANCE_WIDTHS * np.sqrt(variances)

    def compute_spatial_ratios(self, source: GaussianSource, events: EventArrays) -> SpatialRatios:
        indices = _select_near(source, events, self.compute_max_distances(source, events))
        events = events.take(indices)
        ra_rad, dec_rad = events.ra_rad, events.dec_rad
        mixtures = self.point_spread.get_mixtures()
        variances = mixtures.compute_variances(events.variance) + _get_variance(source)
        min_level = MIN_RELATIVE_DENSITY * len(self.background.events) / (4 * np.pi)
        if source.sigma >= MIN_WIDE_DEG:
            norm: Floats | float = max(self._get_norm(source), min_level)
        else:
            norm = np.maximum(self._density.at(ra_rad, dec_rad), min_level)
            norm *= self._compute_contained_fractions(
                source, mixtures.weights[events.psf_class], variances
            )
        distances_rad = source.compute_distance_rad(ra_rad, dec_rad)
        signal = compute_gaussian_density(distances_rad, np.sqrt(variances.T)) * events.time_ratio
        offsets = self.spectral_ratio.category_by_dec[get_row_index(dec_rad), 0]
        return SpatialRatios(
            indices, (signal / norm).T, events.category + offsets, events.psf_class
        )

    def compute_acceptance(self, source: GaussianSource, spectrum: SpectralModel) -> float:
        """Detected events per unit flux or, with no response, the background at the source."""
        centre = np.radians([source.ra, source.dec])
        typical_events, variance = self._typical_events, _get_variance(source)
        components = self.point_spread.get_components(typical_events, variance, spectrum)
        quadrature = KernelQuadrature(centre[0], centre[1], *components)
        inside = np.array([support.contains(*quadrature.nodes) for support in self._supports])
        if self.dataset.responses:
            dec_rad = quadrature.nodes[1] if source.sigma >= MIN_WIDE_DEG else centre[1:]
            rates = (self.dataset.compute_events_per_flux(dec_rad, spectrum) * inside).sum(axis=0)
        else:
            rates = self._density.at(*quadrature.nodes) * inside.any(axis=0)
        return float(quadrature.compute_averages(rates, *centre).mean())

    def _compute_contained_fractions(
        self, source: GaussianSource, weights: Floats, variances: Floats
    ) -> Floats | float:
        ra_rad, dec_rad = np.radians([source.ra, source.dec])
        if not len(variances) or not is_near_edge(
            self._supports, ra_rad, dec_rad, compute_typical_width(weights, variances)
        ):
            return 1.0
        quadrature = KernelQuadrature(ra_rad, dec_rad, weights, variances)
        sample_rates = self.dataset.compute_events_per_flux(dec_rad, PowerLaw())
        coverage = compute_coverage(self._supports, quadrature.nodes, sample_rates)
        fractions = quadrature.compute_averages(coverage, ra_rad, dec_rad)
        return np.maximum(fractions, MIN_CONTAINED_FRACTION)

    def _compute_norm(self, source: GaussianSource) -> float:
        """The expected sum of the kernels, by quadrature over the cells of the density."""
        sigma_rad = np.radians(source.sigma)
        weights, variances = self.point_spread.get_components(self._typical_events, sigma_rad**2)
        widths_rad = np.sqrt(variances)[..., None]
        # For speed, cells are summed in blocks of at most a fifth of the width, and then in rings.
        size = min(2 ** int(np.log2(source.sigma / MIN_WIDE_DEG)), _MAX_BLOCK_SIZE)
        ra_rad, dec_rad = (x.reshape(-1, size).mean(axis=1) for x in get_cell_centres(FINE_COLUMNS))
        rows = np.abs(dec_rad - np.radians(source.dec)) <= _MAX_DISTANCE_WIDTHS * widths_rad.max()
        counts = self._density.counts()
        counts = counts.reshape(len(dec_rad), size, -1)[rows].sum(axis=1)
        repeats = FINE_COLUMNS // counts.shape[1]
        counts = np.repeat(counts / repeats, repeats, axis=1).reshape(-1, size).sum(axis=1)
        step_rad = _RING_WIDTH_SIGMAS * sigma_rad
        rings = (source.compute_distance_rad(ra_rad, dec_rad[rows, None]) / step_rad).astype(int)
        ring_counts = np.bincount(rings.ravel(), counts)
        radii_rad = np.minimum((np.arange(len(ring_counts)) + 0.5) * step_rad, np.pi - step_rad / 2)
        sums = compute_gaussian_density(radii_rad, widths_rad) @ ring_counts
        return float((weights * sums).sum(axis=1).mean())


def _get_variance(source: GaussianSource) -> float:
    return float(np.radians(source.sigma) ** 2)


def _select_near(source: GaussianSource, events: EventArrays, max_distances_rad: Floats) -> Ints:
    """A superset of the events within their maximum distance, found without trigonometry."""
    ra_rad, dec_rad = np.radians([source.ra % 360, source.dec])
    indices = np.flatnonzero(np.abs(events.dec_rad - dec_rad) <= max_distances_rad)
    ra_offsets = np.pi - np.abs(np.abs(events.ra_rad[indices] - ra_rad) - np.pi)
    # A lower bound on the distance to the event's meridian, as sin(x) >= 2 x / pi up to pi / 2.
    min_distances = np.cos(dec_rad) * np.minimum(2 / np.pi * np.abs(ra_offsets), 1)
    return indices[min_distances <= max_distances_rad[indices]]
