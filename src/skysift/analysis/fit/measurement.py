"""A best fit with its profiles and confidence intervals."""

from functools import cached_property
from itertools import product

import numpy as np

from skysift.analysis.fit.covariance import Covariance
from skysift.analysis.fit.feldman_cousins import simulate_critical_values
from skysift.analysis.fit.flux import FluxConverter
from skysift.analysis.fit.objective import CountConstraint, FitPoint, Objective
from skysift.analysis.fit.profiles import (
    CONFIDENCE_LEVELS,
    MAX_DELTA_TS,
    CriticalValues,
    Profile,
    compute_wilks_critical_values,
    scan_profile,
)
from skysift.analysis.fit.self_contamination import estimate_relative_bias
from skysift.arrays import Floats
from skysift.errors import ConfigurationError
from skysift.models import SourceModel
from skysift.option_names import format_option
from skysift.response.effective_area import PIVOT_GEV
from skysift.simulation.data_injection import DataInjector

#: Wilks' theorem is used from this TS and this number of signal events.
MIN_ASYMPTOTIC_TS, MIN_ASYMPTOTIC_COUNT = 25.0, 20.0
# Below this TS the fitted spectrum and its covariance are mostly noise.
_MIN_SPECTRUM_TS = 9.0
# From this TS the pivot follows the fitted spectrum. A higher threshold would select on the
# signal's fluctuations, and the flux's intervals would undercover.
_MIN_PIVOT_TS = 1.0
_PIVOT_STEP, _PIVOT_BIN_WIDTH, _MIN_PIVOT_BIN_FRACTION = 0.01, 0.25, 1e-3
# Bounds the events that a fixed flux predicts with an extreme spectrum.
_MAX_SIGNAL_COUNT = 1e9


