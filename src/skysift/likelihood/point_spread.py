"""Each event's point spread in a likelihood, as a mixture of Gaussians."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skysift.arrays import Floats, Ints
from skysift.background.background import Background
from skysift.events.observables import (
    fill_angular_errors,
    get_gev_per_unit,
    regularize_angular_errors,
)
from skysift.events.table import Events
from skysift.models import PowerLaw, SpectralModel
from skysift.models.spatial import compute_gaussian_density
from skysift.response.psf import RELATIVE_WIDTHS, GaussianPSF, KingPSF, PSFTable, ResponsePSF

#: The spectrum of a tabulated point spread where none is given.
DEFAULT_SPECTRUM = PowerLaw(2.5)
# For speed, a tabulated tail is no wider than the larger of these. It keeps its weight.
_MAX_TAIL_WIDTH_RAD, _MAX_TAIL_MEDIAN_ERRORS = np.radians(2.5), 3.0
_ERROR_QUANTILES = np.linspace(0.025, 0.975, 20)

# A study binds its method to every pseudo-experiment.
_get_table = lru_cache(maxsize=16)(PSFTable)


class Mixtures(NamedTuple):
    """The point spreads of all classes of events, for one spectrum."""

    #: As (class, component). A row sums to the signal-to-background ratio of its angular error.
    weights: Floats
    #: The components' variances in units of the event's, ascending.
    relative_variances: Floats
    #: No component exceeds both this and the event's variance.
    max_tail_variance: float

    def compute_variances(self, event_variances: Floats) -> Floats:
        """The components' variances, along a new last axis."""
        variances = event_variances[..., None]
        limits = np.maximum(variances, self.max_tail_variance)
        return np.minimum(variances * self.relative_variances, limits)


