"""A fitted spectrum against true energy: the sensitive range, the band and the flux points."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from skysift.analysis.fit.feldman_cousins import draw_signal_ratios
from skysift.analysis.fit.measurement import Measurement
from skysift.analysis.fit.objective import FitPoint, profile_background
from skysift.analysis.fit.profiles import CONFIDENCE_LEVELS, scan_profile
from skysift.arrays import Floats
from skysift.background.streams import Stream, make_generator
from skysift.errors import UserError
from skysift.likelihood.unbinned import to_gaussian_source
from skysift.results.fit import BandPoint, FluxPoint

_RANGE_BIN_WIDTH, _EVENTS_PER_BIN, _RANGE_QUANTILES = 0.25, 200, (0.05, 0.95)
# Bins with a smaller fraction of the detected events are ignored.
_MIN_BIN_FRACTION = 1e-4
_BAND_SIZE, _BAND_DELTA_TS = 7, 4.0
_MIN_POINT_TS = 4.0
# Feldman and Cousins' 90% limit for no event and no background, where Wilks' theorem gives 1.35.
_MIN_LIMIT_COUNT = 2.44


def find_energy_range(measurement: Measurement) -> tuple[float, float]:
    """The true energies, in GeV, that contribute the central 90% of the sensitivity.

    A signal event contributes ln(1 + n r) to the log-likelihood ratio, with n the best fit, or one
    event if that is less.
    """
    ratio, model = measurement.objective.ratio, measurement.model
    count = max(measurement.best.n_signal, 1)
    rng = make_generator(measurement.seed, Stream.EXPECTATION)
    bins = measurement.converter.split_spectrum(model.spectral, _RANGE_BIN_WIDTH)
    contributions = np.zeros(len(bins))
    for index, (part, fraction) in enumerate(bins.items()):
        # A smearing can lack outcomes at energies where the effective area is barely positive.
        with suppress(UserError):
            if fraction > _MIN_BIN_FRACTION:
                source, spectra = replace(model, spectral=part), [model.spectral]
                ratios = draw_signal_ratios(
                    ratio, measurement.injector, source, spectra, _EVENTS_PER_BIN, rng
                )
                contributions[index] = fraction * np.log1p(count * ratios).mean()
    edges = np.unique([part.log10_bounds for part in bins])
    cumulative = np.append(0, np.cumsum(contributions)) / contributions.sum()
    low, high = 10 ** np.interp(_RANGE_QUANTILES, cumulative, edges)
    return float(low), float(high)


def compute_band(measurement: Measurement, range_gev: tuple[float, float]) -> list[BandPoint]:
    """The profile-likelihood intervals of the flux at several energies, at the best position."""
    fixed = tuple(measurement.objective.find_indices("ra", "dec"))
    band = []
    for energy in np.geomspace(*range_gev, _BAND_SIZE).tolist():
        profile = measurement.scan_flux(energy, fixed, _BAND_DELTA_TS)
        interval, (_, upper_90) = (
            profile.find_interval(confidence, measurement.get_flux_critical_values)
            for confidence in CONFIDENCE_LEVELS.values()
        )
        flux = measurement.compute_flux(measurement.best.n_signal, measurement.model, energy)
        band.append(BandPoint(energy, flux, *interval, upper_90))
    return band


def compute_flux_points(measurement: Measurement) -> list[FluxPoint]:
    """A joint fit of the best spectrum's normalisation in each decade of true energy.

    Measured energies separate the decades poorly, so each interval profiles all the others.
    """
    objective, model = measurement.objective, measurement.model
    fractions = measurement.converter.split_spectrum(model.spectral, 1.0)
    bins = [part for part, fraction in fractions.items() if fraction > _MIN_BIN_FRACTION]
    source = to_gaussian_source(model)
    ratios = objective.ratio.apply_spectra(source, objective.ratio.get_spatial_ratios(source), bins)

    def compute_cost(counts: Floats) -> tuple[float, Floats]:
        signal = ratios @ counts
        ts, scale = profile_background(signal, counts.sum(), objective.event_count)
        return -ts, 2 * (1 - (1 / (scale + signal)) @ ratios)

    def maximize(start: FitPoint, fixed: dict[int, float]) -> FitPoint:
        bounds = [(fixed.get(i, 0), fixed.get(i, np.inf)) for i in range(len(bins))]
        counts = [fixed.get(i, count) for i, count in enumerate(start.coordinates)]
        result = minimize(compute_cost, counts, method="L-BFGS-B", jac=True, bounds=bounds)
        return FitPoint(-float(result.fun), result.x.sum(), tuple(result.x.tolist()))

    total = measurement.best.n_signal
    best = maximize(FitPoint(0, total, tuple(total * fractions[part] for part in bins)), {})

    def measure_bin(index: int) -> FluxPoint:
        count, part = best.coordinates[index], bins[index]
        profile = scan_profile(
            lambda value, start: maximize(start, {index: value}),
            best,
            count,
            0.5 * np.sqrt(count + 0.1),
            max_delta_ts=_BAND_DELTA_TS,
        )
        limit = max(profile.find_interval(CONFIDENCE_LEVELS[90])[1], _MIN_LIMIT_COUNT)
        ts = max(best.ts - maximize(best, {index: 0}).ts, 0)
        low, high = (10**bound for bound in part.log10_bounds)
        energy = (low * high) ** 0.5
        flux, lower, upper, flux_limit = (
            measurement.compute_flux(value, replace(model, spectral=part), energy)
            for value in (count, *profile.find_interval(CONFIDENCE_LEVELS[68]), limit)
        )
        is_limit = ts < _MIN_POINT_TS
        return FluxPoint(low, high, energy, count, ts, flux, lower, upper, flux_limit, is_limit)

    # A tabulated spectrum can end inside a decade, and be zero at its centre.
    has_flux = [part.evaluate(10 ** np.mean(part.log10_bounds)) > 0 for part in bins]
    return [measure_bin(int(index)) for index in np.flatnonzero(has_flux)]
