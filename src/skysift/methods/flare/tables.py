"""The kernels' tables of the exposure in time and of the time profiles."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from skysift.arrays import Floats
from skysift.background.density import Density
from skysift.background.time_density import LOCAL_SHAPE
from skysift.likelihood.neighbours import compute_row_centres
from skysift.methods.flare import FITTED_PROFILES
from skysift.methods.flare.fitting import LIGHT_CURVE, Profiles
from skysift.methods.flare.series import TimeTables
from skysift.methods.likelihood.hypotheses import EventSelection, HypothesisGrid
from skysift.models import LightCurve, TemporalModel
from skysift.sky.geometry import TURN, compute_earth_rotation_rad

if TYPE_CHECKING:
    from skysift.methods.flare import Flare

_SEED_INDICES = (2.0, 3.25)
# The exposure of a window is at least half that of this many days, or of a shorter `min_duration`.
_MIN_EXPOSURE_DAYS = 1e-4


class FlareSpace:
    """A method's time profiles and durations, applied to the live time of a background."""

    def __init__(self, method: Flare, grid: HypothesisGrid) -> None:
        self.grid = grid
        densities = grid.background.time_densities
        #: The samples that have events, and their densities in time.
        self.samples = np.flatnonzero([density is not None for density in densities])
        self.densities = [density for density in densities if density is not None]
        edges = [(d.intervals.edges_mjd, d.to_mjd(d.bin_edges_days)) for d in self.densities]
        self.knots_mjd = np.unique(np.concatenate([part for pair in edges for part in pair]))
        self.span_mjd = float(self.knots_mjd[0]), float(self.knots_mjd[-1])
        self.cumulative = np.column_stack([d.compute_cdf(self.knots_mjd) for d in self.densities])

        span_days, step_days = np.ptp(self.knots_mjd), max(d.step_days for d in self.densities)
        self.min_duration = float(max(method.min_duration, step_days))
        self.max_duration = float(max(method.max_duration or 2 * span_days, self.min_duration))
        floor_days = max(min(method.min_duration, _MIN_EXPOSURE_DAYS), step_days)
        self._min_exposure = float(min(floor_days / span_days, 1) / 2)
        self.notes = []
        if step_days > method.min_duration:
            self.notes.append(f"Times are rounded to {step_days:.3g} days: no flare is shorter.")

        names = method.time_profile
        self.light_curve = None if names[-1] in FITTED_PROFILES else LightCurve(names[-1])
        self.profile_names = [n if n in FITTED_PROFILES else "light curve" for n in names]
        kinds = [FITTED_PROFILES.index(n) if n in FITTED_PROFILES else LIGHT_CURVE for n in names]
        self._kinds = np.array(kinds, np.int64)
        self._reference_column = int(np.abs(grid.spectra.indices - _SEED_INDICES[0]).argmin())
        self.get_sample_densities = cache(self._compute_sample_densities)
        if len(self.samples) > 1 and len(grid.spectra.models) > 1:
            self._fix_sample_fractions()

    def make_tables(self, selection: EventSelection) -> tuple[TimeTables, Profiles]:
        fractions, indices = self._compute_sample_fractions(selection), self.grid.spectra.indices
        acceptances = np.array(
            [np.broadcast_to(d.acceptance_table, LOCAL_SHAPE) for d in self.densities]
        )
        acceptance = np.einsum("bs,sbh->bh", fractions, acceptances)
        excess = acceptance / acceptance.mean(axis=1, keepdims=True) - 1
        tables = TimeTables(
            self.knots_mjd,
            self.cumulative,
            fractions,
            np.pad(np.cumsum(excess, axis=1) / LOCAL_SHAPE[1], ((0, 0), (1, 0))),
            float(compute_earth_rotation_rad(self.knots_mjd[:1])[0] / TURN),
            self.min_duration,
            self.max_duration,
            self._min_exposure,
            np.unique([np.abs(indices - index).argmin() for index in _SEED_INDICES]),
        )
        if self.light_curve is None:
            return tables, Profiles(self._kinds, np.empty(0), np.empty(0), np.empty(0))
        live_edges = np.concatenate([d.intervals.edges_mjd for d in self.densities])
        self.light_curve.evaluate([], live_edges[0::2], live_edges[1::2])  # Refuses one of no flux.
        mean_flux = fractions @ self.compute_mean_fluxes(self.light_curve)
        return tables, Profiles(self._kinds, *self.light_curve.steps, mean_flux)

    def compute_mean_fluxes(self, model: TemporalModel, cumulative: Floats | None = None) -> Floats:
        """A profile's mean for each sample, weighted by default with its background's rate."""
        means = np.diff(model.integrate(self.knots_mjd)) / np.diff(self.knots_mjd)
        return means @ np.diff(self.cumulative if cumulative is None else cumulative, axis=0)

    def compute_live_fractions(self, mjd: Floats) -> Floats:
        """The fraction of each sample's live time before each time, as (times, samples)."""
        return np.column_stack([d.to_livetime(mjd) / d.livetime_days for d in self.densities])

    def compute_live_days(self, mjd: Floats) -> Floats:
        return np.sum([density.to_livetime(mjd) for density in self.densities], axis=0)

    def _fix_sample_fractions(self) -> None:
        """Divide every spectrum's events among the samples as the reference spectrum's are.

        Otherwise a window's exposure, which normalises the signal, would depend on the spectrum.
        """
        spectra = self.grid.spectra
        rates = np.stack([self._compute_signal_rates(c) for c in range(len(spectra.models))], -1)
        fractions = rates / rates.sum(axis=0)
        factors = fractions[..., [self._reference_column]] / fractions
        weights = spectra.weights.reshape(*factors.shape[:2], -1, len(spectra.models))
        spectra.weights = (weights * factors[:, :, None]).reshape(spectra.weights.shape)

    def _compute_signal_rates(self, column: int) -> Floats:
        """As (samples, declination bands), and positive."""
        centres = compute_row_centres(LOCAL_SHAPE[0])
        return self.grid.spectra.compute_sample_rates(centres, column) + 1e-100

    def _compute_sample_densities(self, selection: EventSelection) -> Sequence[Density]:
        if len(self.samples) == 1:
            return [selection.density]
        background, indices = self.grid.background, selection.event_indices
        samples = background.events.sample[indices]
        return [background.density(indices[samples == sample]) for sample in self.samples]

    def _compute_sample_fractions(self, selection: EventSelection) -> Floats:
        """From the effective areas for the reference spectrum, or else from the background."""
        spectra, band_count = self.grid.spectra, LOCAL_SHAPE[0]
        if len(self.samples) == 1:
            return np.ones((band_count, 1))
        if spectra.dataset.responses:
            rates = self._compute_signal_rates(self._reference_column)[self.samples]
        else:
            densities = self.get_sample_densities(selection)
            rates = np.array([d.counts().reshape(band_count, -1).sum(axis=1) for d in densities])
        rates = np.ascontiguousarray(rates.T) + 1e-300
        return rates / rates.sum(axis=1, keepdims=True)