class PointSpread:
    """The point spread that the dataset specifies, for each of a background's events."""

    def __init__(self, background: Background, floor_deg: float, no_energy: bool) -> None:
        self._background, self._no_energy, dataset = background, no_energy, background.dataset
        self._floor_deg = max(floor_deg, float(np.degrees(background.resolution_rad)))
        self._profiles = [
            _get_table(dataset.responses[k], self._floor_deg)
            if isinstance(psf, ResponsePSF)
            else psf
            for k, psf in enumerate(dataset.psfs)
        ]
        self._is_tabulated = np.array([isinstance(p, PSFTable) for p in self._profiles])
        class_counts = np.where(self._is_tabulated, PSFTable.class_count, 1)
        self._first_classes = np.cumsum(class_counts) - class_counts
        self.is_gaussian = set(dataset.psfs) == {GaussianPSF()}
        self.depends_on_spectrum = bool(self._is_tabulated.any())
        self.variances, self.classes, self.notes = self.convert_events(background.events)
        self._class_counts = np.bincount(self.classes, minlength=class_counts.sum())
        self._components = np.flatnonzero((RELATIVE_WIDTHS == 1) | (not self.is_gaussian))
        self._get_mixtures = lru_cache(maxsize=256)(self._compute_mixtures)
        self._max_tail_variance = np.inf
        if self.depends_on_spectrum and not any(isinstance(p, KingPSF) for p in self._profiles):
            median_limit = _MAX_TAIL_MEDIAN_ERRORS**2 * float(np.median(self.variances))
            self._max_tail_variance = max(float(_MAX_TAIL_WIDTH_RAD**2), median_limit)

    def convert_events(self, events: Events) -> tuple[Floats, Ints, list[str]]:
        """For any events of the dataset's samples: the squared angular errors in rad^2 that the
        components are multiples of, the rows of `Mixtures.weights`, and notes on the errors."""
        # Trials drawn from a model give each error a random direction. Errors that depend on
        # declination in the data would then look like a source.
        use_median = self._background.model is not None
        stated_deg, is_tabulated = fill_angular_errors(events), self._is_tabulated[events.sample]
        classes = self._first_classes[events.sample]
        for sample, table in enumerate(self._profiles):
            if isinstance(table, PSFTable):
                members = np.flatnonzero(events.sample == sample)
                errors_deg = np.maximum(stated_deg[members], self._floor_deg)
                if use_median or not table.has_errors:
                    errors_deg[:] = np.nan
                classes[members] += self._find_classes(events, members, errors_deg)
                stated_deg[members[np.isnan(errors_deg)]] = table.default_error_deg
        if self.depends_on_spectrum:
            events = replace(events, error_deg=stated_deg)
        use_median &= not self._is_tabulated.all()
        errors_deg, notes = regularize_angular_errors(events, self._floor_deg, use_median)
        errors_deg[is_tabulated] = np.maximum(stated_deg[is_tabulated], self._floor_deg)
        scales = np.array([p.scale if isinstance(p, KingPSF) else 1.0 for p in self._profiles])
        return np.radians(errors_deg * scales[events.sample]) ** 2, classes, notes

    def get_mixtures(self, spectrum: SpectralModel | None = None) -> Mixtures:
        """The kernels' form. It has one component if every point spread is a Gaussian."""
        spectrum = spectrum if spectrum and self.depends_on_spectrum else DEFAULT_SPECTRUM
        return self._get_mixtures(spectrum)

    def get_components(
        self, indices: Ints, source_variance: float = 0.0, spectrum: SpectralModel | None = None
    ) -> tuple[Floats, Floats]:
        """Weights and variances in rad^2, as (event, component), for a Gaussian source."""
        mixtures = self.get_mixtures(spectrum)
        variances = mixtures.compute_variances(self.variances[indices]) + source_variance
        weights = mixtures.weights / mixtures.weights.sum(axis=1, keepdims=True)
        return weights[self.classes[indices]], variances

    def compute_max_variances(
        self, source_variance: float = 0.0, variances: Floats | None = None
    ) -> Floats:
        """The widest component's variance for a Gaussian source, by event or by `variances`."""
        mixtures = self.get_mixtures()
        widest = mixtures._replace(relative_variances=mixtures.relative_variances[-1:])
        variances = self.variances if variances is None else variances
        return widest.compute_variances(variances)[:, 0] + source_variance

    def evaluate(
        self,
        distance_rad: Floats,
        indices: Ints,
        source_variance: float = 0.0,
        spectrum: SpectralModel | None = None,
    ) -> Floats:
        """The density per steradian of events at these distances from a Gaussian source."""
        weights, variances = self.get_components(indices, source_variance, spectrum)
        densities = compute_gaussian_density(distance_rad[..., None], np.sqrt(variances))
        return (weights * densities).sum(axis=-1)

    def select_typical_events(self, indices: Ints | None = None) -> Ints:
        """Equally weighted events that represent the angular errors of `indices`, or of all."""
        indices = np.arange(len(self.variances)) if indices is None else indices
        ranks = (_ERROR_QUANTILES * len(indices)).astype(int)
        return indices[np.argpartition(self.variances[indices], ranks)[ranks]]

    def _compute_mixtures(self, spectrum: SpectralModel) -> Mixtures:
        rows = []
        for profile, first in zip(self._profiles, self._first_classes, strict=True):
            if isinstance(profile, PSFTable):
                counts = self._class_counts[first : first + profile.class_count]
                ratios = profile.compute_error_ratios(spectrum, counts)
                rows.append(profile.compute_weights(spectrum) * ratios[:, None])
            else:
                rows.append(profile.compute_weights())
        weights = np.vstack(rows).take(self._components, axis=1)
        return Mixtures(weights, RELATIVE_WIDTHS[self._components] ** 2, self._max_tail_variance)

    def _find_classes(self, events: Events, members: Ints, errors_deg: Floats) -> Ints:
        """Classes of a `PSFTable`, from only those values that trials keep."""
        background = self._background
        sin_dec = log10_gev = np.full(len(members), np.nan)
        if background.keeps_declination:
            sin_dec = np.sin(events.dec_rad[members])
        if events.energy is not None and background.keeps_energy_trends and not self._no_energy:
            gev = events.energy[members] * get_gev_per_unit(events)[events.sample[members]]
            log10_gev = np.log10(np.maximum(gev, 1e-30))
        return PSFTable.find_classes(sin_dec, log10_gev, errors_deg)