class Measurement:
    """Everything is computed on first use, apart from the best fit."""

    def __init__(
        self,
        objective: Objective,
        injector: DataInjector,
        pivot_gev: float | None,
        trials: int,
        seed: int,
    ) -> None:
        self.objective, self.injector, self.trials, self.seed = objective, injector, trials, seed
        self._requested_pivot_gev = pivot_gev
        self.best = objective.fit()
        self.model: SourceModel = objective.get_model(self.best.coordinates)
        self.covariance = Covariance(objective, self.best)
        self.is_weak = self.best.ts < MIN_ASYMPTOTIC_TS
        self.has_free_spectrum = any(p.is_spectral for p in objective.parameters)
        self.has_free_morphology = not all(p.is_spectral for p in objective.parameters)
        self.uses_feldman_cousins = not self.has_free_morphology and (
            self.is_weak or self.best.n_signal < MIN_ASYMPTOTIC_COUNT
        )
        dataset = objective.ratio.dataset
        self.has_flux = bool(dataset.responses and dataset.livetimes_s)

    @cached_property
    def converter(self) -> FluxConverter:
        return FluxConverter(self.objective.ratio, self.injector, self.model)

    @cached_property
    def pivot_gev(self) -> float:
        """The energy with the least relative error of the flux, unless one was requested.

        For a power law, that decorrelates the flux from the index. Where the data constrain no
        spectrum, it is the mean log(energy) of the events that the spectrum predicts.
        """
        start_spectrum = self.objective.start_model.spectral
        if (energy := self._requested_pivot_gev) is not None:
            low, high = 10 ** np.array(self.converter.log10_range)
            if not (low <= energy <= high and start_spectrum.evaluate(np.asarray(energy)) > 0):
                raise ConfigurationError(
                    f"{format_option('pivot_energy', energy)} must lie within the response, "
                    f"{low:.3g} to {high:.3g} GeV, where the spectrum is positive"
                )
            return energy
        if not self.has_free_spectrum:
            return PIVOT_GEV
        pairs = zip(self.objective.parameters, self.best.coordinates, strict=True)
        is_constrained = (
            self.covariance.exists
            and self.best.ts >= _MIN_SPECTRUM_TS
            and any(p.is_spectral and not p.is_at_bound(x) for p, x in pairs)
        )
        spectrum = self.model.spectral if self.best.ts >= _MIN_PIVOT_TS else start_spectrum
        bins = self.converter.split_spectrum(spectrum, _PIVOT_BIN_WIDTH)
        centres = np.mean([part.log10_bounds for part in bins], axis=1)
        fractions = np.array(list(bins.values()))
        log10_pivot = np.average(centres, weights=fractions)
        if is_constrained:
            low, high = centres[fractions > _MIN_PIVOT_BIN_FRACTION][[0, -1]]
            grid = np.arange(low, high + _PIVOT_STEP, _PIVOT_STEP)
            variances = self.covariance.propagate(
                lambda count, model: np.log([self.compute_flux(count, model, 10**x) for x in grid])
            )
            log10_pivot = grid[np.diag(variances).argmin()]
        return float(f"{10**log10_pivot:.3g}")

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        """By parameter name. The values are coordinates."""
        profiles = {"n_signal": self._count_profile}
        if self.has_flux:
            profiles["flux"] = self.scan_flux(self.pivot_gev)
        for index, parameter in enumerate(self.objective.parameters):
            profiles[parameter.name] = self._scan_parameter(index)
        return profiles

    @cached_property
    def critical_values(self) -> CriticalValues:
        """Those of `n_signal`."""
        if not self.uses_feldman_cousins:
            return compute_wilks_critical_values
        objective, profile = self.objective, self._count_profile
        # The spectrum is a nuisance parameter. It is injected as it is fitted at one sigma above
        # the best signal, where it is defined even if that is 0. A signal that is compatible with
        # 0 hardly constrains it, so the starting spectrum is injected too.
        is_above = profile.values > self.best.n_signal
        index = np.flatnonzero(is_above)[np.abs(profile.delta_ts[is_above] - 1).argmin()]
        models = [objective.get_model(profile.points[index].coordinates)]
        if self.has_free_spectrum and self.best.ts < _MIN_SPECTRUM_TS:
            models.append(objective.start_model)
        grid = product(*(parameter.grid for parameter in objective.parameters))
        spectra = [objective.get_model(coordinates).spectral for coordinates in grid]
        counts = self.best.n_signal, profile.values[-1]
        return simulate_critical_values(
            objective.ratio, self.injector, models, spectra, *counts, self.trials, self.seed
        )

    @cached_property
    def relative_bias(self) -> float:
        """From self-contamination, at one sigma above the best signal, which may be 0."""
        count = self._count_profile.find_interval(CONFIDENCE_LEVELS[68])[1]
        return estimate_relative_bias(self.objective, self.model, count, self.seed)

    def get_flux_critical_values(self, confidence: float, n_signal: Floats) -> Floats:
        """A fixed flux also constrains a free spectrum, whose critical value is Wilks'."""
        minimum = self.has_free_spectrum * compute_wilks_critical_values(confidence, n_signal)
        return np.maximum(self.critical_values(confidence, n_signal), minimum)

    def find_interval(self, name: str, confidence: float) -> tuple[float, float]:
        """In coordinates."""
        if name == "n_signal":
            return self.profiles[name].find_interval(confidence, self.critical_values)
        if name == "flux":
            return self.profiles[name].find_interval(confidence, self.get_flux_critical_values)
        return self.profiles[name].find_interval(confidence)

    def compute_flux(self, n_signal: float, model: SourceModel, energy_gev: float) -> float:
        return n_signal / self.converter.compute_events_per_flux(model, energy_gev)

    def constrain_flux(self, flux: float, energy_gev: float) -> CountConstraint:
        compute_rate = self.converter.compute_events_per_flux
        return lambda model: min(flux * compute_rate(model, energy_gev), _MAX_SIGNAL_COUNT)

    def scan_flux(
        self, energy_gev: float, fixed: tuple[int, ...] = (), max_delta_ts: float = MAX_DELTA_TS
    ) -> Profile:
        def maximize_at(flux: float, start: FitPoint) -> FitPoint:
            constraint = self.constrain_flux(flux, energy_gev)
            return self.objective.maximize(start.coordinates, fixed, constraint, self.is_weak)

        flux, step = (
            self.compute_flux(count, self.model, energy_gev)
            for count in (self.best.n_signal, self._count_step)
        )
        # Another spectrum can give the same weak signal with a far lower flux at this energy.
        is_geometric = self.has_free_spectrum
        return scan_profile(
            maximize_at, self.best, flux, step, max_delta_ts=max_delta_ts, is_geometric=is_geometric
        )

    @property
    def _count_step(self) -> float:
        return 0.5 * np.sqrt(self.best.n_signal + 0.1)

    @cached_property
    def _count_profile(self) -> Profile:
        def maximize_at(count: float, start: FitPoint) -> FitPoint:
            return self.objective.maximize(start.coordinates, (), lambda _: count, self.is_weak)

        return scan_profile(maximize_at, self.best, self.best.n_signal, self._count_step)

    def _scan_parameter(self, index: int) -> Profile:
        def maximize_at(value: float, start: FitPoint) -> FitPoint:
            coordinates = list(start.coordinates)
            coordinates[index] = value
            return self.objective.maximize(coordinates, [index], None, self.is_weak)

        parameter, value = self.objective.parameters[index], self.best.coordinates[index]
        bounds, max_step = (parameter.low, parameter.high), (parameter.high - parameter.low) / 16
        return scan_profile(maximize_at, self.best, value, 0.3 * parameter.scale, bounds, max_step)
