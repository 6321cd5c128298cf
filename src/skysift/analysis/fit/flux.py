"""The conversion between a fit's signal events and its flux."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from skysift.likelihood.density_ratio import DensityRatio
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.models import SourceModel, SpatialModel, SpectralModel
from skysift.models.spectral import EnergyBin
from skysift.response.effective_area import PIVOT_GEV
from skysift.simulation.flux import compute_events_per_flux
from skysift.simulation.injection import Injector

# Keeps the conversion finite far above a cut-off.
_MIN_RELATIVE_FLUX = 1e-100


class FluxConverter:
    """Detected events per unit flux, for models near the best fit.

    Injection gives the exact value for the best fit, with the losses at a mask's edge. Its
    variation with the spectrum comes from the effective area, and that with the position and the
    extension from the contained fraction of a Gaussian.
    """

    def __init__(self, ratio: DensityRatio, injector: Injector, best_model: SourceModel) -> None:
        self._ratio, self._best_model = ratio, best_model
        self._dec_rad = np.radians(to_gaussian_source(best_model).dec)
        self._get_rate = lru_cache(maxsize=256)(self._compute_rate)
        self._get_containment = lru_cache(maxsize=8)(self._compute_containment)
        exact = compute_events_per_flux(ratio.dataset, best_model, injector) or 0.0
        self._correction = exact / max(self._get_rate(best_model.spectral), 1e-300)
        edges = [response.area.log10_energy_edges for response in ratio.dataset.responses]
        #: The true energies that the responses cover, in log10(GeV).
        self.log10_range = min(e[0] for e in edges), max(e[-1] for e in edges)

    def compute_events_per_flux(self, model: SourceModel, energy_gev: float) -> float:
        """For a flux that is dN/dE at ``energy_gev``."""
        flux, reference_flux = model.spectral.evaluate(np.array([energy_gev, PIVOT_GEV]))
        if isinstance(model.spectral, EnergyBin):
            reference_flux = float(model.spectral.spectrum.evaluate(np.asarray(PIVOT_GEV)))
        rate = self._correction * self._get_rate(model.spectral)
        if model.spatial != (best := self._best_model.spatial):
            rate *= self._get_containment(model.spatial) / self._get_containment(best)
        return max(rate, 1e-100) / max(flux / reference_flux, _MIN_RELATIVE_FLUX)

    def split_spectrum(self, spectrum: SpectralModel, step: float) -> dict[EnergyBin, float]:
        """Bins of ``step`` in log10(true energy), with their fractions of the detected events."""
        low, high = np.round(np.divide(self.log10_range, step), 6)
        starts = step * np.arange(np.floor(low), np.ceil(high))
        bins = [EnergyBin(spectrum, (start, start + step)) for start in starts.tolist()]
        total = self._get_rate(spectrum)
        return {part: self._get_rate(part) / total for part in bins}

    def _compute_rate(self, spectrum: SpectralModel) -> float:
        return float(self._ratio.dataset.compute_events_per_flux(self._dec_rad, spectrum).sum())

    def _compute_containment(self, spatial: SpatialModel) -> float:
        source = to_gaussian_source(replace(self._best_model, spatial=spatial))
        spectrum = self._best_model.spectral
        rates = self._ratio.dataset.compute_events_per_flux(np.radians(source.dec), spectrum)
        return self._ratio.compute_acceptance(source, spectrum) / max(rates.sum(), 1e-300)
